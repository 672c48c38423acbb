"""Regions in map coordinates, and in each format."""

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from helpers import GRID, radar, write
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from fieldwise import FieldwiseError, segment, segment_file


@pytest.fixture
def noisy(rng):
    image = radar(rng, 160)[1].astype(np.float32)
    image[60:80, 60:90] = np.nan
    return image


def assert_placed(result, to_map, tolerance):
    """Each polygon is valid, shares its edges, and lies where `to_map` puts its outline."""
    assert shapely.is_valid(result.polygons).all()
    assert shapely.coverage_is_valid(result.polygons)
    expected = shapely.transform(shapely.segmentize(result.outlines, 2), to_map, interleaved=False)
    assert shapely.hausdorff_distance(result.polygons, expected).max() < tolerance


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.fgb", "a.shp", "a.GPKG"])
@pytest.mark.parametrize("batched", [False, True])
def test_vector_formats(tmp_path, noisy, name, batched, monkeypatch):
    if batched:
        monkeypatch.setattr("fieldwise.io.writers.vectors.BATCH_VERTICES", 5)
        monkeypatch.setattr("fieldwise.tasks.segmentation.regions.mosaic.BATCH", 1)
        monkeypatch.setattr("fieldwise.tasks.segmentation.task.SPOOL_BYTES", 1)
    result = segment(write(tmp_path / "in.tif", noisy), tile=48)
    assert segment_file(tmp_path / "in.tif", tmp_path / name, tile=48).count == len(result.polygons)
    meta, _, shapes, columns = pyogrio.raw.read(tmp_path / name)
    assert (meta["crs"], meta["fields"].tolist()) == ("EPSG:32631", ["region", "pixels", "area", "mean_1", "std_1"])
    assert shapely.equals(shapely.from_wkb(shapes), result.polygons).all()
    np.testing.assert_allclose(columns, list(result.table.values()), rtol=1e-9)
    assert columns[2].sum() == pytest.approx(100 * np.isfinite(noisy).sum())
    with pytest.raises(FileExistsError):
        result.save(tmp_path / name)
    result.save(tmp_path / name, overwrite=True)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["labels.tif", "labels.cog.tif"])
def test_label_raster(tmp_path, noisy, name):
    result = segment(write(tmp_path / "in.tif", noisy), tile=48)
    assert segment_file(tmp_path / "in.tif", tmp_path / name, tile=48).count == len(result.polygons)
    with rasterio.open(tmp_path / name) as out:
        assert (out.dtypes, out.nodata, out.transform) == (("int32",), 0, GRID["transform"])
        np.testing.assert_array_equal(out.read(1), result.labels)


def test_rotated_grid(tmp_path, noisy):
    result = segment(write(tmp_path / "in.tif", noisy, transform=rasterio.Affine(8, 6, 5e5, 6, -8, 5e6)))
    assert_placed(result, lambda x, y: (5e5 + 8 * x + 6 * y, 5e6 + 6 * x - 8 * y), 1e-6)


@pytest.mark.parametrize("west", [4.0, 179.99])
def test_control_points(tmp_path, noisy, west):
    def to_map(x, y):
        return west + 1e-4 * (x + 0.2 * y + 3e-4 * x**2), 60 - 1e-4 * (y - 0.2 * x)

    places = [(row, col, *to_map(col, row)) for row in range(0, 161, 20) for col in range(0, 161, 20)]
    points = [GroundControlPoint(row, col, (lon + 180) % 360 - 180, lat) for row, col, lon, lat in places]
    result = segment(write(tmp_path / "in.tif", noisy, gcps=points, crs="EPSG:4326"))
    assert result.crs == "EPSG:4326"
    assert_placed(result, to_map, 1e-5)
    # A degree is 111.4 km along a meridian at this latitude, and half of it along the parallel.
    assert result.table["area"].sum() == pytest.approx(
        shapely.area(result.polygons).sum() * 111.4e3 * 55.8e3, rel=0.005
    )


def test_rpcs(tmp_path, noisy):
    one, longitude, latitude = np.eye(20)[:3]
    rpcs = RPC(
        **{"height_off": 300, "height_scale": 100, "lat_off": 50, "lat_scale": 0.01, "long_off": 8, "long_scale": 0.01},
        **{"line_off": 80, "line_scale": 80, "samp_off": 80, "samp_scale": 80},
        **{"line_num_coeff": list(-latitude), "samp_num_coeff": list(longitude)},
        **{"line_den_coeff": list(one), "samp_den_coeff": list(one)},
    )
    result = segment(write(tmp_path / "in.tif", noisy, rpcs=rpcs))
    # RPCs count from the centre of the first pixel.
    assert_placed(result, lambda x, y: (8 + (x - 80.5) / 8000, 50 - (y - 80.5) / 8000), 2e-5)


def test_geojson_of_a_system_without_a_code_is_in_degrees(tmp_path, noisy):
    crs = "+proj=laea +lat_0=12 +lon_0=34 +x_0=500000 +y_0=5000000 +datum=WGS84"
    segment_file(write(tmp_path / "in.tif", noisy, crs=crs), tmp_path / "a.geojson")
    np.testing.assert_allclose(pyogrio.read_info(tmp_path / "a.geojson")["total_bounds"], (34, 12, 34, 12), atol=0.02)


def test_a_shapefile_takes_no_other_files_part(tmp_path, noisy):
    source = write(tmp_path / "scene.bil", noisy, "EHdr")
    before = (tmp_path / "scene.prj").read_bytes()
    with pytest.raises(FileExistsError, match="is an input"):
        segment_file(source, tmp_path / "scene.shp", overwrite=True)
    assert (tmp_path / "scene.prj").read_bytes() == before


def test_unknown_endings_are_refused(tmp_path, noisy):
    for name in ("a.png", "a.kml"):
        with pytest.raises(FieldwiseError, match="picks no format"):
            segment_file(noisy, tmp_path / name)


def test_control_points_that_disagree_fall_back_or_are_refused(tmp_path, noisy):
    def located(name, *points):
        gcps = [GroundControlPoint(row, col, 5e5 + 10 * col + slip, 5e6 - 10 * row) for row, col, slip in points]
        return write(tmp_path / name, noisy, gcps=gcps, crs="EPSG:32631")

    corners = [(0, 0, 0), (0, 160, 0), (160, 0, 0), (160, 160, 0)]
    result = segment(located("twice.tif", *corners, (0, 0, 3)))
    assert_placed(result, lambda x, y: (5e5 + 10 * x, 5e6 - 10 * y), 5)
    with pytest.raises(FieldwiseError, match="control points"):
        segment(located("line.tif", (0, 0, 0), (50, 50, 0), (90, 90, 0)))


def test_areas_in_degrees_are_on_the_bodys_own_ellipsoid(tmp_path):
    grid = rasterio.Affine(1, 0, 0, 0, -1, 30)
    result = segment(write(tmp_path / "mars.tif", np.ones((30, 40)), crs="+proj=longlat +R=3396190", transform=grid))
    assert result.table["area"][0] == pytest.approx(3396190**2 * np.radians(40) * np.sin(np.radians(30)), rel=1e-5)


def test_a_users_own_layers_are_kept(tmp_path, noisy):
    source = write(tmp_path / "in.tif", noisy)
    point = shapely.to_wkb([shapely.Point(0, 0)])
    pyogrio.raw.write(tmp_path / "a.gpkg", point, [], [], layer="mine", geometry_type="Point", crs="EPSG:4326")
    with pytest.raises(FileExistsError, match="other layers"):
        segment_file(source, tmp_path / "a.gpkg", overwrite=True)
