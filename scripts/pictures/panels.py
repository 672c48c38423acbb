"""What the manual's pictures share."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

Panel = Callable[[Axes], object]
Drawing = Callable[[np.random.Generator], Figure | Image.Image]
PICTURES: dict[str, Drawing] = {}
INCHES, OUTLINE = 11, "#ffb000"


def picture(drawing: Drawing) -> Drawing:
    """Lists a function as that which draws the picture of its name."""
    PICTURES[drawing.__name__.replace("_", "-")] = drawing
    return drawing


def row(panels: dict[str, Panel]) -> Figure:
    size = INCHES, INCHES / len(panels) + 0.4
    figure, places = pyplot.subplots(1, len(panels), figsize=size, layout="compressed")
    for axes, (title, draw) in zip(places, panels.items(), strict=True):
        draw(axes)
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def image(values: np.ndarray, span=(None, None), colours="gray", *, outlines=(), unit: str | None = None) -> Panel:
    """`(row, col)` values or `(3, row, col)` grey levels, under shapely polygons in pixels."""

    def draw(axes: Axes) -> None:
        shown = np.moveaxis(values, 0, -1).clip(0, 255).astype(np.uint8) if values.ndim == 3 else values
        drawn = axes.imshow(shown, colours, vmin=span[0], vmax=span[1], extent=(0, shown.shape[1], len(shown), 0))
        for outline in outlines:
            for part in getattr(outline, "geoms", [outline]):
                axes.plot(*part.exterior.xy, color=OUTLINE, linewidth=0.9, scalex=False, scaley=False)
        if unit is not None:
            axes.figure.colorbar(drawn, label=unit)

    return draw


def backscatter(intensity: np.ndarray, **style: object) -> Panel:
    return image(10 * np.log10(intensity), (-25, -2), **style)


def screenshot(page: Path, height: int) -> Image.Image:
    options = "--headless", "--no-sandbox", "--hide-scrollbars", f"--window-size=1100,{height}", "--screenshot=page.png"
    subprocess.run(["chromium", *options, page.resolve().as_uri()], check=True, capture_output=True)
    return Image.open("page.png").convert("RGB")
