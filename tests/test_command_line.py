import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import radar, read, write
from typer.testing import CliRunner

from fieldwise import Noise, denoise, denoise_file, segment
from fieldwise.cli import app

COMMAND = [sys.executable, "-m", "fieldwise"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


@pytest.fixture
def scene(tmp_path, rng):
    path = write(tmp_path / "in.tif", radar(rng)[1].astype(np.float32))
    denoise(path)  # compiles the kernels, so that no command has to
    return path


def test_denoise_says_what_it_found_and_passes_its_options_on(tmp_path, scene):
    out, std = tmp_path / "out.tif", tmp_path / "std.tif"
    done = run(
        "denoise", scene, out, "--std", std, "--method", "fast", "--looks", 3, "--correlation", "0.4,0.3", "--json"
    )
    assert (
        done.stderr
        == "Identified speckle in intensity, 3 looks, correlation 0.40 between rows and 0.30 between columns.\n"
    )
    assert json.loads(done.stdout)["noise"]["looks"] == 3
    expected = denoise(scene, "fast", noise=Noise(looks=3, correlation=(0.4, 0.3)))
    np.testing.assert_allclose(read(out), expected.image, rtol=1e-3)
    np.testing.assert_allclose(read(std), expected.std, rtol=1e-2)
    quiet = run("denoise", scene, out, "--overwrite", "--quiet")
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")


def test_info_goes_band_by_band(tmp_path, scene):
    flat = write(tmp_path / "angle.tif", np.full((256, 256), 35.0))
    lines = run("info", scene, flat).stdout.splitlines()
    assert lines[0] == "256 rows, 256 columns, 2 bands; EPSG:32631"
    assert lines[2].startswith("  band 1 'in': speckle in intensity")
    assert lines[3] == "  band 2 'angle': no measurable noise"
    assert json.loads(run("info", scene, flat, "--json").stdout)["noise"]["looks"] == [pytest.approx(4, rel=0.1), None]


@pytest.mark.parametrize(
    "arguments", [("absent.tif", "out.tif"), ("in.tif", "in.tif"), ("in.tif", "out.tif", "--looks", "x")]
)
def test_a_refusal_is_one_line(tmp_path, scene, arguments):
    done = run("denoise", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith("fieldwise: ")


@pytest.mark.parametrize(
    ("verb", "inputs", "name"),
    [
        ("denoise", 1, "out.tif"),
        ("denoise", 3, "out.png"),
        ("series", 2, "out.nc"),
        ("change", 2, "out.tif"),
        ("change", 2, "out.gpkg"),
        ("change", 2, "out.geojson"),
        ("simulate", 0, "out.tif"),
        ("segment", 1, "out.fgb"),
        ("objects", 1, "out.shp"),
        ("objects", 2, "out.csv"),
        ("water", 1, "out.gpkg"),
        ("edges", 1, "out.shp"),
        ("ridges", 1, "out.geojson"),
        ("lighting", 1, "out.png"),
        ("fibres", 1, "out.csv"),
        ("unwrap", 1, "out.nc"),
        ("histology nuclei", 3, "out.geojson"),
        ("histology nuclei", 3, "out.shp"),
        ("histology stains", 3, "out.tif"),
    ],
)
def test_only_our_own_output_is_replaced(tmp_path, rng, verb, inputs, name):
    scenes = [write(tmp_path / f"{n}.tif", radar(rng, 64)[1]) for n in range(inputs + 1)]
    command, last = (
        [*verb.split(), *map(str, scenes[:-1]), str(tmp_path / name), "--overwrite"],
        scenes[-1].read_bytes(),
    )
    assert [CliRunner().invoke(app, command).exception for _ in range(2)] == [None, None]
    (tmp_path / name).write_bytes(last)
    assert "did not write it" in str(CliRunner().invoke(app, command).exception)
    assert (tmp_path / name).read_bytes() == last


@pytest.mark.parametrize(
    ("verb", "option", "name"),
    [
        ("denoise", "--std", "more.tif"),
        ("classify", "--probability", "more.nc"),
        ("classify", "--save-classifier", "more.json"),
        ("simulate", "--truth", "more.tif"),
    ],
)
def test_only_our_own_further_output_is_replaced(tmp_path, rng, verb, option, name):
    inputs = ["--size", 32] if verb == "simulate" else [write(tmp_path / "in.tif", radar(rng, 64)[1])]
    command = list(map(str, [verb, *inputs, tmp_path / "out.tif", option, tmp_path / name, "--overwrite"]))
    assert [CliRunner().invoke(app, command).exception for _ in range(2)] == [None, None]
    (tmp_path / name).write_text('{"my": "notes"}')
    assert "did not write it" in str(CliRunner().invoke(app, command).exception)
    assert (tmp_path / name).read_text() == '{"my": "notes"}'


def test_help_loads_no_numerical_library():
    done = run("denoise", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--method" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("numpy", "numba", "rasterio"))


def test_help_groups_the_verbs_and_a_verb_loads_no_other():
    assert "\nRadar:\n  backscatter  Turn" in run("--help").stdout
    loaded = run("denoise", "--help", env=os.environ | {"PYTHONVERBOSE": "1"}).stderr
    assert re.findall(r"import '(.*)\.command'", loaded) == ["fieldwise.tasks.denoising"]


def test_compilation_is_announced_once(tmp_path, scene):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    runs = [run("denoise", scene, tmp_path / name, env=env) for name in ("a.tif", "b.tif")]
    assert [done.stderr.count("Compiling") for done in runs] == [1, 0]


@posix_only
@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("out.tif", 0.002),
        ("out.tif", 0.5),
        ("out.tif", 0.9),
        ("out.tif", 0.999),
        ("out.cog.tif", 0.9),
        ("out.png", 0.9),
    ],
)
def test_a_full_disk_leaves_the_earlier_output_whole(tmp_path, scene, name, share):
    import resource

    denoise_file(scene, tmp_path / name)
    limit = int(share * (tmp_path / name).stat().st_size)
    (tmp_path / f"{name}.aux.xml").unlink(missing_ok=True)
    earlier = (tmp_path / name).read_bytes()
    done = run(
        "denoise",
        scene,
        tmp_path / name,
        "--overwrite",
        "-q",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("fieldwise: Cannot write")
    assert (tmp_path / name).read_bytes() == earlier
    assert len(list(tmp_path.iterdir())) == 2


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(tmp_path, rng, stop):
    source = write(tmp_path / "in.tif", rng.standard_gamma(4, (2000, 2000), np.float32))
    with subprocess.Popen(
        [*COMMAND, "denoise", source, tmp_path / "out.tif", "--tile", "64"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline().startswith("Identified")
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + stop
    assert list(tmp_path.iterdir()) == [source]


def test_segment_and_snake(tmp_path, scene):
    done = run("segment", scene, tmp_path / "labels.tif", "--detail", 0.5, "--min-area", 200, "--json")
    expected = segment(scene, detail=0.5, min_area=200).labels
    assert json.loads(done.stdout)["regions"] == expected.max()
    assert done.stderr.endswith(f"Found {expected.max()} regions.\n")
    np.testing.assert_array_equal(read(tmp_path / "labels.tif"), expected)
    assert json.loads(run("segment", scene, tmp_path / "a.gpkg", "--snake", "--json").stdout)["regions"] == 2


def test_analyze_lists_its_files(tmp_path, scene):
    done = run("analyze", scene, tmp_path / "out", "--method", "fast")
    assert sorted(done.stdout.splitlines()) == sorted(map(str, (tmp_path / "out").iterdir()))
    assert done.stderr.startswith("Identified speckle")


def test_demo(tmp_path):
    done = run("demo", tmp_path)
    assert "speckle in intensity" in done.stderr
    assert done.stdout.endswith("report.html\n")
    assert np.log(read(tmp_path / "denoised.tif")).var() < np.log(read(tmp_path / "scene.tif")).var() - 0.2
    assert "exists" in run("demo", tmp_path).stderr
