"""The figure of objects: over the image, through the layers of thresholds, and as ranges of thresholds."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, Units
from fieldwise.report.display import displayed, limits
from fieldwise.report.figures import OUTLINE_COLOUR, drawable, show
from fieldwise.tasks.objects.catalogue import Catalogue, CloseUp

LAYERS = 12
# More bars than this would merge.
MAX_BARS = 60


class Shown(NamedTuple):
    catalogue: Catalogue
    labels: Any
    dark: bool
    units: Units | None


def draw_objects(result: Shown, preview: Preview | None, close_up: CloseUp | None) -> Figure:
    preview = drawable(preview)
    figure = pyplot.figure(figsize=(14, 8), layout="constrained")
    grid, step = figure.add_gridspec(3, 5), preview.step
    image = displayed(np.asarray(preview.rasters[0]).mean(axis=0), result.units)
    title = (
        f"{len(result.catalogue):,} {'dark' if result.dark else 'bright'} object{'s' * (len(result.catalogue) != 1)}"
    )
    show(axes := figure.add_subplot(grid[:, :3]), title, image, step, limits(image, high=99.9))
    if not len(result.catalogue):
        return figure
    if step == 1:
        axes.add_collection(LineCollection(_edges(np.asarray(result.labels)), colors=OUTLINE_COLOUR, linewidths=0.7))
    else:
        axes.scatter(
            result.catalogue.table["col"] + 0.5,
            result.catalogue.table["row"] + 0.5,
            30,
            "none",
            edgecolors=OUTLINE_COLOUR,
        )
    if close_up:
        _layers(figure.add_subplot(grid[:2, 3:], projection="3d", computed_zorder=False), result, close_up)
    _ranges(figure.add_subplot(grid[2, 3:]), result)
    return figure


def _layers(axes: Any, result: Shown, close_up: CloseUp) -> None:
    """The outline of every piece at some thresholds, and each object's at its own."""
    values = displayed(close_up.values, result.units)
    (rows, cols), top, left = values.shape, close_up.top, close_up.left
    least, most = sorted((np.nanmedian(values), np.nanmin(values) if result.dark else np.nanmax(values)))
    if min(rows, cols) > 1 and least < most:
        levels = np.linspace(least, most, LAYERS + 2)[1:-1]
        axes.contour(left + 0.5 + np.arange(cols), top + 0.5 + np.arange(rows), values, levels, linewidths=0.6)
        axes.set_zlim((most, least) if result.dark else (least, most))
    labels = result.catalogue.painted(top, left, top + rows, left + cols)
    thresholds = displayed(result.catalogue.table["threshold"], result.units)
    for number in np.unique(labels[labels > 0]):
        edges = np.pad(np.add(_edges(labels == number), (left, top)), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        axes.plot(*edges.reshape(-1, 2).T, thresholds[number - 1], color=OUTLINE_COLOUR, zorder=9)
    axes.set(title="The layers round the clearest one", xlabel="column", ylabel="row", ylim=(top + rows, top))
    axes.set_zlabel(_threshold_label(result))


def _ranges(axes: Axes, result: Shown) -> None:
    shown = np.sort(np.argsort(-result.catalogue.table["snr"])[:MAX_BARS])
    joins, chosen, breaks = (
        displayed(result.catalogue.table[name][shown], result.units) for name in ("joins", "threshold", "breaks")
    )
    axes.vlines(shown + 1, joins, breaks, colors="grey")
    axes.plot(shown + 1, chosen, ".", color=OUTLINE_COLOUR)
    which = "each" if len(shown) == len(result.catalogue) else f"each of the {MAX_BARS} clearest"
    axes.set(title=f"Where {which} holds together", xlabel="object", ylabel=_threshold_label(result))
    axes.locator_params("x", integer=True)


def _threshold_label(result: Shown) -> str:
    return "threshold (dB)" if result.units else "threshold"


def _edges(labels: Array) -> Any:
    """The sides of pixels that part two labels, as `(side, end, x and y)`."""
    padded = np.pad(labels, 1)
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])[:, None, ::-1] + [(0, 0), (0, 1)]
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])[:, None, ::-1] + [(0, 0), (1, 0)]
    return np.concatenate([upright, level]).astype(float)
