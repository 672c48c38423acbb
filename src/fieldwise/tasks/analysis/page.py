"""The HTML report: one file that needs no network, and whose size does not depend on the scene's."""

import base64
import io
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps
from PIL import Image

from fieldwise.core.header import Header
from fieldwise.core.types import Array, Units
from fieldwise.engine.previews import MAX_SIDE
from fieldwise.noise.description import Noise
from fieldwise.report.display import displayed, displayed_std, limits
from fieldwise.tasks.analysis.views import Drawing
from fieldwise.tasks.analysis.words import explained

MAX_LISTED_BANDS = 24
# What tells a report from any other page.
MARK = " · fieldwise</title>"


def render(
    files: list[str],
    shape: tuple[int, int, int],
    noise: Noise,
    header: Header,
    drawing: Drawing,
) -> str:
    names = [name or f"Band {n + 1}" for n, name in enumerate(header.band_names or (None,) * shape[0])]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("fieldwise.tasks.analysis", ""), autoescape=True)
    return templates.get_template("report.html.jinja").render(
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
    """WebP keeps transparency for missing pixels, at a fraction of PNG's size on noise."""
    colour_map, stream = colormaps[colours], io.BytesIO()
    rgba = colour_map(np.clip((values - span[0]) / (span[1] - span[0]), 0, 1), bytes=True)
    Image.fromarray(rgba).save(stream, "WEBP", quality=70 if values.size > MAX_SIDE**2 / 3 else 90, method=1)
    ramp = ", ".join("#{:02x}{:02x}{:02x}".format(*stop) for stop in colour_map(np.linspace(0, 1, 9), bytes=True))
    digits = int(np.clip(3 + np.log10(1 + max(map(abs, span)) / (span[1] - span[0])), 3, 15))
    low, high = (f"{end:,.0f}" if span[1] - span[0] > 100 else f"{end:.{digits}g}" for end in span)
    return {"data": base64.b64encode(stream.getvalue()).decode(), "low": low, "high": high, "ramp": ramp}
