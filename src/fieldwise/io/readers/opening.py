"""Any kind of input, as one kind of source."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from itertools import combinations
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.io.grids import grid_difference
from fieldwise.io.readers import formats, products, tiffs, values
from fieldwise.io.readers.fill_values import among, without_fill_values
from fieldwise.io.readers.footprint import BLACK, WHITE, without_outside
from fieldwise.io.readers.formats import cube_format as cube_format
from fieldwise.io.readers.joining import join_files
from fieldwise.io.readers.paths import literal
from fieldwise.io.readers.paths import paths_of as paths_of
from fieldwise.io.readers.scene import Request
from fieldwise.io.readers.scene import Scene as Scene


class Reader(NamedTuple):
    """A back end. It is imported only once it is chosen, since its libraries take longer to load than a small job."""

    can_open: Callable[[Any, Request], object]
    """Asked of an array, or of one path."""
    opener: str
    """As `module:function`. The function has the signature of `open`, and leaves what must be closed on the stack."""

    def open(self, image: Any, request: Request, stack: ExitStack) -> Scene:
        scene: Scene = resolve_name(f"{__package__}.{self.opener}")(image, request, stack)
        return scene


# The first that can open an input does.
READERS = (
    Reader(formats.is_xarray, "labelled_arrays:open_data_array"),
    Reader(formats.is_array, "arrays:open_array"),
    Reader(formats.is_cube, "cubes:open_cube"),
    Reader(lambda path, request: request.geocode and products.sentinel_1(path), "geocoding.scene:open_geocoded"),
    Reader(lambda path, _: products.sentinel_1(path), "sentinel1:open_sentinel_1"),
    Reader(lambda path, _: products.sentinel_2(path), "sentinel2:open_sentinel_2"),
    Reader(lambda path, _: products.sentinel_2_band(path), "sentinel2:open_band"),
    Reader(lambda path, _: products.rtc(path), "rtc:open_product"),
    Reader(lambda path, _: products.rtc_backscatter(path), "rtc:open_backscatter"),
    Reader(lambda path, _: products.matrix(path), "matrices:open_matrix"),
    Reader(tiffs.is_stack, "microscopy:open_stack"),
    Reader(lambda path, _: True, "raster_file:open_raster"),
)


@contextmanager
def open_scene(image: Any, nodata: float | None = None, variable: str | None = None, **options: Any) -> Iterator[Scene]:
    """The options are those of a `Request`."""
    request = Request(nodata, variable, **options)
    with open_scenes({"The image": (image, request)}) as (scene,):
        yield scene


@contextmanager
def open_scenes(inputs: dict[str, tuple[Any, Request]]) -> Iterator[list[Scene]]:
    """Inputs, by the names that users know them by, all on the first one's grid and within its bounds."""
    with ExitStack() as stack:
        scenes = {name: _opened(image, request, stack) for name, (image, request) in inputs.items()}
        first_name, first = next(((n, s) for n, s in scenes.items() if s.header.placed), next(iter(scenes.items())))
        for name, scene in scenes.items():
            if first.header.transform and scene.header.transform and grid_difference(first, scene):
                from fieldwise.io.readers.resampling import on_grid_of

                scenes[name] = on_grid_of(first, scene, first_name, name)
        refuse_other_grids(scenes)
        if (bounds := next(iter(inputs.values()))[1].bounds) is not None:
            from fieldwise.io.readers.bounds import bounds_window

            window = bounds_window(first, bounds)
            scenes = {name: scene.cropped(window) for name, scene in scenes.items()}
        for name, scene in scenes.items():
            request, title = inputs[name][1], name.capitalize()
            if request.frames == "refused" and not request.series:
                refuse_frames(scene.header, title)
            jobs = scene.header.frames if request.frames == "apart" else 1
            if scene.header.frame_axes and scene.shape[0] > jobs * values.MAX_BANDS:
                raise InputError(
                    f"{title} has {scene.shape[0]:,} planes, past the limit of {values.MAX_BANDS:,}: "
                    f"take it in parts, as with --variable {scene.header.frame_axes[0].name}=1:100."
                )
            values.check_size((scene.shape[0] // jobs, *scene.shape[1:]), title)
            scene.header = replace(scene.header, nodata_given=request.nodata is not None)
        yield list(scenes.values())


def open_result(result: Any, channel_axis: int | None) -> AbstractContextManager[Scene]:
    """An array of ours, which has its channels where the input had."""
    return open_scene(result, result=True, channel_axis=-3 if channel_axis is None else channel_axis)


def _opened(image: Any, request: Request, stack: ExitStack) -> Scene:
    paths = products.without_ancillary(paths_of(image))
    if request.dem is not None and not any(map(products.sentinel_1, paths)):
        raise InputError("A DEM places Sentinel-1 GRD products on the map, and this input is not one: leave it out.")
    if request.variable is not None and not paths:
        raise InputError("variable chooses among those of a file: leave it out for an array.")
    parts: list[tuple[Any, Scene]] = []
    for item in paths or [image]:
        # Any file of an OME-TIFF set opens them all.
        if not (parts and parts[-1][1].header.microscopy and literal(item) in parts[-1][1].header.files[1:]):
            reader = next(reader for reader in READERS if reader.can_open(item, request))
            parts.append((item, reader.open(item, request, stack)))
    names, scenes = zip(*parts, strict=True)
    return scenes[0] if len(scenes) == 1 else join_files(scenes, names, request.series)


def without_untagged_fill(scene: Scene, sample: Array) -> Source:
    if scene.header.nodata_given:
        return scene
    return without_outside(without_fill_values(scene, sample), scene.header, sample)


def may_hold_fill(sample: Array) -> bool:
    """Whether `without_untagged_fill` could change it."""
    if sample.min() > BLACK and sample.max() < WHITE:
        return False
    return bool(np.any(among(sample) | (sample == BLACK) | (sample == WHITE)))


def refuse_frames(header: Header, title: str) -> None:
    if axes := header.frame_axes:
        counts = " of ".join(f"{len(axis.values)} {'slices' if axis.name == 'z' else 'frames'}" for axis in axes)
        other = ", or set channel_axis (--channel-axis) to 0 if they are channels" * (len(header.axes) == 1)
        choice = ",".join(f"{axis.name}=1" for axis in axes)
        raise InputError(f"{title} has {counts}: choose one, as with --variable {choice}{other}.")


def refuse_other_grids(scenes: dict[str, Scene]) -> None:
    """Scenes, by the names that users know them by, that are to be `Stacked`. One that is not placed need only fit."""
    for (name, one), (other_name, other) in combinations(scenes.items(), 2):
        placed = one.header.placed and other.header.placed
        if (placed or one.shape[1:] != other.shape[1:]) and (difference := grid_difference(one, other)):
            raise InputError(f"{name} and {other_name} differ in {difference}: resample them to one grid.")
