"""Negative sampling on one chromosome: for each loop, an uncalled pair at about the same distance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loopcast.core.intervals import expand_ranges
from loopcast.core.types import Ints, Mask
from loopcast.labels.pairs.called import LoopIndex
from loopcast.labels.pairs.sites import Sites, merge_nearby_positions

# For each round of proposals, the maximum ratio between a negative's distance and its loop's.
_DISTANCE_TOLERANCES = (1.02, 1.02, 1.02, 1.05, 1.05, 1.05, 1.1, 1.1, 1.1, 1.2, 1.2, 1.2, 1.35, 1.35)
# For each round, the maximum offset in bp of a negative from its loop. Loops cluster in GC-rich, gene-dense
# regions, so negatives drawn from the whole chromosome would differ from them by composition alone.
_SEARCH_RADII = (250_000, 500_000, 1_000_000) * 3 + (1_000_000, 2_000_000, 4_000_000, 8_000_000, 1 << 31)
_PROPOSALS_PER_ROUND = 30_000  # shared among the unmatched loops
_FIXED_DISTANCE_ROUND_COUNT = 5
_KEY_WEIGHTS = np.array([1 << 32, 1])  # packs two positions into one integer


class Pool(NamedTuple):
    """Windows that negatives may pair.

    Attributes
    ----------
    centre : int array, shape (window_count,), sorted window midpoints in bp
    site : int array, shape (window_count,), the position of the site that each window covers
    """

    centre: Ints
    site: Ints


def make_anchor_pool(anchors: Ints, width: int) -> Pool:
    """Pool the loops' own window midpoints. Those within half of `width` bp count as one site."""
    centers = np.unique(anchors)
    return Pool(centers, centers[merge_nearby_positions(centers, np.zeros(len(centers)), width // 2 + 1)])


def make_site_pool(sites: Sites, anchors: Ints, width: int, rng: np.random.Generator) -> Pool:
    """Pool one window of `width` bp on each site.

    Each window's offset from its site is drawn from the offsets of the loops' windows (midpoints `anchors`),
    so that the position of a site within its window does not reveal the label.
    """
    low, high = np.searchsorted(sites.position, [anchors - width // 2, anchors + width // 2])
    anchor_indices, site_indices = expand_ranges(low, high)
    offsets = anchors[anchor_indices] - sites.position[site_indices]
    centers = sites.position
    if len(offsets):
        centers = centers + rng.choice(offsets, len(centers))
    order = np.argsort(centers, kind="stable")
    return Pool(centers[order], sites.position[order])


def contains_site(centers: Ints, site_positions: Ints, width: int) -> Mask:
    """Return whether the window of `width` bp on each midpoint holds one of the sorted `site_positions`."""
    low, high = np.searchsorted(site_positions, [centers - width // 2, centers + width // 2])
    return np.asarray(high > low)


class NegativeSampler:
    """Draws one negative for each loop of a chromosome.

    Parameters
    ----------
    loops : int array, shape (loop_count, 2), the midpoints of the left and right windows
    called : the loops that no negative may overlap at both ends
    width : int, window width in bp
    longest : int or None, the maximum distance of a negative in bp

    Attributes
    ----------
    negatives : int array, shape (loop_count, 2), window midpoints; valid where `matched`
    matched : bool array, shape (loop_count,)
    """

    def __init__(
        self, loops: Ints, called: LoopIndex, width: int, longest: int | None, rng: np.random.Generator
    ) -> None:
        self._loops = loops
        self._distances = loops[:, 1] - loops[:, 0]
        self._max_distance = longest or np.inf
        self._called = called
        self._width = width
        self._rng = rng
        self.negatives = np.zeros_like(loops)
        self.matched = np.zeros(len(loops), np.bool_)

    def match(self, pool: Pool, loops: Ints) -> None:
        """Pair two windows of `pool` for each unmatched loop among the indices `loops`.

        No pair of sites is used twice.
        """
        used_keys = np.empty(0, np.int64)
        for tolerance, radius in zip(_DISTANCE_TOLERANCES, _SEARCH_RADII, strict=True):
            loops = loops[~self.matched[loops]]
            if not len(loops) or not len(pool.centre):
                return
            loop_indices, pool_indices = self._propose_pairs(pool, loops, tolerance, radius)
            pairs = pool.centre[pool_indices]
            site_pairs = pool.site[pool_indices]
            keys = site_pairs @ _KEY_WEIGHTS
            valid = self._is_unused(pairs) & ~np.isin(keys, used_keys)
            valid &= site_pairs[:, 0] != site_pairs[:, 1]
            accepted_keys = self._accept_pairs(loop_indices[valid], pairs[valid], keys[valid])
            used_keys = np.append(used_keys, accepted_keys)

    def match_site_pattern(
        self, pool: Pool, site_positions: Ints, loops: Ints, is_known: Callable[[Ints], Mask]
    ) -> None:
        """Draw negatives that hold a site at the same ends as their loops do.

        If every negative lay on sites while some anchors did not, a model would learn that the absence of a
        site predicts a loop, and would separate even randomly placed loops from their negatives.

        Parameters
        ----------
        pool : windows on the sites
        site_positions : int array, sorted positions of all sites in bp
        loops : int array, indices of the loops to match
        is_known : maps window midpoints to whether their sequence is mostly not N
        """
        if not len(pool.centre):
            return
        pattern = contains_site(self._loops, site_positions, self._width)
        has_two_sites = pattern[loops].all(axis=1)
        self.match(pool, loops[has_two_sites])
        loops = loops[~has_two_sites]
        for radius in _SEARCH_RADII[::2]:
            loops = loops[~self.matched[loops]]
            if not len(loops):
                return
            loop_indices = self._repeat_loops(loops)
            # Translate the whole loop. If one end holds a site, that end lands on another site.
            has_site = pattern[loop_indices].any(axis=1)
            origins = self._loops[loop_indices, pattern[loop_indices].argmax(axis=1)]
            low, high = np.searchsorted(pool.centre, [origins - radius, origins + radius])
            on_sites = pool.centre.take(self._rng.integers(low, np.maximum(high, low + 1)), mode="clip")
            anywhere = origins + self._rng.integers(-radius, radius, len(origins))
            pairs = self._loops[loop_indices] + (np.where(has_site, on_sites, anywhere) - origins)[:, None]
            same_pattern = contains_site(pairs, site_positions, self._width) == pattern[loop_indices]
            valid = same_pattern.all(axis=1) & self._is_unused(pairs)
            self._accept_known_pairs(loop_indices[valid], pairs[valid], is_known)

    def match_with_background(self, anchors: Ints, known: Callable[[Ints], Mask]) -> None:
        """For each unmatched loop, pair a midpoint of `anchors` with the sequence at its distance."""
        for _ in range(_FIXED_DISTANCE_ROUND_COUNT):
            loops = np.flatnonzero(~self.matched)
            if not len(loops):
                return
            loop_indices = self._repeat_loops(loops)
            chosen = self._rng.choice(anchors, len(loop_indices))
            partners = chosen + self._distances[loop_indices] * self._rng.choice([-1, 1], len(chosen))
            pairs = np.sort(np.stack([chosen, partners], axis=1))
            valid = self._is_unused(pairs)
            self._accept_known_pairs(loop_indices[valid], pairs[valid], known)

    def _repeat_loops(self, loops: Ints) -> Ints:
        """Return each loop index once for each proposal that it gets in a round, shuffled."""
        return self._rng.permutation(np.repeat(loops, np.clip(_PROPOSALS_PER_ROUND // len(loops), 4, 30)))

    def _is_unused(self, pairs: Ints) -> Mask:
        """Return whether each pair of midpoints overlaps no called loop and duplicates no negative."""
        bounds = self._compute_bounds(pairs)
        earlier = LoopIndex(self._compute_bounds(self.negatives[self.matched]))
        return ~self._called.contains(bounds) & ~earlier.contains(bounds, 0.5)

    def _accept_known_pairs(self, loop_indices: Ints, pairs: Ints, is_known: Callable[[Ints], Mask]) -> None:
        valid = is_known(pairs.ravel()).reshape(-1, 2).all(axis=1)
        self._accept_pairs(loop_indices[valid], pairs[valid], pairs[valid] @ _KEY_WEIGHTS)

    def _accept_pairs(self, loop_indices: Ints, pairs: Ints, keys: Ints) -> Ints:
        """Give each loop its first proposal, using no key twice, and return the accepted keys."""
        accepted = np.arange(len(loop_indices))
        for column in (loop_indices, keys):
            accepted = accepted[np.sort(np.unique(column[accepted], return_index=True)[1])]
        self.negatives[loop_indices[accepted]] = pairs[accepted]
        self.matched[loop_indices[accepted]] = True
        return keys[accepted]

    def _propose_pairs(self, pool: Pool, loops: Ints, tolerance: float, radius: int) -> tuple[Ints, Ints]:
        """Return loop indices, shape (n,), and pairs of `pool` indices, shape (n, 2), in the order to try.

        All pairs of sites that start within `radius` bp of a loop are about equally likely, however many
        windows cover their sites.
        """
        _, site_indices, window_counts = np.unique(pool.site, return_inverse=True, return_counts=True)
        mass = np.concatenate([[0], np.cumsum(1 / window_counts[site_indices])])

        def draw_windows(low: Ints, high: Ints) -> Ints:
            return np.searchsorted(mass[1:-1], self._rng.uniform(mass[low], mass[high]), "right")

        repeat_count = np.clip(_PROPOSALS_PER_ROUND // len(loops), 4, 2 * len(window_counts) + 4)
        loop_indices = np.repeat(loops, repeat_count)
        origins = self._loops[loop_indices, 0]
        left = draw_windows(*np.searchsorted(pool.centre, [origins - radius, origins + radius]))
        min_distances = self._distances[loop_indices] / tolerance
        max_distances = np.minimum(self._distances[loop_indices] * tolerance, self._max_distance)
        low = np.searchsorted(pool.centre, pool.centre[left] + min_distances)
        high = np.searchsorted(pool.centre, pool.centre[left] + max_distances, "right")
        has_partner = high > low
        low = low[has_partner]
        high = high[has_partner]
        pairs = np.stack([left[has_partner], draw_windows(low, high)], axis=1)
        order = np.argsort(self._rng.exponential(size=len(pairs)) / (mass[high] - mass[low]))
        return loop_indices[has_partner][order], pairs[order]

    def _compute_bounds(self, centers: Ints) -> Ints:
        starts = np.repeat(centers - self._width // 2, 2, axis=1)
        return np.asarray(starts + np.array([0, self._width, 0, self._width]))
