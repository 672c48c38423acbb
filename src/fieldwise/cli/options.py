"""Options that verbs share, each declared once."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from fieldwise.errors import InputError

if TYPE_CHECKING:
    from fieldwise.results import Noise

Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output. An input is never replaced.")]
Tile = Annotated[int | None, Option(metavar="PIXELS", help="Side of the tiles.  [default: by the scene's size]")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads to use.  [default: one for each core, up to 16]")]
Nodata = Annotated[float | None, Option(metavar="VALUE", help="The value of missing pixels, in place of the file's.")]
Variable = Annotated[str | None, Option(metavar="NAME", help="The variable to read from a NetCDF file.")]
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


def given_noise(kind: Kind, units: Units, **numbers: str | None) -> "Noise":
    from fieldwise.results import Noise

    return Noise(kind=kind, units=units, **{name: _numbers(name, text) for name, text in numbers.items() if text})  # type: ignore[arg-type]


def _numbers(name: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--{name} takes numbers with a decimal point, separated by commas, not {text!r}.") from None
