"""Measures that the benchmarks share."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def cpu_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def usage(command: Sequence[object]) -> Usage:
    """What a command takes in a process of its own, start-up included."""
    start, child = time.perf_counter(), subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, child.returncode, used = os.wait4(child.pid, 0)
    assert child.returncode == 0, command
    return Usage(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def error_db(estimate: np.ndarray, truth: np.ndarray) -> float:
    return 10 * np.log10(np.mean(np.square(estimate - truth.astype(float))))
