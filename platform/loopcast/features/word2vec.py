"""Mean word vectors, learned by gensim's CBOW from overlapping k-mers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loopcast.core.intervals import expand_ranges
from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints
from loopcast.features.kmers import compute_mean_vectors, extract_kmer_codes

DIMENSIONS = 100
WINDOW = 20
MAX_SENTENCE_LENGTH = 1_000  # words at most; gensim would ignore all past 10,000
WORDS_PER_SEQUENCE = 1_000  # on average, in the training text
MAX_WORD_COUNT = 8_000_000
# at which learning starts: gensim's own, and that of a single epoch
LEARNING_RATE = 0.025
SINGLE_EPOCH_LEARNING_RATE = 0.2
SINGLE_EPOCH_WORDS_PER_KMER = 128  # in a single epoch's text, for each possible word of six bases or more


@dataclass(frozen=True)
class WordVectors:
    """Encodes a sequence as the mean of its k-mers' vectors."""

    k: int
    table: Floats  # shape (4**k, DIMENSIONS)

    @property
    def names(self) -> Sequence[str]:
        return [f"dimension{i + 1}" for i in range(DIMENSIONS)]

    def encode_rows(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> Floats:
        return compute_mean_vectors(sequences.take(rows), self.k, self.table)

    def to_state(self) -> State:
        return {"table": self.table}


def sample_training_sentences(
    sequences: Sequences, k: int, max_word_count: int, rng: np.random.Generator
) -> list[Ints]:
    """Split sequences into sentences of k-mer codes, and sample them in random order.

    Sampling stops at `max_word_count` words, or at WORDS_PER_SEQUENCE for each sequence if that is fewer.
    """
    sentence_counts = -(-(sequences.lengths - k + 1) // MAX_SENTENCE_LENGTH)
    rows, sentence_indices = expand_ranges(np.zeros_like(sentence_counts), sentence_counts)
    sentences = []
    remaining_word_count = min(WORDS_PER_SEQUENCE * len(sequences), max_word_count)
    for i in rng.permutation(len(rows)):
        start = sentence_indices[i] * MAX_SENTENCE_LENGTH
        sentences.append(
            extract_kmer_codes(sequences[rows[i]][start : start + MAX_SENTENCE_LENGTH + k - 1], k)
        )
        remaining_word_count -= len(sentences[-1])
        if remaining_word_count <= 0:
            break
    return sentences


@dataclass(frozen=True)
class _Corpus:
    """An iterable of sentences for gensim. Lists are built lazily, because they use more memory."""

    text: list[Ints]

    def __iter__(self) -> Iterator[list[int]]:
        return (sentence.tolist() for sentence in self.text)


@dataclass(frozen=True)
class Word2Vec:
    """Trains CBOW vectors of k-mers for `epochs` passes."""

    k: int
    epochs: int
    seed: int

    @property
    def max_word_count(self) -> int:
        return (
            min(SINGLE_EPOCH_WORDS_PER_KMER << 2 * max(self.k, 6), MAX_WORD_COUNT)
            if self.epochs == 1
            else MAX_WORD_COUNT
        )

    def fit(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> WordVectors:
        """Train on `rows` of `sequences`. A k-mer absent from the corpus gets the corpus's mean vector.

        A single epoch uses a higher learning rate on a sample of the corpus.
        """
        from gensim import models

        rng = np.random.default_rng(self.seed)
        text = sample_training_sentences(sequences.take(rows), self.k, self.max_word_count, rng)
        learning_rate = SINGLE_EPOCH_LEARNING_RATE if self.epochs == 1 else LEARNING_RATE
        counts = np.bincount(np.concatenate([np.empty(0, np.uint16), *text]), minlength=4**self.k)
        seen = np.flatnonzero(counts)
        table = np.zeros((4**self.k, DIMENSIONS), np.float32)
        if len(seen):
            model = models.Word2Vec(
                vector_size=DIMENSIONS,
                window=WINDOW,
                alpha=learning_rate,
                min_count=1,
                workers=1,
                seed=int(rng.integers(2**31)),
            )
            model.build_vocab_from_freq(dict(zip(seen.tolist(), counts[seen].tolist(), strict=True)))
            model.train(_Corpus(text), total_words=int(counts.sum()), epochs=self.epochs)
            table[model.wv.index_to_key] = model.wv.vectors
            table[counts == 0] = counts @ table / counts.sum()
        return WordVectors(self.k, table)

    def load(self, state: State, sequence_loader: SequenceLoader) -> WordVectors:
        return WordVectors(self.k, np.ascontiguousarray(state["table"], np.float32))
