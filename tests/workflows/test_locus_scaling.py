"""Shards, kernel rounds and trials, made small enough to test on a genome of 36 kb."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.intervals import make_region_pairs
from loopcast.core.sequences import to_text
from loopcast.engine.inline import InlineEngine
from loopcast.kernels import blocks
from loopcast.runs.sample_splits import read_columns
from loopcast.store.feature_blocks import FeatureBlocks
from loopcast.workflows import locus, locus_shards
from loopcast.workflows.training import kernels, stages
from support.units import assert_same_tables

CHROMS = ["chr1", "chr10", "chr2"]
FRAGMENT_COUNT = 60
FRAGMENT_LENGTH = 200


@pytest.fixture(scope="module")
def make_job(tmp_path_factory):
    """Two loci on each chromosome with 12 random partners each, and one loop on a chromosome without loci."""
    directory = tmp_path_factory.mktemp("inputs")
    rng = np.random.default_rng(0)
    starts = np.arange(FRAGMENT_COUNT) * FRAGMENT_LENGTH
    fragments = pd.concat(
        [
            pd.DataFrame({"chrom": chrom, "start": starts, "end": starts + FRAGMENT_LENGTH})
            for chrom in [*CHROMS, "chr3"]
        ]
    )
    locus_rows = np.array([offset + row for offset in (0, 60, 120) for row in (0, 1)])
    partner_rows = [row // 60 * 60 + rng.choice(np.arange(2, 60), 12, replace=False) for row in locus_rows]
    loops = make_region_pairs(
        fragments.iloc[[*locus_rows.repeat(12), 180]], fragments.iloc[[*np.concatenate(partner_rows), 190]]
    )
    paths = {name: directory / f"{name}.txt" for name in ("genome", "loops", "loci", "candidates")}
    for name, table in {"loops": loops, "loci": fragments.iloc[locus_rows], "candidates": fragments}.items():
        table.to_csv(paths[name], sep="\t", header=False, index=False)
    paths["genome"].write_text(
        "".join(
            f">{chrom}\n{to_text(rng.integers(4, size=12_000, dtype=np.uint8))}\n"
            for chrom in [*CHROMS, "chr3"]
        )
    )

    def make_locus_job(store):
        options = {"model": "odh2-svm", "odh_distance": 5, "folds": 3, "all": True, "engine": "inline"}
        return loopcast.LocusJob(**paths, **options, store=store, name="run")

    return make_locus_job


@pytest.fixture(scope="module", autouse=True)
def _skip_reports():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("loopcast.workflows.reporting.write_report", lambda run: None)
        yield


@pytest.fixture(scope="module")
def reference_run(make_job, tmp_path_factory):
    return loopcast.run(make_job(tmp_path_factory.mktemp("store")), quiet=True)


def test_resumed_shards_give_the_results_of_one_plan(make_job, reference_run, tmp_path, monkeypatch):
    expected_estimate = loopcast.dry_run(make_job(tmp_path))
    monkeypatch.setattr(locus, "MAX_DRIVER_LOCUS_COUNT", 0)
    monkeypatch.setattr(locus_shards, "SHARD_BYTES", 1)
    job = make_job(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stages, "finalize_batch", Mock(side_effect=KeyboardInterrupt))
        loopcast.run(job, quiet=True)
    run = loopcast.run(job, quiet=True)
    assert len(run.manifest.caches) == len(CHROMS)
    for name in ("samples", "tasks"):
        pd.testing.assert_frame_equal(run.table(name), reference_run.table(name))
    assert dict(run.table("notes").to_numpy()) == dict(reference_run.table("notes").to_numpy())
    np.testing.assert_array_equal(
        read_columns(run, slice(None))[0], read_columns(reference_run, slice(None))[0]
    )
    # A control shares its distance slope within a shard, so only the model's results are equal.
    for name, columns in {
        "predictions": ["sample", "task", "start2", "fold", "score"],
        "summary": ["task", "auc", "auc_low"],
        "verdicts": ["auc"],
        "weights": ["task", "kmer1", "distance", "weight"],
    }.items():
        actual, expected = (each.table(name, columns, model="odh2-svm") for each in (run, reference_run))
        pd.testing.assert_frame_equal(actual, expected, obj=name)
    actual, expected = (
        loopcast.predict(each, job.loops[0], genome=job.genome) for each in (run, reference_run)
    )
    pd.testing.assert_frame_equal(actual, expected)
    columns = ["tasks", "samples"]
    pd.testing.assert_frame_equal(loopcast.dry_run(job)[columns], expected_estimate[columns])


def test_feature_blocks_are_deleted_between_rounds(make_job, reference_run, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "choose_block_row_count", lambda odh, lengths: 20)
    monkeypatch.setattr(kernels, "MAX_FEATURE_BYTES", 1)
    stored_block_counts = []
    original_write = FeatureBlocks.write

    def write_and_count(self, block, arrays):
        original_write(self, block, arrays)
        stored_block_counts.append(len(self.directory.list_names()))

    monkeypatch.setattr(FeatureBlocks, "write", write_and_count)
    run = loopcast.run(make_job(tmp_path), quiet=True)
    assert len(stored_block_counts) == 9
    assert max(stored_block_counts) == 3  # one chromosome's
    assert_same_tables(run, reference_run)


def test_damaged_feature_block_is_encoded_again(make_job, reference_run, tmp_path, monkeypatch):
    original_write = FeatureBlocks.write

    def write_and_damage(self, block, arrays):
        original_write(self, block, arrays)
        Path(self.directory.url, str(block), "squares", "c", "0").unlink()

    monkeypatch.setattr(FeatureBlocks, "write", write_and_damage)
    assert_same_tables(loopcast.run(make_job(tmp_path), quiet=True), reference_run)


def test_trials_name_their_work_and_report_the_stored_auc(make_job, tmp_path, monkeypatch):
    trials = []
    original_map = InlineEngine.map

    def map_and_record(self, units, stage, on_done):
        original_map(self, units, stage, on_done)
        if stage.runner == "tune":
            trials.extend((unit.config, unit.run()) for unit in units)

    monkeypatch.setattr(InlineEngine, "map", map_and_record)
    run = loopcast.run(make_job(tmp_path), quiet=True)
    ((config, metrics),) = trials
    assert config == {
        "model": "odh2-svm",
        "tasks": run.table("tasks")["task"].tolist(),
        "folds": [("blocked", 0), ("blocked", 1), ("blocked", 2)],
    }
    assert metrics["outer_auc"] == pytest.approx(run.table("folds", model="odh2-svm")["auc"].mean())
    assert 0 < metrics["inner_auc"] < 1
