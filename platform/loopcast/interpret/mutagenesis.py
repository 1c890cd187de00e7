"""In-silico mutagenesis: every substitution in one sequence of one sample."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from loopcast.core.edits import Edit
from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import get_pair_side
from loopcast.core.resources import get_usable_cpu_count
from loopcast.core.samples import Samples
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Codes, Floats, Ints
from loopcast.interpret.haplotype_batches import HaplotypeBatch, select_motif_models
from loopcast.interpret.model_inputs import has_same_features
from loopcast.kernels.parallel import map_in_threads, split_range
from loopcast.models.fast_paths import find_site_model
from loopcast.models.predictor import Predictor
from loopcast.motifs.site_changes import MOTIF_RADIUS
from loopcast.motifs.sites import PEAK_RADIUS, SITE_CONTEXT, SiteModel

_MAX_BATCH_BASE_COUNT = 32_000_000
_MAX_BATCH_MUTANT_COUNT = 4_000
_MAX_BATCH_HAPLOTYPE_COUNT = 500
_POOL_SPACING = 1_000  # bp of sequence for each substitution in a pool
_MAX_POOL_SIZE = 16


@dataclass(frozen=True)
class _Substitutions:
    """Substitution i writes `bases[i]` at `offsets[i]` of sequence `side` of the one sample."""

    sample: Samples
    side: Literal[1, 2]
    offsets: Ints
    bases: Codes

    def make_mutants(self, indices: Ints, mutant_indices: Ints) -> Samples:
        """Copy the sample, with substitution `indices[i]` in copy `mutant_indices[i]`."""
        sample = self.sample
        mutant_count = int(mutant_indices.max()) + 1
        mutated_row = sample.first[0] if self.side == 1 else sample.second[0]
        fixed_row = sample.second[0] if self.side == 1 else sample.first[0]
        originals = sample.sequences.take(np.append(np.full(mutant_count, mutated_row), fixed_row))
        length = int(originals.lengths[0])
        codes = np.empty(originals.lengths.sum(), np.uint8)
        copies = codes[: mutant_count * length].reshape(mutant_count, length)
        copies[:] = originals[0]
        codes[mutant_count * length :] = originals[mutant_count]
        copies[mutant_indices, self.offsets[indices]] = self.bases[indices]
        mutated_rows = np.arange(mutant_count)
        fixed_rows = np.full(mutant_count, mutant_count)
        return replace(
            sample.take(np.zeros(mutant_count, int)),
            sequences=Sequences.from_packed_codes(codes, originals.lengths, originals.regions),
            first=mutated_rows if self.side == 1 else fixed_rows,
            second=fixed_rows if self.side == 1 else mutated_rows,
        )

    def group_by_sites(self, site_model: SiteModel) -> Ints:
        """Return, for each substitution, the first one that leaves the same sites, and so the same score."""
        if site_model.motif is None:
            return np.zeros(len(self.offsets), np.int64)
        reference = self.sample.reference
        chrom, start, end = get_pair_side(self.sample.get_coordinates(), self.side).iloc[0]
        codes = reference.require_genome().fetch(chrom, start - SITE_CONTEXT, end + SITE_CONTEXT)
        peaks = [
            track.read_peaks(chrom, start - SITE_CONTEXT, end + SITE_CONTEXT)
            for track in reference.tracks.values()
        ]
        summits = np.sort(np.concatenate([np.empty(0, np.int64), *(part.summits for part in peaks)]))
        first_indices: dict[bytes, int] = {}
        representatives = np.empty(len(self.offsets), np.int64)
        for index, (offset, base) in enumerate(zip(self.offsets, self.bases, strict=True)):
            mutant = codes.copy()
            mutant[SITE_CONTEXT + offset] = base
            sites = site_model.score_hits(mutant, start - SITE_CONTEXT, summits)
            edits_peak = np.abs(summits - (start + offset + 0.5)) <= PEAK_RADIUS + MOTIF_RADIUS + 0.5
            key = b"".join(column.tobytes() for column in (*sites, edits_peak))
            representatives[index] = first_indices.setdefault(key, index)
        return representatives

    def make_haplotype_mutants(self, indices: Ints, site_model: SiteModel) -> Samples:
        """Copy a cis pair to one haplotype for each of the substitutions `indices`."""
        pair = self.sample.get_coordinates()
        chrom, start, _ = get_pair_side(pair, self.side).iloc[0]
        haplotypes = [
            [Edit("replacement", chrom, position, position + 1, self.bases[index : index + 1])]
            for index, position in zip(indices, (start + self.offsets[indices]).tolist(), strict=True)
        ]
        batch = HaplotypeBatch.from_variants(
            self.sample.reference, haplotypes, select_motif_models([site_model])
        )
        contigs = list(batch.data.genome.contigs)
        pairs = pair.iloc[np.zeros(len(indices), int)].assign(chrom1=contigs, chrom2=contigs)
        return Samples.from_regions("pairs", pairs, batch.data)


def _make_pools(sequence: Codes, substitutions: _Substitutions) -> list[Ints]:
    """Group substitutions that are far apart and of one base change, so that they cannot cancel."""
    pool_size = min(len(sequence) // _POOL_SPACING, _MAX_POOL_SIZE)
    pools = []
    for indices in group_rows_by_key(sequence[substitutions.offsets] * N + substitutions.bases):
        pool_count = max(-(-len(indices) // pool_size), min(len(indices), _POOL_SPACING // 10))
        pools += [indices[start::pool_count] for start in range(pool_count)]
    return pools


def _screen_substitutions(
    predictor: Predictor, sequence: Codes, substitutions: _Substitutions, batch_size: int
) -> Ints:
    """The substitutions that may change a feature. Most of a long window is not read by a motif model."""
    if len(sequence) < 4 * _POOL_SPACING:
        return np.arange(len(substitutions.offsets))
    pools = _make_pools(sequence, substitutions)

    def screen_pools(batch: slice) -> Ints:
        indices = np.concatenate(pools[batch])
        pool_indices = np.repeat(np.arange(len(pools[batch])), list(map(len, pools[batch])))
        mutants = substitutions.make_mutants(indices, pool_indices)
        is_same = has_same_features(
            predictor, mutants, substitutions.sample.take(np.zeros(len(mutants), int))
        )
        return indices[~is_same[pool_indices]]

    batches = split_range(len(pools), batch_size)
    return np.concatenate(map_in_threads(screen_pools, batches, get_usable_cpu_count()))


def run_mutagenesis(predictor: Predictor, sample: Samples, side: Literal[1, 2]) -> Floats:
    """Compute, for each base of one sequence, the score minus the mean score of its three substitutions.

    A model that reads sites from the genome is run on haplotypes. For any other, only the sequence itself
    is mutated.

    Parameters
    ----------
    sample : exactly one sample
    side : 1 for its first sequence, 2 for its second

    Returns
    -------
    float64 array, shape (sequence_length,); 0 at an N
    """
    sample = sample.drop_unused_sequences()
    sequence = sample.sequences[(sample.first if side == 1 else sample.second)[0]]
    offsets = np.repeat(np.flatnonzero(sequence < N), 3)
    bases = ((sequence[offsets] + 1 + np.arange(len(offsets)) % 3) % N).astype(np.uint8)
    substitutions = _Substitutions(sample, side, offsets, bases)
    site_model = find_site_model(predictor.scorer, sample)
    if site_model is None:
        batch_size = min(max(_MAX_BATCH_BASE_COUNT // len(sequence), 1), _MAX_BATCH_MUTANT_COUNT)
        indices = _screen_substitutions(predictor, sequence, substitutions, batch_size)
    else:
        batch_size = _MAX_BATCH_HAPLOTYPE_COUNT
        indices, score_rows = np.unique(substitutions.group_by_sites(site_model), return_inverse=True)

    def score_mutants(batch: slice) -> Floats:
        if site_model is None:
            return predictor.score(substitutions.make_mutants(indices[batch], np.arange(len(indices[batch]))))
        return predictor.score(substitutions.make_haplotype_mutants(indices[batch], site_model))

    reference_score = predictor.score(sample)[0]
    thread_count = get_usable_cpu_count() if site_model is None else 1
    scores = map_in_threads(score_mutants, split_range(len(indices), batch_size), thread_count)
    drops = reference_score - np.concatenate([np.empty(0), *scores])
    if site_model is None:
        return np.asarray(np.bincount(offsets[indices], drops, len(sequence)) / 3)
    return np.asarray(np.bincount(offsets, drops[score_rows], len(sequence)) / 3)
