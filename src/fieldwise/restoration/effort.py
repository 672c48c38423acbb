"""How hard each method works. The entries of a tuple are the levels of the pyramid, the finest first."""

from dataclasses import dataclass

from fieldwise.restoration.patch_filter import Effort
from fieldwise.results import Method

SPARSE = Effort("small", coupled=15, pixels_per_patch=16)
DENSE = Effort("large", coupled=24, pixels_per_patch=8)
FINE = Effort("large", coupled=32, pixels_per_patch=8)


@dataclass(frozen=True)
class Plan:
    main: tuple[Effort, ...]
    faint: tuple[Effort, ...] = (SPARSE, SPARSE, SPARSE)
    """For the components of a multi-band image that are nearly all noise."""
    pilot: tuple[Effort, ...] = (SPARSE, SPARSE)
    """For the first pass over speckle, whose quality matters little."""


PLANS: dict[Method, Plan] = {"auto": Plan((FINE, DENSE, DENSE)), "fast": Plan((SPARSE, SPARSE, SPARSE))}
