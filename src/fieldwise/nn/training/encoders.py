"""ResNet, MobileNetV2 and DINOv2, each built from its weights, whose shapes give its widths and depths."""

from collections.abc import Iterator
from itertools import count, takewhile

import torch
from torch import Tensor, nn
from torch.nn import functional

from fieldwise.nn.training.weights import Weights, for_bands

# The channels of one attention head, in every size of DINOv2.
HEAD_WIDTH = 64
# The blocks of MobileNetV2 that work at each resolution. The first of each halves it.
MOBILE_STAGES = ((1,), (2,), (3, 4), (5,))


def is_transformer(weights: Weights) -> bool:
    return "embeddings.cls_token" in weights


def convolutional_stages(weights: Weights, bands: int) -> list[nn.Module]:
    """Five stages, each of which halves the resolution."""
    return list(_mobilenet(weights, bands) if "conv_stem.weight" in weights else _resnet(weights, bands))


class Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


def _numbered(weights: Weights, stem: str) -> list[str]:
    """`stem.0`, `stem.1` and so on, as far as the weights have them."""
    names = (f"{stem}.{number}" for number in count())
    return list(takewhile(lambda name: any(key.startswith(f"{name}.") for key in weights), names))


def _unit(weights: Weights, conv: str, norm: str, stride: int = 1, bands: int = 0) -> nn.Module:
    """A convolution and its batch normalisation."""
    kernels = for_bands(weights[f"{conv}.weight"], bands) if bands else weights[f"{conv}.weight"]
    (after, before, side, _), groups = kernels.shape, len(kernels) if conv.endswith("_dw") else 1
    unit = nn.Sequential(nn.Conv2d(before * groups, after, side, stride, side // 2, 1, groups, False))
    unit.append(nn.BatchNorm2d(after))[0].weight.data.copy_(kernels)
    for name in ("weight", "bias", "running_mean", "running_var"):
        if f"{norm}.{name}" in weights:
            getattr(unit[1], name).data.copy_(weights[f"{norm}.{name}"])
    return unit


def _resnet(weights: Weights, bands: int) -> Iterator[nn.Module]:
    yield nn.Sequential(_unit(weights, "conv1", "bn1", 2, bands), nn.ReLU(True))
    for stage in range(1, 5):
        layers = nn.Sequential(*[nn.MaxPool2d(3, 2, 1)] * (stage == 1))
        for place, block in enumerate(_numbered(weights, f"layer{stage}")):
            stride, depth = 2 if stage > 1 and not place else 1, 3 if f"{block}.conv3.weight" in weights else 2
            branch, shortcut = nn.Sequential(), nn.Identity()
            for n in range(1, depth + 1):
                branch.append(_unit(weights, f"{block}.conv{n}", f"{block}.bn{n}", stride if n == depth - 1 else 1))
                branch.extend([nn.ReLU(True)] * (n < depth))
            if f"{block}.downsample.0.weight" in weights:
                shortcut = _unit(weights, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            layers.extend([Residual(branch, shortcut), nn.ReLU(True)])
        yield layers


def _mobilenet(weights: Weights, bands: int) -> Iterator[nn.Module]:
    def block(name: str, stride: int) -> nn.Module:
        convs = ("conv_pw", "conv_dw", "conv_pwl") if f"{name}.conv_pwl.weight" in weights else ("conv_dw", "conv_pw")
        layers = nn.Sequential()
        for n, conv in enumerate(convs, 1):
            layers.append(_unit(weights, f"{name}.{conv}", f"{name}.bn{n}", stride if conv == "conv_dw" else 1))
            layers.extend([nn.ReLU6(True)] * (n < len(convs)))
        return layers if name.endswith(".0") else Residual(layers, nn.Identity())

    yield nn.Sequential(_unit(weights, "conv_stem", "bn1", 2, bands), nn.ReLU6(True), block("blocks.0.0", 1))
    for groups in MOBILE_STAGES:
        names = [name for group in groups for name in _numbered(weights, f"blocks.{group}")]
        yield nn.Sequential(*(block(name, 1 if place else 2) for place, name in enumerate(names)))


def _linear(weights: Weights, *names: str, scale: Tensor | float = 1.0) -> nn.Module:
    """These layers side by side."""
    weight, bias = (torch.cat([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
    layer = nn.Linear(*weight.shape[::-1], device="meta")
    layer.weight, layer.bias = nn.Parameter((weight.T * scale).T.contiguous()), nn.Parameter(bias * scale)
    return layer


def _layer_norm(weights: Weights, name: str) -> nn.Module:
    layer = nn.LayerNorm(len(weights[f"{name}.bias"]), 1e-6)
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return layer


class TransformerBlock(nn.Module):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        scales = [weights[f"{name}.layer_scale{n}.lambda1"] for n in (1, 2)]
        roles = (f"{name}.attention.attention.{role}" for role in ("query", "key", "value"))
        self.project = nn.Sequential(_layer_norm(weights, f"{name}.norm1"), _linear(weights, *roles))
        self.mix = _linear(weights, f"{name}.attention.output.dense", scale=scales[0])
        widen, narrow = _linear(weights, f"{name}.mlp.fc1"), _linear(weights, f"{name}.mlp.fc2", scale=scales[1])
        self.perceptron = nn.Sequential(_layer_norm(weights, f"{name}.norm2"), widen, nn.GELU(), narrow)
        self.heads = len(scales[0]) // HEAD_WIDTH

    def forward(self, tokens: Tensor) -> Tensor:
        roles = self.project(tokens).reshape(tokens.shape[0], -1, 3, self.heads, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(roles[0], roles[1], roles[2])
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.perceptron(tokens)


class Transformer(nn.Module):
    """DINOv2 on a square of `grid` x `grid` patches. It gives the tokens of three late blocks, as an image."""

    def __init__(self, weights: Weights, bands: int, grid: int) -> None:
        super().__init__()
        kernels = for_bands(weights["embeddings.patch_embeddings.projection.weight"], bands)
        width, patch = len(kernels), kernels.shape[-1]
        self.embed = nn.Conv2d(bands, width, patch, patch)
        self.embed.load_state_dict({"weight": kernels, "bias": weights["embeddings.patch_embeddings.projection.bias"]})
        positions = weights["embeddings.position_embeddings"]
        square = positions[:, 1:].transpose(1, 2).unflatten(2, (round((positions.shape[1] - 1) ** 0.5), -1))
        self.register_buffer("positions", functional.interpolate(square, (grid, grid), mode="bicubic"))
        self.register_buffer("first", weights["embeddings.cls_token"] + positions[:, :1])
        self.blocks = nn.ModuleList(TransformerBlock(weights, name) for name in _numbered(weights, "encoder.layer"))
        self.norm = _layer_norm(weights, "layernorm")
        self.taps = {max(len(self.blocks) - back, 0) for back in (4, 2, 1)}
        self.grid, self.side, self.channels = grid, grid * patch, width * len(self.taps)

    def forward(self, image: Tensor) -> Tensor:
        patches = (self.embed(image) + self.positions).flatten(2).transpose(1, 2)
        tokens, tapped = torch.cat([self.first.expand(image.shape[0], -1, -1), patches], 1), []
        for number, block in enumerate(self.blocks):
            tokens = block(tokens)
            if number in self.taps:
                tapped.append(self.norm(tokens[:, 1:]))
        return torch.cat(tapped, 2).reshape(-1, self.grid, self.grid, self.channels).permute(0, 3, 1, 2)
