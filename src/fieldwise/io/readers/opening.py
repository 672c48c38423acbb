"""Any kind of input, as one kind of source."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import combinations
from pkgutil import resolve_name
from typing import Any, NamedTuple

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.io.grids import grid_difference
from fieldwise.io.readers import formats
from fieldwise.io.readers.fill_values import without_fill_values
from fieldwise.io.readers.formats import cube_format as cube_format
from fieldwise.io.readers.formats import paths_of as paths_of
from fieldwise.io.readers.scene import Request
from fieldwise.io.readers.scene import Scene as Scene


class Reader(NamedTuple):
    """A back end. It is imported only once it is chosen, since its libraries take longer to load than a small job."""

    can_open: Callable[[Any, Request], bool]
    opener: str
    """As `module:function`. The function has the signature of `open`."""

    def open(self, image: Any, request: Request) -> AbstractContextManager[Scene]:
        return resolve_name(f"{__package__}.{self.opener}")(image, request)  # type: ignore[no-any-return]


# The first that can open an input does.
READERS = (
    Reader(formats.is_cube, "cubes:open_cube"),
    Reader(lambda image, _: bool(paths_of(image)), "file_source:open_files"),
    Reader(formats.is_xarray, "labelled_arrays:open_data_array"),
    Reader(lambda image, _: True, "arrays:open_array"),
)


@contextmanager
def open_scene(image: Any, nodata: float | None = None, variable: str | None = None, **options: Any) -> Iterator[Scene]:
    """The options are those of a `Request`."""
    request = Request(nodata, variable, **options)
    if variable is not None and not paths_of(image):
        raise InputError("variable chooses among those of a file: leave it out for an array.")
    with next(reader for reader in READERS if reader.can_open(image, request)).open(image, request) as scene:
        scene.header = replace(scene.header, nodata_given=nodata is not None)
        yield scene


def without_untagged_fill(scene: Scene, sample: Array) -> Source:
    return scene if scene.header.nodata_given else without_fill_values(scene, sample)


def refuse_other_grids(scenes: dict[str, Scene]) -> None:
    """Scenes, by the names that users know them by, that are to be `Stacked`. One that is not placed need only fit."""
    for (name, one), (other_name, other) in combinations(scenes.items(), 2):
        placed = one.header.placed and other.header.placed
        if (placed or one.shape[1:] != other.shape[1:]) and (difference := grid_difference(one, other)):
            raise InputError(f"{name} and {other_name} differ in {difference}: resample them to one grid.")
