"""Simulated contact counts, and their files."""

import cooler
import numpy as np
import pandas as pd

from support.genomes import MemoryGenome

SIZE = 10_000


def make_blank_genome(**lengths):
    """A genome of which only the lengths matter."""
    return MemoryGenome({name: np.broadcast_to(np.uint8(0), length) for name, length in lengths.items()})


def simulate_map(n=120, seed=0, peaks=(), depth=600):
    """A symmetric matrix of counts that fall with distance, and the weights that balance it."""
    rng = np.random.default_rng(seed)
    bias = np.random.default_rng(0).uniform(0.7, 1.4, n)
    mean = depth / (1 + abs(np.subtract.outer(range(n), range(n)))) * np.outer(bias, bias)
    for i, j in peaks:
        mean[min(i, j), max(i, j)] *= 7
    upper = np.triu(rng.poisson(mean))
    return upper + np.triu(upper, 1).T, 1 / bias


def to_triplets(matrix):
    i, j = np.nonzero(np.triu(matrix))
    return pd.DataFrame({"bin1_id": i, "bin2_id": j, "count": matrix[i, j]})


def write_cool(path, matrix, size=SIZE, chroms=("chr1",), mode="w", **columns):
    """The bins are shared equally between `chroms`."""
    bins = cooler.binnify(pd.Series(len(matrix) // len(chroms) * size, chroms), size).assign(**columns)
    cooler.create_cooler(str(path), bins, to_triplets(matrix), mode=mode)
    return str(path)


def write_rows(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return str(path)


def write_rao(path, matrix, size=SIZE):
    return write_rows(path, to_triplets(matrix).to_numpy() * [size, size, 1])


def to_dense(contacts, chrom):
    matrix = np.zeros((contacts.count_bins(chrom),) * 2)
    for i, j, count in contacts.iter_pixels(chrom):
        matrix[i, j] = matrix[j, i] = count
    return matrix


def count_notes(notes, words):
    """The total count of the notes that hold some words."""
    return sum(count for reason, count in notes if words in reason)
