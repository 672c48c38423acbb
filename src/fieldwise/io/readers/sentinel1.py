"""Sentinel-1 GRD and SLC products, as a SAFE folder or its zip."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from xml.etree import ElementTree

from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from fieldwise.core.errors import InputError
from fieldwise.io.readers import declarations, products
from fieldwise.io.readers.damage import reporting_damage
from fieldwise.io.readers.joining import Joined
from fieldwise.io.readers.packages import Package
from fieldwise.io.readers.raster_file import RasterFile
from fieldwise.io.readers.scene import Request, Scene

MEASUREMENT = re.compile(r"(?:\./)?measurement/(s1\w-(\w+)-(grd|slc)-([vh]{2})-[\w-]+)\.tiff")


@dataclass(frozen=True)
class Measurement:
    """One swath in one polarisation. A file that is asked for and absent is refused."""

    package: Package
    stem: str
    swath: str
    """Such as IW for a GRD product, and IW2 for an SLC."""
    product_type: str
    """GRD or SLC."""
    polarisation: str

    def annotation(self) -> ElementTree.Element:
        """Timing, orbit and geolocation grid."""
        return self.package.xml(f"annotation/{self.stem}.xml")

    def calibration(self) -> ElementTree.Element:
        return self.package.xml(f"annotation/calibration/calibration-{self.stem}.xml")

    def noise(self) -> ElementTree.Element:
        return self.package.xml(f"annotation/calibration/noise-{self.stem}.xml")

    def open(self, request: Request, stack: ExitStack) -> Scene:
        """The digital numbers, placed by the geolocation grid. It is closed with the `stack`."""
        address = self.package.address(f"measurement/{self.stem}.tiff")
        scene = RasterFile(address, replace(request, variable=None), stack)
        with reporting_damage(str(self.package), "Sentinel-1 product"):
            tags = ("line", "pixel", "longitude", "latitude", "height")
            points = tuple(
                GroundControlPoint(*(float(point.findtext(tag, "")) for tag in tags), id=str(number))
                for number, point in enumerate(self.annotation().iter("geolocationGridPoint"), 1)
            )
        scene.header = replace(
            scene.header,
            crs=CRS.from_epsg(4326),
            transform=None,
            gcps=points,
            band_names=(self.polarisation,),
            band_units=("amplitude" if self.product_type == "GRD" else "intensity",),
            files=(str(self.package), *scene.header.files),
        )
        scene.declared = declarations.declared_noise(scene.header, "")
        return scene


def measurements(path: str) -> list[Measurement]:
    """All that a product's manifest lists, by swath, with VV or HH before the cross-polarisation."""
    package = products.sentinel_1(path)
    places = package.xml("manifest.safe").iterfind(".//{*}fileLocation") if package else ()
    matches = [match for place in places if (match := MEASUREMENT.fullmatch(place.get("href", "")))]
    if not (package and matches):
        raise InputError(f"{path} is not a Sentinel-1 GRD or SLC product: give its zip or its .SAFE folder.")
    found = [Measurement(package, match[1], *map(str.upper, match.groups()[1:])) for match in matches]
    # Wave mode has many small images in each swath, told apart by their numbers.
    found = [replace(one, swath=f"{one.swath}-{one.stem[-3:]}") if one.swath[:2] == "WV" else one for one in found]
    return sorted(found, key=lambda one: (one.swath, len(set(one.polarisation)), one.polarisation))


def chosen(path: str, request: Request) -> list[Measurement]:
    """Those of one swath. `variable` names it, or polarisations, or both."""
    every, words = measurements(path), [word.upper() for word in request.variables]
    swaths, polarisations = (
        list(dict.fromkeys(getattr(one, key) for one in every)) for key in ("swath", "polarisation")
    )
    if not set(words) <= {*swaths, *polarisations}:
        raise request.unknown_variable(path, swaths * (len(swaths) > 1) + polarisations)
    if len(swath := [word for word in words if word in swaths] or swaths) > 1:
        raise replace(request, variable=None).unknown_variable(path, swaths, "swaths")
    wanted = [word for word in words if word in polarisations] or polarisations
    return [one for name in wanted for one in every if (one.swath, one.polarisation) == (swath[0], name)]


def open_sentinel_1(path: str, request: Request, stack: ExitStack) -> Scene:
    bands = chosen(path, request)
    # The polarisations of a swath share their pixels, so the first one's geolocation grid serves for all.
    scenes = [one.open(request, stack) for one in bands]
    for scene in scenes:
        scene.header = replace(scene.header, gcps=scenes[0].header.gcps)
    return Joined.on_one_grid(scenes, [one.stem for one in bands])
