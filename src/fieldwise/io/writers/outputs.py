"""The one way in which any output reaches a file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.io.writers.guard import guard
from fieldwise.io.writers.protocol import Output, Overwrite
from fieldwise.io.writers.staging import move_into_place, scratch_folder, writing


@dataclass(frozen=True)
class Document:
    """A file that its task writes by itself. Its sink is the path to write to."""

    name: str
    header: Header
    mark: str
    """Text that stands near the start of every such file."""
    endings: tuple[str, ...] = ("",)

    def check(self, path: Path) -> None:
        pass

    def is_ours(self, path: Path) -> bool:
        with path.open("rb") as file:
            return self.mark.encode() in file.read(4096)

    def open(self, path: Path, cog: bool) -> AbstractContextManager[Path]:
        return nullcontext(path)


@contextmanager
def open_outputs(
    outputs: Sequence[Output], paths: Mapping[str, Any], *, cog: bool = False, overwrite: Overwrite = False
) -> Iterator[list[Any]]:
    """A sink for each output, or None if it has no path. The files appear together, when the block succeeds."""
    # Only the main output cannot be left out.
    wanted = {name: Path(path) for name, path in paths.items() if path is not None or name == "output"}
    chosen = [_choose(outputs, name, path) for name, path in wanted.items()]
    inputs = [name for output in outputs for name in output.header.files]
    guard(chosen, inputs, overwrite)
    sinks: list[Any] = [None] * len(outputs)
    with writing(" and ".join(str(path) for _, path in chosen)), ExitStack() as folders:
        # Beside the target, where a rename is atomic, and under a name in which no library finds a meaning.
        scratch = [
            folders.enter_context(scratch_folder(path.resolve().parent)) / f"result{_ending(output, path)}"
            for output, path in chosen
        ]
        with ExitStack() as files:
            for (output, _), path in zip(chosen, scratch, strict=True):
                place = next(n for n, other in enumerate(outputs) if other is output)
                sinks[place] = files.enter_context(output.open(path, cog))
            yield sinks
        guard(chosen, inputs, overwrite)
        move_into_place(dict(zip(scratch, (path for _, path in chosen), strict=True)))


def _choose(outputs: Sequence[Output], name: str, path: Path) -> tuple[Output, Path]:
    named = [output for output in outputs if output.name == name]
    for output in named:
        if _ending(output, path) is not None:
            return output, path
    *endings, last = (ending for output in named for ending in output.endings)
    raise InputError(f"The ending of {path} picks no format: use {', '.join(endings)}{' or ' * bool(endings)}{last}.")


def _ending(output: Output, path: Path) -> str | None:
    # GDAL opens a Shapefile's parts by endings in one case.
    name = path.name if path.suffix.lower() == ".shp" else path.name.lower()
    return max((ending for ending in output.endings if name.endswith(ending)), key=len, default=None)
