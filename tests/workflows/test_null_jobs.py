"""Few-run forms of tests/benchmarks/bench_nulls.py. Release 0.1.0 scored 0.7 on the loops used here."""

import pandas as pd
import pytest

import loopcast
from loopcast.labels.pairs.build import PairRules, label_pairs
from loopcast.labels.pairs.enrichment import check_anchor_enrichment
from loopcast.workflows.jobs import prepare_job
from support.contacts import count_notes
from support.null_jobs import MOTIF_FILE, NullJobs


@pytest.fixture(scope="module")
def null_jobs(data, tmp_path_factory):
    return NullJobs(data, tmp_path_factory.mktemp("null-jobs"))


@pytest.mark.parametrize("negatives", ["rewired", "motif sites", "peak sites", "mixed"])
def test_misplaced_loops_score_chance(null_jobs, negatives):
    names = [f"pairs, {placement} loops, {negatives}" for placement in ("random", "shifted")]
    verdicts = pd.DataFrame(null_jobs.run_scenario(name, 0) for name in names)
    assert verdicts["auc"].mean() == pytest.approx(0.5, abs=0.04)  # the standard error is about 0.014
    assert (verdicts["verdict"] != "beats controls").any()


@pytest.mark.parametrize("name", ["pairs, sequence table", "locus, scattered peaks"])
def test_random_labels_score_chance(null_jobs, name):
    verdicts = pd.DataFrame(null_jobs.run_scenario(name, seed) for seed in range(4))
    assert verdicts["auc"].mean() == pytest.approx(0.5, abs=0.08)
    assert (verdicts["verdict"] == "beats controls").sum() <= 1


def test_only_misplaced_loops_get_a_warning(null_jobs):
    warning_counts = []
    for loops in (null_jobs.real_loops, null_jobs.make_loops("shifted", 0)):
        notes = loopcast.Notes()
        table = label_pairs(loops, null_jobs.genome, PairRules(), notes).table.query("label == 1")
        check_anchor_enrichment(table, null_jobs.genome, null_jobs.motifs, null_jobs.peaks, notes)
        warning_counts.append(len(notes.select_scope("warning")))
    assert warning_counts == [0, 2]


def test_job_on_loops_of_another_build_warns(data):
    loops = data / "hg38/H1_CTCF_ChIAPET.chr20_chr21.hg38.bedpe.gz"
    job = loopcast.PairsJob(genome=data / "hg19/chr21.fa.gz", loops=loops, motif=data / MOTIF_FILE)
    assert count_notes(prepare_job(job).notes, "genome build or the factor is probably wrong") > 0
