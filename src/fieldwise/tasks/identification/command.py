"""fieldwise info"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb

if TYPE_CHECKING:
    from fieldwise.core.header import Header


@verb(options.noise, options.reading)
def info(
    voice: Messages,
    inputs: Annotated[list[str], Argument(metavar="IN...", help="A raster, or several on one grid as its bands.")],
    **keywords: Any,
) -> Findings:
    """Say what noise a raster has, band by band."""
    from fieldwise.tasks.identification.api import describe

    (bands, rows, cols), header, noise = describe(inputs, keywords)
    names, place = header.band_names, _georeferencing(header)
    samples = " of complex samples, read as intensity" * header.complex
    voice.show(f"{rows} rows, {cols} columns, {bands} band{'s' * (bands > 1)}{samples}; {place}")
    voice.show(f"Identified {noise}.")
    for band, name in enumerate(names if bands > 1 else ()):
        voice.show(f"  band {band + 1}{f' {name!r}' if name else ''}: {noise.band(band)}")
    if noise.margin is not None:
        voice.show(f"That kind is {noise.odds} as likely as the next.")
    scene = {"bands": bands, "rows": rows, "columns": cols, "band_names": names, "georeferencing": place}
    return scene | {"complex": header.complex, "noise": noise}


def _georeferencing(header: "Header") -> str:
    if header.gcps:
        return f"{len(header.gcps)} ground control points"
    if header.crs and header.transform:
        return ":".join(header.crs.to_authority() or ["a coordinate system of its own"])
    if header.rpcs:
        return "RPCs"
    return "a grid with no coordinate system" if header.transform else "not georeferenced"
