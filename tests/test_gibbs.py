from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import optimize, special

from fieldwise import FieldwiseError
from fieldwise.models.gibbs import (
    AutoBinomialField,
    PottsField,
    SecondOrderField,
    choose_gibbs,
    fit_gibbs,
    gibbs_texture,
)
from fieldwise.models.gibbs.lattice import KINDS
from fieldwise.models.neighbour_fields.noncausal import GaussMarkovField

POTTS = PottsField(3, 0.35, order=2)
TEN = SecondOrderField(3, 0.1, (0.3, -0.2, 0.1, -0.1), (0.15, -0.1, 0.05, 0.1), -0.2)
BINOMIAL = AutoBinomialField(3, {(0, 1): 1.2, (1, 0): -0.6, (1, -1): 0.4, (1, 1): 0.0}, bias=-0.3)
GAUSSIAN = GaussMarkovField({(0, 1): 0.3, (1, 0): 0.1, (1, -1): -0.08, (1, 1): 0.05}, 4.0)


def vector(field):
    match field:
        case PottsField():
            return [field.strength]
        case SecondOrderField():
            return [field.single, *field.pairs, *field.triples, field.square]
        case AutoBinomialField():
            return [field.bias, *field.weights.values()]
    return [*field.weights.values(), field.innovation_variance]


def terms(field, x):
    """For `(state, row, col)` on a torus, from the definitions: what each parameter multiplies in -H, and the rest."""
    a, b, c, d = (np.roll(x, (-down, -right), (1, 2)) for down in (0, 1) for right in (0, 1))
    pairs = [(a, b), (a, c), (b, c), (a, d)]
    if isinstance(field, AutoBinomialField):
        m = field.levels - 1
        each = [x, *((p - m / 2) * (q - m / 2) / m for p, q in pairs)]
        return np.sum(each, axis=(2, 3)).T, np.log(special.comb(m, x)).sum(axis=(1, 2))
    if isinstance(field, PottsField):
        return np.sum([p == q for p, q in pairs[: 2 * field.order]], axis=(0, 2, 3))[:, None], 0
    cliques = [(a, 0 * a), *pairs, (b, c, d), (a, c, d), (a, b, d), (a, b, c), (a, b, c, d)]
    return np.transpose([np.where(np.ptp(clique, axis=0) == 0, 1, -1).sum(axis=(1, 2)) for clique in cliques]), 0


def every_state(levels, shape):
    return np.array(list(product(range(levels), repeat=np.prod(shape))), np.int8).reshape(-1, *shape)


@pytest.mark.parametrize("field", [POTTS, PottsField(3, -0.8), TEN, BINOMIAL])
def test_samples_follow_the_exact_distribution(rng, field):
    statistics, rest = terms(field, every_state(3, (3, 3)))
    exact = special.softmax(statistics @ vector(field) + rest)
    (family, theta), state = field.natural(), np.zeros((3, 3), np.int32)
    chain = []
    for _ in range(6000):
        family.sweep(state, np.ones((3, 3), bool), theta, rng)
        chain.append(state.copy())
    drawn, mean = terms(field, np.array(chain))[0], exact @ statistics
    spread = np.sqrt(exact @ (statistics - mean) ** 2)
    assert np.all(np.abs(drawn.mean(axis=0) - mean) < 0.08 * spread)
    np.testing.assert_allclose(drawn.std(axis=0), spread, rtol=0.08)


@pytest.mark.parametrize(("levels", "bias"), [(2, 0.5), (256, -2.0), (256, 30.0)])
def test_unlinked_pixels_are_binomial(levels, bias):
    grey, chance = AutoBinomialField(levels, {(0, 1): 0}, bias).sample((200, 200), sweeps=1, rng=0), special.expit(bias)
    assert grey.mean() == pytest.approx((levels - 1) * chance, rel=0.01)
    assert grey.var() == pytest.approx((levels - 1) * chance * (1 - chance), rel=0.03, abs=1e-6)


@pytest.mark.parametrize("beta", [0.3, 0.42, 0.5])
def test_the_ising_model_follows_onsager(rng, beta):
    modulus = 2 * np.sinh(2 * beta) / np.cosh(2 * beta) ** 2
    agreement = (1 + 2 / np.pi * (2 * np.tanh(2 * beta) ** 2 - 1) * special.ellipk(modulus**2)) / np.tanh(2 * beta) / 2
    labels = PottsField(2, 2 * beta).sample((256, 256), sweeps=60, rng=rng)
    spins = 2 * labels - 1
    assert np.mean([spins * np.roll(spins, 1, axis) for axis in (0, 1)]) == pytest.approx(agreement, abs=0.012)
    magnetisation = max(1 - np.sinh(2 * beta) ** -4, 0) ** (1 / 8)
    assert abs(spins.mean()) == pytest.approx(magnetisation, abs=0.01 if magnetisation else 0.1)
    assert fit_gibbs(labels, PottsField).model.strength == pytest.approx(2 * beta, abs=0.03)


@pytest.mark.parametrize("field", [POTTS, BINOMIAL])
def test_monte_carlo_finds_the_exact_maximum_of_the_likelihood(field):
    image = field.sample((5, 5), rng=3)
    states = np.tile(image, (3**9, 1, 1))
    states[:, 1:4, 1:4] = every_state(3, (3, 3))
    (statistics, rest), seen = terms(field, states), terms(field, image[None])[0][0]
    exact = optimize.minimize(lambda t: special.logsumexp((statistics - seen) @ t + rest) + t @ t / 200, vector(field))
    fit = fit_gibbs(image, type(field), 2, method="monte-carlo", levels=3, samples=3000)
    errors = np.sqrt(np.diag(exact.hess_inv))
    assert np.all(np.abs(vector(fit.model) - exact.x) < 0.15 * errors)
    np.testing.assert_allclose(list(fit.std.values()), errors, rtol=0.2)


