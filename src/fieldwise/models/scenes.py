"""Simulated scenes with known truth."""

import numpy as np
from scipy.spatial import KDTree

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array, Seed

FIELD_AREA = 3500
FIELD_DB = (-16.0, -5.0)
WATER_DB = -23.0
TARGET_AREA = 12_000
TARGET_DB = 12.0


def farmland(shape: tuple[int, int], *, rng: Seed = None) -> Array:
    """The mean radar intensity of gently mottled fields, with a thin river and bright point targets."""
    rng = np.random.default_rng(rng)
    rows, cols = np.indices(shape)
    centres = rng.uniform(0, shape, (1 + rows.size // FIELD_AREA, 2))
    # Distance by the larger coordinate, on a tilted grid, gives parcels with parallel sides.
    tilt = np.array([[0.94, -0.34], [0.34, 0.94]])
    field = KDTree(centres @ tilt).query(np.stack([rows, cols], axis=-1) @ tilt, p=np.inf)[1]
    db = rng.uniform(*FIELD_DB, len(centres))[field] + 8 * smooth(rng.standard_normal(shape), gaussian(5))
    course = shape[0] * rng.uniform(0.3, 0.7) + shape[0] / 10 * np.sin(cols / 70) + 8 * np.sin(cols / 23)
    db[np.abs(rows - course) < 2.5] = WATER_DB
    intensity = smooth(10 ** (db / 10), gaussian(0.5))
    intensity[*rng.integers(shape, size=(rows.size // TARGET_AREA, 2)).T] = 10 ** (TARGET_DB / 10)
    return intensity
