"""Fit a model to training pixels. Every choice is made on patches that the densities did not see."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from fieldwise.core import masks
from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.tasks.classification import fragmentation, self_training, surroundings
from fieldwise.tasks.classification.examples import Examples
from fieldwise.tasks.classification.fusion import CrossValidation
from fieldwise.tasks.classification.inputs import CORRELATION_POWER, Inputs, montage
from fieldwise.tasks.classification.model import Context, Model
from fieldwise.tasks.classification.self_training import CoarseWindow
from fieldwise.tasks.classification.training import Chip, TrainingReader

# Pixels read around training for the trial of pixels alone, and for the features of their surroundings.
PIXEL_HALO, CONTEXT_HALO = 4, 32
# The densities are fitted on up to this many pixels of each class.
FITTING_PIXELS = 1500
# Windows of the sample for self-training on pixels alone.
SELF_TRAINING_WINDOWS = 24
# The strength is raised by this factor, if that leaves at most this share of the errors, until there are so few.
STRENGTH_STEP, SPECKS_LEFT, FEW_SPECKS = 1.3, 0.8, 0.002
# Surroundings would only blur the map if pixels, under the prior, get just this share wrong, or this share of what
# they get wrong without it; unless some class, of more than a few pixels, is wrong as often as this.
GOOD_ENOUGH, CURED, LOST_CLASS, FEW = 0.04, 0.3, 0.35, 20
# The second holds only for densities that earn this weight. With less, patches differ by more than noise.
TRUSTED = 0.85
# If pixels get this share wrong without the prior, the densities so overlap that a small error in one tips whole
# fields.
OVERLAPPING = 0.1
# Classes whose pixels are taken for each other by this share are left half to the coarse map, and more often, wholly.
CONFUSION = 0.005
# Even then, pixels keep this much tolerance in a scene whose borders are real, and less as more is smoothed away.
MIN_TOLERANCE = 0.4
# The weight of coarse evidence falls from 1 to 1 / (1 + this), as the share of its borders that are noise rises to 1.
MAX_SMOOTHING = 15


def learn(inputs: Inputs, sample: Array, reader: TrainingReader, examples: Examples, numbers: Array) -> Model:
    """`sample` is `(band, window, row, col)`, of all the inputs. Every training pixel is valid in the image."""
    chips = [(chip._replace(values=np.empty(0)), inputs.views(chip.values)) for chip in reader.chips(PIXEL_HALO)]
    chosen = examples.thinned(FITTING_PIXELS)
    parts = [(chip.numbers, [view[:, chip.rows, chip.cols] for view in views]) for chip, views in chips]
    points = _table(parts, chosen)
    some = examples.subset(chosen)
    validated = CrossValidation.run(inputs.sources, points, some)
    model = Model(numbers, inputs, validated.whole, inputs.strength(validated.whole, sample))

    evidence = validated.held_out(points, some.folds)
    alone = float(np.mean(evidence.argmax(axis=0) != some.classes))
    strength, wrong = _tried_strength(model.strength, _held_out_fields(inputs, validated, chips, examples), examples)
    worst = np.max(np.bincount(examples.classes, wrong) / (np.bincount(examples.classes) + FEW))
    only_noisy = validated.whole.weights[-1].max() > TRUSTED
    if wrong.mean() > max(GOOD_ENOUGH, CURED * alone * only_noisy) or worst > LOST_CLASS:
        model = replace(model, error_rate=float(wrong[chosen].mean()))
        return _with_context(model, _tolerance(evidence, some), reader, some, chosen, points)
    model = replace(model, strength=strength, error_rate=float(wrong.mean()))
    if alone < OVERLAPPING:
        return model
    views = [montage(view) for view in inputs.views(sample[:, :SELF_TRAINING_WINDOWS])]
    return self_training.on_pixels(model, views, points, some.classes)


def _with_context(
    model: Model, tolerance: Array, reader: TrainingReader, examples: Examples, chosen: Array, points: list[Array]
) -> Model:
    inputs = model.inputs
    here, beside = _described(inputs, reader, chosen)
    validated = CrossValidation.run(surroundings.sources(inputs), here, examples)
    context = Context(validated.whole, examples.log_priors, 1.0, tolerance)
    windows = [CoarseWindow.of(inputs, window) for window in reader.windows()]
    # Borders within training areas are noise. If the scene has no more than they do, much can be smoothed away.
    held_out = [validated.held_out(table, examples.folds) + examples.log_priors[:, None] for table in (here, beside)]
    maps = [context.odds(window.features) for window in windows]
    borders = _disagreement([(odds[:, 1:], odds[:, :-1]) for one in maps for odds in (one, one.swapaxes(1, 2))])
    noise_share = min(_disagreement([(held_out[0], held_out[1])]) / max(borders, 1e-9), 1)
    weight = 1 / (1 + MAX_SMOOTHING * noise_share**2)
    lag = model.error_rate - float(np.mean(held_out[0].argmax(axis=0) != examples.classes))
    components, means = [window.views[0] for window in windows], [window.features[0] for window in windows]
    degree = fragmentation.degree(components, means, inputs.correlation_factor, lag)
    tolerance = np.maximum(tolerance, MIN_TOLERANCE * weight)
    context = replace(context, weight=weight, tolerance=tolerance, fragmentation=degree)
    # The coarse map now deals with the noise that neighbours share.
    model = replace(model, strength=model.strength / inputs.correlation_factor**CORRELATION_POWER, context=context)
    return self_training.on_surroundings(model, windows, here, points, examples.classes)


def _table(parts: list[tuple[Array, list[Array]]], chosen: Array | slice = slice(None)) -> list[Array]:
    """Each source's `(feature, example)` values, from those of numbered examples."""
    order = np.argsort(np.concatenate([numbers for numbers, _ in parts]))[chosen]
    return [np.concatenate(each, axis=-1)[..., order] for each in zip(*(values for _, values in parts), strict=True)]


