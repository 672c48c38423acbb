"""Matplotlib figures of results."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from fieldwise.core.errors import InputError
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array

OUTLINE_COLOUR = "#ffb000"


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
