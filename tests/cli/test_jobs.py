import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from loopcast.specs.base import format_option_flag
from loopcast.specs.kinds import KINDS
from support.cli import run_cli

JOB = (
    "kind: locus\ngenome: genome.fa\nloops: peaks.bedpe\ncandidates: fragments.bed\nmodel: odh1-svm\ntop: 1\n"
)


@pytest.fixture
def directory(simulated, tmp_path):
    return Path(shutil.copytree(Path(simulated.genome).parent, tmp_path / "my inputs [1]"))


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_of_a_spec_is_an_option(kind):
    text = run_cli(kind, "--help").out
    assert all(
        format_option_flag(field) in text for field in KINDS[kind].model_fields.keys() - {"run", "runs"}
    )


def test_help_imports_no_numerical_library():
    script = "import sys, loopcast.cli.main; print({'numpy', 'pandas', 'ray', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_job_file_runs_from_any_directory_and_its_suggested_query_works(directory, tmp_path):
    (directory / "job.yaml").write_text(JOB + "name: it's \"<b>[red]$1%\nmax-distance: 2Mb\n")
    store = tmp_path / "a [store]"
    result = run_cli(
        "run",
        directory / "job.yaml",
        "--store",
        store,
        "--engine",
        "inline",
        "--seed",
        "0",
        "--format",
        "json",
    )
    assert [row["model"] for row in json.loads(result.out)] == ["odh1-svm"]
    advice = next(line for line in result.err.splitlines() if "loopcast query" in line)
    assert len(run_cli(*shlex.split(advice)[1:]).table) == 1
    assert run_cli("runs", "--store", store).table[["run", "state"]].to_numpy().tolist() == [
        ["it's \"<b>[red]$1%", "finished"]
    ]


def test_results_are_utf8_in_any_locale(tmp_path):
    query = [sys.executable, "-m", "loopcast", "query", "select chr(235) as x", "--store", tmp_path]
    assert subprocess.check_output(query, env=os.environ | {"PYTHONIOENCODING": "ascii"}) == "x\në\n".encode()


def test_a_dry_run_writes_nothing(directory, tmp_path):
    (directory / "job.yaml").write_text(JOB)
    result = run_cli("run", directory / "job.yaml", "--store", tmp_path / "store", "--dry-run")
    (row,) = result.table.itertuples()
    assert "loci skipped: fewer positives" in result.err
    assert (row.tasks, row.samples) == (1, 200)
    assert min(row.units, row.memory_gb, row.storage_gb, row.cpu_hours) > 0
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        (
            JOB + "min_positves: 3\nfolds: 1\n",
            ["job.yaml:7: min_positves:", "Did you mean 'min_positives'?", ":8: folds:"],
        ),
        (JOB.replace("locus", "loci"), ["job.yaml:1:", "Did you mean 'locus'?"]),
        (JOB.replace("odh1-svm", "odh3-smv"), ["job.yaml:5: model:", "Did you mean 'odh3-svm'?"]),
        (JOB.replace("candidates", "loci"), ["job.yaml: --loops needs --candidates"]),
        (JOB + "labels: paper\n", ["Leave out --labels: of no use with --loops"]),
        (JOB + "name: ../up\n", ["job.yaml:7: name:", "no slash"]),
        (JOB.replace("genome.fa", "absent.fa"), ["absent.fa: no such file"]),
    ],
)
def test_job_file_error_gives_its_line(directory, text, messages):
    (directory / "job.yaml").write_text(text)
    result = run_cli("run", directory / "job.yaml")
    assert (result.code, result.out) == (2, "")
    assert all(message in result.err for message in messages), result.err


def test_missing_genome_is_the_only_error_of_a_valid_4c_job(tmp_path):
    (track := tmp_path / "4c.bedGraph").write_text("chr1\t10\t20\t5\nchr1\t30\t40\t2\n")
    result = run_cli("locus", "--genome=absent.fa", "--contacts", track, "--locus=chr1:5", "--enzyme=DpnII")
    assert (result.code, len(result.err.splitlines())) == (2, 1), result.err


def test_all_option_errors_are_reported_together():
    result = run_cli("locus", "--top", "ten", "--max-distance", "far", "--split", "shuffled")
    assert result.code == 2
    assert all(f"{option}:" in result.err for option in ("--genome", "--top", "--max-distance", "--split"))


def test_the_demo_says_that_it_is_simulated_and_finds_its_signal(locus_run, map_run, simulated_map, tmp_path):
    for run in (locus_run, map_run):  # these are the demo's own jobs, so it need not repeat them
        shutil.copytree(run.directory.url, tmp_path / "runs" / run.name)
    map_inputs = Path(simulated_map.contacts).parent  # a new cooler would differ in its creation time
    shutil.copytree(map_inputs, tmp_path / "demo-inputs/seed-0/map")
    result = run_cli("demo", "--store", tmp_path, "--engine", "inline")
    assert "simulated, not real data" in result.err
    assert set(result.table["verdict"]) == {"beats controls"}
    assert run_cli("query", "select count(*) n from scores", "--store", tmp_path).table["n"][0] > 500
