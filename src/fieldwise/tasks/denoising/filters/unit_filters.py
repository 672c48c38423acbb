"""The filter for noise of unit variance that each method uses."""

from fieldwise.core.types import Array
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.filters.effort import STATIONARY, Effort
from fieldwise.tasks.denoising.filters.pyramid_filter import Covariance, NoiseShape, PyramidFilter
from fieldwise.tasks.denoising.filters.stationary import StationaryFilter
from fieldwise.transforms.mnf import BandRotation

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
