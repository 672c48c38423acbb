"""How well a network found the labels that were held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The Tversky index weighs a missed pixel by this, and a false one by the rest.
MISS_WEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class Scores:
    """A network against labels that it had not yet learned from. Each measure has a value for each class.

    Attributes
    ----------
    names : tuple of str
        Those of the classes.
    confusion : array
        Pixels, with a row for each true class and a column for each found one.

    Examples
    --------
    >>> scores = Scores(("mucosa", "polyp"), np.array([[80, 0], [10, 10]]))
    >>> [round(measure[1].item(), 2) for measure in (scores.dice, scores.tversky, scores.matching)]
    [0.67, 0.59, 0.9]
    """

    names: tuple[str, ...]
    confusion: NDArray[np.int64]

    @property
    def dice(self) -> NDArray[np.float64]:
        """TP / (TP + FN / 2 + FP / 2). NaN for a class of which nothing was held out."""
        return self._overlap(0.5)

    @property
    def tversky(self) -> NDArray[np.float64]:
        """TP / (TP + 0.7 FN + 0.3 FP), in which a miss counts for more than a false alarm."""
        return self._overlap(MISS_WEIGHT)

    @property
    def matching(self) -> NDArray[np.float64]:
        """The simple matching coefficient, (TP + TN) / all."""
        wrong = self.confusion.sum(axis=0) + self.confusion.sum(axis=1) - 2 * self.confusion.diagonal()
        return np.asarray(1 - wrong / (self.confusion.sum() or np.nan))

    def _overlap(self, miss_weight: float) -> NDArray[np.float64]:
        true, found = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        sizes = np.where(true > 0, miss_weight * true + (1 - miss_weight) * found, np.nan)
        return np.asarray(self.confusion.diagonal() / sizes)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values. NaN becomes `None`."""
        measures = {name: getattr(self, name).tolist() for name in ("dice", "tversky", "matching")}
        plain = {name: [None if np.isnan(value) else value for value in row] for name, row in measures.items()}
        return {"names": list(self.names), "confusion": self.confusion.tolist(), **plain}

    def __str__(self) -> str:
        if not self.confusion.any():
            return "There were too few labels to hold any out."
        width = max(map(len, ("class", *self.names)))
        lines = [f"{'class':{width}}     Dice  Tversky matching"]
        for name, *values in zip(self.names, self.dice, self.tversky, self.matching, strict=True):
            lines.append(f"{name:{width}}" + "".join(f"{value:9.3f}".replace("nan", "  -") for value in values))
        return "\n".join([*lines, f"On {self.confusion.sum():,} held-out pixels."])
