"""Quality and CPU time of blind denoising, beside BM3D and OpenCV's non-local means."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
from measuring import cpu_seconds, error_db
from results import record
from skimage import data
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.models import scenes
from fieldwise.noise import speckle

METHODS = ("auto", "fast")
COMPARED = (*METHODS, "mixture")
# None of these trained the networks or the mixture.
GREY = [data.camera(), data.coins(), data.moon(), data.page()]
MOTORCYCLE = np.moveaxis(data.stereo_motorcycle()[0], -1, 0)
COLOUR = [MOTORCYCLE[:, :256, 200:456], MOTORCYCLE[:, 220:476, 420:676]]


def quality(rng: np.random.Generator) -> Iterator[tuple]:
    truths = [scenes.farmland((384, 384), rng=rng).clip(max=0.5) for _ in range(2)] + [(GREY[0] + 10.0) ** 2]
    for looks, correlation in ((1, 0), (1, 0.35), (4, 0.55)):
        figures = []
        for truth in truths:
            noisy = truth * speckle.simulate(truth.shape, looks, correlation, rng=rng)
            results = [fw.denoise(noisy, method) for method in COMPARED]
            peer = peers.block_matching_on_speckle(noisy, speckle.simulate((1024, 1024), looks, correlation, rng=rng))
            gains = [error_db(peer**0.5, truth**0.5) - error_db(result.image**0.5, truth**0.5) for result in results]
            figures.append([*gains, covered(results[0], truth)])
        *gains, share = np.mean(figures, axis=0)
        yield (
            f"Speckle, {looks} look{'s' * (looks > 1)}, correlation {correlation}",
            *(f"{gain:+.2f}" for gain in gains),
            "",
            f"{share:.0%}",
        )
    for name, truths, sigma in (("Grey", GREY, 10), ("Grey", GREY, 25), ("Grey", GREY, 50), ("Colour", COLOUR, 25)):
        figures = []
        for truth in truths:
            noisy = truth + rng.normal(0, sigma, truth.shape)
            results = [fw.denoise(noisy, method) for method in COMPARED]
            images = [
                peers.block_matching(noisy, sigma),
                *(r.image for r in results),
                peers.non_local_means(noisy, sigma),
            ]
            peer, *errors = (error_db(image.clip(0, 255), truth) for image in images)
            figures.append([*np.subtract(peer, errors), covered(results[0], truth)])
        *gains, share = np.mean(figures, axis=0)
        yield (f"{name} pictures, sigma {sigma}", *(f"{gain:+.2f}" for gain in gains), f"{share:.0%}")


def covered(result: fw.Restoration, truth: np.ndarray) -> float:
    return np.mean(abs(result.image - truth) < 1.96 * result.std)


def speed(rng: np.random.Generator) -> Iterator[tuple]:
    for side in (128, 1024):
        truth = np.tile(GREY[0], (2, 2))[-side:, -side:] + 10.0
        noisy = truth + rng.normal(0, 25, truth.shape)
        block_matching = cpu_seconds(partial(peers.block_matching, noisy, 25), repeats=1)
        for name, image in (
            ("Gaussian", noisy),
            ("speckle", truth**2 * speckle.simulate(truth.shape, 1, 0.35, rng=rng)),
        ):
            means = cpu_seconds(partial(peers.non_local_means, noisy, 25))
            auto, fast = (cpu_seconds(partial(fw.denoise, image, method)) for method in METHODS)
            yield (
                f"{side} x {side}, {name}",
                f"{block_matching / auto:.0f}",
                f"{block_matching / fast:.0f}",
                f"{means / fast:.1f}",
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        headings = "dB gained on BM3D", *COMPARED, "OpenCV", "truth within 1.96 std"
        record("denoise-quality", headings, quality(np.random.default_rng(0)))
        headings = "Times less CPU", "auto, than BM3D", "fast, than BM3D", "fast, than OpenCV"
        record("denoise-speed", headings, speed(np.random.default_rng(1)))
