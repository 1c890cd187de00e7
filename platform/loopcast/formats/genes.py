"""Named regions, such as genes and viewpoints, and annotation by their names."""

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS, find_overlaps, format_region_names
from loopcast.core.notes import Notes
from loopcast.formats.columns import is_numeric
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.regions import extract_regions, read_region_table

_UNNAMED = ("", ".")
_NAME_PATTERNS = (  # in order of preference; in UCSC's gene tables `name` is a transcript
    "gene(name|symbol)|(hgnc)?symbol|name2",
    "name",
    "genes?|viewpoints?|bait|promoter|locus|label|(?!chr|seq|contig|scaffold).+name",
    "(gene(stable)?)?id",
)


def _read_regions_with_names(location: str, notes: Notes) -> pd.DataFrame:
    table, columns = read_region_table(location, notes)
    regions = extract_regions(table, columns)
    name_column = table.find(*_NAME_PATTERNS)
    if name_column is None and columns == (0, 1, 2) and table.width > 3 and not is_numeric(table, 3):
        name_column = None if table.head.match_pattern(3, "[+.*-]").all() else 3  # not the strand
    return regions if name_column is None else regions.assign(name=table.read_text(name_column))


def read_named_regions(location: str, genome: Genome, notes: Notes) -> pd.DataFrame:
    """Read chrom, start, end and name from a BED file, under the genome's chromosome names.

    A row without a name is named by its region, as one would type it. Repeated rows are dropped.
    """
    return _fill_names(
        validate_coordinates(_read_regions_with_names(location, notes), genome, location, notes)
    )


def read_genes(location: str, genome: Genome, notes: Notes) -> pd.DataFrame:
    """Read the file of --genes, as `read_named_regions` does. It must have a column of names."""
    genes = _read_regions_with_names(location, notes)
    if "name" not in genes:
        raise InputError.from_location(
            location,
            None,
            "--genes needs each gene's name in column 4, as BED has it, or in a column named gene.",
        )
    return _fill_names(validate_coordinates(genes, genome, location, notes))


def _fill_names(regions: pd.DataFrame) -> pd.DataFrame:
    regions = (
        regions.reindex(columns=[*REGION_COLUMNS, "name"]).astype({"name": "str"}).reset_index(drop=True)
    )
    is_unnamed = regions["name"].isna() | regions["name"].isin(_UNNAMED)
    regions.loc[is_unnamed, "name"] = format_region_names(regions[is_unnamed])
    return regions.drop_duplicates(ignore_index=True)


def find_gene_names(regions: pd.DataFrame, genes: pd.DataFrame) -> pd.Series:
    """Join the distinct names of the genes that overlap each region with commas, in alphabetical order.

    Parameters
    ----------
    regions : DataFrame with chrom, start, end
    genes : DataFrame with chrom, start, end, name

    Returns
    -------
    Series of str with the index of `regions`, null where no gene overlaps
    """
    groups = regions.groupby(REGION_COLUMNS, dropna=False)  # a scan repeats each anchor hundreds of times
    distinct = groups.size().reset_index()
    region_indices, gene_indices = find_overlaps(distinct, genes)
    matches = pd.DataFrame({"region": region_indices, "name": genes["name"].array.take(gene_indices)})
    names = matches.drop_duplicates().sort_values("name").groupby("region")["name"].agg(",".join)
    return names.reindex(np.asarray(groups.ngroup())).astype("str").set_axis(regions.index)