@pytest.mark.parametrize("field", [POTTS, TEN, BINOMIAL])
@pytest.mark.parametrize("method", ["pseudo-likelihood", "coding"])
def test_conditional_estimates_are_those_of_the_full_energy(field, method):
    image = field.sample((14, 14), rng=1)
    pixels = np.array(list(product(range(1, 13), repeat=2)))
    states = np.tile(image, (len(pixels), 3, 1, 1))
    states[np.arange(len(pixels)), :, *pixels.T] = range(3)
    statistics, rest = terms(field, states.reshape(-1, 14, 14))

    def cost(theta, chosen):
        logs = special.log_softmax((statistics @ theta + rest).reshape(-1, 3), axis=1)
        return theta @ theta / 200 - logs[np.arange(len(pixels)), image[*pixels.T]][chosen].sum()

    colours = pixels % 2 @ (2, 1) * (method == "coding")
    exact = [optimize.minimize(cost, vector(field), (colours == colour,)).x for colour in np.unique(colours)]
    fitted = fit_gibbs(image, type(field), 2, method=method).model
    np.testing.assert_allclose(vector(fitted), np.mean(exact, axis=0), atol=5e-3)


@pytest.mark.parametrize("field", [POTTS, TEN, BINOMIAL, GAUSSIAN])
@pytest.mark.parametrize("method", ["pseudo-likelihood", "coding", "monte-carlo"])
def test_estimators_recover_known_parameters(field, method):
    image = field.sample((72, 72), rng=2) + 0.0
    image[20:30, 40:] = np.nan
    fit = fit_gibbs(image, type(field), 2, method=method, samples=150)
    errors = np.array(list(fit.std.values()))
    assert np.all(np.abs(np.subtract(vector(fit.model), vector(field))) < 3.5 * errors) and errors.max() < 0.12


def test_standard_errors_are_the_spread_of_estimates(rng):
    fits = [fit_gibbs(PottsField(2, 0.6).sample((32, 32), sweeps=10, rng=rng), PottsField) for _ in range(150)]
    spread = np.std([fit.model.strength for fit in fits])
    assert np.mean([fit.std["strength"] for fit in fits]) == pytest.approx(spread, rel=0.15)


@pytest.mark.parametrize(
    ("field", "order"),
    [(PottsField(4, 0.8), 1), (POTTS, 2), (TEN, 2), (BINOMIAL, 2), (GAUSSIAN, 2), (GaussMarkovField({(0, 2): 0.3}), 3)],
)
def test_evidence_picks_the_true_kind_and_order(field, order):
    best = choose_gibbs(field.sample((80, 80), rng=4))[0]
    assert (type(best.model), best.order) == (type(field), order)


def test_rounded_gaussian_levels_are_not_taken_for_binomial():
    assert isinstance(choose_gibbs(np.rint(100 + 8 * GAUSSIAN.sample((64, 64), rng=0)))[0].model, GaussMarkovField)


def test_two_labels_have_no_triples_of_their_own():
    fit = fit_gibbs(SecondOrderField(2, triples=(0.2, 0, 0, 0)).sample((96, 96), rng=0), SecondOrderField, 2)
    truth = [0, 0.1, 0.1, 0.1, 0, 0]
    assert fit.model.triples == (0, 0, 0, 0)
    assert np.all(np.abs(np.subtract(list(fit.parameters.values()), truth)) < 3 * np.array(list(fit.std.values())))


def test_local_parameters_tell_textures_of_one_histogram_apart():
    halves = [AutoBinomialField(8, {offset: 1.5}).sample((64, 64), sweeps=30, rng=0) for offset in ((0, 1), (1, 0))]
    image = np.ma.masked_array(np.hstack(halves))
    image[:20, :20] = np.ma.masked
    _, across, down = gibbs_texture(image, AutoBinomialField, 1)
    assert np.array_equal(np.isnan(across), image.mask)
    assert np.mean(((across > down) == (np.arange(128) < 64))[~image.mask]) > 0.97
    assert np.nanmean(across[:, :56]) == pytest.approx(1.5, abs=0.1)


@settings(max_examples=30)
@given(
    arrays.arrays(
        float,
        arrays.array_shapes(min_dims=2, max_dims=2, max_side=9),
        elements=st.sampled_from([0, 1, 2, 0, 1, np.inf]),
    ),
    st.sampled_from(KINDS),
    st.sampled_from(["pseudo-likelihood", "coding", "monte-carlo"]),
)
def test_any_image_is_fitted_or_refused(image, kind, method):
    image.flags.writeable = False
    try:
        fit = fit_gibbs(image, kind, method=method, samples=40)
    except FieldwiseError:
        return
    assert np.isfinite([*fit.parameters.values(), *fit.std.values(), fit.log_evidence]).all()
    assert np.array_equal(np.isfinite(gibbs_texture(image, kind, 1)).all(axis=0), np.isfinite(image))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: PottsField(1, 0.5), "levels"),
        (lambda: PottsField(2, np.nan), "strength must be a number"),
        (lambda: SecondOrderField(2, pairs=(1, 2)), "four numbers"),
        (lambda: POTTS.sample((4, 4), temperature=0), "temperature"),
        (lambda: fit_gibbs(np.eye(9) / 2, AutoBinomialField), "quantise"),
        (lambda: fit_gibbs(np.eye(9), PottsField, 3), "order"),
        (lambda: fit_gibbs(np.eye(9), PottsField, method="best"), "coding"),
        (lambda: fit_gibbs(np.eye(2), PottsField), "larger image"),
        (lambda: choose_gibbs(np.ones((9, 9))), "constant"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(FieldwiseError, match=words):
        call()
