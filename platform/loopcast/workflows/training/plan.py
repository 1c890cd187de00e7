"""The plan of a training job whose samples are in memory: a whole job, or one shard of a large one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

from loopcast.core.composition import is_scorable
from loopcast.core.errors import InputError, LoopcastError
from loopcast.core.notes import Notes
from loopcast.core.resources import get_usable_memory_bytes
from loopcast.core.samples import Samples
from loopcast.core.types import Ints, Mask
from loopcast.engine.base import Unit
from loopcast.formats.motifs import read_motifs
from loopcast.kernels.params import OdhParams
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import Model, ModelOptions
from loopcast.models.controls import AnyControl, make_controls
from loopcast.runs.sample_splits import SampleSplits, ShardOffsets
from loopcast.specs.training import TrainingJob
from loopcast.store.directory import Directory
from loopcast.store.run import Run
from loopcast.store.sequences import compute_sequence_digest
from loopcast.workflows.plan import WORKER_BYTES, Estimate, JobContext
from loopcast.workflows.training.batches import TrainingContext, Workload
from loopcast.workflows.training.estimates import estimate_fit_bytes, estimate_resources
from loopcast.workflows.training.kernels import KernelPlan, KernelProduct
from loopcast.workflows.training.sample_writer import SampleWriter
from loopcast.workflows.training.stages import ShardSchedule, run_training_stages

_SAMPLES_MARKER_NAME = "design"

type Analysis = Callable[[TrainingContext, Workload], list[Unit]]


def make_model_options(spec: TrainingJob, notes: Notes) -> ModelOptions:
    """Return the options of `spec` that models read, with its motif file parsed."""
    motifs = tuple(read_motifs(spec.motif, notes)) if spec.motif else ()
    return ModelOptions(spec.seed, spec.odh_distance, spec.strand, spec.word2vec_epochs, motifs)


def select_scorable_samples(samples: Samples, models: Sequence[Model], notes: Notes) -> Mask:
    """Return a mask of the `samples` that all `models` can score, so that all use the same ones."""
    is_usable = is_scorable(samples.sequences, max(model.tags.min_length for model in models))
    mask = is_usable[samples.first] & is_usable[samples.second]
    notes.add("samples skipped: a sequence is mostly N, or holds no whole k-mer", (~mask).sum())
    return np.asarray(mask)


@dataclass
class TrainingPlan:
    """Samples, folds and models to train.

    Attributes
    ----------
    windows : AnchorWindows, optional
        How anchors became sequences, in a job that learns from loops.
    measures : DataFrame, optional
        A row for each sample, with its count, expected, z and q.
    analyses : list of callables
        Each makes units that run after the final models are saved.
    independent_analyses : list of callables
        Each makes units that read no fit.
    offsets : ShardOffsets
        Where these samples start in the run.
    extra_controls : sequence of controls
        Those beyond the ones that every job of this kind has.
    task_annotations : DataFrame, optional
        Further columns of the `tasks` table, indexed by task.
    """

    spec: TrainingJob
    sample_splits: SampleSplits
    models: Sequence[Model]
    options: ModelOptions
    notes: Notes
    windows: AnchorWindows | None = None
    measures: pd.DataFrame | None = None
    analyses: list[Analysis] = field(default_factory=list)
    independent_analyses: list[Analysis] = field(default_factory=list)
    offsets: ShardOffsets = field(default_factory=ShardOffsets)
    extra_controls: Sequence[AnyControl] = ()
    task_annotations: pd.DataFrame | None = None

    @cached_property
    def control_models(self) -> list[AnyControl]:
        samples = self.sample_splits.samples
        has_coordinates = samples.sequences.regions is not None
        return [*make_controls(samples.kind, has_coordinates), *self.extra_controls]

    @cached_property
    def workload(self) -> Workload:
        return Workload(
            self.sample_splits, [*self.models, *self.control_models], self.spec.folds, self.offsets
        )

    def estimate(self) -> Estimate:
        """Estimate the job's resources from the units that `execute` would run."""
        return estimate_shards([self])

    def check_resources(self) -> None:
        """Raise if gensim is needed and missing, or if one fit needs more memory than is allotted."""
        if any(model.tags.needs_gensim for model in self.models) and not find_spec("gensim"):
            raise LoopcastError(
                "Training word2vec needs gensim. Install it with `python -m loopcast.install_gensim`, "
                "or choose a model such as tnc-cnn."
            )
        fit_bytes, description = max(estimate_fit_bytes(self.workload, model) for model in self.models)
        required_bytes = WORKER_BYTES + fit_bytes
        usable_bytes = get_usable_memory_bytes()
        if required_bytes > usable_bytes:
            raise InputError(
                f"{description} needs about {required_bytes / 1e9:,.1f} GB, and {usable_bytes / 1e9:,.1f} GB "
                "is "
                "allotted. Use fewer samples, or a model without a kernel, such as tnc-xgboost."
            )

    def execute(self, context: JobContext) -> None:
        """Train all models on these samples."""
        execute_shards(context, [lambda offsets: self], self.notes)

    def make_schedule(self, run: Run, store: Directory) -> ShardSchedule:
        """Return the work on these samples, to be written to `run` and to the cache of `store`."""
        samples = self.sample_splits.samples
        kernel_plans = self._plan_kernels()
        digest = compute_sequence_digest(samples.sequences) if kernel_plans else ""
        caches = {plan.odh.key: plan.open_cache(store, digest) for plan in kernel_plans}
        first_id = self.offsets.sequence
        training_context = TrainingContext(
            run, samples.kind, samples.reference, caches, first_id, self.spec.folds, self.spec.seed
        )

        def make_units(analyses: Sequence[Analysis]) -> list[Unit]:
            return [unit for analysis in analyses for unit in analysis(training_context, self.workload)]

        return ShardSchedule(
            training_context=training_context,
            offsets=self.offsets,
            tasks=samples.tasks,
            sample_count=len(samples),
            splits=list(self.sample_splits.folds),
            kernels=[(plan, KernelProduct(run, caches[plan.odh.key], first_id)) for plan in kernel_plans],
            batches=self.workload.batches,
            analysis_units=make_units(self.analyses),
            independent_units=make_units(self.independent_analyses),
        )

    def _plan_kernels(self) -> list[KernelPlan]:
        rows_by_kernel: dict[OdhParams, list[Ints]] = {}
        for model in self.models:
            if model.tags.kernel:
                rows = [workload.sequence_rows for workload in self.workload.group_workloads[model.name]]
                rows_by_kernel.setdefault(model.tags.kernel, []).extend(rows)
        sequences = self.sample_splits.samples.sequences
        return [KernelPlan.from_sequences(odh, sequences, rows) for odh, rows in rows_by_kernel.items()]


