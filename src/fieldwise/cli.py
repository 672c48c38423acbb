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
GROUPS = {
    "Start here": {"analyze": "tasks.analysis", "info": "tasks.identification", "demo": "tasks.analysis"},
    "Clean": {
        "denoise": "tasks.denoising",
        "series": "tasks.series",
        "deblur": "tasks.deblurring",
        "lighting": "tasks.lighting",
    },
    "Radar": {
        "backscatter": "tasks.backscatter",
        "water": "tasks.water",
        "change": "tasks.change",
        "decompose": "tasks.polarimetry",
        "unwrap": "tasks.insar",
        "height": "tasks.insar",
    },
    "Map and measure": {
        "segment": "tasks.segmentation",
        "classify": "tasks.classification",
        "train": "tasks.learning",
        "objects": "tasks.objects",
        "zonal": "tasks.zonal",
        "edges": "tasks.lines",
        "ridges": "tasks.lines",
        "fibres": "tasks.fibres",
    },
    "Applications": {
        "tissue": "tasks.tissue",
        "histology": "apps.histology",
        "endoscopy": "apps.endoscopy",
        "watermark": "apps.watermark",
        "signs": "apps.signs",
    },
    "Models": {"simulate": "tasks.fields"},
}
VERBS = {verb: package for verbs in GROUPS.values() for verb, package in verbs.items()}


def _load(verb: str) -> Any:
    return resolve_name(f"fieldwise.{VERBS[verb]}.command:{verb}")


def _summary(verb: str) -> str:
    """The first line of its help, without the cost of building its options."""
    command = _load(verb)
    return ((command.info.help if isinstance(command, typer.Typer) else command.__doc__) or "").partition("\n")[0]


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        holder = command = _load(name)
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

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, VERBS))
        for title, verbs in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(verb.ljust(width), _summary(verb)) for verb in verbs])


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
