"""A pair job's analyses: t-SNE, feature selection, the distance prior and track ablation."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.motif import Motif
from loopcast.core.types import Floats
from loopcast.engine.base import Unit
from loopcast.evaluation.embedding import compute_embedding
from loopcast.evaluation.nested import has_both_classes
from loopcast.evaluation.selection import has_features, select_features
from loopcast.evaluation.track_ablation import estimate_ablation_seconds, measure_track_contributions
from loopcast.models.distance_prior import DistancePrior
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.runs import format_v1
from loopcast.runs.trained_run import TrainedRun
from loopcast.specs.models import EXTRUSION_MODEL
from loopcast.store.arrays import write_states
from loopcast.workflows.training.batches import Batch, TrainingContext, Workload

_FITS_PER_SELECTION = 8  # approximate
_EMBEDDING_SECONDS = 5.0
_PRIOR_SECONDS = 3.0
_MIN_PROBABILITY = 1e-9  # keeps a logit finite


def make_embedding_units(context: TrainingContext, workload: Workload) -> list[Unit]:
    """Return a unit that writes `embedding` for each model of `workload` that has feature vectors."""
    return [
        Unit(
            context.run.markers,
            f"embedding-{batch.name}",
            partial(_write_embedding, context, batch),
            _EMBEDDING_SECONDS + batch.fit_seconds,
        )
        for batch in workload.batches
        if has_features(batch.model)
    ]


def make_selection_units(context: TrainingContext, workload: Workload) -> list[Unit]:
    """Return a unit that writes `selection` for each outer fold of each model that has feature vectors."""
    return [
        Unit(
            context.run.markers,
            f"selection-{batch.name}-{fold}",
            partial(_write_selection, context, batch, fold),
            _FITS_PER_SELECTION * batch.fit_seconds,
        )
        for batch in workload.batches
        if has_features(batch.model)
        for fold in range(context.fold_count)
    ]


def make_prior_units(context: TrainingContext, workload: Workload, sites: pd.DataFrame | None) -> list[Unit]:
    """Return a unit that saves the distance prior of each model. `sites` are the job's peaks, if any."""
    return [
        Unit(
            context.run.markers,
            f"prior-{model.name}",
            partial(_write_prior, context, model.name, sites),
            _PRIOR_SECONDS,
        )
        for model in workload.models
        if not model.tags.is_control and not model.tags.is_calibrated
    ]


def make_ablation_units(
    context: TrainingContext, workload: Workload, loop_data: LoopTrainingData, motifs: Sequence[Motif]
) -> list[Unit]:
    """Return a unit that writes `track_contributions`."""
    regions = loop_data.find_training_regions(
        context.reference.require_genome(), loop_data.training_sample_numbers
    )
    seconds = estimate_ablation_seconds(regions, len(context.reference.tracks))
    write_table = partial(_write_track_contributions, context, loop_data, motifs, regions)
    return [Unit(context.run.markers, "track-contributions", write_table, seconds)]


def _write_track_contributions(
    context: TrainingContext, loop_data: LoopTrainingData, motifs: Sequence[Motif], regions: pd.DataFrame
) -> None:
    table = measure_track_contributions(loop_data, context.reference, motifs, regions)
    context.run.write_table("track_contributions", table.assign(model=EXTRUSION_MODEL))


def _write_embedding(context: TrainingContext, batch: Batch) -> None:
    ((sample_splits, feature_cache),) = context.read(batch)
    samples = sample_splits.training_samples
    points = compute_embedding(batch.model, samples, feature_cache, context.seed).merge(
        samples.table, on="sample"
    )
    context.run.write_table("embedding", points.assign(model=batch.model.name), batch.name)


def _write_selection(context: TrainingContext, batch: Batch, fold: int) -> None:
    ((sample_splits, feature_cache),) = context.read(batch)
    split = sample_splits.splits[0]
    training_samples = sample_splits.samples.take(sample_splits.folds[split].get_training_mask(fold))
    test_samples = sample_splits.get_test_samples(split, fold)
    if has_both_classes(training_samples) and has_both_classes(test_samples):
        table = select_features(batch.model, training_samples, test_samples, feature_cache)
        table = table.assign(model=batch.model.name, split=split, fold=fold)
        context.run.write_table("selection", table, f"{batch.name}-{fold}")


def _write_prior(context: TrainingContext, model_name: str, sites: pd.DataFrame | None) -> None:
    trained_run = TrainedRun(context.run)
    if not trained_run.read_final_states(model_name, trained_run.resolve_tasks()):  # its fit failed
        return
    predictor = trained_run.load_predictor(model_name)
    sample_splits = trained_run.read_sample_splits()
    genome = context.reference.genome
    assert genome and predictor.windows

    def compute_logits(pairs: pd.DataFrame) -> Floats:
        samples = predictor.make_pair_samples(pairs, genome)
        return predictor.compute_logits(samples, predictor.score(samples))

    training_samples = sample_splits.training_samples
    loops = training_samples.take(training_samples.label == 1)
    predictions = context.run.table(
        "predictions", ["sample", "probability"], model=model_name, split=sample_splits.splits[0]
    )
    probabilities = predictions.set_index("sample")["probability"].reindex(loops.sample).to_numpy()
    probabilities = probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    prior = DistancePrior.fit(
        loops.get_coordinates(),
        genome,
        predictor.windows,
        sites=sites,
        motifs=trained_run.get_motifs(model_name),
        logit=compute_logits,
        held_out=np.log(probabilities / (1 - probabilities)),
    )
    write_states(format_v1.get_model_directory(context.run, model_name, "prior"), [prior.to_state()])
