from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.motif import Motif
from loopcast.formats.motifs import write_meme
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.jobs import build_run_manifest, prepare_job
from support.bound_loops import MAX_DISTANCE, simulate_bound_loops
from support.mapped import run_without_report
from support.planted_loops import MOTIF


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return simulate_bound_loops().write_files(tmp_path_factory.mktemp("bound-loops"))


@pytest.fixture(scope="module")
def train(inputs, store):
    def train_model(name, **options):
        defaults = {"test_chrom": "chr2", "folds": 2, "max_distance": MAX_DISTANCE, "engine": "inline"}
        return run_without_report(loopcast.PairsJob(name=name, store=store, **defaults | inputs | options))

    return train_model


@pytest.fixture(scope="module")
def run(train):
    return train("with-tracks")


@pytest.fixture(scope="module")
def run_scan(run, inputs, store):
    def scan_chr2(**options):
        defaults = {"genome": inputs["genome"], "track": inputs["track"], "chrom": "chr2", "engine": "inline"}
        job = loopcast.ScanJob(run=run.name, store=store, max_distance=MAX_DISTANCE, **defaults | options)
        return run_without_report(job)

    return scan_chr2


@pytest.fixture(scope="module")
def scan(run_scan, inputs):
    return run_scan(loops=inputs["loops"])


def test_the_default_model_beats_the_rules(run, scan):
    (verdict,) = scan.table("verdicts", split="all").itertuples()
    assert (verdict.model, verdict.verdict) == ("extrusion-ridge", "beats controls")
    assert verdict.control in ("control-formula", "control-convergent")
    aucs = run.table("summary", split="test").set_index("model")["auc"]
    assert aucs["extrusion-ridge"] > max(aucs["control-formula"], aucs["control-convergent"]) > 0.9


@pytest.mark.parametrize("model", ["extrusion-ridge", "control-formula"])
def test_the_stored_keys_are_documented(run, model):
    page = (Path(__file__).parents[2] / "storage" / "format.md").read_text()
    (state,) = TrainedRun(run).read_final_states(model, ["pairs"])
    assert [key for key in state if f"`{key.rpartition('.')[2]}`" not in page] == []


def test_only_the_informative_track_contributes(run, store):
    contributions = run.table("track_contributions").set_index("track")
    gains = contributions["value"] - contributions["value_without"]
    assert gains["factor"] > 0.4
    assert contributions["p"]["factor"] < 0.01
    assert abs(gains["noise"]) < 0.05
    assert "with all tracks" in loopcast.make_report(run.name, store=store)


def test_predict_repeats_the_scan_for_exact_and_for_wide_anchors(run, scan, inputs, tmp_path):
    best = scan.table("scores").nlargest(20, "probability")
    wide = best.assign(start1=best["start1"] - 1_200, end2=best["end2"] + 1_200)
    for pairs in (best, wide):
        pairs[PAIR_COLUMNS].to_csv(tmp_path / "pairs.bedpe", sep="\t", header=False, index=False)
        predicted = loopcast.predict(
            run, tmp_path / "pairs.bedpe", genome=inputs["genome"], track=inputs["track"]
        )
        np.testing.assert_allclose(predicted["probability"], best["probability"], atol=1e-6)


def test_another_seed_gives_the_same_model_and_transfer_reads_its_tracks(run, train, inputs, store):
    other = train("with-tracks-seed-1", seed=1)
    first, second = (
        loopcast.predict(result, inputs["loops"], genome=inputs["genome"], track=inputs["track"])
        for result in (run, other)
    )
    np.testing.assert_allclose(first["probability"], second["probability"], atol=1e-9)
    transfer = run_without_report(
        loopcast.TransferJob(runs=[run.name, other.name], store=store, engine="inline")
    )
    assert transfer.table("transfer")["auc"].min() > 0.9


def test_a_scan_rejects_missing_tracks_and_peaks_of_another_build(run_scan, inputs, tmp_path):
    with pytest.raises(loopcast.InputError, match="--track noise=FILE"):
        run_scan(track={"factor": inputs["track"]["factor"]})
    peaks = pd.read_csv(inputs["track"]["factor"], sep="\t", header=None)
    peaks[[1, 2]] += 700
    peaks.to_csv(tmp_path / "shifted.bedGraph", sep="\t", header=False, index=False)
    with pytest.raises(loopcast.InputError, match="same build"):
        run_scan(track=inputs["track"] | {"factor": tmp_path / "shifted.bedGraph"})


def test_a_track_that_is_empty_on_a_chromosome_is_reported(inputs, tmp_path):
    (tmp_path / "partial.bed").write_text("chr1\t100\t300\n")
    options = inputs | {"track": f"partial={tmp_path / 'partial.bed'}"}
    assert "the track partial is empty" in prepare_job(loopcast.PairsJob(**options)).notes.format_lines()
    with pytest.raises(loopcast.InputError, match="is empty on chr2"):
        prepare_job(loopcast.PairsJob(test_chrom="chr2", **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"track": "peaks.bed"}, "is not NAME=FILE"),
        ({"track": ["a=1.bed", "a=2.bed"]}, "given twice"),
        ({"track": "a b=1.bed"}, "not a track name"),
        ({"track": "a=1.bed", "model": "dnc-nb"}, "Only extrusion-ridge reads --track"),
    ],
)
def test_invalid_track_options_are_rejected(options, message):
    with pytest.raises(loopcast.InputError, match=message):
        loopcast.PairsJob.parse({"genome": "genome.fa", "loops": "loops.bedpe", **options})


def test_a_job_file_maps_names_to_tracks_whose_content_identifies_the_run(inputs, tmp_path):
    def get_identity(track_name, content):
        (tmp_path / "peaks.bg").write_text(content)
        options = inputs | {"kind": "pairs", "store": "store", "track": {track_name: "peaks.bg"}}
        (tmp_path / "job.yaml").write_text(yaml.safe_dump(options))
        job = loopcast.load_job(tmp_path / "job.yaml")
        assert job.track == {track_name: str(tmp_path / "peaks.bg")}
        return str(build_run_manifest(job, prepare_job(job))[1].identity)

    factor, noise = (Path(path).read_text() for path in inputs["track"].values())
    assert (
        len({get_identity("rep-1", factor), get_identity("rep-2", factor), get_identity("rep-1", noise)}) == 3
    )


def test_a_motif_database_is_reduced_to_its_enriched_motifs(inputs, tmp_path):
    matrices = np.random.default_rng(0).dirichlet(np.full(4, 0.3), (30, 12)) * 0.96 + 0.01
    write_meme(
        str(tmp_path / "all.meme"),
        [*(Motif(f"decoy{i}", matrix) for i, matrix in enumerate(matrices)), MOTIF],
    )
    plan = prepare_job(loopcast.PairsJob(**inputs | {"motif": tmp_path / "all.meme"}))
    assert plan.options.motifs[0].name == MOTIF.name
    assert len(plan.options.motifs) <= 3
