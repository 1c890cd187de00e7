"""Jobs on real sequence whose labels have nothing to do with that sequence.

`NullJobs.run_scenario` gives one verdict. Training jobs are labelled and split as their commands would do it,
and then cross-validated in memory.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances, make_region_pairs
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import N, to_text
from loopcast.core.state import FeatureCache
from loopcast.evaluation.verdicts import compare_with_controls
from loopcast.formats.genome import open_genome
from loopcast.formats.loops import read_loops
from loopcast.formats.motifs import read_motifs
from loopcast.formats.sites import read_sites
from loopcast.labels.counts.source import CountRules, open_counts
from loopcast.labels.pairs.build import PairRules, label_pairs
from loopcast.models.base import ModelOptions
from loopcast.models.registry import make_model
from loopcast.workflows.jobs import prepare_job
from support.genomes import MemoryGenome, RotatedGenome
from support.mapped import run_without_report
from support.nulls import assign_null_labels, make_unlabelled_samples, run_cross_validation

CHROM = "chr20"
LOOP_FILE = "pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz"
PEAK_FILE = "pairs/peaks/K562_CTCF.hg19.narrowPeak.gz"
SPREAD_LOCI_FILE = Path(__file__).parents[2] / "jobs/hic-classifiers-spread.bed"
MOTIF_FILE = "pairs/motifs/MA0139.1.jaspar"


@dataclass(frozen=True)
class NullJobs:
    """`data` is the directory of public data. Inputs and runs are written to `output_directory`."""

    data: Path
    output_directory: Path

    @cached_property
    def scenarios(self):
        """Map each scenario's name to a function from a seed to a row of `verdicts`."""
        scenarios = {}
        sampling = {"rewired": ("rewired", False), "motif sites": ("sites", False)}
        sampling |= {"peak sites": ("sites", True), "mixed": ("mixed", False)}
        for name, (negatives, use_peaks) in sampling.items():
            for placement in ("random", "rotated", "shifted"):
                scenario = partial(self.run_loop_job, placement, negatives, use_peaks)
                scenarios[f"pairs, {placement} loops, {name}"] = scenario
        return scenarios | {
            "pairs, sequence table": self.run_sequence_job,
            "pairs, --labels paper": self.run_paper_pair_job,
            "locus, scattered peaks": partial(self.run_peak_job, 0.5),
            "locus, clustered peaks": partial(self.run_peak_job, 2.0),
            "locus, wide peaks": partial(self.run_peak_job, 4.0),
            "locus, 5C counts": lambda seed: self.run_count_job(self.five_c_table, seed),
            "locus, 4C counts": lambda seed: self.run_count_job(self.four_c_table, seed),
            "locus, Hi-C, --labels paper": partial(self.run_hic_job, "paper"),
            "locus, Hi-C, spread loci": partial(self.run_hic_job, "spread"),
            "locus, Hi-C, top loci": partial(self.run_hic_job, "top"),
            "locus scan": self.run_locus_scan,
            "loop scan": partial(self.run_loop_scan, 0.0),
            "loop scan, short loops": partial(self.run_loop_scan, 1.0),
        }

    def run_scenario(self, name, seed):
        return self.scenarios[name](seed)

    @cached_property
    def genome(self):
        genome = open_genome([str(self.data / "hg19/chr20.fa.gz")], loopcast.Notes())
        return MemoryGenome({CHROM: genome.fetch(CHROM, 0, genome.lengths[CHROM])})

    @cached_property
    def motifs(self):
        return tuple(read_motifs(str(self.data / MOTIF_FILE), loopcast.Notes()))

    @cached_property
    def peaks(self):
        return read_sites([str(self.data / PEAK_FILE)], self.genome, loopcast.Notes())

    @cached_property
    def real_loops(self):
        loops = pd.read_csv(self.data / LOOP_FILE, sep="\t", names=PAIR_COLUMNS)
        return loops[loops["chrom1"] == CHROM].reset_index(drop=True)

    def make_loops(self, placement, seed):
        """Move K562's loops: each on its own (`random`), or all by one offset.

        That offset is 5 Mb or more around the chromosome (`rotated`), or as small as a wrong build's
        (`shifted`). A shifted loop still spans much of the real loop's sequence.
        """
        rng = np.random.default_rng(seed)
        loops = self.real_loops.copy()
        if placement == "random":
            spans = loops["end2"] - loops["start1"]
            offsets = rng.integers(0, self.genome.lengths[CHROM] - spans) - loops["start1"]
        elif placement == "rotated":
            length = self.genome.lengths[CHROM]
            offsets = (loops["end2"] + rng.integers(5_000_000, length - 5_000_000)) % length - loops["end2"]
        else:
            offsets = -rng.integers(10_000, 200_000)
        for column in ("start1", "end1", "start2", "end2"):
            loops[column] += offsets
        return loops[loops["start1"] >= 0]

    def run_loop_job(self, placement, negatives, use_peaks, seed):
        rules = PairRules(negatives=negatives, seed=seed)
        sources = {"sites": self.peaks if use_peaks else None, "motifs": self.motifs}
        table = label_pairs(
            self.make_loops(placement, seed), self.genome, rules, loopcast.Notes(), **sources
        ).table
        samples = Samples.from_regions("pairs", table, ReferenceData(self.genome))
        return self._evaluate(samples, "motif-ridge", seed)

    def run_sequence_job(self, seed):
        """Pair 400 real windows 600 times, so that pairs share anchors, with random labels."""
        rng = np.random.default_rng(seed)
        starts = rng.integers(1_000_000, 25_000_000, 400)
        texts = np.array([to_text(self.genome.fetch(CHROM, start, start + 500)) for start in starts])
        samples = Samples.from_strings(*rng.choice(texts, (2, 600)), rng.integers(2, size=600))
        return self._evaluate(samples, "tnc-ridge", seed)

    @cached_property
    def known_codes(self):
        codes = self.genome.chromosomes[CHROM]
        return codes[codes != N]

    @cached_property
    def paper_loops(self):
        paths = [self.data / f"pairs/deepyy1/HCT116_{name}_loop.csv.gz" for name in ("pos", "neg")]
        loops = pd.concat(read_loops(str(path), loopcast.Notes()) for path in paths)
        return loops[loops["chrom1"].isin([f"chr{number}" for number in range(1, 9)])]

    def run_paper_pair_job(self, seed):
        """Label DeepYY1's real loops of eight chromosomes by the paper's rule, on unrelated sequence."""
        genome = self._make_unrelated_genome(self.paper_loops, seed)
        rules = PairRules(labels="paper")
        table = label_pairs(self.paper_loops, genome, rules, loopcast.Notes(), motifs=self.motifs).table
        return self._evaluate(Samples.from_regions("pairs", table, ReferenceData(genome)), "tnc-ridge", seed)

    @cached_property
    def five_c_table(self):
        path = str(self.data / "formats/K5.matrix.gz")
        return open_counts([path], None, loopcast.Notes(), rules=CountRules()).label(
            "chr11", loopcast.Notes()
        )

    @cached_property
    def four_c_table(self):
        paths = [str(self.data / f"formats/CD83_HindIII_{replicate}.bedGraph") for replicate in (1, 2)]
        starts = np.arange(3_000_000, 120_000_000, 4_000)
        candidates = pd.DataFrame({"chrom": "chr13", "start": starts, "end": starts + 4_000})
        bait = pd.DataFrame({"chrom": ["chr13"], "start": 43_773_611, "end": 43_773_612})
        counts = open_counts(
            paths, None, loopcast.Notes(), rules=CountRules(), loci=bait, candidates=candidates
        )
        return counts.label("chr13", loopcast.Notes())

    def run_count_job(self, table, seed):
        """Put the loci of `table` that have three real peaks or more on unrelated sequence."""
        table = table.assign(task=table["start1"].astype(str))
        table = table[table.groupby("task")["label"].transform("sum") >= 3]
        reference = ReferenceData(self._make_unrelated_genome(table, seed))
        return self._evaluate(Samples.from_regions("locus", table, reference), "tnc-ridge", seed)

    def _make_unrelated_genome(self, pairs, seed):
        lengths = pairs.groupby("chrom1")[["end1", "end2"]].max().max(axis=1) + 10_000
        return RotatedGenome(self.known_codes, lengths.to_dict(), seed)

    def run_peak_job(self, smoothing, seed):
        """Three loci share 150 fragments, whose labels are smoothed over `smoothing` fragments."""
        offset = np.random.default_rng(seed).integers(1_000_000, 25_000_000)
        samples = make_unlabelled_samples(self.genome, 3, 150, 2_000, offset)
        return self._evaluate(assign_null_labels(samples, seed, 0.2, smoothing), "odh3-svm", seed)

    @cached_property
    def hic_samples(self):
        """Real Hi-C peaks with distance-matched negatives, for loci along chr20 and for the top five.

        `paper` is the top five by the paper's rule, which keeps every negative.
        """
        contacts = self.data / "rao2014_hic/GM12878.chr20.25kb.cool"
        make_job = partial(loopcast.LocusJob, genome=self.data / "hg19/chr20.fa.gz", contacts=contacts)
        jobs = {"spread": make_job(loci=SPREAD_LOCI_FILE, all=True, min_positives=20), "top": make_job(top=5)}
        jobs["paper"] = make_job(top=5, labels="paper")
        return {name: prepare_job(job).sample_splits.samples.to_result_table() for name, job in jobs.items()}

    def run_hic_job(self, loci_name, seed):
        """Rotate the sequence by 5 Mb or more against the real labels."""
        codes = self.genome.chromosomes[CHROM]
        known_codes = np.resize(self.known_codes, len(codes))
        offset = np.random.default_rng(seed).integers(5_000_000, len(codes) - 10_000_000)
        reference = ReferenceData(MemoryGenome({CHROM: np.roll(known_codes, offset)}))
        samples = Samples.from_regions("locus", self.hic_samples[loci_name], reference)
        return self._evaluate(samples, "tnc-ridge", seed)

    @cached_property
    def locus_run(self):
        contacts = self.data / "rao2014_hic/GM12878.chr20.25kb.cool"
        return self._run_job(loopcast.LocusJob, contacts=contacts, top=3, model="tnc-ridge")

    def run_locus_scan(self, seed):
        """Validate real models against 60 random partners of each locus, within 15 Mb."""
        loci = self.locus_run.table("tasks").loc[lambda tasks: tasks.index.repeat(60)]
        offsets = np.random.default_rng(seed).integers(-600, 600, len(loci)) * 25_000
        partners = loci.assign(start=loci["start"] + offsets, end=loci["end"] + offsets)
        loops = make_region_pairs(loci, partners).query("0 <= start2 < 62_000_000")
        return self._run_scan(self.locus_run, loops, seed, max_distance="15Mb")

    @cached_property
    def loop_run(self):
        inputs = {"loops": self.data / LOOP_FILE, "motif": self.data / MOTIF_FILE}
        return self._run_job(loopcast.PairsJob, sites=self.data / PEAK_FILE, model="motif-ridge", **inputs)

    @cached_property
    def loop_scan_options(self):
        return {"genome": self.data / "hg19/chr21.fa.gz", "sites": self.data / PEAK_FILE}

    @cached_property
    def loop_candidates(self):
        options = {"run": self.loop_run.name, "min_probability": 0, **self.loop_scan_options}
        return self._run_job(loopcast.ScanJob, **options).table("scores", PAIR_COLUMNS)

    def run_loop_scan(self, decay_exponent, seed):
        """Validate a real model against 250 of its candidates, drawn by distance ** -`decay_exponent`."""
        weights = np.maximum(compute_pair_distances(self.loop_candidates), 50_000) ** -decay_exponent
        rows = np.random.default_rng(seed).choice(len(weights), 250, replace=False, p=weights / weights.sum())
        verdict = self._run_scan(
            self.loop_run, self.loop_candidates.iloc[rows], seed, **self.loop_scan_options
        )
        if decay_exponent:  # distance alone then gives an AUC above 0.5
            verdict["auc"] = np.nan
        return verdict

    def _run_scan(self, source_run, loops, seed, **options):
        path = self.output_directory / "loops.bedpe"
        loops.to_csv(path, sep="\t", header=False, index=False)
        run = self._run_job(loopcast.ScanJob, run=source_run.name, loops=path, seed=seed, **options)
        return run.table("verdicts", split="all").iloc[0].copy()

    def _run_job(self, job_class, **options):
        defaults = {"genome": self.data / "hg19/chr20.fa.gz", "store": self.output_directory / "store"}
        return run_without_report(job_class(engine="inline", **defaults | options))

    def _evaluate(self, samples, model_name, seed):
        model = make_model(model_name, samples.kind, ModelOptions(motifs=self.motifs))
        held_out = run_cross_validation(samples, [model], FeatureCache(), seed=seed)
        return compare_with_controls(held_out, seed)[1].iloc[0]
