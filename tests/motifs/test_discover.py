import numpy as np
import pytest

from loopcast.core.composition import compute_gc_content
from loopcast.core.sequences import Sequences, reverse_complement, to_codes, to_text
from loopcast.motifs.background import mask_repeats, shuffle_sequences
from loopcast.motifs.discover import discover_motifs
from support.planted_loops import CONSENSUS, make_planted_loops


def make_random_sequences(seed, count, length, p=None):
    return Sequences.from_codes(np.random.default_rng(seed).choice(4, (count, length), p=p).astype(np.uint8))


def test_only_the_planted_motif_is_found_and_the_input_is_unchanged():
    genome, _, peaks = make_planted_loops()
    anchors = genome.read_sequences(peaks)
    original_codes = anchors.codes.copy()
    (motif,) = discover_motifs(anchors, make_random_sequences(0, len(anchors), 200))
    assert motif.name in (CONSENSUS, to_text(reverse_complement(to_codes(CONSENSUS))))
    assert motif.probabilities.sum(axis=1) == pytest.approx(1) and motif.probabilities.min() > 0
    assert np.array_equal(anchors.codes, original_codes)


def test_a_second_motif_is_found_after_the_first():
    anchors = make_random_sequences(0, 400, 150)
    for row, codes in enumerate(anchors):
        codes[20:34] = to_codes(CONSENSUS)
        if row % 2:
            codes[90:100] = to_codes("ATGACGTCAT")
    assert "ATGACGTCAT" in discover_motifs(anchors, make_random_sequences(1, 400, 150))[1].name


@pytest.mark.parametrize("texts", [["ACGT"], ["N" * 50] * 4, ["", "ACGTTGCA" * 5]])
def test_degenerate_input_gives_a_finite_motif(texts):
    anchors = mask_repeats(Sequences.from_strings(texts))
    (motif,) = discover_motifs(anchors, shuffle_sequences(anchors, np.random.default_rng(0)))
    assert np.isfinite(motif.probabilities).all()


def test_shuffling_keeps_composition_and_simple_repeats_but_not_the_sequence():
    original = Sequences.concatenate(
        [make_random_sequences(0, 1, 600, [0.1, 0.4, 0.4, 0.1]), Sequences.from_strings(["AAC" * 200])]
    )
    shuffled = shuffle_sequences(original, np.random.default_rng(0))
    assert compute_gc_content(shuffled) == pytest.approx(compute_gc_content(original), abs=0.06)
    assert "AAC" * 190 in to_text(shuffled[1])
    assert to_text(shuffled[0])[100:140] not in to_text(original[0])


def test_later_copies_of_a_repeat_are_masked():
    sequences = make_random_sequences(0, 3, 500)
    sequences[1][20:60] = sequences[0][300:340]
    first, second, third = map(to_text, mask_repeats(sequences))
    assert "N" not in first + third + second[170:] and second.startswith("N" * 160)
