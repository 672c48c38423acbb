"""Whatever the scene, its mask and its size, the polygons tile the valid pixels and agree with the labels."""

import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from fieldwise import Noise, segment, snake
from fieldwise.tasks.segmentation.grid.outlines import Outlines
from fieldwise.tasks.segmentation.regions.watershed import connected_components


@st.composite
def scenes(draw):
    shape = draw(st.tuples(st.integers(1, 100), st.integers(1, 100)))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))

    def field():
        return ndimage.gaussian_filter(rng.normal(size=shape), draw(st.sampled_from([0, 1.5, 5])))

    classes = np.digitize(pattern := field(), np.quantile(pattern, [0.3, 0.5, 0.8]))
    bands = draw(st.sampled_from([(), (), (2,)]))
    image = 3.0**classes * rng.gamma(looks := draw(st.sampled_from([1, 8, 1e9])), 1 / looks, bands + shape)
    missing = (holes := field()) < np.quantile(holes, draw(st.sampled_from([0, 0, 0.05, 0.5, 0.9])))
    image[..., missing] = np.nan
    return image, ~missing


def assert_tiling(result, valid):
    polygons = np.array(result.polygons)
    assert shapely.is_valid(polygons).all()
    assert not shapely.is_empty(polygons).any()
    assert shapely.coverage_is_valid(polygons)
    np.testing.assert_allclose(shapely.area(polygons).sum(), valid.sum())
    np.testing.assert_array_equal(result.labels > 0, valid)
    np.testing.assert_array_equal(np.unique(result.labels[valid]), 1 + np.arange(len(polygons)))
    rows, cols = np.nonzero(valid)
    assert shapely.dwithin(polygons[result.labels[valid] - 1], shapely.points(cols + 0.5, rows + 0.5), 1e-6).all()
    assert np.isfinite(result.description_length)


@settings(max_examples=80)
@given(
    scenes(),
    st.sampled_from([0.3, 1, 30]),
    st.sampled_from([0, 40]),
    st.sampled_from([None, None, Noise(looks=8)]),
    st.sampled_from([None, None, 24, 50]),
)
def test_segment(scene, detail, min_area, noise, tile):
    image, valid = scene
    result = segment(image, detail=detail, min_area=min_area, noise=noise, tile=tile)
    assert_tiling(result, valid)
    assert not valid.all() or {polygon.geom_type for polygon in result.polygons} == {"Polygon"}
    assert not valid.all() or len(result.polygons) == 1 or result.table["pixels"].min() >= min_area / 2


@settings(max_examples=80)
@given(scenes(), st.sampled_from(["polygon", "level-set"]), st.sampled_from(["steps", "gaussian"]))
def test_snake(scene, contour, law):
    image, valid = scene
    assert_tiling(snake(image, contour=contour, law=law), valid)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(2, 5))
def test_tracing_and_drawing_undo_each_other(rows, cols, kinds):
    classes = np.random.default_rng(rows * cols).integers(0, kinds, (rows, cols))
    classes[0, 0] = 1
    labels = connected_components(classes)
    assert labels.max() == sum(ndimage.label(classes == kind)[1] for kind in range(1, kinds))
    outlines = Outlines.trace(labels)
    np.testing.assert_array_equal(outlines.labels(labels.shape), labels)
    np.testing.assert_array_equal(shapely.area(outlines.polygons(labels.max())), np.bincount(labels.ravel())[1:])
