"""Variant effects of a map model and a loop model, both trained on chr20, with NA12878's variants.

The baseline is two passes of Akita's trunk for each variant. Rows of commands are wall seconds on all cores.
"""

import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import loopcast
from benchmarks.akita import make_trunk_pass
from benchmarks.harness import Result, get_data_path, measure_command, measure_cpu_seconds
from benchmarks.map_inputs import get_tracks, get_training_options, run_inline, to_arguments
from loopcast.core.sequences import N
from loopcast.formats.genome import open_genome

STRUCTURAL_VCF = "variants/NA12878.chr20_chr21.sv.hg19.vcf"
PHASED_VCF = "variants/NA12878.chr21.phased.hg19.vcf.gz"


def get_genome_files():
    return [get_data_path("hg19/chr20.fa.gz"), get_data_path("hg19/chr21.fa.gz")]


def train_runs(store):
    """Train the runs `map` and `loops` on GM12878's chr20, with its tracks."""
    options = get_training_options()
    run_inline(loopcast.MapJob, store, name="map", **options)
    loop_options = {name: options[name] for name in ("genome", "motif", "track")}
    loops = get_data_path("pairs/loops/GM12878_RAD21_ChIAPET.hg19.bedpe.gz")
    run_inline(loopcast.PairsJob, store, name="loops", loops=loops, **loop_options)


def write_random_snps(path, count):
    genome = open_genome(get_genome_files(), loopcast.Notes())
    rng = np.random.default_rng(0)
    letters = np.array(list("ACGT"))
    with open(path, "w") as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for chrom, length in genome.lengths.items():
            codes = genome.fetch(chrom, 0, length)
            positions = np.sort(
                rng.choice(np.flatnonzero(codes < N), count // len(genome.lengths), replace=False)
            )
            alts = (codes[positions] + rng.integers(1, N, len(positions))) % N
            table = pd.DataFrame(
                {"chrom": chrom, "pos": positions + 1, "id": ".", "ref": letters[codes[positions]]}
            )
            table.assign(alt=letters[alts], qual=".", filter=".", info=".").to_csv(
                file, sep="\t", header=False, index=False
            )
    return path


def measure_variants_command(label, store, *arguments):
    genome_arguments = [text for path in get_genome_files() for text in ("--genome", path)]
    usage = measure_command(
        "variants",
        *arguments,
        *genome_arguments,
        *to_arguments({"store": store, "track": get_tracks("GM12878")}),
    )
    statuses = pd.read_csv(io.StringIO(usage.output), sep="\t", usecols=["status"])["status"]
    note = (
        f"{(statuses == 'scored').sum():,} of {len(statuses):,} rows scored; driver {usage.gigabytes:.2f} GB"
    )
    return Result(label, usage.wall, note=note)


def run_benchmark():
    with tempfile.TemporaryDirectory() as store:
        train_runs(store)
        options = {"genome": get_genome_files(), "track": get_tracks("GM12878"), "store": store}
        score = partial(loopcast.variants, "map", engine="inline", **options)
        score(write_random_snps(Path(store, "few.vcf"), 1_000))
        seconds, table = measure_cpu_seconds(partial(score, get_data_path(STRUCTURAL_VCF)))
        trunk_seconds, _ = measure_cpu_seconds(make_trunk_pass(), repeats=3)
        yield Result(
            "map, each of 922 SVs, with ranking and loading", seconds / len(table), 2 * trunk_seconds, 50, 200
        )
        for name in ("map", "loops"):
            yield measure_variants_command(f"{name}, 922 SVs", store, name, get_data_path(STRUCTURAL_VCF))
            yield measure_variants_command(
                f"{name}, both haplotypes of chr21",
                store,
                name,
                get_data_path(PHASED_VCF),
                "--sample",
                "NA12878",
            )
            for count in (250_000, 1_000_000):
                yield measure_variants_command(
                    f"{name}, {count:,} SNPs", store, name, write_random_snps(Path(store, "snps.vcf"), count)
                )
