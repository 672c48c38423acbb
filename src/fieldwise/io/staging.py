"""Outputs appear whole or not at all, and never in place of an input."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fieldwise.errors import InputError, OutputExistsError, WriteError
from fieldwise.results import PathLike

# GDAL trusts these over a file's own content, so those of a replaced file must go with it.
SIDECARS = (".aux.xml", ".ovr", ".msk")


@contextmanager
def staged(outputs: Sequence[PathLike], inputs: Sequence[str], *, overwrite: bool) -> Iterator[list[Path]]:
    """Give a scratch path for each output. If the block succeeds, move what was written there into place."""
    targets = [Path(output).resolve() for output in outputs]
    if len(set(targets)) < len(targets):
        raise InputError(f"{outputs[0]} is named for two outputs: give each its own file.")
    for output in outputs:
        _check(Path(output), inputs, overwrite)
    with ExitStack() as stack:
        scratch = []
        for target in targets:
            with writing(target):
                # Beside the target, because only there is the final rename atomic.
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".fieldwise-", dir=target.parent))
            scratch.append(Path(folder) / target.name)
        yield scratch
        for output in outputs:
            _check(Path(output), inputs, overwrite)
        for path, target in zip(scratch, targets, strict=True):
            with writing(target):
                path.replace(target)
                for ending in SIDECARS:
                    _sidecar(target, ending).unlink(missing_ok=True)
                    if _sidecar(path, ending).exists():
                        _sidecar(path, ending).replace(_sidecar(target, ending))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise WriteError(
            f"Cannot write {path} ({reason}): choose a folder that you can write to, with room."
        ) from error


def _check(output: Path, inputs: Sequence[str], overwrite: bool) -> None:
    with writing(output):
        if not output.exists():
            return
    if not output.is_file():
        raise OutputExistsError(f"{output} exists and is not a file: choose another name.")
    if any(Path(name).exists() and output.samefile(name) for name in inputs):
        raise OutputExistsError(f"{output} is an input, which is never overwritten: choose another name.")
    if not overwrite:
        raise OutputExistsError(f"{output} exists: choose another name, or set overwrite (--overwrite).")


def _sidecar(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)
