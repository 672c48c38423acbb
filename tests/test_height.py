import json

import numpy as np
import pytest
import rasterio
import xarray as xr
from helpers import GRID, read, rms, write
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage
from typer.testing import CliRunner

from fieldwise import FieldwiseError, estimate_height
from fieldwise.cli import app
from fieldwise.models import phase as phases
from fieldwise.tasks.insar.terrain import Measurements, TerrainPrior
from fieldwise.tasks.insar.voting import whole_cycles

# With this height of ambiguity, metres are radians.
CYCLE = {"height_of_ambiguity": 2 * np.pi}
VIEW = {"incidence": 50, "spacing": 1.5}


def terrain(rng, side=128):
    return sum(width**2 / 3 * ndimage.gaussian_filter(rng.standard_normal((side, side)), width) for width in (2, 4, 8))


def shaded(rng, heights, spacing=1.5):
    mean = np.cos(np.radians(50) - np.arctan(np.gradient(heights, axis=1) / spacing)) ** 2
    return 0.2 * mean * rng.gamma(4, 1 / 4, heights.shape)


def error(result, truth):
    return result.image - truth - np.nanmedian(result.image - truth)


@pytest.mark.parametrize(("coherence", "looks"), [(0.3, 1), (0.7, 4), (0.95, 16)])
def test_the_phase_distribution_is_that_of_simulated_looks(rng, coherence, looks):
    errors = np.abs(np.angle(phases.simulate(np.zeros(40_000), coherence, looks, rng=rng)))
    shares = np.cumsum(2 * phases.density(phases.ERRORS, np.array(coherence), looks) * phases.WIDTHS)
    np.testing.assert_allclose(np.mean(errors[:, None] < np.cumsum(phases.WIDTHS), axis=0), shares, atol=0.01)


@pytest.mark.parametrize("looks", [1, 3, 12])
def test_looks_are_identified(rng, looks):
    wave = phases.simulate(terrain(rng), 0.7, looks, rng=rng)
    assert estimate_height(wave, 0.7, **CYCLE).noise.looks == pytest.approx(looks, rel=0.15)


def test_the_floor_of_estimated_coherence_is_identified(rng):
    true = np.where(np.arange(64) < 32, 0.8, 0.0) * np.ones((8, 64, 1))
    wave = phases.simulate(0 * true, true, 4, rng=rng)
    assert phases.identify(np.angle(wave), np.maximum(true, 0.24))[1] in (0.2, 0.25, 0.3)
    assert phases.identify(np.angle(wave), true)[1] == 0


def test_whole_cycles_outvote_a_heavy_wrong_edge(rng):
    truth = rng.integers(-5, 5, 400)
    grid = np.arange(400).reshape(20, 20)
    first, second = np.r_[grid[:-1].ravel(), grid[:, :-1].ravel()], np.r_[grid[1:].ravel(), grid[:, 1:].ravel()]
    steps, weights = truth[second] - truth[first] + rng.uniform(-0.1, 0.1, 760), np.full(760, 10.0)
    weights[180:200] = 1
    steps[190], weights[190] = steps[190] + 1, 3
    assert np.ptp(whole_cycles(400, first, second, steps, weights) - truth) == 0


def test_the_solver_agrees_with_dense_algebra(rng):
    rows, cols = 9, 12
    weight, slope_weight, variance, wanted = rng.uniform(0.2, 2, (4, rows, cols)).astype(np.float32)
    weight[2:6, 3:9] = 0

    def second_difference(n):
        return np.pad(np.diff(np.eye(n), 2, axis=0), ((1, 1), (0, 0)))

    def mirrored(n):
        return np.diff(np.eye(n), axis=0).T @ np.diff(np.eye(n), axis=0)

    def on_both_axes(operator):
        return np.kron(operator(rows), np.eye(cols)) + np.kron(np.eye(rows), operator(cols))

    innovation = (np.eye(rows * cols) + 0.5 * on_both_axes(mirrored)) @ on_both_axes(second_difference)
    slope = np.kron(np.eye(rows), np.pad((np.eye(cols, k=1) - np.eye(cols, k=-1))[1:-1] / 2, ((1, 1), (0, 0))))
    matrix = innovation.T / variance.ravel() @ innovation + slope.T * slope_weight.ravel() @ slope
    exact = np.linalg.solve(matrix + np.diag(weight.ravel()), (weight * wanted).ravel() + slope.T @ wanted.ravel())
    seen = Measurements(weight, weight * wanted, slope_weight, wanted)
    found = TerrainPrior(0.5, variance).improved(0 * wanted, seen, effort=20)
    np.testing.assert_allclose(found.ravel(), exact, atol=2e-3)


