"""Simulated data for the manual's tutorials. `python tests/tutorial_inputs.py FOLDER` writes them there.

Each function writes one tutorial's files and returns their truth.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
import tifffile
from helpers import write
from scipy import ndimage
from sentinel1 import Pass, write_product

from fieldwise.models import scenes
from fieldwise.noise import speckle

PLAIN_HEIGHT, GEOID_HEIGHT = 20, 48
BOUNDS = 12.477, 41.987, 12.523, 42.013
# Backscatter in VH through the season, as (days from 1 March, dB).
CROPS = {
    "wheat": ([0, 50, 90, 130, 140, 210], [-18, -21, -19, -16.5, -22, -21]),
    "rapeseed": ([0, 50, 85, 115, 130, 210], [-16, -15, -11.5, -12.5, -21, -20]),
    "maize": ([0, 70, 120, 190, 200, 210], [-22, -22, -15.5, -16, -20, -21]),
    "grass": ([0, 210], [-19, -18.5]),
}


def relief(rng, shape, width):
    heights = ndimage.gaussian_filter(rng.normal(size=shape), width)
    return (heights - heights.mean()) / heights.std()


def write_polygons(path, polygons, crs, **fields):
    columns = [np.array(values) for values in fields.values()]
    pyogrio.raw.write(path, shapely.to_wkb(polygons), columns, list(fields), geometry_type="Polygon", crs=crs)


def download(folder, rng, date, sigma0):
    """A Sentinel-1 product of VV and VH, over a plain."""
    view = Pass(shape=sigma0.shape[1:], date=str(date), height=PLAIN_HEIGHT + GEOID_HEIGHT)
    grain = np.array([speckle.simulate(view.shape, 4, 0.45, rng=rng) for _ in sigma0])
    return write_product(folder, view, sigma0, grain)


def plain(path):
    heights = np.full((180, 180), PLAIN_HEIGHT, np.float32)
    write(path, heights, crs="EPSG:4326", transform=rasterio.Affine(1 / 900, 0, 12.4, 0, -1 / 900, 42.1))


def flooded_farmland(rng, shape):
    """Backscatter in VV and VH before and after a river leaves its bed, and the flood."""
    rows = np.arange(shape[0])[:, None]
    land = scenes.farmland(shape, rng=rng)
    stream = land < 0.01
    distance = abs(rows - (rows * stream).sum(axis=0) / stream.sum(axis=0))
    river, wet = distance < 5, distance < shape[0] * (0.13 + 0.08 * relief(rng, shape, shape[0] / 20))
    ground, water = np.array([land, land / 4.5]), np.array([0.008, 0.002])[:, None, None]
    return np.where(river, water, ground), np.where(river | wet, water, ground), wet & ~river


def flood(folder):
    """The flood's hectares within `BOUNDS`."""
    rng = np.random.default_rng(1)
    before, after, flooded = flooded_farmland(rng, (360, 440))
    download(folder, rng, "2024-03-04", before)
    download(folder, rng, "2024-03-16", after)
    plain(folder / "dem.tif")
    corners = np.transpose(Pass(shape=flooded.shape).seen_at(*shapely.box(*BOUNDS).exterior.xy, 0))
    return shapely.contains_xy(shapely.Polygon(corners), *np.nonzero(flooded)).sum() / 100


def season(folder, dates=18):
    """Each parcel's crop, and the crops' sigma0 in VH on each date, in dB."""
    rng, shape = np.random.default_rng(2), (120, 150)
    edges = [0, 26, 58, 92, 120], [0, 32, 52, 88, 116, 150]
    rows, cols = (np.digitize(np.arange(side), each[1:]) for side, each in zip(shape, edges, strict=True))
    crops = rng.permutation(np.resize(list(CROPS), 20))
    days = 12 * np.arange(dates)
    curves = {crop: np.interp(days, *curve) for crop, curve in CROPS.items()}
    (folder / "downloads").mkdir()
    for index, day in enumerate(days):
        vh = 10 ** (np.array([curves[crop][index] for crop in crops])[5 * rows[:, None] + cols] / 10)
        download(folder / "downloads", rng, np.datetime64("2024-03-01") + day, np.array([0.35 * vh**0.4, vh]))
    view, parcels = Pass(shape=shape, height=PLAIN_HEIGHT + GEOID_HEIGHT), []
    for row, col in np.ndindex(4, 5):
        box = shapely.box(edges[0][row] + 1, edges[1][col] + 1, edges[0][row + 1] - 2, edges[1][col + 1] - 2)
        parcels.append(shapely.Polygon([view.place(*corner) for corner in box.exterior.coords]))
    write_polygons(folder / "parcels.gpkg", parcels, "EPSG:4326", crop=crops.astype(object))
    return curves


def movie(folder, side=256):
    """The number of nuclei in each frame. They drift and multiply, and their reporter switches on."""
    rng, (rows, cols) = np.random.default_rng(3), np.indices((side, side))
    centres = rng.permutation(np.mgrid[22 : side - 16 : 30, 22 : side - 16 : 30].reshape(2, -1).T)
    centres = centres + rng.uniform(-6, 6, centres.shape)
    axes, angles = rng.uniform((8, 6), (11, 8), centres.shape), rng.uniform(0, np.pi, len(centres))
    stains, onsets = rng.uniform(6, 16, len(centres)), rng.uniform(1, 4, len(centres))
    counts = np.round(len(centres) * np.geomspace(0.4, 0.8, 6)).astype(int)
    frames = np.zeros((len(counts), 2, side, side))
    for time, (frame, count) in enumerate(zip(frames, counts, strict=True)):
        centres += rng.normal(0, 0.7, centres.shape)
        for cell in range(count):
            offset = (rows - centres[cell, 0] + 1j * (cols - centres[cell, 1])) * np.exp(1j * angles[cell])
            inside = np.hypot(offset.real / axes[cell, 0], offset.imag / axes[cell, 1]) < 1
            frame[:, inside] = [[stains[cell]], [12 / (1 + np.exp(2 * (onsets[cell] - time)))]]
        frame *= 1 + 0.15 * relief(rng, (side, side), 1.5)
    photons = rng.poisson(ndimage.gaussian_filter(frames, (0, 0, 1.2, 1.2)) + 2 + 2 * cols / side)
    counted = (100 + 4 * photons + rng.normal(0, 2, photons.shape)).round().astype(np.uint16)
    sizes = {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}
    metadata = {"axes": "TCYX", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    tifffile.imwrite(folder / "movie.ome.tif", counted, metadata=metadata)
    return counts


TUTORIALS = {"flood": flood, "nuclei": movie, "field": season}

if __name__ == "__main__":
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    target = Path(sys.argv[1])
    target.mkdir(parents=True)
    for simulate in TUTORIALS.values():
        simulate(target)