def _held_out_fields(
    inputs: Inputs, validated: CrossValidation, chips: list[tuple[Chip, list[Array]]], examples: Examples
) -> list[tuple[Chip, Array, Array]]:
    """Each chip with its evidence and edge weights, under the densities that held out the nearest training."""
    folds = []
    for chip, views in chips:
        numbers = np.full(views[0].shape[1:], -1)
        numbers[chip.rows, chip.cols] = chip.numbers
        folds.append(examples.folds[masks.from_nearest(numbers, numbers >= 0)].ravel())
    rasters = zip(*(views for _, views in chips), strict=True)
    points = [np.hstack([view.reshape(len(view), -1) for view in each]) for each in rasters]
    evidence = validated.held_out(points, np.hstack(folds))
    parts = np.split(evidence, np.cumsum(list(map(len, folds)))[:-1], axis=1)
    return [
        (chip, part.reshape(-1, *views[0].shape[1:]), inputs.edge_weights(views[0]))
        for (chip, views), part in zip(chips, parts, strict=True)
    ]


def _tried_strength(
    strength: float, fields: list[tuple[Chip, Array, Array]], examples: Examples
) -> tuple[float, Array]:
    """The estimated strength, raised for as long as that clears specks from the training, and the pixels still wrong.

    Pseudo-likelihood gives too little where the densities are wrong in their tails, as they are for few-look speckle.
    """
    best, bar = None, np.inf
    while best is None or (bar > FEW_SPECKS and strength <= potts.MAX_STRENGTH):
        wrong = np.empty(len(examples.classes), bool)
        for chip, evidence, edge_weights in fields:
            labels = potts.marginals(evidence, strength, edge_weights)[:, chip.rows, chip.cols].argmax(axis=0)
            wrong[chip.numbers] = labels != examples.classes[chip.numbers]
        if wrong.mean() > bar:
            break
        best, bar, strength = (strength, wrong), SPECKS_LEFT * wrong.mean(), STRENGTH_STEP * strength
    assert best
    return best


def _tolerance(evidence: Array, examples: Examples) -> Array:
    """Thin features survive because the coarse map has no say between classes that pixels tell apart."""
    posterior = softmax(evidence, axis=0)
    confusion = np.array([posterior[:, examples.classes == owner].mean(axis=1) for owner in range(examples.count)])
    tolerance = 1 / (1 + np.square(np.maximum(confusion, confusion.T) / CONFUSION))
    return np.asarray(np.maximum(tolerance, np.eye(examples.count)))


def _described(inputs: Inputs, reader: TrainingReader, chosen: Array) -> tuple[list[Array], list[Array]]:
    """The surroundings of the chosen training pixels, and of the pixels two above them or two to their left."""
    parts = []
    for chip in reader.chips(CONTEXT_HALO):
        upwards = 2 * (chip.numbers % 2)
        rows = np.stack([chip.rows, np.maximum(chip.rows - upwards, 0)])
        cols = np.stack([chip.cols, np.maximum(chip.cols - 2 + upwards, 0)])
        parts.append((chip.numbers, surroundings.describe(inputs, inputs.views(chip.values), (rows, cols))))
    both = _table(parts, chosen)
    return [values[:, 0] for values in both], [values[:, 1] for values in both]


def _disagreement(pairs: list[tuple[Array, Array]]) -> float:
    """How often two `(class, ...)` sets of evidence, where both are known, favour different classes."""
    differ = np.concatenate([(a.argmax(axis=0) != b.argmax(axis=0))[np.isfinite(a[0] + b[0])] for a, b in pairs])
    return float(differ.mean()) if differ.size else 0.0
