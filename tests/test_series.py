import pickle

import numpy as np
import pytest
import rasterio
import xarray as xr
from helpers import FROM_INTENSITY, GRID, db, picture, radar, read, rms, write
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from fieldwise import AutoregressiveField, Noise, StreamingFilter, denoise, denoise_series, denoise_series_file
from fieldwise.cli import app
from fieldwise.core.errors import InputError
from fieldwise.noise import speckle
from fieldwise.tasks.series.factors import FactorModel

DAYS = np.array([0, 6, 12, 12, 30, 42, 48, 72])
DATES = np.datetime64("2024-03-01") + DAYS


@pytest.fixture
def flooded(rng):
    clean = np.stack([radar(rng, 128)[0]] * 8)
    clean[4, 40:80, 30:90] *= 0.1
    return clean, clean * np.stack([speckle.simulate((128, 128), 1, 0.3, rng=rng) for _ in clean])


@pytest.fixture
def seasons(rng):
    """Three kinds of ground, each with its own smooth course through the dates."""
    shares = np.stack([AutoregressiveField((0.8, 0.8)).sample((80, 80), rng=rng) for _ in range(3)])
    return np.tensordot(np.cos(np.add.outer(DAYS / 40, [0, 1, 2])), shares, 1) + np.sin(DAYS / 50)[:, None, None]


def test_dates_gain_from_each_other_and_a_flood_stays_on_its_own(flooded):
    clean, noisy = flooded
    error = db(denoise_series(noisy).image / clean)
    assert rms(error[0]) < 0.8 * rms(db(denoise(noisy[0]).image / clean[0]))
    assert np.abs(error[:, 44:76, 34:86].mean(axis=(1, 2))).max() < 0.6


def test_dates_that_end_do_not_blur_the_others(flooded):
    clean, noisy = flooded
    alone = denoise_series(noisy[5:]).image
    noisy[:3, :, 50:], noisy[3:5, :, 50:] = np.nan, 0
    result = denoise_series(noisy).image
    assert np.isnan(result[:5, :, 50:]).all() and np.isfinite(result[:, :, :50]).all()
    assert rms(db(result[5:] / clean[5:])[..., 60:]) < 1.03 * rms(db(alone / clean[5:])[..., 60:])


def test_the_model_across_dates_predicts_as_dense_algebra_does(rng):
    model = FactorModel(rng.normal(size=5), rng.uniform(0.5, 2, 5), rng.normal(size=(5, 2)))
    covariance = (model.loadings @ model.loadings.T + np.eye(5)) * np.outer(model.scale, model.scale)
    values = np.array([[1, np.nan, 2, np.nan, -1]])
    for layer, mean in enumerate(model.predict(values)[0][0]):
        others = [n for n in (0, 2, 4) if n != layer]
        weights = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, layer])
        assert mean == pytest.approx(model.mean[layer] + weights @ (values[0] - model.mean)[others])


def test_gaps_and_whole_frames_are_filled_with_honest_error_bars_in_any_order(seasons, rng):
    observed = seasons + rng.normal(0, 0.05, seasons.shape)
    holed = observed.copy()
    holed[1, 10:50, 20:70] = holed[5] = holed[:, :3, :3] = np.nan
    result = denoise_series(holed, DATES, fill=True, noise=Noise(sigma=0.05))
    assert np.array_equal(np.isnan(result.image), np.isnan(holed).all(axis=0) & np.ones((8, 1, 1), bool))
    for gap, most in ((np.s_[1, 10:50, 20:70], 0.06), (np.s_[5, 3:], 0.12)):
        assert rms((result.image - seasons)[gap]) < most
        assert np.mean((abs(result.image - observed) < 1.96 * result.std)[gap]) > 0.88
        assert rms(result.std[gap]) < 3 * rms((result.image - observed)[gap])
    order = rng.permutation(8)
    shuffled = denoise_series(holed[order], DATES[order], fill=True, noise=Noise(sigma=0.05))
    assert rms(shuffled.image - result.image[order]) < 0.02


@pytest.mark.parametrize("units", FROM_INTENSITY)
def test_radar_gaps_keep_their_level_and_their_speckle_in_the_error_bars(flooded, units):
    clean, noisy = (FROM_INTENSITY[units](stack[:4, :96, :96]) for stack in flooded)
    noisy[1, 20:60] = np.nan
    result = denoise_series(noisy, fill=True, method="fast", noise=Noise(units=units))
    filled, true = (speckle.to_intensity(stack[1, 20:60], units) for stack in (result.image, clean))
    assert filled.mean() == pytest.approx(true.mean(), rel=0.1)
    assert np.median(result.std[1, 20:60] / result.std[0, 20:60]) > 2


