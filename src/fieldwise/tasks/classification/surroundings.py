"""What lies around a pixel: its field's mean, a wider mean, and texture."""

from typing import Any

import numpy as np

from fieldwise.core import gaps
from fieldwise.core.compiled import kernel
from fieldwise.core.separable import decimate, gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.models.texture import texture_features
from fieldwise.tasks.classification.fusion import Source
from fieldwise.tasks.classification.inputs import Inputs

# A field's mean reaches from pixel to pixel with this weight, less a factor e for each so many usual squared steps.
REACH, EDGE_STEPS = 0.95, 4
# Sweeps in both directions. The second carries the mean round corners.
SWEEPS = 2
# On the grid of every second pixel, so about 3 pixels of the image.
WIDE_MEAN = gaussian(1.4)


def sources(inputs: Inputs) -> list[Source]:
    """One for each of the rasters of `describe`."""
    return [source for source in inputs.sources for _ in range(1 if source.categorical else 3)]


def describe(inputs: Inputs, views: list[Array], at: tuple[Array, Array] | None = None) -> list[Array]:
    """Features on every second row and column, or `at` some rows and columns. They are NaN where their input is."""
    # The smooth features are only ever worked out on every second row and column.
    fine: Any = np.s_[..., ::2, ::2] if at is None else (..., *at)
    coarse: Any = ... if at is None else (..., at[0] // 2, at[1] // 2)
    features = []
    for sensor, components in enumerate(views[: len(inputs.sensors)]):
        known = np.isfinite(components[0])
        filled = np.where(known, components, np.float32(0))
        share, *sums = (smooth(decimate(band, gaussian(1)), WIDE_MEAN) for band in (known, *filled))
        found = (
            field_means(inputs, components, sensor)[fine],
            (np.stack(sums) / np.maximum(share, 1e-6))[coarse],
            texture_features(gaps.fill(components[:1], known[None])[0], known=known)[coarse],
        )
        features += [np.where(known[fine], feature, np.float32(np.nan)) for feature in found]
    return features + [view[fine] for view in views[len(inputs.sensors) :]]


def field_means(inputs: Inputs, components: Array, sensor: int = 0) -> Array:
    """An edge-preserving recursive mean, weighted by the links on the way. Nothing passes a missing pixel."""
    links = np.nan_to_num(REACH * np.exp(-np.minimum(inputs.contrasts(components, sensor) / EDGE_STEPS, 10)))
    bands = np.ascontiguousarray(np.nan_to_num(components))
    both = links[0], np.ascontiguousarray(links[1].T)
    for _ in range(SWEEPS):
        for along in both:
            _average_columns(bands, along)
            bands = np.ascontiguousarray(bands.transpose(0, 2, 1))
    return bands


@kernel
def _average_columns(bands: Array, links: Array) -> None:
    _, rows, cols = bands.shape
    above, below = np.empty((rows, cols), np.float32), np.empty(cols, np.float32)
    totals = np.ones((rows, cols), np.float32)
    for n in range(-1, len(bands)):
        # The weights are summed first, as a band of ones.
        band = totals if n < 0 else bands[n]
        for col in range(cols):
            above[0, col] = below[col] = 0
        for row in range(1, rows):
            for col in range(cols):
                above[row, col] = links[row - 1, col] * (above[row - 1, col] + band[row - 1, col])
        for row in range(rows - 1, -1, -1):
            for col in range(cols):
                below[col] = links[row, col] * below[col] + band[row, col]
                band[row, col] = (above[row, col] + below[col]) / totals[row, col]