def test_intensity_helps_and_error_bars_hold(rng):
    truth, coherence = terrain(rng), np.full((128, 128), 0.7)
    coherence[40:70, 30:70] = 0.15
    wave, intensity = phases.simulate(truth, coherence, 4, rng=rng), shaded(rng, truth)
    alone = estimate_height(wave, coherence, looks=4, **CYCLE)
    fused = estimate_height(wave, coherence, intensity, looks=4, **CYCLE, **VIEW)
    assert rms(error(fused, truth)) < 0.9 * rms(error(alone, truth)) < 0.2
    for result in (alone, fused):
        assert 0.7 < rms(error(result, truth) / result.std) < 1.3
    in_db = estimate_height(wave, coherence, 10 * np.log10(intensity), looks=4, **CYCLE, **VIEW)
    np.testing.assert_allclose(in_db.image, fused.image, atol=0.02)
    mirrored = wave[:, ::-1], coherence[:, ::-1], intensity[:, ::-1]
    from_the_right = estimate_height(*mirrored, looks=4, **CYCLE, incidence=50, spacing=-1.5)
    assert rms(from_the_right.image[:, ::-1] - fused.image) < 0.03


@pytest.mark.parametrize("kind", ["flattened", "fields", "wrong side"])
def test_an_intensity_that_breaks_the_model_does_no_harm(rng, kind):
    truth = terrain(rng)
    wave = phases.simulate(truth, 0.6, 4, rng=rng)
    intensity = shaded(rng, {"flattened": 0, "fields": 1, "wrong side": -1}[kind] * truth)
    if kind == "fields":
        intensity *= np.kron(10 ** rng.uniform(-1, 1, (8, 8)), np.ones((16, 16)))
    fused, alone = (estimate_height(wave, 0.6, image, **CYCLE, **VIEW) for image in (intensity, None))
    assert rms(error(fused, truth)) < 1.03 * rms(error(alone, truth))


def test_tiles_join_around_a_river_and_an_island_is_in_doubt(rng):
    truth = 3 * terrain(rng, 256) + 0.9 * np.arange(256)
    rows, cols = np.indices(truth.shape)
    distance = np.hypot(rows - 80, cols - 185)
    water = ((abs(cols - 64) < 16) & (rows < 210)) | (abs(distance - 40) < 18)
    coherence = np.where(water, 0.0, 0.8)
    wave = phases.simulate(truth, coherence, 4, rng=rng)
    wave[100:102] = 0
    whole, tiled = (estimate_height(wave, coherence, **CYCLE, tile=tile) for tile in (None, 100))
    mainland = ~ndimage.binary_dilation(water, iterations=3) & (distance > 40) & (wave != 0)
    assert np.abs(error(tiled, truth)[mainland]).max() < 1
    assert rms((tiled.image - whole.image)[mainland]) < 0.03
    assert tiled.std[mainland].max() < 0.5 and tiled.std[80, 185] > 3
    assert np.array_equal(np.isnan(tiled.image), wave == 0)


def test_incoherent_pools_in_very_coherent_ground_stay_level(rng):
    pools = ndimage.gaussian_filter(rng.standard_normal((96, 96)), 2.5) > 0.03
    truth, coherence = terrain(rng, 96) / 5, np.where(pools, 0.04, 0.97)
    wave = phases.simulate(truth, np.where(pools, 0, coherence), 30, rng=rng)
    assert np.abs(error(estimate_height(wave, coherence, **CYCLE), truth)).max() < 0.7


