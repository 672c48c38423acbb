"""Which TIFFs are stacks. GDAL, which reads all others, looks first, so that those need not load tifffile."""

from contextlib import suppress

from fieldwise.core.errors import FieldwiseError
from fieldwise.io.readers.formats import STACK_DESCRIPTION
from fieldwise.io.readers.paths import is_local, literal
from fieldwise.io.readers.scene import Request


def is_stack(path: str, request: Request) -> bool:
    """A TIFF that is on no map, and whose description gives its axes."""
    if not (is_local(path) and path.lower().endswith((".tif", ".tiff", ".btf", ".tf8"))):
        return False
    from fieldwise.io.gdal import open_dataset
    from fieldwise.io.readers.raster_file import reading

    with suppress(FieldwiseError), reading(path), open_dataset(literal(path)) as dataset:
        placed = not dataset.transform.is_identity or dataset.gcps[0] or dataset.rpcs
        if not placed and STACK_DESCRIPTION.match(dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")):
            from fieldwise.io.readers.microscopy import has_axes

            return has_axes(path, request)
    return False
