"""The figure of regions."""

from typing import Any

import numpy as np
import shapely
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.noise.description import Noise
from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import OUTLINE_COLOUR, preview_band, show


def draw_segmentation(preview: Preview | None, noise: Noise, outlines: list[Any], band: int) -> Figure:
    (image,), step = preview_band(preview, band)
    image = displayed(image, noise.units)
    figure, axes = pyplot.subplots(figsize=(8, 8), layout="constrained")
    show(axes, f"{len(outlines):,} regions", image, step, limits(image))
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(outlines)), return_index=True)
    rings = np.split(points, np.flatnonzero(np.diff(ring)) + 1)
    axes.add_collection(LineCollection(rings, colors=OUTLINE_COLOUR, linewidths=0.8))
    return figure
