"""Error and CPU time of classification, beside a random forest tuned on the answer."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measuring import cpu_seconds
from results import record
from scipy import ndimage, spatial
from skimage import data, feature
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.noise import speckle

SIDE, DRAWS = 512, 2


def fields(rng: np.random.Generator, count: int, classes: int) -> np.ndarray:
    places = np.stack(np.indices((SIDE, SIDE)), axis=-1)
    return spatial.KDTree(rng.uniform(0, SIDE, (count, 2))).query(places)[1] % classes + 1


def squares(rng: np.random.Generator, truth: np.ndarray) -> np.ndarray:
    """Five squares of 15 pixels in each class."""
    centres = np.zeros_like(truth)
    for label in np.unique(truth):
        centres.flat[rng.choice(np.flatnonzero(ndimage.minimum_filter(truth == label, 15)), 5)] = label
    return ndimage.maximum_filter(centres, 15)


def radar(rng: np.random.Generator, bands: int, looks: int) -> tuple[np.ndarray, np.ndarray]:
    """In dB. A river of three pixels winds through five classes of field."""
    truth, (rows, cols) = fields(rng, 40, 5), np.indices((SIDE, SIDE))
    truth[abs(rows - 300 - 30 * np.sin(cols / 60)) < 1.5] = 1
    levels = np.array([[-21, -14, -11.5, -9, -6], [-27, -20, -18, -16, -12]])[:bands, truth - 1]
    return levels + 10 * np.log10([speckle.simulate(truth.shape, looks, 0.45, rng=rng) for _ in levels]), truth


def textures(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Four photographs, brought to one mean and variance."""
    pictures = [(p - p.mean()) / p.std() for p in (data.brick(), data.brick().T, data.grass(), data.gravel())]
    truth = fields(rng, 12, 4)
    return np.choose(truth - 1, pictures)[None] + rng.normal(0, 0.1, truth.shape), truth


def spectra(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sixty bands and eight classes, whose spectra drift across the scene."""
    truth, shapes = fields(rng, 40, 8), ndimage.gaussian_filter1d(rng.normal(size=(60, 6)), 4, axis=0)
    drift = ndimage.gaussian_filter(rng.normal(size=(6, SIDE, SIDE)), (0, 12, 12))
    amounts = rng.normal(size=(6, 8))[:, truth - 1] + 0.5 * drift / drift.std()
    return (np.tensordot(shapes, amounts, 1) + rng.normal(size=(60, SIDE, SIDE))).astype(np.float32), truth


def forest(image: np.ndarray, training: np.ndarray, multiscale: bool) -> np.ndarray:
    """Its `(class, row, col)` probabilities."""
    features = np.moveaxis(image, 0, -1)
    if multiscale:
        features = feature.multiscale_basic_features(features, sigma_max=8, channel_axis=-1, workers=1)
    trees = RandomForestClassifier(50, random_state=0).fit(features[training > 0], training[training > 0])
    return trees.predict_proba(features.reshape(training.size, -1)).T.reshape(-1, *training.shape)


def majorities(probability: np.ndarray) -> Iterator[np.ndarray]:
    votes = np.float32(probability == probability.max(axis=0))
    return (ndimage.uniform_filter(votes, (0, side, side)).argmax(axis=0) + 1 for side in (1, 5, 9, 17, 33))


def contest(rng: np.random.Generator, image: np.ndarray, truth: np.ndarray, multiscale: bool) -> list[float]:
    training = squares(rng, truth)
    ours, theirs, kept = fw.classify(image, training), partial(forest, image, training, multiscale), []
    speed = cpu_seconds(lambda: kept.append(theirs()), 1) / cpu_seconds(partial(fw.classify, image, training), 1)
    error, regularised, *filtered = (
        np.mean(labels != truth) for labels in (ours.labels, fw.regularise(kept[0], image).labels, *majorities(kept[0]))
    )
    return [error, 1 - ours.probability.max(axis=0).mean(), min(filtered), regularised, speed]


def rows(rng: np.random.Generator) -> Iterator[tuple]:
    scenes = {
        "Two polarisations, 4 looks": partial(radar, bands=2, looks=4),
        "One polarisation, 1 look": partial(radar, bands=1, looks=1),
        "Four textures": textures,
        "Sixty bands": spectra,
    }
    for name, scene in scenes.items():
        *errors, speed = np.mean([contest(rng, *scene(rng), scene is textures) for _ in range(DRAWS)], axis=0)
        yield name, *(f"{error:.1%}" for error in errors), f"{speed:.1f}"


if __name__ == "__main__":
    with threadpool_limits(1):
        headings = "Scene", "Error", "Stated error", "Forest, filtered", "Forest, `regularise`", "Times less CPU"
        record("classify", headings, rows(np.random.default_rng(0)))
