"""Error and CPU time of the three estimators of the Ising model's strength."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from measuring import cpu_seconds
from results import record
from threadpoolctl import threadpool_limits

from fieldwise.models.gibbs import PottsField, fit_gibbs

METHODS = ("coding", "pseudo-likelihood", "monte-carlo")
SIDE, IMAGES = 48, 100


def rows(rng: np.random.Generator) -> Iterator[tuple]:
    fits = [partial(fit_gibbs, kind=PottsField, method=method, rng=rng) for method in METHODS]
    for strength in (0.4, 0.85):
        images = [PottsField(2, strength).sample((SIDE, SIDE), sweeps=40, rng=rng) for _ in range(IMAGES)]
        errors = [[fit(image).model.strength - strength for image in images] for fit in fits]
        yield strength, *(f"{np.sqrt(np.mean(np.square(each))):.3f}" for each in errors)
    times = [cpu_seconds(partial(fit, images[0])) for fit in fits]
    yield "Relative CPU time", *(f"{spent / times[1]:.1f}" for spent in times)


if __name__ == "__main__":
    with threadpool_limits(1):
        record("gibbs", ("Strength", *METHODS), rows(np.random.default_rng(0)))
