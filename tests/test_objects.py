import csv
import json

import numpy as np
import pyogrio
import pytest
import rasterio.features
import shapely
import xarray as xr
from helpers import GRID, db, read, write
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import ndimage
from typer.testing import CliRunner

from fieldwise import FieldwiseError, find_objects, find_objects_file
from fieldwise.cli import app
from fieldwise.noise import speckle
from fieldwise.tasks.objects.choice import best_nodes
from fieldwise.tasks.objects.max_tree import MaxTree
from fieldwise.tasks.objects.shapes import DROP, SIDES, Shapes

ROWS, COLS = np.indices((256, 256))


def fleet():
    """Nine ships, of which several lie across row or column 64 or 128."""
    ships = np.zeros((256, 256), int)
    for n, (row, col) in enumerate(np.ndindex(3, 3)):
        height, width = (5, 18) if n % 2 else (16, 6)
        ships[60 + 62 * row :, 60 + 62 * col :][:height, :width] = n + 1
    return ships


def sea(rng, looks=4):
    return np.exp(np.sin(ROWS / 70) + COLS / 256) * speckle.simulate((256, 256), looks, 0.3, rng=rng)


def discs(*circles):
    labels = np.zeros((256, 256), int)
    for n, (row, col, radius) in enumerate(circles):
        labels[np.hypot(ROWS - row, COLS - col) < radius] = n + 1
    return labels


def assert_found(result, truth, overlap=0.5):
    assert len(result) == truth.max()
    for n in range(1, truth.max() + 1):
        found = result.labels == np.bincount(result.labels[truth == n]).argmax()
        assert np.sum(found & (truth == n)) > overlap * np.sum(found | (truth == n))


@pytest.fixture
def harbour(rng):
    return (sea(rng) * np.where(fleet(), 8, 1)).astype(np.float32)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 6))
def test_nodes_are_the_pieces_at_every_threshold(rows, cols, top):
    rng = np.random.default_rng([rows, cols, top])
    levels = np.pad(rng.integers(top + 1, size=(rows, cols), dtype=np.uint16), 1)
    height, expected = levels.astype(np.float32), {}
    for threshold in range(top, 0, -1):
        pieces, count = ndimage.label(levels >= threshold)
        for n, sums in enumerate(Shapes.of_labels(pieces, count, height).sums[1:]):
            expected[tuple(np.flatnonzero(pieces == n + 1))] = sums[[*range(SIDES + 1), DROP]].tolist()
    tree = MaxTree.of(levels)
    sums = tree.shapes(height).sums[:, [*range(SIDES + 1), DROP]]
    nodes = range(1, len(tree.parents))
    assert {tuple(np.flatnonzero(tree.painted(np.array([0, n])))): sums[n].tolist() for n in nodes} == expected
    assert len(nodes) == len(expected)


def test_the_chosen_nodes_are_the_best_of_all_disjoint_sets(rng):
    for _ in range(10):
        parents, merits = rng.integers(np.maximum(np.arange(9), 1), dtype=np.int32), np.append(0, rng.random(8))
        above = [set()]
        for parent in parents[1:].tolist():
            above.append(above[parent] | {parent})
        sets = ({n + 1 for n in range(8) if bits >> n & 1} for bits in range(256))
        best = max((s for s in sets if not any(above[n] & s for n in s)), key=lambda s: merits[list(s)].sum())
        assert set(np.flatnonzero(best_nodes(parents, merits))) == best


@pytest.mark.parametrize(("looks", "decibels"), [(4, 6), (4, 30), (4, -10), (1, 14)])
def test_ships_on_an_uneven_sea(rng, looks, decibels):
    result = find_objects(sea(rng, looks) * np.where(fleet(), 10 ** (decibels / 10), 1))
    assert_found(result, fleet())
    assert result.dark == (decibels < 0)
    assert np.median(result.table["contrast"]) == pytest.approx(decibels, abs=2.5)


