"""Pictures of simulated radar scenes, and of random fields."""

from pathlib import Path

import numpy as np
from helpers import write
from matplotlib.colors import ListedColormap
from panels import backscatter, image, picture, row, screenshot
from scipy import ndimage, spatial
from skimage import draw
from tutorial_inputs import flooded_farmland, relief

import fieldwise as fw
from fieldwise.models import phase, scenes
from fieldwise.noise import speckle

SHAPE = (320, 320)


def observed(truth, rng, looks=4):
    return truth * speckle.simulate(truth.shape, looks, 0.4, rng=rng)


def parcels(rng, count):
    return spatial.KDTree(rng.uniform(0, SHAPE, (count, 2))).query(np.dstack(np.indices(SHAPE)))[1]


def terrain(rng):
    """Hills in radians, and a coherence with poor patches."""
    hills = sum(width**1.3 * relief(rng, SHAPE, width) for width in (3, 6, 12, 24, 48))
    return 0.3 * hills / np.gradient(hills, axis=1).std(), np.where(relief(rng, SHAPE, 18) > 1.1, 0.03, 0.65)


@picture
def overview(rng):
    before, after, _ = flooded_farmland(rng, SHAPE)
    before, after = (observed(date[0], rng) for date in (before, after))
    water, clean = fw.find_water(after, before=before), fw.denoise(after).image
    classes = ListedColormap([np.divide(entry.colour, 255) for entry in water.header.classes])
    return row(
        {
            "Radar, four looks": backscatter(after),
            "denoise": backscatter(clean),
            "segment": backscatter(clean, outlines=fw.segment(after).outlines),
            "water --before": image(water.mask * 1 + water.flood, (0, 2), classes),
        }
    )


@picture
def analyze(rng):
    fw.analyze(write(Path("scene.tif"), observed(scenes.farmland((400, 800), rng=rng), rng)), "out")
    return screenshot(Path("out/report.html"), 900).crop((0, 0, 1100, 810))


@picture
def denoise(rng):
    noisy = observed(scenes.farmland(SHAPE, rng=rng), rng, looks=1)
    result = fw.denoise(noisy)
    return row(
        {
            "One look": backscatter(noisy),
            "Denoised": backscatter(result.image),
            "Its standard deviation": image(100 * result.std / result.image, (0, 50), "magma", unit="% of the value"),
        }
    )


@picture
def series(rng):
    land = scenes.farmland(SHAPE, rng=rng)
    dates = np.stack([observed(land * 10 ** (relief(rng, SHAPE, 30) / 20), rng, looks=1) for _ in range(6)])
    dates[2, 110:200, 60:260] = np.nan
    filled = fw.denoise_series(dates, fill=True).image[2]
    return row(
        {
            "One of six dates, with a gap": backscatter(dates[2]),
            "Denoised alone": backscatter(fw.denoise(dates[2]).image),
            "With the others, and filled": backscatter(filled),
        }
    )


@picture
def segment(rng):
    noisy = observed(scenes.farmland(SHAPE, rng=rng), rng)
    down, across = np.indices(SHAPE) - 160
    lake = np.hypot(down, across) < 95 + 22 * np.cos(3 * np.arctan2(down, across) + 1)
    faint = observed(np.where(lake, 0.04, 0.07), rng, looks=1)
    return row(
        {
            "Four looks": backscatter(noisy),
            "Its regions": backscatter(noisy, outlines=fw.segment(noisy).outlines),
            "The snake, on 2.4 dB at one look": backscatter(faint, outlines=fw.snake(faint).outlines[1:]),
        }
    )


def sea_with_ships(rng):
    sea = 0.02 * 10 ** (0.25 * relief(rng, SHAPE, 50))
    for place in np.ndindex(3, 4):
        centre = 25 + np.multiply(place, (100, 75)) + rng.uniform(0, 50, 2)
        sea[draw.ellipse(*centre, rng.uniform(6, 14), rng.uniform(2.5, 4), rotation=rng.uniform(0, np.pi))] *= 5
    return observed(sea, rng)


