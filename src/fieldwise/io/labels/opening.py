"""Open training, validation or a prior map of any kind, on a scene's grid."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fieldwise.core.errors import InputError, InputNotFoundError
from fieldwise.core.names import file_name, is_remote
from fieldwise.io.labels.legends import tagged_legend
from fieldwise.io.labels.marks import Marks, refuse_several_bands
from fieldwise.io.readers.opening import Scene, open_scene, refuse_other_grids
from fieldwise.io.readers.paths import is_local

VECTOR_ENDINGS = (
    *(".gpkg", ".shp", ".geojson", ".geojsonl", ".json", ".fgb", ".kml", ".kmz"),
    *(".gml", ".gpx", ".sqlite", ".gdb", ".tab", ".zip", ".csv"),
)


@contextmanager
def open_marks(
    marks: Any, scene: Scene, role: str, field: str | None = None, layer: str | None = None
) -> Iterator[Marks]:
    """`marks` is a label image, a raster or vector file, or a GeoDataFrame. `role` names it if it has no path."""
    path = os.fspath(marks) if isinstance(marks, str | os.PathLike) else None
    title = path or f"The {role}"
    if path and not is_local(path):
        if is_remote(path):
            raise InputError(f"The {role} {file_name(path)} is an address: download it, and give the file.")
        raise InputNotFoundError.at(path)
    if Path(path).suffix.lower() in VECTOR_ENDINGS if path else hasattr(type(marks), "geometry"):
        from fieldwise.io.labels.vector_marks import vector_marks

        yield vector_marks(path or marks, title, scene, field, layer, role)
    elif path:
        from fieldwise.io.labels.label_file import LabelFile

        with closing(LabelFile(path, scene.shape, scene.header)) as file:
            # A classifier knows a prior map's categories by number, so these cannot depend on which a scene has.
            yield file.marks(zero_is_class=role not in ("prior map", "mask"))
    else:
        attrs = dict(getattr(marks, "attrs", {}))
        names, colours = tagged_legend(attrs)
        if attrs.pop("flag_meanings", None) is not None:  # An image may not be a map of categories, but marks may.
            marks = marks.copy(deep=False)
            marks.attrs = attrs
        with open_scene(marks) as labels:
            refuse_several_bands(labels.shape[0], title)
            refuse_other_grids({title: labels, "the image": scene})
            yield Marks(title, labels, names, colours, files=labels.header.files)
