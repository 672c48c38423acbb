"""The one place that holds numba's compile options."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL.

    Kernels see finite numbers only, since fast arithmetic assumes that there is no NaN. A kernel
    calls only kernels of its own file, since numba's cache misses changes to any other.
    """
    return _compile(function)


def subroutine(function: Function) -> Function:
    """Compile a part of a kernel that makes no array, and so need not count references to those it is given."""
    return _compile(function, _nrt=False)


def _compile(function: Function, **options: bool) -> Function:
    compiler = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, compiler()(function))
