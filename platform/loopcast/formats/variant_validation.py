"""Checking variant records against the genome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import expand_ranges
from loopcast.core.notes import Notes
from loopcast.core.sequences import N, reverse_complement, to_codes, to_text
from loopcast.core.types import Codes, Mask
from loopcast.formats.coordinate_validation import (
    OTHER_STYLE,
    look_up_chromosomes,
    make_no_common_names_error,
    make_out_of_bounds_error,
)
from loopcast.formats.files import get_file_name
from loopcast.formats.variant_alleles import BASES_PATTERN, parse_alleles

_MAX_MISMATCH_COUNT = 4  # tolerated beside ...
_MAX_MISMATCH_SHARE = 0.2  # ... this share of the records
_DIAGNOSED_RECORD_COUNT = 1_000
_TILE_LENGTH = 4_000_000  # bp of the genome in memory at once


@dataclass
class VariantValidator:
    """Checks the blocks of one file, and keeps the counts by which the whole file is refused."""

    location: str
    genome: Genome
    notes: Notes
    is_table: bool = False
    trusts_ref: bool = True
    compared_count: int = 0
    mismatch_count: int = 0
    has_known_chromosome: bool = False
    unknown_chromosomes: tuple[str, ...] = ()

    def validate(self, records: pd.DataFrame) -> pd.DataFrame:
        """Turn a block of `VariantRecords`, which is modified, into one of `iter_variant_blocks`."""
        subject = f"variants of {get_file_name(self.location)}"
        for allele in ("ref", "alt"):
            records[allele] = (
                records[allele].str.upper().where(records[allele].str.isalpha(), records[allele])
            )
        written_chroms = records["chrom"]
        self._resolve_chromosomes(records)
        self.notes.add(f"{subject} renamed: {OTHER_STYLE}", (records["chrom"] != written_chroms).sum())
        if self.is_table:
            self._orient_alleles(records)
            self.notes.add(f"{subject} swapped: the genome has the other allele", records["swapped"].sum())
        self._check_reference_alleles(records)
        variants = parse_alleles(records, self.genome)
        counts = variants["status"].value_counts(sort=False)
        self.notes.extend((f"{subject} not scored: {status}", n) for status, n in counts.items() if status)
        return variants

    def require_known_chromosome(self) -> None:
        """Raise `InputError` if no block had a chromosome of the genome."""
        if not self.has_known_chromosome and not self.unknown_chromosomes:
            raise InputError.from_location(
                self.location, None, "the file has no records. Check the step that wrote it."
            )
        if not self.has_known_chromosome:
            raise make_no_common_names_error(self.unknown_chromosomes, self.genome, self.location)

    def _resolve_chromosomes(self, records: pd.DataFrame) -> None:
        written_chroms = records["chrom"]
        records["chrom"], lengths = look_up_chromosomes(written_chroms, self.genome)
        self.has_known_chromosome |= bool((lengths >= 0).any())
        self.unknown_chromosomes = self.unknown_chromosomes or tuple(written_chroms[lengths < 0].unique())
        is_breakend = records["alt"].str.contains(r"[\[\]]").to_numpy()
        is_past_end = (lengths >= 0) & (records["pos"].to_numpy() > lengths)
        for row in records[is_past_end & ~is_breakend].head(1).itertuples():
            raise make_out_of_bounds_error(self.location, row.line, row.chrom, row.pos, self.genome)
        # A symbolic allele at POS 0 starts at the chromosome's first base.
        has_no_position = is_past_end | ((records["pos"] == 0) & ~records["alt"].str.startswith("<"))
        records.loc[lengths < 0, "status"] = "unknown-chromosome"
        records.loc[has_no_position, "status"] = "no-position"

    def _orient_alleles(self, records: pd.DataFrame) -> None:
        """Let the genome decide which of a table's two alleles is REF."""
        spelt_out = records[_is_spelt_out(records)]
        ref_matches = _compare_with_genome(spelt_out, "ref", self.genome)[0]
        alt_matches = _compare_with_genome(spelt_out, "alt", self.genome)[0]
        swapped = spelt_out[alt_matches & ~ref_matches]
        records.loc[swapped.index, "ref"] = swapped["alt"]
        records.loc[swapped.index, "alt"] = swapped["ref"]
        records["swapped"] = records.index.isin(swapped.index)
        if not self.trusts_ref:  # A and AT both match where the genome reads AT
            is_ambiguous = ref_matches & alt_matches & (spelt_out["ref"] != spelt_out["alt"])
            records.loc[spelt_out.index[is_ambiguous], "status"] = "ambiguous-indel"

    def _check_reference_alleles(self, records: pd.DataFrame) -> None:
        """REF is compared for spelt-out alleles. Callers pad a symbolic allele or breakend with any base."""
        spelt_out = records[_is_spelt_out(records)]
        matches, has_unknown_base = _compare_with_genome(spelt_out, "ref", self.genome)
        mismatches = spelt_out[~matches & ~has_unknown_base]
        self.compared_count += spelt_out["line"][~has_unknown_base].nunique()
        self.mismatch_count += mismatches["line"].nunique()
        if self.mismatch_count > _MAX_MISMATCH_COUNT + _MAX_MISMATCH_SHARE * self.compared_count:
            message = (
                f"REF differs from {self.genome.name} in {self.mismatch_count:,} of {self.compared_count:,} "
                f"records, one of them here. {self._diagnose_mismatches(mismatches)}"
            )
            raise InputError.from_location(self.location, int(mismatches["line"].iloc[0]), message)
        records.loc[spelt_out.index[~matches & has_unknown_base], "status"] = "unknown-sequence"
        records.loc[mismatches.index, "status"] = "ref-mismatch"
        records["genome_ref"] = pd.Series("", records.index, "str")
        genome_alleles = _read_genome_under(mismatches, "ref", self.genome)
        records.loc[mismatches.index, "genome_ref"] = [to_text(codes) for codes in genome_alleles]

    def _diagnose_mismatches(self, mismatches: pd.DataFrame) -> str:
        examples = mismatches.head(_DIAGNOSED_RECORD_COUNT)
        for shift, correction in ((1, "Add 1 to"), (-1, "Subtract 1 from")):
            if _get_matching_share(examples.assign(pos=examples["pos"] + shift), self.genome) > 0.9:
                return (
                    f"The build fits, but the positions are off by one. {correction} each: they count from 1."
                )
        complements = {
            allele: [to_text(reverse_complement(to_codes(text))) for text in examples[allele]]
            for allele in ("ref", "alt")
        }
        # A table's two alleles and their complements cover all four bases, so another build can pass too.
        if not self.is_table:
            complements["alt"] = complements["ref"]
        if _get_matching_share(examples.assign(**complements), self.genome) > 0.98:
            return (
                "Their alleles match as minus-strand alleles. If the build is right, write every allele on "
                "the plus strand, for example with `plink --flip`."
            )
        return "The likely cause is another build, or else positions that are off by one. Check the assembly."


