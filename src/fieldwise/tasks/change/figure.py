"""The figure of a change map."""

from dataclasses import replace

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.noise.description import Noise
from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import preview_band, show


def draw_change(preview: Preview | None, noises: tuple[Noise, Noise], band: int) -> Figure:
    dates, step = preview_band(preview and replace(preview, rasters=preview.rasters[:2]), band)
    (signed,), _ = preview_band(preview and replace(preview, rasters=preview.rasters[2:]), 0)
    figure, panels = pyplot.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
    units = noises[0].units or noises[1].units
    for axes, title, date, noise in zip(panels, ("Before", "After"), dates, noises, strict=False):
        image = displayed(date, noise.units or units)
        show(axes, title, image, step, limits(image))
    change = show(panels[2], "Change", np.asarray(signed), step, (-1, 1), "RdBu_r")
    figure.colorbar(change, label="probability: darker (-), brighter (+)")
    return figure
