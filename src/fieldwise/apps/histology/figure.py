"""The figures of nuclei and of stains."""

import numpy as np
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fieldwise.apps.histology.stains import white_level
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array
from fieldwise.report.figures import drawable, show
from fieldwise.tasks.objects.catalogue import Catalogue
from fieldwise.tasks.objects.placing import outlines

# Neither stain has this colour.
OUTLINE_COLOUR = "#00e000"


def draw_nuclei(preview: Preview | None, nuclei: Catalogue) -> Figure:
    preview = drawable(preview)
    figure, axes = pyplot.subplots(figsize=(10, 10), layout="constrained")
    show(axes, f"{len(nuclei):,} nuclei", _picture(preview.rasters[0]), preview.step, (0, 1))
    if preview.step == 1:
        rings = [part.exterior.coords for shape in outlines(nuclei) for part in getattr(shape, "geoms", [shape])]
        axes.add_collection(LineCollection(rings, colors=OUTLINE_COLOUR, linewidths=0.7))
    else:
        axes.plot(nuclei.table["col"] + 0.5, nuclei.table["row"] + 0.5, ".", color=OUTLINE_COLOUR, markersize=2)
    return figure


def draw_stains(preview: Preview | None) -> Figure:
    preview = drawable(preview)
    image, normalised, amounts = map(np.asarray, preview.rasters)
    figure, panels = pyplot.subplots(2, 2, figsize=(10, 10), layout="constrained")
    for axes, title, picture in zip(panels[0], ("Image", "Normalised"), (image, normalised), strict=True):
        show(axes, title, _picture(picture), preview.step, (0, 1))
    for axes, title, amount in zip(panels[1], ("Haematoxylin", "Eosin"), amounts, strict=True):
        show(axes, title, amount, preview.step, (0, max(float(np.nanpercentile(amount, 99)), 0.1)), "gray_r")
    return figure


def _picture(bands: Array) -> Array:
    values = np.nan_to_num(np.moveaxis(np.asarray(bands, float), 0, 2), posinf=0, neginf=0)
    return np.asarray(np.clip(values / white_level(values), 0, 1))
