"""The job that trains a contact map model."""

from typing import ClassVar

from pydantic import Field

from loopcast.specs.base import Job
from loopcast.specs.fields import TRACK_HELP, Input, Many, Size, Tracks
from loopcast.specs.training import GENOME_HELP


class MapJob(Job):
    """Learn to predict a Hi-C map from sequence and any signal tracks."""

    kind: ClassVar[str] = "map"

    genome: Many[Input] = Field(min_length=1, description=GENOME_HELP)
    contacts: Many[Input] = Field(min_length=1, description="A Hi-C map. Replicates are summed.")
    resolution: Size | None = Field(None, description="The bin size, from 2kb up. [default: the map's]")
    normalization: str | None = Field(
        None, description="The map's weights to use. [default: weight, else KR]"
    )
    motif: Input | None = Field(
        None, description="JASPAR or MEME motifs. [default: found in the tracks' peaks, else none]"
    )
    track: Tracks = Field({}, description=TRACK_HELP)
    sites: Input | None = Field(
        None, description="Peaks that show which motif hits are bound. Only training needs them."
    )
    chrom: Many[str] = Field([], description="A chromosome to learn from. [default: all with contacts]")
    test_chrom: Many[str] = Field([], description="A chromosome to hold out of all training, and test on.")
    max_distance: Size = Field(2_000_000, description="The farthest contact to predict.")
    exclude: Input | None = Field(None, description="BED of regions where the map is unreliable.")
    folds: int = Field(5, ge=2, le=20, description="Folds of chromosomes, or of stretches if they are few.")
