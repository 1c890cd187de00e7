"""The names and other columns of a file of loci."""

import json

import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import format_region_names
from loopcast.core.notes import Notes
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.extra_columns import read_extra_columns
from loopcast.formats.regions import read_regions


def read_locus_annotations(location: str, genome: Genome) -> pd.DataFrame | None:
    """Return `name` and `annotations` by task, or None if the file has only coordinates.

    `annotations` is a JSON object of the file's other columns, as text. A region that is listed more than
    once gets its distinct names joined by commas, and the annotations of its first row.
    """
    extra_columns = read_extra_columns(location, "regions")
    if extra_columns.columns.empty:
        return None
    loci = validate_coordinates(read_regions(location, Notes()), genome, location, Notes())
    loci = loci.assign(task=format_region_names(loci), name=loci.get("name")).astype({"name": "str"})
    named_loci = loci[loci["name"].notna() & ~loci["name"].isin(["", "."])].drop_duplicates(["task", "name"])
    loci = loci.drop_duplicates("task")
    table = pd.DataFrame({"name": named_loci.groupby("task")["name"].agg(",".join)}).reindex(loci["task"])
    rows = extra_columns.drop(columns="name", errors="ignore").loc[loci.index]
    if not rows.columns.empty:
        table["annotations"] = [json.dumps(row) for row in rows.fillna("").to_dict("records")]
    return table
