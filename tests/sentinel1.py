"""A small Sentinel-1 GRD product, seen from a circular orbit whose geometry has a closed form."""

import zipfile
from dataclasses import dataclass

import numpy as np
import pyproj
import rasterio
from scipy import optimize

ORBIT_RADIUS, TURN_RATE, INTERVAL, SPACING, LIGHT_SPEED = 7.07e6, 1.06e-3, 1.48e-3, 10.0, 299792458.0
# Ground metres for each metre of range, at about 37 degrees of incidence.
STRETCH, BETA = 1.66, 470.0
TO_SPACE = pyproj.Transformer.from_crs(4979, 4978, always_xy=True)


def xml(tag, *children, **texts):
    leaves = (f"<{name}>{' '.join(map(str, np.ravel(text)))}</{name}>" for name, text in texts.items())
    return f"<{tag}>{''.join((*children, *leaves))}</{tag}>"


@dataclass
class Pass:
    """The middle of the image lies at this place on the ellipsoid. The radar looks to the right."""

    lon: float = 12.5
    lat: float = 42.0
    heading: float = -12.0
    shape: tuple = (240, 280)
    date: str = "2024-03-04"
    height: float = 0.0
    """That of the geolocation grid."""
    version: str = "003.31"

    def __post_init__(self):
        centre = np.array(TO_SPACE.transform(self.lon, self.lat, 0))
        up = centre / np.linalg.norm(centre)
        east = np.cross([0, 0, 1], up) / np.hypot(*up[:2])
        self.ahead = np.cos(np.radians(self.heading)) * np.cross(up, east) + np.sin(np.radians(self.heading)) * east
        self.over = np.cos(0.073) * up - np.sin(0.073) * np.cross(self.ahead, up)
        self.near = np.linalg.norm(centre - ORBIT_RADIUS * self.over) - self.shape[1] / 2 * SPACING / STRETCH

    def satellite(self, line):
        angle = TURN_RATE * INTERVAL * (np.asarray(line)[..., None] - self.shape[0] / 2)
        return ORBIT_RADIUS * (np.cos(angle) * self.over + np.sin(angle) * self.ahead)

    def seen_at(self, lon, lat, height):
        """The line and the pixel."""
        place = np.stack(TO_SPACE.transform(*np.broadcast_arrays(lon, lat, height)), axis=-1)
        line = np.arctan2(place @ self.ahead, place @ self.over) / (TURN_RATE * INTERVAL) + self.shape[0] / 2
        return np.array([line, (np.linalg.norm(place - self.satellite(line), axis=-1) - self.near) * STRETCH / SPACING])

    def place(self, line, pixel):
        found = optimize.root(lambda at: self.seen_at(*at, self.height) - (line, pixel), (self.lon, self.lat)).x
        return (found[0] + 180) % 360 - 180, found[1]

    def time(self, line):
        return np.datetime64(f"{self.date}T05:00", "us") + np.timedelta64(round(1e6 * INTERVAL * line), "us")

    def gain(self):
        """Squared digital numbers for a sigma0 of one."""
        return np.square(600 + 0.2 * np.arange(self.shape[1])) * np.ones((self.shape[0], 1))

    def thermal(self, old=False):
        lines, pixels = np.indices(self.shape)
        return (900.0 + pixels) * (1 if old else np.where(pixels < 150, 1 + lines / 1000, 1.5))

    def annotation(self):
        states = range(-40_000, 40_001, 8000)
        orbits = [
            xml("orbit", xml("position", **dict(zip("xyz", self.satellite(at), strict=True))), time=self.time(at))
            for at in states
        ]
        conversions = [
            xml("coordinateConversion", azimuthTime=self.time(at), sr0=self.near, srgrCoefficients=[0, STRETCH])
            for at in (-500, 1000)
        ]
        points = [
            xml(
                "geolocationGridPoint",
                azimuthTime=self.time(line),
                slantRangeTime=2 * (self.near + pixel * SPACING / STRETCH) / LIGHT_SPEED,
                **dict(zip(("longitude", "latitude"), self.place(line, pixel), strict=True)),
                line=line,
                pixel=pixel,
                height=self.height,
            )
            for line in (0, self.shape[0] // 2, self.shape[0] - 1)
            for pixel in (0, self.shape[1] // 2, self.shape[1] - 1)
        ]
        timing = {"productFirstLineUtcTime": self.time(0), "azimuthTimeInterval": INTERVAL}
        information = xml("imageInformation", rangePixelSpacing=SPACING, **timing)
        return xml("product", *orbits, xml("coordinateConversionList", *conversions), *points, information)

    def tables(self, old):
        ends, last = np.array([0, self.shape[1] - 1]), self.shape[0] - 1
        gains = {"pixel": ends, "sigmaNought": 600 + 0.2 * ends, "betaNought": [BETA, BETA], "dn": [400, 400]}
        lut = (900 + ends) / (75088.7 * 400**2 if self.version == "002.43" else 1)
        kind = "noise" if old else "noiseRange"
        noise = [xml(f"{kind}Vector", line=line, pixel=ends, **{f"{kind}Lut": lut}) for line in (0, last)]
        noise += [
            xml("noiseAzimuthVector", lastRangeSample=149, line=[0, last], noiseAzimuthLut=[1, 1 + last / 1000]),
            xml("noiseAzimuthVector", firstRangeSample=150, line=0, noiseAzimuthLut=1.5),
        ] * (not old)
        calibration = (xml("calibrationVector", line=line, **gains) for line in (0, last))
        return xml("calibration", *calibration), xml("noise", *noise)


def write_product(folder, view, sigma0, speckle=1.0, old=False):
    """A zip of `(polarisation, line, pixel)` backscatter, VV and then VH, with thermal noise. NaN becomes zero."""
    name, files = f"S1A_IW_GRDH_1SDV_{view.date.replace('-', '')}T050000", {}
    powers = (np.reshape(sigma0, (-1, *view.shape)) * view.gain() + view.thermal(old)) * speckle
    for polarisation, power in zip(("vv", "vh"), powers, strict=False):
        stem, folder_of_tables = f"s1a-iw-grd-{polarisation}-001", "annotation/calibration"
        with rasterio.MemoryFile() as tiff:
            with tiff.open("GTiff", *view.shape[::-1], 1, dtype="uint16") as image:
                image.write(np.nan_to_num(np.sqrt(power)).round().astype(np.uint16), 1)
            files[f"measurement/{stem}.tiff"] = tiff.read()
        files[f"annotation/{stem}.xml"] = view.annotation()
        tables = (f"{folder_of_tables}/{kind}-{stem}.xml" for kind in ("calibration", "noise"))
        files |= dict(zip(tables, view.tables(old), strict=True))
    software = f'<software name="Sentinel-1 IPF" version="{view.version}"/>'
    files["manifest.safe"] = xml("manifest", software, *(f'<fileLocation href="./{file}"/>' for file in files))
    with zipfile.ZipFile(path := folder / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file, contents in files.items():
            archive.writestr(f"{name}.SAFE/{file}", contents)
    return path
