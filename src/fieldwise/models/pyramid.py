"""A wavelet pyramid whose levels are modelled given the coarser one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed
from fieldwise.models.mixture import USUAL_FLOOR, GaussianMixture
from fieldwise.transforms import wavelet

# A place's context is the steps from its coarse pixel to the eight around it.
CONTEXT = 8
# No image in memory has a side that can be halved more often.
MAX_LEVELS = 15


@dataclass(frozen=True, eq=False)
class StochasticPyramid:
    """The density p(image) = p(top) prod_levels prod_places p(details | context).

    At each place of each level, the three wavelet details and their context in the coarser approximation follow one
    cluster-based mixture. Pixels of the top approximation are independent.

    Parameters
    ----------
    levels : tuple of GaussianMixture
        The joint distribution of context and details, the finest level first.
    top : GaussianMixture
        That of a pixel of the top approximation.

    References
    ----------
    .. [1] Datcu, Seidel and Schwarz (1999), "Information mining in remote sensing image archives".

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> rough, smooth = rng.normal(size=(64, 64)), rng.normal(size=(64, 64)).cumsum(0).cumsum(1) / 30
    >>> model = StochasticPyramid.fit(smooth, levels=2, components=2)
    >>> model.score(smooth) > model.score(rough)
    True
    >>> model.sample((32, 48), rng=1).shape
    (32, 48)
    """

    levels: tuple[GaussianMixture, ...]
    top: GaussianMixture

    @classmethod
    def fit(cls, image: Array, *, levels: int = 3, components: int = 8) -> Self:
        """Fit a mixture to each level of an image's wavelet pyramid.

        Parameters
        ----------
        image : array of shape (row, col)
            With no missing pixel, and sides that are multiples of 2^levels.
        levels : int
            How often the image is halved.
        components : int
            The most in each mixture.

        Returns
        -------
        StochasticPyramid
        """
        places, top = _analyse(image, checks.whole("levels", levels, 1, MAX_LEVELS))
        # One floor for all of a level's coordinates, since some may hold nothing but rounding.
        mixtures = tuple(
            GaussianMixture.fit(
                level, components, zero_mean=True, floor=USUAL_FLOOR * (level.var(axis=0).mean() or USUAL_FLOOR)
            )
            for level in places
        )
        return cls(mixtures, GaussianMixture.fit(top, components))

    def score(self, image: Array) -> float:
        """The log density of an image. The wavelet transform keeps volume, so it adds no term.

        Parameters
        ----------
        image : array of shape (row, col)
            With no missing pixel, and sides that are multiples of 2^levels.

        Returns
        -------
        float
            In nats.
        """
        places, top = _analyse(image, len(self.levels))
        total = self.top.score(top).sum()
        for mixture, level in zip(self.levels, places, strict=True):
            total += np.sum(mixture.score(level) - mixture.marginal(CONTEXT).score(level[:, :CONTEXT]))
        return float(total)

    def sample(self, shape: tuple[int, int], *, rng: Seed = None) -> NDArray[np.floating]:
        """Draw an image, from the top level down.

        Parameters
        ----------
        shape : (int, int)
            Rows and columns, each a multiple of 2^levels.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        array of that shape
        """
        _check_shape(checks.checked_shape(shape, 2), len(self.levels))
        rng = np.random.default_rng(rng)
        rows, cols = (side >> len(self.levels) for side in shape)
        image = self.top.sample(rows * cols, rng=rng).reshape(rows, cols)
        for mixture in reversed(self.levels):
            details = mixture.sample_given(_context(image), rng=rng).T.reshape(-1, *image.shape)
            centre, unit = image.mean(), np.ptp(image) + np.abs(details).max()
            finer = wavelet.rebuild((image - centre) / unit, list(details / unit), (2 * len(image), 2 * image.shape[1]))
            image = centre + unit * finer.astype(float)
        return image


def _analyse(image: Array, levels: int) -> tuple[list[Array], Array]:
    """The context and details of every place at each level, and the pixels of the top."""
    image = checks.observed(image, 2).astype(float)
    _check_shape(image.shape, levels)
    if not np.isfinite(image).all():
        raise InputError("A stochastic pyramid needs an image without missing pixels: crop or fill it first.")
    checks.workable("The image's range", np.ptp(image))
    # Wavelets work in single precision, which must be spent on contrast.
    places, centre, unit = [], image.mean(), np.ptp(image) or np.float64(1)
    image = (image - centre) / unit
    for _ in range(levels):
        details, image = wavelet.details(image), wavelet.reduce(image)
        places.append(unit * np.column_stack([_context(image), *(band.ravel() for band in details)]))
    return places, centre + unit * image.reshape(-1, 1)


def _context(approximation: Array) -> Array:
    around = sliding_window_view(np.pad(approximation, 1, "edge"), (3, 3)).reshape(-1, 9)
    return np.asarray(np.delete(around, 4, axis=1) - around[:, 4:5])


def _check_shape(shape: tuple[int, ...], levels: int) -> None:
    if any(side % 2**levels for side in shape):
        raise InputError(f"A pyramid of {levels} levels needs sides that are multiples of {2**levels}, not {shape}.")
