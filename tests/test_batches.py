import json

import pytest
from helpers import radar, read, write
from PIL import Image
from tissue_drawings import stained
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.core.errors import InputError


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def folder(tmp_path, rng):
    (folder := tmp_path / "scenes").mkdir()
    for name in ("a.tif", "c.TIF", "c.tiff"):
        write(folder / name, radar(rng, 64)[1])
    for name in ("b.tif", "._a.tif", "a.tif.aux.xml", "notes.txt"):
        (folder / name).write_text("no raster")
    return folder


def test_a_bad_file_stops_nothing_and_a_rerun_finishes_the_rest(folder, tmp_path, rng):
    out = tmp_path / "out"
    command = ("denoise", folder, out, "--std", out / "{}_std.tif", "--method", "fast", "--json")
    first = run(*command)
    assert first.exit_code == 1 and "3 done, 0 skipped as finished, 1 failed.\n  b.tif: Cannot read" in first.stderr
    assert json.loads(first.stdout)["done"][str(folder / "a.tif")]["noise"]["kind"] == "speckle"
    assert sorted(path.name for path in out.glob("*_std.tif")) == ["a_std.tif", "c_TIF_std.tif", "c_tiff_std.tif"]
    assert read(out / "a.tif") == pytest.approx(fw.denoise(folder / "a.tif", "fast").image, rel=1e-6)
    write(folder / "b.tif", radar(rng, 64)[1])
    second = run(*command)
    assert second.exit_code == 0 and "1 done, 3 skipped" in second.stderr
    assert "4 done" in run(*command, "--overwrite").stderr


def test_a_pattern_picks_the_format(folder, tmp_path):
    report = fw.batch(fw.segment_file, folder, tmp_path / "{}.geojson")
    assert (len(report.done), list(report.failed)) == (3, [folder / "b.tif"])
    assert json.loads((tmp_path / "a.geojson").read_text())["features"]


def test_outputs_never_mix_with_the_scenes(folder, tmp_path):
    before = sorted(folder.iterdir())
    for output in (folder, folder / "{}_clean.tif", tmp_path / "one.tif"):
        assert isinstance(run("denoise", folder, output, "--overwrite").exception, InputError)
    assert sorted(folder.iterdir()) == before


def test_what_fails_every_scene_is_told_once(folder, tmp_path):
    (folder / "b.tif").unlink()
    out, names = tmp_path / "out", "a.tif, c.TIF, c.tiff"
    for arguments in ((out, "--tile", 1), (out / "{}.docx",)):
        _, failure = run("denoise", folder, *arguments, "-q").stderr.splitlines()
        assert failure.startswith(f"  {names}: ")
    run("denoise", folder, out)
    assert f"{names}: Only some of the outputs exist" in run("denoise", folder, out, "--std", tmp_path / "std").stderr


@pytest.mark.parametrize(
    "verb",
    ["edges", "ridges", "lighting", "fibres", "histology nuclei", "histology stains", "endoscopy enhance"],
)
def test_every_verb_on_pictures_takes_a_folder_of_any_of_their_formats(tmp_path, rng, verb):
    (folder := tmp_path / "in").mkdir()
    for name in ("a.png", "b.bmp", "c.webp"):
        Image.fromarray(stained(rng, 64)[0].T).save(folder / name)
    (folder / "d.jpg").write_text("no picture")
    first, second = (run(*verb.split(), folder, tmp_path / "out", "--json") for _ in range(2))
    assert len(json.loads(first.stdout)["done"]) == 3
    assert "0 done, 3 skipped as finished, 1 failed.\n  d.jpg: Cannot read" in second.stderr
