"""Nothing is lost, and nothing leaks."""

import http.server
import json
import multiprocessing
import os
import re
import sqlite3
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import h5py
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import xarray as xr
from helpers import radar, read, write
from rasterio.control import GroundControlPoint
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.core.names import file_name, redacted
from fieldwise.core.quiet import ignoring
from fieldwise.io.writers.staging import scratch_folder

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs forks, links and resource limits")


def run(*arguments):
    """What the command refused, if anything."""
    return CliRunner().invoke(app, list(map(str, arguments))).exception


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def scene(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "scene.tif", radar(rng, 64)[1].astype(np.float32))


@posix_only
@pytest.mark.parametrize("ending", [".gpkg", ".geojson", ".fgb", ".shp", ".tif", ".zarr", ".nc"])
def test_no_character_of_a_path_has_a_meaning(tmp_path, scene, ending):
    regions = fw.segment(scene)
    (tmp_path / f"mine{ending}").write_text("mine")
    for odd in ("a!", "a.zip!", "a?b#c;", "zip:", "a::b", "~", "%41{}[x]*'\"\\\t", "é\udcff"):
        for name in (f"{odd}mine{ending}", f"{odd}/mine{ending}"):
            if "\udcff/" in name:
                continue  # GDAL cannot reach such a folder, which is refused
            before = contents(tmp_path)
            (tmp_path / name).parent.mkdir(exist_ok=True)
            regions.save(name)
            regions.save(name, overwrite=True if "\udcff" in name and ending != ".zarr" else "ours")
            after = contents(tmp_path)
            assert before.items() < after.items()
            assert all(new.startswith(name.removesuffix(ending)) for new in after.keys() - before.keys())


def _add_raster_table(path):
    write(path, np.ones((8, 8), np.uint8), "GPKG", append_subdataset="YES", raster_table="basemap")


