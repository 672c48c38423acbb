"""What every verb does beside its own work: shared options, messages, JSON, and a folder of scenes as a batch."""

import functools
import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import typer

from fieldwise.console import options
from fieldwise.console.messages import messages
from fieldwise.core.errors import InputError
from fieldwise.io.readers.folders import is_folder, is_scene

Findings = dict[str, Any]
PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}
TABLES = (".gpkg", ".geojson", ".json", ".fgb", ".shp", ".csv")


def verb(*groups: Callable[..., dict[str, Any]]) -> Callable[[Callable[..., Findings]], Callable[..., None]]:
    """Make a command of `function(voice, <its own options>, **keywords)`.

    The command also has the options of these groups, and what they return are the function's `keywords`. What the
    function returns is printed by `--json`, after the paths of the parameters that are marked as `Writes`.
    """

    def decorate(function: Callable[..., Findings]) -> Callable[..., None]:
        _, *own = inspect.signature(function).parameters.values()
        marks = {p.name: mark for p in own for mark in get_args(p.annotation) if isinstance(mark, options.Writes)}
        takes_folders = own[0].annotation is options.Inputs

        def run(quiet: bool, as_json: bool, **given: Any) -> Findings:
            with messages(quiet, as_json) as voice:
                for group in groups:
                    given |= group(**{name: given.pop(name) for name in inspect.signature(group).parameters})
                if options.writing in groups:
                    given |= {"identified": voice.identified, "progress": voice.progress}
                return {name: given[name] for name in marks} | function(voice, **given)

        @functools.wraps(function)
        def command(**given: Any) -> None:
            if takes_folders and len(given["inputs"]) == 1 and is_folder(given["inputs"][0]):
                found = _batch(run, given, {name: mark for name, mark in marks.items() if given[name]})
            else:
                found = run(**given)
            if given["as_json"]:
                print(json.dumps(found, default=_plain))
            if found.get("failed"):
                raise typer.Exit(1)

        signatures = (*map(inspect.signature, groups), inspect.signature(options.telling))
        shared = [parameter for signature in signatures for parameter in signature.parameters.values()]
        parameters = [p for p in (*own, *shared) if p.kind != p.VAR_KEYWORD]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def group(name: str, summary: str, *commands: Callable[..., None]) -> typer.Typer:
    """An application's verbs, as in `fieldwise watermark embed`."""
    verbs = typer.Typer(name=name, help=summary, no_args_is_help=True, **PLAIN)
    for command in commands:
        verbs.command()(command)
    return verbs


def _plain(value: Any) -> Any:
    return value.to_dict() if hasattr(value, "to_dict") else str(value)


def _batch(run: Callable[..., Findings], given: dict[str, Any], outputs: dict[str, options.Writes]) -> Findings:
    from fieldwise.engine.batch import NAME, batch

    patterns, found = [], {}
    for name, mark in outputs.items():
        path = Path(given[name])
        if NAME not in given[name] and (is_scene(path) or path.suffix.lower() in TABLES):
            raise InputError(
                f"A folder of scenes gives a file for each: in place of {given[name]}, name a folder, "
                f"or a pattern such as 'out/{NAME}{path.suffix}'."
            )
        patterns.append(path if NAME in given[name] else path / f"{NAME}{mark.ending}")

    def job(scene: Path, *paths: Path, **_: object) -> None:
        if not given["quiet"]:
            print(f"{scene.name}:", file=sys.stderr)
        found[str(scene)] = run(**given | {"inputs": [str(scene)]} | dict(zip(outputs, map(str, paths), strict=True)))

    job.files = next(iter(outputs.values())).files  # type: ignore[attr-defined]
    report = batch(job, given["inputs"][0], *patterns, overwrite=given["overwrite"])
    if report.failed or not given["quiet"]:
        print(report, file=sys.stderr)
    return {"done": found, "skipped": report.skipped, "failed": {str(path): why for path, why in report.failed.items()}}
