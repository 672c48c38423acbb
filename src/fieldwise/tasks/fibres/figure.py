"""The figure of a mat's distributions."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.tasks.fibres.result import Fibres


def draw_fibres(fibres: Fibres) -> Figure:
    figure = pyplot.figure(figsize=(10, 4.2), layout="constrained")
    figure.suptitle(str(fibres))
    sizes, (edges, shares) = figure.add_subplot(1, 2, 1), fibres.diameters
    sizes.stairs(shares / np.diff(edges), edges, fill=True)
    sizes.set(xlabel=f"Diameter, {fibres.unit}", ylabel="Density", yticks=[])
    rose = figure.add_subplot(1, 2, 2, projection="polar", theta_offset=np.pi / 2, theta_direction=-1, yticks=[])
    starts = np.radians(fibres.directions.edges[:-1])
    rose.bar(np.append(starts, starts + np.pi), np.tile(fibres.directions.shares, 2), starts[1], align="edge")
    return figure
