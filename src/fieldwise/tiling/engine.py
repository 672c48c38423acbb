"""Run a fitted task over every tile of a scene, on local threads."""

import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

import scipy.linalg  # noqa: F401 (loads the BLAS that kernels call, so that its threads are limited too)
from threadpoolctl import ThreadpoolController

from fieldwise.errors import InputError
from fieldwise.results import Array
from fieldwise.tiling.protocols import Progress, Sink, Source, Task
from fieldwise.tiling.window import Window

# Sides to choose from. Large tiles waste less on halos; small ones hold many bands and give every core some work.
TILE_SIDES = (1024, 512, 256, 128)
LEAST_TILES = 9
MOST_TILE_VALUES = 2**23
LEAST_TILE_SIDE = 16
# Each thread holds a tile and its working copies, so by default a large machine does not use every core.
MOST_DEFAULT_JOBS = 16


def run(
    task: Task,
    source: Source,
    sinks: Sequence[Sink | None],
    *,
    tile: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Write each of the task's results to its sink, tile by tile in order. A result with no sink is dropped."""
    scene = Window.covering(source.shape)
    tiles = scene.tiles(tile or _whole_or(tile_side(source.shape), scene, task.halo))
    jobs = min(jobs or default_jobs(), len(tiles))

    def compute(window: Window) -> list[Array]:
        outer = window.grown(task.halo, task.alignment, scene)
        results = task.apply(source.read(outer), (outer.top, outer.left))
        return [result[window.within(outer).index] for result in results]

    pending: deque[Future[list[Array]]] = deque()
    with serial_blas(), ThreadPoolExecutor(jobs) as pool:
        try:
            for done, window in enumerate(tiles):
                # Only a few tiles run ahead of the writer, which bounds memory.
                pending.extend(pool.submit(compute, ahead) for ahead in tiles[done + len(pending) : done + 2 * jobs])
                for sink, result in zip(sinks, pending.popleft().result(), strict=True):
                    if sink:
                        sink.write(window, result)
                if progress:
                    progress(done + 1, len(tiles))
        finally:
            pool.shutdown(cancel_futures=True)


def check_options(tile: int | None, jobs: int | None) -> None:
    for name, value, least in (("tile", tile, LEAST_TILE_SIDE), ("jobs", jobs, 1)):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise InputError(f"{name} must be a whole number of {least} or more, not {value}.")


def tile_side(shape: tuple[int, int, int]) -> int:
    """The default side of a tile. It depends on the scene alone, so that no result depends on the machine."""
    bands, rows, cols = shape
    sides = TILE_SIDES if rows * cols >= LEAST_TILES * TILE_SIDES[0] ** 2 else TILE_SIDES[1:]
    return next((side for side in sides if bands * side**2 <= MOST_TILE_VALUES), sides[-1])


def _whole_or(side: int, scene: Window, halo: int) -> int:
    """A scene no larger than one tile with its halo is not worth cutting."""
    return max(scene.shape) if max(scene.shape) <= side + 2 * halo else side


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_DEFAULT_JOBS)


_controller = cache(ThreadpoolController)
_limit_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since tiles are the unit of parallel work. The last caller to leave restores it."""
    with _limit_lock:
        _limits.append(None if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _limit_lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
