"""Classification, clustering and regularising on simulated scenes."""

import numpy as np
import pytest
import xarray as xr
from land_cover import COLS, QUARTERS, RIVER, ROWS, TRAINING, WITH_RIVER, error, mosaic, radar, textures
from scipy import ndimage, special, stats

from fieldwise import FieldwiseError, classify, regularise
from fieldwise.core.errors import InputError
from fieldwise.tasks.classification.bands import Bands
from fieldwise.tasks.classification.densities import DEGREES_OF_FREEDOM, ClassDensities


def test_class_densities_are_mixtures_of_student_distributions(rng):
    points, classes = rng.normal(size=(3, 200)) + np.arange(200) // 50, np.arange(200) // 100
    densities = ClassDensities.fit(points, classes, 2, np.arange(200) // 50)
    parts = zip(densities.clusters.weights, densities.clusters.means, densities.clusters.covariances, strict=True)
    expected = np.array(
        [weight * stats.multivariate_t(*cluster, df=DEGREES_OF_FREEDOM).pdf(points.T) for weight, *cluster in parts]
    )
    assert np.ptp(densities.log_likelihood(points) - np.log(expected.reshape(2, 2, -1).sum(axis=1))) < 1e-9


@pytest.mark.parametrize("units", [np.asarray, np.sqrt, lambda intensity: 10 * np.log10(intensity)])
def test_speckle_is_mapped_with_its_river_and_honest_probabilities(rng, units):
    result = classify(units(radar(rng)), TRAINING * 10)
    assert (result.labels.dtype, result.classes.tolist()) == (np.int32, [10, 20, 30, 40])
    assert error(result, WITH_RIVER * 10) < 0.01
    assert np.mean(result.labels[RIVER] == 10) > 0.97
    np.testing.assert_allclose(result.probability.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(result.classes[result.probability.argmax(axis=0)], result.labels)
    assert 1 - result.probability.max(axis=0).mean() == pytest.approx(error(result, WITH_RIVER * 10), abs=0.01)


def test_one_look_speckle_favours_no_class(rng):
    assert error(classify(radar(rng, QUARTERS, looks=1)[0], TRAINING), QUARTERS) < 0.05


def test_texture_tells_classes_apart_and_the_river_survives(rng):
    result = classify(textures(rng), TRAINING)
    assert result.classifier.weights["texture"] > 0.05
    assert error(result) < 0.08
    assert np.mean(result.labels[RIVER] == 1) > 0.97
    confidence, right = result.probability.max(axis=0), result.labels == WITH_RIVER
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert confidence[~right].mean() < confidence[right].mean() - 0.1
    assert np.median(confidence[RIVER]) > 0.9


@pytest.mark.parametrize("seed", [0, 1])
def test_fragmented_land_keeps_its_small_patches_and_calibrated_probabilities(seed):
    image, truth, training = mosaic(np.random.default_rng(seed))
    result = classify(image, training)
    assert error(result, truth) < 0.3
    assert 1 - result.probability.max(axis=0).mean() == pytest.approx(error(result, truth), abs=0.07)
    assert error(classify(image, result.classifier, tile=100), result.labels) < 0.001


@pytest.mark.parametrize("scene", [radar, textures])
def test_neither_position_nor_tiles_matter(rng, scene):
    classifier = classify(scene(rng), TRAINING).classifier
    other = np.tile(np.roll(scene(rng), 64, axis=-2), 2)
    whole, tiled = classify(other, classifier), classify(other, classifier, tile=100)
    assert error(whole, np.tile(np.roll(WITH_RIVER, 64, axis=0), 2)) < 0.1
    assert error(tiled, whole.labels) < 0.001


def test_a_class_of_two_looks_may_lie_either_side_of_another(rng):
    level = np.where(COLS < 64, np.where(ROWS < 64, -5, 5), np.where(ROWS < 64, 0, 10))
    training = np.where(TRAINING, np.array([0, 1, 2, 1, 3])[QUARTERS], 0)
    assert error(classify(rng.normal(level), training), np.array([0, 1, 2, 1, 3])[QUARTERS]) < 0.005


def test_two_classes_whose_pixels_interleave_need_several_clusters_each(rng):
    truth, lower = 1 + (COLS >= 64), ROWS // 32 % 2
    image = rng.normal(4 * truth + 8 * lower, 0.5)
    assert error(classify(image, truth * (TRAINING > 0)), truth) < 0.005


def correlated_noise(rng, width):
    noise = ndimage.gaussian_filter(rng.normal(size=ROWS.shape), width)
    return noise / noise.std()


def test_the_prior_is_strengthened_against_correlated_noise():
    """Without the factor for the correlation, or the search on held-out patches, the error is over 1%."""
    image = 2.5 * QUARTERS + correlated_noise(np.random.default_rng(2), 1)
    assert error(classify(image, TRAINING), QUARTERS) < 0.005


def test_a_small_class_that_pixels_alone_would_lose_brings_in_texture():
    rng = np.random.default_rng(0)
    white = [correlated_noise(rng, 0) + level for level in (-9, 9, 0)]
    image = np.choose(QUARTERS - 1, [*white, correlated_noise(rng, 0.8)])
    training = np.where((TRAINING == 4) & ((ROWS % 64 > 12) | (COLS > 79)), 0, TRAINING)
    assert error(classify(image, training), QUARTERS) < 0.03


def test_a_few_wild_pixels_do_not_move_a_class(rng):
    points = np.append(rng.normal(size=950), np.full(50, 40.0))[None]
    assert abs(ClassDensities.fit(points, np.zeros(1000, int), 1, np.zeros(1000, int)).clusters.means.item()) < 0.15


def test_logs_are_taken_of_speckle_and_not_of_additive_noise(rng):
    sample = np.stack([radar(rng)[0], rng.normal(20 * QUARTERS)])[:, None]
    assert (Bands.fit(sample).log_offsets > 0).tolist() == [True, False]


def test_many_redundant_bands_and_a_class_of_one_pixel(rng):
    truth = QUARTERS[40:88, 40:88]
    cube = rng.normal(size=(150, 4))[:, truth - 1] + rng.normal(size=(150, *truth.shape))
    training = np.zeros_like(truth)
    training[4:8, 4:8], training[4:8, 40:44], training[40:42, 4], training[40, 40] = 1, 2, 3, 4
    assert error(classify(np.concatenate([cube, 2 * cube[1:], 0 * cube[:1]]), training), truth) < 0.01


def test_another_sensor_makes_up_for_what_the_image_cannot_see_and_may_have_gaps(rng):
    image, other = rng.normal(3.0 * (ROWS >= 64)), rng.normal(3.0 * (COLS >= 64))
    other[100:, 30:50] = np.nan
    result = classify(image, TRAINING, sources=[other, rng.normal(size=ROWS.shape)])
    assert error(result, QUARTERS) < 0.01
    assert result.classifier.weights["pixels of source 1"] > 0.5


def test_a_prior_map_with_its_own_legend_counts_as_far_as_it_agrees(rng):
    image = rng.normal(3.0 * (ROWS >= 64))
    assert error(classify(image, TRAINING, prior=np.where(COLS < 64, 0, 70)), QUARTERS) < 0.01
    assert error(classify(radar(rng), TRAINING, prior=rng.integers(5, size=ROWS.shape))) < 0.01
    with pytest.raises(InputError, match="measurements"):
        classify(image, TRAINING, prior=image)


@pytest.mark.parametrize("scene", [radar, textures])
def test_missing_pixels_stay_missing_and_leave_the_rest_alone(rng, scene):
    image = scene(rng).reshape(-1, 128, 128)
    image[0, 10:13], image[-1, 100, 50] = np.nan, np.inf
    image.flags.writeable = False
    result, missing = classify(image, TRAINING), ~np.isfinite(image).all(axis=0)
    np.testing.assert_array_equal(result.labels == 0, missing)
    np.testing.assert_array_equal(np.isnan(result.probability).any(axis=0), missing)
    assert error(result, WITH_RIVER * ~missing) < 0.08


@pytest.mark.parametrize("fill", [-5000, 65535, -3e35])
def test_an_untagged_fill_value_does_not_spoil_the_rest(rng, fill):
    image = np.where((COLS > 24) & (COLS < 56), np.float64(fill), np.log(radar(rng)) / 100)
    assert np.mean((classify(image, TRAINING).labels != WITH_RIVER)[:, 64:]) < 0.02


def test_a_lone_pixel_is_one_cluster():
    assert classify(np.array([[np.nan, 1.0]])).labels.tolist() == [[0, 1]]


def test_a_radar_border_of_zeros_is_missing(rng):
    image = radar(rng)
    image[..., :5] = 0
    np.testing.assert_array_equal(classify(image, TRAINING).labels == 0, COLS < 5)


def test_masked_and_chunked_arrays_come_back_as_they_went_in(rng):
    image = radar(rng)
    plain = classify(image, TRAINING)
    lazy = classify(xr.DataArray(image, dims=("band", "y", "x")).chunk(50), TRAINING)
    assert lazy.labels.chunks
    assert lazy.probability.dims == ("class", "y", "x")
    np.testing.assert_array_equal(lazy.labels, plain.labels)
    masked = classify(np.ma.array(image[0], mask=ROWS > 120), np.ma.masked_equal(TRAINING, 0))
    np.testing.assert_array_equal(masked.labels.mask, ROWS > 120)


def test_clustering_finds_the_number_of_classes_or_takes_it(rng):
    image = radar(rng)
    assert error(classify(image)) < 0.02
    assert classify(image, classes=2).classes.tolist() == [1, 2]
    assert classify(radar(rng, np.ones_like(ROWS))).classes.tolist() == [1]


@pytest.mark.parametrize(
    ("training", "options", "message"),
    [
        (0 * TRAINING, {}, "marks no pixel"),
        (TRAINING > 0, {}, "only one class"),
        (TRAINING[1:], {}, "size"),
        (TRAINING - 1, {}, "the class -1"),
        (TRAINING / 2, {}, "the class 0.5"),
        (128 * ROWS + COLS, {}, "over 255 classes"),
        (np.stack([TRAINING] * 3), {}, "3 bands"),
        (TRAINING, {"classes": 3}, "leave one of them out"),
        (None, {"classes": 0}, "whole number"),
        (None, {"prior": QUARTERS}, "give training too"),
        (TRAINING, {"sources": QUARTERS}, "a list"),
    ],
)
def test_refusals(rng, training, options, message):
    with pytest.raises(InputError, match=message):
        classify(radar(rng), training, **options)


def test_regularising_clears_noise_and_keeps_the_edges_of_the_image(rng):
    probability = special.softmax(rng.normal(1.5 * (np.arange(1, 5)[:, None, None] == WITH_RIVER)), axis=0)
    plain = regularise(probability, classes=[5, 6, 7, 8])
    guided = regularise((255 * probability).astype(np.uint8), rng.normal(WITH_RIVER, 0.05))
    assert error(guided) < error(plain, WITH_RIVER + 4) < np.mean(probability.argmax(axis=0) + 1 != WITH_RIVER) / 10
    np.testing.assert_array_equal(regularise(probability, strength=0).labels, probability.argmax(axis=0) + 1)
    with pytest.raises(InputError, match="moveaxis"):
        regularise(np.moveaxis(probability, 0, 1))


@pytest.mark.parametrize("width", [0, 4])
def test_regularised_probabilities_are_honest_whether_or_not_neighbours_err_together(rng, width):
    noise = ndimage.gaussian_filter(rng.normal(size=(4, 128, 128)), (0, width, width))
    scores = 1.5 * (np.arange(1, 5)[:, None, None] == QUARTERS) + noise / noise.std()
    result = regularise(special.softmax(1.5 * scores, axis=0))
    assert 1 - result.probability.max(axis=0).mean() == pytest.approx(error(result, QUARTERS), abs=0.1)


def test_regularising_overrules_a_certain_speck_and_leaves_missing_pixels():
    probability = np.stack([COLS < 64, COLS >= 64]).astype(float)
    probability[:, 5, 5], probability[:, 9, 9], probability[0, 20, 20] = (0, 1), 0, np.nan
    assert regularise(probability).labels[[5, 9, 20], [5, 9, 20]].tolist() == [1, 0, 0]


def test_ground_unlike_every_class_is_doubtful_and_amplitude_for_intensity_is_refused(rng):
    image = np.repeat([0.03, 0.1, 3], 64) * rng.gamma(4, 1 / 4, (128, 192))
    training = np.zeros(image.shape, int)
    training[10:30, 10:30], training[80:100, 90:110] = 1, 2
    sure = classify(image, training).probability.max(axis=0)
    assert sure[:, 135:].mean() < 0.8 and sure[:, :56].mean() > 0.95
    classifier = classify(image[:, :128], training[:, :128]).classifier
    with pytest.raises(FieldwiseError, match="units"):
        classify(np.sqrt(image[:, :128]), classifier)
