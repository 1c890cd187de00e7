"""A fitted model declares the inputs that its scores depend on."""

import numpy as np
import pytest

from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.models.base import ModelOptions, SavedFit
from loopcast.models.registry import make_model
from support.genomes import MemoryGenome
from support.planted_loops import MOTIF, make_pair_table

LENGTH = 1_400_000
CODES = np.random.default_rng(0).integers(0, 4, LENGTH, np.uint8)


def make_samples(kind, codes):
    starts = 600_000 + 2_000 * np.arange(24)
    table = make_pair_table(*[(start, start + 200, start + 30_000, start + 30_200) for start in starts])
    table = table.assign(label=np.arange(len(table)) % 2)
    return Samples.from_regions(kind, table, ReferenceData(MemoryGenome({table["chrom1"].iloc[0]: codes})))


@pytest.mark.parametrize(
    ("name", "kind", "needs_genome", "reads_first_sequence", "min_length"),
    [
        ("odh2-svm", "locus", False, False, 2),
        ("odh2-svm", "pairs", False, True, 2),
        ("tnc-ridge", "locus", False, False, 3),
        ("context-ridge", "pairs", True, True, 1),
        ("motif-ridge", "pairs", True, True, 1),
    ],
)
def test_only_bases_in_the_input_regions_affect_a_score(
    name, kind, needs_genome, reads_first_sequence, min_length
):
    samples = make_samples(kind, CODES)
    model = make_model(name, kind, ModelOptions(odh_distance=5, motifs=(MOTIF,)))
    [fit] = model.fit(samples, model.grid[-1:], FeatureCache())
    scorer = model.load([SavedFit(samples.tasks, fit.to_state())], samples.sequences.take)
    requirements = scorer.requirements
    assert requirements == fit.requirements
    assert requirements.needs_genome == needs_genome
    assert requirements.reads_first_sequence == reads_first_sequence
    assert requirements.min_length == min_length

    is_input = np.zeros(LENGTH, bool)
    for region in scorer.get_input_regions(samples).query("sample_index == 5").itertuples():
        is_input[region.start : region.end] = True
    assert not is_input.all()
    other_codes = np.random.default_rng(1).integers(0, 4, LENGTH, np.uint8)
    expected = scorer.score(samples)[5]
    edited_outside = make_samples(kind, np.where(is_input, CODES, other_codes))
    edited_inside = make_samples(kind, np.where(is_input, other_codes, CODES))
    assert scorer.score(edited_outside)[5] == pytest.approx(expected, abs=1e-6)
    assert scorer.score(edited_inside)[5] != pytest.approx(expected, abs=1e-6)
