"""The elastic net of Gorban and Zinovyev: a square grid of nodes, bent through a cloud of points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array

SIDE = 12
# The net starts stiff, so that it does not fold, and is softened. Stretching costs this share of what bending does.
BENDING, STRETCHING = (10, 1, 0.1), 0.01
ITERATIONS = 10
POINTS_AT_ONCE = 2**13


@dataclass(frozen=True, eq=False)
class ElasticNet:
    """It minimises mean |x - nearest y|^2 + lambda sum |y_i - y_j|^2 + mu sum |y_i - 2 y_j + y_k|^2."""

    nodes: Array
    """`(row, col, feature)`"""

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
        return net

    def nearest(self, points: Array) -> Array:
        nodes = self.nodes.reshape(SIDE**2, -1).astype(points.dtype)
        halves, parts = np.sum(nodes**2, axis=1) / 2, np.array_split(points, 1 + len(points) // POINTS_AT_ONCE)
        return np.concatenate([np.argmax(part @ nodes.T - halves, axis=1) for part in parts])

    def project(self, points: Array) -> tuple[Array, Array]:
        """Each point's place from 0 to 1 both ways, on the tangent plane of its node, and its squared distance."""
        nearest, tangents = self.nearest(points), np.moveaxis(np.gradient(self.nodes, axis=(0, 1)), 0, -1)
        tangents = tangents.reshape(SIDE**2, -1, 2).astype(points.dtype)
        offsets = points - self.nodes.reshape(SIDE**2, -1).astype(points.dtype)[nearest]
        steps = np.einsum("pif,pf->pi", np.linalg.pinv(tangents, 1e-4)[nearest], offsets).clip(-0.5, 0.5)
        offsets -= np.einsum("pfi,pi->pf", tangents[nearest], steps)
        return (np.transpose(np.divmod(nearest, SIDE)) + steps + 0.5) / SIDE, np.sum(offsets**2, axis=1)


def _energy(order: int) -> Array:
    """The matrix of the summed squared differences along the rows and the columns."""
    differences = np.diff(np.eye(SIDE), order, axis=0)
    along = differences.T @ differences
    return np.kron(along, np.eye(SIDE)) + np.kron(np.eye(SIDE), along)
