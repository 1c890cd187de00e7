"""The `scores` table, written one part at a time."""

from typing import NamedTuple

import pandas as pd

from loopcast.core.intervals import get_pair_side
from loopcast.core.odds import sigmoid
from loopcast.core.samples import UNLABELLED
from loopcast.core.types import Floats
from loopcast.formats.genes import find_gene_names
from loopcast.store.run import Run

SCORE_ROW_BYTES = 25  # compressed
UNSCORED_NOTE = "pairs not scored: a window is mostly N, or holds no whole k-mer"


class ModelScores(NamedTuple):
    """Arrays of shape (pair_count,): a model's own scores, the scores that rank pairs, and log odds."""

    model_score: Floats
    score: Floats
    logit: Floats

    def to_columns(self) -> dict[str, Floats]:
        """Return the columns of the `scores` table that hold these values."""
        return {"score": self.score, "probability": sigmoid(self.logit), "model_score": self.model_score}


def write_scores(run: Run, model: str, part: str, table: pd.DataFrame, genes: pd.DataFrame | None) -> None:
    """Write one part of a model's scores.

    Parameters
    ----------
    part : `<block>-<first row>`, which sorts the parts in genome order
    table : DataFrame with task, chrom1 ... end2, label (UNLABELLED unless validation used the row), and
        `ModelScores.to_columns`
    genes : DataFrame with chrom, start, end, name, to annotate both regions with
    """
    table = table.assign(model=model, label=table["label"].astype("Int8").where(table["label"] != UNLABELLED))
    if genes is not None:
        for side_number in (1, 2):
            table[f"genes{side_number}"] = find_gene_names(get_pair_side(table, side_number), genes).array
    run.write_table("scores", table, f"{model}-{part}")
