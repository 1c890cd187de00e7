"""Random forests, AdaBoost and XGBoost. One ensemble is fitted, then truncated for simpler grid entries."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from loopcast.core.state import State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import Params
from loopcast.models.vector.classifier import Classifier, IndependentFits
from loopcast.models.vector.stumps import boost_stumps
from loopcast.models.vector.trees import LEAF, Tree, TreeEnsemble

FOREST_SIZE = 100
XGBOOST_SETTINGS = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "eta": 0.05,
    "subsample": 0.8,
    "colsample_bytree": 0.5,
    "max_bin": 64,
    "nthread": 1,
    "verbosity": 0,
}


def _load_ensemble(state: State) -> IndependentFits:
    return IndependentFits([TreeEnsemble.from_state(state)])


def _prune_tree(tree: Any, depth: int) -> Tree:
    """Truncate a scikit-learn tree at `depth`. Node values are fractions of positives."""
    depths = tree.compute_node_depths() - 1
    is_kept = depths <= depth
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    children = np.where((children < 0) | (depths == depth)[:, None], LEAF, (is_kept.cumsum() - 1)[children])
    return Tree(children[is_kept], tree.feature[is_kept], tree.threshold[is_kept], tree.value[is_kept, 0, 1])


def _fit_forest(x: Floats, y: Ints, grid: Sequence[Params], seed: int) -> IndependentFits:
    from sklearn.ensemble import RandomForestClassifier

    # Always the full depth: a tree's random draws depend on it, and an entry must not depend on the others.
    max_depth = RANDOM_FOREST.grid[-1]["depth"]
    forest = RandomForestClassifier(FOREST_SIZE, max_depth=max_depth, min_samples_leaf=2, random_state=seed)
    fitted_trees = [member.tree_ for member in forest.fit(np.asfortranarray(x), y).estimators_]
    return IndependentFits(
        [
            TreeEnsemble.from_trees([_prune_tree(tree, params["depth"]) for tree in fitted_trees], vote=True)
            for params in grid
        ]
    )


RANDOM_FOREST = Classifier(
    grid=[{"depth": depth} for depth in (2, 6, 20)],
    fit=_fit_forest,
    load=_load_ensemble,
    estimate_seconds=lambda rows, columns: 0.08 + 4e-5 * rows * columns**0.5,
)


def _fit_adaboost(x: Floats, y: Ints, grid: Sequence[Params], seed: int) -> IndependentFits:
    stumps = boost_stumps(x, y, max(params["rounds"] for params in grid))
    return IndependentFits([TreeEnsemble.from_trees(stumps[: params["rounds"]]) for params in grid])


ADABOOST = Classifier(
    grid=[{"rounds": rounds} for rounds in (10, 50, 200)],
    fit=_fit_adaboost,
    load=_load_ensemble,
    estimate_seconds=lambda rows, columns: 0.02 + 7e-7 * rows * columns,
)


def _convert_xgboost_tree(tree: dict[str, Any]) -> Tree:
    """Convert a tree of XGBoost's JSON, which splits on `<` and stores leaf values as split conditions."""
    values = np.array(tree["split_conditions"], np.float32)
    children = np.array([tree["left_children"], tree["right_children"]]).T.copy()
    return Tree(children, np.array(tree["split_indices"]), np.nextafter(values, np.float32(-np.inf)), values)


def _fit_xgboost(x: Floats, y: Ints, grid: Sequence[Params], seed: int) -> IndependentFits:
    import xgboost

    gpu = os.environ.get("CUDA_VISIBLE_DEVICES") and xgboost.build_info()["USE_CUDA"]
    settings = XGBOOST_SETTINGS | {"seed": seed, "device": "cuda" if gpu else "cpu"}
    rows = xgboost.DMatrix(x, y, nthread=1)
    fitted_trees = {}
    for depth in {params["depth"] for params in grid}:
        rounds = max(params["rounds"] for params in grid if params["depth"] == depth)
        booster = xgboost.train(settings | {"max_depth": depth}, rows, rounds)
        trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        fitted_trees[depth] = [_convert_xgboost_tree(tree) for tree in trees]
    return IndependentFits(
        [TreeEnsemble.from_trees(fitted_trees[params["depth"]][: params["rounds"]]) for params in grid]
    )


XGBOOST = Classifier(
    grid=[{"depth": depth, "rounds": rounds} for depth in (2, 5) for rounds in (50, 150, 400)],
    fit=_fit_xgboost,
    load=_load_ensemble,
    estimate_seconds=lambda rows, columns: 0.08 + 1e-3 * columns + 1e-6 * rows * columns,
    uses_gpu=True,
)
