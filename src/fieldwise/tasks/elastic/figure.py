"""The figure of a colour map."""

from dataclasses import replace

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.report.display import limits
from fieldwise.report.figures import preview_band, show


def draw_colours(preview: Preview, band: int) -> Figure:
    (image,), step = preview_band(replace(preview, rasters=preview.rasters[:1]), band)
    figure, panels = pyplot.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
    show(panels[0], "Image", image, step, limits(image))
    colours = np.nan_to_num(np.moveaxis(np.asarray(preview.rasters[1]), 0, -1), nan=255).astype(np.uint8)
    show(panels[1], "Elastic map", colours, step, (0, 255))
    return figure
