"""fieldwise simulate"""

import re
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import messages
from fieldwise.core.errors import InputError


@options.shared()
def simulate(
    output: Annotated[str, Argument(metavar="OUT", help="Its ending picks the format: .tif, .png, .zarr or .nc.")],
    model: Annotated[Literal["farmland", "autoregressive", "doubly-stochastic"], Option()] = "farmland",
    size: Annotated[str, Option(metavar="ROWS[,COLS]", help="In pixels.")] = "512",
    rho: Annotated[str | None, Option(metavar="R[,R]", help="A field's root for each axis, or their range.")] = None,
    multiplicity: Annotated[str, Option(metavar="M[,M]", help="Of a field's roots.")] = "2",
    looks: Annotated[int | None, Option(help="Add speckle of so many looks.  [default: 4, on farmland]")] = None,
    correlation: Annotated[float, Option(help="The speckle's, between neighbours.")] = 0,
    sigma: Annotated[float, Option(help="Add Gaussian noise of this standard deviation.")] = 0,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same scene.")] = 0,
    truth: Annotated[str | None, Option(metavar="PATH", help="Also write the scene without noise.")] = None,
    cog: options.Cog = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a random field or a speckled scene."""
    from fieldwise.tasks.fields import api as simulation

    with messages(quiet=True):
        made = simulation.simulate(
            model,
            _pair("size", re.sub("[xX]", ",", size)),
            rho=None if rho is None else _pair("rho", rho),
            multiplicity=_pair("multiplicity", multiplicity),
            looks=looks,
            correlation=correlation,
            sigma=sigma,
            rng=seed,
        )
        made.save(output, truth=truth, cog=cog, overwrite=overwrite)


def _pair(name: str, text: str) -> Any:
    values = [int(number) if number.is_integer() else number for number in options.numbers(name, text)]
    if len(values) > 2:
        raise InputError(f"--{name} takes one number or two, not {text!r}.")
    return values[0], values[-1]
