import numpy as np
import pytest
import shapely
from scipy import stats

from fieldwise import FieldwiseError, snake
from fieldwise.tasks.segmentation.step_densities import joined_steps

SHAPE = (200, 240)
ROWS, COLS = np.indices(SHAPE) + 0.5
ANGLE = np.arctan2(ROWS - 90, COLS - 130)
BLOB = np.hypot(ROWS - 90, COLS - 130) < 55 + 12 * np.cos(3 * ANGLE)


def draw(rng, law, truth):
    if law == "gamma":
        return (1 + 2 * truth) * rng.gamma(2, 1, SHAPE)
    if law == "poisson":
        return rng.poisson(4 + 3 * truth)
    if law == "bimodal":
        return np.where(truth, 0.95 * rng.choice([-1, 1], SHAPE), 0) + np.where(truth, 0.31, 1) * rng.normal(size=SHAPE)
    return 1.3 * truth + rng.normal(size=SHAPE)


def error(result, truth):
    return np.mean((result.labels == 2) != truth)


@pytest.mark.parametrize("law", ["gaussian", "gamma", "poisson", "bimodal"])
def test_steps_follow_any_distribution(rng, law):
    result = snake(draw(rng, law, BLOB))
    assert error(result, BLOB) < 0.006
    assert 10 < len(result.polygons[1].exterior.coords) < 40


@pytest.mark.parametrize("contour", ["polygon", "level-set"])
@pytest.mark.parametrize("law", ["gaussian", "gamma", "poisson"])
def test_parametric_distributions(rng, law, contour):
    assert error(snake(draw(rng, law, BLOB), law=law, contour=contour), BLOB) < 0.01


def test_description_length_is_the_likelihood_plus_the_model(rng):
    counts = draw(rng, "poisson", BLOB)
    result = snake(counts, law="poisson")
    pixels = -stats.poisson.logpmf(counts, result.table["mean_1"][result.labels - 1]).sum()
    sides = np.abs(np.diff(result.polygons[1].exterior.coords, axis=0))
    polygon = (
        np.log(counts.size) + 2 * np.log(len(sides)) + len(sides) * np.log((2 * np.e) ** 2 * sides.mean(axis=0).prod())
    )
    assert result.description_length == pytest.approx(pixels + polygon + np.log(result.table["pixels"]).sum() / 2)


def test_steps_join_where_the_distributions_do_not_change():
    counts = np.array([[900] * 6 + [100] * 6, [100] * 6 + [900] * 6], float)
    assert joined_steps(counts, 1).tolist() == [0, 6]
    assert joined_steps(np.full((2, 12), 500.0), 1).tolist() == [0]


def test_a_start_chooses_among_objects(rng):
    small, large = np.hypot(ROWS - 50, COLS - 50) < 25, np.hypot(ROWS - 130, COLS - 170) < 50
    image = draw(rng, "gaussian", small | large)
    assert error(snake(image), large) < 0.006
    assert error(snake(image, start=[(35, 35), (60, 35), (60, 60), (35, 60)]), small) < 0.006


def test_a_wide_start_shrinks_to_the_object(rng):
    assert error(snake(draw(rng, "gaussian", BLOB), start=shapely.box(-5, 10, 230, 190)), BLOB) < 0.01


def test_level_set_finds_pieces_and_holes(rng):
    distance = np.hypot(ROWS - 110, COLS - 150)
    truth = ((distance < 60) & (distance > 25)) | (np.hypot(ROWS - 45, COLS - 45) < 25)
    result = snake(draw(rng, "gaussian", truth), contour="level-set")
    assert error(result, truth) < 0.012
    assert sorted(len(part.interiors) for part in result.polygons[1].geoms if part.area > 50) == [0, 1]


def test_a_dark_object_on_the_edge_in_one_band_of_several(rng):
    truth = np.hypot(ROWS - 20, COLS - 60) < 55
    assert error(snake(np.stack([rng.normal(size=SHAPE), -draw(rng, "gaussian", truth)])), truth) < 0.006


def test_noise_alone_has_no_object(rng):
    assert snake(rng.normal(size=SHAPE)).labels.max() == 1


@pytest.mark.parametrize(
    "options", [{"law": "normal"}, {"contour": "spline"}, {"start": [(0, 0)]}, {"start": shapely.box(900, 0, 999, 9)}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(FieldwiseError, match=next(iter(options))):
        snake(np.ones((40, 40)), **options)


@pytest.mark.parametrize("seed", range(3))
def test_a_level_set_starts_from_every_piece(seed):
    row, col = np.indices((128, 128)) - 64
    pieces = (np.hypot(row + 28, col + 28) < 19) | (abs(np.hypot(row - 24, col - 24) - 20) < 9)
    labels = snake(np.random.default_rng(seed).gamma(2, 1 + 2.0 * pieces), contour="level-set").labels
    assert np.mean((labels == 2) != pieces) < 0.04
