"""The manual's examples run as printed, its tutorials reach the truth, and its figures are those recorded."""

import re
import runpy
import sys
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import manual_inputs
import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
from manual_examples import PAGES, ROOT, examples
from matplotlib import pyplot
from tutorial_inputs import TUTORIALS
from typer.main import get_command

import fieldwise as fw
from fieldwise.cli import app

TEXT = "\n".join(PAGES.values())
RESULTS = runpy.run_path(str(ROOT / "benchmarks/results.py"))
EXAMPLES = [
    pytest.param(example, id=f"{Path(page).stem}-{example.language}")
    for page in PAGES
    for example in examples(page)
    if "tutorials" not in page
]
# Only an install with none of these may skip an example that needs one.
EXTRAS = "av", "mediapipe", "torch"
PLAIN_INSTALL = not any(map(find_spec, EXTRAS))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


@pytest.fixture
def offline(monkeypatch):
    """Adapts a command: training takes one step and downloads no encoder, and a cluster is one of the test's own."""
    monkeypatch.setattr(fw, "train_network", partial(fw.train_network, steps=1, encoder="none"))

    def adapt(words):
        if "--scheduler" in words:
            from distributed import LocalCluster

            cluster = LocalCluster(
                n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
            )
            words[words.index("--scheduler") + 1] = clusters.enter_context(cluster).scheduler_address
        return [*words, "--steps=1", "--encoder=none"] if words[0] == "train" else words

    with ExitStack() as clusters:
        yield adapt


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_runs_and_leaves_its_inputs_alone(example, store, offline):
    try:
        manual_inputs.provide(example.code, store)
        before = files()
        example.run({}, offline)
    except (fw.MissingExtraError, ModuleNotFoundError) as error:
        no_wheel = sys.version_info >= (3, 13) and "signs" in example.code  # MediaPipe has none
        if (PLAIN_INSTALL or no_wheel) and (isinstance(error, fw.MissingExtraError) or error.name in EXTRAS):
            pytest.skip(str(error))
        raise
    assert files().items() >= before.items()
    assert len(files()) >= len(before) + sum("read" not in words and "info" not in words for words in example.commands)


def follow(tutorial):
    truth = TUTORIALS[tutorial](Path())
    for example in examples(f"docs/tutorials/{tutorial}.md"):
        example.run({})
    return truth


def test_the_flood_tutorial_finds_its_hectares():
    hectares = follow("flood")
    about, *_, columns = pyogrio.raw.read("flood.gpkg")
    floods = pd.DataFrame(dict(zip(about["fields"], columns, strict=True))).query("kind == 'flood'")
    assert floods["area"].sum() / 1e4 == pytest.approx(hectares, rel=0.05)


def test_the_nuclei_tutorial_counts_every_frame():
    counts = follow("nuclei")
    np.testing.assert_allclose(pd.read_csv("nuclei.csv").groupby("frame").size(), counts, atol=1)


def test_the_field_tutorial_follows_each_crop_within_its_error_bars():
    curves = follow("field")
    table = pd.read_csv("means.csv").query("band == 'sigma0_VH'").sort_values(["zone", "time"])
    truth = 10 ** (np.concatenate([curves[crop] for crop in table.groupby("zone")["crop"].first()]) / 10)
    assert 0.9 < np.mean(abs(table["mean"] - truth) < 1.96 * table["std_error"]) < 0.99


def test_every_verb_has_an_example_and_every_option_named_exists():
    commands = dict(get_command(app).commands)
    shown = {words[0] for page in PAGES for example in examples(page) for words in example.commands}
    assert shown >= set(commands) - {"demo"}
    leaves = [leaf for command in commands.values() for leaf in getattr(command, "commands", {"": command}).values()]
    options = {name for leaf in leaves for each in leaf.params for name in (*each.opts, *each.secondary_opts)}
    assert set(re.findall(r"`(--[a-z-]+)", TEXT)) <= options | {"--help"}


def test_every_picture_is_shown_and_every_task_is_in_the_gallery():
    assert set(re.findall(r"pictures/([\w-]+\.jpg)", TEXT)) == {path.name for path in ROOT.glob("docs/pictures/*")}
    assert set(re.findall(r"\[`(\w+)`\]", PAGES["docs/gallery.md"])) >= set(get_command(app).commands) - {
        "demo",
        "info",
    }


def test_each_measured_table_stands_once_and_as_recorded():
    tables = RESULTS["load"]()
    assert sorted(RESULTS["BLOCK"].findall(TEXT)) == sorted(tables)
    stale = [name for name, text in PAGES.items() if RESULTS["filled"](text, tables) != text]
    assert not stale, "Run `python benchmarks/results.py`."


def test_the_readme_repeats_only_figures_measured_on_real_data():
    headlines = re.findall(r"\((docs/\w+\.md)#figures\).*\| ([\d.%]+) \| ([\d.%]+),", PAGES["README.md"])
    assert headlines
    for page, *figures in headlines:
        names = [name for name in RESULTS["BLOCK"].findall(PAGES[page]) if name.endswith("-real")]
        rows = [re.findall(r"[\d.]+%?", " ".join(row)) for name in names for row in RESULTS["load"]()[name]["rows"]]
        assert any(set(figures) <= set(row) for row in rows), page
