"""One function on many items, in order: on local threads, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any

from fieldwise.core.threads import Item, Result

# Each thread holds a tile and its working copies, so by default a large machine does not use every core.
MAX_DEFAULT_JOBS = 16


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_JOBS)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int, scheduler: str | None
) -> Generator[Result, None, None]:
    """For a cluster the function is pickled once, with any source that it holds."""
    pool: Any
    if scheduler is None:
        pool = _Threads(function, jobs)
    else:
        from fieldwise.engine.cluster import Cluster

        pool = Cluster(scheduler, function)
    with closing(pool):
        # Only a few items run ahead of the reader, which bounds memory.
        pending = deque(map(pool.submit, islice(upcoming := iter(items), 2 * pool.width)))
        while pending:
            yield pool.result(pending.popleft())
            pending.extend(map(pool.submit, islice(upcoming, 1)))


class _Threads:
    result = staticmethod(Future.result)

    def __init__(self, function: Callable[[Any], Any], width: int) -> None:
        self._function, self._executor, self.width = function, ThreadPoolExecutor(width), width

    def submit(self, item: Any) -> Future[Any]:
        return self._executor.submit(self._function, item)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
