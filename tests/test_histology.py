import json

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from fieldwise.histology import find_nuclei, find_nuclei_file, separate_stains
from helpers import read
from matplotlib import pyplot
from scipy import ndimage
from tissue_drawings import STAINS, dice, stained
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app


def assert_same_nuclei(labels, truth, least=0.85):
    pairs = np.unique(np.stack([labels, truth])[:, (labels > 0) & (truth > 0)], axis=1)
    assert pairs.shape[1] == labels.max() == truth.max() and dice(labels > 0, truth > 0) > least


@pytest.mark.parametrize("depth", [0.6, 1.5])
def test_each_nucleus_is_found_and_measured(depth, rng):
    image, truth = stained(rng, depth=depth)
    nuclei = find_nuclei(image)
    assert_same_nuclei(labels := nuclei.labels, truth)
    numbers, table = nuclei.table["object"], nuclei.table
    np.testing.assert_array_equal(table["area"], np.bincount(labels.ravel())[1:])
    np.testing.assert_array_equal(table["area"], shapely.area(nuclei.polygons))
    np.testing.assert_allclose(np.c_[table["row"], table["col"]], ndimage.center_of_mass(labels > 0, labels, numbers))
    assert np.all(table["haematoxylin"] > 3 * table["eosin"]) and np.all(table["probability"] > 0.5)


def test_the_type_of_the_pixels_and_the_tiles_change_nothing(rng):
    image = stained(rng, 400)[0][:, :120]
    expected = find_nuclei(image).labels
    np.testing.assert_array_equal(find_nuclei(image, tile=64).labels, expected)
    for same in (image / 255, image.astype(np.uint16) * 257):
        assert np.mean(find_nuclei(same).labels != expected) < 1e-3
    np.testing.assert_array_equal(find_nuclei(np.moveaxis(image, 0, 2), channel_axis=-1).labels, expected)


def test_glass_stroma_and_gaps_hold_no_nuclei(rng):
    stroma = 255 * np.exp(-STAINS[1, :, None, None] * ndimage.gaussian_filter(rng.gamma(1, 0.8, (128, 128)), 3))
    for blank in (rng.normal(240, 3, (3, 128, 128)), stroma, np.zeros((3, 1, 1)), np.full((3, 5, 70), 255)):
        assert len(find_nuclei(blank.astype(np.uint8))) == 0
    image = stained(rng)[0].astype(float)
    image[:, :, :64] = np.nan
    labels = find_nuclei(image).labels
    assert not labels[:, :64].any() and labels.max() == 15
    with pytest.raises(fw.InputError, match="find_objects"):
        find_nuclei(image[0])


@pytest.mark.parametrize("kind", ["aperio", "ome"])
def test_a_pyramidal_slide_streams_in_its_own_micrometres(kind, tmp_path, rng):
    image, truth = stained(rng, 192, radius=4.5)
    pixels, options = np.moveaxis(image, 0, 2), {"tile": (64, 64), "photometric": "rgb", "compression": "zlib"}
    with tifffile.TiffWriter(path := tmp_path / {"aperio": "slide.svs", "ome": "slide.ome.tif"}[kind]) as file:
        if kind == "ome":
            file.write(pixels, subifds=1, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}, **options)
        else:
            text = "Aperio Image Library v12\r\n192x192 [0,0 192x192] (64x64)|AppMag = 20|MPP = 0.5000"
            file.write(pixels, description=text, metadata=None, **options)
        file.write(pixels[::2, ::2], subfiletype=int(kind == "ome"), metadata=None, **options)
    assert find_nuclei_file(path, tmp_path / "labels.tif", tile=80) == truth.max()
    assert_same_nuclei(read(tmp_path / "labels.tif"), truth, 0.8)
    find_nuclei_file(path, tmp_path / "nuclei.csv")
    table = pd.read_csv(tmp_path / "nuclei.csv")
    np.testing.assert_allclose(table["area"], table["pixels"] / 4)


def test_the_verb_writes_detections_for_qupath(tmp_path, rng):
    image, truth = stained(rng)
    tifffile.imwrite(tmp_path / "tile.tif", np.moveaxis(image, 0, 2))
    command = ["histology", "nuclei", str(tmp_path / "tile.tif"), str(out := tmp_path / "nuclei.geojson")]
    for again in ([], ["--overwrite"]):
        assert CliRunner().invoke(app, command + again, catch_exceptions=False).exit_code == 0
    features = json.loads(out.read_text())["features"]
    assert len(features) == truth.max()
    for feature in features:
        shape, properties = shapely.geometry.shape(feature["geometry"]), feature["properties"]
        assert truth[int(shape.centroid.y), int(shape.centroid.x)]
        assert properties["objectType"] == "detection" and properties["measurements"]["area"] == shape.area


@pytest.mark.parametrize("rim", [False, True])
def test_a_network_finds_nuclei(rim, rng):
    image, truth = stained(rng, 96)
    labels = 1 + (truth > 0) + rim * ((truth > 0) & ~ndimage.binary_erosion(truth, iterations=2))
    network = fw.train_network(image, labels, steps=40 if rim else 12, encoder="none")
    image, truth = stained(rng, 96)
    assert_same_nuclei(find_nuclei(image, network).labels, truth)


def test_stains_are_recovered_and_two_slides_come_to_look_alike(tmp_path):
    other = np.array([[0.5, 0.75, 0.43], [0.2, 0.87, 0.45]])
    images = [stained(np.random.default_rng(0), vectors=v, depth=d)[0] for v, d in ((STAINS, 0.9), (other, 1.4))]
    first, second = map(separate_stains, images)
    np.testing.assert_allclose(second.vectors, other / np.linalg.norm(other, axis=1, keepdims=True), atol=0.02)
    assert np.mean(abs(first.normalised - second.normalised)) < 2 < 20 < np.mean(abs(1.0 * images[0] - images[1]))
    first.save(tmp_path / "even.png", amounts=tmp_path / "amounts.tif")
    np.testing.assert_allclose(read(tmp_path / "even.png"), first.normalised, atol=0.51)
    np.testing.assert_array_equal(read(tmp_path / "amounts.tif"), first.amounts)
    pyplot.switch_backend("agg")
    assert len(first.plot().axes) == 4 and find_nuclei(images[0]).plot().axes[0].get_title() == "25 nuclei"
    pyplot.close("all")


@pytest.mark.parametrize(
    "form",
    [
        lambda image: image / 255 * 1.6,
        lambda image: (image + 3.0 * (image == 255)) / 255,
        lambda image: image + 3.0 * (image == 255),
        lambda image: image * 1e20,
        lambda image: np.where(np.indices(image.shape).sum(axis=0) == 0, 65535, 16 * image.astype("u2")),
        lambda image: np.pad(image, [(0, 0), (0, 0), (0, 90)]),
        lambda image: np.pad(image, [(0, 0), (96, 96), (96, 96)]),
    ],
)
def test_units_hot_pixels_and_unscanned_black_change_neither_nuclei_nor_stains(rng, form):
    image, truth = stained(rng)
    image[:, :4] = 255  # glass
    assert len(find_nuclei(form(image))) == truth.max()
    np.testing.assert_allclose(*(separate_stains(one).vectors for one in (form(image), image)), atol=0.03)
