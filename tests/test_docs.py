"""The Python examples of the manual run as printed, and its commands parse."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from helpers import radar, write
from matplotlib import pyplot
from typer.main import get_command

from fieldwise.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
EXAMPLES = [
    pytest.param(example, id=name)
    for name, text in PAGES.items()
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL)
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_runs_and_leaves_its_input_alone(example, tmp_path, monkeypatch, rng):
    scene = write(tmp_path / "scene.tif", radar(rng, 128)[1])
    before = scene.read_bytes()
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    exec(example, {})
    assert scene.read_bytes() == before


def test_commands_use_options_that_exist():
    blocks = re.findall(r"```sh\n(.*?)```", "".join(PAGES.values()).replace("\\\n", ""), re.DOTALL)
    commands = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^fieldwise (.*)", "".join(blocks))]
    verbs = get_command(app).commands
    for verb, *arguments in commands:
        command = verbs[verb].commands[arguments.pop(0)] if hasattr(verbs[verb], "commands") else verbs[verb]
        command.make_context(verb, arguments)
    assert {verb for verb, *_ in commands} >= set(verbs) - {"demo", "info"}


def test_each_measured_table_stands_once_and_as_recorded():
    results = runpy.run_path(str(ROOT / "benchmarks/results.py"))
    tables = results["load"]()
    assert sorted(results["BLOCK"].findall("".join(PAGES.values()))) == sorted(tables)
    stale = [name for name, text in PAGES.items() if results["filled"](text, tables) != text]
    assert not stale, "Run `python benchmarks/results.py`."
