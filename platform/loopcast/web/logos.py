"""One sample's attributions, as a page draws them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.samples import Samples
from loopcast.core.sequences import to_text
from loopcast.interpret.attributions import explain_sample
from loopcast.models.predictor import Predictor

_MAX_LINEAR_LENGTH = 100_000  # bp
_MAX_MUTAGENESIS_LENGTH = 10_000  # bp; mutagenesis grows with the square of the length


class Logo(NamedTuple):
    """`start` is 0-based, on `chrom` or within a bare sequence. `exact` shares add up to the score."""

    side: int
    chrom: str | None
    start: int
    sequence: str
    attributions: list[float]
    exact: bool


def iter_logos(predictor: Predictor, sample: Samples) -> Iterator[Logo]:
    """Yield the logos of one sample: both anchors for a pair run, and the partner for a locus run."""
    rows: dict[Literal[1, 2], int] = {1: sample.first[0], 2: sample.second[0]}
    if predictor.kind == "locus":
        del rows[1]
    max_length = _MAX_LINEAR_LENGTH if predictor.model.tags.is_linear else _MAX_MUTAGENESIS_LENGTH
    if max(sample.sequences.lengths[row] for row in rows.values()) > max_length:
        raise InputError(f"This model's logos are drawn for up to {max_length:,} bp. Use `loopcast explain`.")
    regions = sample.sequences.regions
    for side, row in rows.items():
        chrom, start, _ = (None, 0, 0) if regions is None else regions.iloc[row][REGION_COLUMNS]
        explanation = explain_sample(predictor, sample, side)
        text = to_text(explanation.sequence)
        exact = explanation.intercept is not None
        yield Logo(side, chrom, int(start), text, explanation.attribution.tolist(), exact)
