"""Drawing one region of a run."""

from __future__ import annotations  # so that inspect.signature needs no names imported only for types

import os
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import pandas as pd

from loopcast.api.arguments import Location, Paths, RunLike, open_run, to_list
from loopcast.api.reference_data import TrackLocations, open_reference
from loopcast.core.edits import get_breakpoints
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome, UnknownSequenceGenome
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.locations import to_location
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.formats.files import create_file, require_new_file
from loopcast.formats.genes import read_genes
from loopcast.formats.variant_alleles import make_variants
from loopcast.formats.variants import parse_typed_variant
from loopcast.interpret.map_effects import MapEffectScorer
from loopcast.interpret.variant_views import build_variant_view
from loopcast.labels.contact_bands import open_observed_map
from loopcast.labels.region_queries import resolve_region
from loopcast.report.blocks import Chart
from loopcast.report.canvas import render_chart, truncate_label, use_figure_style
from loopcast.report.figures.maps import plot_map_view
from loopcast.report.figures.variants import plot_variant_view
from loopcast.runs.map_run import StoredMap, load_map_model
from loopcast.runs.map_views import MapView, predict_map_view, read_map_view
from loopcast.store.run import Run
from loopcast.workflows.maps.inputs import require_contacts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")


def plot(
    run: RunLike,
    region: str,
    out: Location | None = None,
    *,
    genome: Paths = (),
    track: TrackLocations = (),
    contacts: Paths = (),
    genes: Location | None = None,
    variant: str | None = None,
    force: bool = False,
    store: Location | None = None,
    notes: Notes | None = None,
) -> Figure:
    """Draw a region's predicted map against the observed one, above its sites, insulation, tracks and genes.

    Parameters
    ----------
    run : a map run or a scan of one, or its name in `store`
    region : 1-based and inclusive, such as chr21:28Mb-32Mb
    out : a file to write as well, ending in .png, .svg or .pdf
    genome, track : predict from these files. Without them the run's stored map is drawn, which for a map run
        is its held-out prediction.
    contacts : the observed map; without `genome`, the run's own by default
    genes : BED with names
    variant : draw the reference, the alternative and their difference for `chr1:1001:A:G`,
        `chr1:1001-2000:DEL` (or DUP, INV, INS) or a line of a VCF. It needs `genome`.
    force : replace `out` if it exists
    notes : collects what was skipped

    Returns
    -------
    matplotlib Figure
    """
    notes = notes or Notes()
    location = None if out is None else os.fspath(out)
    file_format = "" if location is None else _check_output(location, force)
    finished_run = open_run(run, store)
    reference = open_reference(genome, track, notes)
    coordinates = reference.genome or _get_stored_coordinates(finished_run)
    gene_table = None if genes is None else read_genes(to_location(genes), coordinates, notes)
    if variant is not None:
        if to_list(contacts):
            raise InputError("--variant compares two predictions. Leave --contacts out.")
        figure = _plot_variant(finished_run, region, variant, reference, gene_table)
    else:
        view = _get_map_view(finished_run, region, reference, coordinates)
        if contact_locations := to_list(contacts):
            view = _add_observed(view, contact_locations, coordinates, notes)
        run_label = truncate_label(finished_run.name)
        is_held_out = reference.genome is None and finished_run.manifest.kind == "map"
        heading = [f"{view.region}: {'held-out ' if is_held_out else ''}prediction of {run_label}"]
        with use_figure_style():
            figure = plot_map_view(view, heading, gene_table)
    if location is not None:
        content = render_chart(Chart("plot", "", "", lambda: figure), file_format)
        with create_file(location) as stream:
            stream.write(content)
    return figure


def _plot_variant(
    run: Run, region_text: str, variant_text: str, reference: ReferenceData, genes: pd.DataFrame | None
) -> Figure:
    genome = reference.require_genome()
    region = _resolve_map_region(run, region_text, genome)
    allele = parse_typed_variant(variant_text, genome)
    (variant,) = make_variants(allele)
    if region.chrom not in dict(get_breakpoints(variant)):
        raise InputError(f"--variant is not on {region.chrom}. Give a --region around it.")
    model = load_map_model(run)
    reference.require_tracks(model.track_names, [region.chrom])
    view = build_variant_view(MapEffectScorer(model, reference), variant, region, genes)
    heading = [
        f"{truncate_label(' '.join(variant_text.split()))} in {region}, by {truncate_label(run.name)}",
        "Mean squared change {:.2g}, Spearman {:.2f}, insulation change {:+.2f}".format(*view.change),
    ]
    with use_figure_style():
        return plot_variant_view(view, heading)


def _check_output(location: str, force: bool) -> str:
    """Return the format that `location` names, or raise `InputError` if it cannot be written."""
    file_format = PurePosixPath(location).suffix.lower().removeprefix(".")
    if file_format not in _FORMATS:
        raise InputError(f"The name {location} gives no figure format. End it in .png, .svg or .pdf.")
    require_new_file(location, force)
    return file_format


def _get_stored_coordinates(run: Run) -> Genome:
    return UnknownSequenceGenome(f"the run {run.name!r}", StoredMap.open(run).lengths)


def _resolve_map_region(run: Run, region_text: str, coordinates: Genome) -> Region:
    region = resolve_region(region_text, coordinates)
    stored = StoredMap.open(run)
    if region.end - region.start < 4 * stored.resolution:
        raise InputError(
            f"{region_text} spans under 4 bins of {stored.resolution:,} bp. Give a longer --region."
        )
    return region


def _get_map_view(run: Run, region_text: str, reference: ReferenceData, coordinates: Genome) -> MapView:
    region = _resolve_map_region(run, region_text, coordinates)
    if reference.genome is None:
        return read_map_view(StoredMap.open(run), region)
    model = load_map_model(run)
    reference.require_tracks(model.track_names, [region.chrom])
    return predict_map_view(model, reference, region)


def _add_observed(view: MapView, locations: list[str], genome: Genome, notes: Notes) -> MapView:
    chrom = view.region.chrom
    excluded = pd.DataFrame([], columns=REGION_COLUMNS)
    observed = open_observed_map(locations, genome, excluded, notes, resolution=view.resolution)
    require_contacts(observed, [chrom])
    bin_count = -(-genome.lengths[chrom] // view.resolution)
    counts = observed.read_counts(chrom, bin_count, view.predicted.shape[1], notes)
    return view.with_observed(counts.compute_log_ratios()[0])
