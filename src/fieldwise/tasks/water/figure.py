"""The figure of a water map."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import preview_band, show
from fieldwise.tasks.water.bands import units_of
from fieldwise.tasks.water.model import FLOOD, unpacked


def draw_water(preview: Preview | None, polarisation: str) -> Figure:
    (backscatter, packed), step = preview_band(preview, 0)
    image, (labels, probability) = displayed(backscatter, units_of(backscatter, None)), unpacked(packed[None])
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
    show(left, polarisation, image, step, limits(image))
    figure.colorbar(show(right, "Water", probability, step, (0, 1), "Blues"), label="probability")
    if (flood := labels == FLOOD).any():
        show(right, "Water, with the flood in red", np.where(flood, probability, np.nan), step, (0, 1.5), "Reds")
    return figure
