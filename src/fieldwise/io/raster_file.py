"""One raster file, opened through GDAL and read as physical values."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from fieldwise.errors import InputError, InputNotFoundError, ReadError
from fieldwise.io import labels, values
from fieldwise.results import Array, Header
from fieldwise.tiling.window import Window

# GDAL's block cache holds a row of tiles of a wide scene that is stored in strips. Its default is 5% of all memory.
CACHE_BYTES = 192 * 2**20
# Left to itself, libjpeg paints the lost part of a truncated file grey.
READ_OPTIONS = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}


def open_dataset(path: str | Path, mode: str = "r", **profile: Any) -> Any:
    """`rasterio.open`, without its warning about plain pictures."""
    with warnings.catch_warnings(category=NotGeoreferencedWarning, action="ignore"):
        return rasterio.open(path, mode, **profile)


def gdal_reason(error: BaseException) -> str:
    """The first thing that went wrong, on one line."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")


class RasterFile:
    """The data bands of a file. Threads share one handle, under a lock, and so share its cached blocks."""

    def __init__(self, path: str, variable: str | None = None, nodata: float | None = None) -> None:
        self.path, self._variable, self._nodata = path, variable, nodata
        self._lock = threading.Lock()
        with self._reading():
            self._dataset = dataset = _open_variable(path, variable)
            try:
                roles = dict(zip(dataset.indexes, dataset.colorinterp, strict=True))
                self._alphas = [band for band, role in roles.items() if role == ColorInterp.alpha and len(roles) > 1]
                self._bands = [band for band in roles if band not in self._alphas]
                self.shape = (len(self._bands), dataset.height, dataset.width)
                values.check_size(self.shape, path)
                _refuse_truncated(dataset, path)
                self._greys = {
                    band: _grey_palette(dataset, band, path) for band in roles if roles[band] == ColorInterp.palette
                }
                _refuse_categories(dataset, path)
            except BaseException:
                dataset.close()
                raise
            self._scaling = list(zip(dataset.scales, dataset.offsets, strict=True))
            self._masks = dataset.mask_flag_enums
            stored = np.result_type(*(name.replace("complex_int16", "complex64") for name in dataset.dtypes))
            scaled = set(self._scaling) != {(1, 0)}
            self.dtype = values.working_dtype(stored, scaled=scaled)
            picture = not scaled and (stored == np.uint8 or dataset.driver == "PNG")
            self.header = _header(dataset, self._bands, stored, picture)
            self.declared = labels.declared_noise(self.header, stored.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return RasterFile, (self.path, self._variable, self._nodata)

    def close(self) -> None:
        with self._lock:
            self._dataset.close()

    def read(self, window: Window) -> Array:
        span = (window.top, window.bottom), (window.left, window.right)
        out = np.empty((len(self._bands), *window.shape), self.dtype)
        with self._lock, self._reading():
            # Bands stored pixel by pixel are decoded together, so they are read together where their types allow.
            together = len(set(self._dataset.dtypes)) == 1
            stored = (
                self._dataset.read(self._bands, window=span)
                if together
                else [self._dataset.read(band, window=span) for band in self._bands]
            )
            for band, numbers, result in zip(self._bands, stored, out, strict=True):
                levels = self._greys[band].take(numbers, mode="clip") if band in self._greys else numbers
                result[:] = values.physical(levels, self.dtype, *self._scaling[band - 1])
                result[self._missing(band, numbers, span)] = np.nan
            for band in self._alphas:
                out[:, self._dataset.read(band, window=span) == 0] = np.nan
        return out

    def _missing(self, band: int, stored: Array, span: Any) -> Array:
        flags = self._masks[band - 1]
        nodata = self._dataset.nodatavals[band - 1] if self._nodata is None else self._nodata
        missing = np.zeros(stored.shape, bool) if nodata is None else values.equals(stored, nodata)
        # GDAL's own nodata mask would look at only the real part of a complex pixel.
        if MaskFlags.all_valid not in flags and flags != [MaskFlags.nodata]:
            missing |= self._dataset.read_masks(band, window=span) == 0
        return missing

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(**READ_OPTIONS):
                yield
        except RasterioError as error:
            if not Path(self.path).exists() and not re.match(r"/vsi|\w\w+:", self.path):
                raise InputNotFoundError(f"{self.path} does not exist: check the name and the folder.") from None
            reason = gdal_reason(error)
            raise ReadError(f"Cannot read {self.path} ({reason}): check that it is a whole raster file.") from error


def _open_variable(path: str, variable: str | None) -> Any:
    """The file itself or, for a container such as NetCDF, one of its variables."""
    if Path(path).is_dir() and not path.rstrip("/").endswith((".zarr", ".SAFE")):
        raise InputError(f"{path} is a folder: name the raster files in it.")
    dataset = open_dataset(path)
    if dataset.count and variable in (None, dataset.tags(1).get("NETCDF_VARNAME")):
        return dataset
    with dataset:
        # GDAL's own names, since rasterio's drop the quotes that a path with a colon needs.
        addresses = [address for key, address in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
        names = {address.rsplit(":", 1)[-1].strip('"/'): address for address in addresses}
        own = [dataset.tags(1).get("NETCDF_VARNAME")] if dataset.count else []
    images = [name for name in names if not name.endswith(("_bnds", "_bounds"))]
    if variable is None and len(images) == 1:
        variable = images[0]
    if variable in names:
        return open_dataset(names[variable])
    if choices := ", ".join(filter(None, images + own)):
        problem = "holds several variables" if variable is None else f"has no variable {variable!r}"
        raise InputError(f"{path} {problem}: set variable (--variable) to one of {choices}.")
    raise InputError(
        f"{path} holds no {'variables to choose from' if variable else 'raster'}: check the file and options."
    )


def _refuse_truncated(dataset: Any, path: str) -> None:
    """GDAL reads zeros past the end of these two uncompressed formats, and says nothing."""
    file, envi = Path(dataset.files[0] if dataset.files else path), dataset.tags(ns="ENVI")
    if dataset.driver not in ("ENVI", "netCDF") or not file.is_file():
        return
    with file.open("rb") as stream:
        classic_netcdf = stream.read(3) == b"CDF"
    if classic_netcdf or (dataset.driver == "ENVI" and envi.get("file_compression", "0") == "0"):
        pixel_bytes = sum(np.dtype(name).itemsize for name in dataset.dtypes)
        if file.stat().st_size < int(envi.get("header_offset", 0)) + dataset.height * dataset.width * pixel_bytes:
            raise ReadError(f"{path} is shorter than its header declares: copy or download it again.")


def _class_map(path: str, sign: str) -> InputError:
    return InputError(
        f"{path} has {sign}, so its pixels are class numbers, not measurements: give the image it was made from."
    )


def _grey_palette(dataset: Any, band: int, path: str) -> Array:
    """The grey level of each index, NaN where it is transparent."""
    red, green, blue, alpha = np.array(list(dataset.colormap(band).values()), np.float32).T
    if np.any(((red != green) | (green != blue)) & (alpha > 0)):
        raise _class_map(path, "a colour palette")
    return np.where(alpha > 0, red, np.nan)


def _refuse_categories(dataset: Any, path: str) -> None:
    if not any("int" in name for name in dataset.dtypes):
        return
    # rasterio does not expose category names, but a virtual copy spells them out, whatever the format.
    with rasterio.MemoryFile(ext=".vrt") as virtual:
        rasterio.shutil.copy(dataset, virtual.name, driver="VRT")
        if b"<CategoryNames>" in virtual.read() or "flag_meanings" in dataset.tags(1):
            raise _class_map(path, "category names")


def _header(dataset: Any, bands: list[int], stored: np.dtype[Any], picture: bool) -> Header:
    points, points_crs = dataset.gcps
    gridded = not dataset.transform.is_identity
    band_tags = [dataset.tags(band) for band in bands]
    return Header(
        crs=dataset.crs if gridded or not points else points_crs,
        transform=dataset.transform if gridded else None,
        gcps=() if gridded else tuple(points),
        rpcs=dataset.rpcs,
        band_names=tuple(
            dataset.descriptions[band - 1] or _variable_name(tags) for band, tags in zip(bands, band_tags, strict=True)
        ),
        band_units=tuple(dataset.units[band - 1] for band in bands),
        band_colours=tuple(dataset.colorinterp[band - 1].name for band in bands),
        band_tags=tuple({tag: text for tag, text in tags.items() if labels.still_holds(tag)} for tags in band_tags),
        tags={tag: text for tag, text in dataset.tags().items() if labels.still_holds(tag)},
        complex=stored.kind == "c",
        picture_dtype=stored.name if picture else None,
        files=tuple(_files(dataset)),
    )


def _variable_name(tags: dict[str, str]) -> str | None:
    """A NetCDF band's variable and its place along any further dimensions."""
    places = [
        f"{tag.removeprefix('NETCDF_DIM_')}={text}" for tag, text in tags.items() if tag.startswith("NETCDF_DIM_")
    ]
    return " ".join([tags.get("NETCDF_VARNAME", ""), *places]).strip() or None


def _files(dataset: Any) -> Iterator[str]:
    """Every file behind a dataset, through any depth of virtual ones."""
    seen, waiting = set(dataset.files[:1]), list(dataset.files)
    while waiting:
        name = waiting.pop(0)
        yield str(Path(name).absolute())
        if name.lower().endswith(".vrt") and name not in seen:
            seen.add(name)
            with open_dataset(name) as inner:
                waiting += inner.files
