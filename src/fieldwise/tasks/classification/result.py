"""What classification returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fieldwise.tasks.classification.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Accuracy:
    """A map against reference data, in pixels.

    >>> found = Accuracy(("land", "water"), np.array([[45, 5], [0, 50]]))
    >>> found.overall, found.kappa, found.producers.tolist()
    (0.95, 0.9, [0.9, 1.0])
    """

    names: tuple[str, ...]
    confusion: Array
    """A row for each class of the reference, and a column for each of the map."""

    @property
    def overall(self) -> float:
        return float(_share(self.confusion.trace(), self.confusion.sum()))

    @property
    def kappa(self) -> float:
        """Cohen's: the share of the errors that chance would make which the map does not."""
        total, right = float(self.confusion.sum()), float(self.confusion.trace())
        chance = self.confusion.sum(axis=0, dtype=float) @ self.confusion.sum(axis=1)
        return float(_share(total * right - chance, total**2 - chance))

    @property
    def producers(self) -> Array:
        """The share of each class that the map finds: its recall. NaN for a class that the reference lacks."""
        return _share(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def users(self) -> Array:
        """The share of each mapped class that is right: its precision."""
        return _share(self.confusion.diagonal(), self.confusion.sum(axis=0))

    def to_dict(self) -> dict[str, Any]:
        """As JSON values. NaN becomes `None`."""
        figures = {name: getattr(self, name) for name in ("overall", "kappa", "producers", "users")}
        plain = {name: np.where(np.isnan(value), np.array(None), value).tolist() for name, value in figures.items()}
        return {"names": list(self.names), "confusion": self.confusion.tolist(), **plain}

    def __str__(self) -> str:
        rows = [["reference \\ map", *self.names, "producer's"]]
        for name, counts, found in zip(self.names, self.confusion, self.producers, strict=True):
            rows.append([name, *map(str, counts), _percent(found)])
        rows.append(["user's", *map(_percent, self.users), ""])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([head.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for head, *cells in rows]
        total = (
            f"Overall accuracy {_percent(self.overall)}, kappa {self.kappa:.3f}, on {self.confusion.sum():,} pixels."
        )
        return "\n".join([*lines, total])


def _share(part: Any, whole: Any) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.1%}"


@dataclass(frozen=True, eq=False)
class Classification:
    """A map of classes with their probabilities, in the kind of array that went in."""

    labels: Any
    """int32 `(row, col)`: 0 where the image is missing, and otherwise one of `classes`."""
    probability: Any = field(repr=False)
    """float32 `(class, row, col)`, in the order of `classes`, and NaN where the image is missing."""
    legend: tuple[ClassEntry, ...]
    """Each class's number, name and colour."""
    classifier: "Classifier | None" = field(default=None, repr=False)
    """Maps another scene of the same kind. `regularise` gives none."""
    accuracy: Accuracy | None = None
    """Against the validation data, if there was any."""
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    @property
    def classes(self) -> Array:
        return np.array([entry.number for entry in self.legend], np.int32)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.legend)

    def plot(self, band: int = 0) -> "Figure":
        """A matplotlib figure of one band, the map, and the probability of the mapped class."""
        from fieldwise.tasks.classification.figure import draw_classification

        return draw_classification(self, band)

    def save(
        self, path: PathLike, *, probability: PathLike | None = None, cog: bool = False, overwrite: bool = False
    ) -> None:
        """Write the map with its names and colours, and the probabilities to `probability`."""
        from fieldwise.tasks.classification.outputs import save_classification

        save_classification(self, path, probability, cog=cog, overwrite=overwrite)
