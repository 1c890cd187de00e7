"""A genome in which every locus contacts the bins that carry one word, with a map of those contacts."""

from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

import loopcast
from loopcast.core.sequences import to_codes, to_text
from support.contacts import simulate_map, write_cool, write_rows

BIN = 2_500
BINS = 600
LOCI = (40, 140)
NEW_LOCUS = 300
GAP = range(400, 410)
REACH = 100_000
OTHER_LENGTH = 26_000


def format_task_name(row):
    return f"chr1:{row * BIN + 1}-{(row + 1) * BIN}"


@dataclass(frozen=True)
class SimulatedMap:
    """Training sees the bins within REACH of each of LOCI. The bins of GAP are N."""

    directory: Path
    marked: np.ndarray

    @classmethod
    def write(cls, directory):
        rng = np.random.default_rng(0)
        bases = rng.integers(4, size=(BINS, BIN), dtype=np.uint8)
        marked = np.setdiff1d(rng.choice(BINS, 110, replace=False), [*LOCI, NEW_LOCUS, *GAP])
        for start in range(0, BIN - 50, 50):
            bases[marked, start : start + 8] = to_codes("GATTACCG")
        bases[GAP] = 4
        other = to_text(rng.integers(4, size=OTHER_LENGTH, dtype=np.uint8))
        (directory / "genome.fa").write_text(f">chr1\n{to_text(bases.ravel())}\n>chr2\n{other}\n")
        bins = [("chr1", row * BIN, (row + 1) * BIN) for row in range(BINS)]
        peaks = [(locus, row) for locus in (*LOCI, NEW_LOCUS) for row in marked]
        write_rows(directory / "bins.bed", bins)
        write_rows(directory / "loci.bed", [bins[row] for row in LOCI])
        write_rows(directory / "peaks.bedpe", [bins[locus] + bins[row] for locus, row in peaks])
        matrix, weight = simulate_map(BINS, peaks=peaks, depth=6_000)
        write_cool(directory / "map.cool", matrix, BIN, ("1",), weight=weight)
        return cls(directory, marked)

    @property
    def genome(self):
        return str(self.directory / "genome.fa")

    @property
    def store(self):
        return str(self.directory / "store")

    def run(self, job, **options):
        shared = {"genome": self.genome, "store": self.store, "engine": "inline"}
        return run_without_report(job(**shared | options))

    def train(self, name, **options):
        files = {"loops": "peaks.bedpe", "candidates": "bins.bed", "loci": "loci.bed"}
        usual = {option: self.directory / file for option, file in files.items()}
        usual |= {"max_distance": REACH, "odh_distance": 10, "all": True, "folds": 3, "min_positives": 5}
        return self.run(loopcast.LocusJob, name=name, **usual | options)

    def scan(self, run="trained", **options):
        return self.run(loopcast.ScanJob, run=run, **options)


def run_without_report(job):
    """Drawing the report would take longer than these small jobs."""
    with patch("loopcast.workflows.reporting.write_report"):
        return loopcast.run(job, quiet=True)


def read_notes(run):
    return list(run.table("notes").itertuples(index=False))
