"""The files that go with a file."""

import glob
from contextlib import suppress
from pathlib import Path

from fieldwise.io.readers.paths import SHAPEFILE_PARTS

SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx", ".qpj")
# GDAL, SQLite and ArcGIS trust these over a file's own content. They follow its whole name, in either case.
SIDECARS = (
    *(".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".msk.aux.xml", ".vat.dbf", ".vat.cpg"),
    *("-wal", "-shm", "-journal"),
)
# These place a raster that has no georeferencing of its own. They are named without its ending, so may be another's.
PLACEMENTS = (".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".wld", ".rpb", "_rpc.txt")
PLACED = (".tif", ".tiff", ".cog", ".png")


def parts(path: Path) -> list[Path]:
    """The other files that hold a Shapefile's data."""
    return [path.with_suffix(ending) for ending in SHAPEFILE_PARTS if path.suffix == ".shp"]


def stale(path: Path) -> list[Path]:
    """The files that describe what is now at this path, and would be applied to whatever replaces it."""
    names = [path.name + spelling for ending in SIDECARS for spelling in (ending, ending.upper())]
    if path.suffix == ".shp":
        names += [path.stem + ending for ending in SHAPEFILE_INDEXES]
    found = [file for file in map(path.with_name, names) if file.is_file()]
    return [*found, *_erdas_overviews(path), *_placements(path)] if path.suffix.lower() in PLACED else found


def _erdas_overviews(path: Path) -> list[Path]:
    """NAME.aux says which raster it belongs to, and may keep its pixels in NAME.rrd."""
    from fieldwise.io.gdal import open_dataset

    for aux in filter(Path.is_file, map(path.with_suffix, (".aux", ".AUX"))):
        with suppress(OSError), open_dataset(aux.absolute()) as dataset:
            owner = dataset.tags(ns="HFA").get("HFA_DEPENDENT_FILE")
            # GDAL also applies one whose owner has been renamed.
            if owner and (owner.lower() == path.name.lower() or not path.with_name(owner).exists()):
                return [aux, *filter(Path.is_file, [aux.with_suffix(".rrd")])]
    return []


def _placements(path: Path) -> list[Path]:
    """The world files and RPCs of a raster that exists, unless another file of its name may own them."""
    namesakes = list(path.parent.glob(f"{glob.escape(path.stem)}[._]*")) if path.exists() else []
    found = [other for other in namesakes if other.name.removeprefix(path.stem).lower() in PLACEMENTS]
    # GDAL reads too many formats to tell a raster by its ending, but these endings are no raster's.
    rasters = {one for one in namesakes if one.stem == path.stem and one.suffix.lower() not in (".prj", ".aux", ".qml")}
    return [] if rasters - {path, *found} else found
