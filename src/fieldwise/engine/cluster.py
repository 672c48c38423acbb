"""The workers of a `dask.distributed` scheduler, as a pool."""

import logging
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from fieldwise import __version__
from fieldwise.core.errors import ClusterError, FieldwiseError
from fieldwise.core.quiet import ignoring
from fieldwise.core.threads import serial_blas

# Seconds to wait for the scheduler, and then for its first worker.
CONNECT_TIMEOUT = 5
# Seconds to wait for a new worker once all are gone.
WORKER_TIMEOUT = 30


class Cluster:
    """Workers open the files and read their own windows. The scheduler redoes whatever a lost worker held."""

    def __init__(self, address: str, function: Callable[[Any], Any]) -> None:
        try:
            import distributed
        except ImportError:
            raise ClusterError("A scheduler needs dask.distributed: install fieldwise[cluster].") from None
        self._address = address
        self._failures = (OSError, distributed.KilledWorker, distributed.client.FutureCancelledError)
        with ExitStack() as stack:
            stack.enter_context(_silenced())
            try:
                self._client = stack.enter_context(
                    distributed.Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
                )
            except (OSError, ValueError, TypeError):
                raise ClusterError(
                    f"No Dask scheduler answers at {address}: start one with `dask scheduler`, and give its address."
                ) from None
            # Bytes, so that the scheduler passes the function on without opening its files.
            packed = pickle.dumps(function)
            with self._reporting(), ignoring(UserWarning):  # of its size
                self._check_workers(packed)
                # A task and not scattered data, which the scheduler could not restore.
                self._function = self._client.submit(pickle.loads, packed, pure=False)
            self.close = stack.pop_all().close

    def _check_workers(self, packed: bytes) -> None:
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_TIMEOUT)
        except TimeoutError:
            raise ClusterError(f"The scheduler has no workers: start one with `dask worker {self._address}`.") from None
        self.width: int = sum(self._client.nthreads().values())
        try:
            # A worker that leaves meanwhile gives no answer.
            answers = self._client.run(_try_opening, packed, on_error="ignore")
        except ImportError:
            answers = {}
        for worker, (version, failure) in answers.items():
            if failure:
                raise ClusterError(f"On worker {worker}, {failure}: keep it where every worker sees the same path.")
            if version != __version__:
                raise ClusterError(f"Worker {worker} has fieldwise {version}: install {__version__} there.")
        if not answers:
            raise ClusterError(f"No worker can run this: install fieldwise {__version__} on each.")

    def submit(self, item: Any) -> Any:
        with self._reporting():
            return self._client.submit(_call, self._function, item, pure=False)

    def result(self, future: Any) -> Any:
        with self._reporting():
            waited = 0
            while waited < WORKER_TIMEOUT:
                try:
                    return future.result(timeout=CONNECT_TIMEOUT)
                except TimeoutError:
                    waited = 0 if self._client.nthreads() else waited + CONNECT_TIMEOUT
        raise ClusterError(f"The cluster has had no workers for {WORKER_TIMEOUT} seconds: start some, and run again.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except FieldwiseError:
            raise
        except self._failures as error:
            raise ClusterError(
                f"The cluster at {self._address} failed ({type(error).__name__}): see its logs, and run again."
            ) from error


def _try_opening(packed: bytes) -> tuple[str, str | None]:
    """The worker's version, and why it cannot open the function's files."""
    try:
        pickle.loads(packed)
    except FieldwiseError as error:
        return __version__, str(error).rsplit(": ", 1)[0]
    return __version__, None


def _call(function: Callable[[Any], Any], item: Any) -> Any:
    with serial_blas():
        return function(item)


@contextmanager
def _silenced() -> Iterator[None]:
    """The client logs a traceback for each failure that is about to be told in a sentence."""
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)
