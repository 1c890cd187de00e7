from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.api.reference_data import open_reference
from loopcast.interpret.background import sample_substitutions
from loopcast.interpret.effects import compute_effects, compute_held_out_effects
from loopcast.runs.trained_run import TrainedRun
from loopcast.web.logos import iter_logos


def get_lowered_share(compute_effects, predictor, edited_samples):
    result = compute_effects(predictor, edited_samples)
    deltas = result.alt_score - result.ref_score
    return (deltas < 0).sum() / np.count_nonzero(deltas)


def draw_substitutions(trained_run, genome_path, in_first_sequence):
    samples = trained_run.read_sample_splits(
        reference=open_reference(genome_path, (), loopcast.Notes())
    ).samples
    positives = samples.take(samples.label == 1)
    edited = sample_substitutions(
        positives, pd.Series(["all"] * len(positives)), in_first_sequence, 400, seed=0
    )
    return edited.take(np.flatnonzero(edited.first >= 0)) if in_first_sequence else edited


def test_random_substitutions_in_real_positives_go_both_ways(data, tmp_path):
    genome_path = data / "hg19/encode_regions.fa.gz"
    job = loopcast.LocusJob(
        genome=genome_path,
        loops=data / "sanyal2012_5c/GM12878.peaks.bedpe",
        candidates=data / "sanyal2012_5c/fragments.bed",
        loci=data / "sanyal2012_5c/tss_fragments.bed",
        top=1,
        model="odh5-svm",
        store=tmp_path,
        engine="inline",
    )
    trained_run = TrainedRun(loopcast.run(job, quiet=True))
    edited = draw_substitutions(trained_run, genome_path, in_first_sequence=False)
    assert get_lowered_share(compute_effects, trained_run.load_predictor(), edited) > 0.9
    assert 0.35 < get_lowered_share(compute_held_out_effects, trained_run.load_predictor(), edited) < 0.65


def test_random_substitutions_in_a_multitask_locus_go_both_ways(locus_run, simulated):
    predictor = TrainedRun(locus_run).load_predictor("odh3-mtl")
    edited = draw_substitutions(TrainedRun(locus_run), simulated.genome, in_first_sequence=True)
    assert get_lowered_share(compute_effects, predictor, edited) > 0.75
    assert 0.35 < get_lowered_share(compute_held_out_effects, predictor, edited) < 0.65


@pytest.mark.parametrize("split", ["blocked", "random"])
def test_held_out_fit_does_not_recall_its_training_pair(simulated, tmp_path, split):
    options = {"genome": simulated.genome, "loops": simulated.loops, "store": tmp_path, "engine": "inline"}
    job = loopcast.PairsJob(model="odh3-svm", odh_distance=5, folds=3, split=split, **options)
    trained_run = TrainedRun(loopcast.run(job, quiet=True))
    samples = trained_run.read_sample_splits().samples
    predictor = trained_run.load_predictor()
    groups = list(predictor.split_by_held_out_fit(samples, np.zeros(len(samples), bool)))
    assert sorted(np.concatenate([rows for rows, _ in groups])) == list(range(len(samples)))
    for rows, held_out_predictor in groups:
        anchor_ids = samples.sequences.ids[np.union1d(samples.first[rows], samples.second[rows])]
        assert not np.isin(held_out_predictor.scorer.support.ids, anchor_ids).any()


def test_logo_of_a_pasted_training_sequence_uses_the_held_out_fit(locus_run):
    predictor = TrainedRun(locus_run).load_predictor("odh3-svm")
    located = TrainedRun(locus_run).read_sample_splits().samples.take(slice(1)).drop_unused_sequences()
    pasted = replace(located, sequences=replace(located.sequences, regions=None))
    (located_logo,) = iter_logos(predictor, located)
    (pasted_logo,) = iter_logos(predictor, pasted)
    (final_logo,) = iter_logos(replace(predictor, held_out_fits=None), pasted)
    assert pasted_logo.attributions == pytest.approx(located_logo.attributions)
    assert pasted_logo.attributions != pytest.approx(final_logo.attributions)
