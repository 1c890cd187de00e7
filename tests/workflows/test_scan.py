from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances, get_pair_side
from loopcast.workflows.jobs import prepare_job
from loopcast.workflows.scanning import loci, windows
from support import cli
from support.contacts import count_notes, write_rows
from support.mapped import (
    BIN,
    BINS,
    GAP,
    LOCI,
    NEW_LOCUS,
    OTHER_LENGTH,
    REACH,
    SimulatedMap,
    format_task_name,
    read_notes,
)

MODELS = ["odh3-svm", "odh3-mtl", "context-ridge"]
FIRST, SECOND = map(format_task_name, LOCI)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    data = SimulatedMap.write(tmp_path_factory.mktemp("mapped"))
    data.train("trained", model=MODELS)
    return data


@pytest.fixture
def small_units(monkeypatch):
    monkeypatch.setattr(loci, "BASES_PER_UNIT", 250 * BIN)
    monkeypatch.setattr(loci, "MAX_LOCI_PER_BLOCK", 1)


def read_scores(run, **equal):
    table = run.table("scores", **equal)
    return table.sort_values(["model", *PAIR_COLUMNS], ignore_index=True)


def predict_pairs(inputs, table, model, tmp_path):
    pairs = write_rows(tmp_path / "pairs.bedpe", table[PAIR_COLUMNS].to_numpy())
    return loopcast.predict("trained", pairs, genome=inputs.genome, model=model, store=inputs.store)


def test_scores_equal_predictions_for_every_kind_of_model(inputs, small_units):
    run = inputs.scan(model=MODELS)
    for model in MODELS:
        actual = read_scores(run, model=model)
        assert len(actual) == len(LOCI) * BINS
        expected = loopcast.predict(
            "trained",
            inputs.directory / "bins.bed",
            genome=inputs.genome,
            task="all",
            model=model,
            store=inputs.store,
        )
        assert actual["task"].tolist() == expected["task"].tolist()
        np.testing.assert_allclose(
            actual[["score", "probability"]], expected[["score", "probability"]], atol=1e-5
        )


def test_defaults_are_the_first_model_and_each_locus_on_its_chromosome_in_its_bins(inputs):
    run = inputs.scan()
    actual = read_scores(run, task=FIRST)
    assert set(actual["model"]) == {"odh3-svm"} and set(actual["chrom2"]) == {"chr1"}
    assert actual["start2"].tolist() == list(range(0, BINS * BIN, BIN))
    assert actual.index[actual["score"].isna()].tolist() == list(GAP)
    assert actual["label"].isna().all() and run.verdicts.empty
    assert count_notes(read_notes(run), "mostly N") == len(GAP) * len(LOCI)
    assert run.table("tasks")["task"].tolist() == [FIRST, SECOND]


def test_another_chromosome_ends_in_a_clipped_window(inputs):
    run = inputs.scan(chrom="2", task=FIRST, resolution="4kb")
    assert read_scores(run)["end2"].tolist() == [*range(4_000, OTHER_LENGTH, 4_000), OTHER_LENGTH]
    assert count_notes(read_notes(run), "another chromosome") == 1
    assert set(read_scores(inputs.scan(chrom="all", resolution="50kb"))["chrom2"]) == {"chr1", "chr2"}


def test_scaffolds_share_a_unit(inputs, tmp_path):
    sequence = Path(inputs.genome).read_text().split()[1][: 2 * BIN + 100]
    (tmp_path / "scaffolds.fa").write_text("".join(f">s{number}\n{sequence}\n" for number in range(300)))
    run = inputs.scan(genome=tmp_path / "scaffolds.fa", task=FIRST)
    scores = run.table("scores")
    assert len(run.manifest.tables["scores"]) == 1
    assert scores["end2"].tolist() == [BIN, 2 * BIN, 2 * BIN + 100] * 300
    np.testing.assert_allclose(scores["score"], np.tile(scores["score"][:3], 300), atol=1e-5)


def test_max_distance_keeps_exactly_the_near_windows(inputs, small_units):
    all_scores = read_scores(inputs.scan())
    near = read_scores(inputs.scan(max_distance=60 * BIN))
    expected = all_scores[compute_pair_distances(all_scores) <= 60 * BIN].reset_index(drop=True)
    pd.testing.assert_frame_equal(near, expected, atol=1e-5)


def test_a_new_locus_goes_through_the_multitask_model(inputs, tmp_path):
    run = inputs.scan(locus=format_task_name(NEW_LOCUS), contacts=inputs.directory / "map.cool")
    actual = read_scores(run)
    assert set(actual["model"]) == {"odh3-mtl"} and set(actual["task"]) == {format_task_name(NEW_LOCUS)}
    after = actual[NEW_LOCUS + 1 :]
    np.testing.assert_allclose(
        after["score"], predict_pairs(inputs, after, "odh3-mtl", tmp_path)["score"], atol=1e-5
    )
    assert actual["label"][: LOCI[1]].isna().sum() > 100
    assert run.verdicts.set_index("split")["auc"]["all"] > 0.95


