"""The nodes of one tile's max-tree that stand out, by a cell-averaging constant false alarm rate (CFAR) test."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.tasks.objects import choice
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.max_tree import MaxTree
from fieldwise.tasks.objects.outline_kernels import reference_sums
from fieldwise.tasks.objects.shapes import Shapes
from fieldwise.tasks.objects.top_hat import TopHat, between_blocks

# Standard deviations by which an object exceeds its surroundings. The best of a scene's many blobs of noise come close.
MIN_SNR = 6.5
# What takes more pixels than this to rise to its full contrast is a swell of the background.
WIDEST_EDGE = 14
# The opening leaves a rim along a coast. An object rises above every side of its surroundings that has this many
# pixels, by this share of its contrast.
MIN_SIDE, MIN_RISE = 12, 0.2
# A boat of one pixel is as rare as this under speckle, even on a sea this many deviations of its clutter brighter.
POINT_ODDS, POINT_CLUTTER = 1e-12, 4
# Clutter of this many times the noise may be the objects themselves.
CROWDED = 3


@dataclass(frozen=True, eq=False)
class Candidates:
    """The arrays have an entry for each, after one for the background. Heights are those of the top-hat."""

    top_hat: TopHat
    tree: MaxTree
    every_shape: Shapes
    """Of all the tree's nodes."""
    nodes: Array
    clutter_mean: Array
    """The mean height of the reference cells."""
    snr: Array
    merit: Array

    @classmethod
    def find(cls, plain: Array, brightness: Brightness, largest: int) -> Self:
        top_hat = TopHat.of(plain, brightness, largest)
        tree = MaxTree.of(top_hat.levels)
        every_shape = tree.shapes(top_hat.height)
        merits = choice.merits(every_shape, top_hat, largest, brightness)
        nodes = np.append(0, np.flatnonzero(choice.best_nodes(tree.parents, merits)))
        shapes = every_shape[nodes]
        if top_hat.clutter.max() > CROWDED:
            clear = nodes[(shapes.mean_height > MIN_SNR) | (nodes == 0)]
            top_hat = top_hat.between(tree.painted(clear) > 0, brightness, largest)
        # Most blobs of noise are too low to need their surroundings measured, and count among them.
        nodes = nodes[(_snr(shapes, shapes.mean_height, top_hat, brightness) > 2 / 3 * MIN_SNR) | (nodes == 0)]
        shapes, labels = every_shape[nodes], tree.painted(nodes)
        sums, counts = reference_sums(labels, top_hat.height, top_hat.known, shapes.boxes)
        clutter_mean = sums.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
        contrast, pixels = shapes.mean_height - clutter_mean, np.flatnonzero(labels)
        owner, values = labels.ravel()[pixels], top_hat.plain.ravel()[pixels]
        mean = brightness.heights(np.bincount(owner, values, len(nodes)) / np.maximum(shapes.area, 1))
        snr = _snr(shapes, contrast, top_hat, brightness)
        sea = between_blocks(top_hat.background, shapes.centre) + clutter_mean
        if brightness.units:
            # Smoothing makes false peaks beside a bright ship, and flattens a small boat.
            snr = np.minimum(snr, _snr(shapes, mean - sea, top_hat, brightness))
            np.maximum.at(peaks := np.zeros(len(nodes), np.float32), owner, values)
            snr = np.maximum(snr, _point_snr(shapes, brightness.heights(peaks) - sea, top_hat, brightness))
        sums, counts = reference_sums(labels, top_hat.plain, top_hat.known, shapes.boxes)
        sides = brightness.heights(sums / np.maximum(counts, 1))
        apart = mean - sides.max(axis=1, where=counts >= MIN_SIDE, initial=-np.inf) > MIN_RISE * contrast
        edged = choice.edge_steps(shapes, top_hat, brightness) * WIDEST_EDGE > contrast
        return cls(top_hat, tree, every_shape, nodes, clutter_mean, snr, merits[nodes]).only(
            apart & edged & (snr >= MIN_SNR)
        )

    def __len__(self) -> int:
        return len(self.nodes) - 1

    def only(self, chosen: Array) -> Self:
        kept = np.append(0, np.flatnonzero(chosen[1:]) + 1)
        return replace(self, **{name: getattr(self, name)[kept] for name in ("nodes", "clutter_mean", "snr", "merit")})

    @cached_property
    def shapes(self) -> Shapes:
        return self.every_shape[self.nodes]

    @property
    def contrast(self) -> Array:
        return np.asarray(self.shapes.mean_height - self.clutter_mean)

    @property
    def area(self) -> Array:
        return self.shapes.area

    @cached_property
    def peak(self) -> Array:
        """The contrast of the highest pixel, which does not depend on the threshold that was chosen."""
        pixels = np.flatnonzero(labels := self.tree.painted(self.nodes))
        np.maximum.at(peaks := np.zeros(len(self.nodes)), labels.ravel()[pixels], self.top_hat.height.ravel()[pixels])
        return np.asarray(peaks - self.clutter_mean)

    @property
    def whole(self) -> Array:
        """Which ones the edge of the image does not cut."""
        return np.asarray(np.all(self.shapes.boxes > [1, 1, *np.subtract(2, self.top_hat.known.shape)], axis=1))

    @property
    def salience(self) -> Array:
        return np.asarray(self.contrast * np.sqrt(self.shapes.area))


def _snr(shapes: Shapes, contrast: Array, top_hat: TopHat, brightness: Brightness) -> Array:
    """Contrasts over what chance makes of them. Noise averages out over an object; clutter does not."""
    contrast = np.maximum(contrast, 0)
    if brightness.units and brightness.sign < 0:
        # The log of speckle has a long tail on the dark side, which its cube root lacks.
        contrast = -3 * np.expm1(-contrast * brightness.unit / 3) / brightness.unit
    level = between_blocks(top_hat.background, shapes.centre) + (shapes.mean_height - contrast / 2)
    noise = between_blocks(top_hat.noise, shapes.centre)
    if brightness.shot:
        noise = np.maximum(1 + brightness.shot * level, noise)
    noise /= np.maximum(shapes.area / brightness.correlation_area, 1)
    return np.asarray(contrast / np.sqrt(noise + np.square(between_blocks(top_hat.clutter, shapes.centre))))


def _point_snr(shapes: Shapes, peaks: Array, top_hat: TopHat, brightness: Brightness) -> Array | float:
    """The evidence of a radar object's brightest pixel alone, on the same scale."""
    if brightness.sign < 0:
        return 0.0
    rare = np.log(speckle.exceeded(brightness.spread**-2, POINT_ODDS)) / brightness.unit
    return np.asarray(MIN_SNR * peaks / (rare + POINT_CLUTTER * between_blocks(top_hat.clutter, shapes.centre)))
