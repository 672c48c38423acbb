"""The HTML report of a series: its trend, and each image with its classes and its colour map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from fieldwise.core.header import ClassEntry
from fieldwise.core.protocols import Source
from fieldwise.core.reduced import Reduced
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.previews import Thinned
from fieldwise.io.labels.legends import hex_code
from fieldwise.report.display import limits
from fieldwise.report.page import embedded, render_page
from fieldwise.tasks.tissue.estimates import Estimate
from fieldwise.tasks.tissue.result import Measurement, Tissue

SIDE = 640
# The plotting area of a chart, in its own units.
WIDTH, HEIGHT = 380, 200


def pictures(scene: Source, labels: Thinned, colours: Thinned, legend: tuple[ClassEntry, ...]) -> dict[str, str]:
    small = Reduced(scene, colours.step)
    image = small.read(Window.covering(small.shape))
    image = image if len(image) == 3 else np.repeat(image.mean(axis=0, keepdims=True), 3, axis=0)
    low, high = limits(image)
    rows, cols = (np.arange(length) * colours.step // labels.step for length in small.shape[1:])
    classes, tints = labels.values[0][rows[:, None], cols], np.full_like(colours.values, np.nan)
    for entry in legend:
        tints[:, classes == entry.number] = np.array(entry.colour)[:, None]
    layers = {"image": 255 * (image - low) / (high - low), "classes": tints, "colours": colours.values}
    return {name: embedded(_rgba(layer), 80) for name, layer in layers.items()}


def _rgba(bands: Array) -> Array:
    return np.dstack([*np.nan_to_num(bands).clip(0, 255), 255 * np.isfinite(bands).all(axis=0)]).astype(np.uint8)


def render(
    result: Tissue, legend: tuple[ClassEntry, ...], shown: list[dict[str, str]], trained: list[str], error_rate: float
) -> str:
    trend, colours = result.trend, {entry.name: hex_code(entry.colour) for entry in legend}
    shares = {name: [each.shares[name] for each in trend] for name in colours}
    charts = [_chart("Share of the area, %", trend, shares, 100)]
    if any(np.isfinite(each.fibres["diameter"].value) for each in trend if each.fibres):
        diameters = {"": [each.fibres["diameter"] for each in trend]}
        charts.append(_chart(f"Fibre diameter, {result.unit}", trend, diameters, 1))
    return render_page(
        "fieldwise.tasks.tissue",
        title="Tissue" + (f", {trend[0].time}" if trend[0].time else "") + f" to {trend[-1].time}" * (len(trend) > 1),
        result=result,
        colours=colours,
        charts=charts if len(trend) > 1 else [],
        images=list(zip(result.images, shown, strict=True)),
        trained=trained,
        error_rate=error_rate,
        written=_written,
    )


def _written(estimate: Estimate, scale: float = 1, decimals: int | None = None) -> str:
    value, error = scale * estimate.value, scale * estimate.error
    if not np.isfinite(value):
        return "none"
    if decimals is None:
        decimals = max(0, 1 - int(np.floor(np.log10(error if error > 0 else abs(value) or 1))))
    return f"{value:.{decimals}f}" + f" ± {error:.{decimals}f}" * bool(np.isfinite(error))


def _chart(title: str, trend: Sequence[Measurement], lines: dict[str, list[Estimate]], scale: float) -> dict[str, Any]:
    """Points with bars of one standard error. Lines are set a little apart, so that bars do not hide each other."""
    days = np.array([each.day for each in trend])
    across = WIDTH * (0.06 + 0.88 * (days - days[0]) / (np.ptp(days) or 1))
    values = scale * np.array(list(lines.values()))[..., :2]
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, np.nanmax(np.nansum(values, axis=2))))
    drawn = {}
    for n, (name, (heights, errors)) in enumerate(zip(lines, values.swapaxes(1, 2) * HEIGHT / ticks[-1], strict=True)):
        ends = HEIGHT - np.clip([heights, heights - errors, heights + errors], 0, HEIGHT)
        drawn[name] = np.vstack([across + 3 * (n - len(lines) // 2), ends]).T[np.isfinite(heights)].round(1).tolist()
    labelled = np.unique(across // (WIDTH / 7), return_index=True)[1]
    return {
        "title": title,
        "lines": drawn,
        "rows": [(round(HEIGHT * (1 - tick / ticks[-1]), 1), f"{tick:g}") for tick in ticks],
        "cols": [(round(across[n], 1), trend[n].time) for n in labelled],
    }
