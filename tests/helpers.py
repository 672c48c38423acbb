"""Scenes, files and measures that the tests share."""

import json

import numpy as np
import rasterio
import shapely
from scipy import ndimage

from fieldwise.core.window import Window
from fieldwise.io.readers.opening import open_scene
from fieldwise.models import scenes
from fieldwise.noise import speckle

GRID = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
FROM_INTENSITY = {"intensity": np.asarray, "amplitude": np.sqrt, "db": lambda intensity: 10 * np.log10(intensity)}


def radar(rng, side=256, looks=4, correlation=0.4):
    """A true intensity without point targets, and the same under speckle."""
    clean = np.minimum(scenes.farmland((side, side), rng=rng), 0.5).astype(float)
    return clean, clean * speckle.simulate(clean.shape, looks, correlation, rng=rng)


def picture(rng, side=256):
    """A clean scene in grey levels from about 20 to 230."""
    return 250 + 10 * db(radar(rng, side)[0])


def mat(rng, side, diameter, directions):
    """Straight fibres in photon noise, each brighter than those that it hides, and where none lies."""
    rows, cols = np.indices((side, side)) - side / 2
    image, bare = np.full((side, side), 10.0), np.ones((side, side))
    for level, angle in zip(np.linspace(30, 80, len(directions)), np.radians(directions), strict=True):
        distance = rows * np.sin(angle) + cols * np.cos(angle) - rng.uniform(-0.55, 0.55) * side
        cover = np.clip(diameter / 2 + 0.5 - abs(distance), 0, 1)
        image, bare = image + cover * (level - image), bare * (1 - cover)
    return rng.poisson(ndimage.gaussian_filter(image, 0.8)).astype(float), bare


def training_squares(rng, masks):
    """GeoJSON with small squares well inside each class's mask."""
    features = [
        {
            "type": "Feature",
            "properties": {"class": name},
            "geometry": shapely.box(x - 1, y - 1, x + 2, y + 2).__geo_interface__,
        }
        for name, mask in masks.items()
        for y, x in rng.permutation(np.argwhere(ndimage.binary_erosion(mask, iterations=3)))[:40].tolist()
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def db(intensity):
    return 10 * np.log10(intensity)


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def write(path, image, driver="GTiff", edit=None, **profile):
    bands = image.reshape(-1, *image.shape[-2:])
    profile = {"dtype": bands.dtype} | (profile if "gcps" in profile or "rpcs" in profile else GRID | profile)
    with rasterio.open(path, "w", driver, bands.shape[2], bands.shape[1], len(bands), **profile) as dataset:
        dataset.write(bands)
        if edit:
            edit(dataset)
    return path


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read().squeeze()


def opened(image, **request):
    """The `(band, row, col)` values and the header that a task is given. Tiles must agree with the whole."""
    with open_scene(image, **{"frames": "together"} | request) as scene:
        values = scene.read(whole := Window.covering(scene.shape))
        for tile in whole.tiles(max(whole.shape) // 2 + 3):
            np.testing.assert_array_equal(scene.read(tile), values[tile.index])
        return values, scene.header
