"""Clean patches, cut from pictures at random places, turns and scales."""

import math
from pathlib import Path

import cv2
import numpy as np
import torch
from drawings import drawing
from randomness import GROUP, SIDE, rng
from skimage import data
from torch import Tensor

DRAWINGS = 300
# scikit-image's colour pictures, each at these sizes. README.md credits them.
COLOUR = {
    "coffee": (1, 0.6),
    "chelsea": (1, 0.6),
    "rocket": (0.6,),
    "immunohistochemistry": (0.7,),
    "hubble_deep_field": (0.6,),
    "retina": (0.3,),
}


class Pictures:
    """The PNGs in each subfolder. Those of `drawn/` and `colour/` are made on first use."""

    def __init__(self, folder: Path) -> None:
        if not (drawn := folder / "drawn").exists():
            drawn.mkdir()
            for seed in range(DRAWINGS):
                cv2.imwrite(str(drawn / f"{seed}.png"), (65535 * drawing(seed)).astype(np.uint16))
        if not (colour := folder / "colour").exists():
            colour.mkdir()
            for name, zoom in ((name, zoom) for name, zooms in COLOUR.items() for zoom in zooms):
                picture = cv2.resize(getattr(data, name)(), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
                cv2.imwrite(str(colour / f"{name}{zoom}.png"), picture)
        self.sources = {source.name: [_read(path) for path in source.glob("*.png")] for source in folder.iterdir()}

    def patches(self, shares: dict[str, float], stretched: float = 0.0) -> Tensor:
        """A group, of which the share `stretched` is stretched along an axis, as slant range is."""
        return self.colours(shares, stretched)[0]

    def colours(self, shares: dict[str, float], stretched: float = 0.0) -> tuple[Tensor, Tensor]:
        """Likewise the brightness, and a difference of colours, which is zero for grey pictures."""
        sources = [self.sources[name] for name in rng.choice(list(shares), GROUP, p=list(shares.values()))]
        cuts = [_cut(source[rng.integers(len(source))], rng.random() < stretched) for source in sources]
        brightness = np.stack([cut if cut.ndim == 2 else cut.mean(axis=2) for cut in cuts])
        hue = np.cos(rng.uniform(0, 2 * math.pi) + np.arange(3) * 2 * math.pi / 3, dtype=np.float32) * (2 / 9) ** 0.5
        chroma = np.stack([0 * cut if cut.ndim == 2 else cut @ hue for cut in cuts])
        return torch.from_numpy(brightness).clamp(0, 1), torch.from_numpy(chroma)


def _read(path: Path) -> np.ndarray:
    picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return picture / np.float32(np.iinfo(picture.dtype).max)


def _cut(picture: np.ndarray, stretched: bool) -> np.ndarray:
    # Interpolation softens the finest detail, so half of the patches keep their pixels.
    exact = rng.random() < 0.5
    angle = rng.integers(4) * math.pi / 2 if exact else rng.uniform(0, 2 * math.pi)
    step = np.full(2, 1 if exact else rng.uniform(0.6, 1.5))
    step[rng.integers(2)] *= rng.choice([-1, 1]) * (rng.uniform(0.25, 0.75) if stretched else 1)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) * step
    centre = rng.integers(48, np.array(picture.shape[1::-1]) - 48)
    affine = np.column_stack([turn, centre - turn @ [SIDE // 2, SIDE // 2]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, affine, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REFLECT_101)
