"""What a product's names and tags declare about its pixels."""

import re

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Units
from fieldwise.noise.description import Noise

POLARISATION = re.compile(r"\b(vv|vh|hh|hv)\b")
BACKSCATTER = re.compile(r"\b(sigma|gamma|beta) ?(0|nought|naught)\b")
DERIVED = re.compile(r"\b(phase|coh|coherence|ifg|angle|ratio|mask)\b")
ROW_NAMES = ("y", "lat", "latitude", "row", "line", "azimuth", "northing")
COLUMN_NAMES = ("x", "lon", "longitude", "col", "column", "pixel", "range", "easting")


def declared_noise(header: Header, stored_dtype: str) -> Noise:
    """The kind and units, where the header leaves no doubt of them."""
    if header.complex:
        return Noise(units="intensity", looks=1)
    description = header.tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
    # Converted copies often keep the description, so it counts only on the original's data type.
    if description.startswith("Sentinel-1") and "GRD" in description and stored_dtype == "uint16":
        return Noise(units="amplitude")
    labels = (f"{name} {units}" for name, units in zip(header.band_names, header.band_units, strict=True))
    words = (re.sub(r"[\W_]+", " ", label).lower() for label in labels)
    radar = [label for label in words if POLARISATION.search(label) or BACKSCATTER.search(label)]
    if any(re.match(r"[iq] ", label) for label in radar):
        raise InputError(
            "The bands are the real and imaginary parts of radar samples: give their intensity, or a complex band."
        )
    return agreed([Noise(kind="speckle", units=_units(label)) for label in radar if not DERIVED.search(label)])


def agreed(declared: list[Noise]) -> Noise:
    """What the bands of one scene declare together."""
    with_units = [noise for noise in declared if noise.units]
    if len(units := sorted({str(noise.units) for noise in with_units})) > 1:
        raise InputError(
            f"The bands are labelled as {' and '.join(units)}: convert them to one, or give them one at a time."
        )
    if with_units:
        return with_units[0] if all(noise == with_units[0] for noise in declared) else Noise(units=with_units[0].units)
    return next((noise for noise in declared if noise.kind), Noise())


def class_map(path: str, sign: str) -> InputError:
    return InputError(
        f"{path} has {sign}, so its pixels are class numbers, not measurements: give the image it was made from."
    )


def _units(label: str) -> Units | None:
    if re.search(r"\b(db|decibels?)\b", label):
        return "db"
    if "amplitude" in label:
        return "amplitude"
    return "intensity" if BACKSCATTER.search(label) or re.search(r"\b(intensity|power)\b", label) else None


# Tags that describe the stored numbers or their container, and so do not hold for a result.
_STALE = re.compile(
    r"STATISTICS_|NETCDF_|EXIF_|Band_\d|TIFFTAG_(MIN|MAX)SAMPLE|OVR_|NODATA_VALUES$|(?!NC_GLOBAL#|.*#calendar).*#"
    r"|(_FillValue|_Unsigned|missing_value|nodata|nodatavals|scale_factor|add_offset|scales|offsets|grid_mapping"
    r"|coordinates|(valid|actual)_(range|min|max))$",
)


def still_holds(tag: str) -> bool:
    return not _STALE.match(tag)
