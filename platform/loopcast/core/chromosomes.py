"""Matching chromosome names across naming styles."""

import re
from collections.abc import Iterable

import pandas as pd

from loopcast.core.errors import InputError

_ROMAN_NUMERALS = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"]
_ROMAN_NUMERALS += ["xi", "xii", "xiii", "xiv", "xv", "xvi"]
_PLINK_CODES = {"23": "x", "24": "y", "26": "m"}
_MITOCHONDRIAL_NAMES = ("mt", "mito", "mtdna", "mitochondrion_genome")
_NUMBER = re.compile(r"0*(\d+?)(\.0+)?")
_ACCESSION = re.compile(r"(n[ct]_\d{6})(\.\d+)?")


def _map_accessions(first_number: int, names: Iterable[object]) -> dict[str, str]:
    return {f"nc_{number:06}": str(name) for number, name in enumerate(names, first_number)}


_REFSEQ_CHROMOSOMES = {
    **_map_accessions(1, [*range(1, 23), "x", "y"]),  # human
    **_map_accessions(67, [*range(1, 20), "x", "y"]),  # mouse
    **_map_accessions(1133, _ROMAN_NUMERALS),  # S. cerevisiae
    **_map_accessions(3279, [*_ROMAN_NUMERALS[:5], "x"]),  # C. elegans
    **_map_accessions(4353, [4, "x"]),  # D. melanogaster, as is the next line
    "nt_033779": "2l",
    "nt_033778": "2r",
    "nt_037436": "3l",
    "nt_033777": "3r",
    "nc_024512": "y",
    **dict.fromkeys(("nc_012920", "nc_005089", "nc_001224", "nc_001328", "nc_024511"), "m"),
}


def _normalize_name(name: str) -> str:
    """Return the key that all styles of one chromosome's name share."""
    key = name.lower().removeprefix("chr")
    if number := _NUMBER.fullmatch(key):
        return number[1]
    if accession := _ACCESSION.fullmatch(key):
        return _REFSEQ_CHROMOSOMES.get(accession[1], key)
    return "m" if key in _MITOCHONDRIAL_NAMES else key


def _has_accession_conflict(first_name: str, second_name: str) -> bool:
    """Return whether both names are RefSeq accessions, of different sequences or versions."""
    first = _ACCESSION.fullmatch(first_name.lower())
    second = _ACCESSION.fullmatch(second_name.lower())
    if not first or not second:
        return False
    return first[1] != second[1] or bool(first[2] and second[2] and first[2] != second[2])


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a sort key that puts chr2 before chr10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def format_name_list(names: Iterable[str], max_count: int = 5) -> str:
    """Join the first `max_count` names for a message, and count the rest."""
    all_names = list(names)
    text = ", ".join(all_names[:max_count])
    return f"{text} and {len(all_names) - max_count:,} more" if len(all_names) > max_count else text


class ChromNames:
    """The chromosome names of one file or genome. An exact match wins, then a unique alias.

    Aliases differ in letter case, the `chr` prefix or the notation of a number, or are RefSeq accessions.
    Numbers also match Roman numerals where no name is a number, and PLINK's codes for human X, Y and MT.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._aliases: dict[str, str | None] = {}
        for name in self._names:
            key = _normalize_name(name)
            self._aliases[key] = None if key in self._aliases else name
        numbers = {int(key) for key in self._aliases if key.isdecimal()}
        numeric_codes: dict[str, str] = {}
        if max(numbers, default=0) == 22:
            numeric_codes = _PLINK_CODES
        elif not numbers and self._aliases.keys() & (set(_ROMAN_NUMERALS) - {"x"}):
            numerals = _ROMAN_NUMERALS if "ix" in self._aliases else _ROMAN_NUMERALS[:9]  # else X is not 10
            numeric_codes = {str(number): numeral for number, numeral in enumerate(numerals, 1)}
        self._aliases |= {code: self._aliases.get(key) for code, key in numeric_codes.items()}

    def find(self, name: str) -> str | None:
        """Return this collection's name for chromosome `name`, or None if it has none."""
        if name in self._names:
            return name
        alias = self._aliases.get(_normalize_name(name))
        return None if alias is None or _has_accession_conflict(name, alias) else alias

    def require(self, name: str, source_name: str) -> str:
        """Return `find(name)`, or raise `InputError` naming `source_name` as the file that lacks it."""
        chrom = self.find(name)
        if chrom is None:
            choices = format_name_list(self._names)
            raise InputError(f"{source_name} has no chromosome {name!r}. Choose from {choices}.")
        return chrom

    def rename_column(self, chroms: pd.Series) -> pd.Series:
        """Return a column of chromosome names in this collection's style. Unknown names are unchanged."""
        codes, names = pd.factorize(chroms)
        renamed = pd.array([self.find(name) or name for name in names], dtype="str")
        return pd.Series(renamed.take(codes, allow_fill=True), chroms.index)

    def rename_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return regions or pairs with `rename_column` applied to `chrom`, `chrom1` and `chrom2`."""
        columns = [column for column in ("chrom", "chrom1", "chrom2") if column in table]
        return table.assign(**{column: self.rename_column(table[column]) for column in columns})
