"""The command line: the table of verbs. Each is loaded when it is called, and loads its libraries when it runs."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fieldwise import __version__
from fieldwise.console.verb import PLAIN
from fieldwise.core.errors import FieldwiseError

# Each verb has its name in this package's `command.py`: a function or, for an application, a `group` of them.
VERBS = {
    "analyze": "tasks.analysis",
    "denoise": "tasks.denoising",
    "backscatter": "tasks.backscatter",
    "series": "tasks.series",
    "deblur": "tasks.deblurring",
    "segment": "tasks.segmentation",
    "objects": "tasks.objects",
    "classify": "tasks.classification",
    "train": "tasks.learning",
    "change": "tasks.change",
    "water": "tasks.water",
    "zonal": "tasks.zonal",
    "decompose": "tasks.polarimetry",
    "unwrap": "tasks.insar",
    "height": "tasks.insar",
    "edges": "tasks.lines",
    "ridges": "tasks.lines",
    "lighting": "tasks.lighting",
    "fibres": "tasks.fibres",
    "tissue": "tasks.tissue",
    "histology": "apps.histology",
    "endoscopy": "apps.endoscopy",
    "watermark": "apps.watermark",
    "info": "tasks.identification",
    "simulate": "tasks.fields",
    "demo": "tasks.analysis",
}


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        holder = command = resolve_name(f"fieldwise.{VERBS[name]}.command:{name}")
        if not isinstance(command, typer.Typer):
            (holder := typer.Typer(**PLAIN)).command(name)(command)
        return typer.main.get_command(holder)

    def __iter__(self) -> Iterator[str]:
        return iter(VERBS)

    def __len__(self) -> int:
        return len(VERBS)


class _Verbs(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()  # type: ignore[assignment]


app = typer.Typer(cls=_Verbs, no_args_is_help=True, **PLAIN)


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