@pytest.mark.parametrize("labels", [{"contacts": "map.cool"}, {"loops": "peaks.bedpe"}])
def test_validation_uses_held_out_windows_and_controls(inputs, small_units, labels):
    run = inputs.scan(**{option: inputs.directory / file for option, file in labels.items()})
    summary = run.summary.set_index(["task", "model", "split"])["auc"]
    tasks = run.table("tasks").set_index("task")
    for locus, task in zip(LOCI, (FIRST, SECOND), strict=True):
        actual = read_scores(run, task=task)
        is_held_out = (abs(np.arange(BINS) - locus) * BIN > REACH) & ~np.isin(np.arange(BINS), GAP)
        assert actual["label"].notna().tolist() == is_held_out.tolist()
        validated = actual[is_held_out]
        assert (validated["label"] == validated.index.isin(inputs.marked)).mean() > 0.97
        assert tasks.loc[task, ["n_positive", "n_negative"]].tolist() == [
            (validated["label"] == label).sum() for label in (1, 0)
        ]
        for split, rows in {
            "all": validated,
            "beyond-1mb": validated[compute_pair_distances(validated) > 1e6],
        }.items():
            assert summary[task, "odh3-svm", split] == pytest.approx(
                roc_auc_score(rows["label"], rows["score"])
            )
    assert summary.xs(("control-distance", "all"), level=[1, 2]).mean() >= 0.5
    assert summary[FIRST, "control-gc", "all"] < summary[FIRST, "odh3-svm", "all"]
    assert run.verdicts["verdict"].tolist() == ["beats controls"] * 2


def test_a_multitask_model_has_seen_the_windows_of_all_its_tasks(inputs):
    actual = read_scores(inputs.scan(model="odh3-mtl", task=FIRST, contacts=inputs.directory / "map.cool"))
    is_trained_on = abs(np.subtract.outer(np.arange(BINS), LOCI)).min(axis=1) * BIN <= REACH
    assert actual["label"].isna().tolist() == (is_trained_on | np.isin(np.arange(BINS), GAP)).tolist()


def test_validating_on_training_windows_alone_gives_no_auc(inputs):
    run = inputs.scan(max_distance=REACH, loops=inputs.directory / "peaks.bedpe")
    assert run.verdicts["verdict"].tolist() == ["too few samples"] * 2
    assert run.verdicts["auc"].isna().all()


def test_an_interrupted_scan_resumes_with_the_units_left(inputs, small_units, monkeypatch):
    written = []
    write = windows.write_scores

    def fail_once(run, model, part, *rest):
        written.append(part)
        if len(written) == 3:
            raise KeyboardInterrupt
        return write(run, model, part, *rest)

    expected = read_scores(inputs.scan())
    monkeypatch.setattr(windows, "write_scores", fail_once)
    with pytest.raises(KeyboardInterrupt):
        inputs.scan(name="resumed")
    run = inputs.scan(name="resumed")
    assert len(written) == 7 and len(set(written)) == 6
    pd.testing.assert_frame_equal(read_scores(run), expected, atol=1e-5)
    assert count_notes(read_notes(run), "mostly N") == len(GAP) * len(LOCI)


def test_scan_identity_includes_its_source_and_survives_its_deletion(inputs, tmp_path):
    inputs.train("replaced")
    before = read_scores(inputs.scan("replaced", name="of-replaced", task=FIRST))
    source = inputs.train("replaced", odh_distance=3, force=True)
    with pytest.raises(loopcast.InputError, match="--force"):
        inputs.scan("replaced", name="of-replaced", task=FIRST)
    run = inputs.scan("replaced", name="of-replaced", task=FIRST, force=True)
    assert not np.allclose(before["score"][:9], read_scores(run)["score"][:9])
    source.directory.remove("")
    assert cli.run_cli("export", run.name, "--out", tmp_path / "x.bw", "--store", inputs.store).code == 0


def test_the_estimate_counts_the_rows(inputs):
    job = loopcast.ScanJob(run="trained", genome=inputs.genome, store=inputs.store, max_distance=10 * BIN)
    assert prepare_job(job).estimate().samples == 21 * len(LOCI)


def test_the_command_prints_the_best_windows(inputs):
    common = "--genome", inputs.genome, "--store", inputs.store, "--engine", "inline"
    best = cli.run_cli("scan", "trained", *common).table
    assert len(best) == 10 and best["probability"].is_monotonic_decreasing
    assert (get_pair_side(best, 2)["start"] // BIN).isin(inputs.marked).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--chrom", "chr9"], "no chromosome 'chr9'"),
        (["--task", "chr2:1-100"], "has no task"),
        (["--model", "tnc-rf"], "has no model"),
        (["--locus", format_task_name(NEW_LOCUS), "--model", "odh3-svm"], "odh3-mtl"),
        (["--locus", format_task_name(GAP[0])], "mostly N"),
        (["--locus", format_task_name(NEW_LOCUS), "--task", FIRST], "with --locus"),
        (["--sites", "bins.bed"], "for pair runs"),
        (["--contacts", "map.cool", "--loops", "peaks.bedpe"], "with --contacts"),
        (["--contacts", "map.cool", "--chrom", "chr2"], "its own chromosome"),
        (["--contacts", "map.cool", "--resolution", "3kb"], "no resolution 3000"),
        (["--labels", "paper"], "without --contacts"),
        (["--resolution", "6Mb"], "past the limit"),
        (["--max-distance", "1", "--resolution", "1Mb"], "No window"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(inputs, monkeypatch, options, message):
    monkeypatch.chdir(inputs.directory)
    result = cli.run_cli(
        "scan", "trained", "--genome", "genome.fa", "--store", "store", "--name", "bad", *options
    )
    assert result.code == 2 and message in result.err
    assert not (inputs.directory / "store" / "runs" / "bad").exists()


def test_another_build_may_be_scanned_but_not_validated(inputs, tmp_path):
    (tmp_path / "other.fa").write_text(">1\n" + "ACGGT" * 300_001 + "\n")
    options = {"genome": tmp_path / "other.fa", "resolution": "100kb"}
    assert count_notes(read_notes(inputs.scan(**options)), "differ in length") == 1
    with pytest.raises(loopcast.InputError, match="builds differ"):
        inputs.scan(loops=inputs.directory / "peaks.bedpe", **options)
