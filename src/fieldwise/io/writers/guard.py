"""Which existing files an output may replace."""

from collections.abc import Sequence
from pathlib import Path

from fieldwise.core.errors import InputError, OutputExistsError
from fieldwise.io.writers import sidecars
from fieldwise.io.writers.protocol import Output, Overwrite
from fieldwise.io.writers.provenance import Provenance
from fieldwise.io.writers.staging import writing


def guard(outputs: Sequence[tuple[Output, Path]], inputs: Sequence[str], overwrite: Overwrite) -> None:
    """Refuse to write where that would lose anything but an earlier result, or the one file that the user gave up."""
    taken: set[Path] = set()
    for output, path in outputs:
        with writing(path):
            for file in (path, *sidecars.parts(path), *sidecars.stale(path)):
                _refuse_input(file, inputs)
            for file in (path, *sidecars.parts(path)):
                if file.resolve() in taken:
                    raise InputError(f"{file} is named for two outputs: give each its own file.")
                taken.add(file.resolve())
            _refuse_existing(output, path, overwrite)
            output.check(path)
            if overwrite == "ours" and output.name == "output" and inputs:
                _refuse_sibling(path, Path(inputs[0]))


def _refuse_input(file: Path, inputs: Sequence[str]) -> None:
    """A Zarr store or a product's folder is an input as a whole, and so is anything inside one."""
    place = file.resolve()
    for source in (Path(name).resolve() for name in inputs if file.exists() and Path(name).exists()):
        if file.samefile(source) or source in place.parents or place in source.parents:
            raise OutputExistsError(f"{file} is an input, which is never overwritten: choose another name.")


def _refuse_existing(output: Output, path: Path, overwrite: Overwrite) -> None:
    if not path.exists():
        # Without their Shapefile, these belong to something else of the same name.
        for part in filter(Path.exists, sidecars.parts(path)):
            raise OutputExistsError(f"{part} exists, and would become a part of {path}: choose another name.")
        return
    if not (path.is_dir() if path.suffix.lower() == ".zarr" else path.is_file()):
        raise OutputExistsError(f"{path} exists and is not a file: choose another name.")
    empty = path.is_file() and not any(file.stat().st_size for file in (path, *sidecars.parts(path)) if file.exists())
    if (overwrite == "ours" or path.is_dir()) and not (empty or output.is_ours(path)):
        raise OutputExistsError(f"{path} exists and fieldwise did not write it all, so it is kept: name a new file.")
    if not overwrite:
        raise OutputExistsError(f"{path} exists: choose another name, or set overwrite (--overwrite).")


def _refuse_sibling(path: Path, source: Path) -> None:
    """If OUT is forgotten, a wildcard puts the last input in its place. An earlier result would be a step further."""
    earlier, given = map(Provenance.read, (path, source)) if path.suffix == source.suffix else (None, None)
    if earlier and given and earlier.step <= given.step:
        raise OutputExistsError(
            f"{path} looks like one more input, not like an earlier result, so it is kept: "
            "name the output last, or delete that file first."
        )
