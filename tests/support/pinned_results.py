"""The results that release 0.1.0 computed from the format-1 store, and the calls that recompute them.

Every case uses documented names only. To change a result on purpose, record that case again:
`PYTHONPATH=tests python -m support.pinned_results CASE...`, and give the upgrade step in CHANGELOG.md.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from functools import cache, partial
from pathlib import Path

import pandas as pd

import loopcast

TESTS_DIRECTORY = Path(__file__).parent.parent
RESULTS_DIRECTORY = TESTS_DIRECTORY / "compatibility" / "results"
PAIR_COLUMNS = ["chrom1", "start1", "end1", "chrom2", "start2", "end2"]
LOCUS_TASK = "chr1:2001-2200"


def extract_store(format_version, output_directory):
    """Extract a released store, with its input files, into `output_directory`."""
    with tarfile.open(TESTS_DIRECTORY / "store" / f"format-{format_version}.tar.xz") as archive:
        archive.extractall(output_directory, filter="data")


def get_locations(directory):
    return {"genome": directory / "genome.fa", "store": directory / "store"}


def run_predict(run, input_name, directory, **options):
    return loopcast.predict(run, directory / input_name, **get_locations(directory), **options)


def run_explain(run, directory, **options):
    table = loopcast.explain(run, **get_locations(directory), **options)
    return table[["start", "base", "attribution"]].assign(score=table.attrs["score"])


@cache
def run_scan(run, model, directory):
    options = {"resolution": 500} if run == "locus" else {"max_distance": 1500}
    job = loopcast.ScanJob(
        run=run, model=model, name=f"scan-{model}", engine="inline", **get_locations(directory), **options
    )
    return loopcast.run(job, quiet=True)


def read_scan_scores(run, model, directory):
    columns = ["task", *PAIR_COLUMNS, "score", "probability", "model_score"]
    return run_scan(run, model, directory).table("scores", columns).sort_values(["task", *PAIR_COLUMNS])


def run_transfer(runs, models, directory):
    job = loopcast.TransferJob(runs=runs, model=models, engine="inline", **get_locations(directory))
    table = loopcast.run(job, quiet=True).table("transfer")
    return table.sort_values(["model", "trained_on", "tested_on", "task"])


def run_locus_transfer(directory):
    shutil.copytree(directory / "store/runs/locus", directory / "store/runs/locus-copy")
    return run_transfer(["locus", "locus-copy"], ["odh2-svm", "odh4-mtl"], directory)


def run_export(run, file_name, directory, **options):
    """Export `run`, and return the file's whitespace-separated tokens as `text` and `number` columns."""
    path = Path(tempfile.mkdtemp(dir=directory)) / file_name
    loopcast.export(run, path, store=directory / "store", **options)
    tokens = pd.Series(path.read_text().split())
    numbers = pd.to_numeric(tokens, errors="coerce")
    return pd.DataFrame({"text": tokens.where(numbers.isna()), "number": numbers})


def export_loop_scan(file_name, directory, **options):
    return run_export(run_scan("loops", "motif-xgboost", directory), file_name, directory, **options)


def build_cases():
    """Map each case's name to a function from the extracted store's directory to a DataFrame."""
    cases = {}
    sequence_controls = ["control-length", "control-gc", "control-memory", "control-all"]
    for model in [*sequence_controls, "control-distance", "control-position"]:
        cases[f"predict-locus-{model}"] = partial(run_predict, "locus", "peaks.bedpe", model=model)
    for model in [*sequence_controls, "control-distance", "motif-xgboost"]:
        cases[f"predict-loops-{model}"] = partial(run_predict, "loops", "loops.bedpe", model=model)
    for model in sequence_controls:
        cases[f"predict-sequences-{model}"] = partial(run_predict, "sequences", "pairs.tsv", model=model)
    for model in ["odh2-svm", "odh4-mtl", "context-ridge"]:
        cases[f"predict-partners-{model}"] = partial(
            run_predict, "locus", "fragments.bed", model=model, task="all"
        )
        cases[f"scan-locus-{model}"] = partial(read_scan_scores, "locus", model)
    for model in ["odh2-svm", "odh4-mtl"]:
        # The first region overlaps no training sample, and the second is a training positive.
        for label, region in {"new": "chr1:10401-10600", "trained": "chr1:9401-9600"}.items():
            cases[f"explain-{label}-{model}"] = partial(
                run_explain, "locus", model=model, task=LOCUS_TASK, region=region
            )
    cases["explain-new-dnc-nb"] = partial(
        run_explain, "loops", model="dnc-nb", region="chr1:3001-3100", partner="chr1:3501-3600"
    )
    # A loop scan's `score` is the calibrated `model_score` plus the distance prior.
    for model in ["motif-xgboost", "dnc-nb"]:
        cases[f"scan-loops-{model}"] = partial(read_scan_scores, "loops", model)
    cases["transfer-pairs"] = partial(run_transfer, ["loops", "sequences"], ["dnc-nb", "odh2-svm"])
    cases["transfer-locus"] = run_locus_transfer
    cases["export-labels-bedpe"] = partial(run_export, "locus", "labels.bedpe")
    cases["export-motifs-meme"] = partial(run_export, "locus", "motifs.meme", top=3)
    cases["export-scan-bedgraph"] = partial(run_export, "scan", "scores.bedgraph", task=LOCUS_TASK)
    cases["export-scan-top-bedpe"] = partial(run_export, "scan", "scores.bedpe", top=10)
    cases["export-loop-scan-bedgraph"] = partial(export_loop_scan, "anchors.bedgraph")
    cases["export-transfer-tsv"] = partial(run_export, "transfer", "transfer.tsv")
    return cases


CASES = build_cases()


def convert_to_columns(table):
    """Convert a DataFrame to lists of JSON values by column, with None for null."""
    return {name: json.loads(table[name].to_json(orient="values", double_precision=6)) for name in table}


def record_results(case_names):
    with tempfile.TemporaryDirectory() as directory:
        extract_store(1, directory)
        for name in case_names:
            columns = convert_to_columns(CASES[name](Path(directory)))
            lines = [f"{json.dumps(column)}: {json.dumps(values)}" for column, values in columns.items()]
            (RESULTS_DIRECTORY / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record_results(sys.argv[1:])
