"""The figure of a change map."""

from dataclasses import replace

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import preview_band, show
from fieldwise.tasks.change.result import Change


def draw_change(result: Change, band: int) -> Figure:
    preview = result.preview
    dates, step = preview_band(preview and replace(preview, rasters=preview.rasters[:2]), band)
    (signed,), _ = preview_band(preview and replace(preview, rasters=preview.rasters[2:]), 0)
    figure, panels = pyplot.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
    units = result.noise[0].units or result.noise[1].units
    for axes, title, date, noise in zip(panels, ("Before", "After"), dates, result.noise, strict=False):
        image = displayed(date, noise.units or units)
        show(axes, title, image, step, limits(image))
    change = show(panels[2], "Change", np.asarray(signed), step, (-1, 1), "RdBu_r")
    figure.colorbar(change, label="probability: darker (-), brighter (+)")
    return figure
