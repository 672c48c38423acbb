"""Training, validation, maps and classifiers as files."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import rasterio.shutil
import shapely
import xarray as xr
from helpers import GRID, read, write
from land_cover import CORNERS, QUARTERS, TRAINING, WITH_RIVER, error, radar
from matplotlib import pyplot
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from typer.testing import CliRunner

from fieldwise import classify, classify_file
from fieldwise.cli import app
from fieldwise.core.errors import FieldwiseError, InputError, OutputExistsError, ReadError
from fieldwise.core.header import ClassEntry
from fieldwise.core.window import Window
from fieldwise.io.labels.marks import Marks
from fieldwise.io.labels.opening import open_marks
from fieldwise.io.readers.opening import open_scene
from fieldwise.tasks.classification import training as gathering

SQUARES = [shapely.box(left, top, left + 14, top + 14) for top, left in CORNERS]
NUMBERS = np.repeat([1, 2, 3, 4], 2)
TYPED = ["Bay", " bay ", "Crop_land", "crop land", "Forêt", "FORE\u0302T\u00a0", "<Town> & $co$", "<town> & $CO$"]
NAMES = ("Bay", "Crop_land", "Forêt", "town")


def vectors(path, shapes=SQUARES, crs="EPSG:32631", layer=None, **fields):
    """Write shapes that are given in pixels."""
    if crs:
        move = pyproj.Transformer.from_crs(GRID["crs"], crs, always_xy=True).transform
        shapes = shapely.transform(shapes, lambda xy: np.transpose(move(*(xy * (10, -10) + (5e5, 5e6)).T)))
    columns = [np.array(values, object if isinstance(values, list) else None) for values in fields.values()]
    options = {"layer": layer, "crs": crs, "geometry_type": "Unknown"}
    pyogrio.raw.write(path, shapely.to_wkb(shapes), columns, list(fields), **options)
    return path


def marked(marks, image, **options):
    with open_scene(image) as scene, open_marks(marks, scene, "training", **options) as found:
        return found.read(Window.covering(scene.shape)), found.names


@pytest.fixture
def scene(tmp_path, rng):
    return write(tmp_path / "scene.tif", radar(rng))


@pytest.mark.parametrize(
    ("name", "crs"),
    [("a.gpkg", "EPSG:32631"), ("a.geojson", "EPSG:4326"), ("a.shp", "EPSG:3035"), ("a.fgb", "EPSG:3857")],
)
def test_polygons_in_any_system_mark_their_pixels(tmp_path, scene, name, crs):
    np.testing.assert_array_equal(marked(vectors(tmp_path / name, crs=crs, code=NUMBERS), scene)[0], TRAINING)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("way", [1, -1])
def test_shapes_on_a_plain_picture_are_in_pixels(tmp_path, way):
    path = vectors(tmp_path / "a.gpkg", shapely.transform(SQUARES, lambda xy: xy * (1, way)), None, code=NUMBERS)
    np.testing.assert_array_equal(marked(path, QUARTERS)[0], TRAINING)


def test_control_points_and_rpcs_place_shapes(tmp_path):
    points = [GroundControlPoint(r, c, 5e5 + 10 * c, 5e6 - 10 * r) for r in (0, 128) for c in (0, 128)]
    path = vectors(tmp_path / "a.gpkg", crs="EPSG:4326", code=NUMBERS)
    image = write(tmp_path / "points.tif", QUARTERS.astype("f4"), gcps=points, crs=GRID["crs"])
    np.testing.assert_array_equal(marked(path, image)[0], TRAINING)
    (west, east), (north, south) = pyproj.Proj(GRID["crs"])([5e5, 5e5 + 1280], [5e6, 5e6 - 1280], inverse=True)
    one, by_longitude, by_latitude = np.eye(20)[:3].tolist()
    rpcs = RPC(0, 1, north, south - north, one, by_latitude, -0.5, 128, west, east - west, one, by_longitude, -0.5, 128)
    np.testing.assert_array_equal(marked(path, write(tmp_path / "rpcs.tif", QUARTERS / 1, rpcs=rpcs))[0], TRAINING)


def test_points_slivers_overlaps_and_blanks(tmp_path, scene):
    shapes = [
        shapely.Point(2.5, 0.5),
        shapely.box(0.1, 0.1, 0.2, 0.2),
        shapely.box(4, 0, 8, 1),
        shapely.box(6, 0, 10, 1),
    ]
    path = vectors(
        tmp_path / "a.gpkg", [*shapes, None, shapely.Point(1, 0.5)], label=["1", " 2", "3.0", "4", "5", None]
    )
    assert marked(path, scene)[0][0, :11].tolist() == [2, 0, 1, 0, 3, 3, 0, 0, 4, 4, 0]


def test_names_as_people_type_them_are_one_class(tmp_path, scene):
    labels, names = marked(vectors(tmp_path / "a.gpkg", Class=TYPED, note=["x"] * 8), scene)
    assert names == {1: "<Town> & $co$", 2: "Bay", 3: "Crop_land", 4: "Forêt"}
    np.testing.assert_array_equal(labels, np.array([0, 2, 3, 4, 1])[TRAINING])
    labels, names = marked(vectors(tmp_path / "b.gpkg", class_id=7 * NUMBERS, class_name=TYPED), scene)
    assert (names[7], labels.max()) == ("Bay", 28)


def test_doubtful_vector_files_are_refused_with_the_choices(tmp_path, scene):
    path = vectors(tmp_path / "a.gpkg", layer="spring", a=NUMBERS, b=NUMBERS - 2)
    for options, message in (({}, "one of a, b"), ({"field": "c"}, "no field 'c'"), ({"field": "B"}, "the class -1")):
        with pytest.raises(InputError, match=message):
            classify(scene, path, **options)
    vectors(path, shapely.transform(SQUARES, lambda xy: xy + 1000), layer="autumn", a=NUMBERS)
    for options, message in (({}, "one of spring, autumn"), ({"layer": "autumn"}, "marks no pixel")):
        with pytest.raises(InputError, match=message):
            classify(scene, path, **options)
    (tmp_path / "cut.gpkg").write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ReadError, match="whole vector file"):
        classify(scene, tmp_path / "cut.gpkg")


@pytest.mark.parametrize(
    "spoiling", [("500080.0", "null"), ("500080.0", '"n/a"'), ("500080.0", "NaN"), ('"Feature"', '""')]
)
def test_a_spoiled_shape_is_not_passed_over(tmp_path, scene, spoiling):
    path = vectors(tmp_path / "a.geojson", code=NUMBERS)
    path.write_text(path.read_text().replace(*spoiling, 1))
    with pytest.raises(ReadError, match="not numbers"):
        classify(scene, path)


def test_geojson_may_hold_a_feature_without_a_shape(tmp_path, scene):
    path = vectors(tmp_path / "a.geojson", [*SQUARES, None], code=np.append(NUMBERS, 1))
    np.testing.assert_array_equal(marked(path, scene)[0], TRAINING)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,kind\n500025,4999995,forêt\n",
        "\ufeffLatitude;Longitude;Class\r\n45,153432;3,000318;forêt\r\n;;\r\n",
        "id\tclass\tlng\tlat\n7\tforêt\t3.000318\t45.153432",
        "y,lon,lat,class\n2019,3.000318,45.153432,forêt",
        "X,Y,longitude,latitude,class\n3.000318,45.153432,3.000318,45.153432,forêt",
        'WKT,lon,lat,class\n"POINT (500025 4999995)",3,45,forêt',
        'WKT,class\n"POINT (500025 4999995)",forêt',
    ],
)
def test_a_table_of_points_marks_its_pixels(tmp_path, scene, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    labels, names = marked(tmp_path / "a.csv", scene)
    assert (np.argwhere(labels).tolist(), names) == ([[0, 2]], {1: "forêt"})


@pytest.mark.parametrize(
    ("text", "cause"), [("x,y,class\n5,5,sea\nn/a,5,ice", "Row 3 .*ice"), ("a,b,class\n5,5,sea", "lon and lat")]
)
def test_a_doubtful_table_of_points_is_refused(tmp_path, scene, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        marked(tmp_path / "a.csv", scene)


def test_a_label_raster_may_lie_on_another_grid(tmp_path, scene):
    finer = np.where(TRAINING, TRAINING, 255)[4:, 6:].repeat(2, 0).repeat(2, 1).astype("u1")
    path = write(tmp_path / "a.tif", finer, nodata=255, transform=rasterio.Affine(5, 0, 5e5 + 60, 0, -5, 5e6 - 40))
    np.testing.assert_array_equal(marked(path, scene)[0], TRAINING)


def test_the_command_writes_a_named_map_its_probabilities_and_its_accuracy(tmp_path, scene, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vectors("areas.gpkg", cover=list(np.repeat(NAMES, 2)))
    vectors("check.gpkg", cover=["bay", "TOWN", "crop land", "Ice", *[None] * 4])
    arguments = "classify scene.tif map.tif --training areas.gpkg --validation check.gpkg"
    done = CliRunner().invoke(app, f"{arguments} --probability p.tif --save-classifier c.json --json")
    accuracy = json.loads(done.stdout)["accuracy"]
    expected = np.zeros((5, 5), int)
    expected[[0, 3, 1, 4], [0, 0, 1, 1]] = 196
    assert (accuracy["names"], accuracy["confusion"]) == ([*NAMES, "Ice"], expected.tolist())
    assert (accuracy["overall"], accuracy["kappa"]) == (0.5, pytest.approx(1 / 3))
    assert np.mean(read("map.tif") != WITH_RIVER) < 0.01
    np.testing.assert_array_equal(read("p.tif").argmax(axis=0) + 1, read("map.tif"))
    again = "classify scene.tif again.tif --classifier c.json --validation check.gpkg"
    assert "Overall accuracy 50.0%, kappa 0.333, on 784 pixels." in CliRunner().invoke(app, again).stdout
    np.testing.assert_array_equal(read("again.tif"), read("map.tif"))
    with pytest.raises(InputError, match="in the same way"):
        classify(scene, "areas.gpkg", validation=WITH_RIVER)


@pytest.mark.parametrize("name", ["map.tif", "map.cog.tif"])
def test_gdal_finds_the_legend_and_the_map_can_train_another(tmp_path, scene, name):
    result = classify(scene, vectors(tmp_path / "a.gpkg", cover=TYPED))
    result.save(tmp_path / name)
    rasterio.shutil.copy(tmp_path / name, tmp_path / "seen.vrt", driver="VRT")
    seen = ElementTree.parse(tmp_path / "seen.vrt")
    assert tuple(category.text for category in seen.iter("Category"))[1:] == result.names
    with rasterio.open(tmp_path / name) as dataset:
        assert (dataset.crs, dataset.nodata, dataset.colormap(1)[2][:3]) == (GRID["crs"], 0, result.legend[1].colour)
    assert classify(scene, tmp_path / name).legend == result.legend
    figure = result.plot()
    assert tuple(text.get_text() for text in figure.legends[0].get_texts()) == result.names
    pyplot.close(figure)


def test_cubes_carry_the_legend_and_large_numbers_are_kept(tmp_path, scene):
    classify_file(scene, tmp_path / "map.nc", TRAINING * 100_000, probability=tmp_path / "p.zarr")
    with xr.open_dataset(tmp_path / "map.nc", mask_and_scale=False, decode_coords="all") as cube:
        labels, names = marked(cube["class"], scene)
    assert np.mean(labels != WITH_RIVER * 100_000) < 0.01
    assert names == marked(tmp_path / "map.nc", scene)[1] == {n * 100_000: f"{n}00000" for n in (1, 2, 3, 4)}


@pytest.mark.parametrize("ending", [".tif", ".nc", ".zarr"])
def test_a_map_trains_with_its_own_names_and_colours(tmp_path, scene, ending):
    legend = tuple(ClassEntry(n, name, (n, 20 * n, 250)) for n, name in enumerate(("a_b", "c d", "é", "4"), 1))
    result = classify(scene, TRAINING)
    replace(result, legend=legend, header=replace(result.header, classes=legend)).save(tmp_path / f"map{ending}")
    assert classify(scene, tmp_path / f"map{ending}").legend == legend


def test_no_input_is_replaced_and_a_refusal_leaves_nothing(tmp_path, scene):
    labels = write(tmp_path / "labels.tif", TRAINING.astype("u1"))
    for output, options in ((labels, {}), (tmp_path / "map.tif", {"save_classifier": labels})):
        with pytest.raises(OutputExistsError, match="is an input"):
            classify_file(scene, output, labels, overwrite=True, **options)
    with pytest.raises(InputError, match="picks no format"):
        classify_file(scene, tmp_path / "map.png", labels, save_classifier=tmp_path / "c.json")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.tif", "scene.tif"]


def test_a_classifier_refuses_other_bands_and_units_but_not_other_ground(rng):
    image = radar(rng)
    linear, decibels = (classify(values, TRAINING).classifier for values in (image, 10 * np.log10(image)))
    for values, classifier in (
        (image[0], linear),
        (10 * np.log10(image), linear),
        (1e4 * image, linear),
        (image, decibels),
    ):
        with pytest.raises(FieldwiseError, match="trained"):
            classify(values, classifier)
    assert error(classify(radar(rng, 0 * QUARTERS + 1), linear), 1) == 0


def test_training_is_gathered_from_a_large_scene_in_small_reads():
    class Endless:
        shape, dtype, pixels_read = (1, 3000, 3000), np.dtype("f4"), 0

        def read(self, window):
            self.pixels_read += np.prod(window.shape)
            rows, cols = np.ogrid[window.index[1:]]
            return ((rows % 500 < 150) * (cols % 500 < 150) * np.float32(1 + cols // 1500))[None]

    image = Endless()
    ground, examples, numbers = gathering.gather(Marks("labels", Endless()), image, 1)
    assert (numbers.tolist(), np.bincount(examples.classes).tolist()) == ([1, 2], [gathering.MAX_PIXELS] * 2)
    assert len(np.unique(ground.rows // 500 * 6 + ground.cols // 500)) == 36
    assert image.pixels_read < 0.05 * 3000**2


def test_a_table_row_with_an_unquoted_comma_is_refused(scene, tmp_path):
    (tmp_path / "a.csv").write_text("x,y,class\n1,2,Water,\n3,4,Forest, mixed\n")
    with pytest.raises(InputError, match=r"Row 3 .* more cells than headings"):
        marked(tmp_path / "a.csv", scene)
