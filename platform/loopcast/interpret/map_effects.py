"""How much a haplotype changes the predicted contact map around its edits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.edits import Variant
from loopcast.core.haplotypes import Contig, HaplotypeData
from loopcast.core.reference import ReferenceData
from loopcast.interpret.haplotype_batches import HaplotypeBatch, select_motif_models
from loopcast.interpret.map_alignment import AlignedMaps, BandReader
from loopcast.models.contact_map.insulation import compute_insulation
from loopcast.models.contact_map.model import ContactMapModel

FLANK_LENGTH = 500_000  # bp compared on each side of an edit ...
_FLANK_BIN_LIMITS = (8, 50)  # ... within these numbers of bins


class MapChange(NamedTuple):
    """The change of ln(observed / expected) over the aligned pixels; NaN where there are none.

    Attributes
    ----------
    map_mse, map_spearman : the mean squared difference, and the rank correlation
    insulation_change : the largest change in log2 insulation, with its sign; positive for a weaker boundary
    """

    map_mse: float
    map_spearman: float
    insulation_change: float


class MapEffectScorer:
    """Predicts windows of haplotypes with the ordinary model, and aligns them with the reference."""

    def __init__(self, model: ContactMapModel, reference: ReferenceData) -> None:
        self.model = model
        self.reference = reference
        self.site_models = select_motif_models([model.site_model])
        self.flank_bin_count = int(np.clip(round(FLANK_LENGTH / model.resolution), *_FLANK_BIN_LIMITS))
        self.reader = BandReader(model, reference, min(2 * self.flank_bin_count, model.diagonal_count))

    def build_haplotype(self, variants: Sequence[Variant]) -> HaplotypeData:
        """Apply compatible `variants` together to the genome and its tracks."""
        return HaplotypeBatch.from_variants(self.reference, [variants], self.site_models).data

    def align_edits(self, haplotype: HaplotypeData) -> list[AlignedMaps]:
        """Align a window around each junction and each small edit. Windows that overlap are merged."""
        resolution = self.model.resolution
        contigs = haplotype.genome.contigs.values()
        windows = []
        for contig in contigs:
            positions = contig.list_edit_positions().tolist()
            if not positions and len(contigs) == 1:  # a terminal deletion leaves no junction, only a new end
                positions = [0 if contig.segments[0].start else contig.length]
            bounds: list[list[int]] = []
            for position in positions:
                nearest_edge = round(position / resolution)
                start = max(nearest_edge - self.flank_bin_count, 0)
                end = min(nearest_edge + self.flank_bin_count, self._count_bins(contig))
                if bounds and start < bounds[-1][1]:
                    bounds[-1][1] = end
                else:
                    bounds.append([start, end])
            windows += [AlignedMaps.predict(self.reader, haplotype, contig, range(*pair)) for pair in bounds]
        return windows

    def align_tiles(self, haplotype: HaplotypeData) -> list[AlignedMaps]:
        """Cut the contigs into consecutive windows, and align those that hold an edit."""
        size = 2 * self.flank_bin_count
        windows = []
        for contig in haplotype.genome.contigs.values():
            for tile in np.unique(contig.list_edit_positions() // (size * self.model.resolution)).tolist():
                # The last window reaches back, so that all have one size.
                end = min((tile + 1) * size, self._count_bins(contig))
                windows.append(
                    AlignedMaps.predict(self.reader, haplotype, contig, range(max(end - size, 0), end))
                )
        return windows

    def measure_change(self, windows: Sequence[AlignedMaps]) -> MapChange:
        """Summarize the windows of one variant or one tile."""
        pixels = np.hstack(
            [np.empty((2, 0)), *([w.reference.ravel(), w.alternative.ravel()] for w in windows)]
        )
        reference, alternative = pixels[:, np.isfinite(pixels[0])]
        if not len(reference):
            return MapChange(np.nan, np.nan, np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            spearman = np.corrcoef(pd.Series(reference).rank(), pd.Series(alternative).rank())[0, 1]
        geometry = (self.model.distance_decay, self.model.resolution)
        changes = np.concatenate(
            [
                compute_insulation(w.alternative, *geometry) - compute_insulation(w.reference, *geometry)
                for w in windows
            ]
        )
        insulation_change = changes[np.argmax(np.nan_to_num(np.abs(changes), nan=-1))]
        return MapChange(
            float(np.mean((alternative - reference) ** 2)), float(spearman), float(insulation_change)
        )

    def _count_bins(self, contig: Contig) -> int:
        return -(-contig.length // self.model.resolution)
