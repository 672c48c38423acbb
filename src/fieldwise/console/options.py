"""Options that verbs share, each declared once."""

from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from fieldwise.core.errors import InputError


class Writes(NamedTuple):
    """Marks a parameter as the path of an output."""

    ending: str = ".tif"
    """What a batch gives to each scene's file, if only a folder is named."""
    files: tuple[str, ...] = ()
    """What is put in it, if it is a folder."""


Inputs = Annotated[
    list[str], Argument(metavar="IN...", help="A raster, several on one grid as its bands, or a folder of scenes.")
]
RasterOut = Annotated[
    str, Argument(metavar="OUT", help="Its ending picks the format: .tif, .cog.tif, .png, .zarr, .nc."), Writes()
]
Method = Annotated[
    Literal["auto", "fast", "mixture", "autoregressive", "doubly-stochastic"],
    Option(help="'auto' is the best; 'fast' gives up a few tenths of a dB for speed. The rest use no network."),
]
Dates = Annotated[
    str | None,
    Option(metavar="FILE|DATE,...", help="A date for each frame, in order.  [default: from the names, or the cube]"),
]
Detail = Annotated[float, Option(help="Over 1 gives more and finer regions; under 1, fewer.")]
MinArea = Annotated[float, Option(metavar="PIXELS", help="Smaller regions join a neighbour.")]
Std = Annotated[str | None, Option(metavar="PATH", help="Also write each pixel's standard deviation."), Writes()]
Cog = Annotated[bool, Option("--cog", help="Write any .tif as a cloud-optimised GeoTIFF.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output of fieldwise.")]
Tile = Annotated[int | None, Option(metavar="PIXELS", help="Side of the tiles.  [default: by the scene's size]")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: one for each core, up to 16]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the tiles on this Dask cluster.")]
Nodata = Annotated[float | None, Option(metavar="VALUE", help="The value of missing pixels, in place of the file's.")]
Variable = Annotated[
    str | None, Option(metavar="NAME", help="What to read of a file: variables, bands, a swath, channels or time=N.")
]
Bounds = Annotated[
    tuple[float, float, float, float] | None, Option(metavar="W S E N", help="Read only this area, in degrees.")
]
ChannelAxis = Annotated[int | None, Option(metavar="AXIS", help="The axis of a TIFF stack that holds its channels.")]
Dem = Annotated[str | None, Option(metavar="FILE", help="Heights on which to geocode a Sentinel-1 GRD product.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Say nothing but errors.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

Kind = Annotated[Literal["gaussian", "speckle", "poisson"] | None, Option(help="The kind of noise, if you know it.")]
Units = Annotated[
    Literal["intensity", "amplitude", "db"] | None, Option(case_sensitive=False, help="What a radar image holds.")
]
Looks = Annotated[str | None, Option(metavar="L[,L...]", help="Looks of the speckle, for all bands or for each.")]
Floor = Annotated[str | None, Option(metavar="N[,N...]", help="The thermal noise that was subtracted, likewise.")]
Sigma = Annotated[str | None, Option(metavar="S[,S...]", help="Standard deviation of Gaussian noise, likewise.")]
Gain = Annotated[str | None, Option(metavar="G[,G...]", help="The value of one Poisson count, likewise.")]
Offset = Annotated[str | None, Option(metavar="O[,O...]", help="The value of no Poisson counts, likewise.")]
Correlation = Annotated[
    str | None, Option(metavar="R[,C]", help="Lag-1 correlation of the noise between rows, and between columns.")
]


def reading(
    nodata: Nodata = None, variable: Variable = None, bounds: Bounds = None, channel_axis: ChannelAxis = None
) -> dict[str, Any]:
    """How to read a raster."""
    return {"nodata": nodata, "variable": variable, "bounds": bounds, "channel_axis": channel_axis}


def terrain(dem: Dem = None) -> dict[str, Any]:
    """The option of a verb that geocodes Sentinel-1 products."""
    return {"dem": dem}


def noise(
    kind: Kind = None,
    units: Units = None,
    looks: Looks = None,
    floor: Floor = None,
    sigma: Sigma = None,
    gain: Gain = None,
    offset: Offset = None,
    correlation: Correlation = None,
) -> dict[str, Any]:
    """What the user knows of the noise."""
    from fieldwise.noise.description import Noise

    texts = {"looks": looks, "floor": floor, "sigma": sigma, "gain": gain, "offset": offset, "correlation": correlation}
    levels: dict[str, Any] = {name: numbers(name, text) for name, text in texts.items() if text}
    return {"noise": Noise(kind=kind, units=units, **levels)}


def saving(cog: Cog = False, overwrite: Overwrite = False) -> dict[str, Any]:
    """A wildcard can put any file where OUT belongs, so only those that fieldwise wrote are replaced."""
    return {"cog": cog, "overwrite": overwrite and "ours"}


def writing(
    cog: Cog = False, overwrite: Overwrite = False, tile: Tile = None, jobs: Jobs = None, scheduler: Scheduler = None
) -> dict[str, Any]:
    """The options of a verb that runs over tiles into files."""
    return saving(cog, overwrite) | {"tile": tile, "jobs": jobs, "scheduler": scheduler}


def telling(quiet: Quiet = False, as_json: Json = False) -> None:
    """The options that every verb has."""


def numbers(name: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--{name} takes numbers with a decimal point, separated by commas, not {text!r}.") from None
