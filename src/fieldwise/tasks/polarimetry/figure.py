"""The figure of a decomposition."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.report.figures import drawable, show

PANELS = (("Entropy", 1, "viridis"), ("Anisotropy", 1, "viridis"), ("Alpha, degrees", 90, "turbo"))


def draw_decomposition(preview: Preview | None) -> Figure:
    preview = drawable(preview)
    _, parameters, picture = map(np.asarray, preview.rasters)
    figure, panels = pyplot.subplots(1, 4, figsize=(17, 4.5), layout="constrained")
    show(panels[0], "Pauli", np.nan_to_num(np.moveaxis(picture, 0, -1)).astype(np.uint8), preview.step, (0, 255))
    for axes, values, (title, most, colours) in zip(panels[1:], parameters, PANELS, strict=True):
        figure.colorbar(show(axes, title, values, preview.step, (0, most), colours))
    return figure
