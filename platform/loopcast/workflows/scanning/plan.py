"""The parts of a plan that locus scans and loop scans share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.notes import Notes
from loopcast.core.resources import get_usable_memory_bytes
from loopcast.engine.base import Stage
from loopcast.runs.scan_scores import write_source_verdicts
from loopcast.specs.analyses import ScanJob
from loopcast.store.run import Run
from loopcast.workflows.plan import Estimate, JobContext, partition_by_cost
from loopcast.workflows.scanning.scorers import Scorers, release_worker_cache

WORKER_BYTES = 500_000_000  # Python with its libraries and one model
_ALL_CHROMOSOMES = "all"


@dataclass(frozen=True)
class ScanPlan(ABC):
    """A checked scan with the models of a locus or pairs run."""

    spec: ScanJob
    scorers: Scorers
    notes: Notes

    @property
    def sources(self) -> list[Run]:
        return [self.scorers.run]

    @abstractmethod
    def estimate(self) -> Estimate: ...

    @abstractmethod
    def _run_stages(self, context: JobContext, scoring_stage: Stage) -> None:
        """Write `scores` and `tasks`, and for a validated scan `samples`, `summary` and `verdicts`."""

    def check_resources(self) -> None:
        """Raise `InputError` if one worker needs more memory than this process is allotted."""
        required_bytes = self.estimate().memory
        if required_bytes > get_usable_memory_bytes():
            raise InputError(
                f"This scan needs about {required_bytes / 1e9:,.1f} GB for each worker, and "
                f"{get_usable_memory_bytes() / 1e9:,.1f} GB is allotted. Allot more, or scan fewer "
                "chromosomes (--chrom), tasks (--task) or models (--model) at a time."
            )

    def execute(self, context: JobContext) -> None:
        scorers = self.scorers
        with release_worker_cache():
            context.run.write_lengths(scorers.genome.lengths)
            write_source_verdicts(context.run, scorers.run, scorers.models)
            uses_gpu = any(scorers.trained_run.get_model(name).tags.uses_gpu for name in scorers.models)
            self._run_stages(context, Stage("Scores", uses_gpu=uses_gpu))


def resolve_chromosomes(names: Sequence[str], genome: Genome) -> list[str]:
    """Return the genome's names for the values of --chrom, without duplicates."""
    if _ALL_CHROMOSOMES in names:
        return list(genome.lengths)
    return list(dict.fromkeys(genome.names.require(name, genome.name) for name in names))


def group_chromosomes(lengths: Mapping[str, int], group_length: int) -> list[dict[str, int]]:
    """Split `lengths` into consecutive groups of about `group_length` bp, so that scaffolds share a unit."""
    groups = partition_by_cost(list(lengths), lengths.__getitem__, group_length)
    return [{chrom: lengths[chrom] for chrom in group} for group in groups]


def keep_covered_chromosomes(chroms: list[str], covered: set[str], option: str, notes: Notes) -> list[str]:
    """Return the `chroms` on which the file of `option` has rows, and raise if there are none."""
    kept = [chrom for chrom in chroms if chrom in covered]
    if not kept:
        names = format_name_list(chroms)
        raise InputError(f"{option} has no row on {names}. Check it, or choose another --chrom.")
    notes.add(f"chromosomes skipped: {option} has no row on them", len(chroms) - len(kept))
    return kept
