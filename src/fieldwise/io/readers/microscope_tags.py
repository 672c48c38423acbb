"""The calibration and the channels' names in ImageJ's and OME's metadata."""

from typing import Any
from xml.etree import ElementTree

import numpy as np

from fieldwise.core.header import Microscopy

# In micrometres. ImageJ escapes the micro sign, and OME has both it and the Greek letter.
LENGTHS = {
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"), 1.0),
    **{"pm": 1e-6, "\u00e5": 1e-4, "\\u00c5": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6},
}
# In seconds.
TIMES = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "\u00b5s": 1e-6, "min": 60.0, "h": 3600.0, "hr": 3600.0}
# ImageJ's code for a straight line, by which it also stores signed 16-bit values.
STRAIGHT_LINE = 0


def read_tags(file: Any, image: int) -> tuple[Microscopy, list[str], tuple[float, float]]:
    """The calibration, the channels' names, and the scale and offset of the values."""
    if file.series[image].kind == "ome":
        pixels = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")[image]
        x, y, z = (
            _measure(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"), LENGTHS)
            for axis in "XYZ"
        )
        interval = _measure(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"), TIMES)
        names = [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
        return Microscopy(True, (y or x, x) if x else None, z, interval), _usable(names), (1, 0)
    tags = file.imagej_metadata or {}
    unit, page = tags.get("unit"), file.pages.first
    x, y = (
        _measure(1 / count if count else None, tags.get(key, unit), LENGTHS)
        for count, key in zip(page.resolution, ("unit", "yunit"), strict=True)
    )
    z = _measure(tags.get("spacing"), tags.get("zunit", unit), LENGTHS)
    interval = _measure(tags.get("finterval"), tags.get("tunit", "s"), TIMES)
    luts = tags.get("LUTs", [] if page.colormap is None else [(page.colormap[:, :256] >> 8).astype(np.uint8)])
    labels, channels = np.ravel(tags.get("Labels", [])).tolist(), tags.get("channels", 1)
    # Each plane has a label. They name the channels if every slice and frame repeats them.
    names = labels[:channels] if labels == labels[:channels] * (len(labels) // channels) else []
    scaling = (tags.get("c1", 1), tags.get("c0", 0)) if tags.get("cf") == STRAIGHT_LINE else (1, 0)
    tables = tuple(np.reshape(luts, (-1, 3, 256)))
    return Microscopy(False, (y or x, x) if x else None, z, interval, tables), _usable(names), scaling


def _measure(number: Any, unit: Any, units: dict[str, float]) -> float | None:
    value = abs(float(number or 0)) * units.get(str(unit).lower(), 0)
    return value if 0 < value < np.inf else None


def _usable(names: list[str]) -> list[str]:
    """A label's further lines are notes."""
    names = [name.partition("\n")[0] for name in names]
    return names if all(names) and len(set(names)) == len(names) else []
