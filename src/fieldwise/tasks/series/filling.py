"""Fill a series' gaps: from a pixel's other dates, then from how the pixels around the gap differ from that."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import averages, gaps
from fieldwise.core.types import Array
from fieldwise.tasks.series.factors import FactorModel
from fieldwise.tasks.series.kriging import Kriging

MAX_FIT_VALUES, MAX_FIT_PIXELS = 2**21, 2**13
# A layer joins the model across dates if the fit has this many of its pixels, or half of all.
MIN_PIXELS = 300
# Neighbouring pixels say nearly the same, so about this many count as one when a layer's loadings are judged.
PIXELS_PER_SAMPLE = 40
# The variance of a gap's error falls by up to this share near known pixels.
NEARNESS = 0.5


@dataclass(frozen=True, eq=False)
class GapFiller:
    """Works on an additive scale, on `(layer, row, col)` values that are NaN where missing."""

    modelled: Array
    """Which layers the model across dates holds."""
    model: FactorModel
    inflation: Array
    """For each modelled layer, how many times the variance grows because its loadings rest on few pixels."""
    unseen: list[tuple[Array, Array, Kriging]]
    """For each band: the layers that the model lacks, those it holds, and the weights from the second to the first."""
    # Known pixels reach about 30 pixels into a gap.
    halo: int = 32

    @classmethod
    def fit(cls, sample: Array, days: Array, bands: Array) -> Self:
        """`sample` is `(layer, ...)`. Each layer has a date in `days`, and a number in `bands`."""
        values = sample.reshape(len(sample), -1).T
        values = values[np.isfinite(values).any(axis=1)]
        seen = np.isfinite(values).sum(axis=0)
        most = min(MAX_FIT_PIXELS, MAX_FIT_VALUES // len(sample))
        values = values[np.sort(np.random.default_rng(0).permutation(len(values))[:most])].astype(float)
        counts = np.isfinite(values).sum(axis=0)
        modelled = counts >= min(MIN_PIXELS, counts.max() / 2)
        model = FactorModel.fit(values[:, modelled])
        values[:, modelled] = np.where(
            np.isfinite(values[:, modelled]), values[:, modelled], model.predict(values[:, modelled])[0]
        )
        unseen = []
        for band in np.unique(bands[~modelled]):
            lacking, held = (np.flatnonzero((bands == band) & (modelled == which)) for which in (False, True))
            if len(held):
                unseen.append(
                    (lacking, held, Kriging.fit(days[held], values[:, held], counts[held] / len(values), days[lacking]))
                )
        unsampled = 1 - seen[modelled] / seen.max()
        inflation = 1 + unsampled * model.loadings.shape[1] * PIXELS_PER_SAMPLE / seen[modelled]
        return cls(modelled, model, inflation, unseen)

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """An estimate and its variance at every pixel that is missing, if some date has seen it."""
        known = np.isfinite(values)
        mean, variance = np.full(values.shape, np.nan), np.full(values.shape, np.nan)
        predicted = self.model.predict(values[self.modelled].reshape(self.modelled.sum(), -1).T)
        mean[self.modelled], variance[self.modelled] = (part.T.reshape(-1, *values.shape[1:]) for part in predicted)
        variance[self.modelled] *= self.inflation[:, None, None]
        for layer in np.flatnonzero(self.modelled):
            _follow_neighbours(mean[layer], variance[layer], values[layer], known[layer])
        for lacking, held, kriging in self.unseen:
            mean[lacking] = np.tensordot(kriging.weights, np.where(known[held], values[held], mean[held]), 1)
            inherited = np.tensordot(np.square(kriging.weights), variance[held] * ~known[held], 1)
            variance[lacking] = kriging.variance[:, None, None] + inherited
            for layer in lacking:
                _follow_neighbours(mean[layer], variance[layer], values[layer], known[layer])
        mean[:, ~known.any(axis=0)] = np.nan
        return mean, variance


def _follow_neighbours(mean: Array, variance: Array, values: Array, known: Array) -> None:
    """Carry the misses at known pixels into the gaps, in place."""
    if known.any() and not known.all():
        misses = np.where(known, values - mean, 0).astype(np.float32)
        mean += gaps.fill(misses[None], known[None])[0]
        variance *= 1 - NEARNESS * np.minimum(2 * averages.blur(known, 2), 1)
