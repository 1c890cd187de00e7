"""A saved model with its anchor windows and its calibration. Every command scores through it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from loopcast.core.composition import is_scorable
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, order_left_first
from loopcast.core.motif import Motif
from loopcast.core.odds import sigmoid
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import SampleKind, Samples
from loopcast.core.sequences import Sequences
from loopcast.core.tracks import SignalTrack
from loopcast.core.types import Floats, Ints, Mask
from loopcast.kernels.kernel import compute_kernel
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import Model, Scorer
from loopcast.models.fast_paths import SupportsSiteModel
from loopcast.models.logistic import Calibration
from loopcast.motifs.selection import check_peak_build


class HeldOutFitSource(Protocol):
    """Provides the fits behind `Predictor.split_by_held_out_fit`."""

    def split_samples(
        self, predictor: Predictor, samples: Samples, varies_locus: Mask
    ) -> Iterator[tuple[Ints, Predictor]]: ...


@dataclass(frozen=True)
class Predictor:
    """One model of a run, for some of the run's tasks.

    Attributes
    ----------
    calibrations : the map from score to log odds, by task
    loci : in a locus run, the sequence of each of `tasks`
    windows : in a run trained on loops, the rule that turns anchors into windows
    motifs : those that the job gave or the model discovered
    max_distance : bp between anchors beyond which a pair model's score is not reported
    held_out_fits : None for a model that does not memorise its training samples
    """

    kind: SampleKind
    model: Model
    tasks: tuple[str, ...]
    scorer: Scorer
    calibrations: Mapping[str, Calibration]
    loci: Sequences | None = None
    windows: AnchorWindows | None = None
    motifs: tuple[Motif, ...] = ()
    max_distance: int | None = None
    held_out_fits: HeldOutFitSource | None = None

    @property
    def can_score_new_loci(self) -> bool:
        """Whether the model reads the locus's sequence, and so scores loci that were never profiled."""
        return bool(self.model.tags.max_joint_sample_count and self.model.tags.kernel)

    def check_tracks(self, reference: ReferenceData, chroms: Sequence[str] = ()) -> None:
        """Raise `InputError` for a track that is missing, of another build, or empty on one of `chroms`."""
        reference.require_tracks(self.scorer.requirements.track_names, chroms)
        if reference.tracks and isinstance(self.scorer, SupportsSiteModel):
            check_peak_build(self.scorer.site_model, reference, list(reference.require_genome().lengths))

    def score(self, samples: Samples) -> Floats:
        """Score samples; shape (sample_count,), NaN where a sequence is mostly N or too short."""
        scorable = is_scorable(samples.sequences, self.model.tags.min_length)
        rows = np.flatnonzero(scorable[samples.first] & scorable[samples.second])
        scores = np.full(len(samples), np.nan)
        if len(rows):
            scores[rows] = self.scorer.score(samples.take(rows))
        return scores

    def split_by_held_out_fit(self, samples: Samples, varies_locus: Mask) -> Iterator[tuple[Ints, Predictor]]:
        """Group samples by a fit that did not train on their partner or anchors.

        Parameters
        ----------
        samples : the unedited samples
        varies_locus : bool array, shape (len(samples),), where a locus run's fit must omit the locus too

        Yields
        ------
        Indices into `samples`, and their predictor: this one for sequences that were not in training. A
        sample is in no group if the remaining training samples have only one class.
        """
        if self.held_out_fits is None or not len(samples):
            yield np.arange(len(samples)), self
        else:
            yield from self.held_out_fits.split_samples(self, samples, varies_locus & self.can_score_new_loci)

    def compute_logits(self, samples: Samples, scores: Floats) -> Floats:
        """Convert the samples' `scores` to the log odds of a contact among samples like those of training."""
        slope, intercept = np.array([self.calibrations[task] for task in samples.tasks])[samples.task].T
        return np.asarray(slope * scores + intercept)

    def compute_probabilities(self, samples: Samples, scores: Floats) -> Floats:
        """Convert the samples' `scores` to probabilities, as `compute_logits` does."""
        return sigmoid(self.compute_logits(samples, scores))

    def make_pair_samples(
        self, pairs: pd.DataFrame, genome: Genome, tracks: Mapping[str, SignalTrack] | None = None
    ) -> Samples:
        """Make a pair run's samples from rows of chrom1 ... end2, whichever anchor is written first."""
        windows = self.windows.make_pair_windows(pairs, genome) if self.windows else order_left_first(pairs)
        return Samples.from_regions("pairs", windows[PAIR_COLUMNS], ReferenceData(genome, tracks or {}))

    def make_partner_samples(
        self,
        partners: Sequences,
        locus: Ints,
        partner: Ints,
        genome: Genome | None = None,
        new_loci: Sequences | None = None,
    ) -> Samples:
        """Make a locus run's samples.

        Parameters
        ----------
        locus, partner : int arrays, shape (sample_count,), each sample's row of the loci and of `partners`
        new_loci : loci to use in place of those of `tasks`. Each is scored as the task whose locus has the
            highest kernel value with it.
        """
        loci = self._require_loci() if new_loci is None else new_loci
        task = locus if new_loci is None else self._find_nearest_tasks(new_loci)[locus]
        samples = Samples.from_rows(
            "locus", Sequences.concatenate([loci, partners]), locus, partner + len(loci)
        )
        return replace(samples, tasks=self.tasks, task=task, reference=ReferenceData(genome))

    def _require_loci(self) -> Sequences:
        if self.loci is None:
            raise InputError(
                "This run learned from pairs, so it scores two sequences or two regions at a time."
            )
        return self.loci

    def _find_nearest_tasks(self, loci: Sequences) -> Ints:
        odh = self.model.tags.kernel
        if odh is None or not self.can_score_new_loci:
            raise InputError(
                f"{self.model.name} knows only the loci that it was trained on. "
                "For another locus, train a multitask model such as odh3-mtl."
            )
        return np.asarray(compute_kernel(loci, self._require_loci(), odh).argmax(axis=1))
