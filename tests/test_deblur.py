import json
import pickle

import numpy as np
import pytest
import xarray as xr
from helpers import db, picture, radar, read, rms, write
from scipy import ndimage
from typer.testing import CliRunner

from fieldwise import FieldwiseError, Noise, deblur, deblur_file, denoise
from fieldwise.cli import app
from fieldwise.noise import speckle
from fieldwise.tasks.deblurring.blur import Blur, Frequencies
from fieldwise.tasks.deblurring.frame import Frame
from fieldwise.tasks.deblurring.kernel_file import read_kernel
from fieldwise.tasks.deblurring.spectra import Spectra

# A hook, which no flip or shift leaves the same.
SHAKE = np.zeros((9, 11))
SHAKE[1, 1:9], SHAKE[1:8, 9], SHAKE[7, 7] = 1, 1.5, 4
SHAKE /= SHAKE.sum()


def shaken(rng, side=160, sigma=1.0):
    """A sharp picture and a blurred one, cut from a larger scene so that light comes in over the borders."""
    truth = picture(rng, side + 20)
    blurred = ndimage.convolve(truth, SHAKE) + rng.normal(0, sigma, truth.shape)
    return truth[10:-10, 10:-10], blurred[10:-10, 10:-10]


@pytest.mark.parametrize("shape", [(3, 5), (4, 6), (1, 2), (21, 3)])
def test_transfer_is_scipys_convolution(rng, shape):
    kernel, image = rng.random(shape), rng.random((16, 18))
    grid = Frequencies(image.shape)
    expected = ndimage.convolve(image, kernel / kernel.sum(), mode="wrap")
    np.testing.assert_allclose(grid.filtered(image, Blur.of(kernel).transfer(grid)), expected, atol=1e-5)


def test_widths_are_scipys_gaussian(rng):
    image = rng.random((30, 30))
    blurred = ndimage.convolve(image, Blur.of((2, 0.7)).weights)
    np.testing.assert_allclose(blurred, ndimage.gaussian_filter(image, (2, 0.7)), atol=1e-4)


def test_unknown_pixels_get_their_conditional_mean(rng):
    frame = Frame.around(rng.normal(size=(8, 8)), rng.random((8, 8)) > 0.2, (1, 1))
    power = 1 + 5 / (frame.grid.laplacian + 0.1)
    rows, cols = np.indices(frame.grid.shape).reshape(2, -1)
    covariance = frame.grid.lags(power)[np.subtract.outer(rows, rows), np.subtract.outer(cols, cols)]
    known = frame.known.ravel()
    expected = covariance[:, known] @ np.linalg.solve(covariance[np.ix_(known, known)], frame.values.ravel()[known])
    np.testing.assert_allclose(frame.completed(frame.values, power, settled=0).ravel(), expected, atol=1e-3)


@pytest.mark.parametrize("missing", [0, 0.05])
def test_spectra_are_recovered(rng, missing):
    grid, blur = Frequencies((256, 256)), Blur.of(SHAKE)
    scene = grid.filtered(rng.normal(size=grid.shape), np.sqrt(Spectra(3000, 1.4, 0).scene(grid)))
    image = ndimage.convolve(scene, SHAKE, mode="wrap") + rng.normal(0, 3, grid.shape)
    image[rng.random(grid.shape) < missing] = np.nan
    windows = image.reshape(4, 64, 4, 64).swapaxes(1, 2).reshape(16, 64, 64)
    found = Spectra.fit(windows, blur, 0, Noise(), Noise(correlation=(0.5, 0.5), falloff=(2, 2)))
    assert (found.power, found.exponent, found.variance) == pytest.approx((3000, 1.4, 9), rel=0.1)
    assert not any(found.correlation)


def test_it_beats_every_wiener_filter_up_to_the_borders(rng):
    truth, blurred = shaken(rng)
    result, grid = deblur(blurred, SHAKE), Frequencies((240, 240))
    transfer, padded = Blur.of(SHAKE).transfer(grid), np.pad(blurred, 40, "symmetric")
    gains = (transfer.conj() / (abs(transfer) ** 2 + b * grid.laplacian) for b in np.geomspace(1e-3, 1, 7))
    best = min(rms(grid.filtered(padded, gain)[60:-60, 60:-60] - truth[20:-20, 20:-20]) for gain in gains)
    assert rms(result.image - truth) < 0.75 * best
    assert result.noise.sigma == pytest.approx(1, rel=0.15)
    assert 0.9 < np.mean(abs(result.image - truth) < 1.96 * result.std) < 0.998
    assert result.std[0].mean() > 1.2 * result.std[80].mean()


