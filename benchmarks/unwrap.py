"""Wrong cycles, error and CPU time of `unwrap`, beside snaphu after the better of two boxcars."""

import os
from contextlib import contextmanager

import numpy as np
import snaphu
from height import SIDE, smooth
from results import record
from scipy import ndimage
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.models import phase

# The looks, and the standard deviation of the slope in radians a pixel.
CASES = {"Gentle, 1 look": (1, 0.15), "Gentle, 4 looks": (4, 0.15), "Steep, 4 looks": (4, 0.7)}


@contextmanager
def silence():
    """snaphu writes its log to the process's own standard output."""
    kept = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)


def compare(name: str, looks: int, steepness: float, rng: np.random.Generator) -> tuple:
    truth = sum(width**1.3 * smooth(rng, width) for width in (2, 4, 8, 16, 32))
    truth *= steepness / np.gradient(truth, axis=1).std()
    coherence = np.clip(0.55 + 0.15 * (patches := smooth(rng, 12)), 0, 0.9) * (patches > -0.8)
    wave = phase.simulate(truth, coherence, looks, rng=rng).astype(np.complex64)

    def measured(job) -> tuple[float, float, float]:
        start = sum(os.times()[:4])
        error = (job() - truth)[coherence > 0]
        error = np.abs(error - 2 * np.pi * np.round(np.median(error) / (2 * np.pi)))
        return 100 * np.mean(error > np.pi), np.median(error), sum(os.times()[:4]) - start

    def peer(side: int) -> np.ndarray:
        mean = ndimage.uniform_filter(wave / np.abs(wave), side)
        with silence():
            return snaphu.unwrap(mean, np.abs(mean).clip(0, 1), looks * side**2, cost="smooth", init="mcf")[0]

    ours, theirs = measured(lambda: fw.unwrap(wave).image), np.min([measured(lambda s=s: peer(s)) for s in (3, 5)], 0)
    return (
        name,
        f"{ours[0]:.2f}% ({theirs[0]:.2f}%)",
        f"{ours[1]:.2f} ({theirs[1]:.2f})",
        f"{ours[2] / theirs[2]:.2f}",
    )


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with threadpool_limits(1):
        fw.unwrap(np.exp(1j * generator.random((SIDE, SIDE)) * 4))  # Loads the kernels.
        headings = "Phase", "A cycle off", "Median error, radians", "CPU time over snaphu's"
        record("unwrap", headings, (compare(case, *settings, generator) for case, settings in CASES.items()))
