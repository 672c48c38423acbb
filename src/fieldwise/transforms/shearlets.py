"""The fast finite shearlet transform: a Parseval frame of band-limited, cone-adapted shearlets."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array

# The directions at each scale, from coarse to fine. They double at every second octave: parabolic scaling.
SHEARS = (8, 8, 16, 16)
# The coefficients of this many pixels take 26 GB.
MAX_PIXELS = 8192**2


class ShearletTransform:
    """The shearlet transform of images of one shape. It is exact, keeps energy, and commutes with cyclic shifts.

    The frequency plane is cut by Meyer windows into a low pass and four square rings, an octave apart, and the rings
    by slope into 8, 8, 16 and 16 wedges. The windows' squares sum to one, so the inverse is the adjoint.

    Parameters
    ----------
    shape : tuple of int
        Rows and columns: any numbers, odd or even.

    Attributes
    ----------
    scales : array of int
        That of each of the 49 bands: 0 for the low pass, up to 4 for the finest.
    directions : array
        That of the lines to which each band responds, in degrees clockwise from the top. NaN for the low pass.

    References
    ----------
    Häuser and Steidl (2012), "Fast finite shearlet transform: a tutorial".

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).standard_normal((45, 64))
    >>> transform = ShearletTransform(image.shape)
    >>> bands = transform.forward(image)
    >>> bands.shape, np.allclose(transform.inverse(bands), image)
    ((49, 45, 64), True)
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = rows, cols = checks.checked_shape(shape, 2)
        if rows * cols > MAX_PIXELS:
            raise InputError(f"The transform takes up to {MAX_PIXELS:,} pixels: cut the image into tiles.")
        self.scales = np.repeat(np.arange(len(SHEARS) + 1), (1, *SHEARS))
        slopes = np.concatenate([[np.nan], *(np.arange(count) * 4 / count for count in SHEARS)])
        self.directions = _direction(slopes)
        self._windows = [_trimmed(window) for window in _windows(rows, cols)]

    def forward(self, image: Any) -> Array:
        """Decompose an image.

        Parameters
        ----------
        image : array
            `(row, col)`, with nothing missing. Single precision stays single.

        Returns
        -------
        array
            Real `(band, row, col)` coefficients, from coarse to fine.
        """
        image = self._checked("The image", image, self.shape)
        bands = np.empty((len(self.scales), *self.shape), image.dtype)
        for band, values in zip(bands, self.bands(image), strict=True):
            band[:] = values
        return bands

    def bands(self, image: Any) -> Iterator[Array]:
        """Decompose an image one band at a time, in a 49th of the memory.

        Parameters
        ----------
        image : array
            As for `forward`.

        Yields
        ------
        array
            The `(row, col)` coefficients of each band in turn.
        """
        from scipy import fft

        image = self._checked("The image", image, self.shape)
        spectrum = fft.rfft2(image)
        part = np.zeros_like(spectrum)
        for cols, window in self._windows:
            part[:, cols] = fft.ifft(spectrum[:, cols] * window.astype(image.dtype, copy=False), axis=0)
            yield fft.irfft(part, self.shape[1])
            part[:, cols] = 0

    def inverse(self, bands: Any) -> Array:
        """Rebuild an image.

        Parameters
        ----------
        bands : array
            `(band, row, col)` coefficients. If they were changed, the result is the least-squares fit to them.

        Returns
        -------
        array
            The `(row, col)` image.
        """
        from scipy import fft

        bands = self._checked("bands", bands, (len(self.scales), *self.shape))
        spectrum = np.zeros((self.shape[0], self.shape[1] // 2 + 1), np.result_type(bands, np.complex64))
        for band, (cols, window) in zip(bands, self._windows, strict=True):
            spectrum[:, cols] += fft.fft(fft.rfft(band)[:, cols], axis=0) * window
        return np.asarray(fft.irfft2(spectrum, self.shape))

    @staticmethod
    def _checked(name: str, given: Any, shape: tuple[int, ...]) -> Array:
        values = checks.real(name, given)
        if values.shape != shape:
            raise InputError(f"{name} has the shape {values.shape}, not {shape}: make a transform of its size.")
        if np.isnan(values.sum()):
            raise InputError(f"{name} has missing values, which would spread to every coefficient: fill them first.")
        return values


def _meyer(x: Array) -> Array:
    """A squared window that falls smoothly from 1 at zero to 0 at one. With its mirror image it sums to one."""
    squares = (x <= 0).astype(float)
    t = x[falling := (x > 0) & (x < 1)]
    squares[falling] = np.cos(np.pi / 2 * t * t * (3 - 2 * t)) ** 2
    return squares


def _windows(rows: int, cols: int) -> Iterator[Array]:
    """Over the half plane of frequencies that a real image needs."""
    down, across = np.meshgrid(np.fft.fftfreq(rows), np.fft.rfftfreq(cols), indexing="ij")
    radius = np.maximum(abs(down), across)
    within = [*(_meyer(radius * 2.0**octave - 1) for octave in range(len(SHEARS) + 1, 1, -1)), np.ones_like(radius)]
    # The place along the square's edge, from 0 to 4: a shear moves every point of a cone by the same amount.
    steep = abs(down) > across
    slope = np.where(steep, -across, down) / np.where(steep, down, np.maximum(across, 1e-300))
    place = slope + 2 * steep
    # The highest frequency of an even side is its own negative. Sharing it between both slopes keeps the bands real.
    aliased = radius == 0.5
    wedges = {count: [_wedge(place, aliased, n, count) for n in range(count)] for count in set(SHEARS)}
    yield np.sqrt(within[0])
    for count, inner, outer in zip(SHEARS, within, within[1:], strict=False):
        yield from (np.sqrt((outer - inner) * wedge) for wedge in wedges[count])


def _wedge(place: Array, aliased: Array, number: int, count: int) -> Array:
    def at(places: Array) -> Array:
        return _meyer(abs((places * count / 4 - number + count / 2) % count - count / 2))

    squares = at(place)
    squares[aliased] = (squares[aliased] + at(-place[aliased])) / 2
    return squares


def _direction(place: Array) -> Array:
    steep = (place > 1) & (place < 3)
    return np.asarray((np.degrees(np.arctan((place - 2 * steep + 2) % 4 - 2)) + 90 * steep) % 180)


def _trimmed(window: Array) -> tuple[slice, Array]:
    """The columns in which a window is not zero. The others need no transform."""
    used = np.flatnonzero(window.any(axis=0))
    cols = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
    return cols, window[:, cols].copy()
