"""What the public functions return. The results that several layers share are gathered here."""

from fieldwise.results.header import VARIABLES, Axis, ClassEntry, Header
from fieldwise.results.noise import MOST_LOOKS, RANGES, CoarseMap, Noise
from fieldwise.results.restoration import Preview, Restoration
from fieldwise.results.segmentation import RegionBatch, RegionSummary, Segmentation
from fieldwise.results.types import Array, Contour, Kind, Law, Method, PathLike, PerAxis, PerBand, Seed, Units

__all__ = [
    "MOST_LOOKS",
    "RANGES",
    "VARIABLES",
    "Array",
    "Axis",
    "ClassEntry",
    "CoarseMap",
    "Contour",
    "Header",
    "Kind",
    "Law",
    "Method",
    "Noise",
    "PathLike",
    "PerAxis",
    "PerBand",
    "Preview",
    "RegionBatch",
    "RegionSummary",
    "Restoration",
    "Seed",
    "Segmentation",
    "Units",
]
