from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.sequences import reverse_complement, to_codes, to_text
from loopcast.core.tracks import ArrayTrack, TrackIntervals
from loopcast.motifs.selection import check_peak_build, select_enriched_motifs
from loopcast.motifs.site_training import fit_site_model, get_whole_chromosomes
from loopcast.motifs.sites import SITE_CONTEXT, SiteModel, Sites
from support.genomes import MemoryGenome
from support.planted_loops import CONSENSUS, MOTIF

LENGTH = 1_200_000
STARTS = np.arange(1_000, LENGTH, 1_500)
CENTRES = STARTS + MOTIF.width // 2
DECOY = Motif("decoy", np.random.default_rng(0).dirichlet(np.full(4, 0.3), 12) * 0.96 + 0.01)


def make_track(summits, values=1.0):
    values = np.broadcast_to(values, len(summits))
    return ArrayTrack("peaks", {"c": TrackIntervals(summits - 100, summits + 101, summits, values)})


def randomize_weights(motif):
    model = SiteModel.from_motif(motif)
    return replace(model, weights=model.weights + np.random.default_rng(0).normal(0, 0.1, len(model.weights)))


@pytest.fixture(scope="module")
def genome():
    """A forward motif every 1.5 kb."""
    codes = np.random.default_rng(0).integers(4, size=LENGTH).astype(np.uint8)
    codes[STARTS[:, None] + np.arange(MOTIF.width)] = to_codes(CONSENSUS)
    codes[5_505:5_510] = 4
    return MemoryGenome({"c": codes})


@pytest.fixture(scope="module")
def is_bound(genome):
    """Sites are bound if the fifth base before the motif is C or G."""
    return np.isin(genome.chromosomes["c"][STARTS - 5], (1, 2))


@pytest.mark.parametrize("motif", [MOTIF, Motif("odd", MOTIF.probabilities[1:])], ids=["even", "odd"])
def test_sites_are_mirrored_on_the_reverse_complement(genome, motif):
    model = randomize_weights(motif)
    rng = np.random.default_rng(1)
    summits = rng.integers(200, 200_000, size=(2, 600))
    values = rng.integers(1, 4, size=600)
    tracks = {"a": make_track(summits[0], values), "b": make_track(summits[1])}
    forward = model.compute_sites(ReferenceData(genome, tracks), "c", 0, 200_000, ["a", "b"])
    mirrored = ReferenceData(
        MemoryGenome({"c": reverse_complement(genome.chromosomes["c"])}),
        {"a": make_track(LENGTH - 1 - summits[0], values), "b": make_track(LENGTH - 1 - summits[1])},
    )
    reverse = model.compute_sites(mirrored, "c", LENGTH - 200_000, LENGTH, ["a", "b"])
    expected = forward._replace(positions=LENGTH - 1 - forward.positions, strands=-forward.strands)
    for actual_column, expected_column in zip(reverse.take(slice(None, None, -1)), expected, strict=True):
        np.testing.assert_allclose(actual_column, expected_column, rtol=1e-6)
    assert set(forward.strands) == {-1, 0, 1}
    assert forward.signals.sum(axis=0) == pytest.approx([values.sum() / np.median(values), 600], rel=1e-5)


def test_sites_depend_only_on_their_context(genome):
    model = randomize_weights(MOTIF)
    tracks = {"a": make_track(np.random.default_rng(0).integers(490_000, 510_000, size=200))}
    expected = model.find_sites(ReferenceData(genome, tracks), "c", 0, LENGTH, ["a"]).select(495_000, 505_000)
    codes = np.full(LENGTH, 4, np.uint8)
    context = slice(495_000 - SITE_CONTEXT, 505_000 + SITE_CONTEXT)
    codes[context] = genome.chromosomes["c"][context]
    masked = ReferenceData(MemoryGenome({"c": codes}), tracks)
    parts = [
        model.compute_sites(masked, "c", start, start + 100, ["a"]) for start in range(495_000, 505_000, 100)
    ]
    for actual_column, expected_column in zip(Sites.concatenate(parts), expected, strict=True):
        np.testing.assert_array_equal(actual_column, expected_column)


