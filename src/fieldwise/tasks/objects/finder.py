"""The task of finding objects: fitted once on a few windows, then applied tile by tile."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.objects import choice, criteria, outlining
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.candidates import MIN_SNR, Candidates
from fieldwise.tasks.objects.catalogue import Catalogue, Criterion
from fieldwise.tasks.objects.measuring import measure
from fieldwise.tasks.objects.top_hat import skew

# Sizes tried for the largest object, in pixels. The first holds a supertanker at 4 m, or a nucleus at 40x.
USUAL_SIZE, MAX_SIZE = 128, 512
# The larger size is taken if it finds this many times the merit.
SIZE_GAIN = 2.0
# Objects of less contrast than this, in units of the smoothed noise, come out ragged, so more smoothing is tried.
CLEAR_CONTRAST = 8.0
WIDER_SMOOTHING = (1.8, 3.6)
# Radar objects are dark only if there are this many dark ones, with as many times the merit of the bright.
DARK_MAJORITY = 3
# A speck is under these shares of the typical object's contrast times its diameter, of its contrast, and of its area.
SPECK = {"salience": 0.2, "contrast": 0.75, "area": 0.5}
# In a saturated radar picture, it is anything under this share of the greatest peak. Land, which the
# edge cuts, does not count.
SATURATED_SPECK = 0.8


@dataclass(frozen=True, eq=False)
class Finder:
    brightness: Brightness
    largest: int
    criterion: Criterion = "auto"
    speck: Mapping[str, float] = field(default_factory=dict)
    """Measures of candidates. One that is under all of them is left out."""

    @classmethod
    def fit(
        cls, windows: list[Array], brightness: Brightness, *, dark: bool | None, largest: int | None
    ) -> tuple[Self, list[Candidates]]:
        """Choose the sign, the smoothing and the size on plain `windows`, which may be the whole scene.

        Their candidates come back too, so that a small scene is searched only once.
        """
        finder = cls(replace(brightness, sign=-1 if dark else 1), largest or USUAL_SIZE)
        if brightness.units:
            found = list(map(finder.candidates, windows))
            if dark is None:
                shadows = list(map(finder._flipped().candidates, windows))
                dark_merit, bright_merit = _merits(shadows).sum(), _merits(found).sum()
                if sum(map(len, shadows)) >= DARK_MAJORITY and dark_merit > DARK_MAJORITY * bright_merit:
                    return finder._flipped(), shadows
            # Scaling to eight bits saturates ships, and leaves their sidelobes and ghosts nearly as bright.
            greatest = max(one.peak[one.whole].max(initial=0) for one in found) * brightness.saturated
            return replace(finder, speck={"peak": SATURATED_SPECK * greatest} if greatest else {}), found
        if dark is None and sum(skew(window, brightness) for window in windows) < 0:
            finder = finder._flipped()
        first, (finder, found) = finder, finder._smoothed_enough(windows)
        # The skew of faint objects may be less than that of their background.
        if dark is None and (finder is not first or not any(found)):
            other, opposite = first._flipped()._smoothed_enough(windows)
            if _clearer(opposite, found):
                finder, found = other, opposite
        removed = max((np.ptp(one.top_hat.background) for one in found), default=0)
        if largest is None and removed > max(_typical(found, "contrast"), CLEAR_CONTRAST):
            other = replace(finder, largest=MAX_SIZE)
            larger = list(map(other.candidates, windows))
            # One large object round many small ones is their dish, or the field of view.
            if _merits(larger)[:-1].sum() > SIZE_GAIN * _merits(found).sum() or not any(found):
                finder, found = other, larger
        speck = {name: share * _typical(found, name) for name, share in SPECK.items()}
        return replace(finder, speck=speck), found

    @property
    def halo(self) -> int:
        """An object's own size, and the reach of the background under its far end."""
        return 2 * max(self.largest, USUAL_SIZE // 2)

    def candidates(self, plain: Array) -> Candidates:
        return Candidates.find(plain, self.brightness, self.largest)

    def catalogue(self, found: Candidates, origin: tuple[int, int]) -> Catalogue:
        """Outline and measure the objects of a tile that starts at `origin` in the scene."""
        if self.speck:
            found = found.only(np.any([getattr(found, name) >= least for name, least in self.speck.items()], axis=0))
        tree, every_shape, top_hat = found.tree, found.every_shape, found.top_hat
        small = every_shape.extent <= self.largest
        branch, lowest, highest = choice.branches(tree.parents, found.nodes, every_shape.area.copy(), small)
        if self.criterion != "auto":
            found = replace(found, nodes=criteria.extrema(found, branch, self.criterion))
        elif self.brightness.units:
            found = replace(found, nodes=criteria.likeliest(found, branch, self.brightness))
        labels, sources = tree.painted(found.nodes), np.arange(len(found) + 1)
        # Speckle roughens outlines, so that every ship would seem to have a neck.
        if refining := self.criterion == "auto" and not self.brightness.units:
            outlining.widen(labels, top_hat, found.shapes, found.clutter_mean)
        outlining.fill(labels, top_hat, len(found))
        if refining:
            labels, sources = outlining.cut(labels, top_hat, len(found))
        return measure(labels, sources, found, (lowest, highest), self.brightness, origin)

    def _flipped(self) -> Self:
        return replace(self, brightness=replace(self.brightness, sign=-self.brightness.sign))

    def _smoothed_enough(self, windows: list[Array]) -> tuple[Self, list[Candidates]]:
        finder, found = self, list(map(self.candidates, windows))
        for width in WIDER_SMOOTHING:
            if _typical(found, "contrast") >= CLEAR_CONTRAST:
                break
            other = replace(finder, brightness=replace(finder.brightness, width=width))
            smoother = list(map(other.candidates, windows))
            if _clearer(smoother, found):
                finder, found = other, smoother
        return finder, found


def _merits(found: list[Candidates]) -> Array:
    return np.sort(np.concatenate([one.merit[1:] for one in found]))


def _clearer(new: list[Candidates], old: list[Candidates]) -> bool:
    after, before = (sum(np.sum(one.snr[1:] - MIN_SNR) for one in found) for found in (new, old))
    return bool(after > before)


def _typical(found: list[Candidates], name: str) -> float:
    """The median over objects, each weighing as much as its light, or 0 if there are none."""
    if not any(found):
        return 0.0
    values = np.concatenate([getattr(one, name)[1:] for one in found])
    weights = np.concatenate([(one.contrast * one.shapes.area)[1:] for one in found])
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
