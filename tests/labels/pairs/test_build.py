import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances, get_pair_side, make_region_pairs
from loopcast.core.notes import Notes
from loopcast.core.sequences import N, to_codes, to_text
from loopcast.evaluation.metrics import compute_auc
from loopcast.labels.pairs.build import PairRules, label_pairs
from loopcast.labels.pairs.windows import AnchorWindows, estimate_anchor_width
from loopcast.motifs.scan import find_strongest_match
from support.genomes import MemoryGenome
from support.planted_loops import CONSENSUS, MOTIF, WIDTH, make_pair_table, make_planted_loops

GENOME, LOOPS, PEAKS = make_planted_loops()
SOURCES = [{}, {"sites": PEAKS}, {"motifs": (MOTIF,)}]


def label_loops(loops=LOOPS, genome=GENOME, sites=None, motifs=(), **rules):
    notes = Notes()
    table = label_pairs(loops, genome, PairRules(**rules), notes, sites=sites, motifs=motifs).table
    return table, dict(notes)


def get_anchors(table):
    return pd.concat([get_pair_side(table, 1), get_pair_side(table, 2)], ignore_index=True)


def count_loop_overlaps(table, loops):
    both = table.merge(loops, on="chrom1")
    return len(
        both.query("start1_x < end1_y and start1_y < end1_x and start2_x < end2_y and start2_y < end2_x")
    )


@pytest.mark.parametrize(
    ("negatives", "source"),
    [("rewired", 0), ("sites", 1), ("sites", 2), ("mixed", 0), ("mixed", 1), ("mixed", 2)],
)
def test_negatives_are_matched_distinct_and_off_the_loops(negatives, source):
    table, _ = label_loops(negatives=negatives, **SOURCES[source])
    assert set(get_anchors(table).eval("end - start")) == {WIDTH} and (table.start1 < table.start2).all()
    assert (
        not table.duplicated(PAIR_COLUMNS).any() and count_loop_overlaps(table[table.label == 0], LOOPS) == 0
    )
    assert table.label.sum() >= (1 if negatives == "mixed" else 0.9) * len(LOOPS)
    for _, chrom_pairs in table.groupby("chrom1"):
        assert compute_auc(
            chrom_pairs.label.to_numpy(), compute_pair_distances(chrom_pairs)
        ) == pytest.approx(0.5, abs=0.04)


def test_rewired_negatives_use_the_loops_own_windows():
    table, _ = label_loops(negatives="rewired")
    assert set(get_anchors(table).itertuples(index=False)) <= set(get_anchors(LOOPS).itertuples(index=False))


@pytest.mark.parametrize("source", SOURCES[1:])
def test_site_offset_does_not_reveal_the_label(source):
    table, _ = label_loops(negatives="sites", **source)
    start = find_strongest_match(GENOME.read_sequences(get_anchors(table)), MOTIF).start
    assert compute_auc(np.tile(table.label, 2), np.abs(start - 193)) == pytest.approx(0.5, abs=0.07)


def test_order_duplicates_and_other_chromosomes_change_nothing_but_the_seed_does():
    table, _ = label_loops(sites=PEAKS)
    shuffled = pd.concat([make_region_pairs(get_pair_side(LOOPS, 2), get_pair_side(LOOPS, 1)), LOOPS]).sample(
        frac=1, random_state=0
    )
    relabelled, notes = label_loops(shuffled, sites=PEAKS)
    assert relabelled.equals(table) and notes["loops skipped: the same windows as another loop"] == len(LOOPS)
    assert label_loops(LOOPS[LOOPS.chrom1 == "chr1"], sites=PEAKS)[0].equals(table[table.chrom1 == "chr1"])
    assert not label_loops(sites=PEAKS, seed=1)[0].equals(table)


def test_rows_marked_as_non_loops_are_never_positive():
    loops = LOOPS.assign(confidence=np.resize([0, 0.5, 0.95, np.nan, 1], len(LOOPS)))
    loops["label"] = np.resize([1, 1, 1, np.nan, 0], len(loops))
    table, _ = label_loops(loops)
    kept = LOOPS[np.isin(np.arange(len(LOOPS)) % 5, [2, 3])]
    assert (
        table[table.label == 1][PAIR_COLUMNS]
        .reset_index(drop=True)
        .equals(kept.sort_values(PAIR_COLUMNS, ignore_index=True))
    )
    assert count_loop_overlaps(table[table.label == 0], loops[loops.confidence == 0.5]) == 0


