"""An image's values at fractional rows and columns, which are whole at the centre of a pixel."""

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array


def linear_weights(places: Array, knots: Array) -> Array:
    """The `(place, knot)` matrix that interpolates linearly between rising knots, and is constant beyond them."""
    numbers = np.arange(len(knots))
    return np.asarray(np.maximum(1 - np.abs(np.interp(places, knots, numbers)[:, None] - numbers), 0))


def nearest(bands: Array, rows: Array, cols: Array) -> Array:
    """NaN outside the image."""
    rows, cols = np.rint(rows), np.rint(cols)
    inside = (rows >= 0) & (rows < bands.shape[1]) & (cols >= 0) & (cols < bands.shape[2])
    flat = np.where(inside, rows.astype(np.intp) * bands.shape[2] + cols.astype(np.intp), 0)
    return np.where(inside, bands.reshape(len(bands), -1).take(flat, axis=1), np.nan)


def bilinear(bands: Array, rows: Array, cols: Array) -> Array:
    """NaN where `nearest` is. Other missing neighbours are left out."""
    out, found = np.empty((len(bands), *rows.shape), np.float32), np.empty(rows.shape, bool)
    for band, result in zip(bands, out, strict=True):
        known = np.isfinite(band)
        _bilinear(np.where(known, band, 0), known, rows.ravel(), cols.ravel(), result.ravel(), found.ravel())
        result[~found] = np.nan
    return out


def cubic(image: Array, rows: Array, cols: Array) -> Array:
    """The cubic spline through an image with nothing missing. It is constant beyond the border."""
    from scipy import ndimage

    out = np.empty(rows.shape, np.float32)
    coefficients = np.pad(ndimage.spline_filter(image, mode="mirror"), 2, "reflect")
    _cubic(coefficients, rows.ravel(), cols.ravel(), out.ravel())
    return out


@kernel
def _bilinear(image: Array, known: Array, rows: Array, cols: Array, out: Array, found: Array) -> None:
    height, width = image.shape
    for n in range(len(out)):
        row, col = rows[n] + 0.5, cols[n] + 0.5
        found[n] = 0 <= row < height and 0 <= col < width and known[int(row), int(col)]
        if found[n]:
            top, left = int(max(rows[n], 0)), int(max(cols[n], 0))
            bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
            down, across = max(rows[n], 0) - top, max(cols[n], 0) - left
            out[n] = _blend(image, top, left, bottom, right, down, across)
            out[n] /= _blend(known, top, left, bottom, right, down, across)


@subroutine
def _blend(image: Array, top: int, left: int, bottom: int, right: int, down: float, across: float) -> float:
    above = (1 - across) * image[top, left] + across * image[top, right]
    return float((1 - down) * above + down * ((1 - across) * image[bottom, left] + across * image[bottom, right]))


@kernel
def _cubic(padded: Array, rows: Array, cols: Array, out: Array) -> None:
    for n in range(len(out)):
        row, col = min(max(rows[n], 0), padded.shape[0] - 5), min(max(cols[n], 0), padded.shape[1] - 5)
        top, left = int(row), int(col)
        down, (a, b, c, d) = _spline_weights(row - top), _spline_weights(col - left)
        total = 0.0
        for k in range(4):
            line = padded[top + 1 + k]
            total += down[k] * (a * line[left + 1] + b * line[left + 2] + c * line[left + 3] + d * line[left + 4])
        out[n] = total


@subroutine
def _spline_weights(t: float) -> tuple[float, float, float, float]:
    s = 1 - t
    return s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6
