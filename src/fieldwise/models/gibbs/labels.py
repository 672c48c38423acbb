"""Fields of labels without order, whose energy counts the cliques that agree."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.checks import coefficients, finite, whole
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.gibbs import sweeps
from fieldwise.models.gibbs.family import DiscreteField, Family, neighbour
from fieldwise.models.neighbour_fields.neighbourhoods import half_neighbourhood

# Estimation holds a number for each pixel, label and parameter.
MAX_LABELS = 16

PAIRS = [[(0, 0), offset] for offset in half_neighbourhood(2)]
SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]
TRIPLES = [[corner for corner in SQUARE if corner != left_out] for left_out in SQUARE]


@dataclass(frozen=True)
class SecondOrderField(DiscreteField):
    """The multilevel logistic model, of ten parameters.

    A clique adds minus its parameter to the energy if its labels agree, and plus it otherwise.

    Parameters
    ----------
    levels : int
        The number of labels, from 2 to 16.
    single : float
        For a single pixel, which agrees if its label is 0.
    pairs : four floats
        For pairs across, down, down to the left and down to the right.
    triples : four floats
        For a 2 x 2 square without its top left, top right, bottom left and bottom right.
    square : float
        For the whole square.

    References
    ----------
    .. [1] Datcu, Seidel and Schwarz (1999), "Information mining in remote sensing image archives".

    Examples
    --------
    >>> stripes = SecondOrderField(levels=3, pairs=(1.0, -0.3, 0, 0)).sample((64, 64), rng=0)
    >>> bool(np.mean(stripes[:, 1:] == stripes[:, :-1]) > 0.75)
    True
    """

    levels: int
    single: float = 0.0
    pairs: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    triples: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    square: float = 0.0

    def __post_init__(self) -> None:
        if finite("pairs", self.pairs).shape != (4,) or finite("triples", self.triples).shape != (4,):
            raise InputError("pairs and triples must be four numbers each.")
        self.natural()

    def natural(self) -> tuple[Family, Array]:
        theta = coefficients("A parameter", [self.single, *self.pairs, *self.triples, self.square])
        return SecondOrderFamily(self.levels, 2, identifiable=False), theta


class CliqueFamily(Family):
    """Each statistic is `gain` times the number of agreeing cliques of some shapes."""

    gain: int

    def __init__(self, levels: int, order: int, shapes: list[list[Any]]) -> None:
        self.levels, self.order = whole("levels", levels, 2, MAX_LABELS), order
        self.offsets, self.start, self._shapes = half_neighbourhood(order), np.zeros(len(shapes)), shapes
        # For every clique that holds a pixel: its parameter, and the offsets of its other pixels.
        self._around = [
            (n, [np.subtract(other, own) for other in shape if other != own])
            for n, group in enumerate(shapes)
            for shape in group
            for own in shape
        ]
        places = [[3 * row + col + 4 for row, col in others] or [sweeps.LABEL_ZERO] for _, others in self._around]
        self._places = np.array([np.resize(others, 3) for others in places])
        self._parameter = np.array([n for n, _ in self._around])

    def statistics(self, state: Array) -> Array:
        def agreeing(shape: list[Any]) -> int:
            first, *others = (neighbour(state, offset) for offset in shape)
            return int(np.logical_and.reduce([first == other for other in others or [np.zeros_like(state)]]).sum())

        return np.array([self.gain * sum(map(agreeing, group)) for group in self._shapes], float)

    def design(self, state: Array) -> Array:
        """How each statistic would change, were the pixel given each label."""
        counts = np.zeros((len(self.start), self.levels, *state.shape), np.int8)
        labels = np.arange(self.levels)[:, None, None]
        for n, offsets in self._around:
            first, *others = [neighbour(state, offset) for offset in offsets] or [np.zeros_like(state)]
            counts[n] += (first == labels) & np.logical_and.reduce([first == other for other in others])
        counts -= np.take_along_axis(counts, state[None, None], axis=1)
        return np.asarray(self.gain * counts.transpose(2, 3, 1, 0))

    def log_conditionals(self, theta: Array, design: Array) -> Array:
        return np.asarray(-np.logaddexp.reduce(_logits(theta, design)))

    def derivatives(self, theta: Array, design: Array) -> tuple[Array, Array]:
        logits = _logits(theta, design)
        shares = np.exp(logits - logits.max(axis=0))
        weighted = design * (shares / shares.sum(axis=0)).T[..., None]
        means = np.einsum("nkp->np", weighted)
        return -means, np.tensordot(weighted, design, ((0, 1), (0, 1))) - means.T @ means

    def sweep(self, state: Array, free: Array, theta: Array, rng: np.random.Generator) -> None:
        used = theta[self._parameter] != 0
        # Past this, a clique is as good as a constraint, and the product of 25 would overflow.
        factors = np.exp(np.clip(self.gain * theta[self._parameter][used], -25, 25))
        sweeps.draw_labels(state, free, self._places[used], factors, self.levels, np.asarray(rng.random(state.shape)))


def _logits(theta: Array, design: Array) -> Array:
    """`(label, pixel)`, since sums over a short last axis are slow."""
    return np.ascontiguousarray((design.reshape(-1, len(theta)) @ theta).reshape(design.shape[:2]).T)


class SecondOrderFamily(CliqueFamily):
    """Order 1 keeps the single pixels, and the pairs across and down."""

    gain = 2
    NAMES = ("single", *(f"{kind}[{n}]" for kind in ("pairs", "triples") for n in range(4)), "square")

    def __init__(self, levels: int, order: int, identifiable: bool = True) -> None:
        # With two labels, whether a triple agrees is a linear function of whether its pairs do.
        second = [0, 1, 2, 3, 4, 9] if identifiable and levels == 2 else list(range(10))
        self._kept = [0, 1, 2] if whole("order", order, 1, 2) == 1 else second
        shapes = [[(0, 0)], *PAIRS, *TRIPLES, SQUARE]
        super().__init__(levels, order, [[shapes[n]] for n in self._kept])

    def named(self, theta: Array) -> dict[Any, float]:
        return {self.NAMES[n]: float(value) for n, value in zip(self._kept, theta, strict=True)}

    def model(self, theta: Array) -> SecondOrderField:
        ten = [self.named(theta).get(name, 0.0) for name in self.NAMES]
        return SecondOrderField(self.levels, ten[0], tuple(ten[1:5]), tuple(ten[5:9]), ten[9])