@settings(max_examples=15)
@given(st.integers(2, 5), st.integers(1, 2), st.integers(1, 20), st.integers(5, 20), st.sampled_from([0, 0.3, 0.9]))
def test_any_small_series_is_filled_wherever_its_band_was_seen(dates, bands, rows, cols, share):
    rng = np.random.default_rng(rows)
    stack = np.where(
        rng.random((dates, bands, rows, cols)) < share, np.nan, rng.normal(size=(dates, bands, rows, cols))
    )
    stack[0, :, 0, 0] = 1
    result = denoise_series(stack, fill=True)
    seen = np.broadcast_to(np.isfinite(stack).any(axis=0), stack.shape)
    assert np.isfinite(result.image[seen]).all() and (result.std[seen & np.isnan(stack)] >= 0).all()


def test_a_chunked_cube_takes_its_dates_from_its_coordinate(seasons, tmp_path):
    stack = np.stack([seasons, 100 + 2 * seasons])
    stack[:, 5] = np.nan
    cube = xr.DataArray(stack, {"band": ["red", "nir"], "time": DATES}, ("band", "time", "y", "x"), "reflectance")
    result = denoise_series(cube.chunk({"time": 1, "x": 30}), fill=True)
    assert result.image.chunks and result.image.dims == cube.dims
    expected = denoise_series(stack.swapaxes(0, 1), DATES, fill=True).image.swapaxes(0, 1)
    np.testing.assert_allclose(result.image, expected, atol=0.02)
    cube.to_netcdf(tmp_path / "in.nc")
    denoise_series_file(tmp_path / "in.nc", tmp_path / "out.zarr", fill=True)
    xr.testing.assert_allclose(xr.open_zarr(tmp_path / "out.zarr").reflectance, result.image, atol=1e-4)


def test_files_are_placed_by_their_footprints_and_dated_by_their_names(seasons, tmp_path):
    paths = []
    for frame, top, left in ((7, 0, 0), (0, 0, 10), (4, 5, 0)):
        place = GRID["transform"] @ rasterio.Affine.translation(left, top)
        for polarisation, shift in (("vv", 0), ("vh", -7)):
            name = tmp_path / f"S1A_{str(DATES[frame]).replace('-', '')}T053012_{polarisation}.tif"
            paths.append(write(name, seasons[frame, top : top + 70, left : left + 60] + shift, transform=place))
    for ending in ("tif", "nc"):
        done = CliRunner().invoke(app, ["series", *map(str, paths), str(tmp_path / f"out.{ending}"), "--sigma", "0"])
        assert done.exit_code == 0
    with rasterio.open(tmp_path / "out.tif") as dataset:
        assert (dataset.transform, dataset.shape, dataset.descriptions[2]) == (
            GRID["transform"],
            (75, 70),
            paths[2].stem,
        )
    np.testing.assert_allclose(read(tmp_path / "out.tif")[2, :70, 10:], seasons[0, :70, 10:70], atol=1e-6)
    with xr.open_dataset(tmp_path / "out.nc") as cube:
        assert cube.image.shape == (3, 2, 75, 70)
        assert cube.time.values.astype("datetime64[D]").tolist() == DATES[[7, 0, 4]].tolist()
    write(paths[0], seasons[0], transform=GRID["transform"] @ rasterio.Affine.translation(0.4, 0))
    assert denoise_series(paths, noise=Noise(sigma=0)).header.transform.c % 10 == pytest.approx(4)


def test_dates_must_match_the_frames(seasons):
    with pytest.raises(InputError, match="8 frames, and 7 dates"):
        denoise_series(seasons, DATES[1:])
    with pytest.raises(InputError, match="one image"):
        denoise_series(seasons[0])


def test_a_stream_improves_follows_change_and_does_not_grow(rng):
    clean, stream, errors, sizes = np.stack([picture(rng, 96)] * 2), StreamingFilter(), [], []
    for frame in range(10):
        truth = clean + 80 * (frame == 7) * (np.arange(96) < 40)
        noisy = truth + rng.normal(0, 25, clean.shape)
        noisy[:, :30] = np.nan if frame == 4 else noisy[:, :30]
        result = stream.update(noisy)
        assert np.array_equal(np.isnan(result.image), np.isnan(noisy))
        errors.append(rms(result.image - truth))
        sizes.append(len(pickle.dumps(stream)))
    assert errors[6] < 0.7 * errors[0] and max(errors[7:]) < 1.05 * errors[0]
    assert sizes[-1] < 1.01 * sizes[1]
    with pytest.raises(InputError, match="shape"):
        stream.update(clean[0])


