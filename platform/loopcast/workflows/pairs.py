"""A pair job: one task, from a table of sequence pairs or from called loops."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.intervals import PAIR_COLUMNS, order_left_first
from loopcast.core.notes import Notes
from loopcast.core.resources import get_usable_cpu_count
from loopcast.core.samples import Samples
from loopcast.core.splits import TEST, TEST_ALL
from loopcast.core.types import Mask
from loopcast.evaluation.folds import NO_FOLD, assign_holdout_fold, make_unpurged_folds
from loopcast.evaluation.selection import has_features
from loopcast.formats.sequences import read_sequence_pairs
from loopcast.labels.pairs.build import PairRules, label_pairs
from loopcast.labels.pairs.called import is_loop
from loopcast.labels.pairs.candidates import SCAN_DISTANCE
from loopcast.labels.pairs.enrichment import check_anchor_enrichment
from loopcast.models.base import ModelOptions
from loopcast.models.loops.rules import RULES, RuleControl
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.models.registry import make_model
from loopcast.runs.sample_splits import SampleSplits
from loopcast.specs.models import EXTRUSION_MODEL
from loopcast.specs.training import PairsJob
from loopcast.workflows.loop_inputs import LoopInputs, pool_track_peaks, read_loop_inputs
from loopcast.workflows.plan import JobKind
from loopcast.workflows.training import analyses
from loopcast.workflows.training.plan import TrainingPlan, make_model_options, select_scorable_samples
from loopcast.workflows.transfer_evaluation import has_shared_anchor

_MIN_CLASS_SIZE = 5  # samples of each class to learn from


def prepare_pairs_job(spec: PairsJob) -> TrainingPlan:
    """Read and check the inputs of a pair job, and label its samples."""
    plan = _plan_from_sequences(spec, Notes()) if spec.sequences else _plan_from_loops(spec, Notes())
    if (spec.tsne or spec.select_features) and not any(map(has_features, plan.models)):
        raise InputError("--tsne and --select-features need feature vectors. Add a model such as tnc-rf.")
    if spec.tsne:
        plan.analyses.append(analyses.make_embedding_units)
    if spec.select_features:
        plan.analyses.append(analyses.make_selection_units)
    return plan


def _plan_from_sequences(spec: PairsJob, notes: Notes) -> TrainingPlan:
    tables: list[pd.DataFrame] = []
    with ErrorCollector() as errors:
        for path, is_test in ((spec.test, True), (spec.sequences, False)):
            if path:
                with errors.collect():
                    tables.insert(0, read_sequence_pairs(path, notes, labelled=True).assign(tested=is_test))
        options = make_model_options(spec, notes)
    table = pd.concat(tables, ignore_index=True)
    samples = Samples.from_strings(table["seq1"], table["seq2"], table["label"])
    is_test = table["tested"].to_numpy()
    is_distinct = _select_distinct_pairs(samples, is_test, notes)
    samples = samples.take(is_distinct)
    is_test = is_test[is_distinct]
    return _build_plan(spec, samples, is_test, options, notes)


def _select_distinct_pairs(samples: Samples, is_test: Mask, notes: Notes) -> Mask:
    """Return a mask with one copy of each pair, in either order. A pair in both tables stays in the test."""
    low, high = np.sort([samples.first, samples.second], axis=0)
    pairs = pd.DataFrame({"low": low, "high": high, "label": samples.label})
    has_both_labels = pairs.groupby(["low", "high"])["label"].transform("nunique").to_numpy() > 1
    is_duplicate = pairs.duplicated(keep="last").to_numpy() & ~has_both_labels
    notes.add("pairs skipped: listed with both labels", has_both_labels.sum())
    notes.add("pairs skipped: the same pair again, or also in the test table", is_duplicate.sum())
    return np.asarray(~has_both_labels & ~is_duplicate)


def _plan_from_loops(spec: PairsJob, notes: Notes) -> TrainingPlan:
    inputs = read_loop_inputs(spec, notes)
    genome = inputs.reference.require_genome()
    motifs = inputs.options.motifs
    peaks = inputs.sites
    peak_option = "--sites"
    if peaks is None and inputs.reference.tracks:
        peaks = pool_track_peaks(inputs.reference, inputs.loops["chrom1"].unique().tolist())
        peak_option = "the peaks of --track"
    rules = PairRules(spec.labels, spec.negatives, spec.anchor_width, spec.max_distance, spec.seed)
    threads = spec.cpus and min(spec.cpus, get_usable_cpu_count())  # --cpus may count a whole cluster's
    labelled = label_pairs(inputs.loops, genome, rules, notes, sites=peaks, motifs=motifs, threads=threads)
    check_anchor_enrichment(labelled.table.query("label == 1"), genome, motifs, peaks, notes, peak_option)
    samples = Samples.from_regions("pairs", labelled.table, inputs.reference)
    chroms = labelled.table["chrom1"]
    if unusable_chroms := sorted(set(inputs.test_chroms) - set(chroms.unique())):
        choices = ", ".join(chroms.unique())
        raise InputError(f"--test-chrom {unusable_chroms[0]} has no usable loops. Choose from {choices}.")
    plan = _build_plan(spec, samples, chroms.isin(inputs.test_chroms).to_numpy(), inputs.options, notes)
    plan.windows = labelled.windows
    plan.analyses.append(partial(analyses.make_prior_units, sites=inputs.sites))
    _add_candidate_training(plan, spec, inputs, labelled.windows.width)
    return plan


def _add_candidate_training(
    plan: TrainingPlan, spec: PairsJob, inputs: LoopInputs, window_width: int
) -> None:
    """Give `plan` the parts that read all loops: extrusion-ridge's data, the rules and the track ablation."""
    loop_data = LoopTrainingData(
        loops=order_left_first(inputs.loops.loc[is_loop(inputs.loops), PAIR_COLUMNS]),
        sample_pairs=plan.sample_splits.samples.get_coordinates(),
        training_sample_numbers=plan.sample_splits.training_samples.sample,
        sites=inputs.sites,
        window_width=window_width,
        max_distance=spec.max_distance or SCAN_DISTANCE,
    )
    motifs = inputs.options.motifs
    plan.models = [make_model(name, "pairs", inputs.options, loop_data) for name in spec.models]
    if spec.labels != "paper" and (motifs or EXTRUSION_MODEL in spec.models):
        plan.extra_controls = [RuleControl(rule, motifs, loop_data) for rule in RULES]
    if inputs.reference.tracks:
        plan.independent_analyses.append(
            partial(analyses.make_ablation_units, loop_data=loop_data, motifs=motifs)
        )


