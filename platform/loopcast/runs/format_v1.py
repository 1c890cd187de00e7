"""The paths and keys that format 1 stores. Later formats only add to them, so none may change.

storage/format.md gives each key's meaning, and the keys that later formats added.
"""

from collections.abc import Collection
from typing import Literal

from loopcast.core.state import State
from loopcast.store.directory import Directory
from loopcast.store.run import Run

# In a training run's directory, beside those that every run has (see `store.run`).
RECORD_PATH = "record"
SAMPLES_PATH = "design"
SEQUENCES_PATH = "sequences"
MODELS_PATH = "models"

type ModelPart = Literal["final", "folds", "prior"]

MANIFEST_KEYS = frozenset(
    {"format", "format_version", "kind", "spec", "identity", "state", "progress", "error"}
    | {"created", "updated", "driver", "tables", "caches", "version", "libraries"}
)
OPTION_KEYS = frozenset({"seed", "odh_distance", "strand", "word2vec_epochs", "motifs"})

_MOTIF_KEYS = frozenset({"motif_names", "motif_widths", "motif_probabilities"})
_OCCUPANCY_KEYS = frozenset(
    {"occupancy_names", "occupancy_widths", "occupancy_probabilities", "occupancy_offsets"}
)

# By the prefix that the keys have in a state. `MODEL` is a model's name, and `weightN` ends in a number.
STATE_KEYS: dict[str, frozenset[str]] = {
    "record": frozenset({"kind", "tasks", "task_ends", "loci", "models", "splits", "options"}),
    "record.batches": frozenset({"MODEL"}),
    "record.motifs": _MOTIF_KEYS,
    "record.windows": _MOTIF_KEYS | {"width"},
    "final": frozenset({"tasks", "params", "calibration"}),
    "folds": frozenset({"tasks", "split", "fold", "chosen"}),
    "prior": _OCCUPANCY_KEYS | {"knots", "values", "slope", "anchored"},
    "model": frozenset({"first", "second", "coef", "intercept", "weights", "offsets", "surplus", "ends"}),
    "model.encoding": _MOTIF_KEYS
    | _OCCUPANCY_KEYS
    | {"paired", "stretches", "table", "ids", "coefs", "intercepts"},
    "model.scaling": frozenset({"centre", "factor"}),
    "model.classifier": frozenset(
        {"roots", "children", "column", "threshold", "value", "vote"}  # rf, adaboost, xgboost
        | {"means", "variances", "prior"}  # nb
        | {"slopes", "intercept"}  # ridge
        | {"support", "coefs", "intercepts"}  # svm
        | {"known", "labels", "neighbours"}  # knn
        | {"convolved", "weights", "weightN"}  # cnn, mlp
    ),
}

_COVARIATES = ("distance", "length", "gc", "memory")  # in the column order of `control-all`'s weights


def get_model_directory(run: Run, model_name: str, part: ModelPart) -> Directory:
    """Return where `run` stores the final fits, the outer folds or the distance prior of a model."""
    return run.directory / MODELS_PATH / model_name / part


def infer_control_definitions(model_names: Collection[str]) -> dict[str, State]:
    """Return the definitions of a format-1 run's controls, which that format stores only by name.

    Parameters
    ----------
    model_names : collection of str
        The run's models and controls.
    """
    covariates = [name for name in _COVARIATES if f"control-{name}" in model_names]
    definitions: dict[str, State] = {
        f"control-{name}": {"type": "logistic", "covariates": [name]} for name in covariates
    }
    definitions["control-all"] = {"type": "logistic", "covariates": covariates}
    if "control-position" in model_names:
        definitions["control-position"] = {"type": "position"}
    return definitions
