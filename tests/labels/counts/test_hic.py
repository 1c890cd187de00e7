import pickle
import tracemalloc

import cooler
import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, mannwhitneyu, poisson

from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS, compute_pair_distances
from loopcast.core.notes import Notes
from loopcast.formats.contacts import maps
from loopcast.labels.counts import matrix as matrix_module
from loopcast.labels.counts.source import CountRules, open_counts
from support.contacts import (
    SIZE,
    count_notes,
    make_blank_genome,
    simulate_map,
    write_cool,
    write_rao,
    write_rows,
)

N = 120
PEAKS = [(40, j) for j in (5, 20, 21, 22, 60, 61, 75, 100)] + [(41, 20), (41, 21), (90, 110)]
MATRIX, WEIGHTS = simulate_map(N, peaks=PEAKS)
WEIGHTS[[0, 33, 34]] = np.nan
GENOME = make_blank_genome(chr1=N * SIZE)


def make_regions(*bins, chrom="chr1"):
    return pd.DataFrame([(chrom, a * SIZE, b * SIZE) for a, b in bins], columns=REGION_COLUMNS)


def open_maps(*paths, genome=GENOME, loci=None, candidates=None, notes=None, **rules):
    notes = Notes() if notes is None else notes
    return open_counts(paths, genome, notes, rules=CountRules(**rules), loci=loci, candidates=candidates)


