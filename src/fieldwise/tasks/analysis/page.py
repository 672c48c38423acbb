"""The HTML report: one file that needs no network, and whose size does not depend on the scene's."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from fieldwise.core.header import Header
from fieldwise.core.types import Array, Units
from fieldwise.engine.previews import MAX_SIDE
from fieldwise.io.labels.legends import hex_code
from fieldwise.noise.description import Noise
from fieldwise.report.display import displayed, displayed_std, limits
from fieldwise.report.page import embedded, render_page
from fieldwise.tasks.analysis.views import Drawing
from fieldwise.tasks.analysis.words import explained

MAX_LISTED_BANDS = 24


def render(
    files: list[str],
    shape: tuple[int, int, int],
    noise: Noise,
    header: Header,
    drawing: Drawing,
) -> str:
    names = [name or f"Band {n + 1}" for n, name in enumerate(header.band_names or (None,) * shape[0])]
    return render_page(
        "fieldwise.tasks.analysis",
        title=", ".join(files[:3]) + f" and {len(files) - 3} more" * (len(files) > 3) or "Image",
        shape=shape,
        explanation=explained(noise),
        band_noise=[(name, noise.band(n)) for n, name in enumerate(names[:MAX_LISTED_BANDS])],
        band_names=[names[band] for band in drawing.bands],
        radar=noise.units is not None,
        regions=len(drawing.sizes),
        median_pixels=round(np.median(drawing.sizes)),
        views=[
            {
                "window": view.window,
                "step": view.step,
                "bands": [_pictures(noise.units, *band) for band in zip(*view.rasters, strict=True)],
                "path": view.path(),
                "partial": view.partial,
            }
            for view in drawing.views
        ],
    )


def _pictures(units: Units | None, before: Array, after: Array, std: Array) -> dict[str, Any]:
    std, before, after = displayed_std(std, after, units), displayed(before, units), displayed(after, units)
    span, errors, most_removed = limits(after), (0, limits(std)[1]), limits(np.abs(before - after), 0, 99)[1]
    removed = -most_removed, most_removed
    return {
        "before": _picture(before, span, "gray"),
        "after": _picture(after, span, "gray"),
        "std": _picture(std, errors, "magma"),
        "removed": _picture(before - after, removed, "gray"),
    }


def _picture(values: Array, span: tuple[float, float], colours: str) -> dict[str, Any]:
    colour_map = colormaps[colours]
    rgba = colour_map(np.clip((values - span[0]) / (span[1] - span[0]), 0, 1), bytes=True)
    data = embedded(rgba, 70 if values.size > MAX_SIDE**2 / 3 else 90)
    ramp = ", ".join(hex_code(stop[:3]) for stop in colour_map(np.linspace(0, 1, 9), bytes=True))
    digits = int(np.clip(3 + np.log10(1 + max(map(abs, span)) / (span[1] - span[0])), 3, 15))
    low, high = (f"{end:,.0f}" if span[1] - span[0] > 100 else f"{end:.{digits}g}" for end in span)
    return {"data": data, "low": low, "high": high, "ramp": ramp}
