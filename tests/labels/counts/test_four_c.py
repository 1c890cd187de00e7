import pickle
import re

import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS, compute_pair_distances
from loopcast.core.notes import Notes
from loopcast.core.sequences import to_text
from loopcast.labels.counts import four_c
from loopcast.labels.counts.source import CountRules, open_counts
from support.contacts import count_notes, write_rows
from support.genomes import MemoryGenome

CODES = np.random.default_rng(0).integers(0, 4, 1_000_000).astype(np.uint8)
GENOME = MemoryGenome({"chr1": CODES})
CUTS = np.array([0, *(site.start() for site in re.finditer("GATC", to_text(CODES))), len(CODES)])
FRAGMENTS = pd.DataFrame({"chrom": "chr1", "start": CUTS[:-1], "end": CUTS[1:]})
BAIT = 1500
CENTRES = np.array([300, 700, 1100, 1300, 1800, 2100, 2600, 3300])
VIEWPOINT = FRAGMENTS.iloc[[BAIT]]


def simulate_counts(seed):
    rng = np.random.default_rng(seed)
    mean = 8 * ((abs(CUTS[:-1] - CUTS[BAIT]) + 500) / 2e5) ** -0.9 * rng.gamma(4, 0.25, len(FRAGMENTS))
    mean[np.add.outer(CENTRES, range(-2, 3))] *= 8
    return rng.poisson(mean)


def write_ends(path, counts):
    """Each fragment's reads are shared between its two ends. Zeros are left out, and rows are unsorted."""
    ends = [("1", a, a + 2, n // 2) for a, n in zip(CUTS, counts, strict=False)]
    ends += [("1", b - 2, b, n - n // 2) for b, n in zip(CUTS[1:], counts, strict=True)]
    return write_rows(path, [("7", 5, 7, 99), *(row for row in ends if row[3])])


def open_tracks(*paths, genome=GENOME, loci=VIEWPOINT, candidates=None, notes=None, **rules):
    notes = Notes() if notes is None else notes
    counts = open_counts(paths, genome, notes, rules=CountRules(**rules), loci=loci, candidates=candidates)
    return pickle.loads(pickle.dumps(counts))


def test_fragments_end_where_the_enzyme_cuts(monkeypatch):
    monkeypatch.setattr(four_c, "_DIGEST_CHUNK_LENGTH", 70_001)
    assert four_c.compute_restriction_fragments(GENOME, "chr1", "dpnii").equals(FRAGMENTS)


def test_fdr_is_controlled_and_planted_peaks_are_recovered(tmp_path):
    false_discovery_rates = []
    recalls = []
    for seed in range(4):
        samples = open_tracks(write_ends(tmp_path / "x.bg", simulate_counts(seed)), enzyme="DpnII").label(
            "chr1", Notes()
        )
        positive = samples["label"] == 1
        offsets = abs(np.subtract.outer(np.searchsorted(CUTS, samples.loc[positive, "start2"]), CENTRES))
        false_discovery_rates.append(np.mean(offsets.min(axis=1) > 2))
        recalls.append(np.mean(offsets.min(axis=0) == 0))
        farther = np.greater.outer(
            compute_pair_distances(samples[positive]), compute_pair_distances(samples[~positive])
        )
        assert farther.mean() == pytest.approx(0.5, abs=0.05)
    assert np.mean(false_discovery_rates) <= 0.1
    assert np.mean(recalls) > 0.8


def test_pcr_duplicates_in_single_fragments_are_not_peaks(tmp_path):
    rng = np.random.default_rng(0)
    molecules = rng.poisson(0.2 * ((abs(CUTS[:-1] - CUTS[BAIT]) + 500) / 2e5) ** -0.9)
    path = write_ends(
        tmp_path / "x.bg", molecules * np.ceil(rng.lognormal(2, 1.5, len(molecules))).astype(int)
    )
    default, paper = (
        open_tracks(path, enzyme="DpnII", labels=rule).label_all_candidates("chr1", Notes())
        for rule in ("default", "paper")
    )
    assert default["label"].sum() == 0 < paper["label"].sum()


def test_ends_are_summed_and_unlisted_fragments_are_zero(tmp_path):
    counts = simulate_counts(0)
    notes = Notes()
    path = write_ends(tmp_path / "x.bg", counts)
    actual = open_tracks(path, genome=None, candidates=FRAGMENTS[::-1], notes=notes).label_all_candidates(
        "chr1", notes
    )
    assert actual["start2"].tolist() == np.delete(CUTS[:-1], range(BAIT - 2, BAIT + 3)).tolist()
    assert np.allclose(actual["count"][2:1000], np.convolve(counts, np.ones(5) / 5, "valid")[:998])
    assert count_notes(notes, "trans") == 1
    assert actual.equals(open_tracks(path, enzyme="DpnII").label_all_candidates("chr1", Notes()))
    fragment_track = write_rows(tmp_path / "y.bg", FRAGMENTS.assign(value=counts)[::-1].to_numpy())
    assert actual.equals(open_tracks(fragment_track).label_all_candidates("chr1", Notes()))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"loci": None}, "one viewpoint"),
        ({"loci": FRAGMENTS[:2]}, "one viewpoint"),
        ({"loci": VIEWPOINT.assign(chrom="chr2")}, "only trans rows"),
        ({"enzyme": "HindII1"}, "unknown. Try .*HindIII"),
        ({}, "fragment ends.* --enzyme"),
        ({"enzyme": "DpnII", "candidates": FRAGMENTS}, "Give one"),
    ],
)
def test_invalid_options_are_rejected_on_opening(tmp_path, options, problem):
    with pytest.raises(InputError, match=problem):
        open_tracks(write_ends(tmp_path / "x.bg", simulate_counts(0)), **options)


def test_real_replicates_agree_on_peaks(data):
    paths = [f"{data}/formats/CD83_HindIII_{replicate}.bedGraph" for replicate in (1, 2)]
    starts = np.arange(3_000_000, 120_000_000, 4000)
    tiles = pd.DataFrame({"chrom": "chr13", "start": starts, "end": starts + 4000})
    bait = pd.DataFrame([("chr13", 43_773_611, 43_773_612)], columns=REGION_COLUMNS)
    samples = open_tracks(*paths, genome=None, loci=bait, candidates=tiles).label_all_candidates(
        "chr13", Notes()
    )
    assert 0 < samples["label"].mean() < 0.05
    assert (samples.loc[samples["label"] == 1, "oe"] > 2).all()
