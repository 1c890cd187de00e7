"""The features of a motif hit, read along the hit's own strand.

In order: the motif score; one-hot bases of the motif and 20 bp on each side; one-hot dinucleotides of the
motif and 2 bp on each side; and GC and CpG content within 30, 100 and 300 bp, each with its square.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N
from loopcast.core.types import Codes, Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BASE_FLANK = 20
_DINUCLEOTIDE_FLANK = 2
_RADII = (30, 100, 300)
FEATURE_RADIUS = _RADII[-1]  # bp read on each side of a hit's centre
MAX_MOTIF_WIDTH = 100
_DENSE_COUNT = 1 + 4 * len(_RADII)
_C = 1
_G = 2

# Prior standard deviations of the weights, in log odds; chosen by blocked cross-validation.
_SCORE_SCALE = 0.3
_COMPOSITION_SCALE = 0.2
_CORE_SCALE = 0.18
_FLANK_SCALE = 0.22
_DINUCLEOTIDE_SCALE = 0.2


class HitFeatures(NamedTuple):
    """Features of hits in compact form.

    Attributes
    ----------
    dense : float64 array, shape (hit_count, 13), the first columns: motif score and composition
    columns : int32 array, shape (hit_count, one_hot_count), the other columns that are 1; -1 at an N
    """

    dense: Floats
    columns: Ints

    def multiply(self, weights: Floats) -> Floats:
        """Return `features @ weights`, summed in an order that does not depend on the other hits."""
        return _sum_weights(self.dense, self.columns, weights)

    def to_matrix(self, feature_count: int) -> csr_array:
        """Return the features as a sparse matrix of shape (hit_count, feature_count)."""
        from scipy.sparse import csr_array

        dense_columns = np.broadcast_to(np.arange(_DENSE_COUNT, dtype=np.int32), self.dense.shape)
        columns = np.hstack([dense_columns, np.maximum(self.columns, 0)])
        values = np.hstack([self.dense, self.columns >= 0])
        row_starts = np.arange(len(columns) + 1) * columns.shape[1]
        return csr_array((values.ravel(), columns.ravel(), row_starts), (len(columns), feature_count))


def get_weight_scales(motif_width: int) -> Floats:
    """Return the prior standard deviation of each feature's weight, shape (feature_count,)."""
    base_scales = np.pad(np.full(motif_width, _CORE_SCALE), _BASE_FLANK, constant_values=_FLANK_SCALE)
    dinucleotide_count = 16 * (motif_width + 2 * _DINUCLEOTIDE_FLANK - 1)
    return np.concatenate(
        [
            [_SCORE_SCALE],
            np.full(_DENSE_COUNT - 1, _COMPOSITION_SCALE),
            np.repeat(base_scales, 4),
            np.full(dinucleotide_count, _DINUCLEOTIDE_SCALE),
        ]
    )


@jit()
def _sum_weights(dense: Floats, columns: Ints, weights: Floats) -> Floats:
    totals = np.zeros(len(dense))
    for hit in range(len(dense)):
        for column in range(_DENSE_COUNT):
            totals[hit] += dense[hit, column] * weights[column]
        for column in columns[hit]:
            if column >= 0:
                totals[hit] += weights[column]
    return totals


@jit()
def _fill_composition(window: Codes, composition: Floats) -> None:
    """Write GC and CpG content of `window` and their squares, standardized to about unit variance."""
    gc_count = 0
    cpg_count = 0
    for i in range(len(window)):
        gc_count += (window[i] == _C) | (window[i] == _G)
    for i in range(len(window) - 1):
        cpg_count += (window[i] == _C) & (window[i + 1] == _G)
    composition[0] = (gc_count / len(window) - 0.5) / 0.1
    composition[1] = (np.sqrt(cpg_count / len(window)) - 0.13) / 0.07
    composition[2] = composition[0] ** 2 / 2
    composition[3] = composition[1] ** 2 / 2


@jit()
def _compute_features(
    codes: Codes, centres: Ints, strands: Ints, scores: Floats, width: int
) -> tuple[Floats, Ints]:
    base_count = width + 2 * _BASE_FLANK
    dinucleotide_count = width + 2 * _DINUCLEOTIDE_FLANK - 1
    dense = np.zeros((len(centres), _DENSE_COUNT))
    columns = np.full((len(centres), base_count + dinucleotide_count), -1, np.int32)
    bases = np.empty(base_count, np.int32)
    for hit in range(len(centres)):
        centre = centres[hit]
        strand = strands[hit]
        if strand == 0:
            continue
        dense[hit, 0] = scores[hit]
        for index, radius in enumerate(_RADII):
            _fill_composition(codes[centre - radius : centre + radius + 1], dense[hit, 1 + 4 * index :])
        for i in range(base_count):
            base = codes[centre + strand * (i - _BASE_FLANK - width // 2)]
            bases[i] = 3 - base if strand < 0 and base < N else base
            if base < N:
                columns[hit, i] = _DENSE_COUNT + 4 * i + bases[i]
        for i in range(dinucleotide_count):
            first = bases[_BASE_FLANK - _DINUCLEOTIDE_FLANK + i]
            second = bases[_BASE_FLANK - _DINUCLEOTIDE_FLANK + i + 1]
            if first < N and second < N:
                columns[hit, base_count + i] = _DENSE_COUNT + 4 * base_count + 16 * i + 4 * first + second
    return dense, columns


def compute_hit_features(
    codes: Codes, centres: Ints, strands: Ints, scores: Floats, motif_width: int
) -> HitFeatures:
    """Compute the features of hits.

    Parameters
    ----------
    codes : uint8 array that extends at least `FEATURE_RADIUS` bp on each side of every centre
    centres : int64 array, shape (hit_count,), the index in `codes` of motif position `motif_width // 2`
    strands : int8 array, shape (hit_count,), +1 or -1; 0 gives a row of zeros
    scores : float32 array, shape (hit_count,), motif scores in bits
    motif_width : int, at most `MAX_MOTIF_WIDTH`
    """
    return HitFeatures(*_compute_features(codes, centres, strands, scores, motif_width))
