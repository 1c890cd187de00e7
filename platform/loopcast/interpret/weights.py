"""The ODH features with the largest weights in a model, and their logos."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.jit import jit
from loopcast.core.motif import Motif
from loopcast.core.sequences import to_codes, to_text
from loopcast.core.types import Floats, Ints
from loopcast.kernels.blocks import is_dense
from loopcast.kernels.linear import LinearView
from loopcast.kernels.slabs import get_slab_cell_count, split_column_groups

_PSEUDOCOUNT = 0.01  # of a motif's column, spread over the four bases


@jit()
def _update_top_weights(
    weights: Floats, first_feature: int, top: int, values: Floats, features: Ints
) -> None:
    """Update each row's top weights with one slab of weights, shape (row_count, distance_count, 4**k).

    A row of `values` holds the `top` largest magnitudes, then each distance's maximum and minimum.
    `features` holds their feature indices.
    """
    for row_index in range(len(weights)):
        row_values = values[row_index]
        row_features = features[row_index]
        smallest_index = _find_smallest_magnitude(row_values[:top])
        for distance in range(weights.shape[1]):
            row = weights[row_index, distance]
            max_index = top + 2 * distance
            min_index = top + 2 * distance + 1
            upper_bound = min(row_values[max_index], abs(row_values[smallest_index]))
            lower_bound = max(row_values[min_index], -abs(row_values[smallest_index]))
            candidate_count = 0
            for right in range(len(row)):
                candidate_count += (row[right] > upper_bound) | (row[right] < lower_bound)
            for right in range(len(row) if candidate_count else 0):
                weight = row[right]
                feature = first_feature + distance * len(row) + right
                if weight > row_values[max_index]:
                    row_values[max_index] = weight
                    row_features[max_index] = feature
                if weight < row_values[min_index]:
                    row_values[min_index] = weight
                    row_features[min_index] = feature
                if abs(weight) > abs(row_values[smallest_index]):
                    row_values[smallest_index] = weight
                    row_features[smallest_index] = feature
                    smallest_index = _find_smallest_magnitude(row_values[:top])


@jit()
def _find_smallest_magnitude(values: Floats) -> int:
    smallest_index = 0
    for i in range(len(values)):
        if abs(values[i]) < abs(values[smallest_index]):
            smallest_index = i
    return smallest_index


def _list_group_columns(view: LinearView, groups: Ints | None) -> list[Ints]:
    """The columns of each group."""
    labels = np.zeros(view.column_count, np.int64) if groups is None else np.asarray(groups)
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def _average_group_coefficients(coefs: Floats, group_columns: list[Ints]) -> Floats:
    return np.stack([coefs[columns].sum(axis=0) / max(len(columns), 1) for columns in group_columns])


def _scan_top_features(view: LinearView, group_columns: list[Ints], top: int) -> pd.DataFrame:
    """Return `group` and `feature` for each group's top mean weights, which dense slabs rank in float32."""
    means = _average_group_coefficients(view.count_coefs, group_columns)
    # Groups that share support sequences become adjacent, so that a batch of them is a dense product.
    group_order = np.argsort((means != 0).argmax(axis=1), kind="stable")
    means = means[group_order].astype(np.float32 if is_dense(view.odh) else np.float64)
    distance_count = view.odh.distance + 1
    values = np.zeros((len(means), top + 2 * distance_count), means.dtype)
    features = np.zeros(values.shape, np.int64)
    for slab in view.iter_slabs():
        for groups in split_column_groups(view.odh, len(means)):
            weights = slab.compute_weights(means[groups]).reshape(-1, distance_count, 4**view.odh.k)
            _update_top_weights(
                weights, slab.left * get_slab_cell_count(view.odh), top, values[groups], features[groups]
            )
    is_filled = values != 0
    table = pd.DataFrame({"group": group_order[np.nonzero(is_filled)[0]], "feature": features[is_filled]})
    return table.drop_duplicates()


def _compute_fold_statistics(
    view: LinearView, group_columns: list[Ints], selected: pd.DataFrame
) -> pd.DataFrame:
    """Add each feature's mean `weight` over its group's columns, and the share with the mean's sign."""
    lefts, cells = np.divmod(selected["feature"].to_numpy(), get_slab_cell_count(view.odh))
    groups = selected["group"].to_numpy()
    # Each group's coefficients, on only the support sequences that it uses.
    support_rows = [np.flatnonzero(view.count_coefs[columns].any(axis=0)) for columns in group_columns]
    coefs = [view.count_coefs[np.ix_(*indices)] for indices in zip(group_columns, support_rows, strict=True)]
    weights = np.zeros(len(selected))
    shares = np.zeros(len(selected))
    for slab in view.iter_slabs():
        if len(slab_rows := np.flatnonzero(lefts == slab.left)) == 0:
            continue
        distinct_cells, cell_indices = np.unique(cells[slab_rows], return_inverse=True)
        counts = slab.get_counts(distinct_cells)
        for group_rows in group_rows_by_key(groups[slab_rows]):
            rows = slab_rows[group_rows]
            group = groups[rows[0]]
            _summarize_folds(
                coefs[group], support_rows[group], counts, cell_indices[group_rows], rows, weights, shares
            )
    return selected.assign(weight=weights, fold_agreement=shares)


