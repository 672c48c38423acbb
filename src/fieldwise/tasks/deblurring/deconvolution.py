"""One image deblurred by turns of a Wiener filter and of the mixture prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from fieldwise.core import averages
from fieldwise.core.types import Array
from fieldwise.models.patch_prior import SIDE
from fieldwise.models.spectrum import GRID, Spectrum
from fieldwise.tasks.deblurring.blur import Blur, Frequencies
from fieldwise.tasks.deblurring.frame import Frame
from fieldwise.tasks.deblurring.spectra import Spectra
from fieldwise.tasks.denoising.filters.effort import SPARSE
from fieldwise.tasks.denoising.filters.patch_filter import PatchFilter

# For each pass, the most that the estimate is taken to err at any frequency, in noise variances. The first bounds
# the condition of the gaps' equations, and the later ones lean on the mixture. One more would gain under 0.1 dB.
DOUBTS = (3000, 70, 70, 70)
# Edges are stronger than the scene's mean spectrum says, so the Wiener step passes more and the mixture decides.
BOLDNESS = 2
# The mixture is told of the noise that a step lets through, and of this share of the detail that it fails to restore.
LOST_SHARE = 0.08
# The mixture takes faint texture for noise, so this share of what it last removed is put back.
GRAIN = 0.15
# The halo holds all but this share of the energy of the boldest filter's response, within these bounds.
HALO_LEAK = 1e-3
MIN_HALO, MAX_EXTRA_HALO = 32, 128
# Weights in the error's variance of the mixture's own figure, and of the detail lost for good. With these, 95%
# intervals hold the truth at over 90% of pixels.
MIXTURE_CALIBRATION, LOST_CALIBRATION = 3.5, 1.5
# A scene buried in noise leaves an estimate with no slope, which must not be divided by.
MIN_SLOPE = 1e-3
# A pixel's error grows as less of its light falls on known pixels, until only this share does.
MIN_SEEN = 0.2
SMALL = Frequencies((GRID, GRID))


@dataclass(frozen=True, eq=False)
class _Response:
    """The model on one grid of frequencies."""

    transfer: Array
    passed: Array
    scene: Array
    noise: Array | float

    def error(self, doubt: float) -> Array:
        """The spectrum that a pass assumes for the error of the estimate that it starts from."""
        return np.asarray(1 / (1 / (BOLDNESS * self.scene) + 1 / doubt))

    def residual(self, doubt: float) -> Array:
        """The spectrum of what that estimate leaves unexplained in the data."""
        return np.asarray(self.passed * self.error(doubt) + self.noise)

    def gain(self, doubt: float) -> Array:
        """The Wiener filter from that residual to that error."""
        return np.asarray(self.transfer.conj() * (1 / (self.passed + self.noise / self.error(doubt))))


@dataclass(frozen=True, eq=False)
class Deconvolution:
    """It works in units of `unit`, in which the noise and the kernel's error together have a variance of 1."""

    blur: Blur
    spectra: Spectra
    unit: float

    @cached_property
    def halo(self) -> int:
        side = fft.next_fast_len(2 * (2 * max(self.blur.reach) + MAX_EXTRA_HALO), real=True)
        grid = Frequencies((side, side))
        energy = grid.lags(self._response(grid).gain(DOUBTS[0])) ** 2
        lags = np.minimum(np.arange(side), side - np.arange(side))
        within = np.cumsum(np.bincount(np.maximum.outer(lags, lags).ravel(), energy.ravel()))
        return max(int(np.searchsorted(within, (1 - HALO_LEAK) * within[-1])) + SIDE, MIN_HALO)

    @cached_property
    def _mixtures(self) -> dict[int, tuple[PatchFilter, float]]:
        """For each doubt, a filter and the standard deviation of the noise that it meets."""
        model, mixtures = self._response(SMALL), {}
        for doubt in set(DOUBTS):
            restored = (model.gain(doubt) * model.transfer).real
            power = model.error(doubt) * (1 - restored) * (restored + LOST_SHARE * (1 - restored))
            covariance = SMALL.lags(power.astype(float))
            variance = float(covariance[0, 0])
            noise = Spectrum.from_covariance(covariance / variance)
            mixtures[doubt] = PatchFilter.design(noise, SPARSE), variance**0.5
        return mixtures

    @cached_property
    def _lost(self) -> float:
        """The variance of the detail that no filter restores, for each unit of squared slope in the estimate."""
        model = self._response(SMALL)
        restored = model.passed * model.scene / (model.passed * model.scene + model.noise)
        parts = (1 - restored) ** 2, restored * SMALL.laplacian
        lost, slope = (float(SMALL.lags(model.scene * part)[0, 0]) for part in parts)
        return lost / max(slope, MIN_SLOPE * lost, 1e-20)

    def _response(self, grid: Frequencies) -> _Response:
        transfer = self.blur.transfer(grid)
        return _Response(transfer, np.abs(transfer) ** 2, self.spectra.scene(grid), self.spectra.noise(grid))

    def __call__(self, image: Array, known: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The sharp image and its error's variance, from a blurred image."""
        frame = Frame.around(image, known, self.blur.reach)
        model, estimate = self._response(frame.grid), frame.smooth.copy()
        for turn, doubt in enumerate(DOUBTS):
            mixture, level = self._mixtures[doubt]
            residual = frame.values - frame.grid.filtered(estimate, model.transfer)
            # Once solved for, the unknown pixels follow the estimate.
            residual = residual * frame.known if turn else frame.completed(residual, model.residual(doubt))
            estimate += frame.grid.filtered(residual, model.gain(doubt))
            # Each pass has its own lattice of patches, so that together they make a dense one.
            corner = origin[0] - frame.inside[0].start + 5 * turn, origin[1] - frame.inside[1].start + 3 * turn
            noise, *variance = mixture(estimate / level, corner, with_variance=turn + 1 == len(DOUBTS))
            estimate -= level * noise
        estimate += GRAIN * level * noise
        slopes = averages.blur(np.square(np.gradient(estimate)).sum(axis=0), 2)
        spread = MIXTURE_CALIBRATION * level**2 * variance[0] + LOST_CALIBRATION * self._lost * slopes
        seen = frame.grid.filtered(frame.known.astype(np.float32), model.transfer.conj())
        return estimate[frame.inside], (spread / np.clip(seen, MIN_SEEN, 1) ** 2)[frame.inside]

    def completed(self, image: Array, known: Array) -> Array:
        """The blurred image with its gaps filled by their means given the rest."""
        frame = Frame.around(image, known, self.blur.reach)
        power = self._response(frame.grid).residual(DOUBTS[0])
        return np.asarray((frame.smooth + frame.completed(frame.values - frame.smooth, power))[frame.inside])
