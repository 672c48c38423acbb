"""Blind restoration and segmentation of noisy rasters: radar, multispectral and microscopy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwise.api.analysis import analyze
    from fieldwise.api.denoising import denoise, denoise_file
    from fieldwise.api.noise import estimate_noise
    from fieldwise.api.segmenting import segment, segment_file, snake
    from fieldwise.errors import FieldwiseError
    from fieldwise.models.mixture import GaussianMixture
    from fieldwise.models.pyramid import StochasticPyramid
    from fieldwise.results import Noise, Restoration, Segmentation

__version__ = "0.1.0.dev0"
__all__ = [
    "FieldwiseError",
    "GaussianMixture",
    "Noise",
    "Restoration",
    "Segmentation",
    "StochasticPyramid",
    "analyze",
    "denoise",
    "denoise_file",
    "estimate_noise",
    "segment",
    "segment_file",
    "snake",
]

# Names load on first use, so that the command line starts without the numerical libraries.
_HOMES = {
    "FieldwiseError": "errors",
    "GaussianMixture": "models.mixture",
    "Noise": "results",
    "Restoration": "results",
    "Segmentation": "results",
    "StochasticPyramid": "models.pyramid",
    "analyze": "api.analysis",
    "denoise": "api.denoising",
    "denoise_file": "api.denoising",
    "estimate_noise": "api.noise",
    "segment": "api.segmenting",
    "segment_file": "api.segmenting",
    "snake": "api.segmenting",
    "AutoregressiveField": "models.autoregressive.field",
    "CausalField": "models.causal",
    "DoublyStochasticField": "models.doubly_stochastic.field",
    "FrameToFrameField": "models.frame_to_frame",
    "GaussMarkovField": "models.noncausal",
    "SimultaneousField": "models.noncausal",
    "denoise_series": "api.series",
    "denoise_series_file": "api.series",
    "StreamingFilter": "api.streaming",
    "simulate": "api.simulation",
    "Classification": "results.classification",
    "Classifier": "api.classifying",
    "classify": "api.classifying",
    "classify_file": "api.classifying",
    "regularise": "api.classifying",
    "KernelDensity": "models.densities",
    "Change": "results.change",
    "detect_change": "api.changes",
    "detect_change_file": "api.changes",
    "estimate_height": "api.heights",
    "estimate_height_file": "api.heights",
    "deblur": "api.deblurring",
    "deblur_file": "api.deblurring",
    "Objects": "results.objects",
    "find_objects": "api.objects",
    "find_objects_file": "api.objects",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fieldwise' has no attribute {name!r}")
    return getattr(import_module(f"fieldwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
