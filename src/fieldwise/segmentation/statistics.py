"""Each region's mean and spread in each band, gathered tile by tile."""

import numpy as np

from fieldwise.models import speckle
from fieldwise.results import Array, Units


class RegionStatistics:
    """Means are in the input's units: for radar, those of the mean intensity, as in a denoised image."""

    def __init__(self, regions: int, centres: Array, units: Units | None) -> None:
        self._centres, self._units = centres, units
        self._pixels = np.zeros(regions + 1, np.int64)
        self._sums = np.zeros((3, len(centres), regions + 1))

    def add(self, labels: Array, bands: Array) -> None:
        groups = labels.ravel()
        self._pixels += np.bincount(groups, minlength=len(self._pixels))
        for n, band in enumerate(bands):
            values = np.where(groups > 0, band.ravel(), 0).astype(float)
            # Squares are taken about a typical value, so that a large offset costs no precision.
            offsets = values - self._centres[n]
            with np.errstate(over="ignore"):
                terms = offsets, offsets**2, speckle.to_intensity(values, self._units or "intensity")
            for total, term in zip(self._sums[:, n], terms, strict=True):
                total += np.bincount(groups, term, len(total))

    def finish(self) -> tuple[Array, Array, Array]:
        """The pixels of each region from 1 on, and its `(band, region)` means and standard deviations."""
        offsets, squares, linear = self._sums[..., 1:] / np.maximum(self._pixels[1:], 1)
        means = speckle.from_intensity(linear, 0 * linear, self._units or "intensity")[0]
        return self._pixels[1:], means, np.sqrt(np.maximum(squares - offsets**2, 0))
