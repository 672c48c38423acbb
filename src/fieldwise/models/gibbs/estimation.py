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
from fieldwise.models.gibbs.binomial import AutoBinomialField
from fieldwise.models.gibbs.labels import SecondOrderField
from fieldwise.models.gibbs.lattice import KINDS, Lattice
from fieldwise.models.gibbs.potts import PottsField
from fieldwise.models.neighbour_fields.neighbourhoods import Offset
from fieldwise.models.neighbour_fields.noncausal import GaussMarkovField

Estimator = Literal["pseudo-likelihood", "coding", "monte-carlo"]


@dataclass(frozen=True)
class GibbsFit:
    """What `fit_gibbs` and `choose_gibbs` return.

    Attributes
    ----------
    model : PottsField, SecondOrderField, AutoBinomialField or GaussMarkovField
        The fitted field, which can be sampled.
    order : int
        That of its neighbourhood.
    parameters : dict
        Those that were fitted, by name or by offset.
    std : dict
        Their standard errors.
    log_evidence : float
        In nats. It compares fits to the same pixels, as those of `choose_gibbs` are.
    """

    model: PottsField | SecondOrderField | AutoBinomialField | GaussMarkovField
    order: int
    parameters: dict[str | Offset, float]
    std: dict[str | Offset, float]
    log_evidence: float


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
    """Fit a Gibbs field to an image, with standard errors.

    Every method conditions on the pixels at the border and beside missing ones, so a crop needs no correction.

    Parameters
    ----------
    image : array of shape (row, col)
        Up to 4 million pixels. NaN or a mask marks missing ones.
    kind : type
        `PottsField`, `SecondOrderField`, `AutoBinomialField` or `GaussMarkovField`.
    order : int
        The number of distances at which pixels are neighbours: 1 for 4 neighbours, 2 for 8, and 3 for 12.
    method : {"pseudo-likelihood", "coding", "monte-carlo"}
        The pseudo-likelihood is the product of p(x_s | neighbours) over all pixels. Coding maximises that product over
        each set of pixels that are not neighbours, and averages. Monte Carlo maximum likelihood starts from the first,
        and estimates ratios of the partition function by sampling.
    levels : int, optional
        The number of labels or grey levels. By default, what the image shows.
    samples : int
        Sweeps in each round of the Monte Carlo method.
    rng : int or numpy.random.Generator
        The seed of the Monte Carlo method.

    Returns
    -------
    GibbsFit

    References
    ----------
    .. [1] Besag (1974), "Spatial interaction and the statistical analysis of lattice systems", Journal of the Royal
       Statistical Society B 36(2). doi:10.1111/j.2517-6161.1974.tb00999.x
    .. [2] Geyer and Thompson (1992), "Constrained Monte Carlo maximum likelihood for dependent data", Journal of the
       Royal Statistical Society B 54(3), 657-683. doi:10.1111/j.2517-6161.1992.tb01443.x

    Examples
    --------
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
    """Fit each kind of field at each order that can describe an image, and rank them by evidence.

    The log evidence of p parameters on n pixels is half the log pseudo-likelihood, which counts each pair of neighbours
    twice, less (p / 2) log n, as in the Bayesian information criterion (BIC).

    Parameters
    ----------
    image : array of shape (row, col)
        Up to 4 million pixels. NaN or a mask marks missing ones.
    kinds : iterable of type
        Among `PottsField`, `SecondOrderField`, `AutoBinomialField` and `GaussMarkovField`. By default, all.
    orders : iterable of int
        Of neighbourhood: 1 for 4 neighbours, 2 for 8, and 3 for 12.
    levels : int, optional
        The number of labels or grey levels. By default, what the image shows.

    Returns
    -------
    list of GibbsFit
        The best first.

    References
    ----------
    .. [1] Datcu, Seidel and Schwarz (1999), "Information mining in remote sensing image archives".

    Examples
    --------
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
    std = dict(zip(parameters, errors.tolist(), strict=True))
    return GibbsFit(family.model(theta), order, parameters, std, evidence)
