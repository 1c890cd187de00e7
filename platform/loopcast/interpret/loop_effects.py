"""The loops that haplotypes lose, weaken, strengthen and gain, under a pair model with fixed windows."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from loopcast.core.edits import Edit, Variant
from loopcast.core.haplotypes import Contig
from loopcast.core.input_regions import get_sequence_regions, get_spanned_regions
from loopcast.core.intervals import (
    PAIR_COLUMNS,
    REGION_COLUMNS,
    compute_midpoints,
    compute_pair_distances,
    expand_ranges,
    find_matching_pairs,
    find_overlaps,
    get_pair_side,
    make_region_pairs,
    order_left_first,
)
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.samples import PAIR_TASK, Samples
from loopcast.core.sequences import Sequences
from loopcast.core.types import Floats, Ints, Mask
from loopcast.interpret.effects import EditedSamples, compute_held_out_effects
from loopcast.interpret.haplotype_batches import HaplotypeBatch, list_haplotype_footprints
from loopcast.interpret.loop_candidates import MAX_CACHED_TILE_COUNT, TILE_LENGTH, CandidateFinder
from loopcast.interpret.pair_changes import (
    SCORE_COLUMNS,
    ProbabilityFunction,
    classify_effects,
    score_pair_changes,
)
from loopcast.models.fast_paths import SupportsSiteModel, find_site_model, get_task_fit
from loopcast.models.predictor import Predictor
from loopcast.motifs.sites import SiteModel

MIN_LOOP_PROBABILITY = 0.1  # on one allele, for a pair that is not listed to be reported
_MIN_TRACKED_PROBABILITY = 0.02  # of a reference candidate that is scored again whenever its inputs change
_MAX_PAIRS_PER_CALL = 200_000
_MAX_CONTIGS_PER_CALL = 32  # each may have megabases of windows
_PAIR_KEY = ["haplotype", *PAIR_COLUMNS]


class LoopEffectScorer:
    """Scores loops on haplotypes with the ordinary predictor, and reports them in reference coordinates.

    Parameters
    ----------
    listed_pairs : DataFrame of chrom1 ... end2, the windows of the pairs that are reported whatever they do
    reports_unlisted_losses : whether other candidates are reported when they fall, as when they rise
    """

    def __init__(
        self,
        predictor: Predictor,
        compute_probabilities: ProbabilityFunction,
        candidates: CandidateFinder,
        site_models: Sequence[SiteModel],
        listed_pairs: pd.DataFrame,
        reports_unlisted_losses: bool,
    ) -> None:
        self.predictor = predictor
        self.listed_pairs = listed_pairs[PAIR_COLUMNS].drop_duplicates(ignore_index=True)
        self._compute_probabilities = compute_probabilities
        self._candidates = candidates
        self._reference = candidates.reference
        self.site_models = site_models
        self._reports_unlisted_losses = reports_unlisted_losses
        self._get_tracked_pairs = lru_cache(MAX_CACHED_TILE_COUNT)(self._find_tracked_pairs)

    def score_haplotypes(self, haplotypes: Sequence[Sequence[Variant]], changes_site: Mask) -> pd.DataFrame:
        """Score the pairs that each haplotype can change.

        Parameters
        ----------
        haplotypes : lists of variants that are applied together
        changes_site : bool array, with an entry for each variant of each haplotype in turn. A small variant
            that changes no site matters only inside the window of a listed pair.

        Returns
        -------
        DataFrame of `haplotype` (a position in `haplotypes`), chrom1 ... end2 on the reference and
        `SCORE_COLUMNS`, sorted by haplotype and pair
        """
        batch = HaplotypeBatch.from_variants(self._reference, haplotypes, self.site_models)
        footprints = list_haplotype_footprints(haplotypes)
        footprints["changes_site"] = footprints["is_structural"] | changes_site[footprints["variant"]]
        site_footprints = footprints[footprints["changes_site"]]
        listed = self._select_affected(footprints, self.listed_pairs, self._listed_regions)
        unlisted = pd.concat(
            [self._select_tracked(site_footprints), self._discover_pairs(batch, site_footprints)]
        )
        unlisted = self._drop_listed(unlisted, listed)
        pairs = pd.concat(
            [listed.assign(is_listed=True), unlisted.assign(is_listed=False)], ignore_index=True
        )
        if pairs.empty:
            return pairs
        table = self._score_pairs(batch, pairs)
        rises = table["effect"].isin(["gained", "strengthened"])
        falls = table["effect"].isin(["lost", "weakened"]) & self._reports_unlisted_losses
        is_probable = table[["ref_probability", "alt_probability"]].max(axis=1) >= MIN_LOOP_PROBABILITY
        table = table[table["is_listed"] | (is_probable & (rises | falls))]
        return table[[*_PAIR_KEY, *SCORE_COLUMNS]].sort_values(_PAIR_KEY, ignore_index=True)

    def replace_listed_pairs(self, pairs: pd.DataFrame) -> LoopEffectScorer:
        """Return a scorer of the same model that reports `pairs`, and other candidates only if they rise."""
        arguments = (self.predictor, self._compute_probabilities, self._candidates, self.site_models, pairs)
        scorer = LoopEffectScorer(*arguments, reports_unlisted_losses=False)
        scorer._get_tracked_pairs = self._get_tracked_pairs
        return scorer

    def predict_loops(self, region: Region) -> pd.DataFrame:
        """Return chrom1 ... end2 and `probability` of the reference candidates inside `region`."""
        pairs = self._candidates.list_reference_pairs(region, region.end)
        return pairs.assign(probability=self._predict(self._make_candidate_samples(pairs, self._reference)))

    def compute_substitution_deltas(self, edited: EditedSamples) -> Floats:
        """Return the change in score that each row's single-base substitution makes."""
        if find_site_model(self.predictor.scorer, edited.samples) is None:
            effects = compute_held_out_effects(self.predictor, edited)
            return effects.alt_score - effects.ref_score
        edits = edited.edits.take(np.maximum(edited.first, edited.second))
        windows = edited.samples.sequences.take(edits.row).regions
        assert windows is not None
        rows = zip(windows["chrom"], (windows["start"] + edits.offset).tolist(), edits.alts, strict=True)
        haplotypes = [[Edit("replacement", chrom, start, start + 1, base)] for chrom, start, base in rows]
        pairs = edited.samples.get_coordinates().assign(haplotype=np.arange(len(haplotypes)), is_listed=True)
        table = self._score_pairs(
            HaplotypeBatch.from_variants(self._reference, haplotypes, self.site_models), pairs
        )
        return np.asarray(table["alt_score"] - table["ref_score"])

    def _score_pairs(self, batch: HaplotypeBatch, pairs: pd.DataFrame) -> pd.DataFrame:
        """Add `SCORE_COLUMNS` and `effect` to rows of `haplotype`, chrom1 ... end2 and `is_listed`.

        A pair that has no image on the reference, or none by lifting, may give `contig`, `left` and `right`:
        the centres of its copy.
        """
        pairs = pairs.reindex(columns=[*_PAIR_KEY, "is_listed", "contig", "left", "right"])
        pair_indices = pairs.groupby(_PAIR_KEY, sort=False).ngroup().to_numpy()
        has_copy = pairs["contig"].notna().to_numpy()
        discovered_copies = pairs.loc[has_copy, ["contig", "left", "right"]].assign(
            pair=pair_indices[has_copy]
        )
        pairs = pairs.drop_duplicates(_PAIR_KEY, ignore_index=True)[[*_PAIR_KEY, "is_listed"]]
        centres = pd.concat([self._lift_pairs(batch, pairs), discovered_copies], ignore_index=True)
        centres = centres.astype({"contig": "str", "left": np.int64, "right": np.int64, "pair": np.int64})
        copies = self._candidates.make_pairs(centres["contig"], *centres[["left", "right"]].to_numpy().T)
        copies = self._candidates.windows.make_pair_windows(copies, batch.data.genome)
        reference_samples = Samples.from_regions("pairs", pairs[PAIR_COLUMNS], self._reference)
        scores = score_pair_changes(
            self.predictor,
            self._compute_probabilities,
            reference_samples,
            batch.data,
            copies.assign(pair=centres["pair"]),
            np.zeros(len(pairs), np.bool_),
        )
        too_distant = compute_pair_distances(pairs) > self._candidates.max_distance
        is_out_of_reach = ~pairs["is_listed"].astype(bool) & (
            too_distant | (pairs["chrom1"] != pairs["chrom2"])
        )
        scores.loc[is_out_of_reach, ["ref_score", "ref_probability"]] = (np.nan, 0.0)
        effects = classify_effects(*scores[["ref_probability", "alt_probability"]].to_numpy().T)
        return pd.concat([pairs, scores], axis=1).assign(effect=effects)

    @cached_property
    def _listed_regions(self) -> pd.DataFrame:
        return self._list_regions(Samples.from_regions("pairs", self.listed_pairs, self._reference))

    def _list_regions(self, samples: Samples) -> pd.DataFrame:
        """The regions in which a variant can matter, with the least that it must do there as `level`.

        That is nothing in a window (0), change a site in the model's other inputs (1), or be structural (2).
        """
        tables = [
            get_sequence_regions(samples, include_first=True),
            self.predictor.scorer.get_input_regions(samples),
            get_spanned_regions(samples),
        ]
        return pd.concat([table.assign(level=level) for level, table in enumerate(tables)], ignore_index=True)

    def _select_affected(
        self, footprints: pd.DataFrame, pairs: pd.DataFrame, regions: pd.DataFrame
    ) -> pd.DataFrame:
        """The distinct rows of `haplotype` and chrom1 ... end2 in which a footprint matters to a pair."""
        levels = footprints[["changes_site", "is_structural"]].to_numpy(np.int64).sum(axis=1)
        matches = [np.empty((2, 0), np.int64)]
        for level, level_regions in regions.groupby("level"):
            eligible = footprints[levels >= level]
            footprint_rows, region_rows = find_overlaps(eligible, level_regions)
            pair_rows = level_regions["sample_index"].to_numpy()[region_rows]
            matches.append(np.stack([eligible["haplotype"].to_numpy()[footprint_rows], pair_rows]))
        haplotypes, pair_rows = np.unique(np.hstack(matches), axis=1)
        return pairs.iloc[pair_rows].assign(haplotype=haplotypes)

    def _find_tracked_pairs(self, chrom: str, tile: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A reference tile's candidates that are not improbable, and their `_list_regions`."""
        region = Region(chrom, tile * TILE_LENGTH, (tile + 1) * TILE_LENGTH)
        pairs = self._candidates.list_reference_pairs(region, region.end + self._candidates.max_distance)
        samples = self._make_candidate_samples(pairs, self._reference)
        is_tracked = self._predict(samples) >= _MIN_TRACKED_PROBABILITY
        return pairs[is_tracked], self._list_regions(samples.take(is_tracked))

    def _make_candidate_samples(self, pairs: pd.DataFrame, reference: ReferenceData) -> Samples:
        """A model that reads only sites gets blank windows: reading them costs more than scoring."""
        if not isinstance(get_task_fit(self.predictor.scorer, PAIR_TASK), SupportsSiteModel):
            return Samples.from_regions("pairs", pairs, reference)
        windows = pd.concat([get_pair_side(pairs, side) for side in (1, 2)]).groupby(REGION_COLUMNS)
        starts = np.zeros(windows.ngroups, np.int64)
        width = self._candidates.windows.width
        regions = windows.size().reset_index()[REGION_COLUMNS]
        blanks = Sequences(np.zeros(width, np.uint8), starts, starts + width, np.arange(len(starts)), regions)
        first, second = np.split(windows.ngroup().to_numpy(), 2)
        return Samples.from_rows("pairs", blanks, first, second, reference=reference)

    def _predict(self, samples: Samples) -> Floats:
        if not len(samples):
            return np.empty(0)
        return self._compute_probabilities(samples, self.predictor.score(samples))

    def _select_tracked(self, footprints: pd.DataFrame) -> pd.DataFrame:
        first_tiles = np.maximum(footprints["start"] - self._candidates.max_distance, 0) // TILE_LENGTH
        bounds = zip(footprints["chrom"], first_tiles, footprints["end"] // TILE_LENGTH, strict=True)
        tiles = sorted({(chrom, tile) for chrom, first, last in bounds for tile in range(first, last + 1)})
        tables = [self._select_affected(footprints, *self._get_tracked_pairs(*key)) for key in tiles]
        return pd.concat([self.listed_pairs[:0].assign(haplotype=0), *tables])

    def _discover_pairs(self, batch: HaplotypeBatch, footprints: pd.DataFrame) -> pd.DataFrame:
        """The probable candidates of the haplotypes that `CandidateFinder.find_new_pairs` gives."""
        tables = [self.listed_pairs[:0].assign(haplotype=0)]
        pending: list[tuple[int, Contig, Ints, Ints]] = []
        for haplotype, haplotype_footprints in footprints.groupby("haplotype"):
            small = haplotype_footprints[~haplotype_footprints["is_structural"]]
            for contig in batch.genomes[haplotype].contigs.values():
                positions = [
                    contig.lift_positions(chrom, starts.to_numpy())[1]
                    for chrom, starts in small.groupby("chrom")["start"]
                ]
                edited_positions = np.concatenate([np.empty(0, np.int64), *positions])
                left, right = self._candidates.find_new_pairs(batch.data, contig, edited_positions)
                pending.append((haplotype, contig, left, right))
            pair_count = sum(len(left) for _, _, left, _ in pending)
            if pair_count >= _MAX_PAIRS_PER_CALL or len(pending) >= _MAX_CONTIGS_PER_CALL:
                tables += self._select_probable(batch, pending)
                pending = []
        return pd.concat(tables + self._select_probable(batch, pending))

    def _select_probable(
        self, batch: HaplotypeBatch, pending: list[tuple[int, Contig, Ints, Ints]]
    ) -> list[pd.DataFrame]:
        if not pending:
            return []
        _, contigs, lefts, rights = zip(*pending, strict=True)
        pair_counts = [len(left) for left in lefts]
        names = pd.Series([contig.name for contig in contigs]).repeat(pair_counts).reset_index(drop=True)
        pairs = self._candidates.make_pairs(names, np.concatenate(lefts), np.concatenate(rights))
        # The reported probability may be a held-out fit's, so the final model's needs a margin.
        is_probable = (
            self._predict(self._make_candidate_samples(pairs, batch.data)) >= MIN_LOOP_PROBABILITY / 2
        )
        tables = []
        masks = np.split(is_probable, np.cumsum(pair_counts)[:-1])
        for (haplotype, contig, left, right), mask in zip(pending, masks, strict=True):
            if mask.any():
                sides = [self._unlift_windows(contig, centres[mask]) for centres in (left, right)]
                copy = {"contig": contig.name, "left": left[mask], "right": right[mask]}
                tables.append(order_left_first(make_region_pairs(*sides)).assign(haplotype=haplotype, **copy))
        return tables

    def _unlift_windows(self, contig: Contig, centres: Ints) -> pd.DataFrame:
        segment_indices, positions = contig.unlift_positions(centres)
        chroms = pd.Series([contig.segments[index].chrom for index in segment_indices])
        return self._candidates.windows.make_windows(chroms, positions)

    def _drop_listed(self, unlisted: pd.DataFrame, listed: pd.DataFrame) -> pd.DataFrame:
        """Drop the candidates whose two windows match those of a pair that is listed for their haplotype."""
        unlisted = unlisted.reset_index(drop=True)
        keyed = [
            table.assign(
                **{
                    name: table[name] + "~" + table["haplotype"].astype("str")
                    for name in ("chrom1", "chrom2")
                }
            )
            for table in (unlisted, listed)
        ]
        return unlisted.drop(np.unique(find_matching_pairs(*keyed)[0]))

    def _lift_pairs(self, batch: HaplotypeBatch, pairs: pd.DataFrame) -> pd.DataFrame:
        """Each pair's copies that are within reach: `pair`, `contig`, and the centres `left` and `right`."""
        chroms = pairs[["chrom1", "chrom2"]].to_numpy()
        centres = np.column_stack([compute_midpoints(get_pair_side(pairs, side)) for side in (1, 2)])
        reach = np.maximum(
            np.where(pairs["is_listed"], 2 * np.ptp(centres, axis=1), 0), self._candidates.max_distance
        )
        width = self._candidates.windows.width
        names: list[str] = []
        copies = [np.empty((3, 0), np.int64)]
        for haplotype, rows in pairs.groupby("haplotype").indices.items():
            for contig in batch.genomes[haplotype].contigs.values():
                first_rows, first = contig.lift_windows(chroms[rows, 0], centres[rows, 0], width)
                second_rows, second = contig.lift_windows(chroms[rows, 1], centres[rows, 1], width)
                first_copies, second_copies = expand_ranges(
                    np.searchsorted(second_rows, first_rows),
                    np.searchsorted(second_rows, first_rows, "right"),
                )
                pair_rows = rows[first_rows[first_copies]]
                left, right = np.sort([first[first_copies], second[second_copies]], axis=0)
                copies.append(np.stack([pair_rows, left, right])[:, right - left <= reach[pair_rows]])
                names += [contig.name] * copies[-1].shape[1]
        return pd.DataFrame(np.hstack(copies).T, columns=["pair", "left", "right"]).assign(contig=names)
