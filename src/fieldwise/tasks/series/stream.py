"""The doubly stochastic denoiser, with a memory of earlier frames in each of its filters."""

from dataclasses import replace

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.doubly_stochastic.local_filter import LocalFilter
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.additive import GaussianFilter, PoissonFilter
from fieldwise.tasks.denoising.denoiser import Denoiser, Filter
from fieldwise.tasks.denoising.filters.pyramid_filter import PyramidFilter
from fieldwise.tasks.denoising.methods import UnitFilter
from fieldwise.tasks.series.running import RunningFilter
from fieldwise.transforms import wavelet


class Stream:
    """The noise and the bands' components are those of the first frame's sample."""

    def __init__(self, sample: Array, noise: Noise) -> None:
        self._levels: list[list[RunningFilter]] = []
        denoiser = Denoiser.fit(sample, noise, "doubly-stochastic")
        self._denoiser = replace(denoiser, filter=self._remembering(denoiser.filter)) if denoiser.filter else denoiser

    def update(self, frame: Array) -> tuple[Array, Array]:
        seen = np.isfinite(frame[self._denoiser.noisy]).mean(axis=0, dtype=np.float32) if self._levels else frame
        for level in self._levels:
            for running in level:
                running.seen = seen
            seen = wavelet.reduce(seen) / wavelet.reduce(np.ones_like(seen))
        return self._denoiser.apply(frame, (0, 0))

    def _remembering(self, stage: Filter) -> Filter:
        if isinstance(stage, GaussianFilter):
            return replace(stage, unit=self._pyramid(stage.unit))
        if isinstance(stage, PoissonFilter):
            return replace(stage, gaussian=replace(stage.gaussian, unit=self._pyramid(stage.gaussian.unit)))
        return replace(stage, scoring=self._pyramid(stage.scoring))

    def _pyramid(self, pyramid: UnitFilter) -> PyramidFilter:
        assert isinstance(pyramid, PyramidFilter)
        self._levels.append(level := [RunningFilter(bank) for bank in pyramid.filters if isinstance(bank, LocalFilter)])
        return replace(pyramid, filters=tuple(level), coarser=pyramid.coarser and self._pyramid(pyramid.coarser))
