"""Decision trees as flat arrays, which is how forests and boosted trees are saved and scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.state import State
from loopcast.core.types import Floats, Ints
from loopcast.models.vector.classifier import compute_vote_log_odds

LEAF = -1


class Tree(NamedTuple):
    """A row goes from node i to `children[i, 0]` if `x[column[i]] <= threshold[i]`, else to the other."""

    children: Ints  # shape (nodes, 2), LEAF at a leaf; the root is node 0
    column: Ints
    threshold: Floats
    value: Floats


@jit()
def _sum_leaf_values(
    x: Floats, roots: Ints, children: Ints, column: Ints, threshold: Floats, value: Floats
) -> Floats:
    sums = np.zeros(len(x))
    for start in range(0, len(x), 256):  # these rows and one tree stay in cache together
        for root in roots:
            for row in range(start, min(start + 256, len(x))):
                node = root
                while children[node, 0] != LEAF:
                    node = root + children[node, int(x[row, column[node]] > threshold[node])]
                sums[row] += value[node]
    return sums


@dataclass(frozen=True)
class TreeEnsemble:
    """Concatenated trees. The score is the sum of their leaves, or with `vote` the logit of their mean."""

    roots: Ints
    children: Ints
    column: Ints
    threshold: Floats
    value: Floats
    vote: bool

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], vote: bool = False) -> Self:
        """Concatenate `trees` into one ensemble."""
        sizes = np.array([len(tree.value) for tree in trees], np.int64)
        children, column, threshold, value = (np.concatenate(part) for part in zip(*trees, strict=True))
        index_arrays = (children.astype(np.int32), column.astype(np.int32))
        return cls(sizes.cumsum() - sizes, *index_arrays, threshold.astype(float), value.astype(float), vote)

    def to_state(self) -> State:
        return {
            "roots": self.roots,
            "children": self.children,
            "column": self.column,
            "threshold": self.threshold,
            "value": self.value,
            "vote": self.vote,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            roots=state["roots"],
            children=state["children"],
            column=state["column"],
            threshold=state["threshold"],
            value=state["value"],
            vote=state["vote"],
        )

    def score(self, x: Floats) -> Floats:
        """Score `x`, shape (row_count, column_count); float64, shape (row_count,)."""
        sums = _sum_leaf_values(x, self.roots, self.children, self.column, self.threshold, self.value)
        return compute_vote_log_odds(sums / len(self.roots), len(self.roots)) if self.vote else sums
