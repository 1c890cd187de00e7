import numpy as np
import pandas as pd
import pytest

from loopcast.core.sequences import Sequences
from loopcast.interpret.weights import find_top_weights, make_top_stacks
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams
from support.odh import compute_weights_reference, make_random_dna, make_random_view


def make_support_sequences():
    rng = np.random.default_rng(0)
    return [make_random_dna(rng, n) for n in rng.integers(20, 150, 9)] + ["A" * 300, "NN", "CAG" * 30]


@pytest.mark.parametrize("k", range(1, 7))
@pytest.mark.parametrize("strand", ["forward", "both"])
def test_top_weights_equal_the_definition(k, strand):
    support = make_support_sequences()
    odh = OdhParams(k, 6, strand)
    view = make_random_view(support, odh, 3)
    mean = compute_weights_reference(support, view.coefs.mean(axis=1), odh)
    folds = [compute_weights_reference(support, column, odh) for column in view.coefs.T]
    table = find_top_weights(view, top=10)
    features = list(zip(table.distance, table.kmer1, table.kmer2, strict=True))
    assert len(set(features)) == len(features) <= 10 + 2 * 7
    assert table.weight.tolist() == pytest.approx([mean[feature] for feature in features])
    assert table.weight.abs()[:10].tolist() == pytest.approx(sorted(map(abs, mean.values()))[::-1][:10])
    for d, listed in table.groupby("distance").weight:
        weights = [0, *(weight for feature, weight in mean.items() if feature[0] == d)]
        assert (min(0, *listed), max(0, *listed)) == pytest.approx((min(weights), max(weights)))
    assert table.distance.nunique() == 7
    shares = [np.mean([fold[feature] * mean[feature] > 0 for fold in folds]) for feature in features]
    assert table.fold_agreement.tolist() == pytest.approx(shares)


@pytest.mark.parametrize("k", [2, 4])
def test_groups_give_what_each_task_gives_alone(k):
    view = make_random_view(make_support_sequences(), OdhParams(k, 4), 7)
    groups = np.array([0, 3, 0, 3, 1, 0, 1])
    table = find_top_weights(view, 5, groups)
    assert table.group.unique().tolist() == [0, 1, 3]
    for group, rows in table.groupby("group"):
        alone = find_top_weights(view.take(np.flatnonzero(groups == group)), 5)
        pd.testing.assert_frame_equal(rows.drop(columns="group").reset_index(drop=True), alone)


def test_planted_pair_has_the_largest_weight():
    rng = np.random.default_rng(1)
    planted = [
        "".join(f"GAT{make_random_dna(rng, 9)}CCA{make_random_dna(rng, 25)}" for _ in range(10))
        for _ in range(20)
    ]
    support = Sequences.from_strings(planted + [make_random_dna(rng, 400) for _ in range(20)])
    table = find_top_weights(
        LinearView(OdhParams(3, 20), support, np.repeat([[1.0], [-1]], 20, 0), np.zeros(1))
    )
    assert table.loc[table.distance > 0].iloc[0].tolist()[:3] == [12, "GAT", "CCA"]


def test_a_model_without_weights_lists_none():
    table = find_top_weights(make_random_view(["NN"], OdhParams(), 2))
    assert table.empty
    assert make_top_stacks(table) == []


def test_stacks_and_their_motifs():
    rows = [(4, "AC", "GT", 3.0), (4, "AA", "GT", 1.0), (1, "TG", "GA", -2.0), (9, "CC", "CC", 0.5)]
    table = pd.DataFrame(rows, columns=["distance", "kmer1", "kmer2", "weight"])
    spaced, overlapping = make_top_stacks(table, 3)
    assert (spaced.distance, spaced.weight, overlapping.distance, overlapping.weight) == (4, 4, 1, -2)
    assert spaced.logo.tolist() == [[4, 0, 0, 0], [1, 3, 0, 0], [0, 0, 4, 0], [0, 0, 0, 4]]
    first = spaced.to_motif()
    second = overlapping.to_motif()
    assert (first.name, first.width, second.name) == ("d4_positive", 6, "d1_negative")
    assert first.probabilities[2:4] == pytest.approx(0.25)
    assert second.probabilities.argmax(axis=1).tolist() == [3, 2, 0]
    assert second.probabilities.min() > 0
    assert second.probabilities.sum(axis=1) == pytest.approx(1)


def test_stack_with_the_largest_weight_is_first():
    rows = [(3, "AC", "GT", 2.0), (3, "AA", "GT", 2.0), (7, "TG", "GA", 3.0)]
    table = pd.DataFrame(rows, columns=["distance", "kmer1", "kmer2", "weight"])
    assert [stack.distance for stack in make_top_stacks(table)] == [7, 3]