@jit()
def _summarize_folds(
    coefs: Floats, support_rows: Ints, counts: Ints, cells: Ints, rows: Ints, weights: Floats, shares: Floats
) -> None:
    """Fill `rows` of `weights` and `shares` from `coefs @ counts[support_rows][:, cells]`."""
    fold_count = len(coefs)
    fold_weights = np.zeros((len(cells), fold_count))
    for support_index in range(len(support_rows)):
        for cell_index in range(len(cells)):
            count = counts[support_rows[support_index], cells[cell_index]]
            for fold in range(fold_count):
                fold_weights[cell_index, fold] += count * coefs[fold, support_index]
    for cell_index in range(len(cells)):
        total = fold_weights[cell_index].sum()
        agreeing_count = 0
        for weight in fold_weights[cell_index]:
            agreeing_count += weight * total > 0
        weights[rows[cell_index]] = total / fold_count
        shares[rows[cell_index]] = agreeing_count / fold_count


def find_top_weights(view: LinearView, top: int = 100, groups: Ints | None = None) -> pd.DataFrame:
    """Find the features with the largest mean weights over a view's columns, which are one task's folds.

    Parameters
    ----------
    top : the number of largest magnitudes to list. The most positive and the most negative weight at each
        distance are listed too, and a weight of 0 never is.
    groups : int array, shape (column_count,), each column's task from 0, to do all tasks in one pass

    Returns
    -------
    DataFrame of distance (bp), kmer1, kmer2, weight and fold_agreement, by decreasing magnitude. The
    agreement is the share of folds whose weight has the mean's sign. With `groups`, `group` comes first.
    """
    if top < 1:
        raise ValueError(f"top must be at least 1, not {top}")
    view = view.retain_counts()
    group_columns = _list_group_columns(view, groups)
    k = view.odh.k
    selected = _compute_fold_statistics(view, group_columns, _scan_top_features(view, group_columns, top))
    selected = selected[selected["weight"] != 0]
    selected = selected.iloc[np.lexsort((selected["feature"], -selected["weight"].abs(), selected["group"]))]
    left, distance, right = np.unravel_index(selected["feature"], (4**k, view.odh.distance + 1, 4**k))
    kmer_texts = np.array([to_text(word) for word in np.indices([4] * k, np.uint8).reshape(k, -1).T])
    table = pd.DataFrame(
        {
            "group": selected["group"].to_numpy(),
            "distance": distance,
            "kmer1": kmer_texts[left],
            "kmer2": kmer_texts[right],
            "weight": selected["weight"].to_numpy(),
            "fold_agreement": selected["fold_agreement"].to_numpy(),
        }
    )
    return table.drop(columns="group") if groups is None else table


@dataclass(frozen=True, eq=False)
class WeightStack:
    """The top k-mer pairs of one sign at one distance.

    `logo` has shape (2 * k, 4): the left k-mer's bases, then the right one's. Each row sums to `abs(weight)`,
    and `weight` is the sum of the pairs' weights.
    """

    distance: int
    weight: float
    logo: Floats

    def to_motif(self) -> Motif:
        """The two k-mers at their true spacing, with uniform columns between them."""
        k = len(self.logo) // 2
        columns = np.zeros((self.distance + k, 4))
        columns[:k] += self.logo[:k]
        columns[self.distance :] += self.logo[k:]
        columns += _PSEUDOCOUNT * abs(self.weight) / 4
        name = f"d{self.distance}_{'positive' if self.weight > 0 else 'negative'}"
        return Motif(name, columns / columns.sum(axis=1, keepdims=True))


def make_top_stacks(weights: pd.DataFrame, n: int = 25) -> list[WeightStack]:
    """Stack the `n` largest magnitudes of one task's `find_top_weights`, the largest first."""
    top_weights = weights.iloc[np.argsort(-weights["weight"].abs().to_numpy(), kind="stable")[:n]]
    stacks = []
    for (distance, _), pairs in top_weights.groupby(
        ["distance", top_weights["weight"].to_numpy() > 0], sort=False
    ):
        letters = np.eye(4)[np.stack([to_codes(text) for text in pairs["kmer1"] + pairs["kmer2"]])]
        logo = np.tensordot(pairs["weight"].abs().to_numpy(), letters, axes=1)
        stacks.append(WeightStack(int(distance), float(pairs["weight"].sum()), logo))
    return stacks
