"""The figure of a restored image."""

from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.noise.description import Noise
from fieldwise.report.display import displayed, displayed_std, limits
from fieldwise.report.figures import preview_band, show


def draw_restoration(preview: Preview | None, noise: Noise, band: int) -> Figure:
    (before, after, std), step = preview_band(preview, band)
    units = noise.units
    figure, panels = pyplot.subplots(1, 3, figsize=(13, 4.5), layout="constrained")
    figure.suptitle(f"Identified: {noise}")
    span = limits(displayed(after, units))
    show(panels[0], "Before", displayed(before, units), step, span)
    show(panels[1], "After", displayed(after, units), step, span)
    std = displayed_std(std, after, units)
    errors = show(panels[2], "Standard deviation", std, step, (0, limits(std)[1]), "magma")
    figure.colorbar(errors, label="dB" if units else "")
    return figure
