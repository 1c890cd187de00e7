import numpy as np

from loopcast.core.sequences import Sequences, to_codes
from loopcast.core.state import FeatureCache
from loopcast.features.kmers import extract_kmer_codes
from loopcast.features.word2vec import (
    MAX_SENTENCE_LENGTH,
    MAX_WORD_COUNT,
    WORDS_PER_SEQUENCE,
    Word2Vec,
    sample_training_sentences,
)

rng = np.random.default_rng(0)


def fit_vector_table(texts, k=3, epochs=1, seed=0):
    sequences = Sequences.from_strings(texts)
    return Word2Vec(k, epochs, seed).fit(sequences, np.arange(len(texts)), FeatureCache()).table


def test_short_sequences_are_read_whole():
    sequences = Sequences.from_codes([rng.integers(0, 4, n, np.uint8) for n in (506, 506, 1_500, 3)])
    text = np.concatenate(sample_training_sentences(sequences, 6, MAX_WORD_COUNT, rng))
    assert sorted(text) == sorted(np.concatenate([extract_kmer_codes(codes, 6) for codes in sequences]))


def test_long_sequences_are_sampled_along_their_whole_length():
    sequences = Sequences.from_codes([to_codes("A" * 12_000 + "C" * 13_000)] * 40)
    text = sample_training_sentences(sequences, 2, MAX_WORD_COUNT, rng)
    assert max(map(len, text)) == MAX_SENTENCE_LENGTH
    assert 0 <= sum(map(len, text)) - 40 * WORDS_PER_SEQUENCE < MAX_SENTENCE_LENGTH
    assert 0.25 < np.mean(np.concatenate(text) == 0) < 0.75


def test_only_a_single_epoch_is_limited_to_a_sample():
    sequences = Sequences.from_codes(list(rng.integers(0, 4, (2_000, 505), np.uint8)))
    single_epoch, full = (
        sample_training_sentences(sequences, 6, Word2Vec(6, epochs, 0).max_word_count, rng)
        for epochs in (1, 2)
    )
    assert (len(single_epoch), len(full)) == (1_049, 2_000)


def test_vectors_follow_the_seed_and_the_epochs():
    texts = ["".join(rng.choice(list("ACGT"), 300)) for _ in range(10)]
    np.testing.assert_array_equal(fit_vector_table(texts), fit_vector_table(texts))
    assert not np.allclose(fit_vector_table(texts), fit_vector_table(texts, seed=1))
    assert not np.allclose(fit_vector_table(texts), fit_vector_table(texts, epochs=2))


def test_unseen_words_get_the_mean_vector_and_no_words_is_no_error():
    vectors = fit_vector_table(["AAAC"], k=1)
    np.testing.assert_allclose(vectors[2], 0.75 * vectors[0] + 0.25 * vectors[1], atol=1e-7)
    assert not fit_vector_table(["NNNN", "AC"]).any()
