"""Each region's mean and spread in each band, gathered tile by tile."""

import numpy as np

from fieldwise.models import speckle
from fieldwise.models.compiled import kernel
from fieldwise.results import Array, Units


class RegionStatistics:
    """Means are in the input's units: for radar, those of the mean intensity, as in a denoised image."""

    def __init__(self, regions: int, centres: Array, units: Units | None) -> None:
        self._centres, self._units = centres, units
        self._pixels = np.zeros(regions + 1, np.int64)
        self._sums = np.zeros((len(centres), regions + 1, 3))

    def add(self, labels: Array, bands: Array) -> None:
        groups = labels.ravel()
        self._pixels += np.bincount(groups, minlength=len(self._pixels))
        for n, band in enumerate(bands):
            values = np.where(groups > 0, band.ravel(), 0).astype(float)
            with np.errstate(over="ignore"):
                linear = speckle.to_intensity(values, self._units or "intensity")
            _add(groups, values, self._centres[n], linear, self._sums[n])

    def finish(self) -> tuple[Array, Array, Array]:
        """The pixels of each region from 1 on, and its `(band, region)` means and standard deviations."""
        offsets, squares, linear = np.moveaxis(self._sums[:, 1:], -1, 0) / np.maximum(self._pixels[1:], 1)
        # An untagged fill value in dB has no intensity that a float can hold, and keeps its plain mean.
        held = np.isfinite(linear) & (linear != 0)
        means = speckle.from_intensity(np.where(held, linear, 1), np.zeros(1), self._units or "intensity")[0]
        means = np.where(held, means, offsets + self._centres[:, None])
        return self._pixels[1:], means, np.sqrt(np.maximum(squares - offsets**2, 0))


@kernel
def _add(groups: Array, values: Array, centre: float, linear: Array, sums: Array) -> None:
    """Squares are taken about a typical value, so that a large offset costs no precision."""
    for pixel in range(len(groups)):
        sums[groups[pixel], 0] += values[pixel] - centre
        sums[groups[pixel], 1] += (values[pixel] - centre) ** 2
        sums[groups[pixel], 2] += linear[pixel]