def _is_spelt_out(records: pd.DataFrame) -> pd.Series:
    has_bases = records["ref"].str.fullmatch(BASES_PATTERN) & records["alt"].str.fullmatch(BASES_PATTERN)
    return has_bases & (records["status"] == "")


def _read_genome_under(records: pd.DataFrame, allele: str, genome: Genome) -> list[Codes]:
    starts = records["pos"] - 1
    ends = starts + records[allele].str.len()
    return [genome.fetch(*region) for region in zip(records["chrom"], starts, ends, strict=True)]


def _compare_with_genome(records: pd.DataFrame, allele: str, genome: Genome) -> tuple[Mask, Mask]:
    """Whether each row's `allele` column equals the genome, and whether the genome has an N under it."""
    matches = np.ones(len(records), np.bool_)
    has_unknown_base = np.zeros(len(records), np.bool_)
    starts = records["pos"].to_numpy() - 1
    lengths = records[allele].str.len().to_numpy(np.int64)
    tiles = pd.DataFrame({"chrom": records["chrom"].array, "tile": starts // _TILE_LENGTH})
    for (chrom, _), rows in tiles.groupby(["chrom", "tile"], sort=False).indices.items():
        read_start = int(starts[rows].min())
        codes = genome.fetch(chrom, read_start, int((starts + lengths)[rows].max()))
        owners, positions = expand_ranges(starts[rows], starts[rows] + lengths[rows])
        genome_codes = codes[positions - read_start]
        matches[rows[owners[genome_codes != to_codes("".join(records[allele].array[rows]))]]] = False
        has_unknown_base[rows[owners[genome_codes == N]]] = True
    return matches, has_unknown_base


def _get_matching_share(records: pd.DataFrame, genome: Genome) -> float:
    """The share of records of which either allele equals the genome."""
    ref_matches = _compare_with_genome(records, "ref", genome)[0]
    return float((ref_matches | _compare_with_genome(records, "alt", genome)[0]).mean())
