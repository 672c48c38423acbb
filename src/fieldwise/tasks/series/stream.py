"""The doubly stochastic denoiser, with a memory of earlier frames in each of its filters."""

from dataclasses import replace

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.doubly_stochastic.local_filter import LocalFilter
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.additive import AdditiveFilter
from fieldwise.tasks.denoising.denoiser import Denoiser
from fieldwise.tasks.denoising.despeckle import SpeckleFilter
from fieldwise.tasks.denoising.filters.pyramid_filter import PyramidFilter
from fieldwise.tasks.denoising.filters.unit_filter import UnitFilter
from fieldwise.tasks.series.running import RunningFilter
from fieldwise.transforms import wavelet


class Stream:
    """The noise and the bands' components are those of the first frame's sample."""

    def __init__(self, sample: Array, noise: Noise) -> None:
        self._levels: list[list[RunningFilter]] = []
        denoiser = Denoiser.fit(sample, noise, "doubly-stochastic")
        self._denoiser = replace(denoiser, filter=self._remembering(denoiser.filter)) if denoiser.filter else denoiser

    def update(self, frame: Array) -> tuple[Array, Array]:
        seen = np.isfinite(frame[self._denoiser.filtered]).mean(axis=0, dtype=np.float32) if self._levels else frame
        for level in self._levels:
            for running in level:
                running.seen = seen
            seen = wavelet.reduce(seen) / wavelet.reduce(np.ones_like(seen))
        return self._denoiser.apply(frame, (0, 0))

    def _remembering(self, stage: AdditiveFilter | SpeckleFilter) -> AdditiveFilter | SpeckleFilter:
        if isinstance(stage, SpeckleFilter) and stage.ratios:
            stage = replace(stage, ratios=replace(stage.ratios, unit=self._pyramid(stage.ratios.unit)))
        return replace(stage, unit=self._pyramid(stage.unit))

    def _pyramid(self, pyramid: UnitFilter) -> PyramidFilter:
        assert isinstance(pyramid, PyramidFilter)
        self._levels.append(level := [RunningFilter(bank) for bank in pyramid.filters if isinstance(bank, LocalFilter)])
        return replace(pyramid, filters=tuple(level), coarser=pyramid.coarser and self._pyramid(pyramid.coarser))
