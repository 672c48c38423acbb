"""Range-Doppler geometry: the line and pixel of a GRD image at which a place on the ground is seen."""

from xml.etree.ElementTree import Element

import numpy as np
from numpy.polynomial import polynomial

from fieldwise.core.interpolation import bilinear
from fieldwise.core.types import Array

# WGS 84.
EQUATORIAL_RADIUS, ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3
LIGHT_SPEED = 299792458.0
# Over the few minutes of a product's state vectors, this follows the orbit to millimetres.
ORBIT_DEGREE = 6
# Each step of Newton's method triples the digits.
NEWTON_STEPS = 3
# The ground-range polynomials fold back far outside the swath, so they are followed for only this many metres.
RANGE_MARGIN = 8000.0


def numbers(parent: Element, path: str) -> Array:
    """The numbers in all the elements at a path."""
    return np.array(" ".join(element.text or "" for element in parent.iterfind(path)).split(), float)


class Geometry:
    """Times are in seconds from the first line. Whole lines and pixels are centres."""

    def __init__(self, annotation: Element) -> None:
        self.start = np.datetime64(annotation.findtext(".//productFirstLineUtcTime", ""), "us")

        def seconds(path: str) -> Array:
            times = np.array([element.text for element in annotation.iterfind(path)], "M8[us]")
            return np.asarray((times - self.start) / np.timedelta64(1, "s"))

        (self._interval,), (self.spacing,) = (
            numbers(annotation, f".//imageInformation/{name}") for name in ("azimuthTimeInterval", "rangePixelSpacing")
        )
        positions = np.stack([numbers(annotation, f".//orbit/position/{axis}") for axis in "xyz"], axis=1)
        self._orbit = polynomial.polyfit(seconds(".//orbit/time"), positions, min(ORBIT_DEGREE, len(positions) - 1))

        conversion = ".//coordinateConversionList/coordinateConversion"
        self._times, self._origins = seconds(f"{conversion}/azimuthTime"), numbers(annotation, f"{conversion}/sr0")
        self._to_ground = numbers(annotation, f"{conversion}/srgrCoefficients").reshape(len(self._times), -1)

        lines, pixels, delays, self.lon, self.lat, self._heights = (
            numbers(annotation, f".//geolocationGridPoint/{name}").reshape(-1, _columns(annotation))
            for name in ("line", "pixel", "slantRangeTime", "longitude", "latitude", "height")
        )
        self._lines, self._pixels = lines[:, 0], pixels[0]
        ranges = delays.ravel() * LIGHT_SPEED / 2
        self._ranges = ranges.min() - RANGE_MARGIN, ranges.max() + RANGE_MARGIN
        # The satellite moves while an echo returns, so zero Doppler drifts from a line's own time across the swath.
        late = seconds(".//geolocationGridPoint/azimuthTime") - lines.ravel() * self._interval
        self._bistatic = polynomial.polyfit(ranges, late, 1)

    def locate(self, lon: Array, lat: Array, height: Array | float) -> Array:
        """The line, the pixel and the incidence in radians, for heights above the ellipsoid."""
        lon, lat = np.radians(lon), np.radians(lat)
        up = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        radius = EQUATORIAL_RADIUS / np.sqrt(1 - ECCENTRICITY_SQUARED * up[2] ** 2)
        place = up * (radius + height)
        place[2] -= ECCENTRICITY_SQUARED * radius * up[2]
        time = np.full(lon.shape, self._times.mean())
        for _ in range(NEWTON_STEPS):
            position, velocity, pull = (polynomial.polyval(time, polynomial.polyder(self._orbit, n)) for n in range(3))
            time += _dot(place - position, velocity) / (_dot(velocity, velocity) - _dot(place - position, pull))
        sight = polynomial.polyval(time, self._orbit) - place
        distance = np.sqrt(_dot(sight, sight))
        time -= polynomial.polyval(distance, self._bistatic)
        pixel = self._ground_range(time, distance) / self.spacing
        return np.array([time / self._interval, pixel, np.arccos(_dot(sight, up) / distance)])

    def _ground_range(self, time: Array, distance: Array) -> Array:
        place = np.interp(time, self._times, np.arange(len(self._times)))
        near = np.clip(distance, *self._ranges)
        before, after = (
            polynomial.polyval(near - self._origins[n], self._to_ground.T[:, n], tensor=False)
            for n in (np.floor(place).astype(int), np.ceil(place).astype(int))
        )
        return np.asarray(before + place % 1 * (after - before) + distance - near)

    def grid_height(self, line: Array, pixel: Array) -> Array:
        """The coarse terrain of the product's own geolocation grid."""
        rows, cols = (
            np.interp(at, knots, np.arange(len(knots))).astype(np.float32)
            for at, knots in ((line, self._lines), (pixel, self._pixels))
        )
        return np.asarray(bilinear(self._heights[None].astype(np.float32), rows, cols)[0])


def _columns(annotation: Element) -> int:
    lines = numbers(annotation, ".//geolocationGridPoint/line")
    return int(np.sum(lines == lines[0]))


def _dot(one: Array, other: Array) -> Array:
    return np.asarray(np.sum(one * other, axis=0))
