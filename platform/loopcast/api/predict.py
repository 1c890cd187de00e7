"""Scoring the rows of a file with a saved model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.api.arguments import Input, Location, Paths, RunLike, open_run, to_list
from loopcast.api.map_predict import predict_map_pairs
from loopcast.api.reference_data import TrackLocations, open_reference
from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.locations import to_location
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.types import Ints
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.detect import list_file_kinds
from loopcast.formats.extra_columns import append_extra_columns, read_extra_columns
from loopcast.formats.loops import read_pairs
from loopcast.formats.partner_files import read_partners, require_genome
from loopcast.formats.sequences import read_sequence_pairs
from loopcast.kernels.parallel import split_range
from loopcast.models.predictor import Predictor
from loopcast.runs.anchor_sites import get_out_of_range_reasons
from loopcast.runs.map_run import load_map_model
from loopcast.runs.pair_samples import NO_LOCUS_REASON, convert_pairs_to_samples
from loopcast.runs.trained_run import TrainedRun

_OFF_GENOME_REASON = "not on the genome"
_UNSCORABLE_REASON = "a sequence is mostly N, or holds no whole k-mer"
_BATCH_ROW_COUNT = 10_000
_PARTNER_FILE_KINDS = ("fasta", "regions", "bedgraph")
_FILE_KINDS = (*_PARTNER_FILE_KINDS, "loops", "sequence-pairs")


def predict(
    run: RunLike,
    input: Input,
    *,
    genome: Paths = (),
    track: TrackLocations = (),
    task: str | Sequence[str] = (),
    model: str | None = None,
    store: Location | None = None,
    notes: Notes | None = None,
) -> pd.DataFrame:
    """Score each row of a file.

    Parameters
    ----------
    run : a finished run, or its name in `store`
    input : BED or BEDPE (with `genome`), FASTA, or a table of sequence pairs
    genome : FASTA or 2bit files
    track : files by the track names that the run was trained with
    task : for a locus run, the loci of which BED and FASTA rows are partners; the rows repeat for each
    model : one of the run's models; by default its first
    notes : collects what was skipped

    Returns
    -------
    DataFrame with a row for each row of `input`, in order: its coordinates or name, `score`, `probability`,
    the `reason` where those are null, and its other columns as text. A map run takes BEDPE; its `score` is
    the predicted ln(observed / expected), and it has no `probability`.
    """
    notes = notes or Notes()
    finished_run = open_run(run, store)
    if finished_run.manifest.kind == "map":
        if task or model:
            raise InputError("A map run has one model and no tasks. Leave out --task and --model.")
        reference = open_reference(genome, track, notes)
        return predict_map_pairs(load_map_model(finished_run), to_location(input), reference, notes)
    trained_run = TrainedRun(finished_run)
    reference = open_reference(genome, track, notes)
    return predict_file(trained_run, to_location(input), reference, model, to_list(task), notes)


def detect_scorable_kind(location: str) -> str:
    """Return the kind as which `predict_file` reads a file, or raise `InputError`."""
    file_kinds = list_file_kinds(location)
    for file_kind in file_kinds:
        if file_kind in _FILE_KINDS:
            return file_kind
    message = f"this is a {file_kinds[0]} file. Give BED, BEDPE, FASTA or sequence pairs."
    raise InputError.from_location(location, None, message)


def predict_file(
    trained_run: TrainedRun,
    location: str,
    reference: ReferenceData,
    model: str | None,
    tasks: Sequence[str],
    notes: Notes,
    *,
    on_samples: Callable[[Samples], None] | None = None,
    skip_out_of_bounds: bool = False,
) -> pd.DataFrame:
    """Run `predict` on an open run and reference.

    `on_samples` is called with the samples before scoring. With `skip_out_of_bounds`, a row beyond the end
    of its chromosome gets a null score instead of raising `InputError`.
    """
    if reference.genome is not None:
        trained_run.check_build(reference.genome, notes)
    file_kind = detect_scorable_kind(location)
    if file_kind in _PARTNER_FILE_KINDS and len(trained_run.record.tasks) > 1 and not tasks:
        task_names = format_name_list(trained_run.record.tasks, 10)
        raise InputError(f"Choose the locus to score against with --task: {task_names}, or all.")
    # Each row of a BEDPE names its own locus, so all of the run's loci must be known.
    predictor = trained_run.load_predictor(model, () if file_kind == "loops" else tasks)
    predictor.check_tracks(reference)
    scorer = _FileScorer(predictor, location, reference, notes, on_samples, skip_out_of_bounds)
    if file_kind == "loops":
        return scorer.score_pairs(trained_run.resolve_tasks(tasks))
    if file_kind == "sequence-pairs":
        return scorer.score_sequence_pairs()
    return scorer.score_partners(file_kind)


def make_sequence_samples(predictor: Predictor, first: Sequence[str], second: Sequence[str]) -> Samples:
    """Make a sample of each two bare sequences. For a locus run `first` holds loci, which needs `mtl`."""
    if predictor.kind == "pairs":
        return Samples.from_strings(first, second)
    locus_indices, loci = pd.Series(first).factorize()
    partners = Sequences.from_strings(second)
    partner_indices = np.arange(len(partners))
    return predictor.make_partner_samples(
        partners, locus_indices, partner_indices, None, Sequences.from_strings(loci)
    )


@dataclass(frozen=True)
class _FileScorer:
    predictor: Predictor
    location: str
    reference: ReferenceData
    notes: Notes
    on_samples: Callable[[Samples], None] | None
    skip_out_of_bounds: bool

    def score_sequence_pairs(self) -> pd.DataFrame:
        table = read_sequence_pairs(self.location, self.notes, labelled=False)
        samples = make_sequence_samples(self.predictor, table["seq1"].tolist(), table["seq2"].tolist())
        results = self._add_scores(table[["line"]], self._score_rows(np.arange(len(table)), samples))
        return append_extra_columns(results, read_extra_columns(self.location, "sequence-pairs"))

    def score_pairs(self, preferred_tasks: Sequence[str]) -> pd.DataFrame:
        table = read_pairs(self.location, self.notes).reset_index(drop=True)
        genome = require_genome(self.reference.genome, self.location)
        on_genome = validate_coordinates(
            table, genome, self.location, self.notes, skip_out_of_bounds=self.skip_out_of_bounds
        )
        scored_parts = []
        for batch in self._split_pairs(on_genome):
            rows, samples, tasks = convert_pairs_to_samples(
                self.predictor, batch, genome, self.notes, preferred_tasks, self.reference.tracks
            )
            if self.predictor.kind == "locus":
                table["task"] = pd.Series(tasks, rows)
            scored_parts.append(self._score_rows(rows, samples))
        scored = pd.concat(scored_parts)
        results = self._add_scores(table.filter([*PAIR_COLUMNS, "task"]), scored)
        reasons = get_out_of_range_reasons(self.predictor, on_genome.drop(scored.index))
        results.loc[reasons.index, "reason"] = reasons.replace("", NO_LOCUS_REASON)
        return append_extra_columns(results, read_extra_columns(self.location, "loops"))

    def _split_pairs(self, pairs: pd.DataFrame) -> list[pd.DataFrame]:
        """Split a pair run's rows into batches of neighbours, since a batch's bases are held in memory."""
        if self.predictor.kind == "locus" or len(pairs) <= _BATCH_ROW_COUNT:
            return [pairs]
        pairs = pairs.sort_values(["chrom1", "start1"])
        return [pairs.iloc[rows] for rows in split_range(len(pairs), _BATCH_ROW_COUNT)]

    def score_partners(self, file_kind: str) -> pd.DataFrame:
        predictor = self.predictor
        if predictor.kind == "pairs":
            message = "a pair model scores two at a time. Give BEDPE or sequence pairs."
            raise InputError.from_location(self.location, None, message)
        genome = self.reference.genome
        partners = read_partners(
            self.location, genome, self.notes, skip_out_of_bounds=self.skip_out_of_bounds
        )
        locus_indices, partner_indices = np.indices((len(predictor.tasks), len(partners.rows))).reshape(2, -1)
        samples = predictor.make_partner_samples(partners.sequences, locus_indices, partner_indices, genome)
        table = pd.concat([partners.table.assign(task=task) for task in predictor.tasks], ignore_index=True)
        rows = locus_indices * len(partners.table) + partners.rows[partner_indices]
        results = self._add_scores(table, self._score_rows(rows, samples))
        if file_kind == "fasta":
            return results
        extra_columns = read_extra_columns(self.location, file_kind)
        name_titles = [
            title for title, column in extra_columns.items() if column.equals(partners.table.get("name"))
        ]
        extra_columns = extra_columns.drop(columns=name_titles[:1])
        return append_extra_columns(
            results, pd.concat([extra_columns] * len(predictor.tasks), ignore_index=True)
        )

    def _score_rows(self, rows: Ints, samples: Samples) -> pd.DataFrame:
        """Return the `score` and `probability` of `samples`, indexed by their `rows` of the result."""
        if self.on_samples is not None:
            self.on_samples(samples)
        scores = self.predictor.score(samples)
        probabilities = self.predictor.compute_probabilities(samples, scores)
        return pd.DataFrame({"score": scores, "probability": probabilities}, rows)

    def _add_scores(self, table: pd.DataFrame, scored: pd.DataFrame) -> pd.DataFrame:
        """Add `score`, `probability` and `reason` to `table`, from the result of `_score_rows`."""
        rows = scored.index.to_numpy()
        scores, probabilities = np.full((2, len(table)), np.nan)
        scores[rows] = scored["score"]
        probabilities[rows] = scored["probability"]
        is_unscorable = np.isnan(scores[rows])
        self.notes.add(f"rows not scored: {_UNSCORABLE_REASON}", is_unscorable.sum())
        reasons = pd.Series(_OFF_GENOME_REASON, table.index, "str")
        reasons.iloc[rows[~is_unscorable]] = None
        reasons.iloc[rows[is_unscorable]] = _UNSCORABLE_REASON
        return table.assign(score=scores, probability=probabilities, reason=reasons)
