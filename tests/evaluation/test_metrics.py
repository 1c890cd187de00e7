import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from loopcast.evaluation.metrics import compute_auc, compute_average_precision
from loopcast.evaluation.resampling import bootstrap_aucs, compute_shifted_aucs

TIED_SAMPLES = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6)), max_size=30).map(
    lambda rows: np.array([*rows, (0, 3), (1, 3)], float).T
)


@given(TIED_SAMPLES)
def test_metrics_equal_scikit_learns(columns):
    label, score = columns
    assert compute_auc(label, score) == pytest.approx(roc_auc_score(label, score))
    assert compute_average_precision(label, score) == pytest.approx(average_precision_score(label, score))


def test_one_class_has_no_auc():
    assert np.isnan(compute_auc(np.ones(4), np.arange(4.0)))


@given(TIED_SAMPLES, st.lists(st.integers(1, 3), min_size=3, max_size=3))
def test_a_bootstrap_draw_is_the_auc_of_the_copied_blocks(columns, copies):
    label, score = columns
    block = np.arange(len(label)) * 3 // len(label)
    replicates = bootstrap_aucs(
        score[None], label == 1, [np.arange(len(label))], block, np.array([copies], float)
    )
    assert replicates[0, 0] == pytest.approx(
        roc_auc_score(label, score, sample_weight=np.array(copies)[block])
    )


@given(TIED_SAMPLES, st.floats(0, 0.99))
def test_a_shift_is_the_auc_of_rolled_scores(columns, shift_fraction):
    label, score = columns
    expected = roc_auc_score(label, np.roll(score, -int(shift_fraction * len(score))))
    assert compute_shifted_aucs(score[None].copy(), label == 1, np.array([shift_fraction]))[
        0, 0
    ] == pytest.approx(expected)
