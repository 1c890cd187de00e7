"""Optional capabilities of a scorer. Callers test for these protocols, never for a model's class."""

from collections.abc import Iterator, Mapping
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.types import Floats, Ints
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams
from loopcast.motifs.sites import SiteModel


@runtime_checkable
class SupportsLinearView(Protocol):
    """The score is linear in one sequence's ODH features: attributions are exact, and edits incremental."""

    odh: OdhParams
    support: Sequences

    def make_view(self, samples: Samples, varying: Literal[1, 2] = 2) -> tuple[LinearView, Ints]:
        """Return the scores as linear functions of sequence `varying`, and each sample's column."""

    def make_view_for_fits(self, fits: Ints, fixed: Sequences, varying: Literal[1, 2] = 2) -> LinearView:
        """Return a view whose column i is saved fit `fits[i]` with the other side fixed at `fixed[i]`."""


@runtime_checkable
class SupportsFeatures(Protocol):
    """The score depends on a sample only through a feature vector, so equal vectors need no scoring."""

    def encode_samples(self, samples: Samples) -> Floats:
        """Return the features, shape (sample_count, feature_count)."""


@runtime_checkable
class SupportsSiteModel(Protocol):
    """The score comes from the sites that `site_model` finds in the genome, not from the samples' bases."""

    @property
    def site_model(self) -> SiteModel: ...


@runtime_checkable
class SupportsTaskFits(Protocol):
    """The scorer dispatches each task to a fit, which may have capabilities of its own."""

    @property
    def fits(self) -> Mapping[str, object]: ...

    def iter_fits(self, samples: Samples) -> Iterator[tuple[object, Ints]]:
        """Yield each fit with the indices of its samples."""


def iter_task_fits(scorer: object, samples: Samples) -> Iterator[tuple[object, Ints]]:
    """Yield each fit behind `scorer` with the indices of its samples; an undivided scorer is its own fit."""
    if isinstance(scorer, SupportsTaskFits):
        yield from scorer.iter_fits(samples)
    else:
        yield scorer, np.arange(len(samples))


def get_task_fit(scorer: object, task: str) -> object:
    """Return the fit behind `scorer` that serves `task`."""
    return scorer.fits[task] if isinstance(scorer, SupportsTaskFits) else scorer


def find_site_model(scorer: object, samples: Samples) -> SiteModel | None:
    """Return the site model of the fit that scores the first of `samples`, if it has one."""
    fit = get_task_fit(scorer, samples.tasks[samples.task[0]])
    return fit.site_model if isinstance(fit, SupportsSiteModel) else None
