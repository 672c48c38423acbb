import numpy as np
import pytest
import rasterio
import xarray as xr
from helpers import read, rms, write
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import ndimage, optimize, sparse
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.models import phase as phases
from fieldwise.tasks.insar import flow, membrane


def motion(rng, side=128):
    bowl = side / 5 * np.exp(-np.sum(np.square(np.indices((side, side)) / side - 0.6), axis=0) * 12)
    return bowl + 15 * ndimage.gaussian_filter(rng.standard_normal((side, side)), 5)


def error(image, truth):
    return image - truth - 2 * np.pi * np.round(np.nanmedian(image - truth) / (2 * np.pi))


def differences(rows, cols):
    down, across = (sparse.csr_array(np.diff(np.eye(n), axis=0)) for n in (rows, cols))
    return sparse.vstack([sparse.kron(down, sparse.eye(cols)), sparse.kron(sparse.eye(rows), across)]).tocsr()


@pytest.mark.parametrize("shape", [(9, 12), (2, 7), (1, 5)])
def test_the_flow_is_as_cheap_as_a_linear_programme_finds(rng, shape):
    phase, matrix = rng.uniform(-np.pi, np.pi, shape).astype(np.float32), differences(*shape)
    slopes, weights = (tuple(rng.uniform(0.1, 2, np.diff(phase, axis=axis).shape) for axis in (0, 1)) for _ in range(2))
    slope, weight = (np.concatenate([each.ravel() for each in pair]) for pair in (slopes, weights))
    misfit, count = matrix @ phase.ravel() - slope, len(slope)
    # Each step's cost lies above the chords of its parabola.
    costs = {k: weight * (misfit + 2 * np.pi * k) ** 2 for k in range(-4, 5)}
    chords = [(costs[k + 1] - costs[k], costs[k], k) for k in range(-4, 4)]
    best = optimize.linprog(
        np.r_[np.zeros(phase.size), np.ones(count)],
        sparse.vstack([sparse.hstack([matrix * rise[:, None], -sparse.eye(count)]) for rise, _, _ in chords]),
        np.concatenate([k * rise - cost for rise, cost, k in chords]),
        bounds=(None, None),
    )
    found = flow.integrate(phase, slopes, weights)
    np.testing.assert_allclose(phases.wrap(found - phase), 0, atol=1e-4)
    assert weight @ (matrix @ found.ravel() - slope) ** 2 == pytest.approx(best.fun, rel=1e-4)


def test_the_membrane_solves_laplaces_equation(rng):
    values, known = motion(rng, 60)[:, :47], ndimage.gaussian_filter(rng.standard_normal((60, 47)), 4) > 0.05
    laplacian, gap = (differences(60, 47).T @ differences(60, 47)).tocsr(), ~known.ravel()
    exact = sparse.linalg.spsolve(laplacian[gap][:, gap], -laplacian[gap][:, ~gap] @ values[known])
    np.testing.assert_allclose(membrane.fill(values, known)[~known], exact, atol=0.05)


@pytest.mark.parametrize(("coherence", "looks", "most"), [(0.5, 1, 0.35), (0.7, 4, 0.15)])
def test_motion_is_recovered_within_its_error_bars(rng, coherence, looks, most):
    truth = motion(rng)
    result = fw.unwrap(phases.simulate(truth, coherence, looks, rng=rng))
    assert rms(error(result.image, truth)) < most and np.mean(result.components == 1) > 0.97
    assert 0.7 < rms(error(result.image, truth) / result.std) < 1.3


def test_steep_clean_fringes_are_kept(rng):
    truth = 2.5 * motion(rng, 64) + 0.3 * np.arange(64)
    assert np.abs(error(fw.unwrap(phases.wrap(truth)).image, truth)).max() < 0.5


def test_noise_is_not_trusted_and_invents_nothing_between_tiles(rng):
    truth, (rows, cols) = motion(rng, 256), np.indices((256, 256))
    island = np.hypot(rows - 60, cols - 50) < 20
    wave = phases.simulate(truth, np.where((cols > 130) | island, 0.8, 0), 4, rng=rng)
    wave[200:203, 180:] = 0
    whole, tiled = (fw.unwrap(wave, tile=tile) for tile in (None, 64))
    sea = (cols < 115) & ~ndimage.binary_dilation(island, iterations=20)
    for result in (whole, tiled):
        assert not result.components[sea].any() and result.components[60, 50] == 2 and result.std[60, 50] > np.pi
        assert np.array_equal(np.isnan(result.image), wave == 0)
        assert np.nanmax(np.abs(result.image[sea])) < np.nanmax(np.abs(result.image[~sea]))
        assert max(np.abs(np.diff(result.image, axis=k, append=0))[:-1, :-1][sea[:-1, :-1]].max() for k in (0, 1)) < 0.5
    assert np.nanmax(np.abs(tiled.image - whole.image)[:, 135:]) < 0.1
    height = fw.estimate_height(wave, 0.4, height_of_ambiguity=2 * np.pi, tile=96).image
    assert np.nanmax(np.abs(height[sea])) < np.nanmax(np.abs(height[~sea])) + 1
    assert np.abs(np.diff(height[:, :100], axis=0))[sea[1:, :100]].max() < 1


def test_zeros_that_a_processor_masked_are_missing(rng):
    phase = phases.wrap(motion(rng, 64))
    phase[20:40, :25] = 0
    assert np.array_equal(np.isnan(fw.unwrap(phase).image), phase == 0)


@settings(max_examples=25)
@given(
    arrays.arrays(
        np.complex64,
        st.tuples(st.integers(1, 20), st.integers(1, 20)),
        elements=st.sampled_from([0, 1, 1j, -(2.0**33), 2.0**-33 * 1j, np.nan]),
    )
)
def test_any_input_gives_a_phase_where_it_has_data(wave):
    if (known := np.isfinite(wave) & (wave != 0)).any():
        result = fw.unwrap(wave)
        assert np.array_equal(np.isfinite(result.image), known) and np.array_equal(result.std > 0, known)


def test_files_lazy_arrays_and_the_command_agree_on_millimetres(tmp_path, rng):
    wave = phases.simulate(motion(rng, 64), 0.8, 4, rng=rng).astype(np.complex64)
    paths = [tmp_path / f"{name}.tif" for name in ("mm", "std", "parts", "saved")]
    options = ["--wavelength", 0.056, "--std", paths[1], "--components", paths[2]]
    done = CliRunner().invoke(app, list(map(str, ["unwrap", write(tmp_path / "wave.tif", wave), paths[0], *options])))
    assert done.exit_code == 0, done.exception
    lazy = fw.unwrap(xr.DataArray(wave, dims=("y", "x")).chunk(32), wavelength=0.056)
    np.testing.assert_allclose(read(paths[0]), -lazy.image * 28 / (2 * np.pi), atol=0.01)
    np.testing.assert_allclose(read(paths[1]), lazy.displacement_std, rtol=0.01)
    np.testing.assert_array_equal(read(paths[2]), lazy.components)
    lazy.save(paths[3], components=tmp_path / "saved parts.tif")
    with rasterio.open(paths[3]) as saved:
        assert saved.units == ("mm",) and np.allclose(saved.read(1), read(paths[0]), atol=0.01)
    assert lazy.image.chunks and lazy.plot().axes[1].get_title() == "Unwrapped"
    with pytest.raises(fw.InputError, match="in metres"):
        fw.unwrap(wave, wavelength=5.6)
