"""Each command on small, large and awkward inputs, as a process of its own, so start-up counts.

Jobs run with `--engine inline`. Where a row has a baseline, it is the bare computation on the same sequences
in a running process, so the ratio is the share of useful work. `repeats` are tandem repeats with units of
1 to 6 bp, and `gaps` are a third N. The last rows start with nothing compiled.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import loopcast
from benchmarks.harness import Result, measure_command, measure_cpu_seconds, read_chromosome
from loopcast.core.intervals import make_region_pairs
from loopcast.core.sequences import N, to_text

REAL_LENGTH = 20_000_000
SYNTHETIC_LENGTH = 3_000_000
BIN = 2_000
JOB = "--engine", "inline", "--cpus", 1, "--force"


def make_test_genome(rng):
    real = read_chromosome()[1_000_000 : 1_000_000 + REAL_LENGTH]
    units = (rng.integers(0, 4, rng.integers(1, 7), np.uint8) for _ in range(SYNTHETIC_LENGTH // 3_000))
    repeats = np.concatenate([np.resize(unit, 3_000) for unit in units])
    gaps = np.where(
        (rng.random(SYNTHETIC_LENGTH // 50) < 1 / 3).repeat(50), N, real[:SYNTHETIC_LENGTH]
    ).astype(np.uint8)
    return {"real": to_text(real), "repeats": to_text(repeats), "gaps": to_text(gaps)}


class Inputs:
    """Writes files on a genome of ordinary and awkward chromosomes."""

    def __init__(self, directory):
        self.directory = directory
        self.rng = np.random.default_rng(0)
        self.texts = make_test_genome(self.rng)
        self.genome = directory / "genome.fa"
        self.genome.write_text("".join(f">{name}\n{text}\n" for name, text in self.texts.items()))

    def write(self, name, table):
        table.to_csv(self.directory / name, sep="\t", header=False, index=False)
        return self.directory / name

    def sample_regions(self, count, width, chrom="real"):
        starts = np.sort(self.rng.choice(len(self.texts[chrom]) - width, count, replace=False))
        return pd.DataFrame({"chrom": chrom, "start": starts, "end": starts + width})

    def get_sequences(self, regions):
        return [self.texts[chrom][start:end] for chrom, start, end in regions.to_numpy()]

    def write_locus_files(self, tasks, candidates, width=BIN, chrom="real"):
        """Each locus has 12 partners among candidates that it shares with the others."""
        starts = width * np.arange(tasks + candidates)
        bins = pd.DataFrame({"chrom": chrom, "start": starts, "end": starts + width})
        partners = tasks + np.concatenate([self.rng.choice(candidates, 12, False) for _ in range(tasks)])
        peaks = make_region_pairs(bins.iloc[np.arange(tasks).repeat(12)], bins.iloc[partners])
        tables = {"loops": peaks, "loci": bins[:tasks], "candidates": bins[tasks:]}
        return [f"--{name}={self.write(f'{name}.tsv', table)}" for name, table in tables.items()]

    def write_loops(self, count):
        first = self.sample_regions(count, BIN)
        first = first[first["end"] < REAL_LENGTH - 500_000]
        shift = self.rng.integers(20_000, 500_000, len(first))
        second = first.assign(start=first["start"] + shift, end=first["end"] + shift)
        return self.write(f"{count}.bedpe", make_region_pairs(first, second))

    def write_variants(self, count, within):
        positions = np.sort(self.rng.choice(within, count, replace=False))
        refs = [self.texts["real"][position] for position in positions]
        rows = (
            f"real\t{position + 1}\t.\t{ref}\t{'C' if ref == 'A' else 'A'}\t.\t.\t.\n"
            for position, ref in zip(positions, refs, strict=True)
        )
        header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        (self.directory / "variants.vcf").write_text(header + "".join(rows))
        return self.directory / "variants.vcf"


def measure_row(inputs, title, *arguments, computation=None):
    usage = measure_command(*arguments, LOOPCAST_STORE=str(inputs.directory / "store"), LOOPCAST_CPUS="1")
    return Result(
        title,
        usage.cpu,
        computation and measure_cpu_seconds(computation)[0],
        note=f"{usage.gigabytes:.1f} GB",
    )


def measure_kernels(inputs):
    shapes = [(50, 100, "real"), (3_000, 100, "real"), (50, 50_000, "real")]
    shapes += [(200, 5_000, chrom) for chrom in inputs.texts]
    for k in (3, 5):
        loopcast.odh_kernel(["ACGT" * 100], k=k)
        for count, width, chrom in shapes:
            regions = inputs.sample_regions(count, width, chrom)
            options = "--genome", inputs.genome, "--regions", inputs.write("regions.bed", regions), "--k", k
            computation = partial(loopcast.odh_kernel, inputs.get_sequences(regions), k=k, threads=1)
            title = f"kernel, K = {k}, {count:,} x {width:,} bp, {chrom}"
            yield measure_row(
                inputs,
                title,
                "kernel",
                *options,
                "--out",
                inputs.directory / "k.npy",
                computation=computation,
            )


def measure_training(inputs):
    genome = "--genome", inputs.genome
    for name, tasks, candidates, width, chrom in (
        ("one", 1, 200, BIN, "real"),
        ("short", 1, 200, 100, "real"),
        ("long", 1, 200, 50_000, "real"),
        ("repeats", 1, 200, BIN, "repeats"),
        ("gaps", 1, 200, BIN, "gaps"),
        ("many", 1_000, 200, BIN, "real"),
    ):
        files = *genome, *inputs.write_locus_files(tasks, candidates, width, chrom), "--max-distance=20Mb"
        title = f"locus, {tasks:,} x {candidates} candidates of {width:,} bp, {chrom}"
        yield measure_row(inputs, title, "locus", *files, "--all", "--name", name, *JOB)
    for count in (50, 5_000):
        options = *genome, "--loops", inputs.write_loops(count), "--name", f"pairs{count}"
        yield measure_row(inputs, f"pairs, {count:,} loops", "pairs", *options, *JOB)


def measure_scoring(inputs):
    genome = "--genome", inputs.genome
    classifier = loopcast.ODHClassifier().fit(
        inputs.get_sequences(inputs.sample_regions(200, BIN)), [0, 1] * 100
    )
    classifier.decision_function(inputs.get_sequences(inputs.sample_regions(2_000, 100)))
    shapes = [(50, 100, "real"), (20_000, 100, "real"), (500, 50_000, "real")]
    for count, width, chrom in shapes + [(20_000, BIN, chrom) for chrom in inputs.texts]:
        regions = inputs.sample_regions(count, width, chrom)
        computation = partial(classifier.decision_function, inputs.get_sequences(regions))
        title = f"predict, {count:,} x {width:,} bp, {chrom}"
        bed = inputs.write("regions.bed", regions)
        yield measure_row(inputs, title, "predict", "one", bed, *genome, computation=computation)
    bed = inputs.write("regions.bed", inputs.sample_regions(50, BIN))
    yield measure_row(
        inputs, "predict, 50 regions, 1,000 tasks", "predict", "many", bed, *genome, "--task=all"
    )
    yield measure_row(
        inputs, "predict, 20,000 pairs", "predict", "pairs5000", inputs.write_loops(20_000), *genome
    )
    for run, chrom, title in (("one", "real", "20 Mb"), ("many", "gaps", "3 Mb, 1,000 tasks")):
        yield measure_row(
            inputs, f"scan, {title}", "scan", run, *genome, "--chrom", chrom, f"--name={run}-scan", *JOB
        )
    for region in ("real:1-100", "real:1-50000", "repeats:1-50000"):
        yield measure_row(inputs, f"explain, {region}", "explain", "one", *genome, "--region", region)
    for count in (50, 20_000):
        vcf = inputs.write_variants(count, within=200 * BIN)
        yield measure_row(inputs, f"variants, {count:,}, 1 task", "variants", "one", vcf, *genome)
    vcf = inputs.write_variants(5_000, within=REAL_LENGTH)
    yield measure_row(inputs, "variants, 5,000, pair model", "variants", "pairs5000", vcf, *genome)


def measure_reading(inputs):
    out = inputs.directory / "out"
    loops = inputs.write_loops(20_000)
    features = inputs.write("regions.bed", inputs.sample_regions(20_000, 300))
    yield measure_row(inputs, "--help", "--help")
    yield measure_row(inputs, "check, 20,000 loops", "check", loops, "--genome", inputs.genome)
    yield measure_row(
        inputs, "profile, 20,000 loops", "profile", "--loops", loops, "--features", features, *JOB
    )
    yield measure_row(inputs, "transfer, 50 and 5,000 loops", "transfer", "pairs50", "pairs5000", *JOB)
    yield measure_row(inputs, "runs", "runs")
    yield measure_row(
        inputs, "query, every prediction", "query", "select run, avg(score) from predictions group by 1"
    )
    for run, tasks in (("one", "1 task"), ("many", "1,000 tasks")):
        yield measure_row(inputs, f"report, {tasks}", "report", run, f"--out={out}.html")
        yield measure_row(
            inputs, f"export, {tasks}", "export", run, f"--out={out}.bedpe", "--task=all", "--force"
        )
    yield measure_row(inputs, "export, a scan as bigWig", "export", "one-scan", f"--out={out}.bw")


def measure_first_runs(directory):
    for engine in ("inline", "ray"):
        store = directory / f"demo-{engine}"
        usage = measure_command(
            "demo", "--engine", engine, "--store", store, NUMBA_CACHE_DIR=f"{store}-compiled"
        )
        yield Result(f"first demo, {engine}, wall clock, against a minute", usage.wall, 60, 1)


def run_benchmark():
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(Path(scratch))
        for rows in (measure_kernels, measure_training, measure_scoring, measure_reading):
            yield from rows(inputs)
        yield from measure_first_runs(inputs.directory)
