"""One ONNX Runtime session for each network and process."""

import os
from functools import cache
from importlib import resources
from typing import Any

from fieldwise.core.types import Array


def run(name: str, **inputs: Array) -> Array:
    """The output of the network in `weights/<name>.onnx`. Any number of threads may call this at once."""
    output: Array = _session(name, os.getpid()).run(None, inputs)[0]
    return output


@cache
def _session(name: str, process: int) -> Any:
    """A forked process gets its own, since another thread may have held a lock of the parent's."""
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
    model = (resources.files("fieldwise.nn") / "weights" / f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
