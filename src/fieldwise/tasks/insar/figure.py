"""The figure of an unwrapped surface."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.models.phase import wrap
from fieldwise.report.display import limits
from fieldwise.report.figures import preview_band, show


def draw_surface(preview: Preview | None, band: int, title: str, units: str, colours: str) -> Figure:
    (phase, surface, std), step = preview_band(preview, band)
    figure, panels = pyplot.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
    figure.colorbar(show(panels[0], "Phase", wrap(phase), step, (-np.pi, np.pi), "twilight"), label="radians")
    figure.colorbar(show(panels[1], title, surface, step, limits(surface, 0, 100), colours), label=units)
    figure.colorbar(show(panels[2], "Standard deviation", std, step, (0, limits(std)[1]), "magma"), label=units)
    return figure
