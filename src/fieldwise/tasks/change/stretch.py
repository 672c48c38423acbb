"""Pictures in dB that were each stretched to eight bits, so that their levels can be compared only roughly."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise.description import Noise
from fieldwise.noise.models import GaussianModel
from fieldwise.tasks.change.background import WIDTH, Picked, averaged
from fieldwise.tasks.change.mixture import WEIGHT, Mixture
from fieldwise.tasks.change.scales import Linear

# A flood may cover most of a scene, so the dates are matched on ground this bright.
PERCENTILE = 80
# A difference that does not cross between dark ground and bright may be the stretch's, and counts for this share.
DISCOUNT = 0.25
# Thresholds in standard deviations of the noise. The first applies only if this share of the scene is twice as far.
DARKER, BRIGHTER, MIN_SHARE = 1.6, 5.0, 0.01


def stretched_scale(pair: Array, picked: Picked) -> Linear:
    """Equal ranges and equal noise each suggest a gain. Neither is reliable, and their geometric mean is taken."""
    means = picked(averaged(pair, WIDTH))
    noise = np.median(np.abs(means - picked(averaged(pair, 2 * WIDTH))), axis=-1)
    return Linear(GaussianModel(Noise()), np.percentile(means, PERCENTILE, axis=-1), (noise + 1e-6) ** -0.5)


@dataclass(frozen=True)
class Crossing:
    """The difference, in full where the ground became dark or ceased to be."""

    splits: tuple[float, ...]
    """Each date's threshold between dark ground and bright."""

    @classmethod
    def fit(cls, levels: Array, picked: Picked) -> Self:
        return cls(tuple(map(_otsu, picked(averaged(levels[:, 0], WIDTH)))))

    def signals(self, levels: Array) -> tuple[Array, Array]:
        (before, after), difference = averaged(levels[:, 0], WIDTH), levels[1, 0] - levels[0, 0]
        was_dark, is_dark = before < self.splits[0], after < self.splits[1]
        crosses = np.where(after < before, is_dark, was_dark & ~is_dark)
        return np.where(crosses, difference, DISCOUNT * difference), difference

    def mixture(self, levels: Array, picked: Picked) -> Mixture:
        """No ground is known to be unchanged, so the noise alone sets the thresholds."""
        signal, means = (averaged(image, WIDTH) for image in self.signals(levels))
        noise = 2 * float(np.median(np.abs(picked(means - averaged(means, 2 * WIDTH))))) + 1e-6
        darker = DARKER if np.mean(picked(signal) < -2 * DARKER * noise) > MIN_SHARE else BRIGHTER
        return Mixture(0, (-darker * noise, BRIGHTER * noise), noise, WEIGHT / 2)


def _otsu(values: Array) -> float:
    values = np.sort(values).astype(float)
    below = np.arange(1, len(values) + 1)
    separation = np.cumsum(values - values.mean()) ** 2 / (below * (len(values) + 1 - below))
    return float(values[separation.argmax()])
