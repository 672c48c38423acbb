"""Run a fitted task over every tile of a scene, on local threads or on a Dask cluster."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from numbers import Integral
from operator import length_hint
from typing import Any, TypeVar

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Pool, Progress, Sink, Source, Task
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side

Item = TypeVar("Item")
Result = TypeVar("Result")

MIN_TILE_SIDE = 16
# Each thread holds a tile and its working copies, so by default a large machine does not use every core.
MAX_DEFAULT_JOBS = 16
# Nor do the threads' tiles hold more values than this between them, where many bands make even a small tile large.
MAX_VALUES_AT_ONCE = 2**25


@dataclass(frozen=True)
class Engine:
    """Where tiles run, and how large they are. None of it changes the order in which results arrive."""

    tile: int | None = None
    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        for name, value, least in (("tile", self.tile, MIN_TILE_SIDE), ("jobs", self.jobs, 1)):
            if value is not None and not (isinstance(value, Integral) and value >= least):
                raise InputError(f"{name} must be a whole number of {least} or more, not {value}.")

    def side(self, shape: tuple[int, int, int], halo: int) -> int:
        """The side of a tile. A scene no larger than one with its halo is not worth cutting."""
        side = tile_side(shape)
        return self.tile or (max(shape[1:]) if max(shape[1:]) <= side + 2 * halo else side)

    def run(self, task: Task, source: Source, sinks: Sequence[Sink | None]) -> None:
        """Write each of the task's results to its sink, tile by tile in order. A result with no sink is dropped."""
        tiles = Window.covering(source.shape).tiles(self.side(source.shape, task.halo))
        wanted = [sink is not None for sink in sinks]
        held = source.shape[0] * math.prod(side + 2 * task.halo for side in tiles[0].shape)
        engine = replace(self, jobs=self.jobs or min(default_jobs(), max(MAX_VALUES_AT_ONCE // held, 1)))
        with closing(engine.map(partial(_wanted_results, task, source, wanted), tiles)) as results:
            for window, rasters in zip(tiles, results, strict=True):
                for sink, raster in zip((sink for sink in sinks if sink is not None), rasters, strict=True):
                    sink.write(window, raster)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], total: int | None = None
    ) -> Generator[Result, None, None]:
        """The function of each item, in order. For a cluster it is pickled once, with any source that it holds.

        Items that are made as they are needed come with their `total`.
        """
        total, upcoming = total or length_hint(items), iter(items)
        with serial_blas(), self._pool(function, total) as pool:
            # Only a few items run ahead of the reader, which bounds memory.
            pending, done = deque(map(pool.submit, islice(upcoming, 2 * pool.width))), 0
            while pending:
                yield pool.result(pending.popleft())
                pending.extend(map(pool.submit, islice(upcoming, 1)))
                if self.progress:
                    self.progress(done := done + 1, total)

    def _pool(self, function: Callable[[Any], Any], items: int) -> AbstractContextManager[Pool]:
        if self.scheduler is None:
            return closing(_Threads(function, min(self.jobs or default_jobs(), max(items, 1))))
        from fieldwise.engine.cluster import Cluster

        return closing(Cluster(self.scheduler, partial(_serially, function)))


class _Threads:
    def __init__(self, function: Callable[[Any], Any], width: int) -> None:
        self._function, self._executor, self.width = function, ThreadPoolExecutor(width), width

    def submit(self, item: Any) -> Any:
        return self._executor.submit(self._function, item)

    def result(self, future: Any) -> Any:
        return future.result()

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


def apply_within(task: Task, values: Array, outer: Window, window: Window) -> list[Array]:
    """The task's results on `window`, from the values of the `outer` one that holds its halo."""
    # Where all is missing, as in the corners of a geocoded swath, one pixel gives the result of every other.
    empty = np.isnan(values[:, 0, 0]).all() and np.isnan(values).all()
    with serial_blas():
        results = task.apply(values[:, :1, :1] if empty else values, (outer.top, outer.left))
    if empty:
        return [np.tile(result, (1, *window.shape)) for result in results]
    # Copies, so that a result that waits to be written does not keep its halo.
    return [result[window.within(outer).index].copy() for result in results]


def read_and_apply(task: Task, source: Source, window: Window) -> list[Array]:
    outer = window.grown(task.halo, task.alignment, Window.covering(source.shape))
    return apply_within(task, source.read(outer), outer, window)


def _wanted_results(task: Task, source: Source, wanted: list[bool], window: Window) -> list[Array]:
    return [result for result, keep in zip(read_and_apply(task, source, window), wanted, strict=True) if keep]


def _serially(function: Callable[[Item], Result], item: Item) -> Result:
    with serial_blas():
        return function(item)


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_JOBS)
