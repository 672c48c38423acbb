"""F1 and CPU time of finding objects, beside Otsu's threshold with a watershed."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import recipes
from measuring import cpu_seconds
from results import record
from scipy import ndimage
from skimage import draw
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.noise import speckle

SHAPE, SCENES = (512, 512), 4


def uneven(rng: np.random.Generator) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=SHAPE), 60, mode="wrap")
    return field / field.std()


def ships(looks: int, decibels: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """On a sea that varies by 3 dB."""
    truth = np.zeros(SHAPE, int)
    for n, place in enumerate(np.ndindex(5, 5)):
        centre = 40 + 100 * np.array(place) + rng.uniform(0, 30, 2)
        truth[draw.ellipse(*centre, rng.uniform(6, 14), rng.uniform(2.5, 4), rotation=rng.uniform(0, np.pi))] = n + 1
    return 10 ** (0.3 * uneven(rng) + decibels / 10 * (truth > 0)) * speckle.simulate(SHAPE, looks, 0.3, rng=rng), truth


def nuclei(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Mottled, of uneven brightness and under uneven light. Many touch."""
    truth = np.zeros(SHAPE, int)
    for centre in rng.uniform(0, SHAPE, (150, 2)):
        pixels = draw.ellipse(*centre, rng.uniform(10, 15), rng.uniform(7, 11), SHAPE, rng.uniform(0, np.pi))
        if np.mean(truth[pixels] > 0) < 0.1:
            truth[pixels] = truth.max() + 1
    mottle = 1 + 0.6 * ndimage.gaussian_filter(rng.normal(size=SHAPE), 1.5)
    light = np.append(0, rng.uniform(40, 160, truth.max()))[truth] * mottle
    return rng.poisson(ndimage.gaussian_filter(light, 1.2) + 30 * np.exp(0.25 * uneven(rng))).astype(float), truth


def otsu_watershed(image: np.ndarray) -> np.ndarray:
    return recipes.otsu_watershed(image[None])[0]


def f1(labels: np.ndarray, truth: np.ndarray) -> float:
    """Two objects match if they share over half of their union."""
    shared = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(shared, (labels, truth), 1)
    matched = 3 * shared > shared.sum(axis=0) + shared.sum(axis=1, keepdims=True)
    return 2 * matched[1:, 1:].sum() / (labels.max() + truth.max())


def rows() -> Iterator[tuple]:
    cases = {"Nuclei": nuclei} | {
        f"Ships {decibels} dB above the sea, {looks} look{'s' * (looks > 1)}": partial(ships, looks, decibels)
        for looks, decibels in ((4, 9), (4, 5), (4, 3), (1, 10))
    }
    for name, simulate in cases.items():
        scenes = [simulate(np.random.default_rng(seed)) for seed in range(SCENES)]
        scores = [
            (f1(fw.find_objects(image).labels, truth), f1(otsu_watershed(image), truth)) for image, truth in scenes
        ]
        ours, theirs = (cpu_seconds(partial(job, scenes[0][0])) for job in (fw.find_objects, otsu_watershed))
        yield name, *(f"{figure:.2f}" for figure in (*np.mean(scores, axis=0), ours / theirs))
    seas = (ships(4, 0, np.random.default_rng(seed))[0] for seed in range(10))
    yield "Ten empty seas", f"{sum(len(fw.find_objects(sea)) for sea in seas)} objects", "", ""


if __name__ == "__main__":
    with threadpool_limits(1):
        record("objects", ("Scene", "F1", "F1 of Otsu and watershed", "CPU time over theirs"), rows())
