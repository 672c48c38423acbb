"""Every task as a job to time: its inputs at any size, its call, its command and the recipe that it stands beside."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import recipes
from scipy import ndimage, spatial

import fieldwise as fw
from fieldwise.models import phase
from fieldwise.noise import speckle

CLASSES, DATES, PARCEL_AREA = 5, 6, 2500
Inputs = tuple[np.ndarray, ...]


class Land:
    """Mottled parcels of five covers. One or two bands are seen by radar, and more by a spectrometer."""

    def __init__(self, side: int, bands: int, seed: int) -> None:
        self.rng, self.shape, self.bands = np.random.default_rng(seed), (side, side), bands
        centres = self.rng.uniform(0, side, (2 * CLASSES + side**2 // PARCEL_AREA, 2))
        self.parcel = spatial.KDTree(centres).query(np.stack(np.indices(self.shape), axis=-1), workers=-1)[1]
        self.cover = self.parcel % CLASSES
        spectra = 0.6 * np.arange(CLASSES) + 2 * ndimage.gaussian_filter1d(self.rng.normal(size=(bands, CLASSES)), 8, 0)
        spectra = spectra if bands > 2 else 0.6 * np.arange(CLASSES) * np.ones((bands, 1))
        self.clean = np.exp(spectra[:, self.cover] + 0.08 * self.smooth(4) - 4, dtype=np.float32)

    def smooth(self, width: float) -> np.ndarray:
        field = ndimage.gaussian_filter(self.rng.standard_normal(self.shape, np.float32), width)
        return field / field.std()

    def seen(self, clean: np.ndarray) -> np.ndarray:
        if self.bands > 2:
            return np.float32(0.1 + clean + 0.01 * self.rng.standard_normal(clean.shape, np.float32))
        return np.float32([band * speckle.simulate(self.shape, 3, 0.3, rng=self.rng) for band in clean])

    def image(self) -> Inputs:
        return (self.seen(self.clean),)

    def series(self) -> Inputs:
        dates = [self.seen(self.clean * np.exp(0.3 * np.sin(date / 2 + self.cover))) for date in range(DATES)]
        return (np.stack(dates)[:, 0] if self.bands == 1 else np.stack(dates),)

    def blurred(self) -> Inputs:
        kernel = np.float32(ndimage.gaussian_filter(np.pad(np.eye(7), 3), 0.7) / 7)[None]
        blurred = ndimage.convolve(self.clean, kernel)
        return np.float32(blurred + self.rng.normal(0, 0.003, blurred.shape)), kernel

    def interferogram(self) -> Inputs:
        coherence = np.where(self.cover == 0, 0.35, 0.7)
        wave = phase.simulate(1.5 * self.smooth(4) + 6 * self.smooth(16), coherence, 4, rng=self.rng)
        return np.float32(np.angle(wave))[None], np.float32(coherence)[None]

    def island(self) -> Inputs:
        down, across = np.indices(self.shape) / self.shape[0] - 0.5
        inside = np.hypot(down, across) < 0.28 + 0.05 * np.cos(5 * np.arctan2(down, across))
        return (self.seen(np.where(inside, 0.08, 0.05) * np.ones_like(self.clean)),)

    def vessels(self) -> Inputs:
        places = self.rng.random(self.shape) < 1 / PARCEL_AREA
        vessels = ndimage.maximum_filter(places, (7, 13))
        return (self.seen(np.where(vessels, 0.2, 0.03) * np.exp(0.1 * self.smooth(30)) * np.ones_like(self.clean)),)

    def labelled(self) -> Inputs:
        centres = np.zeros(self.shape, np.uint8)
        for cover in range(CLASSES):
            inner = np.flatnonzero(ndimage.minimum_filter(self.cover == cover, 9))
            centres.flat[self.rng.choice(inner, 8)] = cover + 1
        return self.seen(self.clean), ndimage.maximum_filter(centres, 9)[None]

    def lakes(self) -> Inputs:
        return (self.seen(np.where(self.smooth(25) > 0.8, 0.005, 3 * self.clean)),)

    def mat(self) -> Inputs:
        """Winding fibres in photon noise, under uneven light."""
        cover = np.max([np.abs(self.smooth(14)) < 0.15 for _ in range(3)], axis=0)
        light = ndimage.gaussian_filter(20.0 + 60 * cover, 0.8) * np.linspace(0.7, 1.3, self.shape[1])
        return (np.float32(self.rng.poisson(light, (self.bands, *self.shape))),)

    def section(self) -> Inputs:
        nuclei = ndimage.distance_transform_edt(self.rng.random(self.shape) > 4 / PARCEL_AREA) < 7
        stains = ndimage.gaussian_filter(0.1 + 0.9 * nuclei, 1), 0.3 + 0.05 * self.smooth(3)
        light = 245 * np.exp(-np.tensordot([[0.65, 0.07], [0.7, 0.99], [0.29, 0.11]], stains, 1))
        return (np.uint8(self.rng.normal(light, 2).clip(0, 255)),)

    def pair(self) -> Inputs:
        return self.seen(self.clean), self.seen(self.clean * np.where(self.parcel % 9 == 3, 0.2, 1))


@dataclass(frozen=True)
class Job:
    inputs: Callable[[Land], Inputs]
    call: Callable[..., Any]
    """Returns the rasters that a user would then compute."""
    command: str
    """With `{0}` and `{1}` for the inputs, `{zones}` for polygons, and `{out}` for an output's stem."""
    recipe: Callable[..., np.ndarray]
    many_bands: bool = True


