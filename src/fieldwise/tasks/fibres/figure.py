"""The figure of a mat's distributions."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.types import Array

Histogram = tuple[Array, Array]


def draw_fibres(title: str, unit: str, diameters: Histogram, directions: Histogram) -> Figure:
    figure = pyplot.figure(figsize=(10, 4.2), layout="constrained")
    figure.suptitle(title)
    sizes, (edges, shares) = figure.add_subplot(1, 2, 1), diameters
    sizes.stairs(shares / np.diff(edges), edges, fill=True)
    sizes.set_xlim(0, 1.1 * float(edges[np.sum(shares.cumsum() < 0.998) + bool(len(shares))]))
    sizes.set(xlabel=f"Diameter, {unit}", ylabel="Density", yticks=[])
    rose = figure.add_subplot(1, 2, 2, projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    starts = np.radians(directions[0][:-1])
    rose.bar(np.append(starts, starts + np.pi), np.tile(directions[1], 2), starts[1], align="edge")
    rose.set_yticks([])
    return figure
