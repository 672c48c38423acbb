"""The filter for noise of unit variance that each method uses."""

from fieldwise.restoration.band_rotation import BandRotation
from fieldwise.restoration.filters.effort import STATIONARY, Effort
from fieldwise.restoration.filters.pyramid_filter import Covariance, NoiseShape, PyramidFilter
from fieldwise.restoration.filters.stationary import StationaryFilter
from fieldwise.results import Array, Noise

UnitFilter = PyramidFilter | StationaryFilter


def unit_filter(
    sample: Array,
    rotations: list[BandRotation],
    noise: Noise,
    efforts: tuple[Effort, ...],
    covariance: Covariance | None = None,
) -> UnitFilter:
    if efforts[0] != STATIONARY:
        return PyramidFilter.design(rotations, noise, efforts, covariance)
    return StationaryFilter.fit(sample, rotations[0], NoiseShape.usual(noise, covariance).spectrum())
