"""The noise of multi-look interferometric phase, for a given coherence."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fieldwise.core.types import Array, Seed

__all__ = ["density", "identify", "simulate", "wrap"]

# The distribution is tabulated at even steps of artanh(coherence), which follow the log of its width.
COHERENCE_STEPS = 128
# No estimate of coherence is to be believed beyond this.
MAX_COHERENCE = 0.995
COHERENCES = np.tanh(np.linspace(0, np.arctanh(MAX_COHERENCE), COHERENCE_STEPS))
# Errors are tabulated at even steps of their square root, which resolve the narrowest peak.
ERROR_STEPS = 128
ERRORS = np.pi * ((np.arange(ERROR_STEPS) + 0.5) / ERROR_STEPS) ** 2
WIDTHS = np.diff(np.pi * np.linspace(0, 1, ERROR_STEPS + 1) ** 2)
# This share of pixels holds a random phase whatever its coherence says, so that none can drag a surface far.
OUTLIER_SHARE = 1e-3
# However many the looks, half of the pixels of this coherence are outliers, and nearly all below it: what little
# signal they hold is mostly sidelobes and ambiguities of other ground.
OUTLIER_COHERENCE = 0.12
# The looks that an interferogram is tried with. Past the last, phase is as good as exact.
TRIED_LOOKS = (1, 2, 4, 8, 16, 32, 64)
# Coherence estimated from n samples is about 1 / sqrt(n) where there is none.
TRIED_FLOORS = (0.0, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
# A floor must lower the sum of squares by this much, which chance does not.
FLOOR_COST = 10.0
# Noise is shared between neighbours, but hardly between pixels this far apart.
FLOOR_LAG = 3


def wrap(phase: Array) -> NDArray[np.floating]:
    """Bring angles into the range from -pi to pi.

    Parameters
    ----------
    phase : array
        In radians.

    Returns
    -------
    array
        The same angles.

    Examples
    --------
    >>> wrap(np.array([1.0, 4.0])).round(2).tolist()
    [1.0, -2.28]
    """
    return np.asarray(phase - 2 * np.pi * np.rint(phase / (2 * np.pi)))


def density(error: Array, coherence: Array, looks: float) -> NDArray[np.floating]:
    """The probability density of the error in multi-look interferometric phase.

    With L looks, b = coherence * cos(error), G the gamma function, and T Student's distribution function of 2L + 1
    degrees, it is (1 - coherence^2)^L / (2 pi) * (1 + 2 sqrt(pi) G(L + 1/2) / G(L) * b (1 - b^2)^-(L + 1/2) T(t)),
    where t = b sqrt((2L + 1) / (1 - b^2)).

    Parameters
    ----------
    error : array
        In radians.
    coherence : array
        From 0 to under 1. It broadcasts with `error`.
    looks : float
        The equivalent number of looks (ENL).

    Returns
    -------
    array
        Per radian.

    References
    ----------
    .. [1] Lee, Hoppel, Mango and Miller (1994), "Intensity and phase statistics of multilook polarimetric and
       interferometric SAR imagery", IEEE Transactions on Geoscience and Remote Sensing 32(5), 1017-1028.
       doi:10.1109/36.312890

    Examples
    --------
    >>> errors = np.linspace(-np.pi, np.pi, 1001)
    >>> round(float(np.trapezoid(density(errors, 0.6, 4), errors)), 6)
    1.0
    """
    b, degrees = coherence * np.cos(error), 2 * looks + 1
    peak = special.poch(looks, 0.5) * b / np.sqrt(np.pi * (1 - b**2)) * ((1 - coherence**2) / (1 - b**2)) ** looks
    tail = special.stdtr(degrees, b * np.sqrt(degrees / (1 - b**2)))
    return np.asarray((1 - coherence**2) ** looks / (2 * np.pi) + peak * tail)


@dataclass(frozen=True, eq=False)
class PhaseDistribution:
    """Tables with a row for each of `COHERENCES`."""

    weights: Array
    """The score over the error, at each of `ERRORS`: least squares with these weights climbs the likelihood."""
    information: Array
    """Fisher's, in 1 / radian^2."""
    resultant: Array
    """The mean cosine of the error."""

    @classmethod
    @lru_cache(maxsize=16)
    def of(cls, looks: float) -> Self:
        outliers = np.maximum(1 / (1 + (COHERENCES[:, None] / OUTLIER_COHERENCE) ** 6), OUTLIER_SHARE)
        distribution = (1 - outliers) * density(ERRORS, COHERENCES[:, None], looks) + outliers / (2 * np.pi)
        score = np.maximum(-np.gradient(np.log(distribution), ERRORS, axis=1), 0)
        shares = 2 * distribution * WIDTHS
        tables = score / ERRORS, np.sum(shares * score**2, axis=1), shares @ np.cos(ERRORS)
        return cls(*(table.astype(np.float32) for table in tables))

    def weight(self, rows: Array, error: Array) -> Array:
        steps = (np.sqrt(np.abs(error) / np.pi) * ERROR_STEPS).astype(np.int32)
        return np.asarray(self.weights.take(rows * ERROR_STEPS + np.minimum(steps, ERROR_STEPS - 1)))


