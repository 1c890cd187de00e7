"""Arguments that the API's calls share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from loopcast.core.locations import to_location
from loopcast.store.references import open_run as open_run
from loopcast.store.run import Run

if TYPE_CHECKING:
    import cooler
    import pandas as pd

type RunLike = Run | str | os.PathLike[str]
type Location = str | os.PathLike[str]
type Input = Location | pd.DataFrame | cooler.Cooler
type Paths = Input | Sequence[Input]


def to_list(values: Paths) -> list[str]:
    """Return one value, or each of a sequence of values, as `to_location` converts it."""
    locations = to_location(values)
    return [locations] if isinstance(locations, str) else [to_location(value) for value in locations]
