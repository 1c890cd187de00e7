"""Oligomer distance histograms and their kernel, for strings and for files."""

from __future__ import annotations  # so that inspect.signature needs no names imported only for types

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.resources import get_usable_memory_bytes
from loopcast.core.sequences import Sequences
from loopcast.core.types import Array
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.params import OdhParams, Strand

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def to_sequences(seqs: Iterable[str]) -> Sequences:
    """Encode an iterable of DNA strings. A single string, or any other item type, raises `InputError`."""
    texts = None if isinstance(seqs, str | bytes) else list(seqs)
    if texts is None or not all(isinstance(text, str) for text in texts):
        raise InputError("Sequences are a list of strings, such as ['ACGT...', 'TTGA...'].")
    return Sequences.from_strings(texts)


def odh_kernel(
    seqs: Iterable[str],
    others: Iterable[str] | None = None,
    k: int = 3,
    odh_distance: int = 100,
    normalize: bool = True,
    strand: Strand = "forward",
    threads: int | None = None,
) -> Array:
    """Compute the ODH kernel between two collections of DNA strings.

    Parameters
    ----------
    seqs, others : the strings of the rows and of the columns; `others` defaults to `seqs`
    k : the k-mer length, 1 to 6
    odh_distance : the maximum distance between two k-mers' starts, in bp
    normalize : return cosines, or else exact int64 dot products
    strand : "forward", or "both" to add the counts of the reverse complement
    threads : the thread count; by default, all usable CPUs

    Returns
    -------
    array, shape (len(seqs), len(others)); 0 for a sequence with no valid k-mer
    """
    odh = OdhParams(k, odh_distance, strand)
    columns = None if others is None else to_sequences(others)
    return _compute_kernel_within_memory(to_sequences(seqs), columns, odh, normalize, threads)


def odh_features(
    seqs: Iterable[str], k: int = 3, odh_distance: int = 100, strand: Strand = "forward"
) -> csr_array:
    """Count the ODH features of DNA strings. The parameters are those of `odh_kernel`.

    Returns
    -------
    csr_array, shape (len(seqs), (odh_distance + 1) * 16**k); the k-mers a and b at distance d are column
    `(d * 4**k + a) * 4**k + b`
    """
    from loopcast.kernels.counts import count_sparse_features

    return count_sparse_features(to_sequences(seqs), OdhParams(k, odh_distance, strand))


def write_kernel(
    out: str,
    odh: OdhParams,
    notes: Notes,
    *,
    fasta: str | None,
    genome: Sequence[str],
    regions: str | None,
    normalize: bool,
    threads: int | None,
) -> int:
    """Write the kernel of a file's sequences to `out` as .npy, in file order, and return their count.

    The sequences are either the records of `fasta`, or the BED `regions` of `genome`. `normalize` and
    `threads` are as in `odh_kernel`.
    """
    from loopcast.core.composition import has_kmer
    from loopcast.formats.files import create_file
    from loopcast.formats.genome import open_genome
    from loopcast.formats.partner_files import read_partners

    if bool(fasta) == bool(regions) or bool(genome) != bool(regions):
        raise InputError("Give either --fasta, or --genome with --regions.")
    if not out.lower().endswith(".npy"):
        raise InputError(f"A kernel is a NumPy matrix, so {out} should end in .npy.")
    partners = read_partners(fasta or regions or "", open_genome(genome, notes) if genome else None, notes)
    empty = Sequences.from_strings([""])
    rows = np.full(len(partners.table), len(partners.sequences))  # a row that is not on the genome is empty
    rows[partners.rows] = np.arange(len(partners.rows))
    sequences = Sequences.concatenate([partners.sequences, empty]).take(rows)
    notes.add("sequences hold no whole k-mer: their rows are 0", (~has_kmer(sequences, odh.k)).sum())
    matrix = _compute_kernel_within_memory(sequences, None, odh, normalize, threads)
    with create_file(out) as stream:
        np.save(stream, matrix)
    return len(sequences)


def _compute_kernel_within_memory(
    rows: Sequences, columns: Sequences | None, odh: OdhParams, normalize: bool, threads: int | None
) -> Array:
    shape = len(rows), len(rows if columns is None else columns)
    if 8 * shape[0] * shape[1] > get_usable_memory_bytes():
        raise InputError(
            f"A kernel of {shape[0]:,} by {shape[1]:,} takes {8e-9 * shape[0] * shape[1]:,.0f} GB, and "
            f"{get_usable_memory_bytes() / 1e9:,.0f} GB is allotted. Use fewer sequences."
        )
    return compute_kernel(rows, columns, odh, normalize=normalize, threads=threads)
