"""What a product's names and tags declare about its pixels."""

import re

from fieldwise.results import Header, Noise, Units

POLARISATION = re.compile(r"\b(vv|vh|hh|hv)\b")
BACKSCATTER = re.compile(r"\b(sigma|gamma|beta) ?(0|nought|naught)\b")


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
    units = {_units(label) for label in words if POLARISATION.search(label) or BACKSCATTER.search(label)}
    if not units:
        return Noise()
    return Noise(kind="speckle", units=units.pop() if len(units) == 1 else None)


def _units(label: str) -> Units | None:
    if re.search(r"\b(db|decibels?)\b", label):
        return "db"
    if "amplitude" in label:
        return "amplitude"
    return "intensity" if BACKSCATTER.search(label) or re.search(r"\b(intensity|power)\b", label) else None


# Tags that describe the stored numbers or their container, and so do not hold for a result.
_STALE = re.compile(
    r"STATISTICS_|NETCDF_|EXIF_|Band_\d|TIFFTAG_(MIN|MAX)SAMPLE|OVR_|.*#"
    r"|(_FillValue|_Unsigned|missing_value|nodata|nodatavals|scale_factor|add_offset|scales|offsets|grid_mapping"
    r"|coordinates|(valid|actual)_(range|min|max))$",
)


def still_holds(tag: str) -> bool:
    return not _STALE.match(tag)