def get_bin_pairs(samples):
    return set(zip(samples["start1"] // SIZE, samples["start2"] // SIZE, strict=True))


def compute_expected_reference(matrix, weights):
    scale = np.outer(weights, weights)
    diagonals = [np.diagonal(matrix * scale, d) for d in range(len(matrix))]
    decay = np.array([np.nanmean(d) if np.nansum(d) else np.nan for d in diagonals])
    return decay[abs(np.subtract.outer(range(len(matrix)), range(len(matrix))))] / scale


@pytest.fixture(scope="module")
def cool(tmp_path_factory):
    return write_cool(tmp_path_factory.mktemp("maps") / "x.cool", MATRIX, weight=WEIGHTS)


def test_statistics_match_dense_reference(cool, monkeypatch):
    monkeypatch.setattr(maps, "STRIPE_ROW_COUNT", 7)
    monkeypatch.setattr(matrix_module, "_BLOCK_ROW_COUNT", 16)
    actual = open_maps(cool).label_all_candidates("chr1", Notes())
    expected = compute_expected_reference(MATRIX, WEIGHTS)
    assert get_bin_pairs(actual) == {(i, j) for i, j in np.argwhere(np.isfinite(expected)) if i != j}
    for start, rows in actual.groupby("start1"):
        i = start // SIZE
        j = rows["start2"] // SIZE
        q = false_discovery_control(poisson.sf(MATRIX[i, j] - 1, expected[i, j]))
        assert np.allclose(rows[["count", "expected", "q"]].T, [MATRIX[i, j], expected[i, j], q])
        assert np.array_equal(rows["label"], (MATRIX[i, j] / expected[i, j] >= 2.5) & (q <= 0.1))


def test_planted_peaks_are_recovered_and_negatives_match_their_distances(cool):
    samples = pickle.loads(pickle.dumps(open_maps(cool))).label("chr1", Notes(), min_positives=5)
    positive = samples["label"] == 1
    assert get_bin_pairs(samples[positive]) == set(PEAKS[:8])
    assert len(samples) == len(get_bin_pairs(samples)) == 32
    distance = compute_pair_distances(samples)
    assert mannwhitneyu(distance[positive], distance[~positive]).statistic / (8 * 24) == pytest.approx(
        0.5, abs=0.03
    )


def test_labels_depend_on_the_seed_but_not_on_other_loci(cool):
    alone, everything = (
        open_maps(cool, loci=loci).label("chr1", Notes()) for loci in (make_regions((40, 41)), None)
    )
    assert alone.equals(everything[everything["start1"] == 40 * SIZE].reset_index(drop=True))
    assert get_bin_pairs(
        open_maps(cool, loci=make_regions((40, 41)), seed=1).label("chr1", Notes())
    ) != get_bin_pairs(alone)


def test_given_loci_keep_their_positives(cool):
    notes = Notes()
    samples = open_maps(cool, loci=make_regions((90, 91), (33, 34))).label("chr1", notes, min_positives=8)
    assert get_bin_pairs(samples[samples["label"] == 1]) == {(90, 110)}
    assert count_notes(notes, "loci skipped: the bins under them have no balancing weight") == 1


def test_a_wide_locus_sums_its_bins_which_are_no_candidates(cool):
    locus = pd.DataFrame([("chr1", 40 * SIZE - 10, 42 * SIZE)], columns=REGION_COLUMNS)
    actual = open_maps(cool, loci=locus, max_distance=5 * SIZE).label_all_candidates("chr1", Notes())
    j = (actual["start2"] // SIZE).tolist()
    assert j == [36, 37, 38, 42, 43, 44, 45]
    assert np.allclose(
        actual["oe"], MATRIX[40:42, j].sum(0) / compute_expected_reference(MATRIX, WEIGHTS)[40:42, j].sum(0)
    )


def test_candidates_limit_the_bins(cool):
    actual = open_maps(
        cool, loci=make_regions((40, 41)), candidates=make_regions((19, 21))
    ).label_all_candidates("chr1", Notes())
    assert get_bin_pairs(actual) == {(40, 19), (40, 20)}


def test_the_replicate_rule(cool, tmp_path):
    other = write_cool(tmp_path / "y.cool", simulate_map(N, 1, PEAKS[2:])[0], weight=WEIGHTS)
    notes = Notes()
    actual = open_maps(cool, other, loci=make_regions((40, 41))).label_all_candidates("chr1", notes)
    assert get_bin_pairs(actual[actual["label"] == 1]) == set(PEAKS[2:8])
    assert not get_bin_pairs(actual) & set(PEAKS[:2])
    assert count_notes(notes, "some replicates only") == 2


def test_paper_rule_matches_dense_reference(tmp_path):
    matrix, weights = simulate_map(N, peaks=PEAKS, depth=30)
    enriched = {}
    for factor in (1, 2, 5):
        n = N // factor
        upper = np.triu(matrix).reshape(n, factor, n, factor).sum(axis=(1, 3))
        coarse = upper + np.triu(upper, 1).T
        scale = weights.reshape(n, factor).mean(axis=1)
        write_cool(
            f"{tmp_path}/x.mcool::/resolutions/{factor * SIZE}", coarse, factor * SIZE, mode="a", weight=scale
        )
        enriched[factor] = np.kron(
            coarse / compute_expected_reference(coarse, scale) >= 2.5, np.ones((factor, factor), bool)
        )
    actual = open_maps(f"{tmp_path}/x.mcool::/resolutions/{SIZE}", labels="paper").label(
        "chr1", Notes(), min_positives=0
    )
    assert get_bin_pairs(actual) == {(i, j) for i, j in np.argwhere(matrix) if i != j}
    peak = enriched[1] & (enriched[2] | enriched[5])
    assert np.array_equal(actual["label"], peak[actual["start1"] // SIZE, actual["start2"] // SIZE])
    assert 0 < peak.sum() < enriched[1].sum()


def test_rao_text_and_the_cool_give_the_same_labels(cool, tmp_path):
    write_rows(tmp_path / "x.KRnorm", zip(1 / WEIGHTS))
    actual = open_maps(write_rao(tmp_path / "x.RAWobserved", MATRIX)).label("chr1", Notes())
    pd.testing.assert_frame_equal(actual, open_maps(cool).label("chr1", Notes()))


def test_oe_is_missing_where_the_expected_vector_is(tmp_path):
    write_rows(tmp_path / "chr1.KRnorm", [[2.0]] * N)
    write_rows(tmp_path / "chr1.KRexpected", [[9], [4], [0], ["NaN"], [0.5]])
    actual = open_maps(
        write_rao(tmp_path / "chr1.RAWobserved", MATRIX), loci=make_regions((0, 1))
    ).label_all_candidates("chr1", Notes())
    assert actual["oe"].tolist() == [MATRIX[0, 1] / 4 / 4, MATRIX[0, 4] / 4 / 0.5]


def test_files_of_different_chromosomes_are_no_replicates(tmp_path):
    paths = [write_rao(tmp_path / f"chr{n}.RAWobserved", MATRIX) for n in (2, 1)]
    assert open_maps(*paths, genome=make_blank_genome(chr1=N * SIZE, chr2=N * SIZE)).chroms == [
        "chr1",
        "chr2",
    ]


def test_a_chromosome_that_cannot_be_balanced_is_skipped(tmp_path):
    both = np.kron([[1, 0], [0, 0]], MATRIX) + np.eye(2 * N, dtype=int)
    path = write_cool(tmp_path / "x.cool", both, chroms=("1", "2"), weight=np.append(WEIGHTS, [np.nan] * N))
    genome = make_blank_genome(chr1=N * SIZE, chr2=N * SIZE)
    notes = Notes()
    counts = open_maps(path, genome=genome)
    assert [counts.label(chrom, notes).empty for chrom in counts.chroms] == [False, True]
    assert count_notes(notes, "chr2 could not be balanced") == 1
    with pytest.raises(InputError, match="could not balance 2"):
        open_maps(path, genome=genome, loci=make_regions((3, 4), chrom="chr2")).label("chr2", notes)


def test_reversed_weights_are_rejected(tmp_path):
    with pytest.raises(InputError, match="--normalization KR:multiply"):
        open_maps(write_cool(tmp_path / "x.cool", MATRIX, KR=WEIGHTS)).label("chr1", Notes())


def test_invalid_inputs_are_rejected_on_opening(cool, tmp_path):
    track = write_rows(tmp_path / "x.bedGraph", [("chr1", 5, 30, 1)])
    rao = write_rao(tmp_path / "chr1.RAWobserved", MATRIX, 2 * SIZE)
    cases = [
        ([cool], {"genome": make_blank_genome(chr1=5)}, "1,200,000 bp here and 5 bp"),
        ([cool], {"genome": make_blank_genome(chrX=5)}, r"none of its chromosomes \(chr1\)"),
        ([cool], {"enzyme": "HindIII"}, "--enzyme is for 4C"),
        ([cool], {"loci": make_regions((1, 2), chrom="chr2")}, "the loci are on chr2"),
        ([cool, track], {}, "one kind"),
        ([cool, rao], {}, "differ in resolution"),
        ([rao], {}, "beyond the end of chr1"),
    ]
    for paths, options, problem in cases:
        with pytest.raises(InputError, match=problem):
            open_maps(*paths, **options)


def test_250_mb_at_5_kb_never_holds_a_dense_matrix(tmp_path):
    n = 50_000
    offsets = np.array([0, 1, 2, 5, 40, 3000])
    i = np.repeat(np.arange(n - 3000), len(offsets))
    pixels = pd.DataFrame({"bin1_id": i, "bin2_id": i + np.tile(offsets, n - 3000), "count": 5})
    pixels.loc[20_000 * len(offsets) + 4, "count"] = 80
    bins = cooler.binnify(pd.Series({"chr1": n * 5000}), 5000).assign(weight=1.0)
    cooler.create_cooler(str(tmp_path / "x.cool"), bins, pixels)
    loci = bins.iloc[::100].astype({"chrom": "str"})
    counts = open_maps(str(tmp_path / "x.cool"), genome=make_blank_genome(chr1=n * 5000), loci=loci)
    tracemalloc.start()
    samples = counts.label("chr1", Notes())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples.loc[samples["label"] == 1, PAIR_COLUMNS[1::3]].to_numpy().tolist() == [
        [10**8, 10**8 + 200_000]
    ]
    assert peak < 60e6


def test_chr16_gives_raos_oe(data):
    stem = f"{data}/formats/chr16_1mb"
    rows, norm, expected = (np.loadtxt(f"{stem}.{end}") for end in ("RAWobserved", "KRnorm", "KRexpected"))
    i, j = (rows[:, :2] // 10**6).astype(int).T
    oe = pd.Series(rows[:, 2] / (norm[i] * norm[j]) / expected[j - i], [i * 10**6, j * 10**6])[
        i != j
    ].dropna()
    actual = open_maps(
        f"{stem}.RAWobserved", genome=make_blank_genome(chr16=90_354_753)
    ).label_all_candidates("chr16", Notes())
    assert len(oe) > 3000
    assert np.allclose(actual.set_index(["start1", "start2"])["oe"].loc[oe.index], oe)


def test_chr20_gives_a_thousand_loci_with_matched_distances(data):
    counts = open_maps(f"{data}/rao2014_hic/GM12878.chr20.25kb.cool", genome=None)
    samples = counts.label("chr20", Notes(), min_positives=20)
    rank = (
        samples.assign(distance=compute_pair_distances(samples)).groupby("start1")["distance"].rank(pct=True)
    )
    means = rank.groupby([samples["start1"], samples["label"]]).mean().unstack()
    assert 900 < len(means) < 1100
    assert (means[1] - means[0]).abs().max() < 0.05
