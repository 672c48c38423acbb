"""The stored form of a classifier, as docs/classifier-format.md gives it. Only this module ties its keys to the code.

Decoding checks every type, shape, range and invariant, and raises an ordinary error at the first that fails.
"""

from typing import Any

import numpy as np

from fieldwise.core.header import ClassEntry
from fieldwise.core.types import Array
from fieldwise.io.labels.legends import tidy
from fieldwise.models.mixture import GaussianMixture
from fieldwise.tasks.classification.bands import Bands
from fieldwise.tasks.classification.densities import CategoryDistributions, ClassDensities
from fieldwise.tasks.classification.fusion import Fusion
from fieldwise.tasks.classification.inputs import Inputs
from fieldwise.tasks.classification.model import Context, Model

# These bounds belong to the format, and so do not follow the constants that fitting uses.
MAX_CLASSES, MAX_SENSORS, MAX_COMPONENTS, TEXTURE_FEATURES, MAX_STRENGTH = 255, 6, 20, 44, 12.0
# Features are in units of their noise. Within these, single precision holds every distance between them.
MAX_FEATURE, MIN_VARIANCE, MAX_VARIANCE = 1e5, 1e-6, 1e12
FINITE = float(np.finfo(float).max)

Content = dict[str, Any]
BandNames = tuple[str | None, ...]


def encode(model: Model, legend: tuple[ClassEntry, ...], band_names: BandNames, numbered_by_user: bool) -> Content:
    context = model.context and _encode_fusion(model.context.fusion) | {
        "log_priors": model.context.log_priors.tolist(),
        "evidence_weight": float(model.context.weight),
        "tolerance": model.context.tolerance.tolist(),
        "fragmentation": float(model.context.fragmentation),
    }
    return {
        "classes": [{"number": number, "name": name, "colour": list(map(int, rgb))} for number, name, rgb in legend],
        "numbered_by_user": bool(numbered_by_user),
        "band_names": band_names,
        "sensors": [
            _lists(
                log_offsets=each.log_offsets,
                centres=each.centres,
                projection=each.projection,
                percentiles=each.percentiles,
            )
            for each in model.inputs.sensors
        ],
        "prior_map": model.inputs.has_map,
        "typical_steps": model.inputs.typical_steps.tolist(),
        "pixels": _encode_fusion(model.pixels),
        "strength": float(model.strength),
        "error_rate": float(model.error_rate),
        "context": context,
    }


def _encode_fusion(fusion: Fusion) -> Content:
    densities = [
        _lists(categories=each.categories, log_probabilities=each.log_probabilities)
        if isinstance(each, CategoryDistributions)
        else _lists(weights=each.clusters.weights, means=each.clusters.means, covariances=each.clusters.covariances)
        | _lists(classes=each.owners)
        for each in fusion.densities
    ]
    return {"densities": densities} | _lists(inputs=fusion.inputs, weights=fusion.weights)


def _lists(**arrays: Array) -> Content:
    return {name: array.tolist() for name, array in arrays.items()}


def decode(content: Content) -> tuple[Model, tuple[ClassEntry, ...], BandNames, bool]:
    """The arguments of `encode`."""
    numbers = _array([entry["number"] for entry in content["classes"]], (None,), 1, 2**31 - 1, int)
    _require(0 < len(numbers) <= MAX_CLASSES, np.diff(numbers) > 0)
    legend = tuple(
        ClassEntry(entry["number"], tidy(entry["name"]), tuple(_array(entry["colour"], (3,), 0, 255, int).tolist()))
        for entry in content["classes"]
    )
    sensors, components = zip(*map(_sensor, content["sensors"]), strict=True)
    names, has_map, numbered_by_user = content["band_names"], content["prior_map"], content["numbered_by_user"]
    _require(len(sensors) <= MAX_SENSORS, type(has_map) is type(numbered_by_user) is bool, type(names) is list)
    _require(len(names) in (0, len(sensors[0])), [isinstance(name, str | None) for name in names])
    inputs = Inputs(sensors, has_map, _array(content["typical_steps"], (len(sensors), 2), MIN_VARIANCE, MAX_VARIANCE))

    # Each input's sources, by their numbers of features. A prior map has categories in place of features.
    prior_map, context = [(None,)] * has_map, content["context"]
    pixels = _fusion(content["pixels"], [*((n,) for n in components), *prior_map], len(numbers))
    if context is not None:
        context = _context(context, [*((n, n, TEXTURE_FEATURES) for n in components), *prior_map], len(numbers))
    strength, error_rate = _number(content["strength"], 0, MAX_STRENGTH), _number(content["error_rate"], 0, 1)
    return Model(numbers, inputs, pixels, strength, error_rate, context), legend, tuple(names), numbered_by_user


