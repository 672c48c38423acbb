"""Options that verbs share, each declared once."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.core.errors import InputError, OutputExistsError

Verb = Callable[..., None]
# The verbs' parameters that name a file to write.
OUTPUTS = ("output", "std", "probability", "truth", "save_classifier")

Inputs = Annotated[
    list[str], Argument(metavar="IN...", help="A raster, several on one grid as its bands, or a folder of scenes.")
]
Method = Annotated[
    Literal["auto", "fast", "autoregressive", "doubly-stochastic"],
    Option(help="'auto' is the best; 'fast' gives up a few tenths of a dB for speed."),
]
Detail = Annotated[float, Option(help="Over 1 gives more and finer regions; under 1, fewer.")]
MinArea = Annotated[float, Option(metavar="PIXELS", help="Smaller regions join a neighbour.")]
Std = Annotated[str | None, Option(metavar="PATH", help="Also write each pixel's standard deviation.")]
Cog = Annotated[bool, Option("--cog", help="Write any .tif as a cloud-optimised GeoTIFF.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output of fieldwise.")]
Tile = Annotated[int | None, Option(metavar="PIXELS", help="Side of the tiles.  [default: by the scene's size]")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: one for each core, up to 16]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the tiles on this Dask cluster.")]
Nodata = Annotated[float | None, Option(metavar="VALUE", help="The value of missing pixels, in place of the file's.")]
Variable = Annotated[str | None, Option(metavar="NAME", help="The variable to read from a NetCDF or Zarr cube.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Say nothing but errors.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

Kind = Annotated[Literal["gaussian", "speckle", "poisson"] | None, Option(help="The kind of noise, if you know it.")]
Units = Annotated[
    Literal["intensity", "amplitude", "db"] | None, Option(case_sensitive=False, help="What a radar image holds.")
]
Looks = Annotated[str | None, Option(metavar="L[,L...]", help="Looks of the speckle, for all bands or for each.")]
Sigma = Annotated[str | None, Option(metavar="S[,S...]", help="Standard deviation of Gaussian noise, likewise.")]
Gain = Annotated[str | None, Option(metavar="G[,G...]", help="The value of one Poisson count, likewise.")]
Offset = Annotated[str | None, Option(metavar="O[,O...]", help="The value of no Poisson counts, likewise.")]
Correlation = Annotated[
    str | None, Option(metavar="R[,C]", help="Lag-1 correlation of the noise between rows, and between columns.")
]


def reading(
    kind: Kind = None,
    units: Units = None,
    looks: Looks = None,
    sigma: Sigma = None,
    gain: Gain = None,
    offset: Offset = None,
    correlation: Correlation = None,
    nodata: Nodata = None,
    variable: Variable = None,
) -> dict[str, Any]:
    """The options on how to read a raster, as keywords of the public functions."""
    from fieldwise.noise.description import Noise

    texts = {"looks": looks, "sigma": sigma, "gain": gain, "offset": offset, "correlation": correlation}
    levels: dict[str, Any] = {name: numbers(name, text) for name, text in texts.items() if text}
    return {"noise": Noise(kind=kind, units=units, **levels), "nodata": nodata, "variable": variable}


def writing(
    cog: Cog = False, overwrite: Overwrite = False, tile: Tile = None, jobs: Jobs = None, scheduler: Scheduler = None
) -> dict[str, Any]:
    """The options of a verb that runs over tiles into files."""
    return {"cog": cog, "overwrite": overwrite, "tile": tile, "jobs": jobs, "scheduler": scheduler}


def shared(*groups: Callable[..., dict[str, Any]]) -> Callable[[Verb], Verb]:
    """Give a verb these groups' options. It receives what they return as its `**keywords`."""

    def decorate(verb: Verb) -> Verb:
        @functools.wraps(verb)
        def command(**given: Any) -> None:
            for group in groups:
                given |= group(**{name: given.pop(name) for name in inspect.signature(group).parameters})
            for name in OUTPUTS:
                if given.get(name):
                    _refuse_foreign(
                        Path(given[name]), "name a new file last" if name == "output" else "name a new file"
                    )
            verb(**given)

        parameters = [p for function in (verb, *groups) for p in inspect.signature(function).parameters.values()]
        parameters = [parameter for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _refuse_foreign(output: Path, remedy: str) -> None:
    """A wildcard puts the last scene where OUT belongs, so only our own files are replaced, and empty ones."""
    if os.path.isfile(output) and output.stat().st_size:  # noqa: PTH113 (Path.is_file raises on a closed folder)
        from fieldwise.io.writers.authorship import wrote

        if not wrote(output):
            raise OutputExistsError(f"{output} exists and fieldwise did not write it, so it is kept: {remedy}.")


def numbers(name: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--{name} takes numbers with a decimal point, separated by commas, not {text!r}.") from None
