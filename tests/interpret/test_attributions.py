import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.sequences import Sequences, to_codes
from loopcast.interpret.attributions import compute_attributions
from loopcast.kernels.params import OdhParams
from support.odh import (
    compute_weights_reference,
    count_features_reference,
    dna,
    make_odh_strategy,
    make_random_dna,
    make_random_view,
    reverse_complement,
)


def compute_attributions_reference(text, weights, odh):
    shares = np.zeros(len(text))
    k = odh.k
    for strand, target in [(text.upper(), shares), (reverse_complement(text), shares[::-1])]:
        for p in range(len(text)):
            for d in range(odh.distance + 1):
                share = weights[d, strand[p : p + k], strand[p + d : p + d + k]] / (2 * k)
                target[p : p + k] += share
                target[p + d : p + d + k] += share
        if odh.strand == "forward":
            break
    return shares / math.sqrt(sum(n * n for n in count_features_reference(text, odh).values()))


@pytest.mark.parametrize("k", range(1, 7))
@settings(max_examples=10)
@given(st.data(), dna)
def test_shares_follow_the_definition_and_sum_to_the_score(k, data, text):
    odh = data.draw(make_odh_strategy(k))
    text = text + "GATTACA"
    support = [text[3:], text[::-1], "GATTACA" * 4, make_random_dna(np.random.default_rng(0), 90)]
    view = make_random_view(support, odh, 1, seed=1)
    shares = compute_attributions(view, to_codes(text))
    assert shares == pytest.approx(
        compute_attributions_reference(text, compute_weights_reference(support, view.coefs[:, 0], odh), odh)
    )
    score = view.score(Sequences.from_strings([text]))[0, 0]
    assert shares.sum() + view.intercepts[0] == pytest.approx(score, abs=1e-6)


def test_a_sequence_without_a_score_has_no_shares():
    assert (
        np.isnan(compute_attributions(make_random_view(["ACGT"], OdhParams(), 1), to_codes("ACNGT"))).tolist()
        == [True] * 5
    )


def test_one_column_at_a_time():
    with pytest.raises(ValueError, match="one column"):
        compute_attributions(make_random_view(["ACGT"], OdhParams(), 2), to_codes("ACGT"))
