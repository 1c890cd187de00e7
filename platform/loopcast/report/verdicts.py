"""The summary and verdict tables of a run that was tested against controls."""

from functools import partial

import pandas as pd

from loopcast.core.chromosomes import get_natural_sort_key
from loopcast.report.blocks import Answer, Block, Cell, Chart, Table
from loopcast.report.figures.performance import plot_aucs
from loopcast.report.formatting import (
    SPLIT_NAMES,
    VERDICT_INSUFFICIENT_SAMPLES,
    VERDICT_SIGNIFICANT,
    format_control,
    format_count,
    format_list,
    format_number,
    format_split_title,
    get_verdict_style,
    make_number_cell,
    make_verdict_cell,
)
from loopcast.report.report_data import ReportData

_MAX_TABLE_ROWS = 5_000
_MAX_TABLE_MODELS = 6


def format_headline(report_data: ReportData) -> str:
    """Say in one sentence which models beat their controls on the primary split."""
    verdicts = report_data.headlines
    best = verdicts.iloc[0]
    passing_models = verdicts.loc[verdicts["beats"], "model"].tolist()
    if passing_models:
        predicate = "beats its" if len(passing_models) == 1 else "beat their"
        return f"{format_list(passing_models, 4)} {predicate} controls."
    if best["verdict"] == VERDICT_INSUFFICIENT_SAMPLES:
        return "There are too few samples to say whether any model beats its controls."
    if len(verdicts) == 1:
        return f"{best['model']} is not shown to beat its controls."
    return f"None of the {len(verdicts)} models is shown to beat its controls."


def build_answer(report_data: ReportData) -> Answer:
    """Summarize whether the run's models beat their controls, by what margin, and in which tasks."""
    best = report_data.headlines.iloc[0]
    headline = format_headline(report_data)
    details = [
        _describe_margin(report_data, best),
        _describe_task_verdicts(report_data, best["model"]),
        _describe_random_split(report_data),
    ]
    if "test-all" in report_data.splits and report_data.split != "test-all":
        details.append(
            "The whole test table includes pairs that share an anchor with training. It is shown for "
            "comparison, and the verdict does not use it."
        )
    return Answer(headline, [text for text in details if text], get_verdict_style(best["verdict"]))


def _describe_margin(report_data: ReportData, best: pd.Series) -> str:
    model = best["model"]
    if pd.isna(best["auc"]):
        return f"No task held out both positives and negatives, so {model} has no AUC."
    subject = f"the best model, {model}," if len(report_data.models) > 1 else model
    text = f"On {SPLIT_NAMES[report_data.split]}, {subject} has an AUC of {format_number(best['auc'])}"
    task_count = report_data.get_task_results(model)["auc"].count()
    if task_count > 1:
        text += f", as a mean over {task_count:,} loci"
    text += ". Chance gives 0.5."
    if pd.isna(best["control_auc"]):
        return text
    margin = best["auc"] - best["control_auc"]
    direction = "ahead" if margin >= 0 else "behind"
    p_value = "" if pd.isna(best["p"]) else f" (p\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{best['p']:.2g})"
    return (
        f"{text} The best control, which uses {format_control(best['control'])}, has "
        f"{format_number(best['control_auc'])}, so the model is {abs(margin):.3f} {direction}{p_value}."
    )


def _describe_task_verdicts(report_data: ReportData, model: str) -> str:
    results = report_data.get_task_results(model)
    if len(results) < 2:
        return ""
    passing_tasks = results[results["verdict"] == VERDICT_SIGNIFICANT].sort_values("p").index.tolist()
    if not passing_tasks:
        return f"Taken one at a time, none of the {len(results):,} loci is shown to beat its controls."
    verb = "beats" if len(passing_tasks) == 1 else "beat"
    return (
        f"Taken one at a time, {len(passing_tasks):,} of {len(results):,} loci {verb} the controls: "
        f"{format_list(passing_tasks, 4)}."
    )


def _describe_random_split(report_data: ReportData) -> str:
    if "random" not in report_data.splits:
        return ""
    warning = "Random folds put neighbours and shared regions on both sides of a split, which inflates AUC."
    if report_data.split == "random":
        return f"{warning} Run again with --split blocked before you rely on this."
    return f"{warning} They are shown for comparison, and the verdict does not use them."


def build_verdict_blocks(report_data: ReportData) -> list[Block]:
    """Build the table of all verdicts, and the chart of models beside controls."""
    rows = [
        [
            Cell(row.model),
            Cell(format_split_title(row.split)),
            make_number_cell(row.auc),
            Cell(row.control if isinstance(row.control, str) else ""),
            make_number_cell(row.control_auc),
            make_number_cell(row.auc - row.control_auc, "+.3f"),
            make_number_cell(row.p, ".2g"),
            make_verdict_cell(row.verdict),
        ]
        for row in report_data.verdicts.itertuples()
    ]
    header = ["Model", "Tested on", "AUC", "Best control", "Its AUC", "Lead", "p", "Verdict"]
    if report_data.summary["task"].nunique() > 1:
        caption = "Dots are means over loci, and lines are interquartile ranges."
    else:
        caption = "Lines are 95% intervals from a block bootstrap."
    caption += " A control sees only shortcuts, and is scored on the same samples."
    draw = partial(plot_aucs, report_data.summary, report_data.splits, report_data.model_colours)
    return [Table(header, rows, sortable=len(rows) > 8), Chart("auc", "Models and controls", caption, draw)]


def build_task_blocks(report_data: ReportData) -> list[Block]:
    """Build the table of each task's results on the primary split, in rank order."""
    models = report_data.headlines["model"].tolist()[:_MAX_TABLE_MODELS]
    best_model = report_data.best_model
    aucs = {model: report_data.get_task_results(model)["auc"] for model in models}
    tasks = report_data.tasks.join(report_data.get_task_results(best_model)).assign(**aucs)
    genome_order = {task: index for index, task in enumerate(sorted(tasks.index, key=get_natural_sort_key))}
    rows = [
        [
            Cell(task if pd.isna(row["name"]) else f"{task} ({row['name']})", key=genome_order[task]),
            *(make_number_cell(row[column], ",.0f") for column in ("n_positive", "n_negative")),
            *(make_number_cell(row[column]) for column in (*models, "control_auc")),
            make_number_cell(row["q"], ".2g"),
            make_verdict_cell(row["verdict"], brief=True),
        ]
        for task, row in tasks.reindex(report_data.ranked_tasks[:_MAX_TABLE_ROWS]).to_dict("index").items()
    ]
    if len(rows) < len(tasks):
        scope = f"the best {len(rows):,} of {len(tasks):,} loci"
    else:
        scope = format_count(len(rows), "locus", "loci")
    header = ["Locus", "Positives", "Negatives", *models, "Best control", "q", "Verdict"]
    return [
        f"AUC on {SPLIT_NAMES[report_data.split]} at {scope}. The verdict and its q-value are those of "
        f"{best_model}, against each locus's own best control. Select a heading to sort by it.",
        Table(header, rows, sortable=True),
    ]
