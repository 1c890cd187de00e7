"""Whole jobs from the command line, against a plain script of each paper's method. Start-up counts.

Locus: ten GM12878 5C loci; K = 3 and 5, single-task and multitask; blocked and random splits; 5 x 5 folds.
The script is handed our samples and outer folds. We also label, fit final models and controls, give verdicts,
find the leading weights and draw the report. The AUC is the mean over the four models and two splits.

DeepYY1: HCT116, with its own test set and ten random folds. The script learns word vectors once, for the
paper's 50 epochs. We learn them again in every fold, so that no fold sees its test anchors, at our default of
one epoch, and choose the CNN's epochs on an inner fold. The last row gives the script one epoch too.
"""

import tempfile
from io import StringIO
from pathlib import Path

import pandas as pd

import loopcast
from benchmarks.harness import Result, get_data_path, measure_command, measure_python

BENCHMARK_DIRECTORY = Path(__file__).parent
ONE_CORE = "--engine", "inline", "--cpus", 1
AUC_TOLERANCE = 0.02


def parse_aucs(text):
    """By model and split, from a job's table or a script's lines."""
    table = pd.read_table(
        StringIO(text), sep=r"\s+", usecols=range(3), header=None, skiprows=int("auc" in text)
    )
    return table.set_index([0, 1])[2]


def measure_locus_job(directory):
    genome = get_data_path("hg19/encode_regions.fa.gz")
    five_c = Path(get_data_path("sanyal2012_5c"))
    job = ["locus", "--genome", genome, "--loops", five_c / "GM12878.peaks.bedpe", "--name", "locus"]
    job += ["--candidates", five_c / "fragments.bed", "--loci", five_c / "tss_fragments.bed"]
    job += [f"--model=odh{k}-{classifier}" for classifier in ("svm", "mtl") for k in (3, 5)]
    job += ["--split=blocked", "--split=random"]
    measure_command(*job, *ONE_CORE, "--store", directory / "warm")
    ours = measure_command(*job, *ONE_CORE, "--store", directory / "inline")
    held_out = loopcast.Store(directory / "inline").query(
        "select * from predictions where model = 'odh3-svm'"
    )
    sample = ["task", "chrom1", "start1", "end1", "chrom2", "start2", "end2", "label"]
    held_out.pivot(index=sample, columns="split", values="fold").to_csv(directory / "samples.tsv", sep="\t")
    baseline = measure_python(BENCHMARK_DIRECTORY / "baseline_locus.py", genome, directory / "samples.tsv")
    actual = parse_aucs(ours.output)
    expected = parse_aucs(baseline.output)
    assert abs(actual.mean() - expected.mean()) < AUC_TOLERANCE, (actual, expected)
    note = f"AUC {actual.mean():.3f} and {expected.mean():.3f}"
    yield Result("locus job", ours.cpu, baseline.cpu, 5, note=note)
    on_ray = measure_command(*job, "--store", directory / "ray")
    yield Result("locus job, wall clock, ours on Ray with every core", on_ray.wall, baseline.wall)


def measure_deepyy1_job(directory, folds=10):
    train, test = (get_data_path(f"pairs/deepyy1/HCT116_{part}.tsv.gz") for part in ("train", "test"))
    job = ["pairs", "--sequences", train, "--test", test, "--split", "random", "--folds", folds]
    ours = measure_command(*job, *ONE_CORE, "--store", directory / "inline")
    actual = parse_aucs(ours.output)["word2vec-cnn"]
    # The script scores the whole test table.
    actual = actual.drop("test", errors="ignore").rename({"test-all": "test"})
    rows = ("DeepYY1 job", 50, 5, None), ("DeepYY1 job, one epoch on both sides", 1, 4, 6)
    for title, epochs, floor, goal in rows:
        baseline = measure_python(
            BENCHMARK_DIRECTORY / "baseline_deepyy1.py", train, test, folds, epochs, KERAS_HOME=str(directory)
        )
        expected = parse_aucs(baseline.output)["word2vec-cnn"]
        assert (actual > expected - AUC_TOLERANCE).all(), (actual, expected)
        note = "AUC {:.3f} and {:.3f} over folds, {:.3f} and {:.3f} on the test set".format(
            *(side[split] for split in ("random", "test") for side in (actual, expected))
        )
        yield Result(title, ours.cpu, baseline.cpu, floor, goal, note=note)


def run_benchmark():
    with tempfile.TemporaryDirectory() as scratch:
        yield from measure_locus_job(Path(scratch))
        yield from measure_deepyy1_job(Path(scratch))
