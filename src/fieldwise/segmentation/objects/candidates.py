"""The nodes of one tile's component tree that stand out from their surroundings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.results import Array
from fieldwise.segmentation.objects import choice
from fieldwise.segmentation.objects.brightness import Brightness
from fieldwise.segmentation.objects.outline_kernels import surroundings
from fieldwise.segmentation.objects.relief import Relief, at
from fieldwise.segmentation.objects.shapes import Shapes
from fieldwise.segmentation.objects.tree import ComponentTree

# Standard deviations by which an object exceeds its surroundings. The best of a scene's many blobs of noise come close.
LEAST_SNR = 6.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """The arrays have an entry for each, after one for the background. Heights are those of the relief."""

    relief: Relief
    tree: ComponentTree
    every_shape: Shapes
    """Of all the tree's nodes."""
    nodes: Array
    ground: Array
    """The height of the surroundings."""
    snr: Array
    merit: Array

    @classmethod
    def find(cls, plain: Array, brightness: Brightness, largest: int) -> Self:
        relief = Relief.of(plain, brightness, largest)
        tree = ComponentTree.of(relief.levels)
        every_shape = tree.shapes(relief.height)
        merits = choice.merits(every_shape, largest, brightness.width)
        nodes = np.append(0, np.flatnonzero(choice.best_nodes(tree.parents, merits)))
        nodes = nodes[_stand_out(every_shape[nodes], every_shape[nodes].mean_height, relief, brightness)[0]]
        shapes, labels = every_shape[nodes], tree.painted(nodes)
        ground = surroundings(labels, relief.height, relief.known, shapes.boxes)
        height = shapes.mean_height
        if brightness.units:
            # Beside a bright ship the smoothed image has peaks that the pixels themselves do not bear out.
            inside = np.flatnonzero(labels)
            sums = np.bincount(labels.ravel()[inside], relief.plain.ravel()[inside], len(nodes))
            unsmoothed = brightness.heights(sums / np.maximum(shapes.area, 1)) - at(relief.background, shapes.centre)
            height = np.minimum(height, unsmoothed)
        clear, snr = _stand_out(shapes, height - ground, relief, brightness)
        return cls(relief, tree, every_shape, nodes, ground, snr, merits[nodes]).only(clear)

    def __len__(self) -> int:
        return len(self.nodes) - 1

    def only(self, chosen: Array) -> Self:
        kept = np.append(0, np.flatnonzero(chosen[1:]) + 1)
        return replace(
            self, nodes=self.nodes[kept], ground=self.ground[kept], snr=self.snr[kept], merit=self.merit[kept]
        )

    @property
    def shapes(self) -> Shapes:
        return self.every_shape[self.nodes]

    @property
    def contrast(self) -> Array:
        return np.asarray(self.shapes.mean_height - self.ground)

    @property
    def salience(self) -> Array:
        return np.asarray(self.contrast * np.sqrt(self.shapes.area))


def _stand_out(shapes: Shapes, contrast: Array, relief: Relief, brightness: Brightness) -> tuple[Array, Array]:
    """Which contrasts beat chance, and their ratios to it. Noise averages out over an object; clutter does not."""
    contrast = np.maximum(contrast, 0)
    if brightness.units and brightness.sign < 0:
        # The log of speckle has a long tail on the dark side, which its cube root lacks.
        contrast = -3 * np.expm1(-contrast * brightness.unit / 3) / brightness.unit
    noise = (1 + brightness.shot * contrast / 2) / np.maximum(shapes.area / brightness.grain, 1)
    snr = contrast / np.sqrt(noise + at(relief.clutter, shapes.centre) ** 2 - 1)
    return (snr >= LEAST_SNR) | (shapes.area == 0), snr
