import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import db, picture, radar, rms, write
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from threadpoolctl import threadpool_info

from fieldwise import denoise
from fieldwise.core.threads import serial_blas
from fieldwise.core.window import Window
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.engine.task import Task
from fieldwise.io.readers.arrays import ArraySink, ArraySource
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.readers.zero_border import without_zero_border


class Applying(Task):
    def __init__(self, operator, image):
        self.operator, self.source = operator, ArraySource(image)

    def fit(self):
        return self.operator


class LocalMaximum:
    halo, alignment = 3, 4

    def apply(self, tile, origin):
        assert origin[0] % 4 == origin[1] % 4 == 0
        return [ndimage.maximum_filter(tile, (1, 7, 7))]


@given(st.integers(1, 70), st.integers(5, 70), st.integers(16, 40), st.integers(1, 3))
def test_tiles_with_halos_give_the_whole_result(rows, cols, tile, jobs):
    image = np.random.default_rng(rows).normal(size=(2, rows, cols))
    sink, steps = ArraySink(image.shape, image.dtype), []
    options = {"tile": tile, "jobs": jobs, "progress": lambda *step: steps.append(step)}
    Runner(options).run(Applying(LocalMaximum(), image), [sink])
    np.testing.assert_array_equal(sink.values, ndimage.maximum_filter(image, (1, 7, 7)))
    assert steps == [(done + 1, len(steps)) for done in range(len(steps))]


def test_an_empty_tile_costs_one_pixel(rng):
    class Gaps:
        halo, alignment, seen = 2, 1, 0

        def apply(self, tile, origin):
            self.seen += tile[0].size
            return [np.isnan(tile).sum(axis=0, keepdims=True)]

    image, task, sink = np.full((2, 64, 70), np.nan), Gaps(), ArraySink((1, 64, 70), np.dtype(int))
    image[1, 5, 7] = 1
    Runner({"tile": 16, "jobs": 1}).run(Applying(task, image), [sink])
    np.testing.assert_array_equal(sink.values[0], np.isnan(image).sum(axis=0))
    assert task.seen == 18 * 18 + 19


@pytest.mark.parametrize("method", ["auto", "fast"])
def test_denoising_shows_no_seams_and_ignores_threads(rng, method):
    noisy = np.stack([radar(rng, 300)[1] for _ in range(2)])
    noisy[:, 90:130, 70:210] = np.nan
    tiled = denoise(noisy, method, tile=100, jobs=1).image
    apart = np.nan_to_num(db(tiled / denoise(noisy, method).image)) ** 2
    assert np.sqrt(max(apart.mean(axis=1).max(), apart.mean(axis=2).max())) < 0.05
    np.testing.assert_array_equal(tiled, denoise(noisy, method, tile=100, jobs=3).image)


@given(st.integers(1, 80), st.integers(5, 80), st.sampled_from([0.1, 0.9, 0.99]))
def test_zero_border_is_every_run_of_zeros_from_an_edge(rows, cols, share):
    image = 1.0 * (np.random.default_rng(cols).random((2, rows, cols)) > share)
    zero, border = (image == 0).all(axis=0), np.zeros((rows, cols), bool)
    for turns in range(4):
        border |= np.rot90(np.logical_and.accumulate(np.rot90(zero, turns)), -turns)
    source = without_zero_border(ArraySource(image))
    for window in Window.covering(image.shape).tiles(33):
        np.testing.assert_array_equal(np.isnan(source.read(window)[1]), border[window.index])


def test_sample_is_bounded_and_spread_over_a_huge_scene():
    rows = draw_sample(ArraySource(np.broadcast_to(np.arange(25_000.0)[:, None], (25_000, 17_000))))
    assert rows.size <= 2**18
    assert np.histogram(rows, 8, (0, 25_000))[0].min() > rows.size / 16


def test_a_file_source_can_be_sent_to_another_process(rng, tmp_path):
    image = rng.random((2, 20, 30))
    with open_scene(write(tmp_path / "in.tif", image)) as scene:
        sent = pickle.dumps(scene)
    np.testing.assert_array_equal(pickle.loads(sent).read(Window(0, 0, 20, 30)), image)


def test_optical_bands_show_no_seams(rng):
    noisy = picture(rng, 300) + rng.normal(0, 20, (3, 300, 300))
    assert rms(denoise(noisy, tile=100).image - denoise(noisy).image) < 0.05


def test_blas_is_serial_until_the_last_thread_leaves_whichever_came_first():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    before = threads()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for first, second in ((one, other), (other, one)):
            blocks = {first: serial_blas(), second: serial_blas()}
            for thread, block in blocks.items():
                thread.submit(block.__enter__).result()
            for thread, block in blocks.items():
                assert threads() == {1}
                thread.submit(block.__exit__, None, None, None).result()
            assert threads() == before
