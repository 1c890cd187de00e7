"""The jobs that use trained models, or need none."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from loopcast.specs.base import Job
from loopcast.specs.fields import (
    ARGUMENT,
    TRACK_HELP,
    Fraction,
    Input,
    Many,
    ModelName,
    RegionText,
    RunReference,
    Size,
    Tracks,
)
from loopcast.specs.training import GENOME_HELP


class ScanJob(Job):
    """Score every window or candidate pair of a chromosome with a run's models."""

    kind: ClassVar[str] = "scan"

    run: Annotated[RunReference, ARGUMENT] = Field(description="The run whose models score.")
    genome: Many[Input] = Field(min_length=1, description=GENOME_HELP)
    other_genome: bool = Field(
        False, description="Validate although --genome is another species or build than that of training."
    )
    chrom: Many[str] = Field(
        [], description="A chromosome to scan, or all. [default: each locus's own; all for a pair run]"
    )
    task: Many[str] = Field([], description="A task of the run, or all. [default: all]")
    model: Many[ModelName] = Field([], description="A model to score with. [default: the run's first]")
    resolution: Size | None = Field(
        None, description="The width of a window. [default: the map's bins, else the run's, else 5kb]"
    )
    locus: Many[RegionText] = Field([], description="A locus that was never profiled; needs an mtl model.")
    sites: Many[Input] = Field(
        [], description="Peaks to pair, for a pair run. Several files are pooled. [default: motif hits]"
    )
    track: Tracks = Field({}, description=TRACK_HELP)
    viewpoints: Input | None = Field(
        None, description="BED of regions, such as promoters, whose partners to list under their names."
    )
    genes: Input | None = Field(None, description="BED of genes, whose names to add at each anchor.")
    min_probability: float = Field(
        0.0001, ge=0, le=1, description="A loop scan stores the candidates that reach this probability."
    )
    max_distance: Size | None = Field(
        None, description="The farthest partner to score. [default: 2Mb for a pair run, else none]"
    )
    contacts: Many[Input] = Field([], description="A Hi-C map to validate against; one for each replicate.")
    exclude: Input | None = Field(
        None, description="BED of regions to leave out of a map's validation. [default: the run's]"
    )
    normalization: str | None = Field(
        None, description="The map's weights to use. [default: weight, else KR]"
    )
    labels: Literal["default", "paper"] = Field(
        "default", description="loopcast's rule for the map's peaks, or the paper's."
    )
    loops: Many[Input] = Field([], description="Called loops to validate against.")
    fdr: Fraction | None = Field(
        None, description="The false discovery rate of peaks or loops. [default: 0.1 for a map]"
    )
    min_count: int | None = Field(None, ge=1, description="Keep loops with at least this many reads.")

    @property
    def validated(self) -> bool:
        return bool(self.contacts or self.loops)

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.contacts:
            self.reject_options(("loops", "min_count"), "with --contacts")
        else:
            self.reject_options(("normalization", "labels"), "without --contacts")
        if not self.validated:
            self.reject_options(("fdr", "min_count", "other_genome"), "without --contacts or --loops")
        if self.locus:
            self.reject_options(("task",), "with --locus")
        return self


class TransferJob(Job):
    """Test every run's models on every run's samples."""

    kind: ClassVar[str] = "transfer"

    runs: Annotated[Many[RunReference], ARGUMENT] = Field(
        min_length=2, description="Two or more finished runs."
    )
    model: Many[ModelName] = Field([], description="Keep to this model.")
    genome: Many[Input] = Field(
        [], description="For models that read the DNA around the anchors. [default: each run's own]"
    )

    @model_validator(mode="after")
    def _check_distinct_runs(self) -> Self:
        if len(self.runs) < 2:
            raise ValueError("The same run is named again. Give two or more different runs.")
        return self


class ProfileJob(Job):
    """Show where features, such as replication origins, lie along loops."""

    kind: ClassVar[str] = "profile"

    loops: Many[Input] = Field(min_length=1, description="Called loops. Each file gets its own profile.")
    features: Input = Field(description="BED of the features.")
    fdr: Fraction | None = Field(None, description="Keep loops at or under this false discovery rate.")
    min_count: int | None = Field(None, ge=1, description="Keep loops with at least this many reads.")
    resolution: Size | None = Field(None, description="The bin size of loops given as midpoints (Fit-Hi-C).")
