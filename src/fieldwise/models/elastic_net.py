"""The elastic net of Gorban and Zinovyev: a square grid of nodes, bent through a cloud of points."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array

SIDE = 12
# The net starts stiff, so that it does not fold, and is softened. Stretching costs this share of what bending does.
BENDING, STRETCHING = (10, 1, 0.1), 0.01
ITERATIONS = 10
# The variance of the Gaussian round each node, as a share of the residual.
SOFTNESS = 0.4
POINTS_AT_ONCE = 2**11


@dataclass(frozen=True, eq=False)
class ElasticNet:
    """It minimises mean |x - nearest y|^2 + lambda sum |y_i - y_j|^2 + mu sum |y_i - 2 y_j + y_k|^2."""

    nodes: Array
    """`(row, col, feature)`"""
    residual: float = 0
    """The mean squared distance from a point to its node."""

    @classmethod
    def fit(cls, points: Array) -> Self:
        """It starts on the principal plane of `(point, feature)` values. Each axis rises with the first feature."""
        centred = points - points.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
        plane = (axes * np.sqrt(variances.clip(0)) * np.where(axes[0] < 0, -1, 1))[:, :-3:-1].T
        net = cls(points.mean(axis=0) + np.moveaxis(np.indices((SIDE, SIDE)) * 4 / (SIDE - 1) - 2, 0, -1) @ plane)
        for stiffness in np.repeat(BENDING, ITERATIONS):
            nearest = net.nearest(points)
            shares = np.bincount(nearest, minlength=SIDE**2) / len(points)
            pulls = np.transpose([np.bincount(nearest, feature, SIDE**2) for feature in points.T]) / len(points)
            springs = stiffness * (STRETCHING * _energy(1) + _energy(2))
            net = cls(np.linalg.solve(np.diag(shares) + springs, pulls).reshape(net.nodes.shape))
        distances = np.sum((points - net.nodes.reshape(SIDE**2, -1)[net.nearest(points)]) ** 2, axis=1)
        return cls(net.nodes, float(distances.mean()))

    def nearest(self, points: Array) -> Array:
        return np.concatenate([part.argmax(axis=1) for part in self._nearness(points)])

    def places(self, points: Array) -> Array:
        """From 0 to 1 both ways. Each is a mean over the near nodes, so it does not jump where the net curls."""
        grid, found = (np.indices((SIDE, SIDE)).reshape(2, -1).T / (SIDE - 1)).astype(points.dtype), []
        for part in self._nearness(points):
            part -= part.max(axis=1, keepdims=True)
            weights = np.exp(np.maximum(part / max(SOFTNESS * self.residual, 1e-6), -30))
            found.append(weights @ grid / weights.sum(axis=1, keepdims=True))
        return np.concatenate(found)

    def _nearness(self, points: Array) -> Iterator[Array]:
        """Minus half the squared distance to each node, but for a constant."""
        nodes = self.nodes.reshape(SIDE**2, -1).astype(points.dtype)
        for part in np.array_split(points, 1 + len(points) // POINTS_AT_ONCE):
            yield part @ nodes.T - np.sum(nodes**2, axis=1) / 2


def _energy(order: int) -> Array:
    """The matrix of the summed squared differences along the rows and the columns."""
    differences = np.diff(np.eye(SIDE), order, axis=0)
    along = differences.T @ differences
    return np.kron(along, np.eye(SIDE)) + np.kron(np.eye(SIDE), along)
