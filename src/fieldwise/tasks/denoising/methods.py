"""The denoising methods, by name."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from fieldwise.core.types import Array, Method
from fieldwise.models.doubly_stochastic.local_filter import LocalFilter
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.filters import effort
from fieldwise.tasks.denoising.filters.patch_filter import PatchFilter
from fieldwise.tasks.denoising.filters.pyramid_filter import Covariance, NoiseShape, Pyramid, PyramidFilter
from fieldwise.tasks.denoising.filters.stationary import StationaryFilter
from fieldwise.transforms.mnf import BandRotation

UnitFilter = PyramidFilter | StationaryFilter


class Design(Protocol):
    """A way to filter noise of unit variance."""

    @property
    def depth(self) -> int:
        """The levels of the pyramid, each of which has its own band rotation."""

    def fit(
        self, sample: Array, rotations: list[BandRotation], noise: Noise, covariance: Covariance | None
    ) -> UnitFilter: ...


@dataclass(frozen=True)
class Stationary:
    depth: int = 1

    def fit(
        self, sample: Array, rotations: list[BandRotation], noise: Noise, covariance: Covariance | None
    ) -> UnitFilter:
        return StationaryFilter.fit(sample, rotations[0], NoiseShape.usual(noise, covariance).spectrum())


class Designs(NamedTuple):
    additive: Design
    speckle: Design
    pilot: Design
    """For the first pass over speckle, whose quality matters little."""


SPARSE, DENSE, FINE = (partial(PatchFilter.design, effort=each) for each in (effort.SPARSE, effort.DENSE, effort.FINE))
LOCAL = LocalFilter.design
FAST, PILOT, LOCAL_FIELDS = Pyramid((SPARSE,) * 3, SPARSE), Pyramid((SPARSE,), SPARSE), Pyramid((LOCAL,) * 3, LOCAL)
# A fourth level gains nothing, and speckle hides the frequencies that FINE adds.
METHODS: dict[Method, Designs] = {
    "auto": Designs(Pyramid((FINE, DENSE, DENSE), SPARSE, non_local=True), Pyramid((DENSE,) * 3, SPARSE), PILOT),
    "fast": Designs(FAST, FAST, PILOT),
    "autoregressive": Designs(Stationary(), Stationary(), Stationary()),
    "doubly-stochastic": Designs(LOCAL_FIELDS, LOCAL_FIELDS, Pyramid((LOCAL,), LOCAL)),
}
