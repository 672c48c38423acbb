"""Every task behind one signature, and images that are hard on all of them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

import fieldwise as fw

# The least on which each law is told from the others.
SHAPE = (64, 68)
METHODS = ("auto", "fast", "mixture", "autoregressive", "doubly-stochastic")


def _series(image, other, fill=False, **options):
    stack = np.ma.stack if np.ma.isMaskedArray(image) else np.stack
    return fw.denoise_series(stack([image, other, other[..., ::-1]]), fill=fill, method="fast", **options)


def _streamed(image, other, noise=None, tile=None):
    stream = fw.StreamingFilter(noise)
    stream.update(other)
    return stream.update(image)


def _shaded(image, other, noise=None, tile=None):
    phase = np.angle(np.exp(0.2j * np.indices(image.shape[-2:]).sum(axis=0)))
    return fw.estimate_height(phase, 0.8, image, height_of_ambiguity=50, incidence=35, spacing=10, tile=tile)


def _trained(image, other, **options):
    rows, cols = np.indices(image.shape[-2:])
    return fw.classify(image, np.where(_patch(rows, cols) | (rows + cols == 0), 2, (rows + cols) % 2), **options)


def _regularised(image, other, noise=None, tile=None):
    wet = np.random.default_rng(0).random(image.shape[-2:])
    return fw.regularise(np.stack([wet, 1 - wet]), image, tile=tile)


def _snake(image, other, noise=None, tile=None, **options):
    return fw.snake(image, noise=noise, **options)


def _first(image):
    return image[0] if image.ndim == 3 else image


def _water(image, other, noise=None, tile=None):
    """Brought to the level of calibrated land by a power of ten. Marks of missing pixels keep their values."""
    sizes = np.ma.filled(abs(np.ma.asanyarray(np.asanyarray(image := _first(image)), float)), np.nan)
    usual = 10 ** np.round(np.log10(np.median(sizes[(sizes > 0) & (sizes < 1e33)])))
    return fw.find_water(image * np.where(sizes > 100 * usual, 1, 0.01 / usual), polarisation="VV", tile=tile)


def _unwrapped(image, other, noise=None, tile=None):
    """The image gives the amplitudes, whose squares must fit single precision."""
    amplitude = np.where(abs(image := _first(image)) < 9e36, np.cbrt(image), np.nan)
    phase = np.random.default_rng(0).normal(0.3 * np.indices(image.shape).sum(axis=0), 0.4)
    return fw.unwrap(amplitude * np.exp(1j * phase), tile=tile)


def _decomposed(image, other, noise=None, tile=None):
    with np.errstate(invalid="ignore"):
        return fw.decompose(abs(_first(image))[..., None, None] * np.array([[2, 1j], [-1j, 1]]), tile=tile)


def _of_stained(function):
    return lambda image, other, noise=None, tile=None: function(
        _first(image)[None][[0, 0, 0]], channel_axis=0, tile=tile
    )


def _of_one(function, *arguments):
    return lambda image, other, **options: function(image, *arguments, **options)


# Each takes an image, another date of it, and perhaps `noise` and `tile`.
TASKS = {
    **{method: _of_one(fw.denoise, method) for method in METHODS},
    "series": _series,
    "filled series": partial(_series, fill=True),
    "stream": _streamed,
    "deblur": _of_one(fw.deblur, 1.0),
    "long deblur": _of_one(fw.deblur, np.ones((1, 50))),
    "height": _shaded,
    "segment": _of_one(fw.segment),
    "snake": _snake,
    "level set": partial(_snake, contour="level-set", law="gaussian"),
    "objects": _of_one(fw.find_objects),
    "compact objects": _of_one(fw.find_objects, "compactness"),
    "clusters": _of_one(fw.classify),
    "classes": _trained,
    "regularise": _regularised,
    "change": fw.detect_change,
    "water": _water,
    "zonal": _of_one(fw.zonal_statistics, [shapely.box(0, 0, 99, 99), shapely.box(0.3, 0.2, 7.5, 9)]),
    "unwrap": _unwrapped,
    "decompose": _decomposed,
    "edges": _of_one(fw.find_edges),
    "ridges": _of_one(fw.find_ridges),
    "lighting": lambda image, other, noise=None, tile=None: fw.correct_lighting(image, tile=tile),
    "fibres": _of_one(fw.measure_fibres),
    "elastic": lambda image, other, noise=None, tile=None: fw.ElasticMap.fit(image).colour(image, tile=tile),
    "nuclei": _of_stained(fw.histology.find_nuclei),
    "stains": _of_stained(fw.histology.separate_stains),
}
FIELDS = (
    *("image", "std", "labels", "probability", "mask", "direction", "strength", "illumination", "place", "entropy"),
    *("amounts", "diameter", "porosity", "alignment", "mean", "std_error", "pixels"),
)


def rasters(result):
    """A result's rasters and figures by name, as plain arrays with NaN or zero where they were masked."""
    if hasattr(result, "items"):  # A table. The order of its sums may change their last digit.
        return {name: result[name].to_numpy("f4") for name in FIELDS if name in result}
    found = {name: getattr(result, name) for name in FIELDS if hasattr(result, name)}
    found = {name: np.ma.asanyarray(one.compute() if hasattr(one, "dask") else one) for name, one in found.items()}
    return {name: np.asarray(one.filled(np.nan if one.dtype.kind == "f" else 0)) for name, one in found.items()}


