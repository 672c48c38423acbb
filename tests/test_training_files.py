"""Training as other programs save it, and class maps as polygons and areas."""

import json

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
import tifffile
from helpers import GRID, write
from land_cover import QUARTERS, TRAINING, WITH_RIVER, radar
from rasterio import features
from scipy import ndimage
from test_class_files import NUMBERS, SQUARES, marked, vectors
from typer.testing import CliRunner

from fieldwise import classify, classify_file, regularise
from fieldwise.cli import app
from fieldwise.core.errors import InputError, ReadError

NAMES = ("Bay", "Crop land", "Forêt", "Town")
POINT = '"{""type"":""Point"",""coordinates"":[3.000318,45.153432]}"'
NO_SHAPE = '"{""type"":""MultiPoint"",""coordinates"":[]}"'


@pytest.fixture
def scene(tmp_path, rng):
    return write(tmp_path / "scene.tif", radar(rng))


def test_shapes_numbered_from_zero_are_renumbered_and_named_by_their_numbers(tmp_path, scene):
    path = vectors(tmp_path / "a.gpkg", landcover=10 * (NUMBERS - 1))
    check = vectors(tmp_path / "b.gpkg", SQUARES[2:], landcover=10 * (NUMBERS[2:] - 1))
    result = classify(scene, path, validation=check)
    assert (result.classes.tolist(), result.names) == ([1, 2, 3, 4], ("0", "10", "20", "30"))
    assert np.array_equal(result.accuracy.confusion, np.diag([0, 392, 392, 392]))
    named = vectors(tmp_path / "c.gpkg", class_id=NUMBERS - 1, class_name=list(np.repeat(NAMES[::-1], 2)))
    labels, names = marked(named, scene)
    assert np.array_equal(labels, TRAINING) and names == dict(enumerate(NAMES[::-1], 1))


@pytest.mark.parametrize(("dtype", "nodata"), [("u1", 255), ("i2", -1), ("f4", np.nan)])
def test_zero_is_a_class_in_a_raster_whose_nodata_is_another_value(tmp_path, scene, dtype, nodata):
    path = write(tmp_path / "a.tif", np.where(TRAINING, 2 * TRAINING - 2, nodata).astype(dtype), nodata=nodata)
    labels, names = marked(path, scene)
    assert np.array_equal(labels, TRAINING) and names == {1: "0", 2: "2", 3: "4", 4: "6"}


@pytest.mark.parametrize("nodata", [None, 0])
def test_otherwise_zero_is_unlabelled(tmp_path, scene, nodata):
    labels, names = marked(write(tmp_path / "a.tif", 2 * TRAINING.astype("u1"), nodata=nodata), scene)
    assert np.array_equal(labels, 2 * TRAINING) and not names


