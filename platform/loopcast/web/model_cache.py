"""A thread-safe cache of loaded models."""

import math
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import get_natural_sort_key
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS, format_region_names
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences, to_text
from loopcast.core.splits import sort_splits
from loopcast.core.types import Floats, Ints
from loopcast.models.base import SupportsPrecomputation
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.errors import translate_storage_errors
from loopcast.store.run import Run
from loopcast.store.store import Store
from loopcast.web.field_errors import NO_GENOME_MESSAGE, FieldError, annotate_field_errors
from loopcast.web.messages import Verdict
from loopcast.web.request_parsing import PairRequestParser

_MAX_CACHED_MODELS = 8
_MAX_EXAMPLE_COUNT = 20
_BATCH_SIZE = 1_000  # pairs scored per acquisition of a model's lock


@dataclass(frozen=True)
class TrainingDomain:
    """What a model's inputs were like in training, for detecting inputs that differ.

    Attributes
    ----------
    length_range : the shortest and the longest scored sequence, in bp
    has_other_genome : whether the server's genome differs from the training sequences at their coordinates
    """

    length_range: tuple[int, int]
    has_other_genome: bool

    def add_difference_notes(self, samples: Samples, notes: Notes) -> None:
        """Add notes for the sequences of `samples` that have unusual lengths or come from another genome."""
        lengths = _get_scored_lengths(samples)
        min_length, max_length = self.length_range
        notes.add(
            "sequences under half or over twice the lengths that the model learned from",
            ((2 * lengths < min_length) | (lengths > 2 * max_length)).sum(),
        )
        if self.has_other_genome and samples.genome is not None:
            notes.add("pairs read from another genome than the model learned from", len(samples))


class CachedModel:
    """One model of a run, loaded for one task or for all.

    Its examples, `training_domain`, `positive_fraction` and `task_verdicts` describe its first task.
    """

    def __init__(self, run: Run, model_name: str | None, task: str | None, reference: ReferenceData) -> None:
        with annotate_field_errors("run"):
            trained_run = TrainedRun(run)
            model_names = trained_run.record.models
        model_name = model_name or model_names[0]
        if model_name not in model_names:
            choices = ", ".join(model_names)
            raise FieldError(f"{run.name!r} has no model {model_name!r}. Choose from {choices}.", "model")
        with annotate_field_errors("task"):
            self.predictor = trained_run.load_predictor(model_name, [task] if task else [])
        self.genome = reference.genome
        self.parser = PairRequestParser(self.predictor, reference)
        self.needs_genome = self.parser.needs_genome
        first_task = self.predictor.tasks[0]
        self.verdicts = convert_verdicts(run.table("verdicts", model=model_name))
        summary = run.table("summary", model=model_name, task=first_task)
        self.task_verdicts = convert_verdicts(summary.assign(value=summary["auc"]))

        samples = trained_run.read_sample_splits([first_task]).samples
        self.positive_fraction = float(samples.label.mean())
        self._examples = _select_examples(samples)
        lengths = _get_scored_lengths(samples)
        self.training_domain = TrainingDomain(
            (int(lengths.min()), int(lengths.max())),
            _has_other_genome(self._examples.sequences, self.genome),
        )
        self._scoring_lock = threading.Lock()
        if self.predictor.kind == "locus" and isinstance(self.predictor.scorer, SupportsPrecomputation):
            self.predictor.scorer.make_tables(self._examples)

    def score_samples(self, samples: Samples, notes: Notes) -> tuple[Floats, Floats]:
        """Return the scores and probabilities of `samples`, each of shape (len(samples),).

        One thread scores at a time, because a scorer may allocate large tables for a call.
        """
        batch_scores = []
        for start in range(0, len(samples), _BATCH_SIZE):
            batch = samples.take(slice(start, start + _BATCH_SIZE)).drop_unused_sequences()
            with self._scoring_lock:
                batch_scores.append(self.predictor.score(batch))
        scores = np.concatenate(batch_scores)
        self.training_domain.add_difference_notes(samples, notes)
        return scores, self.predictor.compute_probabilities(samples, scores)

    def get_example(self, index: int) -> tuple[str, str]:
        """Return the seq1 and seq2 texts of a positive sample; `index` wraps around.

        They are regions if the model needs a genome. seq1 is empty for a locus run.
        """
        row = index % len(self._examples)
        sequences = self._examples.sequences.take(
            np.array([self._examples.first[row], self._examples.second[row]])
        )
        if not self.needs_genome:
            first, second = map(to_text, sequences)
        elif self.genome is None or sequences.regions is None:
            raise InputError(NO_GENOME_MESSAGE)
        else:
            regions = sequences.regions.assign(start=sequences.regions["start"].clip(0))
            first, second = format_region_names(regions)
        return "" if self.predictor.kind == "locus" else first, second


