"""The units of a `map` job: one fit of one model on one fold, and the held-out prediction of chromosomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.evaluation.map_folds import compute_training_offsets, mask_pixels_beyond_rows
from loopcast.evaluation.map_metrics import count_compared_diagonals
from loopcast.evaluation.map_verdicts import ABLATION_PREFIX, GC_CONTROL, MODEL_NAME
from loopcast.models.contact_map.gc_control import GcControl
from loopcast.models.contact_map.training import ObservedSegment, fit_contact_map_model, read_training_data
from loopcast.motifs.site_training import fit_site_model
from loopcast.runs.map_run import StoredMap, get_model_location, read_map_model, write_map_model
from loopcast.store.directory import Directory
from loopcast.workflows.maps.validation import AgreementLists, compare_predictions, write_boundaries

FINAL_FOLD = -1  # the fit on all training chromosomes


def list_model_variants(track_names: Sequence[str]) -> dict[str, list[str]]:
    """Return the tracks of each model that a run fits: the full model first, then one without each track."""
    variants = {MODEL_NAME: list(track_names)}
    for omitted in track_names:
        variants[ABLATION_PREFIX + omitted] = [name for name in track_names if name != omitted]
    return variants


@dataclass(frozen=True)
class MapTrainer:
    """What every unit of a `map` job reads.

    `bound_sites` holds the regions of --sites, and `expected` the mean balanced contact on each diagonal.
    """

    stored: StoredMap
    reference: ReferenceData
    motifs: Sequence[Motif]
    bound_sites: pd.DataFrame | None
    expected: Floats
    seed: int

    @property
    def variants(self) -> dict[str, list[str]]:
        return list_model_variants(self.stored.track_names)

    def _get_location(self, model_name: str, fold: int) -> Directory:
        if (model_name, fold) == (MODEL_NAME, FINAL_FOLD):
            return get_model_location(self.stored.run)
        return self.stored.run.work / "models" / f"{list(self.variants).index(model_name)}_{fold}"

    def _read_observed(self, region: Region) -> Floats:
        return mask_pixels_beyond_rows(self.stored.read_band(region, "observed"))

    def _read_segments(self, regions: Sequence[Region], windows: Sequence[Region]) -> list[ObservedSegment]:
        """Read the targets of `windows`, relative to the expected values of `regions` alone."""
        offsets = {}
        for chrom in {window.chrom for window in windows}:
            whole_chromosome = self.stored.get_whole_chromosome(chrom)
            if whole_chromosome not in regions:
                parts = [self._read_observed(region) for region in regions if region.chrom == chrom]
                offsets[chrom] = compute_training_offsets(self._read_observed(whole_chromosome), parts)
        return [
            ObservedSegment(window, self._read_observed(window) - offsets.get(window.chrom, 0))
            for window in windows
        ]

    def fit(
        self, model_name: str, fold: int, regions: Sequence[Region], windows: Sequence[Region]
    ) -> dict[str, float]:
        """Fit and save one model, and return its chosen weight decay and its inner folds' correlation.

        Parameters
        ----------
        model_name : a key of `variants`
        fold : the index of the held-out fold, or `FINAL_FOLD`
        regions : the training regions, whose peaks the site model learns from
        windows : the parts of `regions` whose observed map is learned from
        """
        track_names = self.variants[model_name]
        tracks = {name: self.reference.tracks[name] for name in track_names}
        reference = ReferenceData(self.reference.genome, tracks)
        region_table = pd.DataFrame(regions, columns=REGION_COLUMNS)
        site_model = fit_site_model(self.motifs, reference, region_table, self.bound_sites)
        segments = self._read_segments(regions, windows)
        geometry = self.stored.geometry
        data = read_training_data(segments, reference, geometry, site_model, track_names)
        if not np.isfinite(data.targets[:, 2:]).any():
            raise InputError(
                "A fold has no contacts between bins of known sequence to learn from. Check that --genome is "
                "not masked where the map has contacts, or give more chromosomes or fewer --folds."
            )
        result = fit_contact_map_model(data, self.expected, self.seed)
        gc_control = GcControl.fit(data.inputs.gc_fractions, data.targets, geometry)
        write_map_model(self._get_location(model_name, fold), result.model, gc_control)
        return {"weight_decay": result.weight_decay, "inner_pearson": result.inner_pearson}

    def evaluate(
        self,
        held_out: Mapping[str, Sequence[tuple[int, Region]]],
        expected: Mapping[str, list[float]],
        part: str,
    ) -> dict[str, AgreementLists]:
        """Predict chromosomes with the models that never saw them, store the result, and compare it.

        Parameters
        ----------
        held_out : for each chromosome, the regions that tile it, each with the fold that holds it out
        expected : the observed mean on each diagonal, of the chromosomes that have usable pixels
        part : the name of this unit's part of the `boundaries` table
        """
        comparisons = {}
        for chrom, fold_regions in held_out.items():
            if chrom in expected:
                bands = self._predict_held_out(chrom, fold_regions, list(self.variants))
                comparisons[chrom] = compare_predictions(self.stored, chrom, bands, expected[chrom])
            else:
                self._predict_held_out(chrom, fold_regions, [MODEL_NAME])
        write_boundaries(self.stored, list(held_out), part)
        return comparisons

    def _predict_held_out(
        self, chrom: str, fold_regions: Sequence[tuple[int, Region]], model_names: Sequence[str]
    ) -> dict[str, Floats]:
        """Store the full model's band and signals; return the bands of all models and of the GC control."""
        stored = self.stored
        near_count = min(count_compared_diagonals(stored.resolution), stored.diagonal_count)
        parts: dict[str, list[Floats]] = {name: [] for name in (*model_names, GC_CONTROL)}
        signals = []
        for fold, region in fold_regions:
            for name in model_names:
                model, gc_control = read_map_model(self._get_location(name, fold))
                diagonal_count = stored.diagonal_count if name == MODEL_NAME else near_count
                band, inputs = model.predict_region(region, self.reference, diagonal_count)
                parts[name].append(mask_pixels_beyond_rows(band))
                if name == MODEL_NAME:
                    parts[GC_CONTROL].append(
                        gc_control.predict(inputs.gc_fractions, model.geometry, near_count)
                    )
                    signals.append(model.compute_bin_signals(inputs))
        bands = {name: np.concatenate(values) for name, values in parts.items()}
        whole_chromosome = stored.get_whole_chromosome(chrom)
        stored.write_band(whole_chromosome, "predicted", bands[MODEL_NAME])
        stored.write_band(whole_chromosome, "signals", np.concatenate(signals))
        return bands
