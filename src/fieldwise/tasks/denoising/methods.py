"""The denoising methods, by name."""

from fieldwise.core.types import Method
from fieldwise.models.doubly_stochastic.local_filter import LocalFilter
from fieldwise.tasks.denoising.filters.network_filter import Networks
from fieldwise.tasks.denoising.filters.patch_filter import PatchFilter
from fieldwise.tasks.denoising.filters.pyramid_filter import Pyramid
from fieldwise.tasks.denoising.filters.stationary import StationaryFilter
from fieldwise.tasks.denoising.filters.unit_filter import Design

METHODS: dict[Method, Design] = {
    "auto": Networks("additive-auto", "speckle-auto", "guided-auto"),
    "fast": Networks("additive-fast", "speckle-fast", None),
    "mixture": Pyramid(PatchFilter.design),
    "autoregressive": StationaryFilter,
    "doubly-stochastic": Pyramid(LocalFilter.design),
}
