"""The figure of a water map."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.report.display import displayed
from fieldwise.report.figures import preview_band, show
from fieldwise.tasks.water.bands import CROSS, units_of
from fieldwise.tasks.water.model import CO_POLARISED, CROSS_POLARISED, FLOOD, unpacked

# Backscatter is shown this far beyond the levels of water and of the brightest land.
MARGIN_DB = 3


def draw_water(preview: Preview | None, polarisation: str) -> Figure:
    (backscatter, packed), step = preview_band(preview, 0)
    image, (labels, probability) = displayed(backscatter, units_of(backscatter, None)), unpacked(packed[None])
    levels = CROSS_POLARISED if polarisation in CROSS else CO_POLARISED
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
    show(left, polarisation, image, step, (levels.water - MARGIN_DB, levels.brightest + MARGIN_DB))
    figure.colorbar(show(right, "Water", probability, step, (0, 1), "Blues"), label="probability")
    if (flood := labels == FLOOD).any():
        show(right, "Water, with the flood in cyan", np.where(flood, 0, np.nan), step, (0, 1), "cool")
    return figure
