import pickle

import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.labels.counts.source import CountRules, open_counts
from support.contacts import count_notes, make_blank_genome

WIDTH = 5000


def simulate_matrix(seed, noise="gamma", peak_fraction=0.015, chroms=1, n=70):
    """A forward-by-reverse matrix, and the planted (reverse start, forward start) on chr1."""
    layout_rng = np.random.default_rng(0)
    rng = np.random.default_rng(seed)
    chrom = np.repeat(np.arange(chroms), n)
    forward = np.tile(np.cumsum(layout_rng.integers(2, 5, n)) * 2 * WIDTH, chroms)
    cis = np.equal.outer(chrom, chrom)
    reverse = forward + WIDTH
    planted = cis & (layout_rng.random(cis.shape) < peak_fraction)
    mean = np.where(cis, 40 * (abs(np.subtract.outer(forward, reverse)) / 1e6) ** -0.8, 10) * (
        1 + 7 * planted
    )
    if chroms > 1:  # detection bias, which only trans counts can tell from contact
        mean *= np.outer(*layout_rng.lognormal(0, 0.7, (2, len(chrom))))
    mean *= rng.gamma(4, 0.25, cis.shape) if noise == "gamma" else rng.lognormal(0, 0.4, cis.shape)
    labels = [
        [f"p_{orientation}_{s}|hg19|{c + 1}:{s + 1}-{s + WIDTH}" for c, s in zip(chrom, starts, strict=True)]
        for orientation, starts in (("FOR", forward), ("REV", reverse))
    ]
    return pd.DataFrame(rng.poisson(mean), *labels), {
        (reverse[j], forward[i]) for i, j in np.argwhere(planted[:n, :n])
    }


def open_matrices(tmp_path, *matrices, genome=None, loci=None, candidates=None, **rules):
    paths = [str(tmp_path / f"{number}.matrix") for number in range(len(matrices))]
    for path, matrix in zip(paths, matrices, strict=True):
        matrix.to_csv(path, sep="\t")
    counts = open_counts(paths, genome, Notes(), rules=CountRules(**rules), loci=loci, candidates=candidates)
    return pickle.loads(pickle.dumps(counts))


def get_peaks(samples):
    return set(samples.loc[samples["label"] == 1, ["start1", "start2"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(("noise", "chroms"), [("gamma", 1), ("lognormal", 1), ("gamma", 2)])
def test_fdr_is_controlled_and_planted_peaks_are_recovered(tmp_path, noise, chroms):
    false_discovery_rates = []
    recalls = []
    for seed in range(4):
        matrix, planted = simulate_matrix(seed, noise, chroms=chroms)
        called = get_peaks(open_matrices(tmp_path, matrix).label("1", Notes()))
        false_discovery_rates.append(len(called - planted) / len(called))
        recalls.append(len(called & planted) / len(planted))
    assert np.mean(false_discovery_rates) <= 0.1
    assert np.mean(recalls) > 0.6


def test_the_papers_z_is_that_of_the_counts(tmp_path):
    matrix, planted = simulate_matrix(0)
    samples = open_matrices(tmp_path, matrix, labels="paper").label_all_candidates("1", Notes())
    assert np.array_equal(samples["z"] > 0, samples["oe"] > 1)
    assert len(get_peaks(samples) & planted) > len(planted) / 2


def test_a_transpose_gives_the_same_labels(tmp_path):
    matrix, _ = simulate_matrix(0)
    assert (
        open_matrices(tmp_path, matrix)
        .label("1", Notes())
        .equals(open_matrices(tmp_path, matrix.T).label("1", Notes()))
    )


def test_outlier_primers_and_missing_cells_are_no_negatives(tmp_path):
    matrix = simulate_matrix(0)[0].astype(float)
    matrix.iloc[3] = 0
    matrix.iloc[9, 9] = np.nan
    matrix.iloc[5] *= 100
    notes = Notes()
    assert len(open_matrices(tmp_path, matrix).label_all_candidates("1", notes)) == 68 * 70 - 1
    assert count_notes(notes, "outlier") == 2


def test_the_replicate_rule(tmp_path):
    matrices = [simulate_matrix(seed)[0] for seed in (0, 1)]
    first, second = (
        get_peaks(open_matrices(tmp_path, matrix).label_all_candidates("1", Notes())) for matrix in matrices
    )
    both = open_matrices(tmp_path, *matrices).label_all_candidates("1", Notes())
    assert get_peaks(both) == first & second
    assert len(both) == 70 * 70 - len(first ^ second) < 70 * 70


def test_loci_candidates_and_the_genomes_names(tmp_path):
    matrix, planted = simulate_matrix(0, chroms=2)
    start, partner = min(planted)
    loci, candidates = (
        pd.DataFrame([row], columns=REGION_COLUMNS)
        for row in [("chr1", start + 9, start + 99), ("chr1", 0, partner + WIDTH)]
    )
    genome = make_blank_genome(chr1=10**7)
    counts = open_matrices(tmp_path, matrix, genome=genome, loci=loci, candidates=candidates)
    samples = counts.label("chr1", Notes(), min_positives=50)
    assert counts.chroms == ["chr1"]
    assert (set(samples["start1"]), samples["start2"].max()) == ({start + 9}, partner)
    with pytest.raises(InputError, match="no primer under the loci"):
        open_matrices(tmp_path, matrix, genome=genome, loci=loci.assign(start=0, end=9))


def test_insufficient_pairs_are_rejected(tmp_path):
    with pytest.raises(InputError, match="25 usable cis pairs"):
        open_matrices(tmp_path, simulate_matrix(0, n=5)[0]).label("1", Notes())


def test_real_matrix_has_sparse_peaks(data):
    counts = open_counts([f"{data}/formats/K5.matrix.gz"], None, Notes(), rules=CountRules())
    samples = counts.label_all_candidates("chr11", Notes())
    assert 0 < samples["label"].mean() < 0.05
    assert np.array_equal(samples["label"], samples["q"] <= 0.1)