def table_rows(coherence: Array, floor: float = 0.0) -> Array:
    """The row of a `PhaseDistribution` for each coherence, from an estimator that gives `floor` for none."""
    squares = (np.square(np.clip(np.nan_to_num(coherence), 0, 1)) - floor**2) / (1 - floor**2)
    steps = np.arctanh(np.sqrt(np.clip(squares, 0, MAX_COHERENCE**2))) / np.arctanh(COHERENCES[1])
    return np.asarray(np.rint(steps), np.int32)


def identify(phase: Array, coherence: Array, looks: float | None = None) -> tuple[float, float]:
    """Estimate an interferogram's equivalent number of looks (ENL), and the bias of its coherence.

    Parameters
    ----------
    phase : array of shape (window, row, col)
        Samples of the wrapped phase, in radians, and NaN where missing.
    coherence : array of the same shape
        As estimated with it.
    looks : float, optional
        If known.

    Returns
    -------
    looks : float
        From 1 to 64, unless it was given.
    floor : float
        What the coherence reads where there is none.

    Examples
    --------
    >>> coherence = np.full((4, 64, 64), 0.7)
    >>> looks, floor = identify(np.angle(simulate(0 * coherence, coherence, 4, rng=0)), coherence)
    >>> round(looks), floor
    (4, 0.0)
    """
    waves, rows = np.nan_to_num(np.exp(1j * phase.astype(np.float32))), table_rows(coherence) * np.isfinite(phase)
    floor = _floor(waves, rows, PhaseDistribution.of(looks or _looks(waves, rows)))
    return float(looks or _looks(waves, table_rows(COHERENCES, floor)[rows])), floor


def _looks(waves: Array, rows: Array) -> float:
    """A smooth surface adds next to nothing to the twist of a 2 x 2 block.

    The mean cosine of that twist is then the product of its four errors' own.
    """

    def corners(image: Array) -> Array:
        parts = image[:, :-1, :-1], image[:, 1:, 1:], image[:, 1:, :-1], image[:, :-1, 1:]
        return np.stack([part[:, ::2, ::2].ravel() for part in parts])

    four, places = corners(waves), corners(rows)
    seen = (four[0] * four[1] * np.conj(four[2] * four[3])).real
    expected = np.array([PhaseDistribution.of(looks).resultant[places].prod(axis=0) for looks in TRIED_LOOKS])
    # Blocks count by how much they are expected to say, or incoherent ground would drown the rest.
    weights = expected[len(expected) // 2]
    return float(2 ** np.interp(seen @ weights, expected @ weights, np.log2(TRIED_LOOKS))) if weights.any() else 1.0


def _floor(waves: Array, rows: Array, distribution: PhaseDistribution) -> float:
    """The floor under which coherence best predicts how well pixels agree, up to each window's own slope."""
    pairs = (np.s_[:, FLOOR_LAG:], np.s_[:, :-FLOOR_LAG]), (np.s_[..., FLOOR_LAG:], np.s_[..., :-FLOOR_LAG])
    seen = [waves[one] * waves[other].conj() for one, other in pairs]

    def explained(floor: float) -> float:
        resultant = distribution.resultant[table_rows(COHERENCES, floor)][rows]
        expected = [resultant[one] * resultant[other] for one, other in pairs]
        match = sum(np.abs(np.sum(a * b, axis=(1, 2))).sum() for a, b in zip(seen, expected, strict=True))
        return float(match**2 / (sum(np.square(a).sum() for a in expected) + 1e-9) - FLOOR_COST * (floor > 0))

    return max(TRIED_FLOORS, key=explained)


def simulate(phase: Array, coherence: Array | float, looks: int, *, rng: Seed = None) -> NDArray[np.complex128]:
    """Draw an interferogram: the mean product of correlated circular Gaussian looks.

    Parameters
    ----------
    phase : array
        The true phase, in radians.
    coherence : float or array
        From 0 to 1.
    looks : int
        The number of independent looks.
    rng : int or numpy.random.Generator, optional
        The same seed gives the same result.

    Returns
    -------
    complex array of the phase's shape
        Its mean is coherence * exp(i phase).

    Examples
    --------
    >>> mean = simulate(np.full((100, 100), 1.0), coherence=0.6, looks=4, rng=0).mean()
    >>> round(float(abs(mean)), 1), round(float(np.angle(mean)), 1)
    (0.6, 1.0)
    """
    first, other = np.random.default_rng(rng).standard_normal((2, looks, *phase.shape, 2)) @ [1, 1j] / np.sqrt(2)
    second = coherence * first + np.sqrt(1 - np.square(coherence)) * other
    return np.asarray(np.exp(1j * phase) * np.mean(first * second.conj(), axis=0))
