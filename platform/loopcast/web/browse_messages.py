"""The response of /api/browse. Positions are 0-based and intervals half-open."""

from pydantic import BaseModel, Field

from loopcast.web.messages import Verdict


class Interval(BaseModel):
    chrom: str = Field(description="The chromosome, as the server's genome names it.")
    start: int = Field(description="The first position, 0-based.")
    end: int = Field(description="The position after the last.")


class Gene(Interval):
    name: str = Field(description="The name in the file of --genes.")


class Track(Interval):
    name: str = Field(description="The name given to --track.")
    values: list[float] = Field(description="The signal in equal bins, in areas of the median peak.")


class Band(BaseModel):
    start: int = Field(description="The position at which bin 0 starts.")
    resolution: int = Field(description="The bin size in bp; a wide view averages the model's bins.")
    values: list[list[float | None]] = Field(
        description="ln(observed / expected). Element [i][d] joins the bins i and i + d; null is unknown."
    )


class BindingSite(BaseModel):
    position: int = Field(description="The motif's centre or the peak's summit.")
    strand: int = Field(description="1 for a forward motif, -1 for a reverse one, and 0 without a motif.")
    strength: float = Field(description="From 0 to 1: by the tracks' peaks if any, else by sequence.")


class Loop(BaseModel):
    start1: int = Field(description="The start of the left anchor.")
    end1: int = Field(description="The end of the left anchor.")
    start2: int = Field(description="The start of the right anchor.")
    end2: int = Field(description="The end of the right anchor.")
    probability: float | None = Field(default=None, description="As a scan gives it; null for a called loop.")


class LoopChange(BaseModel):
    loop: Loop = Field(description="The loop, with its probability on the reference allele.")
    alt_probability: float = Field(description="Its probability on the alternative allele.")
    effect: str = Field(description="lost, gained, weakened or strengthened.")


class Allele(BaseModel):
    map: Band | None = Field(default=None, description="The predicted map; null without a map run.")
    loops: list[Loop] | None = Field(
        default=None, description="The most probable loops first; null without a loop run."
    )
    sites: list[BindingSite] | None = Field(default=None, description="The strongest sites.")


class RunSummary(BaseModel):
    run: str = Field(description="The run's name.")
    model: str = Field(description="The model that made the prediction.")
    verdict: Verdict | None = Field(description="Its verdict on the primary split.")


class View(BaseModel):
    region: Interval = Field(description="The requested region. The data extend a quarter of it each way.")
    chrom_length: int = Field(description="The length of the region's chromosome, in bp.")
    max_width: int = Field(description="The widest region that these runs allow, in bp.")
    runs: list[RunSummary] = Field(description="Each requested run, with its verdict.")
    reference: Allele = Field(description="The predictions for the server's genome.")
    alternative: Allele | None = Field(
        description="The predictions with the variant, in reference coordinates."
    )
    variant_regions: list[Interval] = Field(description="What the variant replaces, or its breakpoints.")
    loop_changes: list[LoopChange] | None = Field(
        description="Loops that the variant changes, the most first."
    )
    observed_map: Band | None = Field(description="From --contacts, or else from the map run.")
    called_loops: list[Loop] = Field(description="The loop run's positive samples.")
    tracks: list[Track] = Field(description="Every track of --track.")
    genes: list[Gene] | None = Field(description="The genes in view; null without --genes.")
    notes: list[str] = Field(description="What limits this view, such as overlap with the training data.")
