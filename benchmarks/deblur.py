"""Error of deblurring, beside scikit-image's Wiener filter tuned on the answer."""

from collections.abc import Iterator

import numpy as np
from results import record
from scipy import ndimage
from skimage import color, data, restoration
from threadpoolctl import threadpool_limits

import fieldwise as fw

PICTURES = [
    data.camera()[40:360, 100:420] * 1.0,
    255 * color.rgb2gray(data.astronaut())[:320, :320],
    data.coins() * 1.0,
]
INNER = np.s_[20:-20, 20:-20]


def shake(rng: np.random.Generator, side: int = 21) -> np.ndarray:
    """The time that a camera spends at each offset, as it drifts along a smooth random path."""
    path = np.cumsum(ndimage.gaussian_filter1d(rng.normal(size=(2, 2000)), 150), axis=1)
    path -= path.mean(axis=1, keepdims=True)
    counts = np.histogram2d(*path / abs(path).max(), side, [(-1.05, 1.05)] * 2)[0]
    return counts / counts.sum()


def wiener(blurred: np.ndarray, kernel: np.ndarray, balance: float) -> np.ndarray:
    """With its borders faded, without which it rings."""
    padded = np.pad(np.pad(blurred, 20, "edge"), 20, "linear_ramp", end_values=blurred.mean())
    return restoration.wiener(padded, kernel, balance, clip=False)[40:-40, 40:-40]


def quality(rng: np.random.Generator) -> Iterator[tuple]:
    gaussian = ndimage.gaussian_filter(np.pad([[1.0]], 8), 2)
    for name, sigma in (
        ("Camera shake", 1),
        ("Camera shake", 8),
        ("Gaussian of width 2", 1),
        ("Gaussian of width 2", 8),
        ("Gaussian of width 2", "photons"),
    ):
        figures = []
        for picture in PICTURES:
            kernel, truth = shake(rng) if name == "Camera shake" else gaussian, picture[INNER]
            blurred = ndimage.convolve(picture, kernel)[INNER]
            blurred = rng.poisson(blurred) * 1.0 if sigma == "photons" else rng.normal(blurred, sigma)
            result = fw.deblur(blurred, kernel)
            estimates = [result.image, blurred, *(wiener(blurred, kernel, b) for b in np.geomspace(1e-4, 10, 11))]
            ours, before, *theirs = (10 * np.log10(np.mean((image - truth)[INNER] ** 2)) for image in estimates)
            figures.append((before - ours, min(theirs) - ours, np.mean(abs(result.image - truth) < 1.96 * result.std)))
        on_input, on_peer, covered = np.mean(figures, axis=0)
        yield name, sigma, f"{on_input:.1f}", f"{on_peer:.1f}", f"{covered:.0%}"


if __name__ == "__main__":
    with threadpool_limits(1):
        headings = "Blur", "Noise", "dB gained on the input", "on the best Wiener filter", "Truth within 1.96 std"
        record("deblur", headings, quality(np.random.default_rng(0)))
