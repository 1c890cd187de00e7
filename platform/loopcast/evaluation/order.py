"""An ordering of samples in which dependent samples are adjacent."""

import numpy as np
import pandas as pd
import scipy  # it imports `sparse` on first use, which most jobs never reach

from loopcast.core.intervals import compute_midpoints
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.core.types import Ints

CHROMOSOME_BITS = 40


def compute_genome_positions(regions: pd.DataFrame) -> Ints:
    """Return each region's midpoint, with its chromosome's rank by name in the high bits."""
    chromosome = pd.factorize(regions["chrom"], sort=True)[0].astype(np.int64)
    return np.asarray((chromosome << CHROMOSOME_BITS) + compute_midpoints(regions))


def compute_sample_positions(samples: Samples, seed: int, feature_cache: FeatureCache) -> Ints:
    """Return a sort key for each sample: its candidate's genome position, or its pair's midpoint.

    Pairs without coordinates are grouped by connected component of shared anchors, in an order set by `seed`.
    """
    regions = samples.sequences.regions
    if regions is None:
        graph = _build_graph(samples.first, samples.second)
        component_count, component = scipy.sparse.csgraph.connected_components(graph, directed=False)
        rank_in_component = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(graph))
        sequence_positions = (
            np.random.default_rng(seed).permutation(component_count)[component] << 32
        ) + rank_in_component
    else:
        sequence_positions = feature_cache.get("positions", lambda: compute_genome_positions(regions))
    if samples.kind == "locus":
        return np.asarray(sequence_positions[samples.second])
    return np.asarray((sequence_positions[samples.first] + sequence_positions[samples.second]) // 2)


def find_connected_components(sources: Ints, targets: Ints) -> Ints:
    """Return the connected component of each node of the graph with edges from `sources` to `targets`."""
    return np.asarray(
        scipy.sparse.csgraph.connected_components(_build_graph(sources, targets), directed=False)[1], np.int64
    )


def _build_graph(sources: Ints, targets: Ints) -> scipy.sparse.csr_array:
    node_count = int(max(sources.max(), targets.max())) + 1
    return scipy.sparse.coo_array(
        (np.ones(len(sources), bool), (sources.astype(np.int32), targets.astype(np.int32))),
        (node_count, node_count),
    ).tocsr()
