"""Error and CPU time of segmentation, beside scikit-image tuned on the answer."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, product

import numpy as np
from measuring import cpu_seconds
from results import record
from scipy import ndimage, spatial
from skimage import filters, metrics, segmentation
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.noise import speckle

SIDE, FIELDS = 512, 50
PLACES = np.stack(np.indices((SIDE, SIDE)), axis=-1)


def fields(rng: np.random.Generator) -> Iterator[tuple]:
    for looks, correlation in ((1, 0), (4, 0.45)):
        figures = []
        for _ in range(3):
            truth = spatial.KDTree(rng.uniform(0, SIDE, (FIELDS, 2))).query(PLACES)[1]
            noisy = 10 ** rng.uniform(-2, -0.5, FIELDS)[truth] * speckle.simulate(
                truth.shape, looks, correlation, rng=rng
            )
            settings = product((100, 300, 1000), (1, 2, 3), (100, 500))
            peers = [partial(segmentation.felzenszwalb, np.log(noisy), *setting) for setting in settings]
            ours, *theirs = (
                sum(metrics.variation_of_information(truth, labels))
                for labels in (fw.segment(noisy).labels, *(peer() for peer in peers))
            )
            times = cpu_seconds(peers[np.argmin(theirs)], 3), cpu_seconds(partial(fw.segment, noisy), 3)
            figures.append((ours, min(theirs), times[0] / times[1]))
        ours, theirs, speed = np.mean(figures, axis=0)
        yield (
            f"{FIELDS} fields, L = {looks}, correlation {correlation}",
            "Felzenszwalb",
            f"{theirs / ours:.1f}",
            f"{speed:.1f}",
        )


def blobs(rng: np.random.Generator) -> Iterator[tuple]:
    figures = []
    for _ in range(3):
        down, across = np.moveaxis(PLACES - rng.uniform(220, 290, 2), -1, 0)
        truth = np.hypot(down, across) < 130 + 25 * np.cos(3 * np.arctan2(down, across) + rng.uniform(0, 7))
        noisy = truth + rng.normal(size=truth.shape)
        blurred = [ndimage.gaussian_filter(noisy, width) for width in (2, 3, 4, 6, 8)]
        otsu = min(np.mean((image > filters.threshold_otsu(image)) != truth) for image in blurred)
        chan_vese = partial(segmentation.morphological_chan_vese, noisy, 50, smoothing=2)
        wrong, ours = np.mean(chan_vese() != truth), np.mean((fw.snake(noisy).labels == 2) != truth)
        spent = cpu_seconds(partial(fw.snake, noisy))
        blurring = cpu_seconds(lambda noisy=noisy: filters.threshold_otsu(ndimage.gaussian_filter(noisy, 4)))
        figures.append((ours, otsu, min(wrong, 1 - wrong), blurring / spent, cpu_seconds(chan_vese, 1) / spent))
    ours, otsu, chan_vese, *speeds = np.mean(figures, axis=0)
    yield ("One faint object", "Blur and Otsu", f"{otsu / ours:.1f}", f"{speeds[0]:.1f}")
    yield ("One faint object", "Chan-Vese, 50 steps", f"{chan_vese / ours:.1f}", f"{speeds[1]:.0f}")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with threadpool_limits(1):
        headings = "Scene", "Peer", "Times less error", "Times less CPU"
        record("segment", headings, chain(fields(generator), blobs(generator)))
