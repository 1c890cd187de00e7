"""Labelled pairs of windows from a table of called loops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal
from zlib import crc32

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances, make_region_pairs, order_left_first
from loopcast.core.motif import Motif
from loopcast.core.notes import Notes
from loopcast.core.types import Ints, Mask
from loopcast.kernels.parallel import map_in_threads, resolve_thread_count
from loopcast.labels.pairs.called import BOUND_COLUMNS, NO_LOOP, LoopIndex, get_confidence, is_loop
from loopcast.labels.pairs.negatives import NegativeSampler, Pool, make_anchor_pool, make_site_pool
from loopcast.labels.pairs.paper import PAPER_FLANK, label_by_paper_rule
from loopcast.labels.pairs.sites import find_sites
from loopcast.labels.pairs.windows import AnchorWindows, compute_window_centres, estimate_anchor_width

# Loops kept without a negative, as a fraction of those with one. Distance gains at most 0.02 AUC from them.
_MAX_UNMATCHED_FRACTION = 0.04


@dataclass(frozen=True)
class PairRules:
    """The job options that decide labels. `anchor_width` and `max_distance` are in bp."""

    labels: Literal["default", "paper"] = "default"
    negatives: Literal["mixed", "rewired", "sites"] = "mixed"
    anchor_width: int | None = None
    max_distance: int | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class LabelledPairs:
    """`table` has chrom1 ... end2 and `label`, in genome order. `windows` made its regions."""

    table: pd.DataFrame
    windows: AnchorWindows


def label_pairs(
    loops: pd.DataFrame,
    genome: Genome,
    rules: PairRules,
    notes: Notes,
    *,
    sites: pd.DataFrame | None = None,
    motifs: Sequence[Motif] = (),
    threads: int | None = None,
) -> LabelledPairs:
    """Select the positives among `loops`, and sample or select their negatives.

    Parameters
    ----------
    loops : DataFrame with chrom1 ... end2, the pooled cis loops of all files under the genome's names
    sites : DataFrame of peaks with chrom, start, end and summit
    motifs : their hits are the sites if `sites` is None; the first centres the windows of `--labels paper`
    threads : how many chromosomes to sample at once; None uses every available core

    Raises
    ------
    InputError : if no loop is usable, or none gets a negative
    """
    loops = order_left_first(loops).reset_index(drop=True)
    if rules.labels == "paper":
        windows = _make_paper_windows(rules, motifs, notes)
        table = _select_usable_pairs(label_by_paper_rule(loops, sites, notes), genome, windows, rules, notes)
    else:
        if rules.negatives == "sites" and sites is None and not motifs:
            raise InputError("--negatives sites pairs peaks or motif hits. Give --sites or --motif.")
        positives = _filter_pairs(loops, is_loop(loops), NO_LOOP, notes)
        positives = positives[PAIR_COLUMNS].assign(label=np.int8(1))
        windows = AnchorWindows(rules.anchor_width or estimate_anchor_width(positives))
        positives = _select_usable_pairs(positives, genome, windows, rules, notes)
        excluded = loops[get_confidence(loops) > 0][PAIR_COLUMNS]
        excluded = pd.concat([excluded, windows.make_pair_windows(excluded, genome)]).groupby("chrom1")
        groups = [(chrom, rows, excluded.get_group(chrom)) for chrom, rows in positives.groupby("chrom1")]

        def sample_chromosome(group: tuple[str, pd.DataFrame, pd.DataFrame]) -> tuple[pd.DataFrame, Notes]:
            sampler = _ChromosomeSampler(genome, windows, rules, sites, motifs, Notes())
            return sampler.add_negatives(*group), sampler.notes

        results = map_in_threads(sample_chromosome, groups, resolve_thread_count(threads))
        for _, chrom_notes in results:
            notes.extend(chrom_notes)
        table = pd.concat([chrom_table for chrom_table, _ in results])
        if table.empty:
            raise InputError(
                f"No negative could be matched for distance to any of the {len(positives):,} loops: "
                "there are too few anchors or sites. Give more loops, or --sites or --motif."
            )
    return LabelledPairs(table.sort_values(PAIR_COLUMNS, ignore_index=True), windows)


def _make_paper_windows(rules: PairRules, motifs: Sequence[Motif], notes: Notes) -> AnchorWindows:
    if not motifs:
        raise InputError("--labels paper centres each anchor on its best motif match. Give --motif.")
    notes.add(f"motifs not used for centring: anchors are centred on {motifs[0].name}", len(motifs) - 1)
    return AnchorWindows(rules.anchor_width or motifs[0].width + 2 * PAPER_FLANK, motifs[0])


def _filter_pairs(pairs: pd.DataFrame, is_kept: Mask, reason: str, notes: Notes) -> pd.DataFrame:
    if not is_kept.any():
        raise InputError(
            f"None of the {len(pairs):,} loops is left: {reason}. Check --loops and its options."
        )
    notes.add(f"loops skipped: {reason}", (~is_kept).sum())
    return pairs[is_kept]


def _select_usable_pairs(
    pairs: pd.DataFrame, genome: Genome, windows: AnchorWindows, rules: PairRules, notes: Notes
) -> pd.DataFrame:
    """Convert pairs to distinct windows of known sequence. A positive displaces an equal negative."""
    if rules.max_distance is not None:
        is_in_range = compute_pair_distances(pairs) <= rules.max_distance
        pairs = _filter_pairs(pairs, is_in_range, "longer than --max-distance", notes)
    pairs = windows.make_pair_windows(pairs, genome)
    pairs = pairs.sort_values(["label", *PAIR_COLUMNS], ascending=False, ignore_index=True)
    has_two_windows = compute_pair_distances(pairs) > 0
    pairs = _filter_pairs(pairs, has_two_windows, "both anchors give the same window", notes)
    is_first_copy = ~pairs.duplicated(PAIR_COLUMNS).to_numpy()
    pairs = _filter_pairs(pairs, is_first_copy, "the same windows as another loop", notes)
    is_known = np.zeros(len(pairs), np.bool_)
    for chrom, rows in pairs.groupby("chrom1").indices.items():
        centres = compute_window_centres(pairs.iloc[rows])
        is_known[rows] = windows.is_known_sequence(genome, chrom, centres).all(axis=1)
    return _filter_pairs(pairs, is_known, "an anchor is mostly N in the genome", notes)


@dataclass(frozen=True)
class _ChromosomeSampler:
    """Adds negatives to one chromosome's loops. Its random draws do not depend on the other chromosomes."""

    genome: Genome
    windows: AnchorWindows
    rules: PairRules
    sites: pd.DataFrame | None
    motifs: Sequence[Motif]
    notes: Notes

    def add_negatives(self, chrom: str, positives: pd.DataFrame, excluded: pd.DataFrame) -> pd.DataFrame:
        rng = np.random.default_rng([self.rules.seed % 2**32, crc32(chrom.encode())])
        centres = compute_window_centres(positives)
        called = LoopIndex(excluded[BOUND_COLUMNS].to_numpy(np.int64))
        sampler = NegativeSampler(centres, called, self.windows.width, self.rules.max_distance, rng)
        strategies = self._build_strategies(chrom, sampler, centres.ravel(), rng)
        order = rng.permutation(len(centres))
        for match_loops, share in zip(strategies, np.array_split(order, len(strategies)), strict=True):
            match_loops(share)
        if len(strategies) > 1:  # each strategy also takes the loops that the other could not match
            for match_loops in strategies:
                match_loops(order)
        paired_count = sampler.matched.sum()
        if self.rules.negatives == "mixed":
            if len(strategies) == 1:
                self.notes.add(
                    "negatives rewired in place of pairs of sites: no --sites or --motif", paired_count // 2
                )
            sampler.match_with_background(
                centres.ravel(), partial(self.windows.is_known_sequence, self.genome, chrom)
            )
            reason = "negatives made of an anchor and plain sequence: no other pair at their distance"
            self.notes.add(reason, sampler.matched.sum() - paired_count)
        dropped = order[~sampler.matched[order]][int(_MAX_UNMATCHED_FRACTION * sampler.matched.sum()) :]
        self.notes.add("loops skipped: no negative at a matching distance", len(dropped))
        negatives = make_region_pairs(
            *(self.windows.make_windows(chrom, column) for column in sampler.negatives[sampler.matched].T)
        )
        return pd.concat([positives.drop(positives.index[dropped]), negatives.assign(label=np.int8(0))])

    def _build_strategies(
        self, chrom: str, sampler: NegativeSampler, anchors: Ints, rng: np.random.Generator
    ) -> list[Callable[[Ints], None]]:
        """Return the sampling strategies that `rules.negatives` selects. Each takes loop indices."""
        width = self.windows.width
        strategies: list[Callable[[Ints], None]] = []
        if self.rules.negatives != "sites":
            strategies.append(partial(sampler.match, make_anchor_pool(anchors, width)))
        if self.rules.negatives != "rewired" and (self.sites is not None or self.motifs):
            sites = find_sites(self.genome, chrom, width, self.sites, self.motifs)
            pool = make_site_pool(sites, anchors, width, rng)
            is_known = partial(self.windows.is_known_sequence, self.genome, chrom)
            known = is_known(pool.centre)
            pool = Pool(pool.centre[known], pool.site[known])
            strategies.append(partial(sampler.match_site_pattern, pool, sites.position, is_known=is_known))
        return strategies
