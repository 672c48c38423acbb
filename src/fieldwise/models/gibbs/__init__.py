"""Gibbs fields, p(x) = exp(-H(x) / T) / Z: sampling, estimation, choice by evidence, and texture features."""

from fieldwise.models.gibbs.binomial import AutoBinomialField
from fieldwise.models.gibbs.estimation import GibbsFit, choose_gibbs, fit_gibbs
from fieldwise.models.gibbs.labels import SecondOrderField
from fieldwise.models.gibbs.potts import PottsField
from fieldwise.models.gibbs.texture import gibbs_texture

__all__ = [
    "AutoBinomialField",
    "GibbsFit",
    "PottsField",
    "SecondOrderField",
    "choose_gibbs",
    "fit_gibbs",
    "gibbs_texture",
]
