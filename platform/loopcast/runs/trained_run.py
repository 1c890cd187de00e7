"""A finished training run: its samples and its saved models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances
from loopcast.core.motif import Motif
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import NO_REFERENCE
from loopcast.core.splits import TEST
from loopcast.core.state import State, extract_substate
from loopcast.core.types import Ints
from loopcast.formats.coordinate_validation import is_same_length
from loopcast.labels.region_queries import ALL_TASKS, find_matching_tasks
from loopcast.models.base import Model, SavedFit
from loopcast.models.controls import build_control
from loopcast.models.distance_prior import DistancePrior
from loopcast.models.logistic import Calibration
from loopcast.models.predictor import Predictor
from loopcast.models.registry import make_model
from loopcast.motifs.matrix import deserialize_motifs
from loopcast.runs import format_v1
from loopcast.runs.held_out import HeldOutFits
from loopcast.runs.sample_splits import (
    SampleSplits,
    TaskGroup,
    get_final_training_mask,
    open_stored_sequences,
    read_columns,
    read_sample_splits,
)
from loopcast.runs.training_record import TrainingRecord
from loopcast.store.arrays import read_states
from loopcast.store.run import Run


@dataclass(frozen=True)
class TrainedRun:
    """Read access to the samples and models of a locus or pairs `run`."""

    run: Run

    @cached_property
    def record(self) -> TrainingRecord:
        """The run's record. Raises InputError for a run of another kind."""
        if (kind := self.run.manifest.kind) not in ("locus", "pairs"):
            raise InputError(
                f"{self.run.name!r} is a {kind} run, with no locus or pair model. Name a locus or pairs run."
            )
        return TrainingRecord.read(self.run)

    @property
    def controls(self) -> list[str]:
        """The names of the run's controls."""
        return list(self.record.control_definitions)

    @cached_property
    def max_scored_distance(self) -> int | None:
        """Twice the longest distance in bp among a pair run's samples; None without coordinates."""
        if self.record.windows is None:
            return None
        return 2 * int(compute_pair_distances(self.run.table("samples", PAIR_COLUMNS)).max())

    def get_model(self, name: str | None = None) -> Model:
        """Return the model or control `name`; by default the first model that the job named."""
        name = name or self.record.models[0]
        if name in self.controls:
            return build_control(name, self.record.control_definitions[name])
        if name not in self.record.models:
            raise InputError(
                f"{self.run.name!r} has no model {name!r}. Choose from {', '.join(self.record.models)}."
            )
        return make_model(name, self.record.kind, self.record.options)

    def resolve_tasks(self, queries: Sequence[str] = ()) -> list[str]:
        """Return the tasks that `queries` select. Each is a name or a region; none, or `all`, is all."""
        if not queries or ALL_TASKS in queries:
            return self.record.tasks
        tasks = []
        for query in queries:
            tasks += [query] if query in self._task_indices else self._find_tasks_by_region(query)
        return list(dict.fromkeys(tasks))

    def check_build(self, genome: Genome, notes: Notes) -> None:
        """Note each chromosome whose length in `genome` is not that of training. Any genome can be scored."""
        for name, length in self.run.read_lengths().items():
            chrom = genome.names.find(name)
            if chrom and not is_same_length(length, genome.lengths[chrom]):
                notes.add("chromosomes differ in length from those of training: is the build the same?")

    def load_predictor(self, model: str | None = None, tasks: Sequence[str] = ()) -> Predictor:
        """Load the final fits of `model` for `tasks`, which are as in `get_model` and `resolve_tasks`.

        A task whose fit failed is left out if all tasks are requested, and otherwise raises InputError.
        """
        record = self.record
        selected_model = self.get_model(model)
        requested_tasks = self.resolve_tasks(tasks)
        states = self.read_final_states(selected_model.name, requested_tasks)
        calibrations = {
            task: Calibration(*state["calibration"]) for state in states for task in state["tasks"]
        }
        if selected_model.tags.is_calibrated:  # the saved calibration is for the balanced samples
            calibrations = dict.fromkeys(calibrations, Calibration(1.0, 0.0))
        fitted_tasks = tuple(task for task in requested_tasks if task in calibrations)
        missing_tasks = [task for task in requested_tasks if task not in calibrations]
        if not fitted_tasks or (missing_tasks and requested_tasks is not record.tasks):
            raise InputError(
                f"{selected_model.name} was not fitted to {format_name_list(missing_tasks)}. "
                "The run's `notes` table says why."
            )
        sequence_loader = open_stored_sequences(self.run)
        fits = [SavedFit(tuple(state["tasks"]), extract_substate("model", state)) for state in states]
        loci = None
        if record.kind == "locus":
            loci = sequence_loader(record.loci[self._get_task_indices(fitted_tasks)])
        held_out_fits = None
        if selected_model.tags.memorizes_samples and not selected_model.tags.is_control:
            read_fold_states = partial(self.read_outer_fold_states, selected_model.name)
            held_out_fits = HeldOutFits(self.run, record, states, read_fold_states)
        return Predictor(
            record.kind,
            selected_model,
            fitted_tasks,
            selected_model.load(fits, sequence_loader),
            calibrations,
            loci,
            record.windows,
            motifs=record.options.motifs or deserialize_motifs(fits[0].state),
            max_distance=self.max_scored_distance,
            held_out_fits=held_out_fits,
        )

    def read_final_states(self, model: str, tasks: Sequence[str]) -> list[State]:
        """Read the final fits that cover `tasks`: `tasks`, `params`, `calibration` and `model.*`."""
        return self._read_states(model, "final", tasks)

    def read_outer_fold_states(self, model: str, tasks: Sequence[str]) -> list[State]:
        """Read the saved outer folds that cover `tasks`: `tasks`, `split`, `fold`, `chosen`, `model.*`."""
        return self._read_states(model, "folds", tasks)

    def load_distance_prior(self, model: str) -> DistancePrior | None:
        """Load the distance prior of `model`; None for a run without loops, or a model that needs none."""
        if self.record.windows is None or self.get_model(model).tags.is_calibrated:
            return None
        (state,) = read_states(format_v1.get_model_directory(self.run, model, "prior"))
        return DistancePrior.from_state(state)

    def get_motifs(self, model: str) -> tuple[Motif, ...]:
        """Return the job's motifs, or else those that the pair model `model` discovered."""
        if self.record.options.motifs:
            return self.record.options.motifs
        states = self.read_final_states(model, self.record.tasks)
        return deserialize_motifs(extract_substate("model", states[0])) if states else ()

    def read_sample_splits(
        self, tasks: Sequence[str] = (), reference: ReferenceData = NO_REFERENCE
    ) -> SampleSplits:
        """Read the samples and folds of `tasks`, or of all, and attach `reference` to the samples."""
        indices = self._get_task_indices(self.resolve_tasks(tasks))
        group = TaskGroup.from_task_indices(indices, self.record.tasks, self.record.task_ends)
        return read_sample_splits(self.run, self.record.kind, [group], reference)[0]

    def read_training_samples(self, columns: Sequence[str] = PAIR_COLUMNS) -> pd.DataFrame:
        """Read `sample` and `columns` for the rows of `samples` that the final models trained on."""
        table = self.run.table("samples", list(dict.fromkeys(["sample", *columns])))
        if TEST not in self.record.splits:
            return table
        _, folds = read_columns(self.run, slice(None))
        return table[get_final_training_mask(folds)[table["sample"]]]

    @cached_property
    def _task_indices(self) -> dict[str, int]:
        return {task: index for index, task in enumerate(self.record.tasks)}

    def _get_task_indices(self, tasks: Sequence[str]) -> Ints:
        return np.array([self._task_indices[task] for task in tasks], np.int64)

    def _read_states(self, model: str, part: format_v1.ModelPart, tasks: Sequence[str]) -> list[State]:
        directory = format_v1.get_model_directory(self.run, model, part)
        requested_tasks = set(tasks)
        batch_numbers = set(self.record.batches[model][self._get_task_indices(tasks)].tolist())
        return [
            state
            for name in directory.list_names()
            if int(name.partition("-")[0]) in batch_numbers
            for state in read_states(directory / name)
            if requested_tasks.intersection(state["tasks"])
        ]

    def _find_tasks_by_region(self, query: str) -> list[str]:
        if tasks := find_matching_tasks(query, self.run.table("tasks")):
            return tasks
        raise InputError(
            f"{self.run.name!r} has no task {query!r}. Choose from {format_name_list(self.record.tasks, 10)}."
        )
