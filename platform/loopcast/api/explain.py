"""Attribution of a saved model's score to the bases of a region."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from loopcast.api.arguments import Location, Paths, RunLike, open_run, to_list
from loopcast.api.reference_data import TrackLocations, open_reference
from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import get_pair_side, make_region_pairs, order_left_first
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.samples import Samples
from loopcast.core.sequences import to_codes, to_text
from loopcast.formats import files
from loopcast.formats.results import write_tsv
from loopcast.formats.tracks import write_bedgraph, write_bigwig
from loopcast.interpret.attributions import explain_sample
from loopcast.labels.region_queries import resolve_region
from loopcast.models.predictor import Predictor
from loopcast.runs.anchor_sites import get_out_of_range_reasons
from loopcast.runs.pair_samples import convert_pairs_to_samples
from loopcast.runs.trained_run import TrainedRun

_FORMAT_BY_SUFFIX = {name: name for name in ("tsv", "bw", "bedgraph", "svg", "pdf", "png")}
_FORMAT_BY_SUFFIX |= {"bigwig": "bw", "bg": "bedgraph"}


def explain(
    run: RunLike,
    *,
    genome: Paths,
    region: str,
    partner: str | None = None,
    track: TrackLocations = (),
    task: str | Sequence[str] = (),
    model: str | None = None,
    out: Location | None = None,
    force: bool = False,
    store: Location | None = None,
    notes: Notes | None = None,
) -> pd.DataFrame:
    """Attribute a model's score to each base of a region.

    Parameters
    ----------
    run : a finished run, or its name in `store`
    genome : FASTA or 2bit files
    region : 1-based and inclusive, as `chr1:101-200`; a pair model explains its window on the region
    partner : the other region of the pair; a pair run needs it
    track : files by the track names that the run was trained with
    task : for a locus run, the locus of which `region` is a partner
    model : one of the run's models; by default its first
    out : a file to write, ending in .tsv, .bw, .bedgraph, .svg, .pdf or .png
    force : replace `out` if it exists
    notes : collects what was skipped

    Returns
    -------
    DataFrame of chrom, start, end, base and attribution. Its `attrs` hold `model`, `region`, `partner`,
    `score`, `intercept` and `held_out`, which says that the fit omitted this training pair. The attributions
    and the intercept sum to the score; where the intercept is None, they come from mutagenesis.
    """
    trained_run = TrainedRun(open_run(run, store))
    notes = notes or Notes()
    output_format = None if out is None else _check_output(os.fspath(out), force)
    tasks = trained_run.resolve_tasks(to_list(task))
    if partner is None and trained_run.record.kind == "pairs":
        raise InputError("A pair model scores two regions at a time. Give the other anchor with --partner.")
    if partner is None and len(tasks) > 1:
        raise InputError(f"Choose one locus to score against with --task: {format_name_list(tasks, 10)}.")
    predictor = trained_run.load_predictor(model, to_list(task) if partner is None else ())
    reference = open_reference(genome, track, notes)
    opened_genome = reference.require_genome()
    trained_run.check_build(opened_genome, notes)
    typed_region = resolve_region(region, opened_genome)
    predictor.check_tracks(reference, [typed_region.chrom])
    sample, side = _make_sample(predictor, typed_region, partner, reference, tasks)
    explanation = explain_sample(predictor, sample, side)
    windows = [Region(*row) for row in sample.get_coordinates().to_numpy(object).reshape(2, 3)]
    window = windows[side - 1]
    notes.add(f"region replaced by the model's window, {window}", window != typed_region)
    starts = np.arange(window.start, window.end)
    table = pd.DataFrame({"chrom": window.chrom, "start": starts, "end": starts + 1})
    table = table.assign(base=list(to_text(explanation.sequence)), attribution=explanation.attribution)
    table = table[(starts >= 0) & (starts < opened_genome.lengths[window.chrom])].reset_index(drop=True)
    table.attrs = {
        "model": predictor.model.name,
        "region": str(window),
        "partner": str(windows[2 - side]),
        "score": explanation.score,
        "intercept": explanation.intercept,
        "held_out": explanation.held_out,
    }
    if out is not None and output_format is not None:
        verdict = _format_verdict(trained_run, predictor, sample)
        _write_output(os.fspath(out), output_format, table, opened_genome, verdict)
    return table


def summarize_attributions(table: pd.DataFrame) -> list[str]:
    """Describe a result of `explain` in two sentences."""
    attrs = table.attrs
    scored = f"{attrs['model']} scores {attrs['region']} with {attrs['partner']} at {attrs['score']:.6f}."
    if attrs["held_out"]:
        scored = f"Fitted without this pair, {scored}"
    if attrs["intercept"] is None:
        return [scored, "A base's attribution is the mean drop in that score when it is substituted."]
    total = table["attribution"].sum()
    return [
        scored,
        f"That is the sum of the attributions, {total:.6f}, and the intercept, {attrs['intercept']:.6f}.",
    ]


def _make_sample(
    predictor: Predictor, region: Region, partner: str | None, reference: ReferenceData, tasks: Sequence[str]
) -> tuple[Samples, Literal[1, 2]]:
    """The one sample to explain, and the side that `region` has in it."""
    genome = reference.require_genome()
    regions = pd.DataFrame([region])
    if partner is None:
        first_row = np.zeros(1, np.int64)
        return predictor.make_partner_samples(genome.read_sequences(regions), first_row, first_row, genome), 2
    pair = make_region_pairs(regions, pd.DataFrame([resolve_region(partner, genome)]))
    if reason := get_out_of_range_reasons(predictor, pair)[0]:
        raise InputError(f"This pair has no score: {reason}.")
    _, sample, _ = convert_pairs_to_samples(predictor, pair, genome, Notes(), tasks, reference.tracks)
    if not len(sample):
        raise InputError(
            f"{predictor.model.name} knows only its own loci, and neither region is one: "
            f"{format_name_list(predictor.tasks, 10)}. Give --task in place of --partner."
        )
    if predictor.kind == "pairs":
        return sample, 1 if order_left_first(pair).equals(pair) else 2
    return sample, 2 if Region(*get_pair_side(sample.get_coordinates(), 2).iloc[0]) == region else 1


def _format_verdict(trained_run: TrainedRun, predictor: Predictor, sample: Samples) -> str:
    """A logo of noise looks like any other, so each picture states its model's verdict."""
    task = sample.tasks[sample.task[0]]
    split = trained_run.record.splits[0]
    row = trained_run.run.table("summary", task=task, model=predictor.model.name, split=split).iloc[0]
    return f"Verdict of {trained_run.run.name}, task {task}, on {split} folds: {row['verdict']}."