def estimate_shards(plans: Iterable[TrainingPlan]) -> Estimate:
    """Estimate the resources of a job whose shards are `plans`. Each is released before the next is used."""
    placeholder = Directory("")  # the units are only counted
    run = Run("", placeholder)
    return estimate_resources((plan.workload, plan.make_schedule(run, placeholder)) for plan in plans)


def execute_shards(
    context: JobContext, plan_factories: Sequence[Callable[[ShardOffsets], TrainingPlan]], notes: Notes
) -> None:
    """Store each shard's samples in turn, keeping only its schedule in memory, and then run all stages.

    Parameters
    ----------
    context : JobContext
    plan_factories : sequence of callables
        Each loads one shard's plan, given its offsets. All plans have the same spec, models and splits.
    notes : Notes
        Receives the tasks that failed.
    """
    run = context.run
    writer = SampleWriter(run, is_stored=run.markers.contains(_SAMPLES_MARKER_NAME))
    schedules = []
    for make_plan in plan_factories:
        plan = make_plan(writer.next_offsets)
        writer.add_shard(plan.workload, plan.measures, plan.task_annotations)
        schedules.append(plan.make_schedule(run, context.store.directory))
        definitions = {control.name: control.to_definition() for control in plan.control_models}
        write_record = partial(writer.write_record, plan.options, plan.windows, definitions)
        del plan  # before the next shard is loaded
    Unit(run.markers, _SAMPLES_MARKER_NAME, write_record).run()
    context.display.print_message(writer.format_summary())
    run_training_stages(context, schedules, notes)
