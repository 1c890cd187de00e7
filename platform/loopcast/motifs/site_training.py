"""Fitting the site model to bound regions: peaks, or loop anchors of any width."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import (
    REGION_COLUMNS,
)
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.motifs.noisy_or import UNBOUND, NoisyOrRegression
from loopcast.motifs.selection import choose_motif
from loopcast.motifs.site_features import get_weight_scales
from loopcast.motifs.sites import SiteModel

_MAX_TRAINING_LENGTH = 400_000_000  # bp; of more, evenly spaced blocks are used
_MIN_SAMPLING_RATE = 0.15  # of weak hits outside bound regions
_UNEXPLAINED_FRACTION = 0.3  # the prior fraction of bound regions that are bound without a hit


class SiteFit(NamedTuple):
    """A fitted model, and for a trained one a function that estimates its overfitting.

    `estimate_shifts` returns a DataFrame with chrom, position and shift: the change of each training hit's
    log odds if the fit had left that hit out.
    """

    model: SiteModel
    estimate_shifts: Callable[[], pd.DataFrame] | None = None


def get_whole_chromosomes(genome: Genome, chroms: Sequence[str]) -> pd.DataFrame:
    """Return chrom, start, end of each of `chroms`."""
    return pd.DataFrame({"chrom": chroms, "start": 0, "end": [genome.lengths[chrom] for chrom in chroms]})


def fit_site_model(
    motifs: Sequence[Motif],
    reference: ReferenceData,
    regions: pd.DataFrame,
    bound: pd.DataFrame | None = None,
) -> SiteModel:
    """Choose a motif, and learn which of its hits are occupied. The result is deterministic.

    Parameters
    ----------
    motifs : the motifs to choose from, by their enrichment in the bound regions; none means discover one
    reference : the genome, and any tracks
    regions : DataFrame of chrom, start, end; disjoint stretches, outside which nothing is learned
    bound : DataFrame of chrom, start, end that each hold an occupied site, such as loop anchors. These
        compete with each track's peaks, and the set that is most enriched in a motif gives the labels.

    Returns
    -------
    SiteModel; if no motif is enriched, the untrained model of the best given motif, or one without a motif
    """
    return run_site_training(motifs, reference, regions, bound).model


def run_site_training(
    motifs: Sequence[Motif],
    reference: ReferenceData,
    regions: pd.DataFrame,
    bound: pd.DataFrame | None,
    orient_motif: Callable[[Motif], Motif] | None = None,
) -> SiteFit:
    """Fit as `fit_site_model` does, for a caller that also scores the training regions.

    `orient_motif` chooses the strand on which a discovered motif is written, which is otherwise arbitrary.
    """
    regions = sample_blocks(regions, _MAX_TRAINING_LENGTH)
    choice = choose_motif(motifs, reference, regions, bound)
    motif = choice.motif
    if motif and orient_motif and not motifs:
        motif = orient_motif(motif)
    prior = replace(SiteModel.from_motif(motif), peak_track_name=choice.track_name)
    if choice.bound is None:
        return SiteFit(prior)
    return _fit_weights(prior, reference.require_genome(), regions, choice.bound)


def sample_blocks(regions: pd.DataFrame, max_length: int, block_length: int = 2_000_000) -> pd.DataFrame:
    """Cut `regions` (chrom, start, end) into blocks, and keep evenly spaced ones of about `max_length` bp."""
    blocks = [
        (chrom, block_start, min(block_start + block_length, end))
        for chrom, start, end in regions[REGION_COLUMNS].itertuples(index=False)
        for block_start in range(start, end, block_length)
    ]
    stride = int((regions["end"] - regions["start"]).sum()) // max_length + 1
    return pd.DataFrame(blocks[::stride], columns=REGION_COLUMNS)


def _fit_weights(prior: SiteModel, genome: Genome, regions: pd.DataFrame, bound: pd.DataFrame) -> SiteFit:
    from scipy.sparse import vstack

    rng = np.random.default_rng(0)
    reference = ReferenceData(genome)
    bound = bound.reset_index(drop=True)
    bound_by_chrom = dict(list(bound.groupby("chrom")))
    matrices = []
    tables = []
    for chrom, start, end in regions.itertuples(index=False):
        sites = prior.compute_sites(reference, chrom, start, end)
        bags = np.full(len(sites.positions), UNBOUND)
        if (chrom_bound := bound_by_chrom.get(chrom)) is not None:
            rows = np.searchsorted(chrom_bound["start"], sites.positions, "right") - 1
            is_inside = (rows >= 0) & (sites.positions < chrom_bound["end"].to_numpy()[rows])
            bags[is_inside] = chrom_bound.index[rows[is_inside]]
        rates = np.where(bags == UNBOUND, np.clip(10 * sites.occupancies, _MIN_SAMPLING_RATE, 1), 1)
        is_sampled = rng.random(len(rates)) < rates
        matrices.append(prior.compute_features(genome, chrom, sites.take(is_sampled)))
        columns = {"chrom": chrom, "position": sites.positions, "bag": bags, "weight": 1 / rates}
        tables.append(pd.DataFrame(columns)[is_sampled])
    hits = pd.concat(tables, ignore_index=True)
    if prior.motif is None or hits.empty:
        return SiteFit(prior)
    features = vstack(matrices, format="csr")
    bound_fraction = (bound["end"] - bound["start"]).sum() / (regions["end"] - regions["start"]).sum()
    regression = NoisyOrRegression(
        features,
        offsets=features @ prior.weights + prior.intercept,
        weight_scales=get_weight_scales(prior.motif.width),
        bags=hits["bag"].to_numpy(),
        row_weights=hits["weight"].to_numpy(),
        background_rate=min(_UNEXPLAINED_FRACTION * bound_fraction, 0.5),
    )
    weights, intercept = regression.fit()
    model = replace(prior, weights=prior.weights + weights, intercept=prior.intercept + intercept)
    return SiteFit(model, lambda: hits.assign(shift=regression.estimate_held_out_shifts(weights, intercept)))