def _check_output(location: str, force: bool) -> str:
    """Return the format that the name `location` asks for, if that file may be written."""
    name = location.lower()
    output_format = _FORMAT_BY_SUFFIX.get(name.removesuffix(".gz").rpartition(".")[2])
    if output_format is None or (name.endswith(".gz") and output_format not in ("tsv", "bedgraph")):
        raise InputError(
            f"The name {location} gives no format. End it in .tsv, .bw, .bedgraph, .svg, .pdf or .png."
        )
    files.require_new_file(location, force)
    return output_format


def _write_output(
    location: str, output_format: str, table: pd.DataFrame, genome: Genome, verdict: str
) -> None:
    track = table.rename(columns={"attribution": "value"})
    if output_format == "bw":
        write_bigwig(location, track, genome.lengths)
    elif output_format == "bedgraph":
        write_bedgraph(location, track)
    elif output_format == "tsv":
        write_tsv(location, table)
    else:
        image = _render_logo(table, [*summarize_attributions(table), verdict], output_format)
        with files.create_file(location) as stream:
            stream.write(image)


def _render_logo(table: pd.DataFrame, heading: list[str], image_format: str) -> bytes:
    from loopcast.report.blocks import Chart
    from loopcast.report.canvas import render_chart
    from loopcast.report.logo_track import plot_logo_track

    region = Region(table["chrom"].iloc[0], table["start"].iloc[0], table["end"].iloc[-1])
    axis_label = "Drop in score" if table.attrs["intercept"] is None else "Share of score"
    sequence = to_codes("".join(table["base"]))
    draw = partial(plot_logo_track, region, sequence, table["attribution"].to_numpy(), axis_label, heading)
    return render_chart(Chart("logo", "", "", draw), image_format)
