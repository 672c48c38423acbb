"""Random numbers, spectra and fields for a group of patches."""

import math

import numpy as np
import torch
from torch import Tensor

SIDE = 128
# Patches of one group share a noise distribution and a point-spread function.
GROUP = 24
FREQUENCIES = torch.fft.fftfreq(SIDE) * 2 * math.pi
SQUARED_FREQUENCIES = FREQUENCIES[:, None] ** 2 + FREQUENCIES[: SIDE // 2 + 1] ** 2

rng = np.random.default_rng()


def uniform(low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(GROUP, 1, 1)


def log_uniform(low: float, high: float) -> Tensor:
    return uniform(math.log(low), math.log(high)).exp()


def chance(share: float) -> Tensor:
    return torch.rand(GROUP, 1, 1) < share


def white() -> Tensor:
    return torch.randn(GROUP, SIDE, SIDE)


def scattered(density: Tensor) -> Tensor:
    return torch.rand(GROUP, SIDE, SIDE) < density


def filtered(x: Tensor, gain: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(x) * gain[..., : SIDE // 2 + 1])


def blurred(x: Tensor, width: Tensor | float) -> Tensor:
    return filtered(x, torch.exp(-SQUARED_FREQUENCIES * width**2 / 2))


def standardised(x: Tensor) -> Tensor:
    return (x - x.mean((1, 2), keepdim=True)) / (x.std((1, 2), keepdim=True) + 0.01)


def smooth_field(least: float, most: float) -> Tensor:
    """Unit-variance fields with a power-law spectrum that levels off at a scale between `least` and `most` pixels."""
    gain = (1 + SQUARED_FREQUENCIES * log_uniform(least, most) ** 2) ** -uniform(0.6, 2)
    power = gain.square()
    return filtered(white(), gain / ((power.sum((1, 2)) + power[..., 1:-1].sum((1, 2))).sqrt() / SIDE)[:, None, None])


def response(white_share: float) -> Tensor:
    """The gain at each frequency that colours white noise and keeps its variance."""
    if rng.random() < white_share:
        return torch.ones(SIDE, SIDE)
    first = _axis_response()
    second = [first, _axis_response(), np.ones(SIDE)][rng.choice(3, p=[0.5, 0.42, 0.08])]
    power = np.outer(*[first, second][:: rng.choice([1, -1])]) ** 2
    power += power.mean() * 10 ** rng.uniform(-3, -0.5)
    return torch.tensor(np.sqrt(power / power.mean()), dtype=torch.float32)


def correlations(gain: Tensor) -> Tensor:
    """At lags 1 and 2 between rows, then between columns."""
    kernel = torch.fft.ifft2(gain**2).real
    return torch.stack([kernel[1, 0], kernel[2, 0], kernel[0, 1], kernel[0, 2]])


def _axis_response() -> np.ndarray:
    """That of a blur, a radar's tapered band, an autoregression or a resampler."""
    f = np.fft.fftfreq(SIDE)
    band, alpha, rho = rng.uniform(0.27, 1), rng.uniform(0.54, 1), rng.uniform(0.05, 0.8)
    return [
        np.exp(-2 * (np.pi * rng.uniform(0.3, 1.8) * f) ** 2),
        (abs(f) <= band / 2) * (alpha + (1 - alpha) * np.cos(2 * np.pi * f / band)),
        1 / np.sqrt(1 + rho**2 - 2 * rho * np.cos(2 * np.pi * f)),
        1 + 2 * rng.uniform(0, 0.55) * np.cos(2 * np.pi * f),
    ][rng.choice(4, p=[0.35, 0.3, 0.12, 0.23])]
