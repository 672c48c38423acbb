"""The variance and spatial correlation of additive noise, from the spectrum of the flattest blocks."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fieldwise.core.types import Array, PerAxis
from fieldwise.models.spectrum import axis_correlation
from fieldwise.noise.estimation.blocks import COSINES, EVIDENT, FREQUENCY, MIN_BLOCKS, SIDE, Blocks, floor_share

# The correlations and falloffs tried along each axis. The first pair is white noise.
# A falloff over 2 is a covariance only where the correlation is low.
CORRELATIONS, FALLOFFS = np.array(
    [
        (rho, falloff)
        for falloff, most in {2.0: 0.9, 1.0: 0.9, 1.4: 0.9, 1.7: 0.9, 2.3: 0.62, 3.5: 0.5}.items()
        for rho in np.arange(0, most + 0.01, 0.02)
    ]
).T
# A fitted correlation under this is the scene's texture showing through white noise.
MIN_CORRELATION = 0.1
# Correlated noise has four more parameters than white, and must cut the misfit to this share.
BETTER_FIT = 0.7
# Fine texture over white noise can do that too, but seldom cuts it to this.
MUCH_BETTER_FIT = 0.4
# A scene's power falls with one of these powers of frequency. With no noise floor in sight, it is given the
# benefit of the doubt: a slow fall counts more of the fine detail as scene. Beside correlated noise only the
# steep fall can be told apart.
SCENE_EXPONENTS = (3.0, 2.0)
CAUTIOUS_EXPONENTS = (2.3,)
# Noise alone never gives a block this many times the variance of the flat ones.
EDGED = 2.5
VARYING = FREQUENCY > 0
EVEN = np.indices((SIDE, SIDE)).sum(axis=0) % 2 == 0


@dataclass(frozen=True)
class Level:
    variance: float
    correlation: tuple[float, float] = (0.0, 0.0)
    falloff: tuple[float, float] = (2.0, 2.0)
    misfit: float = 0.0


def measure(blocks: Blocks, correlation: PerAxis | None, *, may_be_correlated: bool, wary: bool = False) -> Level:
    """Fit a separable noise spectrum plus a scene whose power falls with frequency.

    A known `correlation` is held fixed. Correlated noise looks like texture, so the caller says whether to try it,
    and whether to be `wary` of it.
    """
    blocks = blocks.levelled()
    share = floor_share(blocks.roughness)
    power = _flat_spectrum(blocks, float(np.clip(0.6 * share, 0.03, 0.3)))
    if correlation is not None and np.any(correlation):
        nearest = [np.flatnonzero(np.abs(CORRELATIONS - min(rho, CORRELATIONS.max())) < 0.011) for rho in correlation]
        return _fit(power, nearest[0], nearest[1], SCENE_EXPONENTS[:1])
    white = _fit(power, np.array([0]), np.array([0]), SCENE_EXPONENTS if share > EVIDENT else CAUTIOUS_EXPONENTS)
    if correlation is not None or not may_be_correlated:
        return white
    level = _fit(power, np.arange(len(CORRELATIONS)), np.arange(len(CORRELATIONS)), SCENE_EXPONENTS[:1])
    better = level.misfit < (MUCH_BETTER_FIT if wary else BETTER_FIT) * white.misfit
    return level if better and max(level.correlation) >= MIN_CORRELATION else white


def _flat_spectrum(blocks: Blocks, share: float) -> Array:
    """The mean spectrum of the flattest blocks.

    Half of the frequencies choose the blocks in which the other half are measured, so choosing biases nothing.
    """
    count = max(MIN_BLOCKS, round(share * len(blocks)))
    # Scenes show most at low frequencies, so those count most in the choice.
    emphasis = VARYING / (1 + FREQUENCY / 4) ** 2
    power = np.empty((SIDE, SIDE))
    # An edge through a block's middle has power in only one half, and must not pass for flat in the other.
    edged = blocks.variances > EDGED * np.sort(blocks.variances)[count - 1]
    for half in (EVEN, ~EVEN):
        chosen = np.argsort(np.where(edged, np.inf, blocks.power[:, half] @ emphasis[half]))[:count]
        power[~half] = blocks.power[chosen].mean(axis=0)[~half]
    return np.asarray(np.maximum(power, 1e-4 * np.abs(power).mean()))


@cache
def _axis_spectra() -> Array:
    """The power at each cosine frequency, for each correlation and falloff."""
    lags = np.subtract.outer(np.arange(SIDE), np.arange(SIDE))
    matrices = axis_correlation(CORRELATIONS[:, None, None], FALLOFFS[:, None, None], lags)
    return np.asarray(np.einsum("kfi,fi->kf", COSINES @ matrices, COSINES).clip(0))


def _fit(power: Array, down: Array, across: Array, exponents: tuple[float, ...]) -> Level:
    """The best sum of a scene term and a noise spectrum, among the candidates `down` and `across`."""
    unit = power[VARYING].mean()
    power = power / unit
    rows, cols = _axis_spectra()[down], _axis_spectra()[across]
    # Errors are relative, except where there is too little power to matter. Correlated noise has most of its variance
    # at low frequencies, but white noise shows best at the highest, however far under the scene those lie.
    negligible = 0.1 if len(down) > 1 else 0.1 * np.median(power)
    model = power
    for _ in range(2):
        weight = VARYING / (model + negligible) ** 2
        fits = (_least_squares(power, weight, rows, cols, exponent) for exponent in exponents)
        _, i, j, noise, scene = max(fits, key=lambda fit: fit[0])
        model = noise + scene
    # Share out the measured power, so that the variance holds even where the spectrum's shape is a little off.
    variance = np.where(VARYING, power * noise / (model + 1e-12), noise).mean() * unit
    misfit = np.mean(np.log((power + 0.1) / (model + 0.1))[VARYING] ** 2)
    i, j = down[i], across[j]
    return Level(float(variance), (CORRELATIONS[i], CORRELATIONS[j]), (FALLOFFS[i], FALLOFFS[j]), float(misfit))


def _least_squares(
    power: Array, weight: Array, rows: Array, cols: Array, exponent: float
) -> tuple[float, int, int, Array, Array]:
    """Solve for every pair of axis spectra at once, which separability makes cheap, and return the best.

    That is its explained sum of squares, the pair, and its noise and scene spectra.
    """
    scene = np.maximum(FREQUENCY, 1) ** -exponent
    noise_noise, scene_scene = rows**2 @ weight @ (cols**2).T, np.sum(weight * scene**2)
    noise_scene = rows @ (weight * scene) @ cols.T
    noise_data, scene_data = rows @ (weight * power) @ cols.T, np.sum(weight * scene * power)
    scenes = (noise_noise * scene_data - noise_scene * noise_data) / (noise_noise * scene_scene - noise_scene**2)
    scenes = np.clip(scenes, 0, scene_data / scene_scene)
    variances = np.maximum((noise_data - scenes * noise_scene) / noise_noise, 0)
    explained = variances * noise_data + scenes * scene_data
    i, j = divmod(int(np.argmax(explained)), len(cols))
    return float(explained[i, j]), i, j, variances[i, j] * np.outer(rows[i], cols[j]), scenes[i, j] * scene
