"""The HTML report: one file that needs no network, and whose size does not depend on the scene's."""

import base64
import io
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import shapely
from matplotlib import colormaps
from PIL import Image

from fieldwise.report.display import displayed, displayed_std, limits
from fieldwise.report.words import explained
from fieldwise.results import Array, Noise, Segmentation, Units
from fieldwise.tiling.previews import MOST_SIDE, preview_step
from fieldwise.tiling.window import Window

DETAIL_SIDE = 768
MOST_BANDS = 3
# About 600 kB of outlines in each view. Beyond it only the largest regions are drawn.
MOST_VERTICES = 50_000
MOST_LISTED_BANDS = 24


@dataclass(frozen=True)
class View:
    """Every `step`-th pixel of a window, for the bands that are shown."""

    window: Window
    step: int
    before: Array
    after: Array
    std: Array


def shown_bands(bands: int) -> list[int]:
    return np.linspace(0, bands - 1, min(bands, MOST_BANDS)).round().astype(int).tolist()  # type: ignore[no-any-return]


def view_windows(outlines: list[Any], shape: tuple[int, int, int]) -> list[tuple[Window, int]]:
    """The whole scene and, if that must be thinned, a part at full resolution from the midst of its regions."""
    whole, step = Window.covering(shape), preview_step((1, *shape[1:]))
    if step == 1:
        return [(whole, 1)]
    centres = shapely.get_coordinates(shapely.point_on_surface(outlines[:: 1 + len(outlines) // 2000]))[:, ::-1]
    middle = centres[np.argmin(np.abs(centres - np.median(centres, axis=0)).sum(axis=1))]
    top, left = (
        np.clip(middle - DETAIL_SIDE / 2, 0, np.maximum(np.subtract(whole.shape, DETAIL_SIDE), 0)).astype(int).tolist()
    )
    return [
        (whole, step),
        (Window(top, left, min(top + DETAIL_SIDE, whole.bottom), min(left + DETAIL_SIDE, whole.right)), 1),
    ]


def render(
    files: list[str],
    shape: tuple[int, int, int],
    noise: Noise,
    bands: list[int],
    views: list[View],
    regions: Segmentation,
) -> str:
    names = [name or f"Band {n + 1}" for n, name in enumerate(regions.header.band_names or (None,) * shape[0])]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("fieldwise.report", ""), autoescape=True)
    return templates.get_template("report.html.jinja").render(
        title=", ".join(files[:3]) + f" and {len(files) - 3} more" * (len(files) > 3) or "Image",
        shape=shape,
        explanation=explained(noise),
        band_noise=[(name, noise.band(n)) for n, name in enumerate(names[:MOST_LISTED_BANDS])],
        band_names=[names[band] for band in bands],
        radar=noise.units is not None,
        regions=len(regions.outlines),
        median_pixels=round(np.median(regions.table["pixels"])),
        views=[
            {
                "window": view.window,
                "step": view.step,
                "bands": [
                    _pictures(*band, noise.units) for band in zip(view.before, view.after, view.std, strict=True)
                ],
                **_outlines(regions.outlines, view),
            }
            for view in views
        ],
    )


def _pictures(before: Array, after: Array, std: Array, units: Units | None) -> dict[str, Any]:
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
    Image.fromarray(rgba).save(stream, "WEBP", quality=70 if values.size > MOST_SIDE**2 / 3 else 90, method=1)
    ramp = ", ".join("#{:02x}{:02x}{:02x}".format(*stop) for stop in colour_map(np.linspace(0, 1, 9), bytes=True))
    digits = int(np.clip(3 + np.log10(1 + max(map(abs, span)) / (span[1] - span[0])), 3, 15))
    low, high = (f"{end:,.0f}" if span[1] - span[0] > 100 else f"{end:.{digits}g}" for end in span)
    return {"data": base64.b64encode(stream.getvalue()).decode(), "low": low, "high": high, "ramp": ramp}


def _outlines(outlines: list[Any], view: View) -> dict[str, Any]:
    """An SVG path of the regions in view, largest first, and how many are left out."""
    window = view.window
    parts = shapely.clip_by_rect(outlines, window.left - 2, window.top - 2, window.right + 2, window.bottom + 2)
    parts = parts[~shapely.is_empty(parts)]
    rings, owner = shapely.get_rings(shapely.get_parts(parts), return_index=True)
    order = np.argsort(-shapely.length(rings))[:MOST_VERTICES]
    thinned = shapely.simplify(rings[order], view.step / 2, preserve_topology=False) if view.step > 1 else rings[order]
    drawn = thinned[np.cumsum(shapely.get_num_coordinates(thinned)) <= MOST_VERTICES]
    points, ring = shapely.get_coordinates(drawn, return_index=True)
    moves = np.where(np.diff(ring, prepend=-1), "M", " ")
    path = "".join(f"{move}{x:.7g},{y:.7g}" for move, (x, y) in zip(moves, points.tolist(), strict=True))
    return {"path": path, "partial": len(drawn) < len(owner)}
