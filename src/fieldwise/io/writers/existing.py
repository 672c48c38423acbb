"""What an existing file holds, and what wrote it. Each format's library loads only when it is met."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from fieldwise.core.quiet import ignoring
from fieldwise.io.readers.formats import XARRAY_LOCK

SOFTWARE_TAG = "TIFFTAG_SOFTWARE"


def signature(path: Path) -> str:
    """What the format's own field on software says."""
    ending = path.suffix.lower() if path.exists() else ""
    if ending in (".zarr", ".nc", ".nc4"):
        return cube_contents(path)[0]
    if ending in (".gpkg", ".fgb", ".geojson", ".json"):
        return str(((layer_info(path) or {}).get("layer_metadata") or {}).get("DESCRIPTION", ""))
    return _software(path) if ending in (".tif", ".tiff", ".cog", ".png") else ""


def _software(path: Path) -> str:
    """What wrote the whole of a TIFF or a PNG."""
    import rasterio

    from fieldwise.io.gdal import open_dataset

    # A sidecar may be left from an earlier file of this name.
    with rasterio.Env(GDAL_PAM_ENABLED=False), open_dataset(path) as dataset:
        # A stack's description accounts for its pages. Any other file has had pages added.
        added = dataset.subdatasets and "TIFFTAG_IMAGEDESCRIPTION" not in dataset.tags()
        return "" if added else str(dataset.tags().get(SOFTWARE_TAG, ""))


def cube_contents(path: Path) -> tuple[str, set[str]]:
    """What wrote a cube, and all that it holds beside coordinates: variables, groups and stray files."""
    import h5py
    import xarray as xr

    options: dict[str, Any] = {"decode_times": False, "decode_coords": "all"}
    source: Any = path.absolute()
    entries = {entry.name for entry in path.glob("[!.]*")} - {"zarr.json", "pam.aux.xml"}
    try:
        if path.is_dir():
            from zarr.storage import LocalStore

            source = LocalStore(source, read_only=True)
            options |= {"engine": "zarr", "consolidated": False}
        elif h5py.is_hdf5(source):
            with h5py.File(source) as file:
                entries = {name for name, entry in file.items() if isinstance(entry, h5py.Group)}
        with XARRAY_LOCK, xr.open_dataset(source, **options) as cube:
            return str(cube.attrs.get("source")), (entries - set(cube.coords)) | set(map(str, cube.data_vars))
    except (OSError, ValueError, KeyError):
        return "", entries


def layer_info(path: Path) -> dict[str, Any] | None:
    """That of the first layer, if the file can be read."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    from fieldwise.io.gdal import vector_path

    with suppress(DataLayerError, DataSourceError, IndexError), vector_path(path) as name, ignoring():
        return dict(pyogrio.read_info(name, 0))
    return None


def geopackage_tables(path: Path) -> set[str]:
    """Every table and view but the format's own: layers, rasters, saved styles, and whatever SQL has added."""
    import sqlite3

    if not path.is_file():
        return set()
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
    # Only a file that another program holds open has a log, and reading by one leaves a further file behind.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as db:
        return {name for (name,) in db.execute(query) if not name.startswith(("gpkg_", "rtree_", "sqlite_"))}
    return set()
