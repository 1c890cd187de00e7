"""Detection of tandem repeats among a task's largest ODH weights."""

import pandas as pd

_MAX_UNIT_LENGTH = 6  # bp
_MIN_REPEATED_BASES = 2  # bases that must match the unit, beyond those that define it
MIN_DISTANCE_COUNT = 5  # at K = 3, a 4 bp unit is expected at about 0.1 distances per sign by chance


def find_repeat_unit(kmer1: str, kmer2: str, distance: int) -> str | None:
    """Find the shortest unit whose tandem repeat contains both k-mers, with starts `distance` bp apart.

    Returns the unit's lexicographically smallest rotation, or None if there is no such unit.
    """
    bases = dict(enumerate(kmer1)) | dict(enumerate(kmer2, distance))
    for period in range(1, min(len(bases) - _MIN_REPEATED_BASES, _MAX_UNIT_LENGTH) + 1):
        bases_by_phase = {position % period: base for position, base in bases.items()}
        is_periodic = all(bases_by_phase[position % period] == base for position, base in bases.items())
        if is_periodic and len(bases_by_phase) == period:
            unit = "".join(bases_by_phase[phase] for phase in range(period))
            return min(unit[shift:] + unit[:shift] for shift in range(period))
    return None


def find_top_repeats(weights: pd.DataFrame) -> pd.DataFrame:
    """Find the repeats that recur at several distances in one model's rows of the `weights` table.

    Returns
    -------
    DataFrame with `task`, `repeat`, `positive` (the weights' sign), `distances` (their count, by which
    the rows descend) and `above_null` (whether any of the weights exceeds `null_level` in magnitude)
    """
    columns = (weights[name].tolist() for name in ("kmer1", "kmer2", "distance"))
    annotated = weights.assign(
        repeat=[f"({unit})n" if unit else None for unit in map(find_repeat_unit, *columns, strict=True)],
        positive=weights["weight"] > 0,
        above_null=weights["weight"].abs() > weights["null_level"],
    )
    repeats = annotated.groupby(["task", "repeat", "positive"], as_index=False).agg(
        distances=("distance", "nunique"), above_null=("above_null", "any")
    )
    repeats = repeats[repeats["distances"] >= MIN_DISTANCE_COUNT]
    return repeats.sort_values("distances", ascending=False, kind="stable")