def test_long_loops_and_unknown_sequence_are_left_out_with_a_note():
    codes = GENOME.chromosomes["chr1"].copy()
    codes[:100_000] = N
    table, notes = label_loops(
        genome=MemoryGenome(GENOME.chromosomes | {"chr1": codes}), sites=PEAKS, max_distance=12_000
    )
    assert (
        notes["loops skipped: longer than --max-distance"] == (compute_pair_distances(LOOPS) > 12_000).sum()
    )
    assert notes["loops skipped: an anchor is mostly N in the genome"] > 0
    assert (
        table[table.chrom1 == "chr1"].end1.min() > 100_000 and compute_pair_distances(table).max() <= 12_000
    )


def test_loops_that_cannot_be_rewired_get_plain_sequence_by_default():
    isolated_loops = make_pair_table(
        *[(s, s + 400, s + 1_000, s + 1_400) for s in range(5_000, 500_000, 20_000)]
    )
    table, notes = label_loops(isolated_loops)
    assert table.label.tolist().count(0) == table.label.sum() == len(isolated_loops) == sum(notes.values())
    with pytest.raises(InputError, match="No negative could be matched"):
        label_loops(isolated_loops, negatives="rewired")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negatives": "sites"}, "--sites or --motif"),
        ({"negatives": "sites", "sites": PEAKS.assign(chrom="other")}, "No negative"),
        ({"max_distance": 10}, "longer than --max-distance"),
        ({"labels": "paper"}, "Give --motif"),
        ({"labels": "paper", "motifs": (MOTIF,)}, "confidence of 0"),
    ],
)
def test_unusable_inputs_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        label_loops(**options)


def test_paper_labels_follow_the_published_rule():
    codes = np.zeros(60_000, np.uint8)
    for start in range(1_000, 60_000, 5_000):
        codes[start : start + MOTIF.width] = to_codes(CONSENSUS)
    genome = MemoryGenome({"chr1": codes})
    bins = [(0, 1), (0, 2), (0, 3), (1, 4), (5, 6)]
    loops = make_pair_table(*[(5_000 * a, 5_000 * a + 5_000, 5_000 * b, 5_000 * b + 5_000) for a, b in bins])
    peaks = pd.DataFrame({"chrom": "chr1", "start": [100, 5_100, 10_100, 11_000, 20_100]}).eval(
        "end = start + 200"
    )
    loops["confidence"] = [0.9, 1, 1, 0.5, 0]
    table, notes = label_loops(loops, genome, peaks, (MOTIF,), labels="paper")
    assert table[["start1", "start2", "label"]].to_numpy().tolist() == [[750, 5_750, 1], [25_750, 30_750, 0]]
    assert {to_text(window[250:-250]) for window in genome.read_sequences(get_anchors(table))} == {CONSENSUS}
    assert notes["loops skipped: not exactly one peak in each anchor"] == 2


@pytest.mark.parametrize(
    "windows", [AnchorWindows(400), AnchorWindows(333), AnchorWindows(514, MOTIF), AnchorWindows(101, MOTIF)]
)
def test_windows_are_idempotent_symmetric_and_serializable(windows):
    bounds = np.random.default_rng(0).integers(0, [200_000, 900, 200_000, 900], (50, 4))
    pairs = make_pair_table((0, 3, 90, 95), *[(a, a + b + 1, c, c + d + 1) for a, b, c, d in bounds]).assign(
        name="kept"
    )
    pairs.index = pairs.index[::-1]
    windowed = windows.make_pair_windows(pairs, GENOME)
    assert (
        set(get_anchors(windowed).eval("end - start")) == {windows.width}
        and (windowed.start1 <= windowed.start2).all()
    )
    assert windowed.index.equals(pairs.index) and list(windowed) == list(pairs)
    assert AnchorWindows.from_state(windows.to_state()).make_pair_windows(windowed, GENOME).equals(windowed)
    swapped = windows.make_pair_windows(
        make_region_pairs(get_pair_side(pairs, 2), get_pair_side(pairs, 1)), GENOME
    )
    assert swapped.equals(windowed[PAIR_COLUMNS].reset_index(drop=True))


def test_default_width_is_the_common_bin_size():
    assert (
        estimate_anchor_width(make_pair_table(*[(0, 5_000, 20_000, 25_001)] * 9, (0, 25_000, 50_000, 75_000)))
        == 5_000
    )
