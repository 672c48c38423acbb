import numpy as np
import pytest
import rasterio
import xarray as xr
from helpers import GRID, read, rms, write
from scipy import ndimage
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.core.hermitian import unbiased_bases
from fieldwise.tasks.denoising.covariance import _guided_means

NAMES = ["11", "12_real", "12_imag", "13_real", "13_imag", "22", "23_real", "23_imag", "33"]


def two_fields(size, side=96):
    """Of one span and one diagonal: only the phase between two channels differs."""
    truth = np.tile(np.diag([1, 0.6, 0.1][:size]).astype(complex), (side, side, 1, 1))
    truth[..., 0, 1] = np.where(np.arange(side) < side // 2, 0.6j, -0.6j)
    truth[..., 1, 0] = truth[..., 0, 1].conj()
    return truth


def wishart(rng, truth, looks):
    white = rng.standard_normal((*truth.shape[:-1], looks, 2)) @ [1, 1j] / np.sqrt(2 * looks)
    vectors = np.linalg.cholesky(truth) @ white
    return (vectors @ vectors.conj().swapaxes(2, 3)).astype(np.complex64)


def element(matrix, name):
    return getattr(matrix[..., int(name[0]) - 1, int(name[1]) - 1], name[3:] or "real")


@pytest.mark.parametrize("size", [2, 3])
def test_the_bases_are_mutually_unbiased(size):
    overlaps = np.abs(unbiased_bases(size) @ unbiased_bases(size).conj().T) ** 2
    same = np.kron(np.eye(size + 1), np.ones((size, size)))
    np.testing.assert_allclose(overlaps, np.where(same, np.eye(len(same)), 1 / size), atol=1e-12)


def test_the_guided_mean_agrees_with_all_pairs(rng):
    values, guide = rng.random((2, 3, 6, 7), np.float32)
    known = np.float32(rng.random((6, 7)) > 0.2)
    apart, unlike = (
        np.square(each.reshape(-1, 42, 1) - each.reshape(-1, 1, 42)).sum(0) for each in (np.indices((6, 7)), guide)
    )
    weights = np.maximum((1 - (unlike + apart / 8) / 16) ** 16 * (apart <= 9) * np.outer(known, known), np.eye(42))
    means, _ = _guided_means(values, guide, known, 3, 2.0)
    np.testing.assert_allclose(means.reshape(3, -1), values.reshape(3, -1) @ weights / weights.sum(0), rtol=1e-4)


@pytest.mark.parametrize(("size", "looks"), [(2, 1), (3, 4)])
def test_matrices_stay_valid_and_fields_stay_apart(rng, size, looks):
    truth = two_fields(size)
    noisy = wishart(rng, truth, looks)
    noisy[10:20, 10:30], noisy[:, -3:] = np.nan, 0
    noisy[70, 20] += 3000 * np.diag(np.arange(size) == 1)
    result = fw.denoise_covariance(noisy)
    known = np.abs(noisy[..., 0, 0]) > 0
    assert np.array_equal(np.isfinite(result.image).all(axis=(2, 3)), known)
    assert np.linalg.eigvalsh(result.image[known]).min() > -1e-3
    assert result.image[70, 20, 1, 1].real == pytest.approx(3000, rel=0.05)
    assert result.noise.looks == pytest.approx(looks, rel=0.15)
    ground = np.s_[25:60, :90]
    boxcars = [ndimage.uniform_filter(np.nan_to_num(noisy), side, axes=(0, 1)) for side in (5, 7, 9)]
    ours, *theirs = (np.abs(each - truth)[ground] for each in (result.image, *boxcars))
    assert rms(ours) < 0.7 * min(map(rms, theirs))
    assert 0.5 < rms(ours / result.std[ground]) < 1.5


def test_looks_are_found_under_texture_and_after_a_boxcar(rng):
    smoothed = ndimage.uniform_filter(wishart(rng, two_fields(3), 2), 3, axes=(0, 1))
    noise = fw.denoise_covariance(smoothed * rng.lognormal(0, 1, (96, 96, 1, 1))).noise
    assert noise.looks == pytest.approx(18, rel=0.15) and noise.correlation == pytest.approx((2 / 3, 2 / 3), abs=0.07)


def test_textbook_scatterers_have_their_angles():
    sphere, dihedral, dipole = (np.outer(v, v) for v in ([1, 0, 1], [1, 0, -1], [1, 0, 0]))
    cloud = np.array([[3, 0, 1], [0, 2, 0], [1, 0, 3]])
    result = fw.decompose(np.array([[sphere, dihedral, dipole, cloud, 0 * cloud]]), "lexicographic")
    np.testing.assert_allclose(result.alpha[0], [0, 90, 45, 45, np.nan], atol=0.05)
    np.testing.assert_allclose(result.entropy[0], [0, 0, 0, 1.5 * np.log(2) / np.log(3), np.nan], atol=1e-5)
    assert fw.decompose(np.diag([5, 3, 1])[None, None]).anisotropy == pytest.approx(0.5)


@pytest.mark.parametrize("layout", ["bare", "PolSARpro", "SNAP", "GeoTIFF"])
def test_the_command_recognises_a_matrix_folder(tmp_path, rng, layout):
    noisy, folder = wishart(rng, two_fields(3, 64)[:60], 4), tmp_path / "scene.data"
    folder.mkdir()
    (folder / "config.txt").write_text("Nrow\n60\n---------\nNcol\n64\n---------\nPolarCase\nmonostatic\n")
    for name in NAMES:
        if layout == "GeoTIFF":
            write(folder / f"C{name}.tif", element(noisy, name))
            continue
        snap = layout == "SNAP"
        element(noisy, name).astype(">f4" if snap else "<f4").tofile(folder / f"C{name}.{'img' if snap else 'bin'}")
        if layout != "bare":
            header = f"ENVI\nsamples = 64\nlines = 60\nbands = 1\ndata type = 4\nbyte order = {int(snap)}\n"
            (folder / f"C{name}{'' if snap else '.bin'}.hdr").write_text(header)
    (given := tmp_path / "scene.dim").write_text("<Dimap_Document/>")
    clean, parts, picture = (str(tmp_path / name) for name in ("clean.tif", "parts.tif", "pauli.png"))
    for words in (
        ["denoise", str(given if layout == "SNAP" else folder), clean],
        ["decompose", clean, parts, "--pauli", picture],
    ):
        done = CliRunner().invoke(app, words)
        assert done.exit_code == 0, done.exception
    expected = fw.denoise_covariance(noisy).image
    np.testing.assert_allclose(read(clean), [element(expected, name) for name in NAMES], atol=1e-4)
    np.testing.assert_allclose(read(parts)[2], fw.decompose(expected, "lexicographic").alpha, atol=0.01)
    with rasterio.open(clean) as file:
        assert layout != "GeoTIFF" or file.transform == GRID["transform"]
    next(folder.glob("C22.[bit]??")).unlink()
    with pytest.raises(fw.FieldwiseError, match="lacks C22"):
        fw.denoise(folder)


def test_labelled_and_lazy_matrices_come_back_so(tmp_path, rng):
    noisy = wishart(rng, two_fields(2, 64), 4)
    labelled = xr.DataArray(noisy, {"x": 10.0 * np.arange(64), "i": ["VV", "VH"]}, ("y", "x", "i", "j")).chunk(y=32)
    result = fw.denoise_covariance(labelled, basis="lexicographic")
    assert result.image.chunks and result.image.dims == labelled.dims and result.image.x.equals(labelled.x)
    np.testing.assert_allclose(result.image, fw.denoise_covariance(noisy).image, atol=1e-4)
    result.save(tmp_path / "C2.tif", std=tmp_path / "std.tif")
    parts = fw.decompose(result.image)
    parts.save(tmp_path / "parts.tif", pauli=tmp_path / "pauli.png")
    np.testing.assert_allclose(read(tmp_path / "parts.tif")[0], fw.decompose(tmp_path / "C2.tif").entropy, atol=1e-4)
    assert parts.alpha.dims == ("y", "x") and parts.plot().axes[0].get_title() == "Pauli"


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (np.ones((3, 3, 40, 40)), "shape"),
        (np.ones((9, 9, 1, 1)) * [[1, 2], [3, 4]], "not Hermitian"),
        (-np.ones((9, 9, 2, 2)), "dB"),
    ],
)
def test_what_is_no_matrix_is_refused(matrix, words):
    with pytest.raises(fw.InputError, match=words):
        fw.denoise_covariance(matrix)
