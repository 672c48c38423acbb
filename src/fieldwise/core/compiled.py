"""The one place that holds numba's compile options."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL.

    Kernels see finite numbers only, since fast arithmetic assumes that there is no NaN. A kernel
    calls only kernels of its own file, since numba's cache misses changes to any other.
    """
    try:
        return cast(Function, numba.njit(function, cache=True, **OPTIONS))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, numba.njit(function, **OPTIONS))


def subroutine(function: Function) -> Function:
    """Mark a part of a kernel that makes no array, and so need not count references to those it is given.

    Unlike a kernel it gets no entry from Python, nor a copy for each constant argument, so it compiles sooner.
    """
    return cast(Function, register_jitable(_nrt=False, **OPTIONS)(function))