def test_gaps_and_zero_fill_do_not_ring(rng):
    truth, blurred = shaken(rng)
    whole = deblur(blurred, SHAKE).image
    blurred[rng.random(truth.shape) < 0.03] = blurred[60:90, 60:90] = np.nan
    blurred[:, :20] = 0
    result = deblur(blurred, SHAKE, nodata=np.nan).image
    np.testing.assert_array_equal(np.isnan(result), np.isnan(blurred))
    assert not result[:, :20].any()
    assert rms((result - truth)[:, 20:]) < 1.4 * rms(whole - truth)


def test_bands_help_each_other_and_keep_their_own_gaps(rng):
    truth = picture(rng, 128) * np.reshape([1, 0.5, 20], (3, 1, 1))
    blurred = ndimage.convolve(truth, SHAKE[None]) + rng.normal(0, [[[4]], [[2]], [[80]]], truth.shape)
    blurred[1, 40:70, 40:70] = np.nan
    result = deblur(np.concatenate([blurred, np.full((1, 128, 128), 7)]), SHAKE)
    assert rms(result.image[0] - truth[0]) < 0.9 * rms(deblur(blurred[0], SHAKE).image - truth[0])
    np.testing.assert_array_equal(np.isnan(result.image[:3]), np.isnan(blurred))
    np.testing.assert_allclose(result.noise.sigma, [4, 2, 80, 0], rtol=0.1)
    assert np.all(result.image[3] == 7)


def test_speckle_is_deblurred_in_any_units(rng):
    truth = radar(rng, 160)[0]
    blurred = ndimage.gaussian_filter(truth, 1.5) * speckle.simulate(truth.shape, 30, rng=rng)
    result = deblur(blurred, 1.5, noise=Noise(units="intensity"))
    assert rms(db(result.image / truth)) < 0.9 * rms(db(denoise(blurred).image / truth))
    assert rms(deblur(db(blurred), 1.5, noise=Noise(units="db")).image - db(result.image)) < 0.05