def restored(function: Callable[..., fw.Restoration], *inputs: Any, **options: Any) -> tuple[Any, ...]:
    result = function(*inputs, **options)
    return result.image, result.std


def analyze(image: Any) -> None:
    with TemporaryDirectory() as folder:
        fw.analyze(image, folder)


def denoising(method: str) -> Job:
    call = partial(restored, fw.denoise, method=method)
    return Job(Land.image, call, f"denoise {{0}} {{out}}.tif --method {method}", recipes.means_of_logs)


JOBS = {
    "info": Job(Land.image, lambda image: fw.estimate_noise(image).kind, "info {0}", recipes.noise_level),
    "denoise": denoising("auto"),
    "denoise, fast": denoising("fast"),
    "denoise, autoregressive": denoising("autoregressive"),
    "denoise, doubly stochastic": denoising("doubly-stochastic"),
    "series": Job(Land.series, partial(restored, fw.denoise_series), "series {0} {out}.tif", recipes.quegan),
    "series, fast": Job(
        Land.series,
        partial(restored, fw.denoise_series, method="fast"),
        "series {0} {out}.tif --method fast",
        recipes.quegan,
    ),
    "deblur": Job(
        Land.blurred,
        lambda image, kernel: restored(fw.deblur, image, np.asarray(kernel)[0]),
        "deblur {0} {out}.tif --kernel {1}",
        recipes.unsupervised_wiener,
    ),
    "height": Job(
        Land.interferogram,
        partial(restored, fw.estimate_height, height_of_ambiguity=50),
        "height {0} {1} {out}.tif --height-of-ambiguity 50",
        recipes.unwrapped_boxcar,
        many_bands=False,
    ),
    "segment": Job(Land.image, lambda image: fw.segment(image).labels, "segment {0} {out}.gpkg", recipes.felzenszwalb),
    "snake": Job(
        Land.island, lambda image: fw.snake(image).labels, "segment {0} {out}.gpkg --snake", recipes.chan_vese
    ),
    "objects": Job(
        Land.vessels, lambda image: fw.find_objects(image).labels, "objects {0} {out}.tif", recipes.otsu_watershed
    ),
    "classify": Job(
        Land.labelled,
        lambda image, training: fw.classify(image, training).labels,
        "classify {0} {out}.tif --training {1}",
        recipes.forest,
    ),
    "classify, untrained": Job(
        Land.image, lambda image: fw.classify(image).labels, "classify {0} {out}.tif", recipes.mixture
    ),
    "change": Job(
        Land.pair, lambda *dates: fw.detect_change(*dates).mask, "change {0} {1} {out}.tif", recipes.log_ratio
    ),
    "water": Job(
        Land.lakes, lambda image: fw.find_water(image).mask, "water {0} {out}.tif", recipes.lee_threshold, False
    ),
    "zonal": Job(
        Land.image,
        lambda image: fw.zonal_statistics(image, recipes.parcels(image.shape))["mean"].to_numpy(),
        "zonal {0} {zones} {out}.csv",
        recipes.rasterised_means,
    ),
    "unwrap": Job(
        Land.interferogram,
        lambda *inputs: fw.unwrap(*inputs).image,
        "unwrap {0} {out}.tif --coherence {1}",
        recipes.unwrapped_boxcar,
        many_bands=False,
    ),
    "edges": Job(Land.image, lambda image: fw.find_edges(image).mask, "edges {0} {out}.tif", recipes.canny),
    "ridges": Job(Land.mat, lambda image: fw.find_ridges(image).mask, "ridges {0} {out}.tif", recipes.sato),
    "lighting": Job(
        Land.mat, lambda image: fw.correct_lighting(image).image, "lighting {0} {out}.tif", recipes.flat_field
    ),
    "fibres": Job(
        Land.mat, lambda image: fw.measure_fibres(image).diameter, "fibres {0} {out}.csv", recipes.medial_axis, False
    ),
    "histology nuclei": Job(
        Land.section,
        lambda image: fw.histology.find_nuclei(image).labels,
        "histology nuclei {0} {out}.tif",
        recipes.haematoxylin_watershed,
        many_bands=False,
    ),
    "analyze": Job(Land.image, analyze, "analyze {0} {out}", recipes.means_and_regions),
}
