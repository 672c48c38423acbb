import numpy as np
import pytest
from scipy import signal

from fieldwise.core.errors import InputError
from fieldwise.models.frame_to_frame import FrameToFrameField
from fieldwise.models.neighbour_fields.causal import CausalField
from fieldwise.models.neighbour_fields.noncausal import GaussMarkovField, SimultaneousField

WEIGHTS = {(0, 1): 0.3, (1, 0): 0.2, (1, 1): -0.08, (1, -1): 0.05}


@pytest.mark.parametrize(("kind", "exponent"), [(GaussMarkovField, 1), (SimultaneousField, 2)])
def test_non_causal_spectrum_is_that_of_the_dense_precision(kind, exponent):
    shape = (6, 7)
    pixels = np.eye(42).reshape(42, *shape)
    shifts = [w * np.roll(pixels, offset, (1, 2)).reshape(42, 42) for offset, w in WEIGHTS.items()]
    operator = np.eye(42) - sum(shifts) - sum(shifts).T
    dense = 2 * np.linalg.inv(np.linalg.matrix_power(operator, exponent))[0].reshape(shape)
    np.testing.assert_allclose(np.fft.ifft2(kind(WEIGHTS, 2).spectrum(shape)).real, dense, atol=1e-10)


@pytest.mark.parametrize("kind", [GaussMarkovField, SimultaneousField, CausalField])
def test_a_fit_recovers_what_was_sampled_despite_gaps(kind, rng):
    model = kind(WEIGHTS, 2)
    image = model.sample((300, 300), rng=rng)
    assert np.mean(image[1:, 1:] * image[:-1, :-1]) == pytest.approx(model.covariance(1, 1), abs=0.1 * image.var())
    image[100:150, 40:200] = np.nan
    found = kind.fit(image + 50, 2)
    assert found.weights == pytest.approx(WEIGHTS, abs=0.015)
    assert found.innovation_variance == pytest.approx(2, rel=0.04)


def test_causal_fit_recovers_a_plain_recursion(rng):
    image = signal.lfilter([1], [1, -0.9], signal.lfilter([1], [1, -0.6], rng.normal(size=(300, 300)), axis=0))
    wanted = {(0, 1): 0.9, (1, 0): 0.6, (1, 1): -0.54}
    assert CausalField.fit(image, wanted).weights == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "weights"),
    [
        (GaussMarkovField, {(0, 1): 0.3, (1, 0): 0.2}),
        (SimultaneousField, {(0, 1): -0.6}),
        (CausalField, {(1,): -1.1}),
        (CausalField, {(0, 1): 0.6, (1, 0): -0.6}),
        (CausalField, {(0, -1): 0.1}),
        (CausalField, {(0, 0): 0.1}),
        (CausalField, {}),
    ],
)
def test_unstable_or_misshapen_weights_are_refused(kind, weights):
    with pytest.raises(InputError):
        kind(weights)


def test_frames_are_stationary_from_the_first_and_give_back_their_model(rng):
    model = FrameToFrameField([[0.8, 0.3], [-0.2, 0.5]], [[1, 0.5], [0.5, 2]])
    starts = np.array([model.sample(2, rng=rng).ravel() for _ in range(3000)])
    powers = [np.linalg.matrix_power(model.transition, n) @ model.drive for n in range(200)]
    stationary = sum(power @ power.T for power in powers)
    np.testing.assert_allclose(model.covariance(), stationary)
    np.testing.assert_allclose(np.cov(starts.T)[:, :2], np.vstack([stationary, model.covariance(1)]), atol=0.6)
    found = FrameToFrameField.fit(model.sample(20_000, rng=rng) + 5)
    np.testing.assert_allclose(found.transition, model.transition, atol=0.03)
    np.testing.assert_allclose(found.drive @ found.drive.T, model.drive @ model.drive.T, rtol=0.03)