def _sensor(stored: Content) -> tuple[Bands, int]:
    """Also its number of components."""
    bands = len(offsets := _array(stored["log_offsets"], (None,), 0))
    projection, percentiles = _array(stored["projection"], (None, bands)), _array(stored["percentiles"], (3, bands))
    _require(len(projection) <= min(bands, MAX_COMPONENTS), projection.any(axis=1), percentiles[1:] >= percentiles[:-1])
    return Bands(offsets, _array(stored["centres"], (bands,)), projection, percentiles), len(projection)


def _context(stored: Content, sources: list[tuple[int | None, ...]], classes: int) -> Context:
    log_priors = _array(stored["log_priors"], (classes,), -50, 0)
    tolerance = _array(stored["tolerance"], (classes, classes), 1e-6, 1)
    _require(_is_one(np.exp(log_priors).sum()), tolerance == tolerance.T, tolerance.diagonal() == 1)
    weight, fragmentation = _number(stored["evidence_weight"], 1e-3, 1), _number(stored["fragmentation"], 0, 1)
    return Context(_fusion(stored, sources, classes), log_priors, weight, tolerance, fragmentation)


def _fusion(stored: Content, sources: list[tuple[int | None, ...]], classes: int) -> Fusion:
    inputs = [n for n, dimensions in enumerate(sources) for _ in dimensions]
    _require(stored["inputs"] == inputs)
    densities = tuple(
        _mixture(density, dimension, classes) if dimension else _categorical(density, classes)
        for density, dimension in zip(stored["densities"], sum(sources, ()), strict=True)
    )
    return Fusion(densities, np.array(inputs), _array(stored["weights"], (2 ** inputs[-1], len(inputs)), 0, 1))


def _mixture(stored: Content, dimension: int, classes: int) -> ClassDensities:
    count = len(owners := _array(stored["classes"], (None,), 0, classes - 1, int))
    weights = _array(stored["weights"], (count,), 0, 1)
    means = _array(stored["means"], (count, dimension), -MAX_FEATURE, MAX_FEATURE)
    covariances = _array(stored["covariances"], (count, dimension, dimension), -MAX_VARIANCE, MAX_VARIANCE)
    _require(np.diff(owners) >= 0, _is_one(np.bincount(owners, weights, classes)))
    mixture = GaussianMixture(weights, means, covariances)
    # Only symmetric, positive definite covariances have whiteners.
    _require(np.abs(mixture.whiteners) <= MIN_VARIANCE**-0.5)
    return ClassDensities(mixture, owners)


def _categorical(stored: Content, classes: int) -> CategoryDistributions:
    categories = _array(stored["categories"], (None,))
    logs = _array(stored["log_probabilities"], (classes, len(categories) + 1), -50, 0)
    totals = np.exp(logs[:, :-1]).sum(axis=1)
    _require(np.diff(categories) > 0, logs[:, -1] == 0, not len(categories) or _is_one(totals))
    return CategoryDistributions(categories, logs)


def _array(
    value: Any, shape: tuple[int | None, ...], low: float = -FINITE, high: float = FINITE, kind: type = float
) -> Array:
    """None in `shape` is any length."""
    cells = np.array(value, object)
    _require([wanted in (None, side) for wanted, side in zip(shape, cells.shape, strict=True)])
    _require(set(map(type, cells.flat)) <= {int, kind})
    array: Array = cells.astype(kind)
    _require(array >= low, array <= high)
    return array


def _number(value: Any, low: float, high: float) -> float:
    return float(_array(value, (), low, high))


def _is_one(sums: Array) -> bool:
    return np.allclose(sums, 1, rtol=0, atol=1e-9)


def _require(*conditions: Any) -> None:
    if not all(map(np.all, conditions)):
        raise ValueError("The classifier breaks its schema.")
