"""The figure of edges or ridges."""

from dataclasses import replace

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.noise.description import Noise
from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import preview_band, show


def draw_lines(preview: Preview, noise: Noise, band: int) -> Figure:
    (values,), step = preview_band(replace(preview, rasters=preview.rasters[:1]), band)
    image, (mask, strength, direction, *_) = displayed(values, noise.units), np.asarray(preview.rasters[1])
    figure, panels = pyplot.subplots(1, 3, figsize=(15, 4.8), layout="constrained")
    show(panels[0], "Image", image, step, limits(image))
    figure.colorbar(show(panels[1], "Strength", strength, step, (0, limits(strength)[1]), "magma"))
    show(panels[2], "", image, step, limits(image)).set_alpha(0.6)
    curves = show(panels[2], "Curves", np.where(mask > 0, direction, np.nan), step, (0, 180), "hsv")
    curves.set_interpolation_stage("rgba")
    figure.colorbar(curves, label="degrees clockwise from the top", ticks=range(0, 181, 45))
    return figure
