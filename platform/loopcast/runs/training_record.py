"""The metadata that a training run stores so that its models can be loaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from loopcast.core.samples import SampleKind
from loopcast.core.state import State, add_state_prefix, extract_substate
from loopcast.core.types import Ints
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import ModelOptions
from loopcast.motifs.matrix import deserialize_motifs, serialize_motifs
from loopcast.runs import format_v1
from loopcast.store.arrays import read_states, write_states
from loopcast.store.run import Run


@dataclass(frozen=True)
class TrainingRecord:
    """A training run's tasks, models and options.

    Attributes
    ----------
    task_ends : int array, shape (task_count,)
        The sample number at which each task's samples end.
    loci : int array, shape (task_count,)
        The id of each task's locus: the first sequence of its first sample.
    batches : mapping
        For each model and control, the batch that holds each task; int array, shape (task_count,).
    windows : AnchorWindows or None
        How anchors became sequences, in a run that learned from loops.
    control_definitions : mapping
        Each control's argument to `build_control`.
    """

    kind: SampleKind
    tasks: list[str]
    task_ends: Ints
    loci: Ints
    models: list[str]
    splits: list[str]
    batches: Mapping[str, Ints]
    options: ModelOptions
    windows: AnchorWindows | None
    control_definitions: Mapping[str, State]

    def write(self, run: Run) -> None:
        """Store the record in `run`."""
        state: State = {
            "kind": self.kind,
            "tasks": self.tasks,
            "task_ends": self.task_ends,
            "loci": self.loci,
            "models": self.models,
            "splits": self.splits,
            "controls": self.control_definitions,
            "options": {
                "seed": self.options.seed,
                "odh_distance": self.options.odh_distance,
                "strand": self.options.strand,
                "word2vec_epochs": self.options.word2vec_epochs,
                "motifs": [],  # the matrices are under `motifs.*`
            },
        }
        state |= add_state_prefix("batches", self.batches)
        state |= add_state_prefix("motifs", serialize_motifs(self.options.motifs))
        if self.windows:
            state |= add_state_prefix("windows", self.windows.to_state())
        write_states(run.directory / format_v1.RECORD_PATH, [state])

    @classmethod
    def read(cls, run: Run) -> Self:
        """Read the record of `run`, in any format."""
        (state,) = read_states(run.directory / format_v1.RECORD_PATH)
        batches = extract_substate("batches", state)
        windows_state = extract_substate("windows", state)
        options = ModelOptions(
            seed=state["options"]["seed"],
            odh_distance=state["options"]["odh_distance"],
            strand=state["options"]["strand"],
            word2vec_epochs=state["options"]["word2vec_epochs"],
            motifs=deserialize_motifs(extract_substate("motifs", state)),
        )
        return cls(
            kind=state["kind"],
            tasks=state["tasks"],
            task_ends=state["task_ends"],
            loci=state["loci"],
            models=state["models"],
            splits=state["splits"],
            batches=batches,
            options=options,
            windows=AnchorWindows.from_state(windows_state) if windows_state else None,
            control_definitions=state.get("controls") or format_v1.infer_control_definitions(batches),
        )