def test_a_boat_of_one_pixel(rng):
    image = speckle.simulate((128, 128), 4, rng=rng)
    image[40, 70] = 25
    table = find_objects(image).table
    assert np.hypot(table["row"] - 40, table["col"] - 70).tolist() == [pytest.approx(0, abs=1)]


def test_nothing_in_empty_scenes(rng):
    texture = np.exp(2 * ndimage.gaussian_filter(rng.normal(size=(256, 256)), 2))
    swell = 4 * np.sin(ROWS / 30) * np.sin(COLS / 40) + rng.normal(size=(256, 256))
    for image in (sea(rng), sea(rng, 1), sea(rng) * texture, swell, rng.poisson(0.3, (256, 256)), ROWS, 0 * ROWS):
        result = find_objects(image)
        assert (len(result), result.labels.max(), result.polygons) == (0, 0, [])


@pytest.mark.parametrize("contrast", [20, -20, 1.2])
def test_cells_of_either_sign_on_a_slope(rng, contrast):
    cells = discs(*((40 + 58 * row, 40 + 58 * col, 9 + row + col) for row, col in np.ndindex(4, 4)))
    assert_found(find_objects(contrast * (cells > 0) + contrast * ROWS / 60 + rng.normal(size=cells.shape)), cells, 0.6)


def test_touching_cells_are_parted_and_a_bar_is_not(rng):
    cells = discs((60, 60, 14), (60, 83, 13), (170, 170, 30), (200, 40, 4))
    cells[120:128, 30:100] = 5
    assert_found(
        find_objects(ndimage.gaussian_filter(30.0 * (cells > 0), 1) + rng.normal(size=cells.shape)), cells, 0.7
    )


def test_a_black_collar_or_background_does_not_decide_the_sign(rng):
    cells = discs((80, 80, 12), (170, 150, 15))
    assert_found(find_objects((200 + 20 * (cells > 0) + rng.normal(size=cells.shape)) * (COLS > 30)), cells)
    assert_found(find_objects((cells > 0) * rng.normal(100, 5, cells.shape)), cells)
    assert_found(find_objects((cells == 0) * rng.normal(100, 5, cells.shape)), cells)


def test_a_large_object_and_specks(rng):
    assert_found(find_objects(20 * (large := discs((128, 128, 90))) + rng.normal(size=large.shape)), large, 0.9)
    cells = discs((60, 60, 15), (170, 170, 15), (200, 40, 3))
    image = np.array([0, 100, 100, 10])[cells] + rng.normal(size=cells.shape)
    assert (len(find_objects(image)), len(find_objects(image, specks=True))) == (2, 3)


def test_the_table_of_a_known_ellipse(rng):
    along, across = ((COLS - 140) * np.sin(turn) - (ROWS - 100) * np.cos(turn) for turn in np.radians([30, 120]))
    inside = np.hypot(along / 30, across / 12) < 1
    image = 100 + 50 * inside + rng.normal(0, np.where(inside, 3, 1))
    found = {name: column.item() for name, column in find_objects(image).table.items()}
    expected = {"row": 100, "col": 140, "x": 140.5, "pixels": np.pi * 360, "perimeter": 138, "length": 60, "width": 24}
    expected |= {"angle": 30, "elongation": 2.5, "compactness": 1.34, "mean": 150, "background": 100, "contrast": 50}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.04)
    assert 100 < found["joins"] < 105 < found["threshold"] < 145 < found["breaks"] < 155
    assert found["cut"] == 0


def test_percolation_range_and_published_criteria(rng):
    def bump(col, width):
        return np.exp(-((ROWS - 128) ** 2 + (COLS - col) ** 2) / (2 * width**2))

    clean = 100 * (bump(100, 5) + bump(124, 5))
    image = clean + rng.normal(0, 0.2, clean.shape)
    assert find_objects(image).table["joins"] == pytest.approx([clean[128, 112]] * 2, rel=0.2)
    image = sea(rng) * np.where(fleet(), 10, 1)
    tables = {name: find_objects(image, name).table for name in ("area", "compactness", "elongation")}
    for name, sign in (("area", 1), ("compactness", -1), ("elongation", 1)):
        assert np.all(
            (tables[name]["joins"] <= tables[name]["threshold"]) & (tables[name]["threshold"] < tables[name]["breaks"])
        )
        assert max(tables, key=lambda criterion: sign * tables[criterion][name].sum()) == name


