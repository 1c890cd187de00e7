"""A transfer job: every run's models on every run's samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.notes import Notes
from loopcast.core.tracks import SignalTrack
from loopcast.engine.base import Stage, Unit
from loopcast.formats import cache, files
from loopcast.formats.coordinate_validation import check_lengths
from loopcast.formats.genome import open_genome
from loopcast.formats.signal_tracks import open_tracks
from loopcast.runs.trained_run import TrainedRun
from loopcast.specs.analyses import TransferJob
from loopcast.store.references import open_run
from loopcast.store.run import Run
from loopcast.workflows.plan import WORKER_BYTES, Estimate, JobContext, JobKind
from loopcast.workflows.transfer_evaluation import TransferEvaluation

_SECONDS_PER_SAMPLE = 5e-4
_MEMORY_BYTES_PER_SAMPLE = 10_000
_STORED_BYTES_PER_ROW = 100


@dataclass(frozen=True)
class TransferPlan:
    """The `evaluations` among the runs `sources`. Each is one unit."""

    sources: list[Run]
    evaluations: Sequence[TransferEvaluation]
    notes: Notes

    def estimate(self) -> Estimate:
        """Estimate the job's resources from the sizes of the tested runs."""
        task_ends = {run: TrainedRun(run).record.task_ends for run in self.sources}
        sample_counts = {run: int(ends[-1]) for run, ends in task_ends.items()}
        tested_runs = [evaluation.tested_on for evaluation in self.evaluations]
        return Estimate(
            tasks=sum(map(len, task_ends.values())),
            samples=sum(sample_counts.values()),
            units=len(tested_runs),
            memory=WORKER_BYTES + _MEMORY_BYTES_PER_SAMPLE * max(sample_counts[run] for run in tested_runs),
            storage=_STORED_BYTES_PER_ROW * sum(len(task_ends[run]) for run in tested_runs),
            cpu_seconds=_SECONDS_PER_SAMPLE * sum(sample_counts[run] for run in tested_runs),
        )

    def execute(self, context: JobContext) -> None:
        """Write the `transfer` table."""
        run = context.run
        units = [
            Unit(run.markers, f"transfer-{index}", partial(_write_evaluation, run, f"{index:05}", evaluation))
            for index, evaluation in enumerate(self.evaluations)
        ]
        for notes in context.gather(Stage("Transfer"), units):
            self.notes.extend(notes)


def _write_evaluation(run: Run, part: str, evaluation: TransferEvaluation) -> list[tuple[str, int]]:
    notes = Notes()
    run.write_table("transfer", evaluation.evaluate(notes), part)
    return list(notes)


def prepare_transfer_job(spec: TransferJob) -> TransferPlan:
    """Open the runs of `spec` and any genomes that their models need, and list the evaluations."""
    notes = Notes()
    trained_runs = _open_runs(spec)
    given_genome = open_genome(spec.genome, notes) if spec.genome else None
    genomes: dict[Run, Genome] = {}
    evaluations = []
    for source in trained_runs:
        for model_name in source.record.models:
            if spec.model and model_name not in spec.model:
                continue
            if not source.read_final_states(model_name, source.resolve_tasks()):
                notes.add(f"models skipped: {model_name} was not fitted in {source.run.name}")
                continue
            track_names: Sequence[str] = ()
            if source.run.manifest.spec.get("track"):
                track_names = source.load_predictor(model_name).scorer.requirements.track_names
            for target in trained_runs:
                if source == target or not _needs_genome(source, model_name, target):
                    evaluations.append(TransferEvaluation(source.run, target.run, model_name, None))
                elif _lacks_coordinates(target):
                    notes.add(
                        f"tests skipped: {model_name} reads the genome, and {target.run.name} "
                        "has no coordinates"
                    )
                elif missing := set(track_names) - set(target.run.manifest.spec.get("track", ())):
                    notes.add(
                        f"tests skipped: {model_name} of {source.run.name} reads the track {min(missing)}, "
                        f"which {target.run.name} lacks"
                    )
                else:
                    if target.run not in genomes:
                        genomes[target.run] = _resolve_genome(target.run, given_genome, notes)
                    genome = genomes[target.run]
                    tracks = _open_run_tracks(target.run, track_names, genome, notes)
                    evaluations.append(TransferEvaluation(source.run, target.run, model_name, genome, tracks))
    return TransferPlan([trained_run.run for trained_run in trained_runs], evaluations, notes)