@settings(max_examples=25)
@given(
    arrays.arrays(
        np.float32,
        st.tuples(st.just(3), st.integers(1, 20), st.integers(5, 20)) | st.just((3, 1, 1)),
        elements=st.sampled_from([0, 0.25, 1, np.nan, np.inf]),
    )
)
def test_any_input_gives_heights_where_it_has_data(bands):
    bands.flags.writeable = False
    known = np.isfinite(bands[:2]).all(axis=0)
    if not np.any(known & (bands[1] > 0)):
        with pytest.raises(FieldwiseError):
            estimate_height(*bands, **CYCLE, **VIEW)
        return
    result = estimate_height(*bands, **CYCLE, **VIEW)
    measured, found = known & bands[:2].any(axis=0), np.isfinite(result.image)
    assert found[measured].all() and not found[~known].any() and np.array_equal(result.std > 0, found)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"phase": np.full((9, 9), 170.0)}, "radians"),
        ({"coherence": np.full((9, 9), 200, np.uint8)}, "from 0 to 1"),
        ({"coherence": np.ones((8, 9))}, "differ in size"),
        ({"coherence": np.ones((2, 9, 9))}, "2 bands"),
        ({"intensity": np.ones((9, 9))}, "incidence"),
        ({"intensity": np.ones((9, 9)), "incidence": 30}, "spacing"),
        ({"height_of_ambiguity": 0}, "one fringe"),
        ({"looks": 0}, "looks"),
    ],
)
def test_bad_input_is_named(change, words):
    with pytest.raises(FieldwiseError, match=words):
        estimate_height(**{"phase": np.zeros((9, 9)), "coherence": 0.5, **CYCLE} | change)


def test_files_arrays_and_the_command_agree(tmp_path, rng):
    wave = phases.simulate(terrain(rng, 64), 0.8, 4, rng=rng).astype(np.complex64)
    wave[:5] = 0
    paths = write(tmp_path / "wave.tif", wave), write(tmp_path / "coherence.tif", np.full((64, 64), 0.8, np.float32))
    out, std = tmp_path / "height.tif", tmp_path / "std.tif"
    done = CliRunner().invoke(
        app, ["height", *map(str, (*paths, out, "--std", std)), "--height-of-ambiguity=-30", "--json"]
    )
    labelled = estimate_height(xr.DataArray(wave, dims=("y", "x")).chunk(32), 0.8, height_of_ambiguity=30)
    assert json.loads(done.stdout)["looks"] == pytest.approx(labelled.noise.looks, rel=1e-3)
    assert labelled.image.dims == ("y", "x") and labelled.image.chunks
    np.testing.assert_allclose(read(out), -labelled.image, atol=0.02)
    np.testing.assert_allclose(read(std), labelled.std, rtol=0.01)
    result = estimate_height(*paths, height_of_ambiguity=30)
    result.save(tmp_path / "saved.tif")
    with rasterio.open(tmp_path / "saved.tif") as saved:
        assert (saved.transform, saved.units) == (GRID["transform"], ("m",))
    assert result.plot().axes[1].get_title() == "Height"
    with pytest.raises(FieldwiseError):
        result.save(paths[1], overwrite=True)


def test_a_wide_gap_in_steep_ground_is_bridged_within_its_error_bars(rng):
    truth, gap = 2 * terrain(rng, 96), np.hypot(*np.mgrid[-48:48, -48:48]) < 14
    coherence = np.where(gap, 0.03, 0.7)
    result = estimate_height(phases.simulate(truth, coherence, 4, rng=rng), coherence, looks=4, **CYCLE)
    assert 0.3 < rms((error(result, truth) / result.std)[gap]) < 1.3


def test_one_cube_holds_both_inputs_and_its_zero_border_is_missing(tmp_path, rng):
    truth, coherence = terrain(rng, 48), np.full((48, 48), 0.8)
    phase = np.angle(phases.simulate(truth, 0.8, 4, rng=rng))
    phase[:, :9] = coherence[:, :9] = 0
    cube, out = str(tmp_path / "pair.zarr"), str(tmp_path / "height.tif")
    xr.Dataset({"ph": (("y", "x"), phase), "coh": (("y", "x"), coherence)}).to_zarr(cube, zarr_format=2)
    options = ["--height-of-ambiguity", str(2 * np.pi), "--looks", "4", "--overwrite", "--variable"]
    CliRunner().invoke(app, ["height", cube, cube, out, *options, "ph,coh"], catch_exceptions=False)
    assert np.array_equal(np.isnan(read(out)), coherence == 0) and np.nanstd(read(out) - truth) < 0.2
    assert CliRunner().invoke(app, ["height", cube, "0.8", out, *options, "ph"]).exit_code == 0