def _build_plan(
    spec: PairsJob, samples: Samples, is_test: Mask, options: ModelOptions, notes: Notes
) -> TrainingPlan:
    models = [make_model(name, "pairs", options) for name in spec.models]
    is_scorable = select_scorable_samples(samples, models, notes)
    samples = samples.take(is_scorable).renumber()
    is_test = is_test[is_scorable]
    _require_classes(samples.take(~is_test), notes)
    test = make_unpurged_folds(np.where(is_test, 0, NO_FOLD)) if is_test.any() else None
    if spec.test_fraction:
        test = assign_holdout_fold(samples, min(spec.split), spec.test_fraction, spec.seed)
        notes.add(
            "samples unused: they share an anchor with the test set",
            (~test.get_training_mask(0) & ~test.get_test_mask(0)).sum(),
        )
        _require_classes(samples.take(test.get_training_mask(0)), notes)
    sample_splits = SampleSplits.assign(samples, spec.split, spec.folds, spec.seed, test)
    if spec.test and is_test.any():
        sample_splits = _split_test_table(sample_splits, notes)
    return TrainingPlan(spec, sample_splits, models, options, notes)


def _split_test_table(sample_splits: SampleSplits, notes: Notes) -> SampleSplits:
    """Keep the whole --test table as `test-all`, and in `test` the pairs that share no training anchor."""
    whole_table = sample_splits.folds[TEST]
    is_shared = whole_table.get_test_mask(0) & has_shared_anchor(
        sample_splits.samples, sample_splits.training_samples
    )
    notes.add("pairs of --test are in test-all only: they share an anchor with training", is_shared.sum())
    unshared = replace(whole_table, fold=np.where(is_shared, NO_FOLD, whole_table.fold))
    return replace(sample_splits, folds={**sample_splits.folds, TEST: unshared, TEST_ALL: whole_table})


def _require_classes(train: Samples, notes: Notes) -> None:
    positive_count = int(train.label.sum())
    negative_count = len(train) - positive_count
    if min(positive_count, negative_count) < _MIN_CLASS_SIZE:
        raise InputError(
            f"There are {positive_count:,} positives and {negative_count:,} negatives to learn from. Each "
            f"class needs {_MIN_CLASS_SIZE}. Give more, or hold out less for testing.{notes.format_lines()}"
        )


JOB_KIND = JobKind(
    prepare=prepare_pairs_job,
    summarize=lambda run: run.verdicts,
    next_query="select model, split, auc, auc_low, auc_high from summary where {own}",
    next_steps=("predict {run} PAIRS {genome}", "serve {genome}"),
)
