"""The one runner: it opens inputs, chooses tiles, guards outputs, and runs a task into memory, lazily or into files."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from fieldwise.core import checks
from fieldwise.core.errors import InputError, OutputExistsError
from fieldwise.core.threads import Item, Result, serial_blas, with_threads
from fieldwise.core.types import PathLike
from fieldwise.core.window import MAX_TILE_BYTES, Window
from fieldwise.engine.options import ReadOptions, SaveOptions, TerrainOptions
from fieldwise.engine.pools import default_jobs, ordered_map
from fieldwise.engine.sample import MAX_WINDOWS
from fieldwise.engine.survey import Survey, survey
from fieldwise.engine.task import Task
from fieldwise.engine.tiles import default_side, even_tiles
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.readers.opening import Scene, open_scenes
from fieldwise.io.readers.scene import Request
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.staging import writing

AnyTask = TypeVar("AnyTask", bound=Task[Any])

MIN_TILE_SIDE = 16
# By default, fewer threads run where many bands make even a small tile large.
MAX_BYTES_AT_ONCE = 4 * MAX_TILE_BYTES


class Runner(ExitStack):
    """One call of a public function. What it opens stays open until its block ends.

    `options` are the function's shared keywords, and `paths` those of its outputs, by name.
    """

    def __init__(self, options: Mapping[str, Any], **paths: PathLike | None) -> None:
        super().__init__()
        self.options, self.paths = options, paths
        for name, least in (("tile", MIN_TILE_SIDE), ("jobs", 1)):
            if options.get(name) is not None:
                checks.whole(name, options[name], least, 10**9)

    def __enter__(self) -> Self:
        self.enter_context(serial_blas())
        return self

    def open(self, image: Any, **request: Any) -> Scene:
        """Read as the user's options say, except where `request` differs."""
        return self.open_together({"The image": (image, request)})[0]

    def open_together(self, inputs: Mapping[str, tuple[Any, Mapping[str, Any]]]) -> list[Scene]:
        """Images with their requests, by the names that users know them by, all on the first one's grid."""
        options = self._among(ReadOptions) | self._among(TerrainOptions) | {"geocode": "dem" in self.options}
        requests = {name: (image, Request(**{**options, **request})) for name, (image, request) in inputs.items()}
        return self.enter_context(open_scenes(requests))

    def survey(self, scene: Scene, windows: int = MAX_WINDOWS, of_mean: bool = False) -> Survey:
        return survey(scene, self.options.get("noise"), windows, of_mean=of_mean)

    def arrays(self, task: Task[Any]) -> list[Any]:
        """The task's `(band, row, col)` outputs: numpy arrays or, for a chunked source, Dask arrays."""
        if task.source.lazy is not None:
            if self.options.get("scheduler"):
                raise InputError(
                    "Results of chunked input are lazy: leave out scheduler, and compute them in your Client."
                )
            return task.lazy(self.side(task))
        rasters: Sequence[Any] = task.outputs
        sinks = [ArraySink(raster.shape, raster.dtype) for raster in rasters]
        self.run(task, sinks)
        return [sink.values for sink in sinks]

    def write(self, task: AnyTask) -> AnyTask:
        """Run the task into its files. They are checked before it is fitted."""
        with self.sinks(task.outputs) as sinks:
            self.announce(task)
            self.run(task, sinks)
        return task

    def make_folder(self, folder: Path) -> None:
        """For outputs. It is taken away again if nothing is put in it."""
        if folder.is_file():
            raise OutputExistsError(f"{folder} is a file: name a folder last, for the results.")
        for missing in [path for path in (*folder.parents[::-1], folder) if not path.exists()]:
            with writing(missing):
                missing.mkdir(exist_ok=True)
            self.callback(_remove_if_empty, missing)

    def sinks(self, outputs: Sequence[Output]) -> AbstractContextManager[list[Any]]:
        return open_outputs(outputs, self.paths, **self._among(SaveOptions))

    def announce(self, task: Task[Any]) -> None:
        for noise in task.noises if self.options.get("identified") else ():
            self.options["identified"](noise)

    def side(self, task: Task[Any]) -> int:
        return self.options.get("tile") or default_side(task.source.shape, task.halo, task.pixel_bytes, task.even_tiles)

    def run(self, task: Task[Any], sinks: Sequence[Any]) -> None:
        """Tiles reach `merge` in reading order, wherever they ran. None runs until it is asked for."""
        scene, side = Window.covering(task.source.shape), self.side(task)
        tiles = even_tiles(scene, side) if task.even_tiles else scene.tiles(side)
        rows, cols = (length + 2 * task.halo for length in tiles[0].shape)
        apply = partial(task.apply, task.fitted, task.source)
        unwanted = {n for n, sink in enumerate(sinks) if n and sink is None}
        most = max(MAX_BYTES_AT_ONCE // (task.pixel_bytes * rows * cols), 1)
        with closing(self.map(partial(_without, unwanted, apply), tiles, len(tiles), max_jobs=most)) as results:
            task.merge(zip(tiles, results, strict=True), sinks)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        total: int,
        *,
        max_jobs: int | None = None,
        local: bool = False,
    ) -> Generator[Result, None, None]:
        """The function of each item, in order and with progress. It runs on threads if it must be `local`."""
        jobs = self.options.get("jobs") or min(default_jobs(), max_jobs or total or 1)
        scheduler = None if local else self.options.get("scheduler")
        if total == 1 and not scheduler:
            results = (with_threads(self.options.get("jobs") or default_jobs(), function, item) for item in items)
        else:
            results = ordered_map(function, items, jobs, scheduler)
        with closing(results):
            for done, result in enumerate(results, 1):
                yield result
                if progress := self.options.get("progress"):
                    progress(done, total)

    def _among(self, declared: type) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in declared.__annotations__}


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _without(unwanted: set[int], apply: Callable[[Window], Sequence[Any]], window: Window) -> list[Any]:
    """So that what has no sink neither waits in memory nor crosses a network."""
    return [None if n in unwanted else result for n, result in enumerate(apply(window))]
