"""The figure of regions."""

import numpy as np
import shapely
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import OUTLINE_COLOUR, preview_band, show
from fieldwise.tasks.segmentation.result import Segmentation


def draw_segmentation(result: Segmentation, band: int) -> Figure:
    (image,), step = preview_band(result.preview, band)
    image = displayed(image, result.noise.units)
    figure, axes = pyplot.subplots(figsize=(8, 8), layout="constrained")
    show(axes, f"{len(result.outlines):,} regions", image, step, limits(image))
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(result.outlines)), return_index=True)
    rings = np.split(points, np.flatnonzero(np.diff(ring)) + 1)
    axes.add_collection(LineCollection(rings, colors=OUTLINE_COLOUR, linewidths=0.8))
    return figure
