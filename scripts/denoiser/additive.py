"""Pictures under noise that adds: Gaussian, a camera's, what JPEG leaves of either, and stabilised photon noise."""

import cv2
import numpy as np
import torch
from examples import Degraded
from pictures import Pictures
from randomness import (
    GROUP,
    SIDE,
    blurred,
    chance,
    correlations,
    filtered,
    log_uniform,
    response,
    rng,
    scattered,
    smooth_field,
    uniform,
    white,
)
from scipy import stats
from torch import Tensor
from torch.nn import functional as F

SHARES = {"photos": 0.58, "aerial": 0.22, "satellite": 0.08, "drawn": 0.12}
# The mean of Anscombe's root at each of these mean counts.
COUNTS = np.linspace(0, 6, 200) ** 2
MEAN_ROOTS = 2 * np.sqrt(np.arange(100) + 3 / 8) @ stats.poisson.pmf(np.arange(100)[:, None], COUNTS)


def additive(pictures: Pictures) -> Degraded:
    picture = pictures.patches(SHARES, stretched=0.03)
    # Microscopes, lenses and resampling leave many real pictures softer than their pixels.
    picture = torch.where(chance(0.12), blurred(picture, log_uniform(0.5, 2.5)).clamp(0, 1), picture)
    return [gaussian, camera, compressed, photons][rng.choice(4, p=[0.74, 0.13, 0.07, 0.06])](picture)


def gaussian(picture: Tensor) -> Degraded:
    sigma = torch.where(chance(0.75), log_uniform(6, 60), log_uniform(1.5, 800))
    sigma = torch.where(chance(0.02), log_uniform(0.02, 1.5), sigma)
    truth = picture * 255 / sigma * torch.where(chance(0.15), -1, 1) + chance(0.08) * _spots()
    truth += chance(0.14) * lone_pixels()
    truth += chance(0.05) * (smooth_field(15, 60) > uniform(-2, 1)) * _patterns()
    return Degraded(truth, *gaussian_noise(white_share=0.72))


def gaussian_noise(white_share: float) -> tuple[Tensor, Tensor]:
    gain = response(white_share)
    noise = filtered(white(), gain) * (chance(0.15) * uniform(0, 0.15) * smooth_field(20, 80)).exp()
    return noise, F.pad(correlations(gain), (0, 1)).expand(GROUP, -1)


def camera(picture: Tensor) -> Degraded:
    # Colour differences hold little of the picture, and mostly blotches.
    chroma = chance(0.25)
    truth = torch.where(chroma, 128 + log_uniform(15, 120) * (blurred(picture, uniform(0.4, 1.5)) - 0.5), 255 * picture)
    return camera_noise(truth, torch.where(chroma, log_uniform(0.5, 5), log_uniform(0.05, 0.7)))


def camera_noise(truth: Tensor, blotchiness: Tensor) -> Degraded:
    """Demosaicked grain and wider blotches, with heavy tails, thinned where the camera found the picture flat."""
    sigma = log_uniform(1.5, 14)
    raw = white() * (uniform(0, 0.4) * white()).exp()
    grain = _unit(blurred(raw, uniform(0.45, 1.0)))
    blotches = _unit(blurred(white(), log_uniform(1, 4)))
    noise = _unit(grain + blotches * blotchiness)
    activity = blurred((truth - blurred(truth, 2.0)).abs(), 2.0) / sigma
    noise = torch.lerp(noise, blurred(noise, 1.2), uniform(0, 0.8) * (-activity).exp())
    noise *= (uniform(0, 0.25) * smooth_field(10, 60) + uniform(-0.6, 0.6) * (truth / 255 - 0.5)).exp()
    noisy = truth + sigma * noise
    return _measured(truth, torch.where(chance(0.6), _jpeg(noisy, 88, 100), noisy))


def compressed(picture: Tensor) -> Degraded:
    """White noise through JPEG."""
    if rng.random() < 0.75:
        return _measured(255 * picture, _jpeg(255 * picture + log_uniform(4, 30) * white(), 45, 96))
    return compressed_chroma(128 + log_uniform(15, 120) * (blurred(picture, uniform(0.7, 1.5)) - 0.5))


def compressed_chroma(truth: Tensor) -> Degraded:
    """JPEG keeps colour at half the resolution."""
    halved = _jpeg(F.avg_pool2d(truth + log_uniform(4, 30) * white(), 2), 30, 92)
    return _measured(truth, F.interpolate(halved[None], scale_factor=2, mode="bilinear")[0])


def photons(picture: Tensor) -> Degraded:
    """So few that Anscombe's root leaves them discrete, skewed, and too quiet in the dark."""
    rate = picture ** uniform(1, 3) * log_uniform(1, 25) + log_uniform(0.02, 2)
    truth = torch.from_numpy(np.interp(rate, COUNTS, MEAN_ROOTS)).float()
    return Degraded(truth, 2 * (torch.poisson(rate) + 3 / 8).sqrt() - truth, torch.zeros(GROUP, 5))


def lone_pixels() -> Tensor:
    """Gaussian noise never reaches this far, so they are signal."""
    heights = (5 + white().abs() * log_uniform(1, 12)) * torch.where(chance(0.75), 1, -1)
    return heights * scattered(log_uniform(3e-4, 8e-3))


def _spots() -> Tensor:
    """Stars and beads."""
    width = log_uniform(0.2, 3)
    points = white().abs() * scattered(log_uniform(1e-4, 2e-2))
    return blurred(points, width) * (1 + 6 * width**2) * log_uniform(1, 60)


def _patterns() -> Tensor:
    """Gratings, and fine texture too strong to be the noise."""
    axis = torch.arange(SIDE)
    phase = log_uniform(0.2, 3.14) * (uniform(-1, 1).round(decimals=1) * axis[:, None] + axis) + uniform(0, 6)
    waves = (phase.sin() * log_uniform(1, 10)).clamp(-1, 1) * log_uniform(0.3, 60)
    return torch.where(chance(0.6), waves, white() * log_uniform(4, 200))


def _unit(x: Tensor) -> Tensor:
    return x / x.std((1, 2), keepdim=True)


def _jpeg(images: Tensor, least: int, most: int) -> Tensor:
    """At qualities in this range, with the blocks anywhere."""
    shift = tuple(rng.integers(8, size=2).tolist())
    padded = F.pad(images, (shift[1], 0, shift[0], 0), "reflect").round().clamp(0, 255).byte().numpy()
    files = (cv2.imencode(".jpg", p, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(least, most))])[1] for p in padded)
    return torch.from_numpy(np.stack([cv2.imdecode(file, 0)[shift[0] :, shift[1] :] for file in files])).float()


def _measured(truth: Tensor, noisy: Tensor) -> Degraded:
    """Noise without a formula is described by its own moments."""
    sigma = (noisy - truth).square().mean((1, 2), keepdim=True).sqrt().clamp(min=0.3)
    noise = (noisy - truth) / sigma
    lags = [(noise * noise.roll(lag, axis)).mean((1, 2)) for axis in (1, 2) for lag in (1, 2)]
    return Degraded(truth / sigma, noise, F.pad(torch.stack(lags, 1), (0, 1)))