def test_simulate_writes_a_scene_and_its_truth(tmp_path):
    files = [str(tmp_path / name) for name in ("scene.tif", "truth.tif")]
    options = [
        "--model",
        "doubly-stochastic",
        "--size",
        "90x120",
        "--rho",
        "0.6,0.95",
        "--looks",
        "3",
        "--correlation",
        "0.4",
    ]
    assert CliRunner().invoke(app, ["simulate", files[0], "--truth", files[1], *options]).exit_code == 0
    ratio = read(files[0]) / read(files[1])
    assert ratio.shape == (90, 120)
    assert (ratio.mean(), ratio.var()) == pytest.approx((1, 1 / 3), rel=0.1)


@pytest.mark.parametrize("words", [("vh", "vv"), ("nir", "red"), ("evi", "ndvi")])
def test_bands_in_files_of_their_own_are_told_apart_in_any_order(seasons, tmp_path, words):
    (folder := tmp_path / "dates").mkdir()
    for level, word in enumerate(words):
        for frame in (0, 1, 2, 4)[level:]:
            write(folder / f"{word}_{DATES[frame]}.tif", seasons[frame] + 100 * level)
    denoise_series_file(folder, tmp_path / "out.nc", fill=True, noise=Noise(sigma=0))
    with xr.open_dataset(tmp_path / "out.nc") as cube:
        assert cube.band.values.tolist() == list(words)
        np.testing.assert_allclose(cube.image.mean(["y", "x"]), [[0, 100]] * 4, atol=2)
    with pytest.raises(InputError, match="among the dates"):
        denoise_series_file(folder, folder / "out.tif")


def test_times_count_in_whatever_form_they_come(seasons, tmp_path):
    seasons[4] = np.nan
    expected, dims = denoise_series(seasons, DATES, fill=True).image, ("scene", "y", "x")
    for time, frame in zip(DATES, seasons, strict=True):
        name = tmp_path / f"frame{len(list(tmp_path.iterdir())) + 5}.nc"
        xr.DataArray(frame[None], {"time": [time]}, ("time", "y", "x"), "v").to_netcdf(name)
    numbered = xr.DataArray(seasons, {"scene": DAYS}, dims)
    for stack in (numbered, xr.DataArray(seasons, {"time": ("scene", DATES)}, dims), tmp_path):
        np.testing.assert_allclose(denoise_series(stack, fill=True).image[4], expected[4], atol=1e-4)


def test_a_date_in_other_units_is_named_and_a_zero_border_in_db_is_a_gap(flooded):
    noisy = flooded[1][:4, :64, :64]
    decibels = db(noisy)
    decibels[2, :, :20] = 0
    assert np.isnan(denoise_series(decibels, method="fast").image[2, :, :20]).all()
    noisy[2] = db(noisy[2])
    with pytest.raises(InputError, match="Layer 3"):
        denoise_series(noisy)


def test_a_stream_filters_a_band_that_comes_late(rng):
    stream, frames = StreamingFilter(), rng.normal(0, 1, (2, 2, 64, 64))
    frames[0, 1] = np.nan
    assert rms([stream.update(frame) for frame in frames][1].image[1]) < 0.3


def test_a_ship_on_one_date_keeps_its_brightness_and_leaves_no_ghost(rng):
    clean = np.full((6, 128, 128), 0.02)
    ships = [
        (n % 6, slice(row, row + 2), slice(col, col + 3))
        for n, (row, col) in enumerate(8 + 24 * np.argwhere(np.ones((5, 5))))
    ]
    for ship in ships:
        clean[ship] *= 12
    noisy = np.array([date * speckle.simulate(date.shape, 4, 0.3, rng=rng) for date in clean])
    kept = denoise_series(noisy).image / clean
    alone = np.array([denoise(date).image for date in noisy]) / clean
    assert abs(np.mean([db(kept[ship].mean() / alone[ship].mean()) for ship in ships])) < 0.6
    assert abs(np.mean([db(kept[date - 1, rows, cols].mean()) for date, rows, cols in ships])) < 0.5


def test_threads_within_one_tile_change_nothing(rng):
    noisy = np.array([radar(rng, 64)[1] for _ in range(4)])
    np.testing.assert_array_equal(*(denoise_series(noisy, jobs=jobs).image for jobs in (1, 3)))


def test_the_mean_is_kept_where_few_dates_are_known(rng):
    noisy = rng.exponential(size=(8, 192, 256))
    noisy[2:, :, 100:180] = np.nan
    clean = denoise(noisy, noise=Noise(looks=1, units="intensity")).image
    assert clean[:2, :, 115:165].mean() == pytest.approx(noisy[:2, :, 115:165].mean(), rel=0.02)
