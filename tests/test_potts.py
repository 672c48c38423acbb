from itertools import product

import numpy as np
import pytest

from fieldwise.core.errors import InputError
from fieldwise.models.gibbs import potts


def enumerated(log_likelihood, strength, weights):
    classes, rows, cols = log_likelihood.shape
    fields = np.array(list(product(range(classes), repeat=rows * cols))).reshape(-1, rows, cols)
    chosen = fields[:, None] == np.arange(classes)[:, None, None]
    energy = (chosen * np.nan_to_num(log_likelihood)).sum(axis=(1, 2, 3))
    energy += strength * ((np.diff(fields, axis=1) == 0) * weights[0, :-1]).sum(axis=(1, 2))
    energy += strength * ((np.diff(fields, axis=2) == 0) * weights[1, :, :-1]).sum(axis=(1, 2))
    return np.average(chosen, axis=0, weights=np.exp(energy))


@pytest.mark.parametrize(("shape", "tolerance"), [((1, 1), 1e-6), ((1, 7), 1e-6), ((7, 1), 1e-6), ((3, 3), 0.01)])
def test_marginals_agree_with_enumeration(shape, tolerance):
    rng = np.random.default_rng(0)
    evidence, weights = rng.normal(size=(3, *shape)), rng.random((2, *shape))
    assert potts.marginals(evidence, 1.2, weights) == pytest.approx(enumerated(evidence, 1.2, weights), abs=tolerance)


def test_the_field_that_is_sampled_is_the_prior_of_its_marginals():
    evidence = np.random.default_rng(4).normal(size=(3, 1, 6))
    assert potts.PottsField(3, 0.8).marginals(evidence) == pytest.approx(
        enumerated(evidence, 0.8, np.ones((2, 1, 6))), abs=1e-6
    )
    for field in (potts.PottsField(2, 0.8), potts.PottsField(3, 0.8, order=2), potts.PottsField(3, -1)):
        with pytest.raises(InputError):
            field.marginals(evidence)


def test_a_missing_pixel_stays_missing_and_passes_messages_on():
    evidence = np.random.default_rng(1).normal(size=(2, 1, 5))
    evidence[:, 0, 2] = np.nan
    expected = enumerated(evidence, 2, np.ones((2, 1, 5)))
    expected[:, 0, 2] = np.nan
    assert potts.marginals(evidence, 2) == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("strength", [0.0, 0.5, 0.9])
def test_the_strength_of_a_simulated_field_is_recovered(strength):
    rng = np.random.default_rng(2)
    classes, labels = np.arange(3)[:, None, None], potts.PottsField(3, strength).sample((100, 100), sweeps=60, rng=rng)
    seen = labels + 0.4 * rng.normal(size=labels.shape)
    assert potts.estimate_strength(-np.square((seen - classes) / 0.4) / 2) == pytest.approx(strength, abs=0.08)


def test_pseudo_likelihood_predicts_each_pixel_of_a_chain_from_the_others():
    evidence, expected = np.random.default_rng(3).normal(size=(3, 1, 5)), 0
    for col in range(5):
        others = np.where(np.arange(5) == col, 0, evidence)
        expected += np.log(enumerated(others, 1.5, np.ones((2, 1, 5)))[:, 0, col] @ np.exp(evidence[:, 0, col]))
    assert potts.pseudo_likelihood(evidence, 1.5) == pytest.approx(expected, abs=1e-5)


def test_contrast_keeps_a_thin_line():
    line = np.zeros((1, 40, 40))
    line[0, :, 20] = 1
    evidence = np.concatenate([1 - line, line])
    weights = potts.edge_weights(potts.contrasts(line), 0.01)
    assert not potts.marginals(evidence, 2).argmax(axis=0).any()
    assert (potts.marginals(evidence, 2, weights).argmax(axis=0) == line[0]).all()
