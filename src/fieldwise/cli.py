"""The command line. Each verb imports its libraries when it runs, so that help answers at once."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from fieldwise import __version__
from fieldwise.console.folders import batchable
from fieldwise.core.errors import FieldwiseError
from fieldwise.tasks.analysis.command import analyze
from fieldwise.tasks.analysis.demo_command import demo
from fieldwise.tasks.change.command import change
from fieldwise.tasks.classification.command import classify
from fieldwise.tasks.deblurring.command import deblur
from fieldwise.tasks.denoising.command import denoise
from fieldwise.tasks.fields.command import simulate
from fieldwise.tasks.identification.command import info
from fieldwise.tasks.insar.command import height
from fieldwise.tasks.objects.command import objects
from fieldwise.tasks.segmentation.command import segment
from fieldwise.tasks.series.command import series

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for verb in (
    batchable("folder", ending="")(analyze),
    batchable("output", "std", ending=".tif")(denoise),
    series,
    batchable("output", "std", ending=".tif")(deblur),
    batchable("output", ending=".gpkg")(segment),
    batchable("output", ending=".gpkg")(objects),
    batchable("output", "probability", ending=".tif")(classify),
    change,
    height,
    info,
    simulate,
    demo,
):
    app.command()(verb)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fieldwise {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Clean, segment and classify noisy rasters, with nothing to tune."""


def main() -> None:
    # Tiles are the unit of parallel work, and BLAS would start idle, spinning threads as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries for garbage, as they load and again at exit, takes a third of a short command's time.
    # `messages` turns the collector back on when the work starts.
    gc.disable()
    atexit.register(gc.freeze)
    # Leave by an exception, as Ctrl-C does, so that unfinished files are removed.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="fieldwise")
    except FieldwiseError as error:
        sys.exit(f"fieldwise: {error}")
    except MemoryError:
        sys.exit("fieldwise: Memory ran out: lower --jobs or --tile.")
