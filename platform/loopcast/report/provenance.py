"""The Inputs and Methods sections of a report."""

import re
from typing import Any

from loopcast.core.samples import PAIR_TASK
from loopcast.report.blocks import Block, Cell, CollapsibleSection, Section, Table
from loopcast.report.formatting import format_control, format_count, format_list, make_number_cell
from loopcast.report.maps import describe_map_methods
from loopcast.report.report_data import ReportData, is_control
from loopcast.runs.map_run import has_stored_map
from loopcast.specs.base import EXECUTION_OPTIONS, format_option_flag
from loopcast.specs.fields import INPUT
from loopcast.specs.kinds import KINDS

_DIGEST_LENGTH = 12  # hexadecimal digits shown
# Libraries that only some models use, with a pattern that matches those models' names.
_MODEL_LIBRARIES = {
    "scikit-learn": r".*-(rf|mlp)|(?!odh).*-svm",
    "xgboost": r".*-xgboost",
    "gensim": r"word2vec.*",
    "autograd": r"extrusion",
    "keras": r".*-cnn",
}


def build_provenance_sections(report_data: ReportData) -> list[Section]:
    """Build the sections on a run's input files, notes, methods and options."""
    return [
        Section("Inputs", [_build_input_table(report_data), _build_notes_block(report_data)]),
        Section("Methods", [_describe_methods(report_data), _build_options_block(report_data)]),
    ]


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, dict):  # tracks, by name
        return list(value.values())
    return value if isinstance(value, list) else [value]


def _get_file_options(report_data: ReportData) -> list[str]:
    job_class = KINDS[report_data.manifest.kind]
    return [option for option in job_class.model_fields if INPUT in job_class.get_field_components(option)]


def _build_input_table(report_data: ReportData) -> Table:
    spec = report_data.manifest.spec
    digests = report_data.manifest.identity
    source_runs = _to_list(spec.get("run") or spec.get("runs"))
    rows = [[Cell("run", "code"), Cell(name), Cell("")] for name in source_runs]
    for option in _get_file_options(report_data):
        sources = spec.get(option)
        if isinstance(sources, dict):
            sources = [f"{name}={location}" for name, location in sources.items()]
        for source, digest in zip(_to_list(sources), _to_list(digests.get(option)), strict=True):
            flag_cell = Cell(format_option_flag(option), "code")
            rows.append([flag_cell, Cell(source, "path"), Cell(digest[:_DIGEST_LENGTH], "code")])
    return Table(["Option", "Source", "Digest of its content"], rows)


def _build_notes_block(report_data: ReportData) -> Block:
    notes = report_data.run.table("notes", ["reason", "count"])
    if notes.empty:
        return "Nothing was skipped or changed."
    rows = [
        [make_number_cell(row_count, ",.0f"), Cell(reason, "path")] for reason, row_count in notes.to_numpy()
    ]
    return Table(["Count", "What was skipped or changed"], rows)


def _build_options_block(report_data: ReportData) -> Block:
    omitted_options = {"kind", "run", "runs", *EXECUTION_OPTIONS, *_get_file_options(report_data)}
    rows = [
        [Cell(format_option_flag(option), "code"), Cell(", ".join(map(str, _to_list(value))), "path")]
        for option, value in report_data.manifest.spec.items()
        if option not in omitted_options and _to_list(value) and value is not False
    ]
    return CollapsibleSection("Every option of the job", [Table(["Option", "Value"], rows)])


def _describe_methods(report_data: ReportData) -> str:
    manifest = report_data.manifest
    describers = {
        "locus": _describe_locus_job,
        "pairs": _describe_pairs_job,
        "scan": _describe_scan_job,
        "transfer": _describe_transfer_job,
        "profile": _describe_profile_job,
    }
    describe = describe_map_methods if has_stored_map(report_data.run) else describers[manifest.kind]
    sentences = describe(report_data, manifest.spec)
    libraries = [
        f"{name} {manifest.libraries.get(name, '(version not recorded)')}"
        for name in _list_used_libraries(report_data)
    ]
    sentences.append(
        f"The analysis used loopcast {manifest.version} (seed {manifest.spec['seed']}), "
        f"with {format_list(libraries, 99)}."
    )
    return " ".join(sentences)


def _list_used_libraries(report_data: ReportData) -> list[str]:
    """List the libraries that computed the run's results. The manifest lists all that were installed.

    A saved model is scored without the library that trained it, so only a training run lists those.
    """
    manifest = report_data.manifest
    if manifest.kind == "profile":
        return ["numpy"]
    libraries = ["numpy", "scipy", "numba"]
    if "run" in manifest.spec or "runs" in manifest.spec:
        return libraries
    for library, pattern in _MODEL_LIBRARIES.items():
        if any(re.fullmatch(pattern, model) for model in report_data.models):
            libraries.append(library)
    if manifest.spec.get("tsne") and "scikit-learn" not in libraries:
        libraries.append("scikit-learn")
    return libraries


def _describe_class_counts(report_data: ReportData) -> str:
    positive_count, negative_count = report_data.tasks[["n_positive", "n_negative"]].sum().astype(int)
    return f"{format_count(positive_count, 'positive')} and {format_count(negative_count, 'negative')}"


