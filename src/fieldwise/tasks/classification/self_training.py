"""Self-training: refit each class with pseudo-labels from a first map, since training shows only some of it."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.tasks.classification import surroundings
from fieldwise.tasks.classification.inputs import Inputs
from fieldwise.tasks.classification.model import Model

ROUNDS = 2
# Places are pseudo-labelled if the belief around them, averaged this widely, is above this: borders mix their classes.
AROUND, MIN_BELIEF = gaussian(1.5), 0.7
MAX_PSEUDO_LABELS = 20_000
# A class's pseudo-labels count this many times as much as its training, unless there are hardly more than so few.
PSEUDO_LABEL_WEIGHT, FEW = 2, 20


class CoarseWindow(NamedTuple):
    """A window of the scene, on the coarse grid."""

    features: list[Array]
    views: list[Array]
    edge_weights: Array

    @classmethod
    def of(cls, inputs: Inputs, window: Array) -> "CoarseWindow":
        views = inputs.views(window)
        coarse = [view[:, ::2, ::2].copy() for view in views]
        return cls(surroundings.describe(inputs, views), coarse, inputs.coarse_edge_weights(views[0]))


def on_pixels(model: Model, views: list[Array], points: list[Array], classes: Array) -> Model:
    """`views` are of a sample of the scene, and `points` and `classes` of the training."""
    belief = potts.marginals(model.pixels.evidence(views), model.strength, model.inputs.edge_weights(views[0]))
    places, both, weights = _pseudo_labelled([_confident_labels(model, belief, views[0])], classes)
    return replace(model, pixels=model.pixels.refitted(_joined(points, [views], places), both, weights))


def on_surroundings(
    model: Model, windows: list[CoarseWindow], described: list[Array], points: list[Array], classes: Array
) -> Model:
    """Likewise by the coarse map, whose own densities were fitted on the training's surroundings as `described`."""
    context = model.context
    assert context
    for _ in range(ROUNDS):
        beliefs = (context.belief(context.odds(window.features), window.edge_weights) for window in windows)
        labels = [
            _confident_labels(model, belief, each.views[0]) for belief, each in zip(beliefs, windows, strict=True)
        ]
        places, both, weights = _pseudo_labelled(labels, classes)
        around = _joined(described, [window.features for window in windows], places)
        context = replace(context, fusion=context.fusion.refitted(around, both, weights))
    if context.fragmentation:
        # The places pseudo-labelled there are mixtures, and would teach the pixels the coarse map's mistakes.
        return replace(model, context=context)
    own = _joined(points, [window.views for window in windows], places)
    return replace(model, pixels=model.pixels.refitted(own, both, weights), context=context)


def _pseudo_labelled(labels: list[Array], classes: Array) -> tuple[list[Array], Array, Array]:
    """The places chosen in each window; then the classes and the weights of the training and of those places."""
    step = 1 + sum(int(np.count_nonzero(window >= 0)) for window in labels) // MAX_PSEUDO_LABELS
    places = [np.flatnonzero(window >= 0)[::step] for window in labels]
    pseudo_labels = np.concatenate([window[chosen] for window, chosen in zip(labels, places, strict=True)])
    pseudo_weights = PSEUDO_LABEL_WEIGHT / (np.bincount(pseudo_labels)[pseudo_labels] + FEW)
    weights = np.append(1 / np.bincount(classes)[classes], pseudo_weights)
    return places, np.append(classes, pseudo_labels), weights


def _confident_labels(model: Model, belief: Array, components: Array) -> Array:
    """The class of each place in turn, or -1. A place just like a neighbour is filled in, and of no class.

    Nor is ground unlike all the training, which would teach a class to be sure of it.
    """
    around = smooth(np.nan_to_num(belief), AROUND)
    varying = np.isfinite(belief[0]) & (model.novelty(components) < 0.5)
    for shift in product((1, -1), (0, 1)):
        varying &= components[0] != np.roll(components[0], *shift)
    return np.where((around.max(axis=0) > MIN_BELIEF) & varying, around.argmax(axis=0), -1).ravel()


def _joined(trained: list[Array], windows: list[list[Array]], places: list[Array]) -> list[Array]:
    """Each source's training points, followed by its values at the places in each window."""
    return [
        np.hstack([points, *(w.reshape(len(w), -1)[:, at] for w, at in zip(rasters, places, strict=True))])
        for points, *rasters in zip(trained, *windows, strict=True)
    ]
