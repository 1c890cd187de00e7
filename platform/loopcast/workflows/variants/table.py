"""The table that `variants` returns, and its notes."""

import pandas as pd

from loopcast.core.notes import Notes
from loopcast.core.rearrangements import find_compatible_variants
from loopcast.formats.extra_columns import append_extra_columns
from loopcast.formats.variant_alleles import compute_variant_lengths, make_variants
from loopcast.formats.variant_tables import EXTRA_PREFIX
from loopcast.workflows.variants.scorer import Backgrounds, VariantScorer

_ALLELE_COLUMNS = ["chrom", "pos", "id", "ref", "alt"]
_NOTE_BY_STATUS = {
    "outside": "variants not scored: outside everything that the model reads",
    "model-blind": "rows are model-blind: the model ignores the variant, which does not make it harmless",
    "empty-track": "variants not scored: a track is empty on their chromosome",
    "unscorable": "rows not scored: a sequence is deleted, mostly N, or holds no whole k-mer",
}


def build_allele_table(
    scorer: VariantScorer, alleles: pd.DataFrame, backgrounds: Backgrounds, notes: Notes
) -> pd.DataFrame:
    """Score each row of a block of `iter_variant_blocks` alone. Every allele gets a row or more."""
    alleles = alleles.reset_index(drop=True)
    is_applicable = alleles["status"] == ""
    result_types = scorer.allele_result_types
    results = scorer.score_alleles(alleles[is_applicable], backgrounds)
    table = alleles[_ALLELE_COLUMNS].join(results[list(result_types)].astype(result_types))
    table["status"] = table["status"].fillna(alleles["status"].replace("", "outside"))
    _add_status_notes(table, notes)
    details = alleles.filter(["genome_ref", "swapped"]).assign(
        variant_type=alleles["variant_type"].where(is_applicable),
        variant_length=compute_variant_lengths(alleles).where(is_applicable),
    )
    extra_columns = alleles.filter(regex=f"^{EXTRA_PREFIX}").rename(
        columns=lambda name: name.removeprefix(EXTRA_PREFIX)
    )
    return append_extra_columns(table.join(details), extra_columns).reset_index(drop=True)


def build_haplotype_table(
    scorer: VariantScorer, alleles: pd.DataFrame, sample: str, haplotype: int, notes: Notes
) -> pd.DataFrame:
    """Apply together those of `alleles` that the sample's haplotype, numbered from 1, carries."""
    alleles = alleles[alleles["haplotypes"] // 2 ** (haplotype - 1) % 2 == 1]
    variants = make_variants(alleles)
    is_mate = pd.Series([variant[:-1] for variant in variants], dtype=object).duplicated().to_numpy()
    is_mate = is_mate & alleles["alt"].str.contains(r"[\[\]]").to_numpy()
    is_compatible = find_compatible_variants(
        [v for v, skip in zip(variants, is_mate, strict=True) if not skip]
    )
    notes.add(f"variants applied to haplotype {haplotype}", is_compatible.sum())
    notes.add(f"variants of haplotype {haplotype} not applied: they overlap another", (~is_compatible).sum())
    table = scorer.score_haplotype(alleles[~is_mate][is_compatible].reset_index(drop=True)).reset_index(
        drop=True
    )
    table.insert(0, "sample", pd.Series(sample, table.index, "str"))
    table.insert(1, "haplotype", haplotype)
    _add_status_notes(table, notes)
    return table


def _add_status_notes(table: pd.DataFrame, notes: Notes) -> None:
    counts = table["status"].value_counts()
    notes.extend((reason, counts.get(status, 0)) for status, reason in _NOTE_BY_STATUS.items())