def test_tiles_offsets_and_chunks_change_nothing(rng):
    truth, blurred = shaken(rng, 256)
    whole, tiled = deblur(blurred, SHAKE).image, deblur(blurred, SHAKE, tile=128).image
    assert rms(tiled - whole) < 0.15 * rms(whole - truth)
    assert rms(deblur(1e-6 * blurred + 5, SHAKE).image - (1e-6 * whole + 5)) < 1e-7
    lazy = deblur(xr.DataArray(blurred, dims=("y", "x")).chunk(128), SHAKE, tile=128).image
    assert lazy.chunks
    np.testing.assert_allclose(pickle.loads(pickle.dumps(lazy)), tiled, atol=1e-3)


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (np.ones(5), "shape"),
        ([[1, -1]], "positive sum"),
        ([[1, np.nan]], "missing"),
        (-1, "width"),
        (np.ones((1, 600)), "crop"),
        ([[1j]], "real numbers"),
        (None, "real numbers"),
        ("nowhere.csv", "does not exist"),
    ],
)
def test_bad_kernels_are_refused(kernel, reason):
    with pytest.raises(FieldwiseError, match=reason):
        deblur(np.ones((9, 9)), kernel)


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1\n2,4\n",
        "\ufeff0,5;1\r\n\r\n2;4;\r\n;;",
        "# shake\n 5e-1   1\n 2  4",
        '"0,5"\t1\n2\t4',
        '"0.5", "1"\n2, 4',
    ],
)
def test_tables_are_read_as_they_are_saved(tmp_path, text):
    (path := tmp_path / "kernel.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(read_kernel(str(path))[0], [[0.5, 1], [2, 4]])


@pytest.mark.parametrize(
    ("text", "reason"), [("a,b\n1,2", "Line 1"), ("1,2\n3", "Line 2"), ("0,1,2\n4,5,4", "columns")]
)
def test_doubtful_tables_are_refused(tmp_path, text, reason):
    (path := tmp_path / "kernel.csv").write_text(text)
    with pytest.raises(FieldwiseError, match=reason):
        read_kernel(str(path))


def test_the_verb_matches_the_function_and_spares_the_kernel(tmp_path, rng):
    blurred = shaken(rng, 96)[1].astype(np.float32)
    scene, kernel = write(tmp_path / "in.tif", blurred), write(tmp_path / "kernel.tif", 9 * SHAKE, nodata=0)
    out, std = tmp_path / "out.tif", tmp_path / "std.tif"
    arguments = ["deblur", scene, out, "--kernel", kernel, "--std", std, "--kernel-error", 0, "--json"]
    done, expected = CliRunner().invoke(app, list(map(str, arguments))), deblur(blurred, SHAKE, kernel_error=0)
    assert json.loads(done.stdout)["noise"]["sigma"] == pytest.approx(expected.noise.sigma)
    np.testing.assert_allclose(read(out), expected.image, atol=0.1)
    np.testing.assert_allclose(read(std), expected.std, rtol=0.05)
    assert "--width" in str(CliRunner().invoke(app, ["deblur", str(scene), str(out)]).exception)
    with pytest.raises(FieldwiseError, match="is an input"):
        deblur_file(scene, kernel, kernel, overwrite=True)


def test_hot_pixels_vanish_and_lamps_stay_without_ringing(rng):
    truth, blurred = shaken(rng, 128)
    clean = rms(deblur(blurred, SHAKE).image - truth)
    spoiled = blurred + rng.choice([0, 150, -100], blurred.shape, p=[0.998, 0.001, 0.001])
    assert rms(deblur(spoiled, SHAKE).image - truth) < 1.1 * clean
    lamps = np.zeros(truth.shape)
    lamps[30, 40] = lamps[90, 80] = 40_000
    clipped = np.minimum(blurred + ndimage.convolve(lamps, SHAKE), 255)
    sharp, lit = deblur(clipped, SHAKE).image, clipped == 255
    assert rms((sharp - truth)[~lit]) < 1.3 * clean and sharp[lit].min() > 254


def test_noise_that_grows_across_the_scene_is_followed(rng):
    truth, blurred = shaken(rng, 224, 0)
    blurred += np.linspace(1, 15, 224) * rng.standard_normal(blurred.shape)
    followed, averaged = (deblur(blurred, SHAKE, noise=noise).image - truth for noise in (None, Noise(sigma=9)))
    assert rms(followed[:, :50]) < 0.85 * rms(averaged[:, :50]) and rms(followed) < rms(averaged)


def test_a_labelled_kernel_is_read_by_its_dimensions(rng):
    blurred = shaken(rng, 32)[1]
    turned = xr.DataArray(SHAKE, dims=("y", "x")).T
    np.testing.assert_allclose(deblur(blurred, turned).image, deblur(blurred, SHAKE).image, atol=0.01)


def test_photon_noise_is_followed(rng):
    truth = 400 * (picture(rng, 160) / 230) ** 6
    counts = rng.poisson(ndimage.convolve(truth, SHAKE))
    photons, gaussian = (deblur(counts, SHAKE, noise=Noise(kind=kind)) for kind in ("poisson", "gaussian"))
    assert photons.noise.gain == pytest.approx(1, rel=0.2)
    assert rms(photons.image - truth) < 0.97 * rms(gaussian.image - truth)
    bright = truth > np.quantile(truth, 0.9)
    assert np.mean((abs(photons.image - truth) < 1.96 * photons.std)[bright]) > 0.88


@pytest.mark.parametrize("noisy", [False, True])
def test_the_background_of_a_measured_kernel_is_taken_off(rng, noisy):
    exact = np.pad(Blur.of(1.8).weights, 7)
    bead = 100 + (rng.poisson(6e4 * exact) + rng.normal(0, 3, exact.shape) if noisy else 6e4 * exact)
    grid = Frequencies((64, 64))
    np.testing.assert_allclose(Blur.of(bead).transfer(grid), Blur.of(exact).transfer(grid), atol=0.02)


def test_kernels_without_a_background_are_kept_whole():
    radius = np.hypot(*np.indices((21, 21)) - 10)
    for kernel in (np.ones((21, 21)), np.exp(-(radius**2) / 200), (1 + radius**2) ** -1.5, 1.0 * (radius < 10.5)):
        np.testing.assert_allclose(Blur.of(kernel).weights, kernel / kernel.sum())
