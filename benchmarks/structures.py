"""Lines, lighting and fibres, beside recipes that are tuned on the answer."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from measuring import cpu_seconds
from results import record
from scipy import ndimage, spatial
from skimage import feature, filters, morphology, segmentation
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.noise import speckle

SIDE = 512
ROWS, COLS = np.indices((SIDE, SIDE)) - SIDE / 2
Recipe = Callable[[np.ndarray], object]


def compare(name: str, peer: str, ours: Recipe, theirs: list[Recipe], cases: list[tuple], error: Callable) -> tuple:
    """Each case is an image and its truth."""
    own, *others = (np.mean([error(job(image), truth) for image, truth in cases]) for job in (ours, *theirs))
    times = [cpu_seconds(partial(job, cases[0][0]), 3) for job in (ours, theirs[np.argmin(others)])]
    return (name, peer, f"{100 * own:.1f}%", f"{100 * min(others):.1f}%", f"{times[0] / times[1]:.1f}")


def line_error(mask: np.ndarray, truth: np.ndarray) -> float:
    found, wanted = map(morphology.skeletonize, (mask, truth))
    near = partial(ndimage.binary_dilation, structure=morphology.disk(2, strict_radius=False))
    precision, recall = (
        np.sum(one & near(other)) / max(one.sum(), 1) for one, other in ((found, wanted), (wanted, found))
    )
    return 1 - 2 * precision * recall / max(precision + recall, 1e-9)


def distances(rng: np.random.Generator) -> np.ndarray:
    """From a random arc."""
    radius, angle = SIDE * rng.uniform(1, 4), rng.uniform(0, 2 * np.pi)
    reach = radius + SIDE * rng.uniform(-0.55, 0.55)
    return abs(np.hypot(ROWS - reach * np.sin(angle), COLS - reach * np.cos(angle)) - radius)


def fields(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    field = spatial.KDTree(rng.uniform(-SIDE / 2, SIDE / 2, (40, 2))).query(np.dstack([ROWS, COLS]))[1]
    image = 10 ** rng.uniform(-2, -0.5, 40)[field] * speckle.simulate(field.shape, 1, 0.3, rng=rng)
    return image, segmentation.find_boundaries(field)


def threads(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    arcs = [(distances(rng), width) for width in np.geomspace(2, 9, 12)]
    cover = np.max([np.clip(width / 2 + 0.5 - arc, 0, 1) * (4 / width) ** 0.5 for arc, width in arcs], axis=0)
    return cover + rng.normal(size=cover.shape), np.any([arc < 0.6 for arc, _ in arcs], axis=0)


def mat(rng: np.random.Generator, diameter: float) -> tuple[np.ndarray, float, float]:
    """The image, the mean diameter along the centre lines that can be seen, and the porosity."""
    image, widths, bare = np.full(ROWS.shape, 6.0), np.zeros(ROWS.shape), np.ones(ROWS.shape)
    for level in np.linspace(16, 40, round(SIDE / diameter)):
        arc, width = distances(rng), diameter * rng.lognormal(0, 0.2)
        cover = np.clip(width / 2 + 0.5 - arc, 0, 1)
        image, bare = image + cover * (level - image), bare * (1 - cover)
        widths = np.where(cover > 0, width * (arc < 0.5), widths)
    return rng.poisson(ndimage.gaussian_filter(image, 0.8)).astype(float), widths[widths > 0].mean(), bare.mean()


def canny(image: np.ndarray, width: float, step: float) -> np.ndarray:
    return feature.canny(np.log(image), width, 1.9 * step / width, 3.2 * step / width, mode="reflect")


def sato(image: np.ndarray, width: float, share: float) -> np.ndarray:
    strength = filters.sato(image, [width], black_ridges=False)
    return filters.apply_hysteresis_threshold(strength, *np.quantile(strength, [1 - share, 1 - share / 8]))


def thresholded(image: np.ndarray, factor: float) -> np.ndarray:
    smooth = ndimage.gaussian_filter(image, 1.2)
    return smooth > factor * filters.threshold_otsu(smooth)


def medial_axis(image: np.ndarray, factor: float) -> float:
    solid = thresholded(image, factor)
    return np.median(2 * ndimage.distance_transform_edt(solid)[morphology.skeletonize(solid)] - 0.5)


def lines(rng: np.random.Generator) -> Iterator[tuple]:
    cannys = [partial(canny, width=width, step=step) for width, step in product((4, 6), (0.4, 0.6, 0.8))]
    cases = [fields(rng) for _ in range(2)]
    yield compare("Fields in one-look speckle", "Canny", lambda i: fw.find_edges(i).mask, cannys, cases, line_error)
    satos = [partial(sato, width=width, share=share) for width, share in product((3, 4.5), (0.08, 0.13, 0.2))]
    cases = [threads(rng) for _ in range(2)]
    yield compare("Threads as faint as the noise", "Sato", lambda i: fw.find_ridges(i).mask, satos, cases, line_error)


def mats(rng: np.random.Generator) -> Iterator[tuple]:
    images, diameters, porosities = zip(*(mat(rng, size) for size in (6, 9, 14, 22)), strict=True)
    lamp = np.exp(0.3 * COLS / SIDE) / (1 + (ROWS**2 + COLS**2) / SIDE**2) ** 2
    blurs = [partial(ndimage.gaussian_filter, sigma=width) for width in (16, 32, 64)]
    cases, factors = [(image * lamp, lamp) for image in images], (0.6, 0.7, 0.85, 1)
    yield compare(
        "Light left uneven",
        "A Gaussian blur",
        lambda i: fw.correct_lighting(i).illumination,
        blurs,
        cases,
        lambda a, b: np.std(np.log(a / b)),
    )
    axes, cases = [partial(medial_axis, factor=factor) for factor in factors], list(zip(images, diameters, strict=True))
    yield compare(
        "Diameter",
        "Otsu and the medial axis",
        lambda i: fw.measure_fibres(i).diameter,
        axes,
        cases,
        lambda a, b: abs(a / b - 1),
    )
    cuts = [lambda image, factor=factor: 1 - thresholded(image, factor).mean() for factor in factors]
    cases = list(zip(images, porosities, strict=True))
    yield compare(
        "Porosity, of the area", "Otsu", lambda i: fw.measure_fibres(i).porosity, cuts, cases, lambda a, b: abs(a - b)
    )


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with threadpool_limits(1):
        headings = "Job", "Peer", "Error", "The peer's", "Times its CPU"
        record("lines", headings, lines(generator))
        record("tissue", headings, mats(generator))
