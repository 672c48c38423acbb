"""Any array gives a sound result or a clear error."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from helpers import GRID, picture, radar, read, write
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldwise import FieldwiseError, Noise, denoise

LAWS = {
    "gaussian": lambda rng, shape: rng.normal(50, 10, shape),
    "speckle": lambda rng, shape: rng.gamma(1, 20, shape),
    "counts": lambda rng, shape: rng.poisson(0.7, shape).astype(float),
    "db": lambda rng, shape: 10 * np.log10(rng.gamma(4, 0.01, shape)),
    "ramp": lambda rng, shape: np.indices(shape).sum(axis=0).astype(float),
    "spikes": lambda rng, shape: 100.0 * (rng.random(shape) < 0.01),
    "floor": lambda rng, shape: np.maximum(rng.gamma(4, 5, shape) - 20, 0),
}
GIVEN = [
    None,
    None,
    None,
    Noise(looks=2),
    Noise(sigma=3),
    Noise(kind="poisson"),
    Noise(kind="speckle"),
    Noise(units="db"),
]


@settings(max_examples=250)
@given(
    st.sampled_from([(), (), (1,), (3,)]),
    st.tuples(st.integers(1, 90), st.integers(1, 90)),
    st.sampled_from(sorted(LAWS)),
    st.sampled_from(["u1", ">i2", "i8", "f2", "f4", ">f8", "c8"]),
    st.sampled_from([0, 0, 0.05, 0.6, 0.97]),
    st.sampled_from(GIVEN),
    st.sampled_from([None, 17]),
)
def test_valid_pixels_come_back_finite_and_no_others(bands, shape, law, dtype, missing, noise, tile):
    rng = np.random.default_rng(shape)
    image = LAWS[law](rng, bands + shape)
    image = (abs(image) if dtype == "u1" else image).astype(dtype)[..., ::-1]
    mask = rng.random(image.shape) < missing
    mask.flat[0], image.flat[0] = False, 3
    if image.dtype.kind == "f":
        image[mask] = rng.choice([np.nan, np.inf, -np.inf], mask.sum())
    else:
        image = np.ma.masked_array(image, mask)
    image.flags.writeable = False
    result = denoise(image, "fast", noise=noise, tile=tile)
    border = np.asarray(image == 0) & (result.noise.kind == "speckle")
    for values in (result.image, result.std):
        assert values.shape == image.shape
        np.testing.assert_array_equal(np.isfinite(np.asarray(values))[~border], ~mask[~border])
    assert not np.any(np.asarray(result.std) < 0)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scale_does_not_matter(rng, scale):
    for noisy in (radar(rng, 128)[1], picture(rng, 128) + rng.normal(0, 10, (128, 128))):
        np.testing.assert_allclose(denoise(scale * noisy).image / scale, denoise(noisy).image, rtol=5e-3)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros(10), "shape"),
        (np.zeros((2, 2, 20, 20)), "shape"),
        (np.zeros((0, 10)), "empty"),
        (np.zeros((50, 60, 3)), "bands last"),
        (np.array([["a"]]), "not numbers"),
        (None, "not numbers"),
        ([np.zeros((9, 9)), np.zeros((9, 8))], "differ in size"),
        (np.full((700, 3000), np.nan), "Every pixel is missing"),
        (np.broadcast_to(0, (200_000, 200_000)), "past the limit"),
        (xr.Dataset(), "choose one variable"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(image, cause):
    with pytest.raises(FieldwiseError, match=cause):
        denoise(image)


@pytest.mark.parametrize("options", [{"method": "best"}, {"tile": 0}, {"jobs": 0}, {"noise": 4}, {"variable": "x"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        denoise(np.ones((9, 9)), **options)


def test_calls_from_many_threads_agree(rng):
    noisy = radar(rng, 128)[1]
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(denoise, [noisy] * 6):
            np.testing.assert_array_equal(result.image, denoise(noisy).image)


def test_masked_arrays_come_back_masked(rng):
    noisy = np.ma.masked_greater(radar(rng, 128)[1].astype(np.float32), 0.5)
    result = denoise(noisy).image
    np.testing.assert_array_equal(result.mask, noisy.mask)
    np.testing.assert_array_equal(result.filled(np.nan), denoise(noisy.filled(np.nan)).image)
    assert result.dtype == np.float32


def test_data_arrays_are_read_by_name_and_keep_their_labels(rng):
    bands = np.stack([radar(rng, 96)[1][:80] for _ in range(2)])
    coords = {"band": ["VV", "VH"], "y": np.arange(80.0), "x": np.arange(96.0)}
    image = xr.DataArray(bands, coords, name="scene", attrs={"mission": "S1", "valid_max": 3}).transpose(
        "x", "y", "band"
    )
    result = denoise(image).image
    assert (result.dims, result.name, result.attrs) == (image.dims, "scene", {"mission": "S1"})
    xr.testing.assert_identical(result.coords.to_dataset(), image.coords.to_dataset())
    np.testing.assert_array_equal(result.transpose("band", "y", "x"), denoise(bands).image)


def test_a_data_array_as_stored_is_decoded_and_saves_with_its_grid(rng, tmp_path):
    import rasterio
    import rioxarray

    stored = (100 * (picture(rng, 96) + rng.normal(0, 10, (96, 96)))).astype(np.int16)
    stored[:9] = -1
    path = write(tmp_path / "in.tif", stored, nodata=-1, edit=lambda dataset: setattr(dataset, "scales", [0.01]))
    with rioxarray.open_rasterio(path) as image:
        result = denoise(image)
    result.save(tmp_path / "out.tif")
    assert result.image.rio.crs == GRID["crs"]
    np.testing.assert_allclose(read(tmp_path / "out.tif"), denoise(path).image, rtol=1e-6)
    with rasterio.open(tmp_path / "out.tif") as saved:
        assert (saved.crs, saved.transform) == (GRID["crs"], GRID["transform"])
