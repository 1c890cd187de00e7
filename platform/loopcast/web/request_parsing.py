"""Conversion of a request's pairs, given as sequences or regions, to the samples that a model scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.api.predict import make_sequence_samples
from loopcast.core.chromosomes import format_name_list
from loopcast.core.composition import has_kmer, is_mostly_unknown
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences, check_length, to_text
from loopcast.models.predictor import Predictor
from loopcast.runs.anchor_sites import get_out_of_range_reasons
from loopcast.runs.pair_samples import convert_pairs_to_samples
from loopcast.web.field_errors import NO_GENOME_MESSAGE, FieldError, annotate_field_errors
from loopcast.web.pasted_text import is_region_text, parse_genome_region, parse_pasted_sequence

_FIELDS = ("seq1", "seq2")

type _ParsedPair = list[Region | str]  # one value for each field in use


class PairRequestParser:
    """Parses pairs for one predictor. Each pair yields a scorable sample, or raises `FieldError`.

    For a locus run, a pair with one field is a partner of the selected task. With both fields, the first is
    the locus: one of the run's own, or any other for a multitask model.
    """

    def __init__(self, predictor: Predictor, reference: ReferenceData) -> None:
        self.predictor = predictor
        self.reference = reference
        self.needs_genome = predictor.scorer.requirements.needs_genome
        self._locus_indices = {to_text(codes): index for index, codes in enumerate(predictor.loci or ())}

    def parse(
        self, pairs: Sequence[Sequence[str]], task: str | None, max_base_count: int, notes: Notes
    ) -> Samples:
        """Make one sample for each (seq1, seq2), in order. All pairs must have the form of the first.

        `task` is preferred where both regions of a pair are loci. `max_base_count` limits the total length of
        regions, in bp.
        """
        sides = self._select_sides(pairs[0])
        has_regions = self.needs_genome or is_region_text(pairs[0][sides[0]])
        rows: list[_ParsedPair] = [[] for _ in pairs]
        for pair_index, pair in enumerate(pairs):
            for side, (field, text) in enumerate(zip(_FIELDS, pair, strict=True)):
                with annotate_field_errors(field, pair_index):
                    if side in sides:
                        value = self._parse_region(text, notes) if has_regions else _parse_sequence(text)
                        rows[pair_index].append(value)
                    elif text.strip():
                        raise InputError("The first pair leaves this field out. Give all pairs in one form.")
        if has_regions:
            samples = self._make_region_samples(rows, task, max_base_count, notes)
        else:
            columns = [list(map(str, column)) for column in zip(*rows, strict=True)]
            samples = self._make_sequence_samples(columns)
        self._reject_unscorable(samples, rows, sides)
        return samples

    def _select_sides(self, pair: Sequence[str]) -> list[int]:
        """Return the indices of the fields that the request uses."""
        filled_sides = [side for side, text in enumerate(pair) if text.strip()]
        if self.predictor.kind == "pairs" or len(filled_sides) == 2:
            return [0, 1]
        if len(self.predictor.tasks) > 1:
            task_names = format_name_list(self.predictor.tasks, 10)
            raise FieldError(f"Choose the locus to score against as `task`: {task_names}.", "task")
        return filled_sides or [1]

    def _parse_region(self, text: str, notes: Notes) -> Region:
        reason = ""
        if self.needs_genome:
            reason = "This model reads the genome around its anchors, so it takes regions. "
        genome = self.reference.genome
        if genome is None:
            raise InputError(reason + NO_GENOME_MESSAGE)
        if not is_region_text(text):
            reason = reason or "The first field holds a region, so this one must too. "
            raise InputError(f"{reason}Write one as chr7:115,847,372-115,857,098.")
        region = parse_genome_region(text, genome)
        end = min(region.end, genome.lengths[region.chrom])
        check_length(end - region.start)
        notes.add("regions clipped: past the end of the chromosome", region.end > end)
        return region._replace(end=end)

    def _make_region_samples(
        self, rows: list[_ParsedPair], task: str | None, max_base_count: int, notes: Notes
    ) -> Samples:
        genome = self.reference.require_genome()
        regions = np.array(rows, object)  # shape (pair_count, side_count, 3)
        pair_count, side_count, _ = regions.shape
        if (regions[..., 2] - regions[..., 1]).sum() > max_base_count:
            raise FieldError(f"The regions exceed the limit of {max_base_count / 1e6:g} Mb in all.", "pairs")
        columns = PAIR_COLUMNS if side_count == 2 else REGION_COLUMNS
        table = pd.DataFrame(regions.reshape(pair_count, -1).tolist(), columns=columns)
        if side_count == 1:
            return self._make_partner_samples(genome.read_sequences(table), [0] * pair_count, genome)
        for pair_index, reason in enumerate(get_out_of_range_reasons(self.predictor, table)):
            if reason:
                raise FieldError(f"This pair has no score: {reason}.", _FIELDS[1], pair_index)
        with annotate_field_errors("run"):
            tracks = select_tracks(self.reference, self.predictor.scorer.requirements.track_names).tracks
        scored_rows, samples, _ = convert_pairs_to_samples(
            self.predictor, table, genome, notes, [task] if task else [], tracks
        )
        if len(scored_rows) < pair_count:
            message = f"Neither region is a locus of the model: {format_name_list(self.predictor.tasks, 10)}."
            raise FieldError(message, _FIELDS[0], int(table.index.difference(scored_rows)[0]))
        return samples

    def _make_sequence_samples(self, columns: list[list[str]]) -> Samples:
        if len(columns) == 1:
            return self._make_partner_samples(Sequences.from_strings(columns[0]), [0] * len(columns[0]), None)
        first, second = columns
        locus_indices = [self._locus_indices.get(sequence, -1) for sequence in first]
        if -1 not in locus_indices:
            return self._make_partner_samples(Sequences.from_strings(second), locus_indices, None)
        if self.predictor.kind == "locus" and not self.predictor.can_score_new_loci:
            message = (
                f"{self.predictor.model.name} knows only the loci that it was trained on, and this is not "
                "the chosen one. Give the partner alone, or choose a multitask model such as odh3-mtl."
            )
            raise FieldError(message, _FIELDS[0], locus_indices.index(-1))
        return make_sequence_samples(self.predictor, first, second)

    def _make_partner_samples(
        self, partners: Sequences, locus_indices: list[int], genome: Genome | None
    ) -> Samples:
        partner_indices = np.arange(len(locus_indices))
        return self.predictor.make_partner_samples(partners, np.array(locus_indices), partner_indices, genome)

    def _reject_unscorable(self, samples: Samples, rows: list[_ParsedPair], sides: list[int]) -> None:
        min_length = self.predictor.model.tags.min_length
        too_short = f"This is too short for {self.predictor.model.name}, which needs {min_length} known bases"
        masks_by_message = {
            "More than half of the bases are N, so there is no score.": is_mostly_unknown(samples.sequences),
            f"{too_short} in a row.": ~has_kmer(samples.sequences, min_length),
        }
        for message, is_unscorable in masks_by_message.items():
            for side, sequence_indices in enumerate((samples.first, samples.second)):
                if is_unscorable[sequence_indices].any():
                    pair_index = int(is_unscorable[sequence_indices].argmax())
                    sequence_index = sequence_indices[pair_index]
                    value_index = _find_source_value(
                        samples.sequences, sequence_index, rows[pair_index], side
                    )
                    raise FieldError(message, _FIELDS[sides[value_index]], pair_index)


def select_tracks(reference: ReferenceData, track_names: Sequence[str]) -> ReferenceData:
    """Restrict the server's tracks to those of one model. A missing track raises `InputError`."""
    tracks = {name: track for name, track in reference.tracks.items() if name in track_names}
    model_reference = ReferenceData(reference.genome, tracks)
    model_reference.require_tracks(track_names)
    return model_reference


def _parse_sequence(text: str) -> str:
    if is_region_text(text):
        raise InputError("This is a region, beside a sequence. Give sequences alone, or regions alone.")
    return parse_pasted_sequence(text)


def _find_source_value(sequences: Sequences, sequence_index: int, pair: _ParsedPair, side: int) -> int:
    """Return the index in `pair` of the value that a sequence came from. Regions may have been reordered."""
    regions = [value for value in pair if isinstance(value, Region)]
    if not regions or sequences.regions is None:
        return min(side, len(pair) - 1)
    chrom, start, end = sequences.regions.iloc[sequence_index][REGION_COLUMNS]
    distances = [(region.chrom != chrom, abs(region.start + region.end - start - end)) for region in regions]
    return distances.index(min(distances))