@pytest.mark.parametrize(
    "text",
    [
        f"system:index,kind,.geo\n0_1,forêt,{POINT}\n",
        f"system:index,kind,longitude,latitude,.geo\n0,forêt,3.000318,45.153432,{NO_SHAPE}\n",
        "sep=;\nx;y;class\n500025,0;4999995,0;forêt\n",
        "Survey, May;;\n;;\nX (m);Y (m);class;\n500025;4999995;forêt;\nX (m);Y (m);class;\n",
        "x y class\r500025  4999995 forêt\r",
        "class,geometry\nforêt,POINT (500025 4999995)\n",
        f'WKT,class\n"LINESTRING ({"500025 4999995, " * 10_000}500026 4999995)",forêt',
    ],
    ids=lambda text: text[:12],
)
def test_tables_as_other_programs_save_them(tmp_path, scene, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    labels, names = marked(tmp_path / "a.csv", scene)
    assert (np.argwhere(labels).tolist(), names) == ([[0, 2]], {1: "forêt"})


def test_a_table_may_have_a_prj_and_empty_classes(tmp_path, scene):
    (tmp_path / "a.csv").write_text("x,y,class\n3.000318,45.153432,7.0\n3.001,45.153,NA\n")
    (tmp_path / "a.prj").write_text(pyproj.CRS(4326).to_wkt("WKT1_ESRI"))
    labels, _ = marked(tmp_path / "a.csv", scene)
    assert labels[0, 2] == labels.sum() == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"class,.geo\n1,{NO_SHAPE}", "geometries=true"),
        ("Title\n\nx,y,class\n5,5,sea\n5,,ice", "Row 5 .*ice"),
        ("x,y,class,class\n5,5,1,2", "which field"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, scene, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        marked(tmp_path / "a.csv", scene)


def qupath_feature(shape, classification, kind="annotation"):
    properties = {"objectType": kind} | ({"classification": classification} if classification else {})
    return {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": properties}


@pytest.mark.parametrize("wrap", [list, lambda listed: {"type": "FeatureCollection", "features": listed}])
def test_qupath_annotations_are_in_pixels_and_keep_their_names_and_colours(tmp_path, scene, wrap):
    classes = [
        {"name": "A", "color": [1, 2, 3]},
        {"name": "B", "colorRGB": -3670016},
        {"names": ["C", "Positive"]},
        {"name": "D"},
    ]
    listed = [qupath_feature(square, classes[number - 1]) for square, number in zip(SQUARES, NUMBERS, strict=True)]
    everything = shapely.box(0, 0, 128, 128)
    listed += [qupath_feature(everything, None), qupath_feature(everything, {"name": "Region*"})]
    listed += [qupath_feature(SQUARES[0], {"name": "Negative"}, "cell")]
    (path := tmp_path / "slide.geojson").write_text(json.dumps(wrap(listed)))
    np.testing.assert_array_equal(marked(path, scene)[0], TRAINING)
    result = classify(scene, path)
    assert result.names == ("A", "B", "C: Positive", "D")
    assert [entry.colour for entry in result.legend[:2]] == [(1, 2, 3), (200, 0, 0)]
    path.write_text(path.read_text().replace("22.0", '"n/a"', 1))
    with pytest.raises(ReadError, match="not numbers"):
        marked(path, scene)


@pytest.mark.parametrize("ending", [".tif", ".zarr", ".nc", ".gpkg", ".geojson", ".fgb", ".shp"])
@pytest.mark.parametrize("names", [NAMES, (0, 1, 2, 3)])
def test_a_map_in_any_format_trains_another(tmp_path, scene, ending, names):
    regularise(np.arange(1, 5)[:, None, None] == WITH_RIVER, scene, classes=names, strength=0).save(
        path := tmp_path / f"map{ending}"
    )
    labels, found = marked(path, scene)
    assert np.array_equal(labels, WITH_RIVER) and found == dict(enumerate(map(str, names), 1))
    # The same ground, in a system whose eastings are 1 km less.
    shifted = pyproj.CRS(GRID["crs"]).to_wkt().replace("500000", "499000").rpartition(",ID[")[0] + "]"
    grid = {"crs": shifted, "transform": rasterio.Affine(10, 0, 499_000, 0, -10, 5e6)}
    np.testing.assert_array_equal(marked(path, write(tmp_path / "other.tif", QUARTERS / 1, **grid))[0], WITH_RIVER)


@pytest.mark.parametrize("name", ["wow!/a.gpkg", "a!b.shp", "a?b#c.geojson", "zip:a.fgb", "a!.csv", "a!b.tif"])
def test_no_character_of_a_path_has_a_meaning(tmp_path, scene, name, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "made").mkdir()
    made = tmp_path / "made" / f"a{(path := tmp_path / name).suffix}"
    if path.suffix == ".tif":
        write(made, TRAINING.astype("u1"))
    elif path.suffix == ".csv":
        made.write_text("WKT,class\n" + "".join(f'"{s}",{n}\n' for s, n in zip(on_grid(SQUARES), NUMBERS, strict=True)))
    else:
        vectors(made, code=NUMBERS)
    path.parent.mkdir(exist_ok=True)
    for part in list(made.parent.iterdir()):
        part.rename(path.with_suffix(part.suffix))
    np.testing.assert_array_equal(marked(name, scene)[0], TRAINING)


def on_grid(shapes):
    return shapely.transform(shapes, lambda xy: xy * (10, -10) + (5e5, 5e6))


def test_an_address_is_refused_without_its_secrets(scene):
    with pytest.raises(InputError, match=r"^The training a.gpkg is an address: download it, and give the file.$"):
        classify(scene, "https://me:secret@example.invalid/a.gpkg?token=secret")


def test_polygons_are_the_map_whatever_the_tiles(tmp_path, rng):
    image = radar(rng)
    image[:, 60:70, :40] = np.nan
    result = classify(scene := write(tmp_path / "scene.tif", image), TRAINING)
    result.save(tmp_path / "saved.gpkg")
    classify_file(scene, tmp_path / "tiled.gpkg", result.classifier, tile=48)
    for name in ("saved.gpkg", "tiled.gpkg"):
        _, _, outlines, (patch, number, _, _, pixels, area, confidence) = pyogrio.raw.read(tmp_path / name)
        polygons = shapely.from_wkb(outlines)
        drawn = features.rasterize(zip(polygons, patch, strict=True), (128, 128), transform=GRID["transform"])
        assert shapely.is_valid(polygons).all() and np.array_equal(np.append(0, number)[drawn], result.labels)
        assert len(polygons) == sum(ndimage.label(result.labels == n)[1] for n in result.classes)
        assert np.array_equal(area, 100 * pixels) and pixels.sum() == 128**2 - 400
        np.testing.assert_allclose(confidence, ndimage.mean(result.probability.max(axis=0), drawn, patch), rtol=1e-3)


def test_the_command_reports_each_area(tmp_path, scene):
    labels = write(tmp_path / "labels.tif", TRAINING.astype("u1"))
    done = CliRunner().invoke(app, ["classify", *map(str, (scene, tmp_path / "m.tif", "--training", labels)), "--json"])
    found, counts = json.loads(done.stdout), np.bincount(classify(scene, labels).labels.ravel())[1:]
    assert [(entry["pixels"], entry["area"]) for entry in found["classes"]] == [(n, 100 * n) for n in counts]
    assert found["area_unit"] == "m2" and f"{counts[0] / 1e4:.3f} km2  {counts[0] / 128**2:.1%}" in done.stderr


def test_areas_in_degrees_are_on_the_ellipsoid(tmp_path):
    polar = np.abs(np.arange(360) - 179.5)[:, None] * np.ones(720) > 120
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.5, 0, -180, 0, -0.5, 90)}
    probability = np.stack([polar, ~polar]).astype("f4")
    areas = regularise(write(tmp_path / "p.tif", probability, **grid), strength=0).areas
    # The cylindrical equal-area projection measures zones of latitude exactly.
    east, (edge, pole) = pyproj.Proj("EPSG:6933")(180, 0)[0], pyproj.Proj("EPSG:6933")([0, 0], [60, 90])[1]
    np.testing.assert_allclose(areas.area, [4 * east * (pole - edge), 4 * east * edge], rtol=1e-4)
    plain = regularise(probability, strength=0).areas
    assert (plain.unit, plain.area.tolist()) == ("pixels", [polar.sum(), (~polar).sum()])


def test_areas_of_a_calibrated_micrograph_are_in_square_micrometres(tmp_path, rng):
    image = rng.normal(10 * QUARTERS).astype("f4")
    tifffile.imwrite(path := tmp_path / "a.tif", image, imagej=True, resolution=(2, 4), metadata={"unit": "um"})
    areas = classify(path, TRAINING).areas
    assert (areas.unit, areas.area.tolist()) == ("um2", [64**2 / 8] * 4)
