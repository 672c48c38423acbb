"""One thread for BLAS, since tiles are the unit of parallel work."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (loads the BLAS that kernels call, so that its threads are limited too)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_limit_lock = threading.Lock()
_limits: list[Any] = []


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