def compute_features_reference(text, score):
    """The features of a forward hit whose centre is in the middle of `text`, which is 601 bp long."""
    features = [score]
    for radius in (30, 100, 300):
        window = text[300 - radius : 301 + radius]
        gc = ((window.count("C") + window.count("G")) / len(window) - 0.5) / 0.1
        cpg = ((window.count("CG") / len(window)) ** 0.5 - 0.13) / 0.07
        features += [gc, cpg, gc**2 / 2, cpg**2 / 2]
    start = 300 - MOTIF.width // 2
    features += [text[i] == base for i in range(start - 20, start + MOTIF.width + 20) for base in "ACGT"]
    words = [first + second for first in "ACGT" for second in "ACGT"]
    features += [text[i : i + 2] == word for i in range(start - 2, start + MOTIF.width + 1) for word in words]
    return features


def test_features_match_the_definition(genome):
    model = randomize_weights(MOTIF)
    sites = model.find_sites(ReferenceData(genome), "c", 0, 30_000)
    features = model.compute_features(genome, "c", sites).toarray()
    for row, (position, strand, score) in enumerate(zip(*sites[:3], strict=True)):
        codes = genome.fetch("c", position - 300, position + 301)
        text = to_text(codes if strand > 0 else reverse_complement(codes))
        np.testing.assert_allclose(features[row], compute_features_reference(text, score), atol=1e-9)
    np.testing.assert_allclose(features @ model.weights + model.intercept, sites.log_odds, atol=1e-5)


@pytest.mark.parametrize("labels", ["peaks", "anchors", "peaks without motifs"])
def test_training_learns_a_flanking_base_from_the_training_regions(genome, is_bound, labels):
    summits = CENTRES[is_bound]
    regions = pd.DataFrame({"chrom": ["c"], "start": 0, "end": 900_000})
    reference = ReferenceData(genome, {} if labels == "anchors" else {"factor": make_track(summits)})
    anchors = pd.DataFrame({"chrom": "c", "start": summits - 100, "end": summits + 300})
    motifs = [] if labels == "peaks without motifs" else [DECOY, MOTIF]
    model = fit_site_model(motifs, reference, regions, anchors if labels == "anchors" else None)
    sites = SiteModel.from_state(model.to_state()).find_sites(reference, "c", 900_000, LENGTH)
    nearest = np.abs(sites.positions - CENTRES[:, None]).argmin(axis=1)
    is_held_out = CENTRES >= 900_000
    assert sites.occupancies[nearest[is_held_out & is_bound]].mean() > 0.65
    assert sites.occupancies[nearest[is_held_out & ~is_bound]].mean() < 0.35


def test_random_peaks_leave_the_model_untrained(genome):
    reference = ReferenceData(genome, {"a": make_track(np.random.default_rng(0).integers(LENGTH, size=400))})
    regions = get_whole_chromosomes(genome, ["c"])
    model = fit_site_model([MOTIF], reference, regions)
    np.testing.assert_array_equal(model.weights, SiteModel.from_motif(MOTIF).weights)
    model = SiteModel.from_state(fit_site_model([], reference, regions).to_state())
    assert model.motif is None
    assert model.find_sites(reference, "c", 0, LENGTH, ["a"]).signals.sum() == 400


def test_peaks_of_another_build_are_rejected(genome):
    reference = ReferenceData(genome, {"factor": make_track(CENTRES)})
    model = SiteModel.from_state(
        fit_site_model([MOTIF], reference, get_whole_chromosomes(genome, ["c"])).to_state()
    )
    check_peak_build(model, reference, ["c"])
    with pytest.raises(InputError, match="same build"):
        check_peak_build(model, ReferenceData(genome, {"factor": make_track(CENTRES + 400)}), ["c"])


def test_only_enriched_motifs_are_selected(genome):
    anchors = pd.DataFrame({"chrom": "c", "start": CENTRES - 100, "end": CENTRES + 100})
    assert select_enriched_motifs([DECOY, MOTIF, DECOY], genome, anchors, 2) == (MOTIF,)
