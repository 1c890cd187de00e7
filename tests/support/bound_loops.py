"""A genome whose loops join bound motifs. Only a track of peaks shows which half of the motifs is bound."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.reference import ReferenceData
from loopcast.core.sequences import reverse_complement, to_codes, to_text
from loopcast.core.tracks import ArrayTrack, TrackIntervals
from loopcast.formats.motifs import write_meme
from loopcast.models.loops.training_data import LoopTrainingData
from support.genomes import MemoryGenome
from support.planted_loops import CONSENSUS, MOTIF

ANCHOR_WIDTH = 500
MAX_DISTANCE = 60_000
SITE_SPACING = 2_500


@dataclass
class BoundLoops:
    """`peaks` has chrom, start, end, summit and value for each track name."""

    genome: MemoryGenome
    loops: pd.DataFrame
    peaks: dict

    def make_reference(self, track_names=("factor",)):
        tracks = {}
        for name in track_names:
            by_chrom = {
                chrom: TrackIntervals(
                    *(rows[column].to_numpy() for column in ("start", "end", "summit", "value"))
                )
                for chrom, rows in self.peaks[name].groupby("chrom")
            }
            tracks[name] = ArrayTrack(name, by_chrom)
        return ReferenceData(self.genome, tracks)

    def make_training_data(self, loops=None, window_width=ANCHOR_WIDTH):
        loops = self.loops if loops is None else loops
        return LoopTrainingData(loops, loops, np.arange(len(loops)), None, window_width, MAX_DISTANCE)

    def write_files(self, directory):
        """Write the inputs, and return them as the options of a pair job."""
        records = (f">{chrom}\n{to_text(codes)}\n" for chrom, codes in self.genome.chromosomes.items())
        (directory / "genome.fa").write_text("".join(records))
        self.loops.to_csv(directory / "loops.bedpe", sep="\t", header=False, index=False)
        write_meme(str(directory / "motif.meme"), [MOTIF])
        for name, peaks in self.peaks.items():
            columns = ["chrom", "start", "end", "value"]
            peaks[columns].to_csv(directory / f"{name}.bedGraph", sep="\t", header=False, index=False)
        return {
            "genome": str(directory / "genome.fa"),
            "loops": str(directory / "loops.bedpe"),
            "motif": str(directory / "motif.meme"),
            "track": {name: str(directory / f"{name}.bedGraph") for name in self.peaks},
        }


def simulate_bound_loops(seed=0, site_count=700):
    """Each bound forward motif loops to the next two bound reverse ones. The track `noise` is random."""
    rng = np.random.default_rng(seed)
    chromosomes = {}
    loops = []
    peak_tables = {"factor": [], "noise": []}
    for chrom in ("chr1", "chr2"):
        positions = np.arange(1, site_count + 1) * SITE_SPACING + rng.integers(-500, 500, site_count)
        is_forward = rng.random(site_count) < 0.5
        is_bound = rng.random(site_count) < 0.5
        codes = rng.integers(4, size=(site_count + 1) * SITE_SPACING).astype(np.uint8)
        codes[positions[is_forward, None] + np.arange(-7, 7)] = to_codes(CONSENSUS)
        codes[positions[~is_forward, None] + np.arange(-6, 8)] = reverse_complement(to_codes(CONSENSUS))
        chromosomes[chrom] = codes
        starts = positions - ANCHOR_WIDTH // 2
        for left in starts[is_bound & is_forward]:
            for right in starts[is_bound & ~is_forward & (starts > left) & (starts < left + MAX_DISTANCE)][
                :2
            ]:
                loops.append((chrom, left, left + ANCHOR_WIDTH, chrom, right, right + ANCHOR_WIDTH))
        random_summits = np.sort(rng.integers(1_000, len(codes) - 1_000, site_count // 4))
        for name, summits in (("factor", positions[is_bound]), ("noise", random_summits)):
            bounds = {"start": summits - 100, "end": summits + 101, "summit": summits}
            peak_tables[name].append(
                pd.DataFrame({"chrom": chrom, **bounds, "value": rng.uniform(1, 9, len(summits))})
            )
    peaks = {name: pd.concat(tables) for name, tables in peak_tables.items()}
    return BoundLoops(MemoryGenome(chromosomes), pd.DataFrame(loops, columns=PAIR_COLUMNS), peaks)
