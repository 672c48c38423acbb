"""A small U-Net that estimates unit-variance noise, and the variance of the estimate's error."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# For each size: the channels at 1/2, 1/4, 1/8 and 1/16 of the resolution, and the residual blocks down and up.
SIZES = {
    "fast": ((16, 32, 32, 32), (1, 1, 1, 1), (0, 1, 1)),
    "auto": ((32, 48, 64, 64), (1, 1, 1, 1), (1, 1, 1)),
}
# Lag-1 and lag-2 correlation between rows, the same between columns, and the std of log speckle (0 if additive).
CONDITIONS = 5
# Features saturate here, so that contrast far beyond the training's cannot make the output run away.
MAX_FEATURE = 48.0
MAX_OUTPUT = 16.0
GUIDE_WIDTH, MAX_GUIDE_FEATURE = 32, 4.0


class ZeroSumConv(nn.Conv2d):
    """A convolution whose weights on the first `free` channels sum to zero, so that it ignores their mean."""

    def __init__(self, free: int, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3)
        self.free = free

    def forward(self, x: Tensor) -> Tensor:
        image, rest = self.weight[:, : self.free], self.weight[:, self.free :]
        weight = torch.cat([image - image.mean((1, 2, 3), keepdim=True), rest], 1)
        return F.conv2d(F.pad(x, (1, 1, 1, 1), "replicate"), weight, self.bias).clamp(-MAX_FEATURE, MAX_FEATURE)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return x + self.second(F.relu(self.first(x) if bias is None else self.first(x) + bias))


class Stage(nn.ModuleList):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__(Block(width) for _ in range(blocks))

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        for block in self:
            x = block(x, bias)
        return x


class GuideEncoder(nn.Module):
    """Turns the edges of a clean image into biases for the blocks, which move their thresholds from place to place."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.edges = nn.ModuleList(ZeroSumConv(4, 4, GUIDE_WIDTH) for _ in widths)
        self.reduce = nn.ModuleList(nn.Conv2d(GUIDE_WIDTH, GUIDE_WIDTH, 2, stride=2) for _ in widths[1:])
        self.down = nn.ModuleList(nn.Conv2d(GUIDE_WIDTH, width, 1) for width in widths)
        self.up = nn.ModuleList(nn.Conv2d(GUIDE_WIDTH, width, 1) for width in widths[:-1])
        for conv in (*self.down, *self.up):
            conv.weight.data *= 0.1
            conv.bias.data *= 0

    def forward(self, guide: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        levels = []
        for level, edges in enumerate(self.edges):
            x = edges(_joined(F.pixel_unshuffle(guide, 2)))
            levels.append((x + self.reduce[level - 1](levels[-1]) if level else x).clamp(0, MAX_GUIDE_FEATURE))
            guide = F.avg_pool2d(guide, 2)
        down, up = ([conv(x) for conv, x in zip(convs, levels, strict=False)] for convs in (self.down, self.up))
        return down, up


class Network(nn.Module):
    def __init__(self, size: str, guided: bool) -> None:
        super().__init__()
        widths, down, up = SIZES[size]
        self.head = ZeroSumConv(4, 8 + CONDITIONS, widths[0])
        self.coarse = nn.ModuleList(ZeroSumConv(1, 1 + CONDITIONS, w) for w in widths[1:])
        self.encode = nn.ModuleList(Stage(w, n) for w, n in zip(widths, down, strict=True))
        self.decode = nn.ModuleList(Stage(w, n) for w, n in zip(widths, up, strict=False))
        self.reduce = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.enlarge = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.tail = nn.Conv2d(widths[0], 8, 3, padding=1)
        self.tail.weight.data *= 0.1
        self.guidance = GuideEncoder(widths) if guided else None

    def forward(self, image: Tensor, known: Tensor, condition: Tensor, guide: Tensor | None = None) -> Tensor:
        """Images are (n, 1, row, col), in multiples of 16. Returns the noise and the log variance."""
        down, up = self.guidance(guide) if self.guidance else ([None] * len(self.encode), [None] * len(self.decode))
        planes = condition[:, :, None, None].expand(-1, -1, image.shape[2] // 2, image.shape[3] // 2)
        x = self.head(_joined(F.pixel_unshuffle(image, 2), F.pixel_unshuffle(1 - known, 2), planes))
        pooled = _joined(F.avg_pool2d(image, 2), planes)
        skips = []
        for encode, bias, reduce, coarse in zip(self.encode, down, self.reduce, self.coarse, strict=False):
            skips.append(encode(x, bias))
            pooled = F.avg_pool2d(pooled, 2)
            x = reduce(skips[-1]) + coarse(pooled)
        x = self.encode[-1](x, down[-1])
        for enlarge, decode, bias in zip(self.enlarge[::-1], self.decode[::-1], up[::-1], strict=True):
            x = decode(skips.pop() + F.interpolate(enlarge(x), scale_factor=2), bias)
        return F.pixel_shuffle(self.tail(x).clamp(-MAX_OUTPUT, MAX_OUTPUT), 2)


def load(checkpoint: Path) -> Network:
    """The network that a name such as speckle-auto.pt stands for, with the weights in that file if it exists."""
    kind, size = checkpoint.stem.split("-")
    network = Network(size, guided=kind == "guided").to(memory_format=torch.channels_last)
    if checkpoint.exists():
        # A guided network may start from a copy of an additive one.
        network.load_state_dict(torch.load(checkpoint, weights_only=True), strict=kind != "guided")
    return network


def _joined(*planes: Tensor) -> Tensor:
    return torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)
