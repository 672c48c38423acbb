"""Error and CPU time of change detection, beside a blurred log-ratio tuned on the answer."""

from functools import partial

import numpy as np
from measuring import cpu_seconds
from results import record
from scipy import ndimage, spatial
from skimage import filters
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.noise import speckle

SIDE, FIELDS, CORRELATION = 1024, 160, 0.5
PLACES = np.stack(np.indices((SIDE, SIDE)), axis=-1)
CASES = {
    "A flood of -10 dB": (4, [-10]),
    "Fields changed by 3 dB": (4, [-3, 3]),
    "Both at once": (4, [-10, -3, -10, 3]),
    "Fields changed by 3 dB, one look": (1, [-3, 3]),
    "No change": (4, [0]),
}


def log_ratio(before: np.ndarray, after: np.ndarray, width: float) -> np.ndarray:
    ratio = np.abs(np.log(ndimage.gaussian_filter(after, width) / ndimage.gaussian_filter(before, width)))
    return ratio > filters.threshold_otsu(ratio)


def compare(name: str, looks: int, steps: list[float], rng: np.random.Generator) -> tuple:
    field = spatial.KDTree(rng.uniform(0, SIDE, (FIELDS, 2))).query(PLACES)[1]
    db = np.where(np.arange(FIELDS) < FIELDS // 10, np.resize(steps, FIELDS), 0)[field]
    clean = 10 ** rng.uniform(-2, -0.5, FIELDS)[field]
    before, after = (
        (mean * speckle.simulate(db.shape, looks, CORRELATION, rng=rng)).astype(np.float32)
        for mean in (clean, clean * 10 ** (db / 10))
    )
    ours = np.mean(fw.detect_change(before, after).mask != (db != 0))
    theirs, width = min((np.mean(log_ratio(before, after, each) != (db != 0)), each) for each in (1, 2, 3, 5, 8))
    times = [cpu_seconds(partial(job, before, after), 3) for job in (fw.detect_change, partial(log_ratio, width=width))]
    return name, f"{ours:.2%}", f"{theirs:.2%}", f"{times[0] / times[1]:.1f}"


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with threadpool_limits(1):
        headings = "Scene", "Wrong pixels", "Those of the log-ratio", "Times its CPU"
        record("change", headings, (compare(case, *settings, generator) for case, settings in CASES.items()))
