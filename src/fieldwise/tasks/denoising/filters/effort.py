"""How hard each method works."""

from dataclasses import dataclass

from fieldwise.core.types import Method


@dataclass(frozen=True)
class Effort:
    """The work that one level of the pyramid does for each pixel."""

    prior: str
    coupled: int = 0
    """Components are told apart by the full covariance of this many low frequencies, and the rest's variances."""
    pixels_per_patch: int = 0
    least_odds: float = 0.0
    """A component that is less probable than this, relative to the best, is dropped from a patch."""
    non_local: bool = False
    """Whether several bands in white noise end with a step on groups of similar patches."""


SPARSE = Effort("small", coupled=15, pixels_per_patch=16, least_odds=0.7)
DENSE = Effort("large", coupled=24, pixels_per_patch=8, least_odds=0.25)
FINE = Effort("large", coupled=32, pixels_per_patch=8, least_odds=0.25, non_local=True)
# These two filter by autoregressive fields, and use no trained prior.
STATIONARY, LOCAL = Effort("one field"), Effort("a field for each window")

# An effort for each level, the finest first. A fourth level gains nothing.
EFFORTS: dict[Method, tuple[Effort, ...]] = {
    "auto": (FINE, DENSE, DENSE),
    "fast": (SPARSE, SPARSE, SPARSE),
    "autoregressive": (STATIONARY,),
    "doubly-stochastic": (LOCAL, LOCAL, LOCAL),
}
# Speckle hides the frequencies that FINE adds, so it gains nothing from them.
SPECKLE_EFFORTS = EFFORTS | {"auto": (DENSE, DENSE, DENSE)}


def pilot_efforts(efforts: tuple[Effort, ...]) -> tuple[Effort, ...]:
    """For the first pass over speckle, whose quality matters little."""
    return efforts[:1] if efforts[0] in (STATIONARY, LOCAL) else (SPARSE,)
