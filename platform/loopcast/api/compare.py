"""The loops or map regions that differ between two scans."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.api.arguments import Location, RunLike, open_run
from loopcast.core.chromosomes import ChromNames, format_name_list, get_natural_sort_key
from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances
from loopcast.core.notes import Notes
from loopcast.evaluation.loop_comparison import (
    estimate_threshold,
    find_max_probabilities,
    merge_nearby_loops,
)
from loopcast.evaluation.map_comparison import (
    MIN_MSE,
    compare_map_regions,
    estimate_mse_threshold,
    resample_band,
)
from loopcast.evaluation.map_metrics import count_compared_diagonals
from loopcast.labels.pairs.candidates import SCAN_DISTANCE
from loopcast.runs.map_run import StoredMap, has_stored_map
from loopcast.runs.scan_scores import get_source_digest, is_loop_scan, iter_scores, list_scanned_models
from loopcast.store.run import Run

_PROBABILITY_FLOOR = 1e-4


def compare(
    first: RunLike,
    second: RunLike,
    *,
    min_probability: float = 0.1,
    all: bool = False,
    store: Location | None = None,
    notes: Notes | None = None,
) -> pd.DataFrame:
    """Find the loops or map regions that differ between two scans of one genome build.

    Only the chromosomes and distances that both scans cover are compared, each with its first model.

    Parameters
    ----------
    first, second : two loop scans or two map scans, or their names in `store`
    min_probability : a loop is compared if it reaches this probability in either scan
    all : also return the loops or regions that do not differ
    notes : collects how many were compared, and the threshold

    Returns
    -------
    DataFrame with the largest difference first. For loops: chrom1 ... end2, first_probability,
    second_probability, log2_ratio (second over first) and effect (`gained`, `lost`, `strengthened`,
    `weakened` or `unchanged`, in the second scan), with genes1 and genes2 if a scan has them. For maps:
    chrom, start, end, map_mse, map_spearman, mean_change and effect (`changed` or `unchanged`).
    """
    runs = (open_run(first, store), open_run(second, store))
    notes = notes or Notes()
    if not 0 < min_probability <= 1:
        raise InputError(f"--min-probability should be above 0 and at most 1, not {min_probability}.")
    has_maps = has_stored_map(runs[0])
    if has_maps != has_stored_map(runs[1]):
        raise InputError(
            f"Only one of {runs[0].name!r} and {runs[1].name!r} holds a map. Name two scans of the same kind."
        )
    for run in runs:
        if not has_maps and not is_loop_scan(run):
            raise InputError(
                f"{run.name!r} is not a scan of a pairs run or of a map run. Name two such scans."
            )
    table = _compare_maps(*runs, notes) if has_maps else _compare_loops(*runs, min_probability, notes)
    return table if all else table[table["effect"] != "unchanged"].reset_index(drop=True)


def _match_chromosomes(first: Run, second: Run) -> dict[str, str]:
    """Map the second scan's chromosome names to the first's. Raise if a length shows different builds."""
    first_lengths = first.read_lengths()
    first_names = ChromNames(first_lengths)
    matches = {}
    for chrom, length in second.read_lengths().items():
        if name := first_names.find(chrom):
            if first_lengths[name] != length:
                raise InputError(
                    f"{name} has {first_lengths[name]:,} bp in {first.name!r} and {length:,} bp in "
                    f"{second.name!r}, so the builds differ. Scan one genome with both runs."
                )
            matches[chrom] = name
    return matches


def _has_same_training(first: Run, second: Run) -> bool:
    """Return whether both scans used one trained run, so that no difference is due to training."""
    digests = [get_source_digest(run) for run in (first, second)]
    return digests[0] is not None and digests[0] == digests[1]


def _compare_maps(first: Run, second: Run, notes: Notes) -> pd.DataFrame:
    maps = (StoredMap.open(first), StoredMap.open(second))
    renamed = _match_chromosomes(first, second)
    second_names = {renamed.get(chrom, chrom): chrom for chrom in maps[1].lengths}
    resolution = max(stored.resolution for stored in maps)
    diagonal_count = count_compared_diagonals(resolution)
    for stored in maps:
        diagonal_count = min(
            diagonal_count, (stored.diagonal_count - 1) * stored.resolution // resolution + 1
        )
    tables = []
    for chrom in _find_common_chromosomes(set(maps[0].lengths), set(second_names), notes):
        length = maps[0].lengths[chrom]
        shape = (math.ceil(length / resolution), diagonal_count)
        before, after = (
            resample_band(
                stored.read_band(stored.get_whole_chromosome(name)), stored.resolution, resolution, shape
            )
            for stored, name in zip(maps, (chrom, second_names[chrom]), strict=True)
        )
        regions = compare_map_regions(before, after, resolution)
        regions.insert(0, "chrom", chrom)
        tables.append(regions.assign(end=regions["end"].clip(upper=length)))
    table = pd.concat(tables).astype({"start": int, "end": int})
    mses = table["map_mse"].to_numpy()
    threshold = MIN_MSE if _has_same_training(first, second) else estimate_mse_threshold(mses)
    notes.add(f"regions compared: map_mse must exceed {threshold:.2g}", len(table))
    table["effect"] = np.where(mses > threshold, "changed", "unchanged")
    return table.sort_values("map_mse", ascending=False, kind="stable", ignore_index=True)


def _find_common_chromosomes(first: set[str], second: set[str], notes: Notes) -> list[str]:
    if not first & second:
        names = [
            format_name_list(sorted(chroms, key=get_natural_sort_key)) or "none" for chroms in (first, second)
        ]
        raise InputError(
            f"The scans share no chromosome: the first has {names[0]}, and the second {names[1]}. "
            "Scan the same --chrom with both."
        )
    notes.add("chromosomes not compared: only one scan has them", len(first ^ second))
    return sorted(first & second, key=get_natural_sort_key)


@dataclass(frozen=True)
class _LoopScan:
    """A loop scan's first model. `chrom_names` renames the chromosomes, and leaves out the others."""

    run: Run
    chrom_names: dict[str, str]

    def iter_parts(self) -> Iterator[pd.DataFrame]:
        columns = [*PAIR_COLUMNS, "probability", "genes1", "genes2"]
        model = list_scanned_models(self.run)[0]
        for part in iter_scores(self.run, columns, model=model, chrom1=list(self.chrom_names)):
            chroms = part["chrom1"].map(self.chrom_names).astype("str")
            yield part.assign(chrom1=chroms, chrom2=chroms)

    def read_probable_loops(self, min_probability: float) -> tuple[pd.DataFrame, set[str]]:
        """Return the rows that reach `min_probability`, and the chromosomes that were scanned."""
        scanned = self.run.table("candidates", ["chrom"])["chrom"]  # a format-1 scan stores every row instead
        chroms = set(scanned.map(self.chrom_names).dropna())
        tables = []
        for part in self.iter_parts():
            chroms.update(part["chrom1"].unique())
            tables.append(part[part["probability"] >= min_probability])
        return pd.concat(tables), chroms


