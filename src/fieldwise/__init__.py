"""Blind restoration of noisy rasters: radar, multispectral and microscopy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwise.api.denoising import denoise, denoise_file
    from fieldwise.api.noise import estimate_noise
    from fieldwise.errors import FieldwiseError
    from fieldwise.models.mixture import GaussianMixture
    from fieldwise.models.pyramid import StochasticPyramid
    from fieldwise.results import Noise, Restoration

__version__ = "0.1.0.dev0"
__all__ = [
    "FieldwiseError",
    "GaussianMixture",
    "Noise",
    "Restoration",
    "StochasticPyramid",
    "denoise",
    "denoise_file",
    "estimate_noise",
]

# Names load on first use, so that the command line starts without the numerical libraries.
_HOMES = {
    "FieldwiseError": "errors",
    "GaussianMixture": "models.mixture",
    "Noise": "results",
    "Restoration": "results",
    "StochasticPyramid": "models.pyramid",
    "denoise": "api.denoising",
    "denoise_file": "api.denoising",
    "estimate_noise": "api.noise",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fieldwise' has no attribute {name!r}")
    return getattr(import_module(f"fieldwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
