"""The one place that holds numba's compile options, and keeps its cache fresh."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL. It must see no NaN, which fast arithmetic assumes away."""
    compiled = numba.njit(function, **OPTIONS)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Mark a part of a kernel that makes no array, and so need not count references to those it is given.

    Unlike a kernel it gets no entry from Python, nor a copy for each constant argument, so it compiles sooner.
    """
    return cast(Function, register_jitable(_nrt=False, **OPTIONS)(function))


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba watches only a kernel's own file. This also watches the helpers and constants that it takes from others."""

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        used = repr([OPTIONS, _compiled_in(self._py_func, {}, ())])
        return *super()._index_key(*arguments), hashlib.sha256(used.encode()).hexdigest()


def _compiled_in(value: Any, scope: dict[str, Any], callers: tuple[Any, ...]) -> Any:
    """The bytecode and the constants that a value brings into a kernel."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType) and value not in callers:
        return value.__defaults__, _compiled_in(value.__code__, value.__globals__, (*callers, value))
    if isinstance(value, CodeType):
        named = [scope.get(name) for name in value.co_names]
        ours = [each for each in named if isinstance(each, ModuleType) and each.__name__.startswith("fieldwise")]
        named += [vars(module).get(name) for module in ours for name in value.co_names]
        return value.co_code, value.co_names, _compiled_in((*value.co_consts, *named), scope, callers)
    if isinstance(value, tuple):
        return [_compiled_in(each, scope, callers) for each in value]
    return value.tolist() if isinstance(value, np.ndarray) else value if isinstance(value, Number | str) else None
