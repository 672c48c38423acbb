"""Libraries' warnings that do not concern the user, hidden in a way that is safe in threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any


@contextmanager
def ignoring(category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore these warnings in this thread alone.

    `warnings.catch_warnings` swaps the program's whole list of filters, and two threads restore each other's lists.
    """
    thread, filters = threading.get_ident(), warnings.filters
    entry: Any = "ignore", SimpleNamespace(match=lambda _: threading.get_ident() == thread), category, None, 0
    filters.insert(0, entry)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        if entry in filters:
            filters.remove(entry)  # type: ignore[attr-defined]