def summarize_transfer(run: Run) -> pd.DataFrame:
    """Return the mean AUC over tasks, for each model and pair of runs."""
    groups = run.table("transfer").groupby(["model", "trained_on", "tested_on"], sort=False, as_index=False)
    return groups.agg({"auc": "mean", "n_samples": "sum", "n_left_out": "sum"})


def _open_runs(spec: TransferJob) -> list[TrainedRun]:
    trained_runs = []
    name_by_kind = {}
    with ErrorCollector() as errors:
        for name in spec.runs:
            with errors.collect():
                trained_runs.append(TrainedRun(open_run(name, spec.store)))
                name_by_kind[trained_runs[-1].record.kind] = name
    if len(name_by_kind) > 1:
        raise InputError(
            f"{name_by_kind['locus']!r} is a locus run and {name_by_kind['pairs']!r} a pair run. "
            "Give runs of one kind."
        )
    model_names = list(
        dict.fromkeys(name for trained_run in trained_runs for name in trained_run.record.models)
    )
    if unknown_names := [name for name in spec.model if name not in model_names]:
        raise InputError(
            f"None of the runs has {format_name_list(unknown_names)}. "
            f"Choose from {format_name_list(model_names, 10)}."
        )
    return trained_runs


def _lacks_coordinates(trained_run: TrainedRun) -> bool:
    return trained_run.record.kind == "pairs" and trained_run.record.windows is None


def _needs_genome(source: TrainedRun, model_name: str, target: TrainedRun) -> bool:
    """Return whether the model reads beyond the stored sequences of `target`, or reads other windows."""
    if _lacks_coordinates(source):
        return False
    if source.get_model(model_name).tags.needs_genome:
        return True
    source_windows = source.record.windows
    target_windows = target.record.windows
    if source_windows is None or target_windows is None:
        return False
    return bool(source_windows.width != target_windows.width or source_windows.motif or target_windows.motif)


def _open_run_tracks(run: Run, names: Sequence[str], genome: Genome, notes: Notes) -> dict[str, SignalTrack]:
    """Open the tracks `names` from the files that `run` was trained with, which must be unchanged."""
    locations = {name: run.manifest.spec["track"][name] for name in names}
    for name, location in locations.items():
        digest = run.manifest.identity["track"][name]
        if not files.is_existing_file(location) or cache.compute_file_digest(location) != digest:
            raise InputError(
                f"The track {name!r} of {run.name!r}, {location}, has moved or changed. Restore it."
            )
    return open_tracks(locations, genome, notes)


def _resolve_genome(run: Run, given_genome: Genome | None, notes: Notes) -> Genome:
    """Validate `given_genome` against `run`, or else open the run's own genome if its files are unchanged."""
    if given_genome is None:
        paths = run.manifest.spec["genome"]
        digests = run.manifest.identity["genome"]
        if (
            not all(map(files.is_existing_file, paths))
            or list(map(cache.compute_file_digest, paths)) != digests
        ):
            raise InputError(
                f"A model reads the genome around the samples of {run.name!r}, and {format_name_list(paths)} "
                "has moved or changed. Give it with --genome."
            )
        return open_genome(paths, notes)
    check_lengths(run.read_lengths(), given_genome, f"The run {run.name!r}")
    for chrom in run.table("samples", ["chrom2"])["chrom2"].unique():
        given_genome.names.require(chrom, f"{given_genome.name}, given for the samples of {run.name!r},")
    return given_genome


JOB_KIND = JobKind(
    prepare=prepare_transfer_job,
    summarize=summarize_transfer,
    next_query="select * from transfer where {own}",
    next_steps=("report {run}",),
)
