from dataclasses import replace

import numpy as np
import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import N, Sequences, to_text
from loopcast.core.state import FeatureCache
from loopcast.evaluation.metrics import compute_auc
from loopcast.features.motif import MotifEncoder
from loopcast.formats.genome import open_genome
from loopcast.formats.loops import read_loops
from loopcast.labels.pairs.build import PairRules, label_pairs
from loopcast.motifs.genome import find_chromosome_hits
from support.genomes import MemoryGenome
from support.planted_loops import CONSENSUS, MOTIF, make_pair_table, make_planted_loops


@pytest.fixture(scope="module")
def samples():
    genome, loops, _ = make_planted_loops()
    table = label_pairs(loops, genome, PairRules(negatives="rewired"), Notes()).table
    return Samples.from_regions("pairs", table, ReferenceData(genome))


@pytest.fixture(scope="module")
def encoding(samples):
    return MotifEncoder((MOTIF,)).fit(samples, FeatureCache())


def encode_columns(encoding, samples):
    x = encoding.transform(samples, FeatureCache())
    assert x.dtype == np.float32 and np.isfinite(x).all()
    return {name.split()[-1]: column for name, column in zip(encoding.names, x.T, strict=True)}


def test_convergence_separates_loops_from_rewired_pairs(encoding, samples):
    assert compute_auc(samples.label, encode_columns(encoding, samples)["convergence"]) > 0.9


def test_competition_matches_the_definition(encoding, samples):
    subset = samples.take(slice(0, 60))
    features = encode_columns(encoding, subset)
    (hits,) = find_chromosome_hits(samples.genome, "chr1", [MOTIF])
    odds = encoding.occupancies[0].score_hits(hits.bases)
    for row, pair in subset.get_coordinates().iterrows():
        between = (hits.centre >= pair.end1) & (hits.centre < pair.start2)
        for strand, (name, anchor) in enumerate([("forward", "left"), ("reverse", "right")]):
            competitor_odds = odds[between & (hits.strand == strand)]
            assert features[f"between_{name}"][row] == pytest.approx(
                (1 / (1 + np.exp(-competitor_odds))).sum(), abs=1e-3
            )
            assert features[f"best_between_{name}"][row] == competitor_odds.max(initial=-20)
            assert (
                features[f"{name}_beating_{anchor}"][row]
                == (competitor_odds > features[f"used_{anchor}_{name}"][row]).sum()
            )


def test_a_row_is_independent_of_other_rows_and_anchor_order(encoding, samples):
    x = encoding.transform(samples, FeatureCache())
    swapped = replace(samples, kind="locus", first=samples.second, second=samples.first)
    assert np.array_equal(encoding.transform(swapped, FeatureCache()), x)
    alone = replace(
        samples.take(slice(200, 201)), reference=ReferenceData(MemoryGenome(samples.genome.chromosomes))
    )
    assert np.array_equal(encoding.transform(alone, FeatureCache()), x[200:201])
    assert encoding.transform(samples.take(slice(0, 0)), FeatureCache()).shape == (0, x.shape[1])


def test_anchors_are_read_from_the_sequences_and_not_the_genome(encoding, samples):
    loop = samples.take(np.flatnonzero(samples.label)[:1]).drop_unused_sequences()
    edited = Sequences.from_codes([np.full(400, N, np.uint8), loop.sequences[1]], loop.sequences.regions)
    before = encode_columns(encoding, loop)
    after = encode_columns(encoding, replace(loop, sequences=edited))
    assert after["left_forward"] < 0.01 < before["left_forward"] and after["both_used"] < before["both_used"]
    assert after["between_forward"] == before["between_forward"]


def test_trans_overlapping_and_overhanging_pairs_are_encoded(encoding, samples):
    edge_cases = make_pair_table((-200, 200, 100, 500), (0, 400, 50_000, 50_400)).assign(
        chrom2=["chr1", "chr2"]
    )
    assert not encode_columns(
        encoding, Samples.from_regions("pairs", edge_cases, ReferenceData(samples.genome))
    )["between_forward"].any()


def test_a_loaded_encoding_is_the_same(encoding, samples):
    loaded = MotifEncoder().load(encoding.to_state(), None)
    assert np.array_equal(
        loaded.transform(samples, FeatureCache()), encoding.transform(samples, FeatureCache())
    )


def test_bare_sequences_need_an_encoding_fitted_without_a_genome(encoding, samples):
    texts = ([to_text(samples.sequences[row]) for row in rows] for rows in (samples.first, samples.second))
    bare = Samples.from_strings(*texts, samples.label)
    with pytest.raises(InputError, match="bare sequences"):
        encoding.transform(bare, FeatureCache())
    sequence_only = MotifEncoder().load(MotifEncoder().fit(bare, FeatureCache()).to_state(), None)
    assert encoding.needs_genome and not sequence_only.needs_genome
    assert CONSENSUS[2:-2] in sequence_only.motifs[0].name


def test_discovery_is_seeded_faces_inward_and_ignores_held_out_sequence(samples):
    train = samples.take((samples.get_coordinates()["chrom1"] == "chr1").to_numpy())
    first = MotifEncoder((), 3).fit(train, FeatureCache())
    assert first.motifs[0].name == CONSENSUS
    chromosomes = samples.genome.chromosomes
    blanked = MemoryGenome(chromosomes | {"chr2": np.zeros_like(chromosomes["chr2"])})
    blanked_train = replace(
        train, reference=ReferenceData(blanked), sequences=blanked.read_sequences(train.sequences.regions)
    )
    second = MotifEncoder((), 3).fit(blanked_train, FeatureCache())
    assert np.array_equal(first.transform(samples, FeatureCache()), second.transform(samples, FeatureCache()))


def test_ctcf_is_discovered_in_k562_anchors(data):
    genome = open_genome([str(data / "hg19/chr20.fa.gz")], Notes())
    loops = read_loops(str(data / "pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz"), Notes(), genome=genome)
    table = label_pairs(loops, genome, PairRules(), Notes()).table
    encoding = MotifEncoder().fit(Samples.from_regions("pairs", table, ReferenceData(genome)), FeatureCache())
    assert "CCACCAGGGGGC" in encoding.motifs[0].name
