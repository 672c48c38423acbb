import csv

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import shapely
import xarray as xr
from helpers import GRID, write
from scipy import ndimage
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.noise import speckle

AWKWARD = [
    shapely.Point(20.3, 17.8).buffer(14).difference(shapely.box(15, 15, 22.5, 19)),
    shapely.MultiPolygon([shapely.box(1, 1, 3, 2), shapely.Polygon([(30, 30), (47, 33.2), (33, 60)])]),
    shapely.Polygon([(-9, -5), (70, 3), (5.5, 20)]),
    shapely.box(7.1, 7.2, 7.3, 7.6),
    shapely.Polygon([(2, 22), (22, 38), (22, 22), (2, 38)]),
]
CELLS = [shapely.box(x + 0.3, y + 0.6, x + 7.5, y + 7) for x in range(0, 250, 10) for y in range(0, 250, 10)]


def on_map(shapes):
    return shapely.transform(shapes, lambda x, y: GRID["transform"] * (x, y), interleaved=False)


@pytest.mark.parametrize("tile", [None, 16])
def test_means_and_errors_agree_with_clipping_each_pixel(rng, tile):
    image = rng.normal(10, 2, (40, 50))
    image[10:14, 5:30] = np.nan
    rows, cols = np.indices(image.shape).reshape(2, -1)
    noise = fw.Noise(sigma=2, correlation=(0.5, 0.3), falloff=2)
    table = fw.zonal_statistics(image, [*AWKWARD, None, shapely.box(-9, -9, -1, -1)], noise=noise, tile=tile)
    covariance = 4 * 0.5 ** np.square(rows[:, None] - rows) * 0.3 ** np.square(cols[:, None] - cols)
    for shape, row in zip(shapely.make_valid(AWKWARD), table.itertuples(), strict=False):
        weights = shapely.area(shape.intersection(shapely.box(cols, rows, cols + 1, rows + 1)))
        weights *= np.isfinite(image).ravel()
        assert row.pixels == pytest.approx(weights.sum())
        assert row.mean == pytest.approx(weights @ np.nan_to_num(image).ravel() / weights.sum())
        assert row.std_error == pytest.approx(np.sqrt(weights @ covariance @ weights) / weights.sum(), rel=0.015)
    assert table["mean"][5:].isna().all() and not table["pixels"][5:].any() and table["time"].isna().all()


@pytest.mark.parametrize("units", ["intensity", "amplitude", "db"])
def test_radar_is_averaged_as_power_and_its_error_bars_hold(rng, units):
    power = 0.1 * speckle.simulate((256, 256), 4, 0.5, rng=rng)
    table = fw.zonal_statistics(speckle.in_units(power, units), CELLS, noise=fw.Noise(units=units))
    assert speckle.to_intensity(table["mean"], units).mean() == pytest.approx(0.1, rel=0.015)
    assert 0.88 < np.std((table["mean"] - speckle.in_units(np.array(0.1), units)) / table["std_error"]) < 1.15


def test_photon_counts_have_their_own_errors(rng):
    truth = 30 + 200 * ndimage.zoom(rng.random((4, 4)), 64, order=1)
    table, exact = (fw.zonal_statistics(image, CELLS) for image in (rng.poisson(truth), truth))
    assert 0.88 < np.std((table["mean"] - exact["mean"]) / table["std_error"]) < 1.12


def test_dates_and_bands_are_told_apart(tmp_path, rng):
    levels = np.array([[1, 2], [3, 4], [5, 6]])
    stack = np.float32(levels[..., None, None] * rng.gamma(50, 1 / 50, (3, 2, 64, 64)))
    times, box = pd.date_range("2024-03-04", periods=3, freq="12D"), shapely.box(0, 0, 64, 64)
    cube = xr.DataArray(stack, {"time": times, "band": ["VV", "VH"]}, ("time", "band", "y", "x"))
    for time, frame in zip(times, stack, strict=True):
        write(tmp_path / f"{time:%Y%m%d}.tif", frame)
    for table in (fw.zonal_statistics(cube.transpose("band", ...), box), fw.zonal_statistics(tmp_path, on_map(box))):
        wide = table.pivot(index="time", columns="band", values="mean")
        np.testing.assert_allclose(wide, levels, rtol=0.01)
        assert list(wide.index) == list(times)
    assert list(fw.zonal_statistics(cube[0], box)["band"]) == ["VV", "VH"]
    assert list(fw.zonal_statistics(stack[:, 0], box)["band"]) == [1, 2, 3]
    assert list(fw.zonal_statistics(stack[:, 0], box, times)["time"]) == list(times)
    assert set(fw.zonal_statistics(tmp_path / "20240316.tif", on_map(box))["time"]) == {times[1]}


def test_files_keep_the_attributes_and_text_stays_text(tmp_path, rng):
    image = write(tmp_path / "2024-03-04.tif", np.float32(rng.gamma(4, 1 / 4, (64, 64))))
    to_degrees = pyproj.Transformer.from_crs(GRID["crs"], 4326, always_xy=True).transform
    shapes = shapely.transform(on_map([*AWKWARD[:2], shapely.box(90, 90, 99, 99)]), to_degrees, interleaved=False)
    columns = [np.array(["=1+1", "blé", None], object), np.array([7, 8, 9])]
    parcels = tmp_path / "parcels.gpkg"
    pyogrio.raw.write(
        parcels, shapely.to_wkb(shapes), columns, ["crop", "Zone"], crs="EPSG:4326", geometry_type="Unknown"
    )
    for out in ("zones.csv", "zones.gpkg", "zones.geojson") * 2:
        done = CliRunner().invoke(app, ["zonal", *map(str, (image, parcels, tmp_path / out)), "--overwrite"])
        assert done.exit_code == 0, done.exception
    with (tmp_path / "zones.csv").open(encoding="utf-8-sig") as file:
        first, second, outside = csv.DictReader(file)
    assert (first["crop"], second["crop"], outside["mean"], first["zone_Zone"]) == ("'=1+1", "blé", "", "7")
    assert first["time"] == "2024-03-04" and float(first["pixels"]) == pytest.approx(AWKWARD[0].area, rel=1e-4)
    about, _, written, fields = pyogrio.raw.read(tmp_path / "zones.gpkg")
    assert about["crs"] == "EPSG:4326" and shapely.equals(shapely.from_wkb(written), shapes).all()
    assert fields[3][0] == pytest.approx(float(first["mean"]))
    with pytest.raises(fw.FieldwiseError, match="is an input"):
        fw.zonal_statistics_file(image, parcels, parcels, overwrite=True)


@pytest.mark.parametrize(
    ("zones", "words"),
    [([], "no polygons"), (shapely.Point(3, 3), "no polygons"), ([1], "no polygons"), (CELLS[-1], "No polygon lies")],
)
def test_useless_zones_are_refused(rng, zones, words):
    with pytest.raises(fw.InputError, match=words):
        fw.zonal_statistics(rng.random((32, 32)), zones)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_zones_come_from_a_table_that_starts_with_their_outlines(tmp_path, delimiter):
    rows = ["WKT", "crop name"], [f'"{shapely.box(2, 2, 6, 7).wkt}"', "wheat"]
    (tmp_path / "zones.csv").write_text("\n".join(map(delimiter.join, rows)))
    table = fw.zonal_statistics(np.ones((9, 9)), tmp_path / "zones.csv")
    assert table[["pixels", "crop name"]].round(4).values.tolist() == [[20, "wheat"]]
