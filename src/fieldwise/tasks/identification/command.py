"""fieldwise info"""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from fieldwise.console import options
from fieldwise.console.messages import messages

if TYPE_CHECKING:
    from fieldwise.core.header import Header


@options.shared(options.reading)
def info(
    inputs: Annotated[list[str], Argument(metavar="IN...", help="A raster, or several on one grid as its bands.")],
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Say what noise a raster has, band by band."""
    from fieldwise.tasks.identification.api import describe

    with messages(quiet=True):
        found = describe(inputs, **keywords)
    (bands, rows, cols), names, place = found.shape, found.header.band_names, _georeferencing(found.header)
    if as_json:
        scene = {"bands": bands, "rows": rows, "columns": cols, "band_names": names, "georeferencing": place}
        print(json.dumps(scene | {"complex": found.header.complex, "noise": found.noise.to_dict()}))
        return
    samples = " of complex samples, read as intensity" * found.header.complex
    print(f"{rows} rows, {cols} columns, {bands} band{'s' * (bands > 1)}{samples}; {place}")
    print(f"Identified {found.noise}.")
    for band, name in enumerate(names if bands > 1 else ()):
        print(f"  band {band + 1}{f' {name!r}' if name else ''}: {found.noise.band(band)}")


def _georeferencing(header: "Header") -> str:
    if header.gcps:
        return f"{len(header.gcps)} ground control points"
    if header.crs and header.transform:
        return ":".join(header.crs.to_authority() or ["a coordinate system of its own"])
    if header.rpcs:
        return "RPCs"
    return "a grid with no coordinate system" if header.transform else "not georeferenced"
