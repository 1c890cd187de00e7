"""Estimates of the CPU time, memory and storage that map jobs take."""

from collections.abc import Mapping

from loopcast.core.errors import InputError
from loopcast.core.resources import get_usable_memory_bytes
from loopcast.evaluation.map_metrics import count_compared_diagonals
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.workflows.plan import Estimate

_MAX_TRAINING_PIXEL_COUNT = 1_000_000  # on the near diagonals, for one fit
_MAX_SITE_TRAINING_LENGTH = 400_000_000
_SECONDS_PER_BASE = 9e-9  # to read, scan and count
_SECONDS_PER_PREDICTED_PIXEL = 4e-7
_SECONDS_PER_COMPARED_PIXEL = 3e-7
_SECONDS_PER_OBSERVED_PIXEL = 1e-6
_SECONDS_PER_FITTED_PIXEL = 1.2e-5
_DECODER_SECONDS = 2.0
_WORKER_BYTES = 350_000_000
_FIT_BYTES = 450_000_000
_CHROMOSOME_BYTES_PER_PIXEL = 40
_STORED_BYTES_PER_PIXEL = 3.4


def require_worker_memory(estimate: Estimate) -> None:
    """Raise `InputError` if one worker needs more memory than this process is allotted."""
    if estimate.memory > get_usable_memory_bytes():
        raise InputError(
            f"This map needs about {estimate.memory / 1e9:,.1f} GB for each worker, and "
            f"{get_usable_memory_bytes() / 1e9:,.1f} GB is allotted. Allot more, or lower --max-distance."
        )


def get_max_training_bin_count(geometry: BandGeometry) -> int:
    """Return the number of bins beyond which a fit learns from a sample of windows."""
    return _MAX_TRAINING_PIXEL_COUNT // max(geometry.near_diagonal_count, 40)


def _count_pixels(length: int, geometry: BandGeometry) -> int:
    return -(-length // geometry.resolution) * geometry.diagonal_count


def estimate_observation_seconds(length: int, geometry: BandGeometry) -> float:
    """Estimate the CPU time to read and store the observed map of `length` bp."""
    return _SECONDS_PER_OBSERVED_PIXEL * _count_pixels(length, geometry)


def estimate_prediction_seconds(length: int, geometry: BandGeometry) -> float:
    """Estimate the CPU time to predict and store `length` bp."""
    return _SECONDS_PER_BASE * length + _SECONDS_PER_PREDICTED_PIXEL * _count_pixels(length, geometry)


def estimate_comparison_seconds(length: int, geometry: BandGeometry) -> float:
    """Estimate the CPU time to compute the metrics of one predicted band of `length` bp."""
    diagonal_count = min(count_compared_diagonals(geometry.resolution), geometry.diagonal_count)
    return _SECONDS_PER_COMPARED_PIXEL * length / geometry.resolution * diagonal_count


def estimate_validation_seconds(length: int, geometry: BandGeometry) -> float:
    """Estimate the CPU time to predict `length` bp with one model, and to compare that."""
    return estimate_prediction_seconds(length, geometry) + estimate_comparison_seconds(length, geometry)


def estimate_fit_seconds(length: int, geometry: BandGeometry) -> float:
    """Estimate the CPU time of one fit whose training stretches have `length` bp."""
    bin_count = min(length // geometry.resolution, get_max_training_bin_count(geometry))
    return (
        _DECODER_SECONDS
        + _SECONDS_PER_BASE * min(length, _MAX_SITE_TRAINING_LENGTH)
        + estimate_prediction_seconds(bin_count * geometry.resolution, geometry)
        + _SECONDS_PER_FITTED_PIXEL * bin_count * geometry.near_diagonal_count
    )


def estimate_training(
    lengths: Mapping[str, int], geometry: BandGeometry, track_count: int, fit_count: int
) -> Estimate:
    """Estimate a `map` job on chromosomes of `lengths` bp. Its samples are pixels."""
    length = sum(lengths.values())
    pixel_count = _count_pixels(length, geometry)
    seconds = (
        estimate_observation_seconds(length, geometry)
        + fit_count * estimate_fit_seconds(length, geometry)
        + (track_count + 1) * estimate_validation_seconds(length, geometry)
        + 2 * estimate_comparison_seconds(length, geometry)
    )
    chromosome_bytes = _CHROMOSOME_BYTES_PER_PIXEL * _count_pixels(max(lengths.values()), geometry)
    memory = _WORKER_BYTES + max(_FIT_BYTES, chromosome_bytes)
    storage = int(2 * _STORED_BYTES_PER_PIXEL * pixel_count)
    return Estimate(len(lengths), pixel_count, fit_count + 2 * len(lengths), memory, storage, seconds)


def estimate_scan(
    lengths: Mapping[str, int], geometry: BandGeometry, unit_count: int, is_validated: bool
) -> Estimate:
    """Estimate a scan of chromosomes of `lengths` bp. Its samples are pixels."""
    length = sum(lengths.values())
    pixel_count = _count_pixels(length, geometry)
    seconds = estimate_prediction_seconds(length, geometry)
    storage = int(_STORED_BYTES_PER_PIXEL * pixel_count)
    chromosome_bytes = 8 * _count_pixels(max(lengths.values()), geometry)
    if is_validated:
        seconds += estimate_observation_seconds(length, geometry) + 3 * estimate_comparison_seconds(
            length, geometry
        )
        storage *= 2
        chromosome_bytes = _CHROMOSOME_BYTES_PER_PIXEL * _count_pixels(max(lengths.values()), geometry)
    return Estimate(len(lengths), pixel_count, unit_count, _WORKER_BYTES + chromosome_bytes, storage, seconds)
