"""Functions that are linear in one sequence's unit-length histogram."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Floats, Ints
from loopcast.kernels import blocks, dense_products, matching
from loopcast.kernels.blocks import EncodedBlock
from loopcast.kernels.dense import get_feature_count, iter_transient_blocks
from loopcast.kernels.kmer_buffer import KmerBuffer, compute_buffer_lengths
from loopcast.kernels.parallel import map_in_threads, resolve_thread_count, split_range
from loopcast.kernels.params import OdhParams
from loopcast.kernels.slabs import (
    Slab,
    SparseSlab,
    estimate_access_seconds,
    estimate_weight_seconds,
    get_slab_cell_count,
    iter_block_slabs,
    iter_dense_slabs,
    iter_forward_slabs,
    iter_sparse_slabs,
    split_column_groups,
)

_MAX_RESIDENT_BYTES = 400_000_000  # of weight tables, or of the support's blocks
_POSITIONS_PER_PASS = 8_000_000  # of queries, in one pass over the slabs
_LOOKUP_POSITIONS = 200_000  # of queries per pass over the tables, so that their k-mers stay in cache
_MIN_ROWS_PER_THREAD = 64


def _normalize_products(products: Floats, squares: Ints) -> Floats:
    return np.asarray(products / np.sqrt(np.where(squares > 0, squares, np.nan))[:, None])


@dataclass(frozen=True, eq=False)
class LinearView:
    """T functions, `f_t(x) = sum_j coefs[j, t] * cosine(support[j], x) + intercepts[t]`.

    Attributes
    ----------
    coefs : float64 array, shape (n_support, T)
    intercepts : float64 array, shape (T,)
    support_counts : the dense block of `support`, if `retain_counts` has made it
    """

    odh: OdhParams
    support: Sequences
    coefs: Floats
    intercepts: Floats
    support_counts: EncodedBlock | None = None

    def __post_init__(self) -> None:
        if self.coefs.shape != (len(self.support), len(self.intercepts)):
            raise ValueError(f"coefs has shape {self.coefs.shape}, which is not (support, intercepts)")

    @property
    def column_count(self) -> int:
        return len(self.intercepts)

    def take(self, columns: Ints | slice) -> LinearView:
        """Select `columns`, keeping only the support sequences with a nonzero coefficient in them."""
        if np.array_equal(np.arange(self.column_count)[columns], np.arange(self.column_count)):
            return self
        coefs = self.coefs[:, columns]
        used = np.flatnonzero(coefs.any(axis=1))
        return LinearView(self.odh, self.support.take(used), coefs[used], self.intercepts[columns])

    def retain_counts(self) -> LinearView:
        """Return a view that encodes its support once for all passes, if the counts are dense and fit."""
        byte_count = blocks.estimate_block_bytes(self.odh, self.support.lengths)
        if not blocks.is_dense(self.odh) or byte_count > _MAX_RESIDENT_BYTES:
            return self
        return replace(self, support_counts=blocks.encode_block(self.support, self.odh))

    def score(self, queries: Sequences, threads: int | None = None) -> Floats:
        """Evaluate every function on `queries`; shape (query_count, T), NaN for a query with no valid k-mer.

        The weight path or the kernel path is used, whichever is estimated to be faster; they agree to about
        1e-6. Their tables are cached for the next call if they fit in memory.
        """
        worker_count = resolve_thread_count(threads)
        if len(queries) == 0 or self.column_count == 0:
            return np.empty((len(queries), self.column_count))
        by_weights = self._estimate_weight_path_seconds(queries.lengths) < self._estimate_kernel_path_seconds(
            queries.lengths
        )
        score_queries = self._score_by_weights if by_weights else self._score_by_kernel
        return score_queries(queries, worker_count) + self.intercepts

    @cached_property
    def count_coefs(self) -> Floats:
        """The coefficients of the support's raw counts, shape (T, n_support)."""
        counts = self.support_counts
        squares = counts["squares"] if counts else blocks.compute_squared_norms(self.support, self.odh)
        return np.ascontiguousarray(self.coefs.T / np.sqrt(np.maximum(squares, 1)), np.float64)

    def iter_slabs(self) -> Iterator[Slab]:
        """Yield the support's counts per left k-mer, whose product with `count_coefs` is the weights."""
        if self.support_counts:
            return iter_block_slabs(self.support_counts, self.odh, range(4**self.odh.k))
        return (
            iter_dense_slabs(self.support, self.odh)
            if blocks.is_dense(self.odh)
            else iter_sparse_slabs(self._support_buffer)
        )

    @property
    def max_table_column_count(self) -> int:
        """The number of columns whose `tables` fit in memory."""
        return max(_MAX_RESIDENT_BYTES // (4 * get_feature_count(self.odh)), 1)

    @cached_property
    def tables(self) -> Array:
        """For K <= 3, every weight: float32, shape (T, features), ordered (left, distance, right)."""
        tables = np.empty((self.column_count, 4**self.odh.k, get_slab_cell_count(self.odh)), np.float32)
        for slab in self.iter_slabs():
            for columns in split_column_groups(self.odh, self.column_count):
                tables[columns, slab.left] = slab.compute_weights(self.count_coefs[columns])
        return tables.reshape(self.column_count, -1)

    @cached_property
    def _support_buffer(self) -> KmerBuffer:
        return KmerBuffer(self.support, self.odh)

    @cached_property
    def _table_build_seconds(self) -> float:
        return estimate_weight_seconds(self.odh, self.support.lengths, self.coefs.T)

    def _estimate_weight_path_seconds(self, lengths: Ints) -> float:
        if blocks.is_dense(self.odh):
            build_seconds = 0.0 if "tables" in vars(self) else self._table_build_seconds
            return build_seconds + 2e-11 * len(lengths) * self.column_count * get_feature_count(self.odh)
        position_count = float(compute_buffer_lengths(self.odh, lengths).sum())
        lookups = position_count * (self.odh.distance + 1) * self.column_count
        pass_count = -(-position_count // _POSITIONS_PER_PASS)
        lookup_seconds = estimate_access_seconds(self.odh) * lookups / self.odh.strand_count
        return self._table_build_seconds * pass_count + lookup_seconds

    def _estimate_kernel_path_seconds(self, lengths: Ints) -> float:
        return blocks.estimate_gram_seconds(self.odh, lengths, self.support.lengths)

    def _score_by_weights(self, queries: Sequences, worker_count: int) -> Floats:
        mean_buffer_length = compute_buffer_lengths(self.odh, queries.lengths).mean()
        if not blocks.is_dense(self.odh):
            self.count_coefs, self._support_buffer.kmer_index  # noqa: B018 (cached before the threads start)
            parts = _split_queries(queries, int(_POSITIONS_PER_PASS / mean_buffer_length) + 1, worker_count)
            return np.concatenate(map_in_threads(self._score_by_slabs, parts, worker_count))
        if _is_lookup_faster(self.odh, queries.lengths, self.column_count):
            score_part = _score_by_lookup
            parts = _split_queries(queries, int(_LOOKUP_POSITIONS / mean_buffer_length) + 1, worker_count)
        else:
            score_part = _score_by_dense_counts
            parts = _split_queries(queries, len(queries), worker_count)
        scores = []
        for columns in split_range(self.column_count, self.max_table_column_count):
            score_columns = partial(score_part, self.odh, self.take(columns).tables)
            scores.append(np.concatenate(map_in_threads(score_columns, parts, worker_count)))
        return np.hstack(scores)

    def _score_by_slabs(self, queries: Sequences) -> Floats:
        weights = np.zeros(get_slab_cell_count(self.odh))
        products = np.zeros((self.column_count, len(queries)))
        for slab in iter_forward_slabs(queries, self.odh):
            support = SparseSlab(self._support_buffer, slab.left)
            for coefs, column_products in zip(self.count_coefs, products, strict=True):
                support.add_weights(coefs, weights)
                slab.add_products(weights, column_products)
                support.clear_weights(weights)
        return _normalize_forward_products(self.odh, queries, products)

    def _encode_support(self) -> Iterator[tuple[slice, EncodedBlock]]:
        for rows in split_range(
            len(self.support), blocks.choose_block_row_count(self.odh, self.support.lengths)
        ):
            yield rows, blocks.encode_block(self.support.take(rows), self.odh)

    @cached_property
    def _resident_blocks(self) -> list[tuple[slice, EncodedBlock]]:
        fits_in_memory = blocks.estimate_block_bytes(self.odh, self.support.lengths) <= _MAX_RESIDENT_BYTES
        return list(self._encode_support()) if fits_in_memory else []

    def _score_by_kernel(self, queries: Sequences, worker_count: int) -> Floats:
        resident_blocks = self._resident_blocks

        def score(part: Sequences) -> Floats:
            block = blocks.encode_block(part, self.odh)
            scores = np.zeros((len(part), self.column_count))
            for rows, support in resident_blocks or self._encode_support():
                scores += blocks.compute_cosine_matrix(block, support, self.odh) @ self.coefs[rows]
            scores[block["squares"] == 0] = np.nan
            return scores

        parts = _split_queries(
            queries, blocks.choose_block_row_count(self.odh, queries.lengths), worker_count
        )
        return np.concatenate(map_in_threads(score, parts, worker_count))


def _split_queries(queries: Sequences, max_row_count: int, worker_count: int) -> list[Sequences]:
    """Split `queries` evenly into a multiple of `worker_count` parts of at most `max_row_count` rows."""
    count = -(-len(queries) // (max_row_count * worker_count)) * worker_count
    rows = min(max(-(-len(queries) // count), _MIN_ROWS_PER_THREAD), max_row_count)
    return [queries.take(part) for part in split_range(len(queries), rows)]


def _is_lookup_faster(odh: OdhParams, lengths: Ints, column_count: int) -> bool:
    """Test whether looking up each k-mer pair's weight is faster than multiplying dense counts."""
    if odh.k < matching.MIN_K:
        return False
    lookup_seconds = 4e-10 * lengths.sum() * (odh.distance + 1) * column_count
    product_seconds = 3e-11 * len(lengths) * get_feature_count(odh) * column_count
    dense_seconds = blocks.estimate_encode_seconds(odh, lengths) + product_seconds
    return bool(lookup_seconds + blocks.estimate_sparse_norm_seconds(odh, lengths) < dense_seconds)


def _normalize_forward_products(odh: OdhParams, queries: Sequences, products: Floats) -> Floats:
    """Convert products with forward-strand counts, shape (T, query_count), to scores without intercepts."""
    squares = matching.compute_squared_norms(KmerBuffer(queries, odh))
    return _normalize_products(odh.strand_count * products.T, squares)


def _score_by_lookup(odh: OdhParams, tables: Array, queries: Sequences) -> Floats:
    products = np.zeros((len(tables), len(queries)))
    for slab in iter_forward_slabs(queries, odh):
        for table, column_products in zip(tables, products, strict=True):
            slab.add_products(table.reshape(4**odh.k, -1)[slab.left], column_products)
    return _normalize_forward_products(odh, queries, products)


def _score_by_dense_counts(odh: OdhParams, tables: Array, queries: Sequences) -> Floats:
    parts = iter_transient_blocks(queries, odh)
    return np.concatenate(
        [
            _normalize_products(dense_products.multiply_weight_tables(block, tables), block["squares"])
            for block in parts
        ]
    )
