"""Pictures of a result beside its input."""

import numpy as np
from matplotlib.figure import Figure

from fieldwise.models.speckle import from_intensity
from fieldwise.results import Array, Restoration


def draw_radar_restoration(intensity: Array, result: Restoration) -> Figure:
    """One band of radar intensity before and after, and the error bars, all in dB."""
    before = 10 * np.log10(intensity)
    after, std = from_intensity(result.image, result.std, "db")
    darkest, brightest = np.nanpercentile(after, [0.5, 99.5])
    figure = Figure(figsize=(13, 4.5), dpi=100, layout="constrained")
    figure.suptitle(f"Identified: {result.noise}")
    panels = figure.subplots(1, 3)
    for axes, image, title in zip(panels[:2], (before, after), ("Before", "After"), strict=True):
        axes.imshow(image, cmap="gray", vmin=darkest, vmax=brightest + 2)
        axes.set_title(title)
    figure.colorbar(panels[2].imshow(std, cmap="magma", vmin=0, vmax=np.nanpercentile(std, 99.5)), label="dB")
    panels[2].set_title("Standard deviation")
    for axes in panels:
        axes.set_axis_off()
    return figure
