"""What a task declares, so that the runner can do the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from fieldwise.core.protocols import Source
from fieldwise.core.window import BYTES_PER_VALUE, Window
from fieldwise.engine.tiles import read_and_apply
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import write_tile
from fieldwise.noise.description import Noise

Fitted = TypeVar("Fitted")
Tiles: TypeAlias = Iterable[tuple[Window, Sequence[Any]]]
"""Each tile with its results, in reading order."""


class Task(ABC, Generic[Fitted]):
    """One job on one scene.

    Most tasks only `fit` an `Operator`, whose rasters are their `outputs` in order. One whose results cross tiles has
    its own `merge`, and one whose results are not rasters its own `apply` as well.
    """

    source: Source
    outputs: Sequence[Output]
    noises: Sequence[Noise] = ()
    """What the user is told was identified."""
    even_tiles: ClassVar[bool] = False
    """Whether seams cost quality, so that tiles should be few, large, and of one size."""

    @property
    def pixel_bytes(self) -> int:
        """The memory that `apply` takes for each pixel of a tile."""
        return BYTES_PER_VALUE * self.source.shape[0]

    @property
    def halo(self) -> int:
        """How many pixels `apply` reads around a tile."""
        return int(getattr(self.fitted, "halo", 0))

    @cached_property
    def fitted(self) -> Fitted:
        return self.fit()

    @abstractmethod
    def fit(self) -> Fitted:
        """Learn what all tiles share, from a bounded sample. It is pickled for a cluster."""

    @staticmethod
    def apply(fitted: Any, source: Source, window: Window) -> Sequence[Any]:
        """The results of one tile. It runs on any thread or worker, and so sees nothing of the task but these."""
        return read_and_apply(fitted, source, window)

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        """Hand the results to a sink for each output. Where a sink is None, any result but the first is too."""
        for window, results in tiles:
            write_tile(sinks, window, results)

    def lazy(self, side: int) -> list[Any]:
        """The outputs of a chunked source, as Dask arrays."""
        from fieldwise.engine.lazy import lazy_results

        return lazy_results(self.fitted, self.source.lazy, side, self.outputs)  # type: ignore[arg-type]