def _describe_locus_job(report_data: ReportData, spec: dict[str, Any]) -> list[str]:
    if spec["loops"]:
        labelling = (
            "A candidate was positive if it was a called peak in every replicate, and negative if in none."
        )
    elif spec["labels"] == "paper":
        labelling = "Candidates were labelled from contact counts by the rule of Nikumbh and Pfeifer (2017)."
    else:
        labelling = (
            "Candidates were labelled from contact counts against the count expected at their distance, "
            f"at a false discovery rate of {spec['fdr'] or 0.1:g}."
        )
    loci = format_count(len(report_data.tasks), "locus", "loci")
    return [
        labelling,
        f"This gave {_describe_class_counts(report_data)} at {loci} with at least "
        f"{spec['min_positives']} positives.",
        *_describe_training(report_data, spec, "contiguous stretches of candidates"),
    ]


def _describe_pairs_job(report_data: ReportData, spec: dict[str, Any]) -> list[str]:
    negative_sources = {
        "rewired": "the loops' own anchors",
        "sites": "sites",
        "mixed": "the loops' own anchors or sites",
    }
    if spec["sequences"]:
        labelling = "Labelled pairs of sequences were read from a table."
    elif spec["labels"] == "paper":
        labelling = "Loops were labelled by their confidence, by the rule of Dao et al. (2021)."
    else:
        labelling = (
            f"Called loops were positive. Negatives paired {negative_sources[spec['negatives']]} anew, were "
            "matched for distance, and overlapped no called loop."
        )
    sentences = [labelling, f"This gave {_describe_class_counts(report_data)}."]
    if "test" in report_data.splits:
        if spec["test_fraction"]:
            test_set = f"{spec['test_fraction']:.0%} of the samples"
        else:
            test_set = format_list(spec["test_chrom"], 99) or "a second table"
        sentences.append(f"The test set, {test_set}, took no part in training.")
    held_out_groups = "groups of pairs that share no anchor with the rest"
    return [*sentences, *_describe_training(report_data, spec, held_out_groups)]


def _describe_training(report_data: ReportData, spec: dict[str, Any], held_out_groups: str) -> list[str]:
    models = report_data.models
    sentences = [f"The models were {format_list(models, 99)}, each named for its features and classifier."]
    if any(model.startswith("odh") for model in models):
        strand = "both strands" if spec["strand"] == "both" else "the forward strand"
        sentences.append(
            f"Oligomer distance histograms (odhK) counted pairs of K-mers 0 to {spec['odh_distance']} bp "
            f"apart on {strand}, and were scaled to unit length."
        )
    if any(model.startswith("word2vec") for model in models):
        sentences.append(
            f"Word vectors were trained for {format_count(spec['word2vec_epochs'], 'epoch')} in each fold."
        )
    split_descriptions = {
        "blocked": f"blocked folds held out {held_out_groups}",
        "random": "random folds were a stratified shuffle",
    }
    sentences.append(
        f"Models were assessed by {spec['folds']}-fold cross-validation, with any settings chosen on inner "
        f"folds: {format_list([split_descriptions[split] for split in sorted(spec['split'])])}. "
        "An AUC is the mean over the outer folds that held both classes."
    )
    return [*sentences, *_describe_significance_tests(report_data)]


def _describe_significance_tests(report_data: ReportData) -> list[str]:
    controls = [format_control(model) for model in report_data.summary["model"].unique() if is_control(model)]
    if not controls:
        return []
    sentences = [f"Controls, scored on the same samples, used {'; '.join(controls)}."]
    if (report_data.verdicts["metric"] == "average_precision").any():
        test = "in average precision over all called loops at p ≤ 0.05, by a block bootstrap"
    else:
        test = "and chance at p ≤ 0.05, against held-out scores shifted circularly along the labels"
    sentences.append(f"A model was said to beat them if it led the best control {test}.")
    if len(report_data.tasks) > 1:
        sentences.append("Single loci were tested by a block bootstrap, with Benjamini-Hochberg correction.")
    return sentences


def _describe_scan_job(report_data: ReportData, spec: dict[str, Any]) -> list[str]:
    if chroms := [chrom for chrom in spec["chrom"] if chrom != "all"]:
        scope = format_list(chroms, 99)
    elif PAIR_TASK in report_data.tasks.index or "all" in spec["chrom"]:
        scope = "the genome"
    else:
        scope = "each locus's own chromosome"
    sentences = [f"The saved models of the run {spec['run']} scored {scope}."]
    if spec["contacts"] or spec["loops"]:
        source = "contacts" if spec["contacts"] else "called loops"
        sentences.append(f"The scores were validated against the given {source}.")
        sentences += _describe_significance_tests(report_data)
    return sentences


def _describe_transfer_job(report_data: ReportData, spec: dict[str, Any]) -> list[str]:
    return [
        f"The saved models of the runs {format_list(spec['runs'], 99)} were tested on each other's samples, "
        "excluding those that shared an anchor with the model's training data."
    ]


def _describe_profile_job(report_data: ReportData, spec: dict[str, Any]) -> list[str]:
    return [
        "Each loop was scaled to unit length between its anchors' midpoints, and features were counted at "
        "their midpoints, with equal weight for every loop. The background was the same loops, shifted by "
        "one to five of their own lengths."
    ]
