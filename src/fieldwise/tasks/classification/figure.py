"""The figure of a classification."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fieldwise.core.header import ClassEntry
from fieldwise.core.preview import Preview
from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import drawable, show

LEGEND_COLUMNS = 8


def draw_classification(preview: Preview | None, legend: tuple[ClassEntry, ...], band: int) -> Figure:
    preview = drawable(preview, band)
    image, (labels,), probability = map(np.asarray, preview.rasters)
    shown, colours = displayed(image[band], None), np.zeros((*labels.shape, 4), np.uint8)
    for entry in legend:
        colours[labels == entry.number] = (*entry.colour, 255)
    figure, panels = pyplot.subplots(1, 3, figsize=(13, 5), layout="constrained")
    show(panels[0], "Image", shown, preview.step, limits(shown, 2, 95))
    show(panels[1], "Classes", colours, preview.step, (0, 255)).set_interpolation("nearest")
    surest = probability.max(axis=0)
    figure.colorbar(show(panels[2], "Probability of the mapped class", surest, preview.step, (0, 1), "magma"))
    patches = [Patch(color=np.divide(entry.colour, 255).tolist()) for entry in legend]
    key = figure.legend(
        patches, [entry.name for entry in legend], loc="outside lower center", ncols=LEGEND_COLUMNS, frameon=False
    )
    for text in key.get_texts():
        text.set_parse_math(False)
    return figure
