"""Radar scenes: textured ground, water, towns and point targets, under speckle and thermal noise."""

import math

import torch
from examples import Degraded
from pictures import Pictures
from randomness import (
    GROUP,
    SIDE,
    chance,
    correlations,
    filtered,
    log_uniform,
    response,
    rng,
    scattered,
    smooth_field,
    standardised,
    uniform,
    white,
)
from scipy import special
from torch import Tensor

SHARES = {"photos": 0.1, "aerial": 0.2, "satellite": 0.25, "drawn": 0.45}
STRETCHED = 0.35
LOOKS = {1: 0.36, 1.5: 0.03, 2: 0.08, 3: 0.08, 4: 0.17, 5: 0.1, 7: 0.06, 10: 0.06, 16: 0.04, 30: 0.02}


def speckle(pictures: Pictures) -> Degraded:
    return speckled(*(pictures.patches(SHARES, STRETCHED) for _ in range(2)))


def speckled(picture: Tensor, other: Tensor) -> Degraded:
    """The log of a scene that follows the picture, and the centred log of its speckle."""
    gain, looks = response(white_share=0.25), rng.choice(list(LOOKS), p=list(LOOKS.values()))
    echoes = filtered(torch.randn(int(2 * looks), GROUP, SIDE, SIDE), gain)
    fading = echoes.square().mean(0)
    ground, targets = _scene(picture, other)

    # The scene is seen through the speckle's own point-spread function, or through another.
    spread = torch.fft.ifft2(gain if rng.random() < 0.6 else response(white_share=0.2)).real.square()
    spread = torch.fft.fft2(spread / spread.sum()).real
    ground = torch.maximum(filtered(ground, spread), 0.05 * ground)
    targets = (filtered(targets.double(), spread) / spread.mean()).float().clamp(min=0)
    truth = ground + targets
    # A lone scatterer is steady, and flickers only by beating against the ground.
    beat = filtered(white(), gain) * (2 * ground * targets / looks).sqrt()
    steady = torch.maximum(ground * fading + targets + beat, 0.1 * ground * fading)
    observed = torch.where(chance(0.5), steady, truth * fading)
    if rng.random() < 0.2:
        observed = _with_thermal_noise(observed, truth, echoes, gain)

    log_mean, log_std = special.digamma(looks) - math.log(looks), math.sqrt(special.polygamma(1, looks))
    noise = ((observed / truth).clamp(min=1e-6).log() - log_mean) / log_std
    condition = torch.tensor([*correlations(gain).square(), log_std], dtype=torch.float32)
    return Degraded(truth.log() / log_std, noise, condition.expand(GROUP, -1))


def _scene(picture: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """The mean intensity of the ground, and that of the point targets on it."""
    ground = torch.where(chance(0.5), 2 * (picture + log_uniform(0.02, 0.2)).log(), 4 * picture) * log_uniform(0.4, 2)
    ground *= torch.where(chance(0.2), -1, 1) * ~chance(0.03)
    rough = torch.sigmoid(3 * standardised(torch.where(chance(0.5), picture, other)) + uniform(-4, 2))
    ground += smooth_field(0.7, 6) * (rough * log_uniform(0.03, 0.9) + log_uniform(0.01, 0.12))
    ground += smooth_field(8, 40) * log_uniform(0.02, 0.3)
    wet = chance(0.2) & (standardised(torch.where(chance(0.5), other.roll(1, 0), smooth_field(8, 40))) > uniform(0, 2))
    water = ground.mean((1, 2), keepdim=True) - uniform(1, 5) + smooth_field(3, 30) * log_uniform(0.01, 0.3)
    ground = torch.where(wet, water, ground).exp()

    built = standardised(torch.where(chance(0.5), other.roll(2, 0), smooth_field(4, 20))) - uniform(0.5, 3)
    town = chance(0.4) * torch.sigmoid(6 * built)
    density = chance(0.7) * log_uniform(3e-5, 4e-3) + town * log_uniform(0.01, 0.25)
    brightness = 2 * torch.rand(GROUP, SIDE, SIDE).clamp(min=1e-3) ** -uniform(0.6, 1.3) * log_uniform(1, 15)
    return ground, scattered(density) * brightness * ground.mean((1, 2), keepdim=True)


def _with_thermal_noise(observed: Tensor, truth: Tensor, echoes: Tensor, gain: Tensor) -> Tensor:
    """Products subtract only its mean, which leaves dark ground noisier than its looks say."""
    floor = truth[:, ::4, ::4].flatten(1).quantile(0.02, 1)[:, None, None] * log_uniform(0.1, 2)
    thermal = filtered(torch.randn_like(echoes), gain.abs() ** rng.uniform(0.2, 1))
    thermal *= floor.sqrt() / thermal.std()
    observed = observed + (2 * truth.sqrt() * echoes * thermal + thermal.square()).mean(0) - floor
    return torch.maximum(observed, floor * log_uniform(0.01, 0.3))