def test_tiles_count_each_object_once(harbour, rng):
    cells = 30 * (discs((64, 64, 14), (64, 87, 13), (128, 128, 30)) > 0) + rng.normal(size=(256, 256))
    for image in (harbour, cells):
        whole, tiled = find_objects(image, largest=64), find_objects(image, largest=64, tile=64)
        np.testing.assert_array_equal(tiled.labels, whole.labels)
        for name, column in whole.table.items():
            np.testing.assert_allclose(tiled.table[name], column, rtol=1e-4, atol=1e-4)


def test_units_bands_gaps_and_chunks(harbour):
    expected = find_objects(harbour)
    np.testing.assert_allclose(find_objects(db(harbour)).table["threshold"], db(expected.table["threshold"]), atol=0.3)
    assert len(find_objects(np.stack([harbour[::-1], harbour]), band=1)) == 9
    harbour[:, :63] = np.nan
    result = find_objects(xr.DataArray(harbour, dims=("y", "x")).chunk(100))
    assert (len(result), result.table["cut"].sum()) == (9, 3)
    assert not result.labels[:, :63].any()
    selected = result.select(cut=(None, 0))
    assert result.labels.chunks and selected.labels.chunks
    assert np.array_equal(selected.labels, selected.catalogue.painted(0, 0, 256, 256)) and len(selected) == 6


def test_selection(harbour):
    result = find_objects(harbour)
    lying = result.select(angle=(45, 135))
    np.testing.assert_array_equal(lying.labels, find_objects(harbour, select={"angle": (45, 135)}).labels)
    np.testing.assert_array_equal(lying.labels, result.select(abs(result.table["angle"] - 90) < 45).labels)
    assert lying.table["object"].tolist() == [1, 2, 3, 4]
    for options in ({"select": {"size": (1, 2)}}, {"select": {"snr": 3}}, {"band": 1}, {"largest": 9999}):
        with pytest.raises(FieldwiseError):
            find_objects(harbour, **options)


def test_every_format_holds_the_same_objects(tmp_path, harbour):
    scene = write(tmp_path / "in.tif", harbour)
    expected = find_objects(scene, largest=64)
    for name in ("out.tif", "out.gpkg", "out.csv"):
        assert find_objects_file(scene, tmp_path / name, largest=64, tile=128).objects == 9
    expected.save(tmp_path / "out.shp")
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), expected.labels)
    for name in ("out.gpkg", "out.shp"):
        meta, _, shapes, (numbers, *_) = pyogrio.raw.read(tmp_path / name)
        polygons = shapely.from_wkb(shapes)
        burnt = rasterio.features.rasterize(
            zip(polygons, numbers, strict=True), (256, 256), transform=GRID["transform"]
        )
        np.testing.assert_array_equal(burnt, expected.labels)
        assert meta["crs"] == GRID["crs"]
    with (tmp_path / "out.csv").open() as file:
        places = [[float(row[name]) for name in ("x", "y", "area")] for row in csv.DictReader(file)]
    np.testing.assert_allclose(places, [[p.centroid.x, p.centroid.y, p.area] for p in polygons], atol=0.01, rtol=0)
    for name in ("none.gpkg", "none.geojson", "none.fgb", "none.shp"):
        expected.select(snr=(1e9, None)).save(tmp_path / name)
        assert not len(pyogrio.raw.read(tmp_path / name)[2])


def test_the_verb_and_the_plot(tmp_path, harbour):
    scene, out = str(write(tmp_path / "in.tif", harbour)), tmp_path / "out.csv"
    done = CliRunner().invoke(
        app, ["objects", scene, str(out), "--select", "angle=45:135", "--select", "snr=6:", "--json"]
    )
    assert json.loads(done.stdout)["objects"] == len(out.read_text().splitlines()) - 1 == 4
    assert "Found 4 bright objects." in done.stderr
    assert "LEAST:MOST" in str(CliRunner().invoke(app, ["objects", scene, str(out), "--select", "snr>6"]).exception)
    pyplot.switch_backend("agg")
    picture, layers, ranges = find_objects(scene).plot().axes
    assert (picture.get_title(), layers.name, len(ranges.collections[0].get_segments())) == (
        "9 bright objects",
        "3d",
        9,
    )
    pyplot.close("all")


