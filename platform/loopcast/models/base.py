"""The interfaces that cross-validation, tuning, saving and scoring use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints
from loopcast.kernels.params import OdhParams, Strand

type Params = Mapping[str, Any]  # plain JSON values


@dataclass(frozen=True)
class ModelOptions:
    """The job options that models read."""

    seed: int = 0
    odh_distance: int = 100
    strand: Strand = "forward"
    word2vec_epochs: int = 1
    motifs: tuple[Motif, ...] = ()


@dataclass(frozen=True)
class ModelTags:
    """Properties of a model for planning and evaluation, so that neither depends on its name or class."""

    max_joint_sample_count: int | None = None  # fitted across tasks, in groups of at most this many samples
    kernel: OdhParams | None = None  # the feature cache should hold this cosine kernel under `kernel.key`
    min_length: int = 1  # consecutive non-N bases that a training sequence needs
    inner_fold_count: int | None = None  # inner folds used to select a grid entry; None is all
    reuses_inner_fit: bool = False  # an outer fold of many samples is scored by its inner fit, with no refit
    needs_genome: bool = False  # training reads the genome if there is one; a fit has `requirements`
    max_training_length: int = 0  # bp of the genome, beyond the samples, that a fit holds in memory
    needs_gensim: bool = False  # for fitting only
    uses_gpu: bool = False  # if one is available
    is_linear: bool = False  # in one side's ODH features; outer-fold fits are saved too
    is_control: bool = False
    is_calibrated: bool = False  # its score is the log odds among a scan's candidates, with no correction
    memorizes_samples: bool = True  # effects and attributions need a fit that held the sequence out


CONTROL_TAGS = ModelTags(max_joint_sample_count=2_000_000, is_control=True)


@dataclass(frozen=True)
class InputRequirements:
    """What a fitted model needs in order to score a sample."""

    needs_genome: bool = False  # it reads beyond the two sequences, so samples need coordinates and a genome
    track_names: tuple[str, ...] = ()
    reads_first_sequence: bool = True  # False for a single-task model, which ignores its locus
    min_length: int = 1  # consecutive non-N bases in each sequence


class Scorer(Protocol):
    """Fits of one model that can score samples of any of their tasks."""

    @property
    def requirements(self) -> InputRequirements: ...

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        """Get every interval whose bases or tracks can affect a sample's score.

        The columns are sample_index (a position in `samples`), chrom, start and end. A sample may have
        several rows or none, and intervals may overhang a chromosome end.
        """

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        """Score samples on a logit-like scale, where higher means a contact; shape (sample_count,).

        The cache, if given, is that of `samples.sequences`.
        """


@runtime_checkable
class SupportsPrecomputation(Protocol):
    """An optional protocol of a `Scorer` that can prepare for many calls to `score`."""

    def make_tables(self, samples: Samples) -> None:
        """Precompute what scoring the first sequences of `samples` against many partners needs."""


@runtime_checkable
class CandidateSiteFinder(Protocol):
    """An optional protocol of a `Scorer` that defines the sites that a scan pairs."""

    def find_candidate_sites(
        self, reference: ReferenceData, chrom: str, start: int, end: int
    ) -> pd.DataFrame:
        """Return the sites in [start, end) in order: `position` in bp, and `strand` as +1, -1 or 0."""


class FittedModel(Scorer, Protocol):
    """The result of `Model.fit` at one grid entry."""

    def to_state(self) -> State:
        """Serialize the fit for `Model.load`."""


class SavedFit(NamedTuple):
    """A fitted model's state, with the names of the tasks that it was fitted to."""

    tasks: tuple[str, ...]
    state: State


class Model(Protocol):
    """A learning algorithm with its hyperparameter grid. Controls are models too."""

    @property
    def name(self) -> str: ...

    @property
    def tags(self) -> ModelTags: ...

    @property
    def grid(self) -> Sequence[Params]:
        """The hyperparameter settings, simplest first. A single entry needs no inner folds."""

    def fit(
        self, train: Samples, grid: Sequence[Params], feature_cache: FeatureCache
    ) -> Sequence[FittedModel]:
        """Return one fit for each entry of `grid`, a subset of `self.grid`. `train` contains both classes."""

    def load(self, saved: Sequence[SavedFit], sequence_loader: SequenceLoader) -> Scorer:
        """Restore `saved` fits as one scorer. `sequence_loader` resolves the sequence ids in their states."""

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        """Estimate the CPU seconds of one `fit` over the whole grid, for unit sizes and `--dry-run`."""


@dataclass(frozen=True)
class PerTaskScorer:
    """Scores each sample with the fit of its task."""

    fits: Mapping[str, Scorer]

    @property
    def requirements(self) -> InputRequirements:
        """The requirements of the first fit, which all fits of one model share."""
        return next(iter(self.fits.values())).requirements

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        tables = [next(iter(self.fits.values())).get_input_regions(samples.take(slice(0)))]
        for fit, rows in self.iter_fits(samples):
            regions = fit.get_input_regions(samples.take(rows))
            tables.append(regions.assign(sample_index=rows[regions["sample_index"]]))
        return pd.concat(tables, ignore_index=True)

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        feature_cache = feature_cache or FeatureCache()
        scores = np.empty(len(samples))
        for fit, rows in self.iter_fits(samples):
            scores[rows] = fit.score(samples.take(rows), feature_cache)
        return scores

    def iter_fits(self, samples: Samples) -> Iterator[tuple[Scorer, Ints]]:
        """Yield each distinct fit with the indices of its samples. Several tasks may share a fit."""
        fit_ids = np.array([id(self.fits.get(task)) for task in samples.tasks])
        for rows in group_rows_by_key(fit_ids[samples.task]):
            yield self.fits[samples.tasks[samples.task[rows[0]]]], rows
