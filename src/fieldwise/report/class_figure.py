"""The figure of a classification."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fieldwise.errors import InputError
from fieldwise.report.display import displayed, limits
from fieldwise.results.classification import Classification

LEGEND_COLUMNS = 8


def draw_classification(result: Classification, band: int) -> Figure:
    if result.preview is None:
        raise InputError("This result was not made by fieldwise, and has nothing to draw.")
    image, (labels,), probability = map(np.asarray, result.preview.rasters)
    if band not in range(-len(image), len(image)):
        raise InputError(f"band must be from 0 to {len(image) - 1}, not {band}.")
    shown, colours = displayed(image[band], None), np.zeros((*labels.shape, 4), np.uint8)
    for entry in result.legend:
        colours[labels == entry.number] = (*entry.colour, 255)
    figure, panels = pyplot.subplots(1, 3, figsize=(13, 5), layout="constrained")
    for axes, title in zip(panels, ("Image", "Classes", "Probability of the mapped class"), strict=True):
        axes.set_title(title)
        axes.set_axis_off()
    low, high = limits(shown, 2, 95)
    panels[0].imshow(shown, "gray", vmin=low, vmax=high)
    panels[1].imshow(colours, interpolation="nearest")
    figure.colorbar(panels[2].imshow(probability.max(axis=0), "magma", vmin=0, vmax=1))
    patches = [Patch(color=np.divide(entry.colour, 255).tolist()) for entry in result.legend]
    key = figure.legend(patches, result.names, loc="outside lower center", ncols=LEGEND_COLUMNS, frameon=False)
    for text in key.get_texts():
        text.set_parse_math(False)
    return figure
