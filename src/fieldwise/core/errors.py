"""The family of errors. Each message is one sentence with the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

from fieldwise.core.names import redacted


class FieldwiseError(Exception):
    """Base of every refusal. Each subclass is also the matching built-in error."""

    def __init__(self, message: str = "") -> None:
        super().__init__(redacted(message))


class InputError(FieldwiseError, ValueError):
    """The image or an option cannot be used as given."""


class InputNotFoundError(FieldwiseError, FileNotFoundError):
    """An input file does not exist."""

    @classmethod
    def at(cls, path: object) -> "InputNotFoundError":
        return cls(f"{path} does not exist: check the name and the folder.")


class ReadError(FieldwiseError, OSError):
    """An input file is damaged or is not a raster."""


class OutputExistsError(FieldwiseError, FileExistsError):
    """Writing would replace a file that must be kept."""


class ClusterError(FieldwiseError, ConnectionError):
    """A Dask cluster cannot be reached, or cannot do the work."""


class WriteError(FieldwiseError, OSError):
    """An output could not be written in full."""


class MissingExtraError(FieldwiseError, ImportError):
    """A feature needs packages that the plain install leaves out."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"This needs {error.name}: run pip install 'fieldwise[{extra}]'.") from None