def convert_verdicts(table: pd.DataFrame) -> list[Verdict]:
    """Convert one model's rows of `verdicts` or `summary` to API messages, the primary split first."""
    table = table.set_index("split", drop=False).loc[sort_splits(table["split"])]
    return [Verdict(**row) for row in table.astype(object).where(table.notna(), None).to_dict("records")]


def _get_scored_lengths(samples: Samples) -> Ints:
    """Return the lengths of both anchors, or only of the partners in a locus run."""
    indices = samples.second if samples.kind == "locus" else np.concatenate([samples.first, samples.second])
    return np.asarray(samples.sequences.lengths[indices])


def _select_examples(samples: Samples) -> Samples:
    """Take evenly spaced positives, and copy their sequences so that the run's others can be freed."""
    positives = np.flatnonzero(samples.label == 1)
    step = math.ceil(len(positives) / _MAX_EXAMPLE_COUNT)
    examples = samples.take(positives[::step]).drop_unused_sequences()
    return replace(examples, sequences=Sequences.concatenate([examples.sequences]))


def _has_other_genome(sequences: Sequences, genome: Genome | None) -> bool:
    if genome is None or sequences.regions is None:
        return False
    regions = sequences.regions[REGION_COLUMNS].to_numpy()
    return any(
        not np.array_equal(genome.fetch(genome_chrom, start, end), codes)
        for (chrom, start, end), codes in zip(regions, sequences, strict=True)
        if (genome_chrom := genome.names.find(chrom))
    )


@dataclass
class _CacheEntry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None


class ModelCache:
    """The most recently used models of a store. A replaced run is loaded again; a failure is not cached."""

    def __init__(self, store: Store, reference: ReferenceData) -> None:
        self.store = store
        self.reference = reference
        self._lookup_lock = threading.Lock()
        self._get_entry = lru_cache(_MAX_CACHED_MODELS)(lambda *key: _CacheEntry())

    def get_run(self, run_name: str) -> Run:
        """Open a finished run, or raise `FieldError` for the field `run`."""
        with translate_storage_errors(), annotate_field_errors("run"):
            return self.store.run(run_name)

    def list_choices(self, run_name: str) -> tuple[list[str], list[str]]:
        """Return a training run's model names, and its loci in genome order if it is a locus run."""
        with annotate_field_errors("run"):
            record = TrainedRun(self.get_run(run_name)).record
        tasks = sorted(record.tasks, key=get_natural_sort_key) if record.kind == "locus" else []
        return list(record.models), tasks

    def get_model(self, run_name: str, model_name: str | None, task: str | None) -> CachedModel:
        """Return a run's model for scoring pairs. None selects the first model, and all tasks."""
        return self.get_or_load(run_name, CachedModel, model_name, task, self.reference)

    def get_or_load[T](self, run_name: str, load: Callable[..., T], *arguments: Hashable) -> T:
        """Return `load(run, *arguments)`, cached until the run is replaced. Threads share one load."""
        run = self.get_run(run_name)
        manifest = run.manifest
        with self._lookup_lock:
            entry = self._get_entry(run_name, manifest.created, manifest.updated, load, arguments)
        with entry.lock, translate_storage_errors():
            if entry.value is None:
                entry.value = load(run, *arguments)
            value: T = entry.value
            return value