def _add_sql_table(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE notes (text)")


def _add_group(path):
    with h5py.File(path, "a") as file:
        file.create_group("mine")["values"] = [1, 2]


def _add_zarr_group(path):
    xr.Dataset({"values": ("n", [1, 2])}).to_zarr(path, group="mine", zarr_format=2, consolidated=False)


@pytest.mark.parametrize(
    ("name", "add"),
    [("a.gpkg", _add_raster_table), ("a.gpkg", _add_sql_table), ("a.nc", _add_group), ("a.zarr", _add_zarr_group)],
)
def test_whatever_shares_a_container_is_kept(tmp_path, scene, name, add):
    fw.segment_file(scene, name)
    add(tmp_path / name)
    before = contents(tmp_path)
    assert isinstance(run("segment", scene, name, "--overwrite"), fw.OutputExistsError)
    with pytest.raises(fw.OutputExistsError):
        fw.segment_file(scene, name, overwrite=True)
    assert contents(tmp_path) == before


def test_what_a_user_added_to_a_result_is_kept(tmp_path, scene):
    fw.segment_file(scene, "pages.tif")
    write("pages.tif", np.ones((8, 8), np.uint8), append_subdataset="YES")
    fw.segment_file(scene, "labelled.gpkg")
    with closing(sqlite3.connect("labelled.gpkg")) as database:
        database.execute("ALTER TABLE regions ADD COLUMN crop TEXT")
    before = contents(tmp_path)
    for name in ("pages.tif", "labelled.gpkg"):
        assert "did not write it" in str(run("segment", scene, name, "--overwrite"))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", fw.analyze.files)
def test_analyze_replaces_only_its_own_files(tmp_path, scene, name):
    assert [run("analyze", scene, "out", "--overwrite", "--method", "fast") for _ in range(2)] == [None, None]
    (tmp_path / "out" / name).write_text("mine")
    before = contents(tmp_path)
    assert "did not write it" in str(run("analyze", scene, "out", "--overwrite"))
    with pytest.raises(fw.OutputExistsError):
        fw.analyze(scene, "out", overwrite=True)
    assert contents(tmp_path) == before


def test_the_library_replaces_the_one_file_that_it_names(tmp_path, scene):
    for name in ("named.tif", "named.shp", "table.dbf"):
        (tmp_path / name).write_text("mine")
    for name in ("named.tif", "named.shp"):
        fw.segment_file(scene, name, overwrite=True)
        assert (tmp_path / name).read_bytes() != b"mine"
    with pytest.raises(fw.OutputExistsError, match=r"table\.dbf"):
        fw.segment_file(scene, "table.shp", overwrite=True)
    assert (tmp_path / "table.dbf").read_text() == "mine"


@pytest.mark.parametrize(("verb", "count"), [("series", 3), ("denoise", 2), ("change", 3), ("segment", 2)])
@pytest.mark.parametrize("ending", [".tif", ".nc"])
def test_a_forgotten_output_costs_no_input(tmp_path, scene, verb, count, ending):
    names = [f"2024010{day}{ending}" for day in range(1, count + 1)]
    for name in names:
        fw.denoise_file(scene, name, "fast")
    before = contents(tmp_path)
    assert isinstance(run(verb, *names, "--overwrite"), fw.FieldwiseError)
    assert contents(tmp_path) == before


def test_a_result_of_results_is_replaced(scene):
    for name in ("a.tif", "b.tif"):
        fw.denoise_file(scene, name, "fast")
    assert [run("segment", name, "out.tif", "--overwrite") for name in ("a.tif", "b.tif", scene)] == [None] * 3


@pytest.mark.parametrize("settings", [{"USE_RRD": "YES"}, {"TIFF_USE_OVR": "YES"}])
@pytest.mark.parametrize("deleted", [False, True])
def test_overviews_do_not_outlive_their_file(tmp_path, scene, settings, deleted):
    fw.denoise_file(scene, "out.tif", "fast")
    with rasterio.Env(**settings), rasterio.open("out.tif", "r+") as out:
        out.build_overviews([2])
    (tmp_path / "scene.aux").write_text("a paper's")
    if deleted:
        (tmp_path / "out.tif").unlink()
    fw.denoise_file(scene, "out.tif", "fast", overwrite=True)
    assert set(contents(tmp_path)) == {"scene.tif", "scene.aux", "out.tif"}


@pytest.mark.parametrize(
    "address",
    [
        "https://me:SECRET@example.org/a/vv.tif",
        "https://example.org/vv.tif?sig=SECRET/20240101.x&b=SECRET#SECRET",
        "https:/me:p@SECRET@example.org/vv.tif?SECRET",
        "/vsicurl/https://example.org/vv.tif?token=SECRET",
        "/vsicurl?header.Authorization=SECRET&url=https%3A%2F%2Fexample.org%2Fvv.tif%3Fa%3DSECRET&b=SECRET",
        "zip+https://example.org/vv.tif?token=SECRET",
        "s3://bucket/vv.tif?X-Amz-Signature=SECRET",
    ],
)
def test_an_address_is_named_without_its_secrets(address):
    assert file_name(address).name == "vv.tif"
    message = str(fw.ReadError(f"Cannot read {address} ('{address}': no): try again."))
    assert "SECRET" not in message and message.count("vv.tif") == 2 and message.endswith("no): try again.")


def test_a_local_name_is_left_whole():
    assert redacted("Cannot read /data/why?.tif.") == "Cannot read /data/why?.tif."
    assert file_name("a/me@home#1?.tif").name == "me@home#1?.tif"


class Ranges(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if not re.match(r"/v[vh]\.tif\?", self.path):
            return self.send_error(404)
        data = self.server.data
        span = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        part = data[int(span[1]) : int(span[2]) + 1] if span else data
        self.send_response(206 if span else 200)
        if span:
            self.send_header("Content-Range", f"bytes {span[1]}-{int(span[1]) + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", len(part))
        self.end_headers()
        self.wfile.write(part * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


REMOTE = """
import sys, fieldwise as fw
_, *bands, absent = sys.argv
fw.analyze(bands, "out", "fast")
fw.denoise_series_file(bands, "out/series.tif", method="fast")
fw.denoise(absent)
"""


def test_a_token_reaches_no_output_and_no_message(tmp_path, scene):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.data = scene.read_bytes()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [
            f"http://me:SECRET@127.0.0.1:{server.server_port}/{n}.tif?t=SECRET.2031010{d}"
            for d, n in enumerate(("vv", "vh", "no"), 1)
        ]
        # In a process of its own, since GDAL may hold the interpreter while it waits for this server.
        done = subprocess.run([sys.executable, "-c", REMOTE, *urls], capture_output=True, check=False)
        server.shutdown()
    assert b"no.tif" in done.stderr and len(written := contents(tmp_path / "out")) == 5
    assert not [
        name for name, data in (written | {"messages": done.stderr}).items() if re.search(b"SECRET|2031-?01-?01", data)
    ]


def test_running_a_network_starts_no_telemetry(tmp_path, scene):
    """ONNX Runtime would keep an identifier and a queue of events in the user's cache."""
    home = tmp_path / "home"
    home.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    subprocess.run(
        [sys.executable, "-m", "fieldwise", "denoise", scene, "a.tif"], env=env | {"HOME": str(home)}, check=True
    )
    assert not contents(home)


def test_a_batch_finishes_what_only_looks_finished(tmp_path, scene):
    for name in ("in", "clean", "results/scene"):
        (tmp_path / name).mkdir(parents=True)
    scene.rename("in/scene.tif")
    (tmp_path / "clean/scene.tif").touch()
    (tmp_path / "results/scene/notes.txt").write_text("mine")
    assert fw.batch(fw.denoise_file, "in", "clean/{}.tif").done and read("clean/scene.tif").shape == (64, 64)
    analyze = partial(fw.analyze, method="fast")
    assert fw.batch(analyze, "in", "results/{}").done and fw.batch(analyze, "in", "results/{}").skipped
    (tmp_path / "results/scene/std.tif").unlink()
    assert "1 failed" in CliRunner().invoke(app, ["analyze", "in", "results"]).stderr
    (tmp_path / "clean/scene.tif").write_text("damaged")
    assert fw.batch(fw.denoise_file, "in", "clean/{}.tif").failed


@pytest.mark.parametrize("ending", [".tif", ".nc", ".gpkg", ".geojson", ".fgb"])
def test_a_batch_takes_no_other_scenes_result_for_finished(tmp_path, scene, rng, ending):
    for year in ("2023", "2024"):
        (tmp_path / year).mkdir()
        write(tmp_path / year / "a.tif", radar(rng, 64)[1])
    reports = [fw.batch(fw.segment_file, year, "out/{}" + ending) for year in ("2023", "2023", "2024")]
    assert reports[0].done and reports[1].skipped and "not this scene's" in str(reports[2])


def test_two_scenes_never_share_an_output(tmp_path, scene):
    (tmp_path / "in").mkdir()
    for name in ("a.tif", "a_std.tif", "b.tif", "b.tiff", "b_tif.tif", "c.tif"):
        (tmp_path / "in" / name).write_bytes(scene.read_bytes())

    def job(scene, output, std, **options):
        fw.denoise_file(scene, output, "fast", std=std, **options)

    report = fw.batch(job, "in", "out/{}.tif", "out/{}_std.tif", overwrite=True)
    assert [path.name for path in report.done] == ["b.tiff", "c.tif"] and len(report.failed) == 4


@posix_only
def test_a_killed_runs_scratch_is_removed_and_a_living_ones_is_not(tmp_path, scene):
    def die(*_):
        os._exit(1)

    worker = multiprocessing.get_context("fork").Process(target=partial(fw.denoise_file, scene, "a.tif", progress=die))
    worker.start()
    worker.join()
    assert len(list(tmp_path.glob(".*"))) == 1
    with scratch_folder(tmp_path) as living:
        fw.denoise_file(scene, "b.tif", "fast")
        assert list(tmp_path.glob(".*")) == [living]


FULL_DISK = """
import os, resource, sys, numpy as np, fieldwise as fw
from pathlib import Path
noisy, regions = fw.denoise("scene.tif", "fast"), fw.segment("scene.tif")
classes = fw.classify("scene.tif", classes=2)
for result, name in [(noisy, n) for n in ("a.nc", "a.zarr", "a.png")] + [(classes, "a.tif"), (classes, "a.cog.tif")] + [
    (regions, n) for n in ("a.gpkg", "a.geojson", "a.fgb", "a.shp")
]:
    whole, cut = Path("whole" + name), Path("cut" + name)
    whole.mkdir(), cut.mkdir()
    result.save(whole / name)
    sizes = {file.stat().st_size for file in whole.rglob("*") if file.is_file()}
    for limit in sorted({0, 7} | {int(share * size) for size in sizes for share in (0.3, 0.9)} | {max(sizes) - 1}):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            result.save(cut / name)
        except fw.WriteError:
            pass
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert not list(cut.glob("[!.]*")), (name, limit)
"""


@posix_only
def test_on_a_full_disk_no_format_is_left_in_part(scene):
    done = subprocess.run([sys.executable, "-c", FULL_DISK], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr[-2000:]


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["a.tif", "a.cog.tif", "a.zarr", "a.nc"])
def test_a_forked_worker_writes_after_its_parent_has(tmp_path, rng, name):
    scene = write(tmp_path / "scene.tif", radar(rng, 300)[1])
    fw.denoise_file(scene, tmp_path / name, "fast")
    worker = multiprocessing.get_context("fork").Process(
        target=fw.denoise_file, args=(scene, tmp_path / f"b{name}", "fast")
    )
    worker.start()
    worker.join(60)
    worker.kill()
    assert worker.exitcode == 0


@pytest.mark.parametrize("ending", [".gpkg", ".tif", ".nc", ".zarr"])
def test_saving_from_threads_leaves_the_warning_filters_alone(tmp_path, rng, ending):
    regions = fw.segment(radar(rng, 64)[1])
    regions.save(tmp_path / f"first{ending}")
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: regions.save(tmp_path / f"{n}{ending}"), range(24)))
    assert warnings.filters == before


def test_another_threads_warnings_are_still_heard():
    with pytest.warns(UserWarning) as heard, ignoring(), ThreadPoolExecutor(1) as pool:
        warnings.warn("ours", stacklevel=1)
        pool.submit(warnings.warn, "theirs").result()
    assert [str(one.message) for one in heard] == ["theirs"]


def test_every_batch_of_a_geojson_is_in_one_system(scene, rng, monkeypatch):
    source = write("modis.tif", radar(rng, 160)[1], crs="+proj=sinu +R=6371007.181 +units=m")
    fw.segment_file(source, "once.geojson", tile=48)
    monkeypatch.setattr("fieldwise.io.writers.vectors.BATCH_VERTICES", 5)
    monkeypatch.setattr("fieldwise.tasks.segmentation.regions.mosaic.BATCH", 1)
    monkeypatch.setenv("OGR_GEOJSON_MAX_OBJ_SIZE", "0.05")  # megabytes: so GDAL cannot hold all of it at once
    for _ in range(2):
        fw.segment_file(source, "batched.geojson", tile=48, overwrite="ours")
    monkeypatch.delenv("OGR_GEOJSON_MAX_OBJ_SIZE")
    (_, _, once, columns), (_, _, batched, same) = map(pyogrio.raw.read, ("once.geojson", "batched.geojson"))
    assert shapely.equals(shapely.from_wkb(once), shapely.from_wkb(batched)).all()
    np.testing.assert_array_equal(columns, same)
    assert shapely.total_bounds(shapely.from_wkb(batched)).max() < 90
    assert "crs" not in json.loads((scene.parent / "batched.geojson").read_text())


@pytest.mark.parametrize(("dtype", "pedestal"), [("uint16", 500), ("int16", 500), ("int16", -500)])
def test_a_png_keeps_all_sixteen_bits(scene, rng, dtype, pedestal):
    image = rng.normal(pedestal, 20, (64, 64))
    image[20:24, 30:34] = 30_000
    for source in (image.astype(dtype), write("cells.tif", image.astype(dtype))):
        result = fw.denoise(source, "fast")
        result.save("cells.png", overwrite=True)
        with rasterio.open("cells.png") as png:
            np.testing.assert_allclose(png.read(1) * png.scales[0] + png.offsets[0], result.image, atol=0.501)


@pytest.mark.parametrize(
    ("crs", "x", "y", "pixel", "metres"),
    [
        ("EPSG:3857", 1_113_195, 8_399_738, 20, 20 * np.cos(np.radians(60)) * 1.0017),  # the sphere's, on the ellipsoid
        ("EPSG:3413", 100, 100, 10, 10 / 0.96986),  # polar stereographic, at the pole
        ("EPSG:32631", 5e5, 5e6, 10, 10),
        ("EPSG:2263", 1e6, 2e5, 10, 10 * 1200 / 3937),  # in feet
    ],
)
def test_areas_are_those_on_the_ground(scene, crs, x, y, pixel, metres):
    source = write("flat.tif", np.ones((64, 64)), crs=crs, transform=rasterio.Affine(pixel, 0, x, 0, -pixel, y))
    assert fw.segment(source).table["area"].sum() == pytest.approx((64 * metres) ** 2, rel=1e-3)


@pytest.mark.parametrize("name", ["b.tif", "b.cog.tif", "b.png"])
def test_control_points_on_pixel_centres_stay_put(scene, rng, name):
    points = [GroundControlPoint(row, col, 9 + col * 1e-4, 45 - row * 1e-4) for row in (0, 60) for col in (0, 60)]
    write("a.tif", radar(rng, 64)[1], gcps=points, crs="EPSG:4326", edit=lambda a: a.update_tags(AREA_OR_POINT="Point"))
    fw.denoise_file("a.tif", name, "fast")
    with rasterio.open("a.tif") as given, rasterio.open(name) as out:
        np.testing.assert_allclose(*([(p.row, p.col, p.x, p.y) for p in one.gcps[0]] for one in (given, out)))
