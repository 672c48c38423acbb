"""Tiles are the unit of parallel work: BLAS gets one thread, and a lone tile those that would be idle."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401 (loads the BLAS that kernels call, so that its threads are limited too)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds a network's buffers, which the tile's budget of memory does not count.
MAX_SPREAD = 4

_lent = ContextVar("threads", default=1)
_controller = cache(ThreadpoolController)
_limit_lock = threading.Lock()
_limits: list[Any] = []


def with_threads(threads: int, function: Callable[[Item], Result], item: Item) -> Result:
    """Call a function, within which `spread` uses this many threads."""
    token = _lent.set(threads)
    try:
        return function(item)
    finally:
        _lent.reset(token)


def spread(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The function of each item, on the threads that this tile was lent."""
    if (threads := min(_lent.get(), len(items), MAX_SPREAD)) <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since tiles are the unit of parallel work. The last caller to leave restores it."""
    with _limit_lock:
        _limits.append(None if _limits else _limited())
    try:
        yield
    finally:
        with _limit_lock:
            if limit := _limits.pop():
                with limit:  # Leaving it restores the threads.
                    pass


def _limited() -> Any:
    """threadpoolctl ignores other threads until the one that set a limit leaves a block, and any may restore this."""
    limit = _controller().limit(limits=1, user_api="blas")
    with _controller().limit(limits=1, user_api="blas"):
        return limit
