"""How hard the patch filter works."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """The work that one level of the pyramid does for each pixel."""

    prior: str
    coupled: int
    """Components are told apart by the full covariance of this many low frequencies, and the rest's variances."""
    pixels_per_patch: int
    least_odds: float
    """A component that is less probable than this, relative to the best, is dropped from a patch."""


SPARSE = Effort("small", coupled=15, pixels_per_patch=16, least_odds=0.7)
DENSE = Effort("large", coupled=24, pixels_per_patch=8, least_odds=0.25)
FINE = Effort("large", coupled=32, pixels_per_patch=8, least_odds=0.25)
