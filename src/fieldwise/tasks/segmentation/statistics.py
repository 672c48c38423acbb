"""Each region's mean and spread in each band, gathered tile by tile."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array, Units
from fieldwise.noise import speckle


@dataclass(frozen=True, eq=False)
class RegionStatistics:
    """Means are in the input's units: for radar, those of the mean intensity, as in a denoised image."""

    centres: Array
    units: Units | None

    def sums(self, labels: Array, bands: Array) -> tuple[Array, Array]:
        """The regions in a tile, and their `(region, band, 4)` sums, which add up over tiles."""
        first = labels.min(where=labels > 0, initial=np.iinfo(np.int32).max) - 1
        groups = np.maximum(labels - first, 0).ravel()
        present = np.bincount(groups) > 0
        present[0] = True
        groups, sums = (np.cumsum(present, dtype=np.int32) - 1)[groups], np.zeros((len(bands), present.sum(), 4))
        for n, band in enumerate(bands):
            values = np.where(groups > 0, band.ravel(), 0).astype(float)
            with np.errstate(over="ignore"):
                linear = speckle.to_intensity(values, self.units or "intensity")
            _add(groups, values, self.centres[n], linear, sums[n])
        return np.flatnonzero(present)[1:] + first, sums.swapaxes(0, 1)[1:]

    def finish(self, sums: Array) -> tuple[Array, Array, Array]:
        """Each region's pixels, and its `(band, region)` means and standard deviations."""
        pixels = sums[:, 0, 3].astype(np.int64)
        offsets, squares, linear = sums.T[:3] / np.maximum(pixels, 1)
        # An untagged fill value in dB has no intensity that a float can hold, and keeps its plain mean.
        held = np.isfinite(linear) & (linear != 0)
        means = speckle.in_units(np.where(held, linear, 1), self.units or "intensity")
        means = np.where(held, means, offsets + self.centres[:, None])
        return pixels, means, np.sqrt(np.maximum(squares - offsets**2, 0))


@kernel
def _add(groups: Array, values: Array, centre: float, linear: Array, sums: Array) -> None:
    """Squares are taken about a typical value, so that a large offset costs no precision."""
    for pixel in range(len(groups)):
        sums[groups[pixel], 0] += values[pixel] - centre
        sums[groups[pixel], 1] += (values[pixel] - centre) ** 2
        sums[groups[pixel], 2] += linear[pixel]
        sums[groups[pixel], 3] += 1
