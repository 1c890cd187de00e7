"""The reports of transfer and profile runs."""

from functools import partial

import pandas as pd

from loopcast.report.blocks import Answer, Block, Cell, Chart, Section, Table
from loopcast.report.figures import analyses
from loopcast.report.formatting import format_number, make_number_cell
from loopcast.report.report_data import ReportData

_ANCHOR_HALF_WIDTH = 0.03  # as a fraction of the loop's length


def build_transfer_report(report_data: ReportData) -> tuple[Answer, list[Section]]:
    """Build the summary and sections of a transfer run."""
    groups = report_data.run.table("transfer").groupby(["model", "trained_on", "tested_on"], sort=False)
    results = groups.agg({"auc": "mean", "n_samples": "sum", "n_left_out": "sum"}).reset_index()
    run_names = list(dict.fromkeys(report_data.manifest.identity["runs"]))
    blocks: list[Block] = [
        "Each cell is an AUC, or the mean over a run's loci. The diagonal holds each run's own held-out "
        "result. A dash means that there were no test samples."
    ]
    for model, model_results in results.groupby("model", sort=False):
        blocks.append(_build_transfer_chart(model, model_results, run_names))
    rows = [
        [
            Cell(row.model),
            Cell(row.trained_on, "path"),
            Cell(row.tested_on, "path"),
            make_number_cell(row.auc),
            make_number_cell(row.n_samples, ",.0f"),
            make_number_cell(row.n_left_out, ",.0f"),
        ]
        for row in results.itertuples()
    ]
    header = ["Model", "Trained on", "Tested on", "AUC", "Samples", "Left out"]
    blocks.append(Table(header, rows, sortable=True))
    return _summarize_transfer(results), [Section("Transfer", blocks)]


def _build_transfer_chart(model: str, results: pd.DataFrame, run_names: list[str]) -> Chart:
    aucs = results.pivot(index="trained_on", columns="tested_on", values="auc")
    draw = partial(analyses.plot_heat_map, aucs.reindex(index=run_names, columns=run_names))
    caption = f"{model}, with the training run in rows and the test run in columns."
    return Chart(f"transfer-{model}", model, caption, draw, half=analyses.is_half_width(run_names))


def _summarize_transfer(results: pd.DataFrame) -> Answer:
    is_diagonal = results["trained_on"] == results["tested_on"]
    transfer_aucs = results[~is_diagonal].groupby("model")["auc"].mean()
    within_run_aucs = results[is_diagonal].groupby("model")["auc"].mean()
    if transfer_aucs.isna().all():
        return Answer("No model could be tested on another run's samples.", ["See what was left out, below."])
    best_model = transfer_aucs.idxmax()
    headline = (
        f"On other runs' samples, {best_model} has a mean AUC of {format_number(transfer_aucs[best_model])}."
    )
    details = [
        f"On its own run's held-out samples it has {format_number(within_run_aucs.get(best_model))}. "
        "Chance gives 0.5.",
        "A transfer has no controls, and shortcuts such as GC content carry over between runs too. "
        "Read it with each run's own verdict.",
    ]
    return Answer(headline, details)


def build_profile_report(report_data: ReportData) -> tuple[Answer, list[Section]]:
    """Build the summary and sections of a profile run."""
    bins = report_data.run.table("profile")
    positions = bins["position"]
    anchor_distances = (positions - positions.round().clip(0, 1)).abs()
    at_anchors = _compute_enrichment(bins[anchor_distances <= _ANCHOR_HALF_WIDTH])
    between_anchors = _compute_enrichment(bins[positions.between(_ANCHOR_HALF_WIDTH, 1 - _ANCHOR_HALF_WIDTH)])
    details = [
        f"In {name}, they are {format_number(at_anchors[name], '.2f')} times as dense at the anchors, and "
        f"{format_number(between_anchors[name], '.2f')} times between them."
        for name in at_anchors.index
    ]
    extremes = dict.fromkeys(format_number(ratio, ".1f") for ratio in (at_anchors.min(), at_anchors.max()))
    headline = f"At loop anchors, features are {' to '.join(extremes)} times as dense as at shifted loops."
    caption = (
        "Solid lines are the called loops, scaled to one length. Dashed lines are the same loops, shifted."
    )
    chart = Chart("profile", "Features along loops", caption, partial(analyses.plot_profile, bins))
    return Answer(headline, details), [Section("Profile", [chart])]


def _compute_enrichment(bins: pd.DataFrame) -> pd.Series:
    """Divide observed by shifted feature density for each loop file; NaN if the shifted density is 0."""
    totals = bins.groupby("loops", sort=False)[["observed", "shifted"]].sum()
    return totals["observed"] / totals["shifted"].where(totals["shifted"] > 0)
