"""The report sections of a locus run."""

import math
from collections.abc import Sequence
from functools import partial

import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS
from loopcast.core.regions import Region
from loopcast.report.blocks import Block, Chart, CollapsibleSection, Section
from loopcast.report.canvas import truncate_label
from loopcast.report.figures import weights as figures
from loopcast.report.figures.performance import plot_along_genome, plot_fold_boxes
from loopcast.report.figures.samples import compute_sample_measures, plot_class_histograms
from loopcast.report.figures.tracks import plot_track
from loopcast.report.formatting import SPLIT_NAMES, format_count, format_number
from loopcast.report.repeats import MIN_DISTANCE_COUNT, find_top_repeats
from loopcast.report.report_data import ReportData
from loopcast.report.verdicts import build_task_blocks

_MAX_LABELLED_LOCI = 12  # in one figure
_MAX_BOX_COUNT = 60
_MAX_POINT_COUNT = 10_000
_MAX_POOLED_LOCI = 200  # in the class histograms
_TARGET_DETAIL_COUNT = 6  # combinations of task and model with weight figures
READING_WEIGHTS = (
    "A weight belongs to a pair of k-mers at one distance, and is the mean over the outer folds. Positive "
    "weights (blue) favour a contact, and negative ones (red) disfavour it. Noise also has leading weights, "
    "so read them with the verdict. The dotted line is the largest weight after one permutation of the "
    "labels. It gives a scale and is no test: chance, or a shortcut such as length, often takes a few "
    "weights past it. Folds share most of their training data, so their agreement shows that a weight is "
    "stable, not that it is real."
)


def build_sections(report_data: ReportData) -> list[Section]:
    """Build the sections on all loci, and on the top-ranked and requested loci in detail."""
    overview = [
        *build_task_blocks(report_data),
        *_build_auc_charts(report_data),
        *_build_class_charts(report_data),
    ]
    return [Section("Loci", overview), Section("Details", _build_detail_blocks(report_data))]


