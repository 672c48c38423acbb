"""The two kinds of segmenter, and their export to ONNX."""

import io

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from fieldwise.core.errors import InputError
from fieldwise.core.quiet import ignoring
from fieldwise.nn.training.encoders import Transformer, convolutional_stages, is_transformer
from fieldwise.nn.training.weights import load_weights

# A whole frame is this many patches across for a transformer, and this many pixels for a U-Net.
GRID, FRAME_SIDE = 18, 128
HEAD_WIDTH, DECODER_WIDTH, FULL_RESOLUTION_WIDTH = 48, 32, 16
DROPOUT = 0.2


def _block(before: int, after: int, side: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, side, 1, side // 2, bias=False), nn.BatchNorm2d(after), nn.ReLU(True))


class Probe(nn.Module):
    """A small head on a frozen transformer."""

    def __init__(self, encoder: Transformer, classes: int) -> None:
        super().__init__()
        self.encoder, self.side = encoder.requires_grad_(False), encoder.side
        self.head = nn.Sequential(
            nn.Dropout2d(DROPOUT),
            _block(encoder.channels, HEAD_WIDTH, 1),
            _block(HEAD_WIDTH, HEAD_WIDTH),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            _block(HEAD_WIDTH, HEAD_WIDTH),
            nn.Conv2d(HEAD_WIDTH, classes, 1),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.encoder(image))


class UNet(nn.Module):
    """Its decoder adds each skip connection, which costs half as much as joining it.

    On tiles it has three stages, and ends at full resolution. On whole frames it has five, and ends at a quarter.
    """

    def __init__(self, stages: list[nn.Module], bands: int, classes: int, whole: bool) -> None:
        super().__init__()
        self.encoder, self.side = nn.ModuleList(stages if whole else stages[:3]).eval(), FRAME_SIDE if whole else 0
        skips = [skip.shape[1] for skip in self._skips(torch.zeros(1, bands, 32, 32))][: -2 if whole else None]
        widths = [FULL_RESOLUTION_WIDTH if not whole and n == 3 else DECODER_WIDTH for n in range(len(skips))]
        # With many bands, the spectrum of one pixel must have room to pass.
        widths = [max(width, min(bands, 64), min(2 * classes, 64)) for width in widths]
        self.lateral = nn.ModuleList(_block(skip, width, 1) for skip, width in zip(skips, widths, strict=True))
        self.decoder = nn.ModuleList(map(_block, widths, [*widths[1:], widths[-1]]))
        self.logits = nn.Conv2d(widths[-1], classes, 1)

    def _skips(self, image: Tensor) -> list[Tensor]:
        skips = [image]
        for stage in self.encoder:
            skips.append(stage(skips[-1]))
        return skips[::-1]

    def forward(self, image: Tensor) -> Tensor:
        x = None
        for skip, lateral, decode in zip(self._skips(image), self.lateral, self.decoder, strict=False):
            x = decode(lateral(skip) if x is None else lateral(skip) + functional.interpolate(x, scale_factor=2.0))
        return self.logits(x)


Segmenter = Probe | UNet


def build(encoder: str, bands: int, classes: int, whole: bool) -> Segmenter:
    weights = load_weights(encoder)
    if is_transformer(weights) and not whole:
        raise InputError(f"{encoder} sees whole frames: set whole (--whole), or choose a convolutional encoder.")
    try:
        if is_transformer(weights):
            return Probe(Transformer(weights, bands, GRID), classes)
        return UNet(convolutional_stages(weights, bands), bands, classes, whole)
    except (KeyError, RuntimeError):
        raise InputError(
            f"The encoder {encoder} is of an unknown kind: give a DINOv2, or timm's ResNet or MobileNetV2."
        ) from None


def exported(network: Segmenter, bands: int, producer: str, metadata: dict[str, str]) -> bytes:
    """From `image` to `logits`. The last value of the metadata ends the file."""
    file, free = io.BytesIO(), {} if network.side else {2: "rows", 3: "cols"}
    with ignoring(Warning):
        torch.onnx.export(
            network.cpu().float().eval(),
            (torch.zeros(1, bands, network.side or 32, network.side or 32),),
            file,
            input_names=["image"],
            output_names=["logits"],
            dynamic_axes={"image": free, "logits": free},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    model.producer_name = producer
    onnx.helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
