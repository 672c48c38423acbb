"""One ONNX Runtime session for each network and process."""

import os
import threading
from functools import cache
from importlib import resources
from typing import Any

from fieldwise.core.types import Array


def run(name: str, **inputs: Array) -> Array:
    """The output of the network in `weights/<name>.onnx`. Any number of threads may call this at once."""
    output: Array = _session(name, os.getpid()).run(None, inputs)[0]
    return output


class Graph:
    """A network of the user's own, as the bytes of its ONNX file. Only they are pickled."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._locks: dict[int, threading.Lock] = {}
        self._sessions: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.model,)

    def __call__(self, **inputs: Array) -> Array:
        output: Array = self._session().run(None, inputs)[0]
        return output

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self._session().get_modelmeta().custom_metadata_map)

    def _session(self) -> Any:
        with self._locks.setdefault(process := os.getpid(), threading.Lock()):
            if process not in self._sessions:
                self._sessions[process] = _opened(self.model)
        return self._sessions[process]


@cache
def _session(name: str, process: int) -> Any:
    """A forked process gets its own, since another thread may have held a lock of the parent's."""
    return _opened((resources.files("fieldwise.nn") / "weights" / f"{name}.onnx").read_bytes())


def _opened(model: bytes) -> Any:
    # By default ONNX Runtime reports its use to its maker, from the moment that it loads. The call serves if the
    # program has loaded it already.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Tiles are the unit of parallel work.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A plan of the buffers for one shape of tile is of no use to the next.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
