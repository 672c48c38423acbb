"""Which paths are satellite products, by the names that their makers give to files."""

import re
from pathlib import Path

from fieldwise.core.names import file_name
from fieldwise.io.readers.packages import Package, find_package
from fieldwise.io.readers.paths import is_local

SENTINEL_2_METADATA = re.compile(r"MTD_MSIL(1C|2A)\.xml")
SENTINEL_2_BAND = re.compile(r"(?:L2A_)?T\d\d[A-Z]{3}_\d{8}T\d{6}_(?P<band>B\d[\dA])(?:_(?P<metres>\d0)m)?(?:\.jp2)?")
MANIFEST = re.compile(r"manifest\.safe")
# Any file of a terrain-corrected (RTC) product of OPERA or of ASF's HyP3.
RTC_FILE = re.compile(
    r"(?P<product>OPERA_L2_RTC-S1_T\d+-\d+-\w\w\d_\d{8}T\d{6}Z_\d{8}T\d{6}Z_S1\w_\d+_v\d+\.\d+"
    r"|S1\w_\w\w_\d{8}T\d{6}_\w{3}_RTC\d+_\w_(?P<radiometry>[gs])(?P<scale>[pad])\w{4}_[0-9A-F]{4})"
    r"(?:_(?P<polarisation>[VH]{2})\.tif|(?P<ancillary>_(?:mask|ls_map|inc_map|dem|area|rgb|BROWSE\S*))?\.\w+)"
)


def sentinel_2(path: str) -> Package | None:
    return _product(path, SENTINEL_2_METADATA)


def sentinel_1(path: str) -> Package | None:
    """Other missions' products have a manifest too."""
    package = _product(path, MANIFEST)
    return package if package and not sentinel_2(str(package.path)) else None


def rtc(path: str) -> Package | None:
    """A folder or zip that holds one product, and no other raster."""
    if package := find_package(path, RTC_FILE):
        found = [RTC_FILE.fullmatch(name) for name in package.names() if name.lower().endswith((".tif", ".tiff"))]
        if all(found) and len({match["product"] for match in found if match}) == 1:
            return package
    return None


def matrix(path: str) -> Path | None:
    """The first element's file, in a folder of PolSARpro or in the one beside SNAP's .dim."""
    folder = Path(path).with_suffix(".data") if path.endswith(".dim") else Path(path)
    files = (folder / f"{letter}11{ending}" for letter in "TC" for ending in (".bin", ".img", ".tif"))
    return next((file.absolute() for file in files if is_local(str(file))), None)


def is_product(path: str) -> bool:
    return bool(sentinel_2(path) or sentinel_1(path) or rtc(path) or matrix(path))


def sentinel_2_band(path: str) -> Package | None:
    """The product that a band's file lies in, as GRANULE/tile/IMG_DATA/band.jp2 or one folder deeper."""
    if not (SENTINEL_2_BAND.fullmatch(file_name(path).name) and is_local(path)):
        return None
    return next(filter(None, (sentinel_2(str(folder)) for folder in Path(path).absolute().parents[3:5])), None)


def rtc_backscatter(path: str) -> re.Match[str] | None:
    match = RTC_FILE.fullmatch(file_name(path).name)
    return match if match and match["polarisation"] else None


def without_ancillary(paths: list[str]) -> list[str]:
    """Leave out the masks, angles and previews that come with a product's backscatter."""
    products = {match["product"] for match in map(rtc_backscatter, paths) if match}
    matches = (RTC_FILE.fullmatch(file_name(path).name) for path in paths)
    return [
        path
        for path, match in zip(paths, matches, strict=True)
        if not match or match["polarisation"] or match["product"] not in products
    ]


def _product(path: str, marker: re.Pattern[str]) -> Package | None:
    """A product may also be named by its metadata file."""
    return find_package(
        str(Path(path).parent) if marker.fullmatch(Path(path).name) and is_local(path) else path, marker
    )
