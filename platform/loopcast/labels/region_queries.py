"""Resolving typed regions, such as `chr7:1,001-2,000`, against a genome or a run's tasks."""

import pandas as pd

from loopcast.core.chromosomes import ChromNames
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import find_matches
from loopcast.core.regions import Region, parse_region
from loopcast.core.types import Ints

ALL_TASKS = "all"


def resolve_region(text: str, genome: Genome) -> Region:
    """Parse a typed region, rename its chromosome as `genome` does, and clip it to that chromosome."""
    region = parse_region(text)
    chrom = genome.names.require(region.chrom, genome.name)
    if region.start >= genome.lengths[chrom]:
        raise InputError(
            f"{text} starts beyond the end of {chrom} ({genome.lengths[chrom]:,} bp in {genome.name}). "
            "Check that it is from the same assembly."
        )
    return Region(chrom, region.start, min(region.end, genome.lengths[chrom]))


def find_matching_rows(region: Region, intervals: pd.DataFrame) -> Ints:
    """Return the indices of the `intervals` that overlap `region` by half of the shorter of the two."""
    return find_matches(pd.DataFrame([region]), intervals)[1]


def find_matching_tasks(text: str, tasks: pd.DataFrame) -> list[str]:
    """Return the names in a `tasks` table that `text` selects: a task, `all`, a `name` or a region."""
    names = tasks["task"].tolist()
    loci = tasks.dropna(subset="chrom")
    if text == ALL_TASKS or text in names:
        return names if text == ALL_TASKS else [text]
    locus_names = tasks["name"].dropna().str.split(",").explode()
    if (locus_names == text).any():
        return list(tasks["task"][locus_names.index[locus_names == text]])
    if ":" not in text:
        return []
    region = parse_region(text)
    chrom = ChromNames(loci["chrom"]).find(region.chrom) or region.chrom
    return list(loci["task"].iloc[find_matching_rows(region._replace(chrom=chrom), loci)])
