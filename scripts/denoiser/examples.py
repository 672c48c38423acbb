"""A bank of noisy patches that is renewed as training goes on."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from network import CONDITIONS
from randomness import GROUP, SIDE, chance, log_uniform, rng, scattered, smooth_field, uniform
from torch import Tensor
from torch.nn import functional as F

GROUPS = 100
# A pixel is learnt from this many times, on average, before it is replaced.
REUSE = 3


class Degraded(NamedTuple):
    """A group of patches, in units of their noise's std."""

    truth: Tensor
    noise: Tensor
    condition: Tensor
    guide: Tensor | None = None


class Batch(NamedTuple):
    image: Tensor
    known: Tensor
    condition: Tensor
    guide: Tensor
    noise: Tensor


class Examples:
    def __init__(self, simulate: Callable[[], Degraded]) -> None:
        self.simulate = simulate
        self.planes = torch.empty(GROUPS * GROUP, 4, SIDE, SIDE)
        self.conditions = torch.empty(GROUPS * GROUP, CONDITIONS)
        self.made, self.used = 0, float(GROUPS * GROUP * REUSE)

    def batch(self, count: int, side: int) -> Batch:
        """Crops of random examples, all flipped in one random way."""
        self.used += count * (side / SIDE) ** 2
        while self.made * GROUP * REUSE < self.used:
            self._renew()
        chosen, corners = rng.integers(len(self.planes), size=count), rng.integers(SIDE - side + 1, size=(count, 2))
        crops = [self.planes[n, :, r : r + side, c : c + side] for n, (r, c) in zip(chosen, corners, strict=True)]
        planes, condition = torch.stack(crops).flip([a for a in (2, 3) if rng.random() < 0.5]), self.conditions[chosen]
        if rng.random() < 0.5:
            planes, condition = planes.mT, condition[:, [2, 3, 0, 1, 4]]
        image, known, guide, noise = planes.split(1, 1)
        # Half precision resolves the noise only near zero.
        image, guide = (x - x.mean((2, 3), keepdim=True) for x in (image, guide))
        return Batch(image, known, condition, guide, noise)

    def _renew(self) -> None:
        truth, noise, condition, guide = self.simulate()
        # Identification is a little off, and more so where the noise is correlated, as real noise is.
        correlated = condition[:, :4].amax(1)[:, None, None] > 0.1
        doubt = torch.where(chance(0.3) & correlated, 0.12, 0.025)
        level = (doubt * torch.randn(GROUP, 1, 1)).exp()
        lags = condition[:, :4] + 0.4 * doubt[:, 0] * torch.randn(GROUP, 4) * (1 - condition[:, :4] ** 2)
        known = _known()[:, None].float()
        image = _filled(((truth + noise) * level)[:, None], known)
        rows = slice(start := self.made % GROUPS * GROUP, start + GROUP)
        guide = 0 * known if guide is None else _filled(guide[:, None], known)
        self.planes[rows] = torch.cat([image, known, guide, (noise * level)[:, None]], 1)
        self.conditions[rows] = torch.cat([lags, condition[:, 4:] / level[:, 0]], 1)
        self.made += 1


def _known() -> Tensor:
    """Mostly everything; otherwise all but clouds, lone pixels or one side of a line."""
    row, col = torch.meshgrid(*[torch.arange(SIDE) - SIDE / 2] * 2, indexing="ij")
    angle = torch.where(chance(0.5), uniform(0, 4).floor() * math.pi / 2, uniform(0, 7))
    side = row * angle.cos() + col * angle.sin() > uniform(0, 60)
    clouds, lone = smooth_field(6, 60) > uniform(0, 2), scattered(log_uniform(1e-3, 0.4))
    return ~(chance(0.1) & torch.where(chance(0.35), clouds, torch.where(chance(0.35), lone, side)))


def _filled(image: Tensor, known: Tensor) -> Tensor:
    """Missing pixels filled from a pyramid of their neighbours."""
    sums, weights = image * known, known
    levels = []
    for _ in range(7):
        sums, weights = (F.avg_pool2d(x, 3, 2, 1) for x in (sums, weights))
        levels.append((sums, weights))
    filled = levels[-1][0] / (levels[-1][1] + 1e-9)
    for sums, weights in levels[-2::-1]:
        filled = (sums + 0.02 * F.interpolate(filled, scale_factor=2, mode="bilinear")) / (weights + 0.02)
    return torch.where(known > 0, image, F.interpolate(filled, scale_factor=2, mode="bilinear"))
