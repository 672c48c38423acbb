"""What classification returns."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from fieldwise.core.header import Axis, ClassEntry, Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window, tile_side
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.areas import AreaCounter, ClassAreas
from fieldwise.io.labels.legends import hex_code
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster, copy_rasters
from fieldwise.io.writers.tables import Patches
from fieldwise.tasks.classification.classifier import Classifier

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Accuracy:
    """A map against reference data, in pixels.

    Attributes
    ----------
    names : tuple of str
        Those of the classes.
    confusion : array
        A row for each class of the reference, and a column for each of the map.

    Examples
    --------
    >>> found = Accuracy(("land", "water"), np.array([[45, 5], [0, 50]]))
    >>> found.overall, found.kappa, found.producers.tolist()
    (0.95, 0.9, [0.9, 1.0])
    """

    names: tuple[str, ...]
    confusion: NDArray[np.int64]

    @property
    def overall(self) -> float:
        """The share of all reference pixels that the map gets right."""
        return float(_share(self.confusion.trace(), self.confusion.sum()))

    @property
    def kappa(self) -> float:
        """Cohen's: the share of the errors that chance would make which the map does not."""
        total, right = float(self.confusion.sum()), float(self.confusion.trace())
        chance = self.confusion.sum(axis=0, dtype=float) @ self.confusion.sum(axis=1)
        return float(_share(total * right - chance, total**2 - chance))

    @property
    def producers(self) -> NDArray[np.float64]:
        """The share of each class that the map finds: its recall. NaN for a class that the reference lacks."""
        return _share(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def users(self) -> NDArray[np.float64]:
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
    """A map of classes with their probabilities, in the kind of array that went in.

    Attributes
    ----------
    labels : array or DataArray
        int32 `(row, col)`: 0 where the image is missing, and otherwise one of `classes`.
    probability : array or DataArray
        float32 `(class, row, col)`, in the order of `classes`, and NaN where the image is missing.
    legend : tuple of (number, name, colour)
    classifier : Classifier or None
        It maps another scene of the same kind. `regularise` gives none.
    accuracy : Accuracy or None
        Against the validation data, if there was any.
    """

    labels: Pixels
    probability: Pixels = field(repr=False)
    legend: tuple[ClassEntry, ...]
    classifier: Classifier | None = field(default=None, repr=False)
    accuracy: Accuracy | None = None
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    @property
    def classes(self) -> NDArray[np.int32]:
        """Their numbers, in the order of the legend."""
        return np.array([entry.number for entry in self.legend], np.int32)

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the classes, in the same order."""
        return tuple(entry.name for entry in self.legend)

    @cached_property
    def areas(self) -> ClassAreas:
        """How much each class covers. A lazy map is computed for this."""
        counter = AreaCounter(self.legend, self.labels.shape, self.header)
        for window, (labels,) in _tiles(self.labels):
            counter.count(window, labels[0])
        return counter.areas()

    def plot(self, band: int = 0) -> "Figure":
        """Draw one band, the map, and the probability of the mapped class.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.classification.figure import draw_classification

        return draw_classification(self.preview, self.legend, band)

    @with_options
    def save(self, path: PathLike, *, probability: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the map and its legend, with the input's georeferencing.

        Parameters
        ----------
        path : path
            Its ending picks the format. A raster is `.tif`, `.cog.tif`, `.zarr` or `.nc`. A vector file (`.gpkg`,
            `.geojson`, `.fgb`, `.shp`) holds a polygon for each patch of one class.
        probability : path, optional
            Where to write each class's probability.
        **options
        """
        described = self.labels.shape, self.header, self.legend
        outputs: list[Output] = [*class_outputs(*described), class_polygons(*described)]
        with open_outputs(outputs, {"output": path, "probability": probability}, **options) as (*sinks, polygons):
            copy_rasters([self.labels, self.probability], sinks)
            if polygons:
                for window, (labels, probabilities) in _tiles(self.labels, self.probability):
                    polygons.write(window, with_confidence(labels, probabilities))


def _tiles(*rasters: Pixels) -> Iterator[tuple[Window, list[Array]]]:
    with ExitStack() as stack:
        scenes = [stack.enter_context(open_scene(raster, series=True)) for raster in rasters]
        for window in Window.covering(scenes[0].shape).tiles(tile_side(scenes[-1].shape)):
            yield window, [scene.read(window) for scene in scenes]


def with_confidence(labels: Array, probability: Array) -> Array:
    """A tile as `class_polygons` takes it. The mapped class has the highest probability."""
    return np.stack([labels[0], probability.max(axis=0)], dtype=float)


def class_polygons(shape: tuple[int, ...], header: Header, legend: tuple[ClassEntry, ...]) -> Patches:
    fields = "patch", "class", "class_name", "colour", "pixels", "area", "confidence"
    labels = {number: (number, name, hex_code(colour)) for number, name, colour in legend}
    return Patches("output", header, "classes", fields, shape=(2, shape[-2], shape[-1]), labels=labels)


def class_outputs(shape: tuple[int, ...], header: Header, legend: tuple[ClassEntry, ...]) -> list[Raster]:
    (rows, cols), names = shape[-2:], tuple(entry.name for entry in legend)
    stack = replace(header.for_result(*names), variable="probability", axes=(Axis("class", names),))
    return [
        Raster("output", (1, rows, cols), replace(header.for_result("class"), classes=legend), np.int32),
        Raster("probability", (len(legend), rows, cols), stack),
    ]