def _build_auc_charts(report_data: ReportData) -> list[Block]:
    controls = report_data.headlines["control"].dropna()
    if controls.empty:
        return []
    models = [*report_data.models, controls.iloc[0]]
    tasks = report_data.select_detailed_tasks(min(_MAX_LABELLED_LOCI, max(_MAX_BOX_COUNT // len(models), 3)))
    folds = report_data.run.table("folds", ["task", "model", "split", "auc"], task=tasks, model=models)
    caption = "Boxes show the median and interquartile range of the outer folds, and whiskers their range."
    if len(tasks) < len(report_data.tasks):
        caption += f" These are {len(tasks)} of {len(report_data.tasks):,} loci, the best first."
    draw = partial(plot_fold_boxes, folds, tasks, models, report_data.splits, report_data.model_colours)
    return [*build_genome_chart(report_data), Chart("boxes", "AUC by locus and model", caption, draw)]


def build_genome_chart(report_data: ReportData) -> list[Block]:
    """Build the chart of AUC by genomic position, or nothing if the run has few loci."""
    if len(report_data.tasks) <= _MAX_LABELLED_LOCI:
        return []
    model = report_data.best_model
    step = math.ceil(len(report_data.tasks) / _MAX_POINT_COUNT)
    tasks = report_data.tasks[::step].join(report_data.get_task_results(model))
    caption = f"Each dot is a locus, tested on {SPLIT_NAMES[report_data.split]}."
    if step > 1:
        caption += f" One in {step:,} is drawn."
    draw = partial(plot_along_genome, tasks, model, report_data.model_colours[model])
    return [Chart("along", "Along the genome", caption, draw)]


def _build_class_charts(report_data: ReportData) -> list[Block]:
    columns = [*PAIR_COLUMNS, "label", "count", "expected", "z"]
    samples = report_data.run.table("samples", columns, task=report_data.ranked_tasks[:_MAX_POOLED_LOCI])
    covariates = compute_sample_measures(samples)
    if not covariates:
        return []
    scope = f"the best {_MAX_POOLED_LOCI} loci" if len(report_data.tasks) > _MAX_POOLED_LOCI else "all loci"
    caption = f"Samples of {scope}. A difference in length or distance is a shortcut for any model."
    if samples["count"].isna().all():
        caption += " Called peaks come without z-scores."
    draw = partial(plot_class_histograms, covariates, samples["label"].to_numpy())
    return [Chart("classes", "The two classes", caption, draw)]


def list_models_with_weights(report_data: ReportData, weights: pd.DataFrame) -> list[str]:
    """List the models that have rows in `weights`, the best first."""
    models = set(weights["model"].unique())
    return [model for model in report_data.headlines["model"] if model in models]


def _build_detail_blocks(report_data: ReportData) -> list[Block]:
    weights = report_data.run.table("weights", task=report_data.select_detailed_tasks(_MAX_LABELLED_LOCI))
    models = list_models_with_weights(report_data, weights)
    tasks = report_data.select_detailed_tasks(3 if len(models) * 3 <= _TARGET_DETAIL_COUNT else 2)
    blocks: list[Block] = []
    if models:
        blocks += [READING_WEIGHTS, _build_repeat_block(report_data, weights, models[0])]
    if len(tasks) < len(report_data.tasks):
        blocks.append(format_locus_selection(report_data, tasks))
    for task in tasks:
        task_weights = weights[weights["task"] == task]
        charts = _build_held_out_charts(report_data, task)
        for rank, model in enumerate(list_models_with_weights(report_data, task_weights)):
            model_weights = task_weights[task_weights["model"] == model]
            weight_charts = [
                build_ampd_chart(report_data, model_weights),
                _build_top_n_chart(report_data, model_weights),
            ]
            if rank == 0:
                charts += weight_charts
            else:
                charts.append(CollapsibleSection(f"Weights of {model}", weight_charts))
        blocks.append(
            CollapsibleSection(task, charts, open=task in report_data.requested_tasks or task == tasks[0])
        )
    return blocks


def format_locus_selection(report_data: ReportData, shown_tasks: Sequence[str]) -> str:
    """Explain that only `shown_tasks` are shown in detail, and how to request others."""
    text = f"Details follow for {len(shown_tasks)} of {len(report_data.tasks):,} loci."
    if report_data.splits:
        text += " The best of many loci look better than they are."
    return f"{text} For others, use loopcast report with --task."


def _build_repeat_block(report_data: ReportData, weights: pd.DataFrame, model: str) -> Block:
    repeats = find_top_repeats(weights[weights["model"] == model])
    tasks = report_data.select_detailed_tasks(_MAX_LABELLED_LOCI)
    if repeats.empty:
        loci = format_count(len(tasks), "locus", "loci")
        return f"No tandem repeat runs through the leading weights of {model} at the best {loci}."
    caption = (
        f"A repeat is named where its k-mer pairs lead at {MIN_DISTANCE_COUNT} or more distances. Long "
        "repeats have large counts, so they also lead in models that have learned nothing."
    )
    draw = partial(figures.plot_repeat_grid, repeats, tasks, [model, _format_run_verdict(report_data, model)])
    return Chart(f"repeats-{model}", "Leading tandem repeats", caption, draw)


def _format_run_verdict(report_data: ReportData, model: str) -> str:
    verdict = report_data.headlines.set_index("model")["verdict"][model]
    return f"Run {truncate_label(report_data.run.name)}: {verdict}"


def _format_weight_heading(report_data: ReportData, task: str, model: str) -> list[str]:
    """Format the heading of a weight figure. It holds the verdicts, so an exported figure keeps them."""
    result = report_data.get_task_results(model).loc[task]
    aucs = f"AUC {format_number(result['auc'], '.2f')}, control {format_number(result['control_auc'], '.2f')}"
    return [
        f"{truncate_label(task)}, {model}",
        f"This locus: {result['verdict']} ({aucs})",
        _format_run_verdict(report_data, model),
    ]


def build_ampd_chart(report_data: ReportData, weights: pd.DataFrame) -> Chart:
    """Build the AMPD chart from the `weights` rows of one task and model."""
    task, model = weights[["task", "model"]].iloc[0]
    caption = (
        "The most positive and most negative pair at each distance. Those in bold pass the permuted level."
    )
    repeats = [
        f"{row.repeat}, {'positive' if row.positive else 'negative'} at {row.distances} distances"
        for row in find_top_repeats(weights).head(4).itertuples()
    ]
    if repeats:
        caption += f" Tandem repeats: {'; '.join(repeats)}."
    draw = partial(figures.plot_ampd, weights, _format_weight_heading(report_data, task, model))
    return Chart(f"ampd-{task}-{model}", "Leading pairs by distance (AMPD)", caption, draw, half=True)


def _build_top_n_chart(report_data: ReportData, weights: pd.DataFrame) -> Chart:
    task, model = weights[["task", "model"]].iloc[0]
    largest = figures.select_ampd_weights(weights).iloc[0]
    caption = (
        f"The {figures.TOP} largest weights, stacked into a logo for each distance and sign. The largest is "
        f"{largest['kmer1']}|{largest['kmer2']} at {largest['distance']} bp, "
        f"{format_number(largest['size'] / largest['null_level'], '.1f')} times the permuted level."
    )
    heading = _format_weight_heading(report_data, task, model)
    draw = partial(figures.plot_top_n, weights, heading, report_data.manifest.spec["odh_distance"])
    return Chart(f"topn-{task}-{model}", "Leading pairs as logos (TopN)", caption, draw, half=True)


def _build_held_out_charts(report_data: ReportData, task: str) -> list[Block]:
    locus = Region(*report_data.tasks.loc[task, REGION_COLUMNS])
    model = report_data.best_model
    filters = {"task": task, "chrom2": locus.chrom}
    predictions = report_data.run.table(
        "predictions", [*PAIR_COLUMNS, "probability"], model=model, split=report_data.split, **filters
    )
    if predictions.empty:
        return []
    observed = report_data.run.table("samples", [*PAIR_COLUMNS, "label", "count", "expected"], **filters)
    view = Region(
        locus.chrom, min(locus.start, observed["start2"].min()), max(locus.end, observed["end2"].max())
    )
    caption = (
        f"Each candidate's probability from {model} while it was held out, over what was observed. "
        "It is flat where the held-out scores did not rise with contact."
    )
    draw = partial(plot_track, predictions, "probability", observed, view, locus)
    return [Chart(f"held-out-{task}", "Held-out predictions", caption, draw)]
