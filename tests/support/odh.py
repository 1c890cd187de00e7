"""ODH by its definition, on strings, sharing no code with the package."""

import math
from collections import Counter

import numpy as np
from hypothesis import strategies as st

from loopcast.core.sequences import Sequences
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams

_pieces = st.one_of(
    st.text("ACGT", max_size=40),
    st.text("ACGTacgtNnR", max_size=12),
    st.builds(lambda unit, times: unit * times, st.text("ACGTN", min_size=1, max_size=3), st.integers(1, 30)),
)
dna = st.lists(_pieces, max_size=4).map("".join)
strands = st.sampled_from(["forward", "both"])


def make_odh_strategy(k, distances=(0, 1, 5, 8, 20)):
    return st.builds(OdhParams, st.just(k), st.sampled_from(distances), strands)


def make_random_dna(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


def reverse_complement(text):
    return text.upper()[::-1].translate(str.maketrans("ACGT", "TGCA"))


def count_features_reference(text, odh):
    """A Counter of (distance, left k-mer, right k-mer)."""
    counts = Counter()
    for strand in [text.upper()] + [reverse_complement(text)] * (odh.strand == "both"):
        words = [strand[i : i + odh.k] for i in range(len(strand) - odh.k + 1)]
        words = [word if set(word) <= set("ACGT") else None for word in words]
        for d in range(odh.distance + 1):
            counts.update((d, a, b) for a, b in zip(words, words[d:], strict=False) if a and b)
    return counts


def _dot(x, y):
    return sum(x[feature] * y[feature] for feature in x.keys() & y.keys())


def compute_kernel_reference(texts, others, odh):
    counts = {text: count_features_reference(text, odh) for text in {*texts, *others}}
    return [[_dot(counts[x], counts[y]) for y in others] for x in texts]


def compute_weights_reference(support, coefs, odh):
    """The weight of each feature that some support sequence has, for one column of coefficients."""
    weights = Counter()
    for text, coef in zip(support, coefs, strict=True):
        counts = count_features_reference(text, odh)
        norm = math.sqrt(_dot(counts, counts))
        weights.update({feature: coef * count / norm for feature, count in counts.items()})
    return weights


def compute_scores_reference(support, coefs, intercepts, queries, odh):
    weights = [compute_weights_reference(support, column, odh) for column in np.transpose(coefs)]
    scores = np.full((len(queries), len(weights)), np.nan)
    for row, text in enumerate(queries):
        if counts := count_features_reference(text, odh):
            scores[row] = np.array([_dot(counts, w) for w in weights]) / math.sqrt(_dot(counts, counts))
    return scores + intercepts


def make_random_view(support, odh, n_columns, seed=0):
    """A view with random coefficients, a third of them 0."""
    rng = np.random.default_rng(seed)
    coefs = rng.normal(size=(len(support), n_columns)) * (rng.random((len(support), n_columns)) > 1 / 3)
    return LinearView(odh, Sequences.from_strings(support), coefs, rng.normal(size=n_columns))
