"""Fitting a Gibbs field to an image, and choosing among fields."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, get_args

import numpy as np

from fieldwise.core.checks import choice, whole
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed
from fieldwise.models.gibbs import conditional, monte_carlo
from fieldwise.models.gibbs.lattice import KINDS, Lattice

Estimator = Literal["pseudo-likelihood", "coding", "monte-carlo"]


@dataclass(frozen=True)
class GibbsFit:
    model: Any
    """The fitted field, which can be sampled."""
    order: int
    parameters: dict[Any, float]
    """Those that were fitted, by name or by offset."""
    std: dict[Any, float]
    """Their standard errors."""
    log_evidence: float
    """In nats. It compares fits to the same pixels, as those of `choose_gibbs` are."""


def fit_gibbs(
    image: Any,
    kind: type,
    order: int = 1,
    *,
    method: Estimator = "pseudo-likelihood",
    levels: int | None = None,
    samples: int = 300,
    rng: Seed = 0,
) -> GibbsFit:
    """Fit a `PottsField`, `SecondOrderField`, `AutoBinomialField` or `GaussMarkovField` to a `(row, col)` array.

    The pseudo-likelihood is the product of p(x_s | neighbours) over all pixels. Coding maximises that product, there
    a true likelihood, over each set of pixels that are not neighbours, and averages. Monte Carlo maximum likelihood
    starts from the pseudo-likelihood's estimate, and takes ratios of Z from rounds of `samples` sweeps (Datcu et al.
    1999). All three condition on the pixels at the border and beside missing ones, so a crop needs no correction.

    `order` counts the distances at which pixels are neighbours. `levels` is by default what the image shows.

    >>> from fieldwise.models.gibbs import PottsField
    >>> labels = PottsField(levels=3, strength=0.8).sample((96, 96), rng=0)
    >>> round(fit_gibbs(labels, PottsField).model.strength, 1)
    0.8
    """
    choice("method", method, get_args(Estimator))
    lattice = Lattice.of(image, kind, order, levels)
    groups = conditional.codings(lattice) if method == "coding" else [lattice.inner]
    theta, covariance = conditional.estimate(lattice, groups)
    if method == "monte-carlo":
        samples = whole("samples", samples, 10 * len(theta), 10**7)
        theta, covariance = monte_carlo.estimate(lattice, theta, covariance, samples, np.random.default_rng(rng))
    return _summary(lattice, order, theta, covariance)


def choose_gibbs(
    image: Any, kinds: Iterable[type] = KINDS, orders: Iterable[int] = (1, 2, 3), *, levels: int | None = None
) -> list[GibbsFit]:
    """Fit each kind of field at each order that can describe the image, and list them by evidence, the best first.

    The log evidence of p parameters on n pixels is half the log pseudo-likelihood, which counts each pair of
    neighbours twice, less (p / 2) log n: Laplace's approximation, under a prior worth one pixel.

    >>> from fieldwise.models.gibbs import PottsField
    >>> best = choose_gibbs(PottsField(levels=3, strength=0.35, order=2).sample((64, 64), rng=0))[0]
    >>> type(best.model).__name__, best.order
    ('PottsField', 2)
    """
    candidates, refusal = [], InputError("There is nothing to choose from: give at least one kind and one order.")
    for kind, order in product(_listed(kinds), _listed(orders)):
        try:
            candidates.append((Lattice.of(image, kind, order, levels), order))
        except InputError as error:
            if not any(kind is each for each in KINDS):
                raise
            refusal = error
    if not candidates:
        raise refusal
    shared = np.logical_and.reduce([lattice.inner for lattice, _ in candidates])
    fits = [
        _summary(replace(lattice, inner=shared), order, *conditional.estimate(lattice, [shared]))
        for lattice, order in candidates
    ]
    return sorted(fits, key=lambda fit: -fit.log_evidence)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) else [given]


def _summary(lattice: Lattice, order: int, theta: Array, covariance: Array) -> GibbsFit:
    family, design = lattice.family, lattice.family.design(lattice.state)[lattice.inner]
    fit = sum(family.log_probabilities(theta, part).sum() for part in conditional.chunks(design))
    theta = family.feasible(theta)
    parameters = family.named(theta)
    nudges = 1e-6 * (1 + np.abs(theta))
    moved = np.array([list(family.named(theta + nudge).values()) for nudge in np.diag(nudges)])
    slopes = (moved - list(parameters.values())) / nudges[:, None]
    errors = np.sqrt(np.abs(np.diag(slopes.T @ covariance @ slopes)))
    evidence = float(fit - len(theta) * np.log(len(design))) / 2
    return GibbsFit(
        family.model(theta), order, parameters, dict(zip(parameters, errors.tolist(), strict=True)), evidence
    )
