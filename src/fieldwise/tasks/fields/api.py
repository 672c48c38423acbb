"""Simulated fields and radar scenes, with their truth."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Array, PathLike, Seed
from fieldwise.engine.sample import STRONGEST
from fieldwise.models import scenes
from fieldwise.noise import speckle
from fieldwise.tasks.fields.autoregressive import AutoregressiveField
from fieldwise.tasks.fields.doubly_stochastic import DoublyStochasticField

Model = Literal["farmland", "autoregressive", "doubly-stochastic"]
# A simulation is made in memory, in up to about 100 bytes a pixel.
MAX_PIXELS = 2**26
MAX_LOOKS, MAX_CORRELATION = 1000, 0.9
USUAL_ROOTS = {"autoregressive": (0.9, 0.9), "doubly-stochastic": (0.5, 0.99)}
# Under speckle, a field of unit variance stands for a backscatter that varies by this many dB about this level.
SPREAD_DB, LEVEL_DB = 3.0, -10.0


@dataclass(frozen=True, eq=False)
class Simulation:
    image: Array
    truth: Array
    header: Header = field(default_factory=Header, repr=False)

    def save(
        self, path: PathLike, *, truth: PathLike | None = None, cog: bool = False, overwrite: bool = False
    ) -> None:
        from fieldwise.io.writers import saving

        outputs = [
            saving.RasterOutput(name, (1, len(self.image), self.image.shape[1]), self.header)
            for name in (Path(path), truth)
        ]
        with saving.raster_sinks(outputs, cog=cog, overwrite=overwrite) as sinks:
            saving.copy_rasters([self.image, self.truth], sinks)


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
    """A scene and its truth, under speckle of `looks` and lag-1 `correlation`, or Gaussian noise of `sigma`.

    Farmland is a radar intensity, with 4 looks unless a noise is given. The fields have unit variance; under speckle
    they are taken as decibels, with a mean of -10 and a spread of 3. `rho` is the root (0.9), or one for each axis; for
    the doubly stochastic field it is their range (0.5 to 0.99).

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
    image = (
        truth * speckle.simulate(shape, int(looks), correlation, rng=rng)
        if looks
        else truth + sigma * rng.standard_normal(shape)
    )
    return Simulation(image.astype(np.float32), truth.astype(np.float32))
