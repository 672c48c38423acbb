"""Annotations as QuPath exports them: GeoJSON in the image's pixels, with the class nested in the properties."""

import json
from typing import Any

import numpy as np
import shapely

from fieldwise.io.labels.features import PIXELS, Features

# It marks where to work, and QuPath's own classifiers do not learn it.
REGION = "Region*"


def is_qupath(features: list[Any]) -> bool:
    return any(_kind(feature) or _colour(feature) for feature in features)


def read_qupath(features: list[Any]) -> Features:
    """Cells and other detections lie within annotations, and so count only where no annotation has a class."""
    if any(_kind(feature) == "annotation" and _name(feature) for feature in features):
        features = [feature for feature in features if _kind(feature) in ("annotation", None)]
    shapes = shapely.from_geojson([json.dumps(feature["geometry"]) for feature in features])
    columns = {"classification": _name, "colour": _colour, "name": lambda feature: _properties(feature).get("name")}
    return Features(shapes, PIXELS, {key: np.array(list(map(get, features)), object) for key, get in columns.items()})


def _properties(feature: Any) -> dict[str, Any]:
    return found if isinstance(found := feature.get("properties"), dict) else {}


def _kind(feature: Any) -> str | None:
    """Before version 0.4, the key had an underscore."""
    kind = _properties(feature).get("objectType", _properties(feature).get("object_type"))
    return kind if kind in ("annotation", "detection", "cell", "tile") else None


def _name(feature: Any) -> str | None:
    """A derived class lists its parts, which QuPath shows with colons between."""
    found = _properties(feature).get("classification") or {}
    name = found if isinstance(found, str) else found.get("name") or ": ".join(found.get("names", ()))
    return None if name == REGION else name


def _colour(feature: Any) -> str | None:
    match _properties(feature).get("classification"):
        case {"color": [int(red), int(green), int(blue)]}:
            return f"#{red:02x}{green:02x}{blue:02x}"
        case {"colorRGB": int(packed)}:
            return f"#{packed & 0xFFFFFF:06x}"
    return None
