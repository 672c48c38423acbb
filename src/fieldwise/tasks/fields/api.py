"""Simulated fields and radar scenes, with their truth."""

from typing import Any, Literal, get_args

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Seed
from fieldwise.engine.sample import STRONGEST
from fieldwise.models import scenes
from fieldwise.noise import speckle
from fieldwise.tasks.fields.autoregressive import AutoregressiveField
from fieldwise.tasks.fields.doubly_stochastic import DoublyStochasticField
from fieldwise.tasks.fields.result import Simulation

Model = Literal["farmland", "autoregressive", "doubly-stochastic"]
# A simulation is made in memory, in up to about 100 bytes a pixel.
MAX_PIXELS = 2**26
MAX_LOOKS, MAX_CORRELATION = 1000, 0.9
USUAL_ROOTS = {"autoregressive": (0.9, 0.9), "doubly-stochastic": (0.5, 0.99)}
# Under speckle, a field of unit variance stands for a backscatter that varies by this many dB about this level.
SPREAD_DB, LEVEL_DB = 3.0, -10.0


def simulate(
    model: Model = "farmland",
    shape: tuple[int, int] = (512, 512),
    *,
    rho: float | tuple[float, float] | None = None,
    multiplicity: int | tuple[int, int] = 2,
    looks: int | None = None,
    correlation: float = 0.0,
    sigma: float = 0.0,
    rng: Seed = 0,
) -> Simulation:
    """Simulate a scene, with its truth.

    Farmland is a radar intensity, with 4 looks unless a noise is given. The fields have unit variance; under speckle
    they are taken as decibels, with a mean of -10 and a spread of 3.

    Parameters
    ----------
    model : {"farmland", "autoregressive", "doubly-stochastic"}, default "farmland"
    shape : pair of int, default (512, 512)
    rho : float or pair of floats, optional
        The autoregressive field's root (0.9), or one for each axis. For the doubly stochastic field, the range of its
        roots (0.5 to 0.99).
    multiplicity : int or pair of int, default 2
        That of the roots.
    looks : int, optional
        Multiply by speckle of this equivalent number of looks (ENL).
    correlation : float, default 0
        The speckle's, between neighbours.
    sigma : float, default 0
        Add Gaussian noise of this standard deviation.
    rng : int or numpy.random.Generator, default 0
        The same seed gives the same scene.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> import numpy as np
    >>> made = simulate("autoregressive", (64, 80), looks=4)
    >>> made.image.shape, round(float(np.mean(made.image / made.truth)), 1)
    ((64, 80), 1.0)
    """
    checks.choice("model", model, get_args(Model))
    if np.prod(checks.checked_shape(shape, 2)) > MAX_PIXELS:
        raise InputError(f"A simulated scene has up to {MAX_PIXELS:,} pixels: choose a smaller size.")
    checks.number("correlation", correlation, 0, MAX_CORRELATION)
    checks.number("sigma", sigma, 0, STRONGEST)
    if looks is not None and checks.number("looks", looks, 1, MAX_LOOKS) % 1:
        raise InputError(f"looks must be a whole number, not {looks}.")
    if looks is None and model == "farmland" and not sigma:
        looks = 4
    if (sigma if looks else correlation) or (model == "farmland" and rho is not None):
        raise InputError("correlation goes with looks, sigma without them, and rho with a field: leave one out.")
    try:
        rng = np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a whole number of 0 or more, or a numpy Generator, not {rng!r}.") from None
    if model == "farmland":
        truth = scenes.farmland(shape, rng=rng)
    else:
        roots: Any = USUAL_ROOTS[model] if rho is None else rho
        roots = np.broadcast_to(roots, 2).tolist() if np.size(roots) in (1, 2) else roots
        if model == "autoregressive":
            truth = AutoregressiveField(roots, multiplicity).sample(shape, rng=rng)
        else:
            truth = DoublyStochasticField(roots, multiplicity).sample(shape, rng=rng)
        truth = 10 ** ((LEVEL_DB + SPREAD_DB * truth) / 10) if looks else truth
    if looks:
        image = truth * speckle.simulate(shape, int(looks), correlation, rng=rng)
    else:
        image = truth + sigma * rng.standard_normal(shape)
    return Simulation(image.astype(np.float32), truth.astype(np.float32))