def _patch(rows, cols):
    return (abs(rows - 16) < 7) & (abs(cols - 20) < 8)


LAWS = {
    "speckle": lambda rng, level: level * rng.gamma(4, 5, level.shape),
    "amplitude": lambda rng, level: np.sqrt(level * rng.gamma(4, 500, level.shape)),
    "gaussian": lambda rng, level: rng.normal(20 * level - 25, 6),
    "db": lambda rng, level: 10 * np.log10(level * rng.gamma(4, 0.01, level.shape)),
    "counts": lambda rng, level: rng.poisson(0.7 * level).astype(float),
    "floor": lambda rng, level: np.maximum(level * rng.gamma(4, 5, level.shape) - 20, 0),
    "wild": lambda rng, level: rng.standard_cauchy(level.shape) ** 3,
    "smooth": lambda rng, level: ndimage.gaussian_filter(rng.normal(size=level.shape), 3),
    "drawing": lambda rng, level: level,
    "constant": lambda rng, level: np.full(level.shape, 3.0),
    "ramp": lambda rng, level: np.indices(level.shape).sum(axis=0).astype(float),
    "beam": lambda rng, level: np.exp(-np.square(np.indices(level.shape)).sum(axis=0) / 4),
    "spikes": lambda rng, level: 100.0 * (rng.random(level.shape) < 0.01),
}


def dates(law, rng, shape=SHAPE):
    """Two dates of a bright patch, on the second of which a field has changed."""
    rows, cols = np.indices(shape)[-2:]
    level = np.where(_patch(rows, cols), 4.0, 1.0)
    return LAWS[law](rng, level), LAWS[law](rng, np.where((rows > 40) & (cols < 24), 6, level))


def _somewhere(rng, image):
    """Scattered pixels, a side, alternate rows, or one band."""
    rows, cols = np.indices(image.shape)[-2:]
    first = np.indices(image.shape)[0] == 0
    share = rng.choice([0.003, 0.05, 0.6, 0.97])
    return [rng.random(image.shape) < share, cols < share * image.shape[-1], rows % 2 == 1, first][rng.integers(4)]


ODD = [np.nan, np.nan, np.inf, -np.inf, -3.4e38, 9.96921e36, 0, 7, 65535, -3e30]
NOISES = [
    *[None] * 12,
    *(fw.Noise(kind=kind) for kind in ("gaussian", "poisson", "speckle")),
    *(fw.Noise(units=units) for units in ("amplitude", "db")),
    *(fw.Noise(looks=looks) for looks in (2, np.inf)),
    *(fw.Noise(sigma=sigma) for sigma in (0, 3)),
    fw.Noise(correlation=0.9),
]


class Case(NamedTuple):
    image: np.ndarray
    other: np.ndarray
    options: dict


def hard_case(seed):
    """Read-only dates of any shape, law and scale, perhaps saturated, with gaps and odd values."""
    rng = np.random.default_rng(seed)
    shape = [(), (), (), (1,), (2,), (9,)][rng.integers(6)] + tuple(rng.choice([1, 2, 5, 17, 33, 40, 48, 65], 2))
    if len(shape) > 2 and shape[-1] <= 4:  # That would pass for bands last.
        shape = (*shape[:-1], 5)
    scale, dtype = rng.choice([1, 1, 1, 1e-20, 1e20]), rng.choice(["f4", "f8"])
    pair = []
    for clean in dates(rng.choice(list(LAWS)), rng, shape):
        image = scale * np.minimum(clean, np.quantile(clean, rng.choice([1, 1, 1, 0.3])))
        for _ in range(rng.integers(3)):
            image[_somewhere(rng, image)] = rng.choice(ODD)
        image[..., 0, :2] = 3 * scale
        pair.append(image.astype(dtype))
        pair[-1].flags.writeable = False
    return Case(*pair, {"noise": NOISES[rng.integers(len(NOISES))], "tile": [None, None, None, 32][rng.integers(4)]})
