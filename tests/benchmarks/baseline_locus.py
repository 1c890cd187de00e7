"""Samarth's experiment as a plain script: `baseline_locus.py GENOME SAMPLES.tsv` prints mean test AUCs.

SAMPLES.tsv has a row for each sample: its task, regions and label, and its outer fold under each split.
"""

import sys

import numpy as np
import pandas as pd
import pysam
from scipy.sparse import csr_matrix
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

DISTANCE = 100
FOLDS = 5
COSTS = np.logspace(-3, 3, 7)
CODES = np.full(256, -(10**6), np.int64)
CODES[list(b"ACGT")] = range(4)


def compute_kmer_codes(text, k):
    """Each k-mer's code. One that holds an N is so far below 0 that its pairs are too."""
    bases = CODES[np.frombuffer(text.upper().encode(), np.uint8)]
    codes = np.convolve(bases, 4 ** np.arange(k), "valid")
    return np.where(codes < 0, -(16**k), codes).astype(np.int32)


def compute_cosines(texts, k):
    kmers = [compute_kmer_codes(text, k) for text in texts]
    total = np.zeros((len(texts), len(texts)))
    for d in range(DISTANCE + 1):
        pairs = [x[: max(len(x) - d, 0)] * 4**k + x[d:] for x in kmers]
        pairs = [codes[codes >= 0] for codes in pairs]
        if k <= 3:
            counts = np.array([np.bincount(codes, minlength=16**k) for codes in pairs], np.float32)
            total += counts @ counts.T
        else:
            edges = np.cumsum([0, *map(len, pairs)])
            entries = np.ones(edges[-1], np.int32), np.concatenate([np.sort(x) for x in pairs]), edges
            counts = csr_matrix(entries, shape=(len(texts), 16**k))
            counts.sum_duplicates()
            total += (counts @ counts.T).toarray()
    return total / np.sqrt(np.outer(total.diagonal(), total.diagonal()))


def make_inner_folds(train, split):
    if split == "random":
        return StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    # Stretches of each chromosome, with equal numbers of positives.
    positives = train.groupby(["chrom2", "start2"])["label"].sum()
    before = (positives.groupby("chrom2").cumsum() - positives) / positives.groupby("chrom2").sum()
    fold = (before * FOLDS).astype(int).clip(upper=FOLDS - 1)
    fold = fold[pd.MultiIndex.from_frame(train[["chrom2", "start2"]])].to_numpy()
    usable = [f for f in range(FOLDS) if train["label"][fold == f].nunique() == 2]
    return [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in usable]


def compute_held_out_scores(samples, matrix, split):
    scores = pd.Series(np.nan, samples.index)
    for fold in range(FOLDS):
        test = (samples[split] == fold).to_numpy()
        if test.any():
            svm = SVC(kernel="precomputed", class_weight="balanced")
            train = samples[~test]
            search = GridSearchCV(svm, {"C": COSTS}, scoring="roc_auc", cv=make_inner_folds(train, split))
            search.fit(matrix[np.ix_(~test, ~test)], train["label"])
            scores[test] = search.decision_function(matrix[np.ix_(test, ~test)])
    return scores


def compute_mean_auc(samples, scores, split):
    folds = samples.assign(score=scores).groupby(["task", split]).filter(lambda x: x["label"].nunique() == 2)
    aucs = folds.groupby(["task", split]).apply(lambda x: roc_auc_score(x["label"], x["score"]))
    return aucs.groupby("task").mean().mean()


def main(genome, table):
    samples = pd.read_table(table)
    sides = [pd.MultiIndex.from_frame(samples[[f"chrom{i}", f"start{i}", f"end{i}"]]) for i in (1, 2)]
    regions = sides[0].append(sides[1]).unique()
    locus, partner = map(regions.get_indexer, sides)
    with pysam.FastaFile(genome) as fasta:
        texts = [fasta.fetch(*region) for region in regions]
    for k in (3, 5):
        kernel = compute_cosines(texts, k)
        single = kernel[np.ix_(partner, partner)]
        for split in ("blocked", "random"):
            tasks = samples.groupby("task").indices.values()
            scores = pd.concat(
                compute_held_out_scores(samples.iloc[x], single[np.ix_(x, x)], split) for x in tasks
            )
            print(f"odh{k}-svm", split, compute_mean_auc(samples, scores, split))
            scores = compute_held_out_scores(samples, single * kernel[np.ix_(locus, locus)], split)
            print(f"odh{k}-mtl", split, compute_mean_auc(samples, scores, split))


if __name__ == "__main__":
    main(*sys.argv[1:])
