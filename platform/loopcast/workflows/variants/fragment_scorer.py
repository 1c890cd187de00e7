"""The rows of `variants` for a locus run, or a pair run that was trained on bare sequences."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.edits import Edit, Junction, Variant
from loopcast.core.intervals import (
    PAIR_COLUMNS,
    find_overlaps,
    get_pair_side,
    make_region_pairs,
)
from loopcast.core.types import Ints
from loopcast.formats.variant_alleles import is_structural, make_variants
from loopcast.interpret.background import (
    compute_task_percentiles,
    get_background_size,
    sample_background_pairs,
    sample_substitutions,
)
from loopcast.interpret.effects import compute_held_out_effects
from loopcast.interpret.fragment_edits import concatenate_edited_samples, edit_samples, lift_fragments
from loopcast.interpret.haplotype_batches import HaplotypeBatch, list_footprints, list_haplotype_footprints
from loopcast.interpret.pair_changes import SCORE_COLUMNS, score_pair_changes
from loopcast.workflows.variants.pair_scorer import (
    PairVariantScorer,
    is_window_edited,
    list_allele_footprints,
)
from loopcast.workflows.variants.pairs import make_samples
from loopcast.workflows.variants.scorer import Backgrounds


@dataclass(eq=False)
class FragmentVariantScorer(PairVariantScorer):
    """For a model of whole fragments. Replacements are scored incrementally, the rest as haplotypes."""

    structural_seconds = 0.02

    def score_alleles(self, alleles: pd.DataFrame, backgrounds: Backgrounds) -> pd.DataFrame:
        is_selected = is_structural(alleles)
        is_selected[find_overlaps(list_allele_footprints(alleles), self._windows.drop_duplicates())[0]] = True
        alleles = alleles[is_selected]
        variants = make_variants(alleles)
        needs_genome = self.predictor.scorer.requirements.needs_genome
        replacements = {
            index: variant
            for index, variant in enumerate(variants)
            if isinstance(variant, Edit) and variant.kind == "replacement"
        }
        incremental = self._score_replacements(list(replacements.values()))
        incremental["haplotype"] = np.array(list(replacements), np.int64)[
            incremental["haplotype"].to_numpy(np.int64)
        ]
        lifted_indices = [
            index for index in range(len(variants)) if needs_genome or index not in replacements
        ]
        lifted = self._score_haplotypes([[variants[index]] for index in lifted_indices])
        lifted["haplotype"] = np.array(lifted_indices, np.int64)[lifted["haplotype"].to_numpy(np.int64)]
        if needs_genome:  # the incremental scores leave the surroundings unedited, so they serve only to rank
            keys = ["haplotype", "task", *PAIR_COLUMNS]
            rows = lifted.merge(incremental[[*keys, "percentile"]], "left", keys)
        else:
            rows = pd.concat([table for table in (incremental, lifted) if len(table)] or [incremental])
        table = self._add_derived_columns(
            rows, list_haplotype_footprints([[variant] for variant in variants])
        )
        return self._to_allele_rows(table, alleles.index)

    def score_haplotype(self, alleles: pd.DataFrame) -> pd.DataFrame:
        haplotypes = [make_variants(alleles)]
        table = self._add_derived_columns(
            self._score_haplotypes(haplotypes), list_haplotype_footprints(haplotypes)
        )
        return self._to_haplotype_rows(table)

    def _add_derived_columns(self, rows: pd.DataFrame, footprints: pd.DataFrame) -> pd.DataFrame:
        """A fragment that is deleted or cut off from its pair is lost, and also has no score."""
        table = super()._add_derived_columns(rows, footprints)
        return table.assign(status=table["status"].mask(table["alt_score"].isna(), "unscorable"))

    def _find_edited_pairs(self, footprints: pd.DataFrame) -> tuple[Ints, Ints]:
        """Each overlap of a footprint with a window, as positions in `footprints` and in `pairs`."""
        distinct = self._windows.groupby(["chrom", "start", "end"])
        footprint_rows, window_indices = find_overlaps(footprints, distinct.size().reset_index())
        hits = pd.DataFrame({"footprint": footprint_rows, "window": window_indices})
        hits = hits.merge(
            pd.DataFrame({"window": distinct.ngroup(), "pair": self._windows.index % len(self.pairs)})
        )
        return hits["footprint"].to_numpy(), hits["pair"].to_numpy()

    def _score_replacements(self, replacements: list[Edit]) -> pd.DataFrame:
        predictor = self.predictor
        edited_rows = np.unique(self._find_edited_pairs(list_footprints(replacements))[1])
        if not len(edited_rows):
            return pd.DataFrame(columns=["haplotype", "task", *PAIR_COLUMNS, "percentile"])
        background_size = get_background_size(len(self.trained_run.record.tasks))
        task_pairs = self.pairs[self.pairs["task"].isin(self.pairs["task"].iloc[edited_rows].unique())]
        background_rows = sample_background_pairs(task_pairs, background_size, self._seed)
        used_rows = np.union1d(edited_rows, background_rows)
        pairs = self.pairs.iloc[used_rows].reset_index(drop=True)
        background_rows = used_rows.searchsorted(background_rows)
        samples = make_samples(predictor, pairs, self.reference)
        variant_indices, edited = edit_samples(replacements, samples)
        random = sample_substitutions(
            samples.take(background_rows),
            pairs["task"].iloc[background_rows],
            predictor.scorer.requirements.reads_first_sequence,
            background_size,
            self._seed,
        )
        effects = compute_held_out_effects(predictor, concatenate_edited_samples(samples, edited, random))
        row_count = len(variant_indices)
        ref_scores = effects.ref_score[:row_count]
        alt_scores = effects.alt_score[:row_count]
        deltas, random_deltas = np.split(effects.alt_score - effects.ref_score, [row_count])
        tasks = pairs["task"].factorize()[0]
        edits = edited.edits
        is_deleted = np.append(
            edits.ref_length - edits.alts.lengths == samples.sequences.lengths[edits.row], False
        )
        alt_probabilities = predictor.compute_probabilities(edited.samples, alt_scores)
        is_lost = is_deleted[edited.first] | is_deleted[edited.second]
        return pairs.iloc[edited.samples.sample].assign(
            haplotype=variant_indices,
            ref_score=ref_scores,
            alt_score=np.where(is_lost, np.nan, alt_scores),
            ref_probability=predictor.compute_probabilities(edited.samples, ref_scores),
            alt_probability=np.where(is_lost, 0.0, alt_probabilities),
            is_blind=effects.features_unchanged[:row_count] & ~is_lost,
            percentile=compute_task_percentiles(
                deltas, tasks[edited.samples.sample], random_deltas, tasks[random.samples.sample]
            ),
        )

    def _score_haplotypes(self, haplotypes: list[list[Variant]]) -> pd.DataFrame:
        """Score the pairs that have a variant in a fragment, or a junction between the two."""
        footprints = list_haplotype_footprints(haplotypes)
        footprint_rows, pair_rows = self._find_edited_pairs(footprints)
        matches = [np.stack([footprints["haplotype"].to_numpy()[footprint_rows], pair_rows])]
        junctions = list_haplotype_footprints(
            [[variant for variant in variants if isinstance(variant, Junction)] for variants in haplotypes]
        )
        if len(junctions):
            spans = _get_pair_spans(self.pairs)
            junction_rows, span_rows = find_overlaps(junctions, spans)
            matches.append(
                np.stack([junctions["haplotype"].to_numpy()[junction_rows], spans.index[span_rows]])
            )
        haplotype_indices, pair_rows = np.unique(np.hstack(matches), axis=1)
        rows = self.pairs.iloc[pair_rows].assign(haplotype=haplotype_indices).reset_index(drop=True)
        if rows.empty:
            return rows
        # An empty edit gives a haplotype its own copy of a chromosome that it does not change.
        variant_lists = []
        for index, haplotype_rows in rows.groupby("haplotype"):
            unedited = {*haplotype_rows["chrom1"], *haplotype_rows["chrom2"]} - set(
                footprints["chrom"][footprints["haplotype"] == index]
            )
            variant_lists.append(
                [*haplotypes[index], *(Edit("replacement", chrom, 0, 0) for chrom in unedited)]
            )
        batch = HaplotypeBatch.from_variants(self.reference, variant_lists, [])
        copies = []
        for genome, (_, haplotype_rows) in zip(batch.genomes, rows.groupby("haplotype"), strict=True):
            first, second = (lift_fragments(genome, get_pair_side(haplotype_rows, side)) for side in (1, 2))
            kept = first.index.intersection(second.index)
            copies.append(
                make_region_pairs(first.loc[kept], second.loc[kept]).assign(pair=haplotype_rows.index[kept])
            )
        lifted = pd.concat(copies, ignore_index=True)
        was_trans = (rows["chrom1"] != rows["chrom2"]).to_numpy()[lifted["pair"]]
        lifted = lifted[was_trans | (lifted["chrom1"] == lifted["chrom2"])]
        samples = make_samples(self.predictor, rows[["task", *PAIR_COLUMNS]], self.reference)
        scores = score_pair_changes(
            self.predictor,
            self.predictor.compute_probabilities,
            samples,
            batch.data,
            lifted,
            is_window_edited(rows, 1, footprints),
        )
        is_blind = np.isclose(scores["ref_score"], scores["alt_score"], rtol=0, atol=1e-7)
        return pd.concat([rows, scores[SCORE_COLUMNS]], axis=1).assign(is_blind=is_blind)


def _get_pair_spans(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return chrom, start, end from one region of each cis pair to the other, with the pair's index."""
    cis = pairs[pairs["chrom1"] == pairs["chrom2"]]
    starts = np.minimum(cis["start1"], cis["start2"])
    return pd.DataFrame(
        {"chrom": cis["chrom1"], "start": starts, "end": np.maximum(cis["end1"], cis["end2"])}
    )
