"""fieldwise simulate"""

import re
from typing import Annotated, Any, Literal

from typer import Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb
from fieldwise.core.errors import InputError


@verb(options.saving)
def simulate(
    voice: Messages,
    output: options.RasterOut,
    model: Annotated[Literal["farmland", "autoregressive", "doubly-stochastic"], Option()] = "farmland",
    size: Annotated[str, Option(metavar="ROWS[,COLS]", help="In pixels.")] = "512",
    rho: Annotated[str | None, Option(metavar="R[,R]", help="A field's root for each axis, or their range.")] = None,
    multiplicity: Annotated[str, Option(metavar="M[,M]", help="Of a field's roots.")] = "2",
    looks: Annotated[int | None, Option(help="Add speckle of so many looks.  [default: 4, on farmland]")] = None,
    correlation: Annotated[float, Option(help="The speckle's, between neighbours.")] = 0,
    sigma: Annotated[float, Option(help="Add Gaussian noise of this standard deviation.")] = 0,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same scene.")] = 0,
    truth: Annotated[str | None, Option(metavar="PATH", help="Also write the scene without noise."), Writes()] = None,
    **keywords: Any,
) -> Findings:
    """Write a random field or a speckled scene."""
    from fieldwise.tasks.fields import api

    shape, roots = _pair("size", re.sub("[xX]", ",", size)), None if rho is None else _pair("rho", rho)
    noise: dict[str, Any] = {"looks": looks, "correlation": correlation, "sigma": sigma, "rng": seed}
    made = api.simulate(model, shape, rho=roots, multiplicity=_pair("multiplicity", multiplicity), **noise)
    made.save(output, truth=truth, **keywords)
    return {}


def _pair(name: str, text: str) -> Any:
    values = [int(number) if number.is_integer() else number for number in options.numbers(name, text)]
    if len(values) > 2:
        raise InputError(f"--{name} takes one number or two, not {text!r}.")
    return values[0], values[-1]
