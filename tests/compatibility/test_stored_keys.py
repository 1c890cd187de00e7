"""The keys that runs store are those that `format_v1` and storage/format.md list."""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import loopcast
from loopcast.core.state import extract_substate
from loopcast.models import controls
from loopcast.runs import format_v1
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.arrays import read_states
from loopcast.store.manifest import FORMAT_VERSION, Manifest
from support.pinned_results import TESTS_DIRECTORY, extract_store

FORMAT_PAGE = (TESTS_DIRECTORY.parent / "storage" / "format.md").read_text()
DOCUMENTED_KEYS = {word for code in re.findall(r"`([^`\n]+)`", FORMAT_PAGE) for word in code.split(".")}


@pytest.fixture(scope="module")
def format_1_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-1")
    extract_store(1, directory)
    return loopcast.Store(directory / "store")


def read_state_keys(runs):
    """Collect the keys of every state in `runs`, in the form of `format_v1.STATE_KEYS`."""
    keys = defaultdict(set)
    for run in runs:
        run_directory = Path(run.directory.url)
        for path in run_directory.rglob("zarr.json"):
            parts = path.relative_to(run_directory).parts
            for state in json.loads(path.read_text())["attributes"].get("states", []):
                for name in state:
                    if not name.startswith("model."):
                        name = f"{parts[2] if parts[0] == 'models' else parts[0]}.{name}"
                    prefix, _, key = name.rpartition(".")
                    keys[prefix].add("MODEL" if prefix == "record.batches" else re.sub(r"\d+$", "N", key))
    return keys


def test_format_1_store_has_the_listed_keys(format_1_store):
    runs = [format_1_store.run(name) for name in ("locus", "loops", "sequences")]
    actual = read_state_keys(runs)
    actual["record.windows"] |= actual["record.motifs"]  # no run of this store centres windows on a motif
    assert actual == format_v1.STATE_KEYS
    assert set(runs[0].directory.read_json("run.json")) == format_v1.MANIFEST_KEYS
    assert set(read_states(runs[0].directory / "record")[0]["options"]) == format_v1.OPTION_KEYS
    assert set().union(format_v1.MANIFEST_KEYS, format_v1.OPTION_KEYS, *actual.values()) <= DOCUMENTED_KEYS


def test_new_runs_keep_format_1_keys_and_document_new_ones(locus_run, pair_run):
    actual = read_state_keys([locus_run, pair_run])
    for prefix in ("record", "record.motifs", "final", "folds", "model", "model.scaling"):
        assert actual[prefix] >= format_v1.STATE_KEYS[prefix], prefix
    manifest = locus_run.directory.read_json("run.json")
    options = read_states(locus_run.directory / "record")[0]["options"]
    assert manifest["format_version"] == FORMAT_VERSION
    assert set(manifest) >= format_v1.MANIFEST_KEYS
    assert set(options) >= format_v1.OPTION_KEYS
    assert set().union(manifest, options, *actual.values()) - DOCUMENTED_KEYS == set()


def test_vector_models_write_the_keys_that_they_read(format_1_store):
    for run_name, model_names in {"locus": ["context-ridge"], "loops": [], "sequences": []}.items():
        trained_run = TrainedRun(format_1_store.run(run_name))
        for model_name in model_names or set(trained_run.record.models) - {"odh2-svm"}:
            task = trained_run.record.tasks[0]
            expected = extract_substate("model", trained_run.read_final_states(model_name, [task])[0])
            np.testing.assert_equal(
                trained_run.load_predictor(model_name).scorer.fits[task].to_state(), expected
            )


def test_format_1_manifest_is_rewritten_with_its_values(format_1_store):
    data = format_1_store.run("locus").directory.read("run.json")
    assert json.loads(Manifest.parse(data, "locus").dump()).items() >= json.loads(data).items()


def test_saved_controls_do_not_depend_on_the_current_defaults(locus_run, simulated, monkeypatch):
    def predict_scores():
        return loopcast.predict(locus_run, simulated.peaks, genome=simulated.genome, model="control-all")[
            "score"
        ]

    expected = predict_scores()
    monkeypatch.setattr(controls, "_COVARIATES", dict(reversed(controls._COVARIATES.items())))
    assert expected.std() > 0
    np.testing.assert_array_equal(predict_scores(), expected)