def _compare_loops(first: Run, second: Run, min_probability: float, notes: Notes) -> pd.DataFrame:
    specs = [run.manifest.spec for run in (first, second)]
    for run, spec in zip((first, second), specs, strict=True):
        if spec.get("viewpoints"):
            raise InputError(f"{run.name!r} scored only its --viewpoints. Compare scans of all pairs.")
    renamed = _match_chromosomes(first, second)
    scans = [_LoopScan(first, {name: name for name in renamed.values()}), _LoopScan(second, renamed)]
    tables, scanned_chroms = zip(*(scan.read_probable_loops(min_probability) for scan in scans), strict=True)
    chroms = _find_common_chromosomes(scanned_chroms[0], scanned_chroms[1], notes)
    max_distance = min(spec["max_distance"] or SCAN_DISTANCE for spec in specs)
    loops = pd.concat(tables)
    loops = merge_nearby_loops(
        loops[loops["chrom1"].isin(chroms) & (compute_pair_distances(loops) <= max_distance)]
    )
    before, after = (find_max_probabilities(loops, scan.iter_parts()) for scan in scans)

    floor = max(_PROBABILITY_FLOOR, *(spec.get("min_probability", 0) for spec in specs))
    log2_ratios = np.log2(np.maximum(after, floor) / np.maximum(before, floor))
    has_same_training = _has_same_training(first, second)
    is_shared = np.minimum(before, after) > floor
    threshold = estimate_threshold(np.empty(0) if has_same_training else log2_ratios[is_shared])
    changes = log2_ratios - threshold.center
    conditions = {
        "unchanged": np.abs(changes) <= threshold.half_width,
        "gained": (changes > 0) & (before < min_probability),
        "lost": (changes < 0) & (after < min_probability),
        "strengthened": changes > 0,
    }
    effects = np.select(list(conditions.values()), list(conditions), "weakened")
    notes.add(f"loops compared: a difference must exceed {2**threshold.half_width:.1f}-fold", len(loops))
    table = loops[PAIR_COLUMNS].assign(
        first_probability=before, second_probability=after, log2_ratio=log2_ratios, effect=effects
    )
    if any(spec.get("genes") for spec in specs):
        table = table.join(loops[["genes1", "genes2"]])
    return table.iloc[np.argsort(-np.abs(after - before), kind="stable")].reset_index(drop=True)
