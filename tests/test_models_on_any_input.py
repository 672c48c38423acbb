"""Whatever they are given, the public models and solvers give a right answer or one of our errors."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from scipy import ndimage

import fieldwise as fw
from fieldwise.core.errors import InputError
from fieldwise.inverse import solve_linear, solve_nonlinear
from fieldwise.tasks.fields.doubly_stochastic import FieldParameters

RNG = np.random.default_rng(0)
# Whole numbers that every dtype holds, so that all of them must give one answer.
IMAGE = np.round(50 + 20 * ndimage.gaussian_filter(RNG.normal(size=(24, 16)), 1) + RNG.normal(0, 3, (24, 16)))
TIMES = np.linspace(0, 1, IMAGE.size)
WEIGHTS = {(0, 1): 0.2, (1, 0): 0.1}


def restored(result, unit):
    return np.array([result.image, result.std], float) / unit


def filtered(method):
    def run(image, unit):
        model = fw.AutoregressiveField((0.8, 0.7), 2, variance=(50 * unit) ** 2)
        return restored(getattr(model, method)(image, (3 * unit) ** 2), unit)

    return run


def tracked(method):
    def run(image, unit):
        model = fw.DoublyStochasticField(interval=16, variance=(6 * unit) ** 2, variance_spread=1, mean_spread=unit)
        parameters = model.track(image, (3 * unit) ** 2, method)
        return restored(model.smooth(image, (3 * unit) ** 2, parameters=parameters), unit)

    return run


def neighbours(fit):
    def run(image, unit):
        model = fit(image)
        return [*model.weights.values(), model.innovation_variance / unit**2]

    return run


def identified(image, unit):
    found = fw.AutoregressiveField.fit(image, 1, "yule-walker")
    return [*found.model.rho, found.noise_variance / unit**2]


def frames(image, unit):
    return fw.FrameToFrameField.fit(image.reshape(-1, 1)).covariance(1) / unit**2


def density(fit):
    return lambda image, unit: fit(image).score(image) + image.shape[1] * np.log(unit)


def pyramid(image, unit):
    model = fw.StochasticPyramid.fit(image, levels=1, components=1)
    return [model.score(image) + image.size * np.log(unit), model.sample((8, 8), rng=0).std() / unit]


def texture(image, unit):
    maps = fw.gibbs_texture(image, order=1, window=24)
    return maps[:2, ~np.isnan(maps[0])]


def linear(image, unit):
    found = solve_linear(np.vander(TIMES[: image.size], 3), image.ravel())
    return np.array([found.parameters, found.scale * np.ones(3)]) / unit


def nonlinear(image, unit):
    found = solve_nonlinear(lambda x: x[0] * np.exp(x[1] * TIMES[: image.size]), image.ravel(), [unit, 1])
    return found.parameters / (unit, 1)


# From an image in some unit, to numbers that do not depend on the unit.
MEASURES = {
    **{method: filtered(method) for method in ("smooth", "filter", "wiener", "cascade")},
    **{method: tracked(method) for method in ("window", "gradient")},
    "causal": neighbours(fw.CausalField.fit),
    "simultaneous": neighbours(fw.SimultaneousField.fit),
    "gauss-markov": neighbours(fw.GaussMarkovField.fit),
    "gibbs": neighbours(lambda image: fw.fit_gibbs(image, fw.GaussMarkovField, method="coding").model),
    "mixture": density(lambda image: fw.GaussianMixture.fit(image, 2)),
    "kernel": density(fw.KernelDensity.fit),
    **{run.__name__: run for run in (identified, frames, pyramid, texture, linear, nonlinear)},
}
each_measure = pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)


def spoiled(value, where=np.s_[3, 3]):
    image = IMAGE.copy()
    image[where] = value
    return image


def outcome(measure, image):
    """Finite numbers, or None for a refusal."""
    image.flags.writeable = False
    with suppress(InputError):
        numbers = measure(image, 1.0)
        assert np.isfinite(numbers).all()
        return numbers
    return None


HARD = [
    *(IMAGE[:rows, :cols] for rows, cols in ((0, 4), (1, 1), (1, 16), (24, 1), (2, 2), (3, 5))),
    np.zeros_like(IMAGE),
    np.full_like(IMAGE, 0.1),
    np.minimum(IMAGE, 42),
    np.indices(IMAGE.shape).sum(axis=0) % 2,
    IMAGE[:, :1] * np.ones(16),
    IMAGE * np.nan,
    spoiled(np.nan, np.s_[::2]),
    np.where(np.eye(24, 16) * (np.arange(16) < 2), IMAGE, np.nan),
    spoiled(-3.4e38).astype(np.float32),
    spoiled(-1.7e308),
    IMAGE * 1e-300,
    IMAGE * 1e160,
    IMAGE.astype(str),
]


@each_measure
def test_storage_and_units_change_nothing(measure):
    expected = measure(IMAGE, 1.0)
    stored = [IMAGE.astype(dtype) for dtype in ("u1", ">i4", "f2", ">f8", np.longdouble)]
    stored += [np.asfortranarray(IMAGE), IMAGE[::-1].repeat(2, axis=1)[::-1, ::2]]
    cases = [*((image, 1.0) for image in stored), *((IMAGE * unit, unit) for unit in (1e-45, 1e45))]
    for image, unit in cases:
        image.flags.writeable = False
        np.testing.assert_allclose(measure(image, unit), expected, rtol=1e-3, atol=1e-4)


@each_measure
def test_masks_and_infinities_are_missing_pixels(measure):
    expected = outcome(measure, spoiled(np.nan))
    for image in (spoiled(np.inf), spoiled(-np.inf), np.ma.masked_less(spoiled(-9999), 0)):
        np.testing.assert_equal(outcome(measure, image), expected)


@each_measure
def test_hard_images_give_finite_numbers_or_a_refusal(measure):
    for image in HARD:
        outcome(measure, image)


@pytest.mark.parametrize("kind", [fw.PottsField, fw.SecondOrderField, fw.AutoBinomialField])
def test_hard_images_give_a_discrete_field_that_samples_or_a_refusal(kind):
    def measure(image, _):
        (fit,) = fw.choose_gibbs(image, kind, 1)
        return [*fit.parameters.values(), *fit.std.values(), fit.model.sample((1, 1), sweeps=1, rng=0).item()]

    assert sum(outcome(measure, image) is not None for image in HARD) >= 2


def test_threads_give_what_one_does():
    shared = [fw.AutoregressiveField((0.6, 0.5), 3), fw.GaussMarkovField(WEIGHTS), fw.PottsField(3, 0.5)]
    jobs = [lambda measure=measure: measure(IMAGE, 1.0) for measure in MEASURES.values()]
    jobs += [lambda model=model: model.sample((20, 20), rng=0) for model in shared]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda job: job(), [job for job in jobs for _ in range(3)]))
    for n, job in enumerate(jobs):
        np.testing.assert_allclose(results[3 * n : 3 * n + 3], [job()] * 3, rtol=1e-6)


POINTS = IMAGE[:, :2]
MIXTURE = fw.GaussianMixture([1], [[0, 0]], [np.eye(2)])
# Each is given every one of the wrong values.
OPTIONS = [
    lambda wrong: fw.AutoregressiveField(0.5, wrong),
    lambda wrong: fw.AutoregressiveField(0.5).smooth(TIMES, wrong),
    lambda wrong: fw.AutoregressiveField(0.5).covariance(wrong),
    lambda wrong: fw.DoublyStochasticField(interval=wrong),
    lambda wrong: fw.DoublyStochasticField(mean_spread=wrong),
    lambda wrong: fw.DoublyStochasticField().smooth(IMAGE, 1, parameters=wrong),
    lambda wrong: fw.DoublyStochasticField().sample((2, 2), parameters=FieldParameters(0, wrong, 0)),
    lambda wrong: fw.CausalField(wrong),
    lambda wrong: fw.CausalField({(0, 1): wrong}),
    lambda wrong: fw.CausalField.fit(IMAGE, wrong),
    lambda wrong: fw.GaussMarkovField(WEIGHTS).covariance(wrong, 0),
    lambda wrong: fw.GaussMarkovField(WEIGHTS).spectrum((wrong, 2)),
    lambda wrong: fw.FrameToFrameField([[0.5]], [[1]]).covariance(wrong),
    lambda wrong: fw.PottsField(2, wrong),
    lambda wrong: fw.SecondOrderField(2, pairs=wrong),
    lambda wrong: fw.AutoBinomialField(3, {(0, 1): wrong}),
    lambda wrong: fw.choose_gibbs(IMAGE, orders=wrong),
    lambda wrong: fw.GaussianMixture(wrong, [[0]], [[[1]]]),
    lambda wrong: fw.GaussianMixture.fit(POINTS, wrong),
    lambda wrong: fw.GaussianMixture.fit(POINTS, 1, floor=wrong),
    lambda wrong: fw.GaussianMixture.fit(POINTS, 1, passes=wrong),
    lambda wrong: MIXTURE.sample(wrong),
    lambda wrong: MIXTURE.score(wrong),
    lambda wrong: fw.KernelDensity.fit(POINTS, bandwidth=wrong),
    lambda wrong: fw.StochasticPyramid.fit(IMAGE, levels=wrong),
    lambda wrong: solve_linear(POINTS, IMAGE[:, 3], strength=wrong),
    lambda wrong: solve_linear(POINTS, IMAGE[:, 3], sigma=wrong),
]


@pytest.mark.parametrize("wrong", ["many", np.nan, np.inf, 1e300, 1j, [[1], [2, 3]]])
def test_wrong_options_are_refused(wrong):
    for call in OPTIONS:
        with pytest.raises(InputError):
            call(wrong)


@pytest.mark.parametrize(
    ("offset", "rho"), [((1,), 0.9999), ((0, 1), 0.99), ((1, -1), 0.98), ((0, 0, 1), 0.95), ((0, 128), 0.5)]
)
def test_a_long_correlation_does_not_wrap_round(offset, rho):
    steps = np.array([0, 1, 3, 10**9])
    found = fw.CausalField({offset: rho}, 1 - rho**2).covariance(*np.multiply.outer(offset, steps))
    np.testing.assert_allclose(found, rho**steps, atol=1e-3)


def test_a_barely_unstable_recursion_is_refused():
    with pytest.raises(InputError, match="no stationary field"):
        fw.CausalField({(1,): -1.001})


@pytest.mark.parametrize("kind", [fw.CausalField, fw.GaussMarkovField])
def test_a_fit_to_a_smooth_scene_samples_with_the_steps_that_it_states(kind):
    model = kind.fit(ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(96, 96)), 4), 2)
    steps = np.diff(model.sample((256, 256), rng=0))
    assert steps.var() == pytest.approx(-2 * np.diff(model.covariance(0, [0, 1]))[0], rel=0.25)


@pytest.mark.parametrize("fit", [lambda points: fw.GaussianMixture.fit(points, 2), fw.KernelDensity.fit])
def test_each_coordinate_of_a_density_may_have_its_own_units(fit):
    points = IMAGE.reshape(-1, 2)
    model, scaled = fit(points), points * (1e9, 1e-9)
    np.testing.assert_allclose(fit(scaled).score(scaled), model.score(points), rtol=1e-6)
    assert np.isnan(model.score(np.ma.masked_less([[50, 50], [50, -1]], 0))).tolist() == [False, True]


def test_each_element_of_a_frame_may_have_its_own_units():
    series, units = IMAGE.reshape(-1, 2), np.array([1e12, 1e-12])
    plain, scaled = (fw.FrameToFrameField.fit(each) for each in (series, series * units))
    np.testing.assert_allclose(scaled.covariance(1) / np.outer(units, units), plain.covariance(1))
    np.testing.assert_allclose(scaled.sample(5, rng=0) / units, plain.sample(5, rng=0))


def test_a_large_offset_does_not_change_a_pyramid():
    np.testing.assert_allclose(pyramid(IMAGE + 1e10, 1), pyramid(IMAGE, 1), rtol=1e-4)
