"""Random views of examples: one resampling for all of the geometry, and then changes of stain and exposure."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fieldwise.core.types import Array
from fieldwise.nn.examples import Example

CROP = 96
# The standard deviation of the logarithm of the zoom, and the largest shift as a share of the view.
ZOOM, SHIFT = 0.17, 0.3
# The sinusoidal warp's largest amplitude as a share of half the view, and its range of waves across the view.
WARP, WAVES = 0.05, (0.5, 1.5)
# Standard deviations of the changes to a picture. Measurements keep their meaning, and get only a share of them.
GAIN, BAND_GAIN, OFFSET, BAND_OFFSET, SATURATION, GAMMA, MEASURED_SHARE = 0.15, 0.07, 0.2, 0.1, 0.3, 0.12, 0.3
# Measurements with labels on under this share of their pixels are shuffled, in cells of these sides.
SPARSE, CELLS = 0.1, (2, 3, 4, 6, 8, 12)
# The pixels of each class that are kept, from each example, as centres of crops.
MAX_ANCHORS = 512


class Views:
    """Whole frames at `side` pixels or, if that is 0, crops. Crops are centred on each class equally often."""

    def __init__(self, examples: Sequence[Example], side: int, pictures: bool, rng: np.random.Generator) -> None:
        self._examples, self._side, self._rng = examples, side, rng
        self._mixes = not (pictures or side) and np.mean([each.target.sum(0).mean() for each in examples]) < SPARSE
        self._strength = 1.0 if pictures else MEASURED_SHARE
        self._anchors = [] if side else [found for found in map(np.vstack, self._anchors_by_class()) if len(found)]

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        images, targets = map(torch.cat, zip(*(self._drawn() for _ in range(size)), strict=True))
        return self._mixed(images, targets) if self._mixes else (images, targets)

    def of(self, example: Example, centre: Array | None = None) -> tuple[Tensor, Tensor]:
        grid = self._grid(np.array(example.image.shape[:0:-1]), centre)
        image, target = (
            functional.grid_sample(torch.from_numpy(part)[None], grid, padding_mode="reflection", align_corners=False)
            for part in (example.image, example.target)
        )
        return self._restained(image), target

    def _mixed(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Shuffle cells between crops, as CutMix does, or a few training areas are known by what surrounds them."""
        cell = int(self._rng.choice(CELLS))
        order = torch.from_numpy(self._rng.random((len(images), 1, CROP // cell, CROP // cell)).argsort(axis=0))
        order = order.repeat_interleave(cell, 2).repeat_interleave(cell, 3)
        return images.gather(0, order.expand_as(images)), targets.gather(0, order.expand_as(targets))

    def _anchors_by_class(self) -> list[list[Array]]:
        """As the example's number, the column and the row."""
        found: list[list[Array]] = [[] for _ in self._examples[0].target]
        for number, example in enumerate(self._examples):
            for anchors, target in zip(found, example.target, strict=True):
                places = np.argwhere(target > 0.5)[:, ::-1]
                chosen = self._rng.choice(len(places), min(len(places), MAX_ANCHORS), replace=False)
                anchors.append(np.column_stack([np.full(len(chosen), number), places[chosen]]))
        return found

    def _drawn(self) -> tuple[Tensor, Tensor]:
        if not self._anchors:
            return self.of(self._examples[int(self._rng.integers(len(self._examples)))])
        anchor = self._rng.choice(self._anchors[self._rng.integers(len(self._anchors))])
        return self.of(self._examples[anchor[0]], anchor[1:])

    def _grid(self, size: Array, centre: Array | None) -> Tensor:
        """Where each pixel of the view lies in an image of this width and height, from -1 to 1."""
        rng, side = self._rng, self._side or CROP
        line = (np.arange(side) + 0.5) / side * 2 - 1
        phases = np.pi * (rng.uniform(*WAVES, (2, 1)) * line + 2 * rng.random((2, 1)))
        ripples = rng.uniform(0, WARP, (2, 1)) * np.sin(phases)
        points = (line + ripples[0, :, None]) * rng.choice([-1, 1]) + 1j * (line[:, None] + ripples[1])
        # A frame turns by about a right angle, so that little of it is lost.
        angle = np.pi / 2 * (rng.integers(4) + (rng.normal(0, 0.1) if self._side else rng.random()))
        points *= np.exp(rng.normal(0, ZOOM) + 1j * angle)
        grid = np.stack([points.real, points.imag], -1) + rng.uniform(-SHIFT, SHIFT, 2) * (0.5 if self._side else 2)
        grid = grid if self._side else grid * CROP / size + (0 if centre is None else (2 * centre + 1) / size - 1)
        return torch.from_numpy(grid.astype(np.float32))[None]

    def _restained(self, image: Tensor) -> Tensor:
        """The bands are standardised, so a bend of the scale stands for a change of gamma."""

        def normal(spread: float, bands: int = 1) -> Tensor:
            return torch.from_numpy(self._rng.normal(0, self._strength * spread, (bands, 1, 1)).astype(np.float32))

        bands, grey = image.shape[1], image.mean(1, keepdim=True)
        image = grey + (image - grey) * normal(SATURATION).exp()
        image = image + normal(GAMMA) * (image.square().clamp(max=6) - 1) / 2
        return image * (normal(GAIN) + normal(BAND_GAIN, bands)).exp() + normal(OFFSET) + normal(BAND_OFFSET, bands)
