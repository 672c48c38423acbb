"""fieldwise objects"""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb
from fieldwise.core.errors import InputError


@verb(options.noise, options.reading, options.writing)
def objects(
    voice: Messages,
    inputs: options.Inputs,
    output: Annotated[
        str,
        Argument(metavar="OUT", help="Polygons (.gpkg, .geojson, .fgb, .shp), a table (.csv) or labels (.tif)."),
        Writes(".gpkg"),
    ],
    criterion: Annotated[
        Literal["auto", "area", "compactness", "elongation"], Option(help="What sets each object's threshold.")
    ] = "auto",
    select: Annotated[
        list[str] | None, Option(metavar="COLUMN=LEAST:MOST", help="Keep only these, as in length=10: Can be repeated.")
    ] = None,
    dark: Annotated[
        bool | None, Option("--dark/--bright", help="Which objects to find.  [default: identified]")
    ] = None,
    largest: Annotated[
        int | None, Option(metavar="PIXELS", help="How far across an object may be.  [default: identified]")
    ] = None,
    specks: Annotated[bool, Option("--specks", help="Keep objects much smaller and fainter than the rest.")] = False,
    band: Annotated[int | None, Option(metavar="N", help="Search this band, from 1, and not the bands' mean.")] = None,
    mask: Annotated[
        str | None, Option(metavar="PATH", help="Where not to search, such as land: polygons, or a raster.")
    ] = None,
    **keywords: Any,
) -> Findings:
    """Find ships, nuclei or other objects."""
    from fieldwise.tasks.objects.api import find_objects_file

    keywords |= {"select": _ranges(select or []), "dark": dark, "largest": largest, "specks": specks, "mask": mask}
    found = find_objects_file(inputs, output, criterion, band=None if band is None else band - 1, **keywords)
    voice.say(f"Found {found.objects:,} {'dark' if found.dark else 'bright'} object{'s' * (found.objects != 1)}.")
    return vars(found)


def _ranges(texts: list[str]) -> dict[str, tuple[float | None, float | None]]:
    ranges = {}
    for text in texts:
        try:
            name, ends = (part.strip() for part in text.split("="))
            least, most = (float(end) if end.strip() else None for end in ends.split(":"))
        except ValueError:
            raise InputError(
                f"--select takes COLUMN=LEAST:MOST, where either end may be empty, not {text!r}."
            ) from None
        if name in ranges:
            raise InputError(f"--select names {name} twice: give both ends at once, as in {name}=10:40.")
        ranges[name] = least, most
    return ranges
