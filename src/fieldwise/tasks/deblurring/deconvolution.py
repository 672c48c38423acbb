"""One image deblurred by plug-and-play iterations: a Wiener filter, then the denoiser."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from fieldwise.core import averages
from fieldwise.core.types import Array
from fieldwise.models.spectrum import GRID
from fieldwise.nn.denoising import STRIDE, DenoisingNetwork, Name
from fieldwise.tasks.deblurring.blur import Blur, Frequencies
from fieldwise.tasks.deblurring.frame import Frame
from fieldwise.tasks.deblurring.spectra import Spectra

# The variance schedule. For each iteration: its network, and the most that the estimate is taken to err at any
# frequency, in noise variances. The first bounds the condition of the gaps' equations, and the later ones lean on the
# denoiser. One more would gain about 0.1 dB.
SCHEDULE: tuple[tuple[Name, float], ...] = (("additive-fast", 3000), ("additive-auto", 150), ("additive-auto", 150))
# Edges are stronger than the scene's mean spectrum says, so the Wiener step passes more and the denoiser decides.
SPECTRUM_GAIN = 3
# The denoiser is told of the noise that a step lets through, and of this share of the detail that it fails to restore.
LOST_SHARE = 0.08
# The most that the networks were trained on.
MAX_CORRELATION = 0.95
# The halo holds all but this share of the energy of the boldest filter's response, within these bounds.
HALO_LEAK = 1e-3
MIN_HALO, MAX_EXTRA_HALO = 32, 128
# Weights in the error's variance of the network's own figure, and of the detail lost for good. With these, 95%
# intervals hold the truth at over 90% of pixels.
NETWORK_CALIBRATION, LOST_CALIBRATION = 2.0, 1.5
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

    def error(self, bound: float) -> Array:
        """The spectrum that an iteration assumes for the error of the estimate that it starts from."""
        return np.asarray(1 / (1 / (SPECTRUM_GAIN * self.scene) + 1 / bound))

    def residual(self, bound: float) -> Array:
        """The spectrum of what that estimate leaves unexplained in the data."""
        return np.asarray(self.passed * self.error(bound) + self.noise)

    def gain(self, bound: float) -> Array:
        """The Wiener filter from that residual to that error."""
        return np.asarray(self.transfer.conj() * (1 / (self.passed + self.noise / self.error(bound))))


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
        energy = grid.lags(self._response(grid).gain(SCHEDULE[0][1])) ** 2
        lags = np.minimum(np.arange(side), side - np.arange(side))
        within = np.cumsum(np.bincount(np.maximum.outer(lags, lags).ravel(), energy.ravel()))
        return max(int(np.searchsorted(within, (1 - HALO_LEAK) * within[-1])) + STRIDE, MIN_HALO)

    @cached_property
    def _networks(self) -> list[tuple[DenoisingNetwork, float]]:
        """For each iteration, the network and the standard deviation of the noise that it meets."""
        model, networks = self._response(SMALL), []
        for name, bound in SCHEDULE:
            restored = (model.gain(bound) * model.transfer).real
            power = model.error(bound) * (1 - restored) * (restored + LOST_SHARE * (1 - restored))
            covariance = SMALL.lags(power.astype(float))
            correlations = np.clip(covariance[[1, 2, 0, 0], [0, 0, 1, 2]] / covariance[0, 0], 0, MAX_CORRELATION)
            networks.append((DenoisingNetwork(name, tuple(correlations)), float(covariance[0, 0]) ** 0.5))
        return networks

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

    def __call__(self, image: Array, known: Array, origin: tuple[int, int], level: Array | None) -> tuple[Array, Array]:
        """The sharp image and its error's variance, from a blurred image whose noise is `level` times the usual."""
        frame = Frame.around(image, known, self.blur.reach)
        model, estimate = self._response(frame.grid), frame.smooth.copy()
        local = np.float32(1) if level is None else np.pad(level, frame.margins, "edge")
        everywhere = np.ones(frame.grid.shape, np.float32)
        for step, ((_, bound), (network, std)) in enumerate(zip(SCHEDULE, self._networks, strict=True)):
            residual = frame.values - frame.grid.filtered(estimate, model.transfer)
            # Once solved for, the unknown pixels follow the estimate.
            residual = residual * frame.known if step else frame.completed(residual, model.residual(bound))
            estimate += frame.grid.filtered(residual, model.gain(bound))
            # Only the detail is scaled by the local noise, or the changes of that scale would pass for edges.
            standard = estimate if level is None else (estimate - frame.smooth) / local + frame.smooth
            # Each iteration has its strides in another place, so that their traces average out.
            corner = origin[0] - frame.inside[0].start + 5 * step, origin[1] - frame.inside[1].start + 3 * step
            noise, variance = network(standard / std, everywhere, corner)
            estimate -= std * local * noise
        slopes = averages.blur(np.square(np.gradient(estimate)).sum(axis=0), 2)
        spread = NETWORK_CALIBRATION * np.square(std * local) * variance + LOST_CALIBRATION * self._lost * slopes
        seen = frame.grid.filtered(frame.known.astype(np.float32), model.transfer.conj())
        return estimate[frame.inside], (spread / np.clip(seen, MIN_SEEN, 1) ** 2)[frame.inside]

    def completed(self, image: Array, known: Array) -> Array:
        """The blurred image with its gaps filled by their means given the rest."""
        frame = Frame.around(image, known, self.blur.reach)
        power = self._response(frame.grid).residual(SCHEDULE[0][1])
        return np.asarray((frame.smooth + frame.completed(frame.values - frame.smooth, power))[frame.inside])
