"""The stages that map runs and map scans share: reading observed maps, and comparing predictions to them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.notes import Notes
from loopcast.core.splits import sort_splits
from loopcast.core.types import Floats
from loopcast.engine.base import Stage, Unit
from loopcast.evaluation.map_metrics import (
    METRIC_NAMES,
    POOLED_CHROM,
    MapAgreement,
    compare_maps,
    count_compared_diagonals,
)
from loopcast.evaluation.map_verdicts import (
    CEILING,
    HALF_READS,
    MODEL_NAME,
    SHIFTED_CONTROL,
    compare_map_with_controls,
    compute_track_contributions,
    estimate_ceiling,
    shift_band,
)
from loopcast.formats.contacts.balance import BalanceError
from loopcast.formats.genes import find_gene_names
from loopcast.labels.contact_bands import ObservedMap
from loopcast.models.contact_map.insulation import find_boundaries
from loopcast.runs.map_run import StoredMap
from loopcast.store.run import Run
from loopcast.workflows.maps import costs
from loopcast.workflows.plan import JobContext, partition_by_cost

TRAINING_SPLIT = "training"  # chromosomes that a scan's model learned from; they get no verdict
_UNIT_PIXEL_COUNT = 2_000_000

type AgreementLists = dict[str, list[Any]]
"""`MapAgreement.to_lists` of each model on one chromosome."""


class ObservedChromosome(NamedTuple):
    """What is kept of a chromosome's observed map besides its stored band.

    Attributes
    ----------
    expected : the mean balanced contact on each diagonal
    observed_ranges : [start, end) of each run of bins whose rows have an observed pixel
    half_reads : `MapAgreement.to_lists` between two halves of the reads; None unless counts are integers
    """

    expected: list[float]
    observed_ranges: list[list[int]]
    half_reads: list[Any] | None


def group_chromosomes(stored: StoredMap, chroms: Iterable[str]) -> list[list[str]]:
    """Split chromosomes, in order, into the groups that one unit handles."""
    return partition_by_cost(list(chroms), stored.count_bins, _UNIT_PIXEL_COUNT / stored.diagonal_count)


def _store_observed_chromosomes(stored: StoredMap, observed: ObservedMap, seed: int) -> dict[str, Any]:
    notes = Notes()
    results = {}
    for chrom in observed.replicates:
        bin_count = stored.count_bins(chrom)
        region = stored.get_whole_chromosome(chrom)
        try:
            counts = observed.read_counts(chrom, bin_count, stored.diagonal_count, notes)
        except BalanceError:
            notes.add("chromosomes skipped: their map has too few contacts or bins to balance")
            stored.write_band(region, "observed", np.full((bin_count, stored.diagonal_count), np.nan))
            continue
        band, expected = counts.compute_log_ratios()
        stored.write_band(region, "observed", band)
        is_observed = np.isfinite(band[:, 2:]).any(axis=1)
        if not is_observed.any():
            notes.add("chromosomes skipped: all their pixels are masked or excluded")
            continue
        half_reads = None
        if halves := counts.split_reads(count_compared_diagonals(stored.resolution), seed):
            first, second = (half.compute_log_ratios()[0] for half in halves)
            half_reads = compare_maps(first, second, expected, stored.resolution).to_lists()
        else:
            notes.add("chromosomes have no ceiling: their counts are not whole numbers of reads")
        edges = np.flatnonzero(np.diff(is_observed, prepend=False, append=False))
        results[chrom] = ObservedChromosome(expected.tolist(), edges.reshape(-1, 2).tolist(), half_reads)
    return {"chromosomes": results, "notes": list(notes)}


def store_observed_maps(
    context: JobContext, stored: StoredMap, observed: ObservedMap, seed: int, notes: Notes
) -> dict[str, ObservedChromosome]:
    """Write the `observed` band of each chromosome of `observed`; return those with usable pixels."""
    units = [
        Unit(
            context.run.markers,
            f"observed-{index}",
            partial(_store_observed_chromosomes, stored, observed.select_chroms(chroms), seed),
            costs.estimate_observation_seconds(
                sum(stored.lengths[chrom] for chrom in chroms), stored.geometry
            ),
        )
        for index, chroms in enumerate(group_chromosomes(stored, observed.replicates))
    ]
    chromosomes: dict[str, ObservedChromosome] = {}
    for result in context.gather(Stage("Observed maps"), units):
        notes.extend(result["notes"])
        chromosomes |= {chrom: ObservedChromosome(*fields) for chrom, fields in result["chromosomes"].items()}
    return chromosomes


def compare_predictions(
    stored: StoredMap, chrom: str, predictions: Mapping[str, Floats], expected: Sequence[float]
) -> AgreementLists:
    """Compare whole-chromosome bands, and the shifted control, with the stored observed band.

    Parameters
    ----------
    stored : has the observed band of `chrom`
    chrom : str
    predictions : bands by model name; all are compared on the pixels that that of `MODEL_NAME` has
    expected : the observed map's mean on each diagonal
    """
    observed = stored.read_band(stored.get_whole_chromosome(chrom), "observed")
    observed[np.isnan(predictions[MODEL_NAME])] = np.nan
    bands = {**predictions, SHIFTED_CONTROL: shift_band(predictions[MODEL_NAME])}
    return {
        name: compare_maps(band, observed, np.array(expected), stored.resolution).to_lists()
        for name, band in bands.items()
    }


def write_boundaries(
    stored: StoredMap, chroms: Sequence[str], part: str, genes: pd.DataFrame | None = None
) -> None:
    """Write one part of `boundaries` from the predicted bands of `chroms`, with the names of any `genes`."""
    tables = []
    for chrom in chroms:
        insulation = stored.read_insulation(chrom)
        bins, strengths = find_boundaries(insulation)
        starts = bins * stored.resolution
        columns = {"start": starts, "end": starts + stored.resolution, "insulation": insulation[bins]}
        tables.append(pd.DataFrame({"chrom": chrom, **columns, "strength": strengths}))
    boundaries = pd.concat(tables, ignore_index=True)
    if genes is not None:
        boundaries["genes"] = find_gene_names(boundaries, genes)
    stored.run.write_table("boundaries", boundaries, part)


def _make_metric_rows(split: str, chrom: str, agreements: Mapping[str, MapAgreement]) -> list[dict[str, Any]]:
    metrics = {name: agreement.compute_metrics() for name, agreement in agreements.items()}
    if HALF_READS in metrics:
        metrics[CEILING] = {name: estimate_ceiling(metrics[HALF_READS][name]) for name in METRIC_NAMES}
    return [{"model": name, "split": split, "chrom": chrom, **values} for name, values in metrics.items()]


def write_validation_tables(
    stored: StoredMap,
    splits: Mapping[str, str],
    comparisons: Mapping[str, AgreementLists],
    observed: Mapping[str, ObservedChromosome],
) -> None:
    """Write `map_metrics`, `map_windows`, `verdicts` and `track_contributions`. Keys are chromosomes."""
    window_length = (count_compared_diagonals(stored.resolution) - 1) * stored.resolution
    agreements: dict[str, dict[str, dict[str, MapAgreement]]] = {}
    for chrom, lists in comparisons.items():
        half_reads = observed[chrom].half_reads
        named_lists = lists if half_reads is None else {**lists, HALF_READS: half_reads}
        by_model = {name: MapAgreement.from_lists(fields) for name, fields in named_lists.items()}
        agreements.setdefault(splits[chrom], {})[chrom] = by_model
    metric_rows = []
    window_rows = []
    verdict_rows = []
    contributions = {}
    for split, by_chrom in agreements.items():
        parts = list(by_chrom.values())
        names = [name for name in parts[0] if all(name in part for part in parts)]
        pooled = {name: MapAgreement.concatenate([part[name] for part in parts]) for name in names}
        metric_rows += _make_metric_rows(split, POOLED_CHROM, pooled)
        contributions[split] = compute_track_contributions(pooled)
        if split != TRAINING_SPLIT:
            verdict_rows.append({"split": split, **compare_map_with_controls(pooled)})
        for chrom, by_model in by_chrom.items():
            metric_rows += _make_metric_rows(split, chrom, by_model)
            starts = by_model[MODEL_NAME].window_starts * stored.resolution
            for start, spearman in zip(starts, by_model[MODEL_NAME].window_spearmans, strict=True):
                window_rows.append((split, chrom, start, start + window_length, spearman))
    stored.run.write_table("map_metrics", pd.DataFrame(metric_rows))
    stored.run.write_table("track_contributions", pd.DataFrame(contributions[sort_splits(contributions)[0]]))
    stored.run.write_table("verdicts", pd.DataFrame(verdict_rows))
    window_columns = ["split", "chrom", "start", "end", "spearman"]
    stored.run.write_table("map_windows", pd.DataFrame(window_rows, columns=window_columns))


def summarize_map_run(run: Run) -> pd.DataFrame:
    """Return the pooled metrics with the verdicts, or the strongest boundaries of an unvalidated scan."""
    metrics = run.table("map_metrics", chrom=POOLED_CHROM).drop(columns="chrom")
    if metrics.empty:
        return run.table("boundaries").nlargest(10, "strength").dropna(axis=1, how="all")
    verdicts = run.verdicts[["model", "split", "p", "verdict"]]
    return metrics[metrics["model"] != HALF_READS].merge(verdicts, how="left")
