"""Matplotlib figures of results."""

import numpy as np
import shapely
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from fieldwise.errors import InputError
from fieldwise.report.display import displayed, displayed_std, limits
from fieldwise.results import Array, Preview, Restoration, Segmentation

OUTLINE_COLOUR = "#ffb000"


def draw_restoration(result: Restoration, band: int) -> Figure:
    (before, after, std), step = preview_band(result.preview, band)
    units = result.noise.units
    figure, panels = pyplot.subplots(1, 3, figsize=(13, 4.5), layout="constrained")
    figure.suptitle(f"Identified: {result.noise}")
    span = limits(displayed(after, units))
    show(panels[0], "Before", displayed(before, units), step, span)
    show(panels[1], "After", displayed(after, units), step, span)
    std = displayed_std(std, after, units)
    errors = show(panels[2], "Standard deviation", std, step, (0, limits(std)[1]), "magma")
    figure.colorbar(errors, label="dB" if units else "")
    return figure


def draw_segmentation(result: Segmentation, band: int) -> Figure:
    (image,), step = preview_band(result.preview, band)
    image = displayed(image, result.noise.units)
    figure, axes = pyplot.subplots(figsize=(8, 8), layout="constrained")
    show(axes, f"{len(result.outlines):,} regions", image, step, limits(image))
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(result.outlines)), return_index=True)
    rings = np.split(points, np.flatnonzero(np.diff(ring)) + 1)
    axes.add_collection(LineCollection(rings, colors=OUTLINE_COLOUR, linewidths=0.8))
    return figure


def drawable(preview: Preview | None, band: int = 0) -> Preview:
    if preview is None:
        raise InputError("This result was not made by fieldwise, and has nothing to draw.")
    if band not in range(-len(preview.rasters[0]), len(preview.rasters[0])):
        raise InputError(f"band must be from 0 to {len(preview.rasters[0]) - 1}, not {band}.")
    return preview


def preview_band(preview: Preview | None, band: int) -> tuple[list[Array], int]:
    preview = drawable(preview, band)
    return [np.asarray(raster[band]) for raster in preview.rasters], preview.step


def show(
    axes: Axes, title: str, image: Array, step: int, span: tuple[float, float], colours: str = "gray"
) -> AxesImage:
    axes.set_title(title)
    axes.set_axis_off()
    return axes.imshow(
        image, colours, vmin=span[0], vmax=span[1], extent=(0, step * image.shape[1], step * len(image), 0)
    )
