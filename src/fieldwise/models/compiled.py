"""The one place that holds numba's compile options."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL.

    Kernels see finite numbers only, since fast arithmetic assumes that there is no NaN. A kernel
    calls only kernels of its own file, since numba's cache misses changes to any other.
    """
    options = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, numba.njit(**options)(function))
