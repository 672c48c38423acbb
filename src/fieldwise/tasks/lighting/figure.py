"""The figure of an evenly lit image."""

from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.report.display import limits
from fieldwise.report.figures import preview_band, show


def draw_lighting(preview: Preview | None, band: int) -> Figure:
    (before, after, light), step = preview_band(preview, band)
    figure, panels = pyplot.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
    show(panels[0], "Before", before, step, limits(before))
    show(panels[1], "Evenly lit", after, step, limits(before))
    figure.colorbar(show(panels[2], "Illumination", light, step, limits(light, 0, 100), "magma"))
    return figure
