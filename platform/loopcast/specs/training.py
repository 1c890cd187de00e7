"""The jobs that train models."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from loopcast.core.limits import MAX_ODH_DISTANCE
from loopcast.specs.base import Job
from loopcast.specs.fields import TRACK_HELP, Fraction, Input, Many, ModelName, Rate, RegionText, Size, Tracks
from loopcast.specs.models import EXTRUSION_MODEL

GENOME_HELP = "FASTA (plain, gzip or bgzip) or 2bit. Several files make one genome."


class TrainingJob(Job):
    model: Many[ModelName] = Field([], description="<features>-<classifier>.")
    split: Many[Literal["blocked", "random"]] = Field(
        ["blocked"],
        min_length=1,
        description="blocked keeps neighbours in one fold; random is the papers' shuffle.",
    )
    folds: int = Field(5, ge=2, le=20, description="Outer and inner folds.")
    labels: Literal["default", "paper"] = Field(
        "default", description="loopcast's labelling rule, or the paper's."
    )
    odh_distance: int = Field(
        100, ge=0, le=MAX_ODH_DISTANCE, description="The farthest that paired k-mers lie apart."
    )
    strand: Literal["forward", "both"] = Field("forward", description="The strands that ODH features count.")
    motif: Input | None = Field(
        None, description="JASPAR or MEME motifs. [default: found in the training anchors]"
    )
    word2vec_epochs: int = Field(
        1, ge=1, le=1_000, description="Passes of word2vec over the training sequences."
    )


class LocusJob(TrainingJob):
    """Learn which sequences contact each locus, from called peaks or from counts."""

    kind: ClassVar[str] = "locus"

    genome: Many[Input] = Field(min_length=1, description=GENOME_HELP)
    loops: Many[Input] = Field([], description="Called peaks, such as BEDPE; one file for each replicate.")
    candidates: Input | None = Field(None, description="BED of the fragments that could be partners.")
    contacts: Many[Input] = Field([], description="Hi-C, 5C or 4C counts; one file for each replicate.")
    resolution: Size | None = Field(None, description="The bin size to read a contact map at.")
    normalization: str | None = Field(
        None, description="The map's weights to use. [default: weight, else KR]"
    )
    loci: Input | None = Field(None, description="BED of the loci to choose from.")
    locus: Many[RegionText] = Field([], description="A locus to model, such as chr7:115,847,372-115,857,098.")
    chrom: Many[str] = Field([], description="Keep to this chromosome.")
    top: int = Field(10, ge=1, description="Model the loci with the most positives.")
    all: bool = Field(False, description="Model every locus that has enough positives.")
    min_positives: int = Field(8, ge=2, description="The fewest positives that a locus needs.")
    max_distance: Size | None = Field(
        None, description="The farthest candidate. [default: 2Mb with --loops, else none]"
    )
    fdr: Rate | None = Field(None, description="The false discovery rate of peaks. [default: 0.1 for counts]")
    min_count: int | None = Field(None, ge=1, description="Keep loops with at least this many reads.")
    enzyme: str | None = Field(None, description="The restriction enzyme of 4C counts, such as HindIII.")
    model: Many[ModelName] = Field(["odh3-svm"], min_length=1, description="<features>-<classifier>.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.loops) == bool(self.contacts):
            raise ValueError("Give either --loops (called peaks) or --contacts (counts).")
        if self.loops and not self.candidates:
            raise ValueError(
                "--loops needs --candidates: a BED file of the fragments that could be partners."
            )
        if self.loops:
            self.reject_options(("enzyme", "normalization", "labels"), "with --loops")
        else:
            self.reject_options(("min_count",), "with --contacts")
        if EXTRUSION_MODEL in self.model:
            raise ValueError(f"{EXTRUSION_MODEL} predicts loops, so it needs a pairs job.")
        if self.all:
            self.reject_options(("top",), "with --all")
        return self


class PairsJob(TrainingJob):
    """Learn which pairs of sites loop, from called loops or from a table of sequence pairs."""

    kind: ClassVar[str] = "pairs"

    sequences: Input | None = Field(None, description="A table of label, seq1, seq2.")
    test: Input | None = Field(None, description="A second such table, to test on.")
    genome: Many[Input] = Field([], description=GENOME_HELP)
    loops: Many[Input] = Field([], description="Called loops. Several files are pooled.")
    sites: Many[Input] = Field(
        [], description="Peaks of the factor (BED or narrowPeak). Several files are pooled."
    )
    track: Tracks = Field({}, description=TRACK_HELP)
    negatives: Literal["mixed", "rewired", "sites"] = Field(
        "mixed", description="Pair the loops' own anchors (rewired), pair sites, or take half of each."
    )
    anchor_width: Size | None = Field(None, description="The width of each window. [default: from the loops]")
    max_distance: Size | None = Field(None, description="The longest loop to use.")
    resolution: Size | None = Field(None, description="The bin size of loops given as midpoints (Fit-Hi-C).")
    fdr: Rate | None = Field(None, description="Keep loops at or under this false discovery rate.")
    min_count: int | None = Field(None, ge=1, description="Keep loops with at least this many reads.")
    test_chrom: Many[str] = Field([], description="Test on this chromosome, and never learn from it.")
    test_fraction: Fraction | None = Field(None, description="Test on this share of the samples.")
    model: Many[ModelName] = Field(
        [],
        description="<features>-<classifier>. "
        "[default: extrusion-ridge for loops, word2vec-cnn for sequences]",
    )
    tsne: bool = Field(False, description="Store t-SNE coordinates of the features.")
    select_features: bool = Field(False, description="Store incremental feature selection by F-score.")

    @property
    def models(self) -> list[str]:
        if self.model:
            return self.model
        if self.sequences:
            return ["word2vec-cnn"]
        # These options concern the labelled samples' feature vectors, which extrusion-ridge does not use.
        needs_sample_features = self.labels == "paper" or self.tsne or self.select_features
        return ["motif-xgboost" if needs_sample_features and not self.track else EXTRUSION_MODEL]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.sequences) == bool(self.loops):
            raise ValueError("Give either --sequences (a table of pairs) or --loops with --genome.")
        if self.loops and not self.genome:
            raise ValueError("--loops needs --genome, to read the anchors' sequences.")
        if self.sequences:
            of_loops = ("genome", "sites", "negatives", "anchor_width", "max_distance", "resolution", "fdr")
            self.reject_options((*of_loops, "min_count", "test_chrom", "labels", "track"), "with --sequences")
        else:
            self.reject_options(("test",), "with --loops, which takes --test-chrom")
        if self.labels == "paper":
            self.reject_options(("negatives",), "with --labels paper")
        if self.test or self.test_chrom:
            self.reject_options(("test_fraction",), "with another test set")
        if self.sequences and any(name.startswith("context-") for name in self.model):
            raise ValueError(
                "context features read the genome around each anchor. Give --loops and --genome."
            )
        if self.sequences and EXTRUSION_MODEL in self.model:
            raise ValueError(
                f"{EXTRUSION_MODEL} reads the sites between the anchors. Give --loops and --genome."
            )
        if self.track and EXTRUSION_MODEL not in self.models:
            raise ValueError(f"Only {EXTRUSION_MODEL} reads --track. Add it with --model, or remove --track.")
        if any(name.endswith("-mtl") for name in self.model):
            raise ValueError("mtl learns across loci, so it needs a locus job. For pairs, use odh3-svm.")
        return self
