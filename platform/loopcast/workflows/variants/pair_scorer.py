"""The rows of `variants` for locus and pair runs: one for each variant and each pair that it changes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from loopcast.core.intervals import (
    PAIR_COLUMNS,
    find_overlaps,
    get_pair_side,
)
from loopcast.core.reference import ReferenceData
from loopcast.core.types import Mask
from loopcast.formats.genes import find_gene_names
from loopcast.interpret.pair_changes import classify_anchors, classify_effects
from loopcast.models.predictor import Predictor
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.variants.pairs import find_training_pairs
from loopcast.workflows.variants.scorer import VariantScorer

_RESULT_TYPES = {
    "task": "str",
    **{column: "str" if column.startswith("chrom") else "Int64" for column in PAIR_COLUMNS},
    "anchor": "str",
    **dict.fromkeys(["ref_score", "alt_score", "delta"], "float64"),
    "status": "str",
    "percentile": "float64",
    "in_training": "boolean",
    **dict.fromkeys(["ref_probability", "alt_probability"], "float64"),
    "effect": "str",
}
_GENE_COLUMNS = ["genes1", "genes2", "genes"]


@dataclass(eq=False)
class PairVariantScorer(VariantScorer):
    """`pairs` holds the task and the windows of the listed pairs, and `genes` the rows of `--genes`."""

    trained_run: TrainedRun
    predictor: Predictor
    reference: ReferenceData
    pairs: pd.DataFrame
    genes: pd.DataFrame | None

    @property
    def allele_result_types(self) -> Mapping[str, str]:
        return _RESULT_TYPES | dict.fromkeys([] if self.genes is None else _GENE_COLUMNS, "str")

    @cached_property
    def _windows(self) -> pd.DataFrame:
        """The first windows of `pairs`, then the second ones."""
        return pd.concat([get_pair_side(self.pairs, side) for side in (1, 2)], ignore_index=True)

    @property
    def _seed(self) -> int:
        return self.trained_run.record.options.seed

    def _add_derived_columns(self, rows: pd.DataFrame, footprints: pd.DataFrame) -> pd.DataFrame:
        """Derive the other columns from `haplotype`, the pair, `SCORE_COLUMNS` and `is_blind`."""
        table = rows.reset_index(drop=True).reindex(
            columns=list(dict.fromkeys([*rows, *self.allele_result_types]))
        )
        if table.empty:
            return table
        probabilities = table[["ref_probability", "alt_probability"]].to_numpy(np.float64)
        in_windows = [is_window_edited(table, side, footprints) for side in (1, 2)]
        statuses = np.where(table["is_blind"].to_numpy(np.bool_), "model-blind", "scored")
        table = table.assign(
            anchor=classify_anchors(*in_windows),
            delta=table["alt_score"] - table["ref_score"],
            status=np.where(np.isnan(probabilities).any(axis=1), "unscorable", statuses),
            in_training=find_training_pairs(self.trained_run, table, self.reference.require_genome()),
            effect=classify_effects(*probabilities.T),
        )
        table["percentile"] = table["percentile"].where(table["status"] == "scored")
        if self.genes is not None:
            for side in (1, 2):
                table[f"genes{side}"] = find_gene_names(get_pair_side(table, side), self.genes)
            names = table["genes1"].str.cat(table["genes2"], ",", na_rep="").str.split(",")
            joined = names.map(lambda parts: ",".join(sorted(set(parts) - {""})))
            table["genes"] = joined.where(
                (joined != "") & table["effect"].notna() & (table["effect"] != "unchanged")
            )
        return table

    def _to_allele_rows(self, table: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
        """Index the rows by the label of the allele that each `haplotype` stands for."""
        table = table.sort_values("haplotype", kind="stable")
        return table.set_axis(labels[table["haplotype"].to_numpy(np.int64)])

    def _to_haplotype_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return (
            table[list(self.allele_result_types)].astype(self.allele_result_types).drop(columns="percentile")
        )


def list_allele_footprints(alleles: pd.DataFrame) -> pd.DataFrame:
    """Regions that hold the footprints of small alleles, without making an `Edit` of each."""
    return alleles[["chrom", "start", "end"]].assign(
        start=np.minimum(alleles["start"], alleles["end"] - 1), end=np.maximum(alleles["end"], 1)
    )


def is_window_edited(rows: pd.DataFrame, side: int, footprints: pd.DataFrame) -> Mask:
    """Whether a variant of each row's own haplotype overlaps its window `side`."""
    windows = get_pair_side(rows, side).groupby(["chrom", "start", "end"])
    footprint_rows, window_indices = find_overlaps(footprints, windows.size().reset_index())
    edited_keys = footprints["haplotype"].to_numpy()[footprint_rows] * windows.ngroups + window_indices
    return np.isin(
        rows["haplotype"].to_numpy(np.int64) * windows.ngroups + windows.ngroup().to_numpy(), edited_keys
    )