@picture
def classify(rng):
    truth = 1 + np.argmax([relief(rng, SHAPE, 16) for _ in range(4)], axis=0)
    noisy = observed(10 ** (np.array([-20, -9, -12, -6])[truth - 1] / 10), rng)
    training = truth * np.kron(rng.random((40, 40)) < 0.04, np.ones((8, 8), int))
    result, colours = fw.classify(noisy, training), ListedColormap(["#286ec8", "#196e32", "#ebc850", "#cd3732"])

    def marked(axes):
        backscatter(noisy)(axes)
        image(np.ma.masked_equal(training, 0), (1, 4), colours)(axes)

    return row(
        {
            "Radar, with the training": marked,
            "The map": image(result.labels, (1, 4), colours),
            "Probability of the mapped class": image(result.probability.max(axis=0), (0.5, 1), "viridis", unit=""),
        }
    )


@picture
def change(rng):
    field, levels = parcels(rng, 40), 10 ** rng.uniform(-1.6, -0.6, 40)
    steps = np.resize([0.25, 1, 1, 1, 1, 3, 1, 1, 1, 1], 40)
    before, after = observed(levels[field], rng), observed((levels * steps)[field], rng)
    direction = fw.detect_change(before, after).direction
    return row(
        {
            "Before": backscatter(before),
            "After": backscatter(after),
            "Darker in blue, brighter in red": image(direction, (-1.3, 1.3), "RdBu_r"),
        }
    )


@picture
def polarimetry(rng):
    field, mechanisms = parcels(rng, 30), np.array([[1, 0.1, 0.02], [0.5, 0.28, 0.25], [0.15, 1, 0.05]])
    powers = (rng.dirichlet([0.3] * 3, 30) @ mechanisms * rng.lognormal(0, 0.5, (30, 1)))[field]
    vectors = np.sqrt(powers / 2) * (rng.standard_normal((*SHAPE, 3, 2)) @ [1, 1j])
    matrix = vectors[..., :, None] * vectors[..., None, :].conj()
    raw, parts = fw.decompose(matrix), fw.decompose(fw.denoise_covariance(matrix).image)
    return row(
        {
            "Pauli colours, one look": image(raw.pauli),
            "Denoised": image(parts.pauli),
            "Entropy": image(parts.entropy, (0, 1), "viridis", unit=""),
            "Alpha": image(parts.alpha, (0, 90), "turbo", unit="degrees"),
        }
    )


@picture
def unwrap(rng):
    radians, coherence = terrain(rng)
    wave = phase.simulate(radians, coherence, 2, rng=rng)
    result = fw.unwrap(wave)
    return row(
        {
            "Wrapped phase, two looks": image(np.angle(wave), (-np.pi, np.pi), "twilight"),
            "Unwrapped": image(result.image, colours="viridis", unit="radians"),
            "Its standard deviation": image(result.std, (0, 3), "magma", unit="radians"),
        }
    )


@picture
def height(rng):
    radians, coherence = terrain(rng)
    metres, wave = radians * 50 / (2 * np.pi), phase.simulate(radians, coherence, 4, rng=rng)
    power = observed(np.cos(np.pi / 4 - np.arctan(np.gradient(metres, axis=1) / 12)) ** 2, rng)
    result = fw.estimate_height(wave, coherence, power, height_of_ambiguity=50, incidence=45, spacing=12)
    return row(
        {
            "Wrapped phase": image(np.angle(wave), (-np.pi, np.pi), "twilight"),
            "Intensity": image(power, (0, 1.3)),
            "Height": image(result.image, colours="terrain", unit="metres"),
        }
    )


@picture
def edges(rng):
    noisy = observed(scenes.farmland(SHAPE, rng=rng), rng)
    found = fw.find_edges(noisy)
    return row(
        {
            "Four looks": backscatter(noisy),
            "Strength": image(found.strength, (0, 15), "magma"),
            "Edges": image(ndimage.binary_dilation(found.mask, np.ones((2, 2))), colours="gray_r"),
        }
    )


@picture
def fields(rng):
    samples = {
        f"Multiplicity {m}": fw.AutoregressiveField.from_interval((12, 12), m).sample(SHAPE, rng=rng) for m in (1, 3)
    }
    samples["Doubly stochastic"] = fw.DoublyStochasticField((0.3, 0.95), 2, interval=64).sample(SHAPE, rng=rng)
    return row({title: image(sample, (-3, 3)) for title, sample in samples.items()})


@picture
def gibbs(rng):
    models = {
        "Potts, weakly coupled": fw.PottsField(3, 0.7),
        "Potts, at its phase transition": fw.PottsField(3, 1.005),
        "Second order, with stripes": fw.SecondOrderField(levels=3, pairs=(0.9, -0.1, -0.1, -0.1)),
    }
    return row({title: image(model.sample((96, 96), rng=rng), colours="cividis") for title, model in models.items()})
