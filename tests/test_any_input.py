"""Any input gives every task a sound result or a clear error."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from any_task import SHAPE, TASKS, dates, hard_case, rasters
from helpers import GRID, mat, picture, radar, read, write
from matplotlib import pyplot

import fieldwise as fw
from fieldwise import FieldwiseError, Noise
from fieldwise.core.window import Window
from fieldwise.engine.sample import SIDE, draw_windows
from fieldwise.io.readers.arrays import ArraySource

# The rest take their input as one of these does.
ALIKE = ("auto", "series", "long deblur", "level set", "compact objects", "ridges", "stains")
# The first two take complex numbers, whose forms have tests of their own.
DISTINCT = [task for task in TASKS if task not in ("unwrap", "decompose", *ALIKE)]
# The map of each that is NaN where the image is missing, and its range.
MAPS = {
    "water": ("probability", 0, 1),
    "unwrap": ("std", 0, np.inf),
    "decompose": ("entropy", 0, 1),
    "edges": ("strength", 0, np.inf),
    "ridges": ("strength", 0, np.inf),
    "lighting": ("illumination", 0, np.inf),
    "elastic": ("place", 0, 1),
    "stains": ("amounts", -np.inf, np.inf),
}
FIGURES, POSITIVE = ("zonal", "fibres"), ("lighting", "water")
CASES = 16
# All that a hard case may be refused for.
REFUSALS = "only one class|only missing|one band|seems to be in dB|every band|calibrated level|both a phase"


def assert_same(result, expected, scale=1):
    """But for rounding, which may tip a few pixels."""
    for (name, found), wanted in zip(rasters(result).items(), rasters(expected).values(), strict=True):
        found = found / np.float64(scale if name in ("image", "std", "mean", "std_error") else 1)
        spread = np.nanstd(wanted) if np.isfinite(wanted).any() else 0
        close = np.isclose(found, wanted, rtol=0.01, atol=0.01 * spread, equal_nan=True)
        if name == "direction" and hasattr(expected, "strength"):  # Off a curve, two directions may tie.
            close |= ~rasters(expected)["mask"]
        assert found.shape == wanted.shape and close.mean() > 0.99, name


def assert_measures_sound(task, found, image, missing, measured):
    if task == "fibres":
        assert np.isnan(found["diameter"]) == np.isnan(found["porosity"]) == np.isnan(found["alignment"])
    elif task == "zonal":  # Its first zone holds the whole image.
        assert np.all(found["pixels"][: len(image)] <= np.sum(~missing, axis=(1, 2)) + 1e-6)
        assert np.array_equal(np.isnan(found["mean"]), found["pixels"] == 0) and not np.any(found["std_error"] < 0)
    elif task == "nuclei":
        assert not found["labels"][missing[0]].any()
    else:
        name, least, most = MAPS[task]
        values, used = (
            found[name].reshape(-1, *image.shape[1:]),
            len(image) if task in ("edges", "ridges", "elastic") else 1,
        )
        assert np.isnan(values[0][missing[:used].any(axis=0)]).all() and not np.any((values < least) | (values > most))
        # Ground without power is a radar's fringe, or a part of a slide that was not scanned.
        wanted = measured[:used].all(axis=0) & (abs(image[:used]) < 1e30).all(axis=0)
        assert task in ("water", "stains") or np.isfinite(values[0][wanted]).all()
    if task == "lighting":
        np.testing.assert_allclose(
            (found["image"] * found["illumination"]).ravel()[measured.ravel()], image[measured], 1e-5, 1e-36
        )


def assert_sound(task, result, image, other):
    found, shape = rasters(result), image.shape[-2:]
    both = np.stack([image, other] if task == "change" else [image]).reshape(-1, *shape)
    # 0 and 65535 may or may not lie outside the footprint.
    missing, measured = ~(abs(both) < 9e36), (abs(both) < 9e36) & (both != 0) & (both != 65535)
    if task in ("height", "regularise"):  # The image only guides them.
        missing, measured = np.zeros((1, *shape), bool), np.ones((1, *shape), bool)
    if task in (*MAPS, *FIGURES, "nuclei"):
        assert not any(np.isinf(values).any() for values in found.values())
        assert_measures_sound(task, found, both, missing, measured)
        return
    if "image" in found:
        for values in (found["image"], found["std"]):
            assert not np.isinf(values).any()
            first = values.reshape(-1, *shape)[: len(missing)]
            assert task == "filled series" or np.isnan(first[missing]).all()
        assert np.isfinite(found["image"].reshape(-1, *shape)[: len(missing)][measured]).all()
        assert not np.any(found["std"] < 0)
        return
    known = found["labels"] > 0 if "labels" in found else np.isfinite(found["probability"])
    assert not known[missing.any(axis=0)].any()
    # To change, ground with almost no power is a fringe, and missing.
    assert "objects" in task or task == "change" or known[measured.all(axis=0)].all()
    if task == "change":
        np.testing.assert_array_equal(found["mask"], found["probability"] > 0.5)
        np.testing.assert_array_equal(found["mask"], found["direction"] != 0)
    elif "probability" in found:
        np.testing.assert_allclose(found["probability"].sum(axis=0), np.where(known, 1, np.nan), atol=1e-4)
    else:
        np.testing.assert_array_equal(np.bincount(found["labels"].ravel())[1:], result.table["pixels"])
        np.testing.assert_allclose([polygon.area for polygon in result.polygons], result.table["area"])
        assert all(polygon.is_valid for polygon in result.polygons)
        assert all(np.isfinite(column).all() or name.endswith("_m") for name, column in result.table.items())


@pytest.mark.parametrize("task", TASKS)
def test_hard_images_give_sound_results(task):
    first, refusals = CASES * list(TASKS).index(task), []
    for image, other, options in map(hard_case, range(first, first + CASES)):
        try:
            result = TASKS[task](image, other, **options)
        except FieldwiseError as refusal:
            refusals.append(refusal)
        else:
            assert_sound(task, result, image, other)
    assert len(refusals) <= CASES / 2
    assert all(re.search(REFUSALS, str(refusal)) for refusal in refusals)


def _masked(image, dtype):
    return np.ma.masked_array(np.nan_to_num(image, nan=77).astype(dtype), np.isnan(image))


FORMS = {
    "half precision": lambda image: image.astype("f2"),
    "big-endian, by columns": lambda image: image.astype(">f8", order="F"),
    "backward strides": lambda image: np.flip(np.flip(image).astype("f4", order="C")),
    "masked integers": partial(_masked, dtype=">i2"),
    "chunked": lambda image: da.from_array(image, (13, 30)),
    **{
        f"untagged {fill}": lambda image, fill=fill: np.nan_to_num(image, nan=fill).astype("f4")
        for fill in (-9999, 1e20, -3.4e38)
    },
    "the largest double": lambda image: np.nan_to_num(image, nan=np.finfo(float).max),
}


@pytest.mark.parametrize("task", DISTINCT)
def test_the_same_values_in_any_form_give_the_same_result(task, rng):
    pair = np.ceil(dates("speckle", rng))
    pair[:, :6, 30:] = np.nan
    expected = TASKS[task](*pair)
    for form in FORMS.values():
        assert_same(TASKS[task](*map(form, pair)), expected)


@pytest.mark.parametrize(
    "task", [task for task in DISTINCT if task not in ("filled series", "height", "nuclei", *FIGURES)]
)
def test_rows_and_columns_are_found_by_name(task, rng):
    pair = dates("speckle" if task in POSITIVE else "gaussian", rng, (64, 64))
    found = TASKS[task](*(xr.DataArray(image.T, dims=("x", "y")) for image in pair))
    for name, expected in rasters(TASKS[task](*pair)).items():
        values = getattr(found, name)
        np.testing.assert_array_equal(values.transpose(..., "y", "x") if task != "regularise" else values, expected)


@pytest.mark.parametrize("task", [*DISTINCT, "unwrap", "decompose"])
@pytest.mark.parametrize("law", ["speckle", "amplitude", "gaussian"])
def test_scale_does_not_matter(task, law, rng):
    pair = np.array(dates(law, rng)) + 30 * (law == "gaussian" and task in POSITIVE)
    expected = TASKS[task](*pair)
    for scale, dtype in ((1e-30, "f4"), (1e30, "f4"), (1e20, "f8")):
        assert_same(
            TASKS[task](*(scale * pair).astype(dtype)),
            expected,
            1 if task in ("height", "unwrap", "elastic") else scale,
        )


@pytest.mark.parametrize(
    "task", [task for task in TASKS if task not in ("height", "classes", "regularise", *MAPS, *FIGURES)]
)
@pytest.mark.parametrize("value", [-3.3, 1e20])
def test_a_constant_image_holds_nothing(task, value):
    image = np.full(SHAPE, value)
    image[9:20, 9:20] = np.nan
    found, known = rasters(TASKS[task](image, image)), np.isfinite(image)
    plain = {"image": value, "std": np.nan, "labels": int("objects" not in task and task != "nuclei"), "mask": False}
    for name in found.keys() & plain.keys():
        np.testing.assert_allclose(found[name].reshape(-1, *SHAPE)[0][known], plain[name])
    assert not np.any(found.get("labels", 0) * ~known)


@pytest.mark.parametrize("value", [3.3, 1e20])
def test_a_constant_image_has_no_lines_fibres_or_shade(value):
    image = np.full(SHAPE, value)
    image[9:20, 9:20] = np.nan
    found = {task: rasters(TASKS[task](image, image)) for task in ("edges", "ridges", "lighting", *FIGURES)}
    assert not found["edges"]["mask"].any() and not found["ridges"]["mask"].any()
    assert np.isnan(found["fibres"]["diameter"]) and np.isnan(found["zonal"]["std_error"]).all()
    np.testing.assert_allclose(found["lighting"]["image"], image, rtol=1e-6)
    np.testing.assert_allclose(found["zonal"]["mean"], value)


@pytest.mark.parametrize("task", [task for task in (*MAPS, *FIGURES, "nuclei") if task != "elastic"])
def test_tiles_change_nothing(task, rng):
    image = mat(rng, 150, 8, rng.uniform(0, 180, 12))[0] + 1
    image[60:75, 30:100] = np.nan
    assert_same(TASKS[task](image, image, tile=64), TASKS[task](image, image))


@pytest.mark.parametrize("task", [task for task in TASKS if task not in ("height", "regularise", "water")])
def test_an_image_with_nothing_in_it_is_refused(task):
    with pytest.raises(FieldwiseError, match=r"missing|No pixel"):
        TASKS[task](*np.full((2, *SHAPE), np.nan))


def test_a_customary_fill_value_is_data_among_values_like_it(rng):
    depths = rng.normal(-9999, 300, SHAPE).round()
    depths[3, 3] = -9999
    assert np.isfinite(fw.denoise(depths).image).all()


def unsampled(image):
    """A view of a window that the sample passes over."""
    corners = draw_windows(ArraySource(image))[1].tolist()
    return next(image[t.index] for t in Window.covering(image.shape).tiles(SIDE) if [t.top, t.left] not in corners)


def test_a_fill_value_that_the_sample_misses_is_still_missing(rng):
    image = rng.normal(0, 1, (640, 640)).astype(np.float32)
    unsampled(image)[:] = -9999
    np.testing.assert_array_equal(np.isnan(fw.denoise(image, "fast").image), image == -9999)


@pytest.mark.parametrize("form", [np.asarray, partial(da.from_array, chunks=320)])
def test_a_trench_that_the_sample_misses_keeps_its_depths(rng, form):
    heights = rng.normal(100, 3, (640, 640)).astype(np.int16)
    window = unsampled(heights)
    window[20:40, 20:40], window[50:54, 50:54] = np.arange(-1009, -989), -999
    missing = np.isnan(np.asarray(fw.denoise(form(heights), "fast").image))
    assert heights[missing].tolist() == [-999] * 16


@pytest.mark.parametrize("nodata", [np.nan, -32768])
def test_no_fill_value_is_guessed_beside_the_one_given(rng, tmp_path, nodata):
    image, other = dates("gaussian", rng)
    image[3, 3] = -999
    paths = [write(tmp_path / f"{n}.tif", date) for n, date in enumerate((image, other))]
    assert np.isnan(fw.denoise(image, "fast").image[3, 3])
    for given in (image, paths[0], xr.DataArray(image).chunk(32)):
        assert np.isfinite(fw.denoise(given, "fast", nodata=nodata).image).all()
    assert np.isfinite(fw.denoise_series(paths, method="fast", nodata=nodata).image).all()
    assert np.isfinite(fw.StreamingFilter(nodata=nodata).update(image).image).all()
    assert fw.classify(image, nodata=nodata).labels.all()


def test_calls_from_many_threads_agree(rng):
    pair = dates("speckle", rng)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda task: rasters(TASKS[task](*pair)), np.repeat(list(TASKS), 3)))
    np.testing.assert_equal(results, [serial for task in TASKS for serial in [rasters(TASKS[task](*pair))] * 3])


IMAGE = np.ones((9, 9))
FILE_FORMS = {
    "fast": partial(fw.denoise_file, method="fast"),
    "deblur": partial(fw.deblur_file, kernel=1.0),
    "segment": fw.segment_file,
    "snake": partial(fw.segment_file, snake=True),
    "objects": fw.find_objects_file,
    "clusters": fw.classify_file,
    "change": lambda path, output: fw.detect_change_file(path, path, output),
    "edges": fw.find_edges_file,
    "ridges": fw.find_ridges_file,
    "lighting": fw.correct_lighting_file,
}


@pytest.mark.parametrize("task", FILE_FORMS)
@pytest.mark.parametrize("shape", [(1, 1), SHAPE])
def test_a_result_is_drawn_and_saved_as_its_file_form_writes_it(task, shape, rng, tmp_path):
    image = dates("speckle", rng, shape)[0].astype(np.float32)
    image[30:], image[1:, 40:] = -3.4e38, -9999
    result = TASKS[task](image, image)
    pyplot.close(result.plot())
    result.save(tmp_path / "saved.tif")
    FILE_FORMS[task](write(tmp_path / "in.tif", image), tmp_path / "written.tif")
    np.testing.assert_array_equal(read(tmp_path / "saved.tif"), read(tmp_path / "written.tif"))


@pytest.mark.parametrize("task", FILE_FORMS)
def test_a_file_form_needs_its_output(task, rng):
    with pytest.raises(TypeError, match="PathLike"):
        FILE_FORMS[task](rng.gamma(4, 1, SHAPE), None)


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
        (np.full((9, 9), 1e-200), "rescale"),
        (np.full((9, 9), 1e35), "rescale"),
        (np.full((9, 9), 1e100), "too large"),
        (xr.Dataset(), "choose one variable"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(image, cause):
    with pytest.raises(FieldwiseError, match=cause):
        fw.denoise(image)


HEIGHT = partial(fw.estimate_height, IMAGE, 0.8, IMAGE, height_of_ambiguity=50, incidence=35, spacing=10)
BAD_OPTIONS = [
    (partial(fw.denoise, IMAGE), {"method": "best", "tile": 0, "jobs": 0, "noise": 4, "variable": "x", "nodata": "0"}),
    (partial(fw.deblur, IMAGE, 1), {"kernel_error": 2}),
    (HEIGHT, {"height_of_ambiguity": np.inf, "looks": np.nan, "incidence": 90, "spacing": 1e-4}),
    (partial(fw.segment, IMAGE), {"detail": 0, "min_area": -1}),
    (partial(fw.find_objects, IMAGE), {"criterion": "size", "select": "area", "largest": 2.5}),
    (partial(fw.classify, IMAGE), {"classes": 2.5}),
    (partial(fw.regularise, [IMAGE, IMAGE]), {"strength": -1, "classes": 2}),
    (partial(fw.find_water, IMAGE), {"polarisation": "XX", "units": "watts"}),
    (partial(fw.unwrap, IMAGE), {"wavelength": 5.5}),
    (partial(fw.decompose, np.ones((9, 9, 2, 2))), {"basis": "circular"}),
    (partial(fw.find_ridges, IMAGE), {"polarity": "grey"}),
    (partial(fw.measure_fibres, IMAGE), {"polarity": "grey", "pixel_size": 0}),
    (partial(fw.histology.find_nuclei, np.ones((3, 9, 9))), {"pixel_size": 10, "network": 3}),
    (
        partial(fw.train_network, IMAGE, 1 + np.eye(9)),
        {"minutes": 0, "steps": 2.5, "seed": -1, "teacher": 3, "jobs": 0},
    ),
    (fw.simulate, {"model": "sea", "shape": 9, "looks": 2.5, "correlation": 1, "sigma": np.nan, "rng": -1}),
    (Noise, {"kind": "pink", "sigma": "2", "looks": 0, "correlation": 1j}),
]


@pytest.mark.parametrize(("function", "options"), BAD_OPTIONS)
def test_bad_options_are_refused_by_name(function, options):
    for name, bad in options.items():
        for value in (bad, ["some", "words"] if name != "classes" else "some words"):
            with pytest.raises(FieldwiseError, match=name):
                function(**{name: value})


def test_masked_arrays_come_back_masked(rng):
    noisy = np.ma.masked_greater(radar(rng, 128)[1].astype(np.float32), 0.5)
    result = fw.denoise(noisy).image
    np.testing.assert_array_equal(result.mask, noisy.mask)
    np.testing.assert_array_equal(result.filled(np.nan), fw.denoise(noisy.filled(np.nan)).image)
    assert result.dtype == np.float32


def test_data_arrays_are_read_by_name_and_keep_their_labels(rng):
    bands = np.stack([radar(rng, 96)[1][:80] for _ in range(2)])
    coords = {"band": ["VV", "VH"], "y": np.arange(80.0), "x": np.arange(96.0)}
    image = xr.DataArray(bands, coords, name="scene", attrs={"mission": "S1", "valid_max": 3}).transpose(
        "x", "y", "band"
    )
    result = fw.denoise(image).image
    assert (result.dims, result.name, result.attrs) == (image.dims, "scene", {"mission": "S1"})
    xr.testing.assert_identical(result.coords.to_dataset(), image.coords.to_dataset())
    np.testing.assert_array_equal(result.transpose("band", "y", "x"), fw.denoise(bands).image)


def test_a_data_array_as_stored_is_decoded_and_saves_with_its_grid(rng, tmp_path):
    import rasterio
    import rioxarray

    stored = (100 * (picture(rng, 96) + rng.normal(0, 10, (96, 96)))).astype(np.int16)
    stored[:9] = -1
    path = write(tmp_path / "in.tif", stored, nodata=-1, edit=lambda dataset: setattr(dataset, "scales", [0.01]))
    with rioxarray.open_rasterio(path) as image:
        result = fw.denoise(image)
    result.save(tmp_path / "out.tif")
    assert result.image.rio.crs == GRID["crs"]
    np.testing.assert_allclose(read(tmp_path / "out.tif"), fw.denoise(path).image, rtol=1e-6)
    with rasterio.open(tmp_path / "out.tif") as saved:
        assert (saved.crs, saved.transform) == (GRID["crs"], GRID["transform"])
