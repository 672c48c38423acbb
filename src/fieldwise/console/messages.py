"""What a verb says while it works."""

import gc
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwise.noise.description import Noise


class Messages:
    def __init__(self, quiet: bool, as_json: bool, stack: ExitStack) -> None:
        self._quiet, self._as_json, self._stack = quiet, as_json, stack
        self._bar: Any = None

    def say(self, text: object) -> None:
        if not self._quiet:
            print(text, file=sys.stderr)

    def show(self, data: object) -> None:
        """Print data on standard output, unless JSON goes there."""
        if not self._as_json:
            print(data)

    def identified(self, noise: "Noise") -> None:
        self.say(f"Identified {noise}.")

    def progress(self, done: int, total: int) -> None:
        if self._quiet or total == 1 or not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = self._stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            self._bar.add_task("Working", total=total)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        if done == total:
            # What follows the tiles has no known length, so the bar pulses.
            self._bar.remove_task(self._bar.task_ids[0])
            self._bar.add_task("Working", total=None)


@contextmanager
def messages(quiet: bool, as_json: bool) -> Iterator[Messages]:
    """Also says what the library logs and, once, when kernels are compiled and not loaded from the cache."""
    from numba.core import event

    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    first = threading.Lock()
    compiling: list[None] = []

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            gc.disable()  # The compiler makes many objects, and searching them for garbage takes a tenth of its time.
            if first.acquire(blocking=False):
                voice.say("Compiling for this processor, which is done once for each kind of job.")
            compiling.append(None)

        def on_end(self, _: object) -> None:
            compiling.pop()
            if not compiling:
                gc.enable()

    with ExitStack() as stack, event.install_listener("numba:compile", Announcer()):
        voice = Messages(quiet, as_json, stack)
        logger, handler = logging.getLogger("fieldwise"), logging.NullHandler() if quiet else logging.StreamHandler()
        logger.addHandler(handler)
        stack.callback(logger.removeHandler, handler)
        yield voice
