"""Error and CPU time of heights, beside a boxcar and scikit-image's unwrapping tuned on the answer."""

from functools import partial

import numpy as np
from measuring import cpu_seconds
from results import record
from scipy import ndimage
from skimage.restoration import unwrap_phase
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.models import phase

SIDE, LOOKS, AMBIGUITY = 512, 4, 50.0
VIEW = {"incidence": 45, "spacing": 12}
# The standard deviation of the slope in radians a pixel, and the coherence in patches that cover a quarter.
CASES = {
    "Gentle, coherence 0.7": (0.25, 0.7),
    "Gentle, with patches of 0.2": (0.25, 0.2),
    "Steep, with patches of 0.4": (0.7, 0.4),
    "Fairly steep, with incoherent patches": (0.5, 0.03),
}


def smooth(rng: np.random.Generator, width: float) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), width)
    return field / field.std()


def boxcar(wave: np.ndarray, side: int) -> np.ndarray:
    return unwrap_phase(np.angle(ndimage.uniform_filter(wave, side))) * AMBIGUITY / (2 * np.pi)


def compare(name: str, steepness: float, patches: float, rng: np.random.Generator) -> tuple:
    radians = sum(width**1.3 * smooth(rng, width) for width in (1.5, 3, 6, 12, 24))
    radians *= steepness / np.gradient(radians, axis=1).std()
    truth, coherence = radians * AMBIGUITY / (2 * np.pi), np.where(smooth(rng, 12) > 0.7, patches, 0.7)
    wave = phase.simulate(radians, coherence, LOOKS, rng=rng)
    local = np.radians(VIEW["incidence"]) - np.arctan(np.gradient(truth, axis=1) / VIEW["spacing"])
    intensity = np.cos(local) ** 2 * rng.gamma(LOOKS, 1 / LOOKS, truth.shape)

    def errors(heights: np.ndarray) -> np.ndarray:
        return np.abs(heights - truth - np.median(heights - truth))

    estimate = partial(fw.estimate_height, wave, coherence, height_of_ambiguity=AMBIGUITY, **VIEW)
    results = estimate(), estimate(intensity)
    theirs, side = min((errors(boxcar(wave, each)).mean(), each) for each in (3, 5, 7))
    return (
        name,
        *(f"{error:.2f} m" for error in (theirs, *(errors(result.image).mean() for result in results))),
        f"{100 * np.mean(errors(results[1].image) < 2 * results[1].std):.0f}%",
        f"{cpu_seconds(estimate, 2) / cpu_seconds(partial(boxcar, wave, side), 2):.1f}",
    )


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with threadpool_limits(1):
        headings = "Terrain", "Boxcar", "Phase alone", "With intensity", "Within 2 std", "Times the boxcar's CPU"
        record("height", headings, (compare(case, *settings, generator) for case, settings in CASES.items()))
