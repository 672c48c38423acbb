"""fieldwise decompose"""

from typing import Annotated, Any

from typer import Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb


@verb(options.reading, options.writing)
def decompose(
    voice: Messages,
    inputs: options.Inputs,
    output: options.RasterOut,
    pauli: Annotated[
        str | None, Option(metavar="PATH", help="Also write the Pauli picture."), options.Writes(".png")
    ] = None,
    **keywords: Any,
) -> Findings:
    """Write the entropy, anisotropy and alpha of a denoised polarimetric matrix."""
    from fieldwise.tasks.polarimetry.api import decompose_file

    decompose_file(inputs, output, pauli=pauli, **keywords)
    return {}
