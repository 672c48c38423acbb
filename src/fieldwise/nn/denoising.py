"""The denoising U-Nets, which `scripts/denoiser` trains."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fieldwise.core.types import Array
from fieldwise.nn.sessions import run

Name = Literal["additive-auto", "additive-fast", "speckle-auto", "speckle-fast", "guided-auto"]
# The side of one pixel of the coarsest level.
STRIDE = 16
# The range in which the variance was trained.
LOG_VARIANCES = -9, 5
# From this variance on, as at contrast beyond the training's, the estimate of the noise fades to zero.
# The small networks understate their error there.
FADE_VARIANCES = {"auto": 1.0, "fast": 0.8}


@dataclass(frozen=True)
class DenoisingNetwork:
    """A network, and what it is told of noise that has unit variance."""

    name: Name
    correlations: tuple[float, ...] = (0, 0, 0, 0)
    """At lags 1 and 2 between rows, then between columns. For speckle, those of the intensity."""
    log_std: float = 0
    """For the log of speckle: the standard deviation that it was divided by, which says how skewed it is."""

    def __call__(
        self, image: Array, known: Array, origin: tuple[int, int], guide: Array | None = None
    ) -> tuple[Array, Array]:
        """The noise at the `known` pixels, and the variance of its error. The others must hold fill values.

        `origin` anchors the strides to the scene. `guide`, for the guided network, is a denoised image of the same
        place, in units of the noise that it had.
        """
        margins = [(start % STRIDE, -(start + side) % STRIDE) for start, side in zip(origin, image.shape, strict=True)]
        planes = {"image": _padded(image, margins, "symmetric"), "known": _padded(known, margins, "constant")}
        if guide is not None:
            planes["guide"] = _padded(guide, margins, "symmetric")
        output = run(self.name, condition=np.array([[*self.correlations, self.log_std]], np.float32), **planes)
        noise, log_variance = output[0, :, margins[0][0] :, margins[1][0] :][:, : image.shape[0], : image.shape[1]]
        variance = np.exp(np.clip(log_variance, *LOG_VARIANCES))
        # The pixel as it is errs by 1. Where the network expects to do no better, it gives way.
        limit = FADE_VARIANCES[self.name.split("-")[1]]
        beyond = np.divmod(np.flatnonzero(variance > limit), image.shape[1])
        noise[beyond] *= (limit / variance[beyond]) ** 4
        return noise, np.minimum(variance, 1, out=variance)


def _padded(plane: Array, margins: list[tuple[int, int]], mode: Literal["symmetric", "constant"]) -> Array:
    plane = np.ascontiguousarray(plane, np.float32)
    return (np.pad(plane, margins, mode) if any(map(any, margins)) else plane)[None, None]
