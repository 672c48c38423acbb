"""The mixture, the pyramid and the speckle distribution, against scipy and against simulation."""

import numpy as np
import pytest
from scipy import ndimage, special, stats

from fieldwise import GaussianMixture, KernelDensity, StochasticPyramid
from fieldwise.core.errors import InputError
from fieldwise.models.patch_prior import load_prior, patch_basis
from fieldwise.models.texture import texture_features
from fieldwise.noise import speckle

TRUTH = GaussianMixture(
    np.array([0.3, 0.7]),
    np.array([[-4.0, 1.0], [3.0, -1.0]]),
    np.array([[[1.0, 0.8], [0.8, 1.0]], [[2.0, -0.5], [-0.5, 0.5]]]),
)


def test_mixture_score_is_the_weighted_sum_of_normal_densities(rng):
    points = rng.normal(0, 3, (50, 2))
    parts = zip(TRUTH.weights, TRUTH.means, TRUTH.covariances, strict=True)
    density = sum(weight * stats.multivariate_normal(mean, cov).pdf(points) for weight, mean, cov in parts)
    np.testing.assert_allclose(TRUTH.score(points), np.log(density))


def test_mixture_fit_recovers_what_was_sampled(rng):
    found = GaussianMixture.fit(TRUTH.sample(20_000, rng=rng), 2)
    order = np.argsort(found.weights)
    for name in ("weights", "means", "covariances"):
        np.testing.assert_allclose(getattr(found, name)[order], getattr(TRUTH, name), atol=0.07)


def test_separable_mixture_has_diagonal_covariances(rng):
    found = GaussianMixture.fit(TRUTH.sample(2000, rng=rng), 4, separable=True)
    assert len(found.weights) == 4
    assert not found.covariances[:, 0, 1].any()


def test_zero_mean_mixture_tells_cells_apart_by_direction(rng):
    truth = GaussianMixture(np.full(2, 0.5), np.zeros((2, 2)), np.array([np.diag([100, 0.1]), np.diag([0.1, 100])]))
    found = GaussianMixture.fit(truth.sample(10_000, rng=rng), 2, zero_mean=True)
    variances = np.sort(found.covariances.diagonal(axis1=1, axis2=2))
    np.testing.assert_allclose(variances, [[0.1, 100]] * 2, rtol=0.15)


def test_mixture_of_identical_samples_has_one_component():
    assert len(GaussianMixture.fit(np.ones((30, 2)), 5).weights) == 1


def test_conditional_samples_follow_the_regression(rng):
    drawn = TRUTH.sample_given(np.full((20_000, 1), -5.0), rng=rng)
    assert drawn.mean() == pytest.approx(1 + 0.8 * (-5 + 4), abs=0.02)
    assert drawn.var() == pytest.approx(1 - 0.8**2, abs=0.02)


def test_pyramid_score_of_white_noise_is_near_its_entropy(rng):
    model = StochasticPyramid.fit(rng.normal(0, 3, (256, 256)), levels=2, components=1)
    fresh = rng.normal(0, 3, (128, 128))
    assert model.score(fresh) / fresh.size == pytest.approx(stats.norm(0, 3).logpdf(fresh).mean(), abs=0.03)


def test_pyramid_samples_have_the_correlation_of_the_fitted_texture(rng):
    texture = ndimage.gaussian_filter(rng.normal(size=(256, 256)), (1.2, 0.5))
    drawn = StochasticPyramid.fit(texture, levels=3, components=2).sample(texture.shape, rng=rng)
    assert drawn.std() == pytest.approx(texture.std(), rel=0.15)
    for axis in (0, 1):
        ours, theirs = (np.mean(image * np.roll(image, 1, axis)) / image.var() for image in (drawn, texture))
        assert ours == pytest.approx(theirs, abs=0.1)


@pytest.mark.parametrize("image", [np.zeros((30, 32)), np.full((32, 32), np.nan), np.zeros((2, 32, 32))])
def test_pyramid_refuses_what_it_cannot_split(image):
    with pytest.raises(InputError):
        StochasticPyramid.fit(image)


def test_shipped_prior_is_a_mixture_on_patches_without_their_mean():
    prior, basis = load_prior(), patch_basis()
    assert prior.weights.sum() == pytest.approx(1)
    assert np.linalg.eigvalsh(prior.covariances).min() > 0
    np.testing.assert_allclose(basis.T @ basis, np.eye(64) - 1 / 64, atol=1e-12)


@pytest.mark.parametrize(("looks", "power"), [(1, 0), (1, 0.45), (4, 0), (4, 1)])
def test_speckle_covariance_matches_simulation(rng, looks, power):
    noise = speckle.simulate((700, 700), looks, 0.5, rng=rng)
    field = noise**power / speckle.power_mean(looks, power) / power if power else np.log(noise)
    measured = np.cov(field[1:].ravel(), field[:-1].ravel())[0]
    np.testing.assert_allclose(speckle.power_covariance(looks, power, np.array([1, 0.5])), measured, rtol=0.04)


@pytest.mark.parametrize("looks", [0.3, 1, 4.4, 300, 1e5])
def test_looks_are_recovered_from_the_log_variance(looks):
    assert speckle.looks_from_log_variance(special.polygamma(1, looks)) == pytest.approx(looks)


@pytest.mark.parametrize("separable", [False, True])
def test_kernel_density_is_the_mean_of_its_kernels(rng, separable):
    points, places = TRUTH.sample(60, rng=rng), rng.normal(0, 3, (20, 2))
    covariance = np.cov(points.T, bias=True) * (np.eye(2) if separable else 1) * 0.3**2
    expected = np.mean([stats.multivariate_normal(point, covariance).pdf(places) for point in points], axis=0)
    found = KernelDensity.fit(points, bandwidth=0.3, separable=separable)
    np.testing.assert_allclose(found.score(places), np.log(expected), rtol=1e-3)
    np.testing.assert_allclose(np.cov(found.sample(40_000, rng=rng).T), np.cov(points.T, bias=True) + covariance, 0.05)


def test_kernel_density_and_its_clusters_come_close_to_the_truth(rng):
    points, fresh = TRUTH.sample(1000, rng=rng), TRUTH.sample(1000, rng=rng)
    density, best = KernelDensity.fit(points), TRUTH.score(fresh).mean()
    scott = stats.gaussian_kde(points.T).logpdf(fresh.T).mean()
    assert max(scott, best - 0.1) < density.score(fresh).mean() < best
    assert density.clustered(2).score(fresh).mean() == pytest.approx(best, abs=0.02)
    assert density.clustered(8, separable=True).score(fresh).mean() == pytest.approx(best, abs=0.25)


def test_rounded_samples_do_not_shrink_the_kernel(rng):
    assert KernelDensity.fit(rng.normal(0, 5, (1000, 1)).round()).covariance > 0.5
    assert np.isfinite(KernelDensity.fit(np.ones((1, 2))).score([[1, 1]]))


def test_texture_features_of_white_noise_have_their_known_sizes_even_beside_a_gap(rng):
    image, known = rng.normal(size=(201, 150)), np.ones((201, 150), bool)
    image[:, 100:], known[:, 99:] = 0, False
    features = texture_features(image, 3, known=known, floor=0.0001)
    assert features.shape == (33, 101, 75)
    for part in (np.s_[:45], np.s_[48:50]):
        sizes = np.exp(features[:2, :, part]).mean(axis=(1, 2))
        np.testing.assert_allclose(sizes, np.sqrt(np.array([2, 6]) * 2 / np.pi), rtol=0.08)
