"""A folder as IN makes a verb a batch."""

import contextlib
import functools
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from fieldwise.console.options import Verb
from fieldwise.core.errors import InputError
from fieldwise.io.readers.folders import is_folder, is_scene

TABLES = (".gpkg", ".geojson", ".json", ".fgb", ".shp", ".csv")


def batchable(*names: str, ending: str) -> Callable[[Verb], Verb]:
    """`names` are the verb's outputs, the main one first. One given as a plain folder gets this `ending`."""

    def decorate(verb: Verb) -> Verb:
        @functools.wraps(verb)
        def command(**given: Any) -> None:
            if len(given["inputs"]) == 1 and is_folder(given["inputs"][0]):
                _run(verb, given, [name for name in names if given[name]], ending)
            else:
                verb(**given)

        return command

    return decorate


def _run(verb: Verb, given: dict[str, Any], names: list[str], ending: str) -> None:
    from fieldwise.engine.batch import NAME, batch

    for name in names:
        if NAME not in given[name] and (is_scene(Path(given[name])) or Path(given[name]).suffix.lower() in TABLES):
            raise InputError(
                f"A folder of scenes gives a file for each: in place of {given[name]}, name a folder, "
                f"or a pattern such as 'out/{NAME}{Path(given[name]).suffix}'."
            )
    if given.get("save_classifier"):
        raise InputError("A batch saves no classifier: train on one scene, then give the batch --classifier.")
    patterns = [given[name] if NAME in given[name] else Path(given[name]) / f"{NAME}{ending}" for name in names]
    printed: dict[str, Any] = {}

    def job(scene: Path, *outputs: Path, **_: bool) -> None:
        if not given["quiet"]:
            print(f"{scene.name}:", file=sys.stderr)
        with contextlib.redirect_stdout(io.StringIO()) if given["as_json"] else contextlib.nullcontext() as text:
            verb(**given | {"inputs": [str(scene)]} | dict(zip(names, map(str, outputs), strict=True)))
        printed[str(scene)] = text and json.loads(text.getvalue())

    report = batch(job, given["inputs"][0], *patterns, overwrite=given["overwrite"])
    if given["as_json"]:
        failed = {str(scene): reason for scene, reason in report.failed.items()}
        print(json.dumps({"done": printed, "skipped": list(map(str, report.skipped)), "failed": failed}))
    if report.failed or not given["quiet"]:
        print(report, file=sys.stderr)
    raise typer.Exit(bool(report.failed))
