"""The report sections of a pair run."""

from functools import partial

import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.report.blocks import Block, Cell, Chart, Section, Table
from loopcast.report.figures import analyses
from loopcast.report.figures.curves import plot_curves
from loopcast.report.figures.performance import plot_k_sweep, plot_model_aucs
from loopcast.report.formatting import SPLIT_NAMES, format_list
from loopcast.report.loops import build_arc_chart
from loopcast.report.report_data import ReportData, is_control

_MAX_MODEL_COUNT = 6  # in one figure
_KMER_MODEL_PATTERN = r"^(?P<encoder>word2vec|kmer|odh)(?P<k>\d?)-(?P<classifier>.+)"
_DEFAULT_WORD2VEC_K = "6"


def build_sections(report_data: ReportData) -> list[Section]:
    """Build the sections on held-out predictions, model comparisons and feature analyses."""
    models = report_data.headlines.dropna(subset="auc")["model"].tolist()[:_MAX_MODEL_COUNT]
    if not models:
        return []
    predictions = [_build_curve_chart(report_data, models), *_build_arc_charts(report_data)]
    comparisons = [*_build_comparison_charts(report_data), *_build_k_sweep_charts(report_data)]
    features = [*_build_embedding_charts(report_data, models), *_build_selection_charts(report_data, models)]
    return [
        Section("Predictions", predictions),
        Section("Tracks", _build_track_table(report_data)),
        Section("Comparisons", comparisons),
        Section("Features", features),
    ]


def _get_primary_summary(report_data: ReportData) -> pd.DataFrame:
    summary = report_data.summary
    return summary[summary["split"] == report_data.split].dropna(subset="auc")


def _build_curve_chart(report_data: ReportData, models: list[str]) -> Chart:
    aucs = _get_primary_summary(report_data).set_index("model")["auc"]
    aucs = aucs[[*models, *filter(is_control, aucs.index)]]
    columns = ["model", "fold", "label", "score", "probability"]
    predictions = report_data.run.table(
        "predictions", columns, split=report_data.split, model=aucs.index.tolist()
    ).dropna()
    if report_data.split == "test":
        caption = "Curves are from the test set"
    else:
        caption = f"Curves are means over the {SPLIT_NAMES[report_data.split]}"
    if len(models) < len(report_data.models):
        caption += f", for the best {len(models)} of {len(report_data.models)} models"
    caption += (
        ". In the calibration, each dot is a decile of the held-out samples. Dots on the diagonal mean that "
        "probabilities are calibrated among samples like these; along a chromosome, loops are far rarer."
    )
    draw = partial(plot_curves, predictions, aucs.to_dict(), report_data.model_colours)
    return Chart("curves", "Models beside the controls", caption, draw)


def _build_track_table(report_data: ReportData) -> list[Block]:
    contributions = report_data.run.table("track_contributions").sort_values("value_without")
    if contributions.empty:
        return []
    text = (
        "Average precision among all candidate pairs of held-out blocks, with all tracks and after training "
        "again without one. Tracks that carry the same information each add little."
    )
    rows = [
        [
            Cell(row["track"]),
            Cell(f"{row['value']:.3f}", "number"),
            Cell(f"{row['value_without']:.3f}", "number"),
            Cell(f"{row['value'] - row['value_without']:+.3f}", "number"),
            Cell("" if pd.isna(row["p"]) else f"{row['p']:.2g}", "number"),
        ]
        for row in contributions.to_dict("records")
    ]
    return [text, Table(["track", "with all tracks", "without it", "it adds", "p"], rows)]


def _build_arc_charts(report_data: ReportData) -> list[Block]:
    model = report_data.best_model
    pairs = report_data.run.table(
        "predictions", [*PAIR_COLUMNS, "label", "probability"], split=report_data.split, model=model
    ).dropna()
    if pairs.empty:
        return []
    called_loops = pairs[pairs["label"] == 1]
    caption = (
        f"Above, the held-out pairs that {model} ranks highest, as many in all as there are called loops. "
        "The choice is only between called loops and their matched negatives; a scan has far more candidates."
    )
    return [build_arc_chart("arcs", caption, pairs.nlargest(len(called_loops), "probability"), called_loops)]


def _build_comparison_charts(report_data: ReportData) -> list[Block]:
    """Compare the encoders that share the most frequent classifier, and vice versa."""
    summary = _get_primary_summary(report_data)
    summary = summary[summary["model"].isin(report_data.models)].sort_values("auc", ascending=False)
    control_auc = report_data.headlines["control_auc"].max()
    charts: list[Block] = []
    for varied, fixed, name_index in (("encoders", "classifier", 1), ("classifiers", "features", 0)):
        fixed_names = summary["model"].str.split("-").str[name_index]
        most_frequent = fixed_names.value_counts().index[0]
        rows = summary[fixed_names == most_frequent]
        if len(rows) > 1:
            caption = (
                f"All with the {fixed} {most_frequent}, on {SPLIT_NAMES[report_data.split]}. "
                "Lines are 95% intervals."
            )
            draw = partial(plot_model_aucs, rows, control_auc, report_data.model_colours)
            charts.append(Chart(varied, f"{varied.capitalize()} compared", caption, draw, half=True))
    return charts


def _build_k_sweep_charts(report_data: ReportData) -> list[Block]:
    summary = _get_primary_summary(report_data)
    rows = summary.join(summary["model"].str.extract(_KMER_MODEL_PATTERN)).dropna(subset="encoder")
    rows = rows.assign(
        family=rows["encoder"] + "-" + rows["classifier"],
        k=rows["k"].replace("", _DEFAULT_WORD2VEC_K).astype(int),
    )
    rows = rows[rows.groupby("family")["k"].transform("nunique") > 1]
    if rows.empty:
        return []
    caption = (
        f"AUC on {SPLIT_NAMES[report_data.split]}, with 95% intervals, and the time taken to fit and score."
    )
    draw = partial(plot_k_sweep, rows, report_data.headlines["control_auc"].max())
    return [Chart("k-sweep", "Word length", caption, draw)]


def _build_embedding_charts(report_data: ReportData, models: list[str]) -> list[Block]:
    best_model_by_encoder = {model.partition("-")[0]: model for model in reversed(models)}
    points = report_data.run.table("embedding", model=list(best_model_by_encoder.values()))
    encoders = points["model"].map({model: encoder for encoder, model in best_model_by_encoder.items()})
    caption = "Pairs with similar features lie together. Cluster sizes and gaps have no meaning."
    return [
        Chart(
            f"tsne-{encoder}",
            f"t-SNE of {encoder}",
            caption,
            partial(analyses.plot_embedding, rows),
            half=True,
        )
        for encoder, rows in points.groupby(encoders)
    ]


def _build_selection_charts(report_data: ReportData, models: list[str]) -> list[Block]:
    selection = report_data.run.table("selection", model=models)
    if selection.empty:
        return []
    first_steps = selection[selection["n_features"] == 1]
    top_features = first_steps.groupby("model")["feature"].agg(lambda names: names.mode()[0])
    descriptions = [f"{feature} for {model}" for model, feature in top_features.items()]
    caption = (
        "Features are ranked on each training fold. Lines are means over the folds, and bands their range. "
        f"Most often first: {format_list(descriptions)}."
    )
    draw = partial(analyses.plot_feature_selection, selection, report_data.model_colours)
    return [Chart("selection", "Feature selection", caption, draw, half=True)]
