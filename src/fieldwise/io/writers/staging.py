"""Outputs appear whole or not at all, and never in place of an input."""

import glob
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fieldwise.core.errors import FieldwiseError, InputError, OutputExistsError, WriteError
from fieldwise.core.types import PathLike
from fieldwise.io.readers.folders import is_scene

# GDAL trusts these over a file's own content, so those of a replaced file must go with it.
SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal")
# These place a raster that has no georeferencing of its own. They are named without its ending, so may be another's.
PLACEMENTS = (".tfw", ".tifw", ".pgw", ".pngw", ".wld", ".rpb", "_rpc.txt")
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


@contextmanager
def staged(outputs: Sequence[PathLike], inputs: Sequence[str], *, overwrite: bool) -> Iterator[list[Path]]:
    """Give a scratch path for each output. If the block succeeds, move what was written there into place."""
    targets = [Path(output).resolve() for output in outputs]
    if len(set(targets)) < len(targets):
        raise InputError(f"{outputs[0]} is named for two outputs: give each its own file.")
    replaced = [part for output in map(Path, outputs) for part in (output, *_parts(output))]
    for part in replaced:
        _check(part, inputs, overwrite)
    with ExitStack() as stack:
        scratch = []
        for output, target in zip(outputs, targets, strict=True):
            with writing(target):
                # Beside the target, because only there is the final rename atomic.
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".fieldwise-", dir=target.parent))
            scratch.append(Path(folder) / Path(output).name)
        yield scratch
        for part in replaced:
            _check(part, inputs, overwrite)
        for path, target in zip(scratch, targets, strict=True):
            with writing(target):
                stale = _placements(target)
                if target.is_dir():  # A store is not renamed over. It leaves with the scratch folder.
                    target.replace(path.with_name(f"{path.name}.replaced"))
                path.replace(target)
                for old in stale:
                    old.unlink(missing_ok=True)
                for new, old in zip(_companions(path), _companions(target), strict=False):
                    old.unlink(missing_ok=True)
                    if new.exists():
                        new.replace(old)


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except FieldwiseError:
        raise
    except OSError as error:
        reason = error.strerror or error
        raise WriteError(
            f"Cannot write {path} ({reason}): choose a folder that you can write to, with room."
        ) from error


def _check(output: Path, inputs: Sequence[str], overwrite: bool) -> None:
    with writing(output):
        if not output.exists():
            return
    if not (output.is_dir() if output.suffix.lower() == ".zarr" else output.is_file()):
        raise OutputExistsError(f"{output} exists and is not a file: choose another name.")
    if any(
        Path(name).exists() and (output.samefile(name) or output.resolve() in Path(name).resolve().parents)
        for name in inputs
    ):
        raise OutputExistsError(f"{output} is an input, which is never overwritten: choose another name.")
    if not overwrite:
        raise OutputExistsError(f"{output} exists: choose another name, or set overwrite (--overwrite).")


def _parts(path: Path) -> list[Path]:
    """The other files that hold a Shapefile's data. They may belong to something else of the same name."""
    return [path.with_suffix(ending) for ending in SHAPEFILE_PARTS if path.suffix == ".shp"]


def _placements(path: Path) -> list[Path]:
    """The world files and RPCs of a raster that exists, unless another file of its name may own them."""
    if not is_scene(path) or not path.exists():
        return []
    namesakes = list(path.parent.glob(f"{glob.escape(path.stem)}[._]*"))
    found = [other for other in namesakes if other.name.removeprefix(path.stem).lower() in PLACEMENTS]
    # GDAL reads too many formats to tell a raster by its ending. A .prj only goes with a world file.
    others = {other for other in namesakes if other.stem == path.stem and other.suffix.lower() != ".prj"}
    return [] if others - {path, *found} else found


def _companions(path: Path) -> list[Path]:
    return [*(path.with_name(path.name + ending) for ending in SIDECARS), *_parts(path)]