def test_objects_are_found_where_noise_is_weak_and_not_invented_where_it_is_strong(rng):
    noise, truth = rng.standard_normal((256, 256)), discs((60, 24, 7), (190, 225, 7))
    assert_found(find_objects((2 + COLS / 12) * (noise + 2 * (truth > 0))), truth)
    assert not find_objects(np.where(COLS > 190, 15, 4) * noise)


def test_zeros_in_eight_bits_do_not_hide_saturated_ships(rng):
    image = np.clip(20 * np.sqrt(speckle.simulate((256, 256), 1, 0.3, rng=rng)) * np.where(fleet(), 20, 1) - 2, 0, 255)
    assert_found(find_objects(image.astype(np.uint8)), fleet(), 0.4)


def test_crowded_and_dim_cells_are_found_and_hot_pixels_are_not(rng):
    crowd = discs(*((8 + 16 * row, 8 + 16 * col, 4.5) for row, col in np.ndindex(16, 16)))
    assert len(find_objects(ndimage.gaussian_filter(12.0 * (crowd > 0), 0.7) + rng.normal(size=crowd.shape))) > 245
    cells = discs((60, 60, 12), (170, 170, 12), (200, 40, 12))
    image = np.array([0, 150, 150, 15])[cells] + rng.normal(size=cells.shape)
    image[[10, 120, 240], [200, 110, 130]] = 300
    assert_found(find_objects(image, specks=True), cells)


def test_a_mask_hides_land_and_lengths_are_in_metres(tmp_path, harbour):
    scene, land = write(tmp_path / "in.tif", harbour), COLS < 100
    coast = shapely.box(5e5, 5e6 - 3000, 5e5 + 1000, 5e6)
    pyogrio.raw.write(tmp_path / "land.gpkg", shapely.to_wkb([coast]), [], [], geometry_type="Polygon", crs=GRID["crs"])
    for mask in (land, write(tmp_path / "land.tif", land.astype("u1")), tmp_path / "land.gpkg"):
        found = find_objects(scene, mask=mask)
        assert len(found) == 6 and not found.labels[land].any()
    np.testing.assert_allclose(found.table["length_m"], 10 * found.table["length"], rtol=2e-3)
    with pytest.raises(FieldwiseError, match="input"):
        find_objects_file(scene, tmp_path / "land.tif", mask=tmp_path / "land.tif", overwrite=True)
    degrees = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 5, 0, -1e-4, 60)}
    table = find_objects(write(tmp_path / "degrees.tif", harbour, **degrees)).table
    metres = np.where(abs(table["angle"] - 90) < 45, 5.58, 11.14)
    np.testing.assert_allclose(table["length_m"], metres * table["length"], rtol=0.03)
    assert np.isnan(find_objects(harbour).table["width_m"]).all()


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "speckle"])
def test_a_cube_is_searched_in_its_mean_whatever_its_noise(kind, rng):
    clean = np.full((40, 96, 96), 50.0)
    clean[:, 20:28, 30:38] = clean[:, 60:68, 50:58] = 70
    clean *= np.linspace(1, 2, len(clean))[:, None, None]
    noisy = {
        "gaussian": rng.normal(clean, 20),
        "poisson": rng.poisson(clean),
        "speckle": rng.gamma(4, clean / 4),
    }[kind]
    found = find_objects(noisy)
    assert sorted(np.round(found.table["row"] - 0.5)) == pytest.approx([23, 63], abs=1)
    noisy = noisy.astype(float)
    noisy[7] = np.nan
    with pytest.raises(FieldwiseError, match="A band is empty"):
        find_objects(noisy)
