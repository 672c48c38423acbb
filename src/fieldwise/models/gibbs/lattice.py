"""An image, as a state of the family that is to be fitted to it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fieldwise.core.bands import are_whole
from fieldwise.core.checks import centred, observed, whole
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.gibbs.binomial import MAX_LEVELS, AutoBinomialField, BinomialFamily
from fieldwise.models.gibbs.family import Family, neighbour_sums
from fieldwise.models.gibbs.gaussian import GaussianFamily
from fieldwise.models.gibbs.labels import MAX_LABELS, SecondOrderFamily, SecondOrderField
from fieldwise.models.gibbs.potts import PottsFamily, PottsField
from fieldwise.models.neighbour_fields.neighbourhoods import half_neighbourhood
from fieldwise.models.neighbour_fields.noncausal import GaussMarkovField

KINDS = (PottsField, SecondOrderField, AutoBinomialField, GaussMarkovField)
# Four million pixels fix any parameter to three decimals, and take up to a few gigabytes.
MAX_PIXELS = 2**22


@dataclass(frozen=True, eq=False)
class Lattice:
    family: Family
    state: Array
    """Zero where missing."""
    inner: Array
    """The pixels that are known, as are all their neighbours."""

    @classmethod
    def of(cls, image: Any, kind: type, order: int, levels: int | None) -> Self:
        values = observed(image, 2)
        if values.size > MAX_PIXELS:
            raise InputError(f"A Gibbs field is fitted to up to {MAX_PIXELS:,} pixels at once: give a crop.")
        if not any(kind is each for each in KINDS):
            raise InputError(f"Unknown field {kind!r}: choose {', '.join(each.__name__ for each in KINDS)}.")
        offsets, known, deviations = half_neighbourhood(order), np.isfinite(values), centred(values)
        rounded = are_whole(values[known])
        family: Family
        if kind is GaussMarkovField:
            scale = float(np.nanstd(deviations))
            family, state = GaussianFamily(offsets, scale, rounded), np.nan_to_num(deviations / scale)
        else:
            state, levels = _numbered(values, known, rounded, kind, levels)
            if kind is AutoBinomialField:
                family = BinomialFamily(levels, offsets)
            else:
                family = (PottsFamily if kind is PottsField else SecondOrderFamily)(levels, order)
        padded = np.pad(known, family.reach).astype(np.int8)
        inner = np.all([padded, *(sums == 2 for sums in neighbour_sums(padded, offsets))], axis=0)
        inner = inner[family.reach : -family.reach, family.reach : -family.reach]
        if not inner.any():
            raise InputError("No pixel has all its neighbours: give a larger image, or a lower order.")
        return cls(family, np.ascontiguousarray(state), np.ascontiguousarray(inner))


def _numbered(values: Array, known: Array, rounded: bool, kind: type, levels: int | None) -> tuple[Array, int]:
    """Without `levels`, labels are numbered in order, and grey levels run up to the highest that is seen."""
    present, state = values[known], np.zeros(values.shape, np.int32)
    most = MAX_LEVELS if kind is AutoBinomialField else MAX_LABELS
    if levels is None and kind is not AutoBinomialField:
        present = np.unique(present, return_inverse=True)[1]
    top = most if levels is None else whole("levels", levels, 2, most)
    if not (rounded and present.min() >= 0 and present.max() < top):
        raise InputError(
            f"{kind.__name__} takes up to {top:,} levels, as whole numbers from 0: quantise the image, or fit a "
            "GaussMarkovField."
        )
    state[known] = present
    return state, levels or int(present.max()) + 1
