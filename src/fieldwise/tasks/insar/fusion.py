"""The height task: the most probable surface of a tile, given its phase, coherence and intensity."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from fieldwise.core import averages, masks
from fieldwise.core.types import Array
from fieldwise.models import phase as phases
from fieldwise.noise import speckle
from fieldwise.tasks.insar import membrane, unwrapping
from fieldwise.tasks.insar.shading import Geometry, Shading
from fieldwise.tasks.insar.stitching import Ground
from fieldwise.tasks.insar.terrain import Measurements, TerrainPrior

# Rounds of reweighting on phase alone, and then with whatever there is. More gain under 1%.
FIRST_ROUNDS, LAST_ROUNDS = 2, 4
# Phase alone settles sooner.
LAST_ROUNDS_UNSHADED = 2
# The surface is slow to settle across a gap, so the first and last solutions of a tile that has one take longer.
EFFORTS, GAP_EFFORTS = (2, 1), (6, 2)
# A gap is where phase has less than this information on average, as under a coherence of 0.2 at four looks.
MIN_INFORMATION = 0.2
# The prior fits the finest relief, but a gap hides whole hills. They add this many times the model's variance.
HIDDEN = 1.5
# Where the surface is uncertain by a radian or more, phase may be read in the wrong cycle and the roughness goes
# unmeasured. Errors there have up to this many times the Gaussian model's variance, over and above it.
CYCLE_ERRORS = 8.0
# Beyond this variance, in radians squared, a pixel does not carry the count of cycles safely across.
MAX_TRUSTED_VARIANCE = 0.5
# The stiff prior bridges gaps of up to this many pixels. In wider ones it would invent hills, so a membrane fills them.
MAX_BRIDGE = 49
# Intensity with more than this share of negative pixels is in dB: thermal-noise removal leaves fewer.
MAX_NEGATIVE = 0.1


@dataclass(frozen=True, eq=False)
class HeightFusion:
    """Its tiles hold phase, coherence and, with a `geometry`, intensity."""

    looks: float
    floor: float
    """What the coherence reads where there is none."""
    geometry: Geometry | None
    in_db: bool
    # Wide enough for the windows that filter fringes, and for the surface to settle across a gap at the seam.
    halo: int = 32
    alignment: int = unwrapping.Unwrapper.alignment

    @classmethod
    def fit(cls, sample: Array, looks: float | None, geometry: Geometry | None) -> Self:
        """`sample` is `(band, window, row, col)`."""
        intensity = [band[np.isfinite(band)] for band in sample[2:]]
        # Amplitude, and dB that are all positive, only change the contrast, which is fitted.
        in_db = bool(intensity) and bool(np.sum(intensity[0] < 0) > MAX_NEGATIVE * intensity[0].size)
        return cls(*phases.identify(sample[0], sample[1], looks), geometry, in_db)

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array]:
        """Four bands: the unwrapped phase, its variance, the `Ground`, and 1 where there was data."""
        # Transforms of awkward lengths are several times slower, so missing pixels make up the difference.
        inside = np.s_[:, : tile.shape[1], : tile.shape[2]]
        margins = [(0, 8 * fft.next_fast_len(-(-length // 8), real=True) - length) for length in tile.shape[1:]]
        tile = np.pad(tile, [(0, 0), *margins], constant_values=np.nan)
        known = np.isfinite(tile[0]) & np.isfinite(tile[1])
        phase = np.where(known, tile[0], 0).astype(np.float32)
        rows = phases.table_rows(np.where(known, tile[1], 0), self.floor)
        weight = np.sqrt(phases.PhaseDistribution.of(self.looks).information[rows]) * (rows > 0)
        intensity = None
        if self.geometry:
            intensity = speckle.to_intensity(np.minimum(tile[2], speckle.MAX_DB), "db") if self.in_db else tile[2]
        surface, variance, ground = unwrapping.unwrap_tile(weight * unwrapping.phasor(phase), origin)
        if (used := ground >= Ground.WEAK).any():
            bridged, first = masks.closed(used, MAX_BRIDGE), membrane.fill(surface, used)
            surface, variance = self._fuse(phase, rows * bridged, known, intensity, first, used)
            trusted = (ground == Ground.TRUSTED) & (variance < MAX_TRUSTED_VARIANCE)
            ground = np.select([trusted, bridged], [Ground.TRUSTED, Ground.WEAK], Ground.GAP)
        return (np.array([surface, variance, ground, known], np.float32)[inside],)

    def _fuse(
        self, phase: Array, rows: Array, known: Array, intensity: Array | None, first: Array, used: Array
    ) -> tuple[Array, Array]:
        """Climb from the `first` surface, which is measured where it is `used`."""
        distribution = phases.PhaseDistribution.of(self.looks)
        information, nothing = distribution.information[rows], np.zeros_like(phase)
        slopes = nothing, nothing
        hidden = 1 / (1 + np.square(averages.local_mean(information, known.astype(np.float32), 1) / MIN_INFORMATION))
        efforts = GAP_EFFORTS if np.any(averages.blur(hidden * known, 2) > 0.8) else EFFORTS

        def measured(surface: Array) -> tuple[Array, Array]:
            error = phases.wrap(phase - surface)
            weight = distribution.weight(rows, error)
            return weight, weight * error

        reliability = information * used
        prior = TerrainPrior.fit(first + measured(first)[1] / np.maximum(information, 1e-6), information)
        surface = prior.improved(first, Measurements(reliability, nothing, *slopes), efforts[0])
        for _ in range(FIRST_ROUNDS):
            surface = prior.improved(surface, Measurements(*measured(surface), *slopes))
            prior = prior.adapted(surface, information, nothing)

        shading = None
        if self.geometry and intensity is not None:
            variance = prior.error_variance(information, nothing)
            confidence = np.square(variance.min() / (variance + np.median(variance)))
            shading = Shading.fit(intensity, self.geometry, surface, confidence)
            # Weak phase is let go for a moment, so that shading can move the surface out of a wrong cycle.
            for _ in range(FIRST_ROUNDS):
                score = reliability * phases.wrap(first - surface)
                surface = prior.improved(surface, Measurements(reliability, score, *shading.measured(surface)))
            shading = shading.reweighed(surface, confidence)

        for left in reversed(range(LAST_ROUNDS if shading else LAST_ROUNDS_UNSHADED)):
            slopes = shading.measured(surface) if shading else slopes
            surface = prior.improved(surface, Measurements(*measured(surface), *slopes), 1 if left else efforts[1])
            prior = prior.adapted(surface, information, slopes[0])
        variance = prior.error_variance(information, slopes[0])
        return surface, variance * (1 + HIDDEN * hidden + CYCLE_ERRORS * variance / (1 + variance))
