"""Sentinel-2 Level-1C and Level-2A products, as reflectance."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from rasterio import Affine
from rasterio.crs import CRS

from fieldwise.core.errors import InputError
from fieldwise.io.readers import products
from fieldwise.io.readers.damage import reporting_damage
from fieldwise.io.readers.joining import Joined
from fieldwise.io.readers.packages import Package
from fieldwise.io.readers.raster_file import RasterFile
from fieldwise.io.readers.scene import Request, Scene

# Each band's resolution, in the order in which the metadata numbers them.
METRES = {
    **{"B01": 60, "B02": 10, "B03": 10, "B04": 10, "B05": 20, "B06": 20, "B07": 20},
    **{"B08": 10, "B8A": 20, "B09": 60, "B10": 60, "B11": 20, "B12": 20},
}
RESOLUTIONS = ("10m", "20m", "60m")
# The bands at 60 m measure the atmosphere.
DEFAULT = ("10m", "20m")
COLOURS = {"B02": "blue", "B03": "green", "B04": "red"}
NODATA = 0


class Product:
    def __init__(self, package: Package) -> None:
        self._package = package
        root = package.xml(next(filter(products.SENTINEL_2_METADATA.fullmatch, package.names())))
        with reporting_damage(str(package), "Sentinel-2 product"):
            texts = [(element.tag.rpartition("}")[2], (element.text or "").strip(), element) for element in root.iter()]
            # Since processing baseline 04.00, reflectance is (number + offset) / quantification.
            self._offsets = {
                list(METRES)[int(element.attrib["band_id"])]: float(text)
                for tag, text, element in texts
                if tag in ("RADIO_ADD_OFFSET", "BOA_ADD_OFFSET")
            }
            units = (float(text) for tag, text, _ in texts if re.fullmatch("((L2A_)?BOA_)?QUANTIFICATION_VALUE", tag))
            self._scale = 1 / next(units, 10_000)
        listed = [text for tag, text, _ in texts if tag.startswith("IMAGE_FILE") and ".." not in text]
        # Level 2A repeats each band at the coarser resolutions.
        self.files = {
            match["band"]: f"{name}.jp2"
            for name in listed
            if (match := products.SENTINEL_2_BAND.fullmatch(name.rpartition("/")[2])) and match["band"] in METRES
            if int(match["metres"] or METRES[match["band"]]) == METRES[match["band"]]
        }

    def open(self, band: str, request: Request, stack: ExitStack, address: str | None = None) -> Scene:
        """The band's finest file, or the one at this address."""
        request = replace(request, variable=None, nodata=NODATA if request.nodata is None else request.nodata)
        scaling = self._scale, self._scale * self._offsets.get(band, 0)
        scene = RasterFile(address or self._package.address(self.files[band]), request, stack, scaling)
        scene.header = replace(
            scene.header,
            band_names=(band,),
            band_units=("reflectance",),
            band_colours=(COLOURS.get(band, "undefined"),),
            files=(str(self._package), *scene.header.files),
            **({} if address else self._grid(band)),
        )
        return scene

    def _grid(self, band: str) -> dict[str, Any]:
        """The tile's metadata places it, whatever its files say."""
        if not self._package.has(name := f"{self.files[band].partition('/IMG_DATA')[0]}/MTD_TL.xml"):
            return {}
        with reporting_damage(str(self._package), "Sentinel-2 product"):
            (geocoding,) = self._package.xml(name).iter("Tile_Geocoding")
            (place,) = geocoding.iterfind(f"Geoposition[@resolution='{METRES[band]}']")
            x, y, across, down = (float(place.findtext(tag, "")) for tag in ("ULX", "ULY", "XDIM", "YDIM"))
            crs = CRS.from_string(geocoding.findtext("HORIZONTAL_CS_CODE"))
        return {"crs": crs, "transform": Affine(across, 0, x, 0, down, y)}


def open_sentinel_2(path: str, request: Request, stack: ExitStack) -> Scene:
    """`variable` names bands or resolutions."""
    package = products.sentinel_2(path)
    assert package
    product = Product(package)
    held = [band for band in METRES if band in product.files]
    if not held:
        raise InputError(f"{path} lists no band files: give a Sentinel-2 product in the format used since 2016.")
    choices = {name: [band for band in held if f"{METRES[band]}m" == name] for name in RESOLUTIONS}
    choices |= {name: [band] for band in held for name in (band.lower(), band.lower().replace("b0", "b"))}
    if not all(choices.get(word.lower()) for word in request.variables):
        raise request.unknown_variable(path, [*RESOLUTIONS, *held])
    bands = list(dict.fromkeys(band for word in request.variables for band in choices[word.lower()]))
    bands = bands or [band for band in held if f"{METRES[band]}m" in DEFAULT] or held
    return Joined.on_one_grid([product.open(band, request, stack) for band in bands], bands)


def open_band(path: str, request: Request, stack: ExitStack) -> Scene:
    """One file of an unpacked product."""
    package, match = products.sentinel_2_band(path), products.SENTINEL_2_BAND.fullmatch(Path(path).name)
    assert package and match
    return Product(package).open(match["band"], request, stack, path)
