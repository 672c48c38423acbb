"""fieldwise demo"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from fieldwise.console import options
from fieldwise.console.messages import messages


def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write the files.")] = Path("demo"),
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Simulate a radar scene and analyze it."""
    from fieldwise.tasks.analysis.demo import run_demo

    with messages(quiet) as voice:
        print(*run_demo(folder, overwrite=overwrite, identified=voice.identified), sep="\n")
