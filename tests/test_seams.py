"""Segmentation across tiles."""

import numpy as np
import pytest
import shapely
import xarray as xr
from helpers import radar

from fieldwise import segment
from fieldwise.noise import speckle


def speckled(clean, rng):
    return clean * speckle.simulate(clean.shape, 4, 0.3, rng=rng)


def test_a_field_over_four_tiles_is_one_polygon_with_no_corner_on_a_seam(rng):
    field = shapely.Polygon([(70, 50), (200, 75), (180, 210), (45, 170)])
    inside = shapely.contains_xy(field, *(np.indices((256, 256))[::-1] + 0.5))
    result = segment(speckled(1 + 2.0 * inside, rng), tile=128)
    found, frame = sorted(result.polygons, key=lambda polygon: len(polygon.interiors))
    assert found.symmetric_difference(field).area < 0.01 * field.area
    assert len(frame.exterior.coords) == 5 and np.abs(np.array(found.exterior.coords) - 128).min() > 1


@pytest.mark.parametrize("slope", [0, 1])
def test_noise_on_a_trend_is_one_region(rng, slope):
    ramp = np.exp(slope * np.linspace(0, 1, 600)) * np.ones((400, 1))
    assert segment(speckled(ramp, rng), tile=200).table["pixels"].max() > 0.95 * ramp.size


def test_a_strong_edge_in_a_small_scene_is_not_taken_for_a_trend(rng):
    rows, cols = np.indices((200, 200))
    assert segment(speckled(np.where(cols > 20 + rows / 2, 10.0, 1), rng)).labels.max() == 2


def test_seams_hold_no_more_borders_than_other_lines_and_small_regions_go(rng):
    noisy = radar(rng, 600)[1]
    whole, tiled = (segment(noisy, min_area=300, tile=tile) for tile in (None, 150))
    assert len(tiled.polygons) == pytest.approx(len(whole.polygons), rel=0.25)
    assert tiled.table["pixels"].min() > 250
    np.testing.assert_array_equal(tiled.table["pixels"], np.bincount(tiled.labels.ravel())[1:])
    borders = np.array([np.mean(labels[1:] != labels[:-1], axis=1) for labels in (tiled.labels, tiled.labels.T)])
    assert borders[:, 149::150].mean() < 2.5 * borders.mean()


def test_threads_and_chunks_change_nothing_and_labels_stay_lazy(rng):
    noisy = radar(rng, 200)[1]
    lazy = segment(xr.DataArray(noisy, dims=("y", "x")).chunk(33), tile=70, jobs=3).labels
    assert lazy.chunks
    np.testing.assert_array_equal(lazy, segment(noisy, tile=70, jobs=1).labels)
