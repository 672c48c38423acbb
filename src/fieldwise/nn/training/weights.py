"""The weights of pretrained encoders, from Hugging Face or from a folder. Only safetensors files are read."""

import os
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from fieldwise.core.errors import InputNotFoundError, ReadError

Weights = dict[str, torch.Tensor]
FILE = "model.safetensors"
UNTRAINED = "none"


def load_weights(encoder: str) -> Weights:
    if encoder == UNTRAINED:
        return _untrained()
    path = Path(encoder) / FILE if Path(encoder).is_dir() else _downloaded(encoder)
    try:
        return {name: tensor.float() for name, tensor in load_file(path).items()}
    except (OSError, SafetensorError):
        raise ReadError(f"{encoder} holds no readable {FILE}: give the folder of a model from Hugging Face.") from None


def for_bands(kernels: torch.Tensor, bands: int) -> torch.Tensor:
    """A first layer for colour pictures, for any number of bands. It responds to grey as before."""
    if bands == kernels.shape[1]:
        return kernels
    return kernels.sum(1, keepdim=True).repeat(1, bands, 1, 1) / bands


def _downloaded(name: str) -> Path:
    """Once it is in the cache, the hub is not asked again."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):
        return Path(hf_hub_download(name, FILE, local_files_only=True))
    try:
        return Path(hf_hub_download(name, FILE))
    except Exception as error:  # Those of the hub's HTTP client have no common base.
        raise InputNotFoundError(
            f"The encoder {name} is no folder, and could not be fetched from Hugging Face ({type(error).__name__}): "
            f"check the name and the connection, or set encoder (--encoder) to a folder with its {FILE}."
        ) from error


def _untrained() -> Weights:
    """A small ResNet with random weights."""
    shapes = {"conv1": (16, 3, 3, 3)}
    for stage, (before, after) in enumerate(((16, 16), (16, 32), (32, 48), (48, 64)), 1):
        shapes |= {f"layer{stage}.0.conv1": (after, before, 3, 3), f"layer{stage}.0.conv2": (after, after, 3, 3)}
        shapes |= {f"layer{stage}.0.downsample.0": (after, before, 1, 1)}
    return {f"{name}.weight": torch.nn.init.kaiming_normal_(torch.empty(shape)) for name, shape in shapes.items()}
