"""Values as an analyst looks at them: radar in dB, and everything stretched between percentiles."""

import numpy as np

from fieldwise.core.types import Array, Units
from fieldwise.noise import speckle
from fieldwise.noise.models import DARKEST


def displayed(values: Array, units: Units | None) -> Array:
    """One band, NaN where missing."""
    values = np.where(np.isfinite(values), values, np.nan).astype(float)
    if units in (None, "db"):
        return values
    intensity = speckle.to_intensity(values, units or "intensity")
    positive = intensity[intensity > 0]
    return np.asarray(10 * np.log10(np.maximum(intensity, DARKEST * np.median(positive) if positive.size else 1)))


def displayed_std(std: Array, estimate: Array, units: Units | None) -> Array:
    if units in (None, "db"):
        return std
    relative = std / (np.maximum(estimate, std, dtype=float) + 1e-300)
    return np.asarray(speckle.DB_PER_NEPER * (2 if units == "amplitude" else 1) * relative)


def limits(values: Array, low: float = 0.5, high: float = 99.5) -> tuple[float, float]:
    valid = values[np.isfinite(values)]
    least, most = np.percentile(valid, [low, high]) if valid.size else (0.0, 1.0)
    return float(least), float(most if most > least else least + max(1.0, abs(least)))
