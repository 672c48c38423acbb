"""The Potts prior on class probabilities that came from elsewhere."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.tasks.classification.decision import decide, normalised
from fieldwise.tasks.classification.densities import within_class_correlation
from fieldwise.tasks.classification.inputs import STRENGTH_WINDOWS, Inputs, montage

# Label smoothing: the shares of uniform probability to try. A forest whose trees all agree says 0, which no
# neighbour could overrule, so there is always some.
SMOOTHINGS = (0.03, 0.2, 0.45, 0.7)
# They are judged on pixels this far apart, where noise alone no longer makes them agree.
APART = 3
# On the full grid the same borders are rarer for each pixel, and the prior stronger by about this factor.
FINER = 2
# Probabilities may add up to 1, 100, 255 or anything else, but to the same everywhere, within this share.
SUM_TOLERANCE = 0.1
# Given probabilities are averaged over this width where they stand in for the beliefs.
NEARBY = gaussian(1.5)


@dataclass(frozen=True, eq=False)
class Regulariser:
    """A tile's bands are the probabilities, then those of any image that guides the borders."""

    numbers: Array
    guide: Inputs | None
    strength: float
    smoothing: float
    correlation: float = 0.0
    """The correlation of the given probabilities between neighbours within a class."""
    halo: int = potts.HALO
    alignment: int = 1

    @classmethod
    def fit(cls, sample: Array, numbers: Array, strength: float | None) -> Self:
        """`sample` is `(band, window, row, col)`."""
        probability, image = np.split(sample, [len(numbers)])
        sums = probability.sum(axis=0)
        sums = sums[np.isfinite(sums) & (sums != 0)]
        if (
            not sums.size
            or np.any(probability < 0)
            or np.ptp(np.percentile(sums, [1, 99])) > SUM_TOLERANCE * sums.max()
        ):
            raise InputError(
                "The probabilities must be (class, row, col), none negative, and add up to the same at every pixel: "
                "if classes come last, pass np.moveaxis(probability, -1, 0)."
            )
        task = cls(numbers, Inputs.fit([image]) if len(image) else None, strength or 0.0, SMOOTHINGS[0])
        if strength is None:
            task = task._tuned(montage(sample[..., ::APART, ::APART]))
        evidence, edge_weights = task._evidence_and_edge_weights(montage(sample[:, :STRENGTH_WINDOWS]))
        labels = potts.marginals(evidence, task.strength, edge_weights).argmax(axis=0)
        correlation = within_class_correlation(np.exp(np.take_along_axis(evidence, labels[None], 0)[0]), labels)
        return replace(task, correlation=correlation if task.strength else 0.0)

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        evidence, edge_weights = self._evidence_and_edge_weights(tile)
        belief = potts.marginals(evidence, self.strength, edge_weights)
        # As far as neighbours make the same mistakes, their agreement proves nothing, and the given uncertainty stays.
        nearby = normalised(smooth(np.exp(np.nan_to_num(evidence, nan=-20)), NEARBY))
        return decide(belief, (1 - self.correlation) * belief + self.correlation * nearby, self.numbers)

    def _tuned(self, sample: Array) -> Self:
        """With the label smoothing, and the strength, under which pixels are best predicted by the others."""
        tried = []
        for smoothing in SMOOTHINGS:
            evidence, _ = replace(self, smoothing=smoothing, guide=None)._evidence_and_edge_weights(sample)
            strength = potts.estimate_strength(evidence)
            tried.append((potts.pseudo_likelihood(evidence, strength), smoothing, strength))
        _, smoothing, strength = max(tried)
        return replace(self, smoothing=smoothing, strength=min(FINER * strength, potts.MAX_STRENGTH))

    def _evidence_and_edge_weights(self, tile: Array) -> tuple[Array, Array | None]:
        """A pixel whose probabilities are all 0 is missing."""
        probability, image = np.split(tile, [len(self.numbers)])
        known = np.isfinite(probability).all(axis=0) & (probability > 0).any(axis=0)
        shares = normalised(np.where(known, np.maximum(probability, 0), np.nan))
        edge_weights = self.guide.edge_weights(self.guide.views(image)[0]) if self.guide else None
        return np.log((1 - self.smoothing) * shares + self.smoothing / len(shares)), edge_weights
