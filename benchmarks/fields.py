"""Random fields beside what scipy offers, and the reference table."""

from collections.abc import Iterator

import numpy as np
from measuring import cpu_seconds
from results import record
from scipy import fft, signal

import fieldwise as fw

ROOT, MULTIPLICITY = 0.9, 2


def reference() -> Iterator[tuple]:
    for interval, noise in ((5, 10), (15, 1), (50, 1)):
        models = [fw.AutoregressiveField.from_interval((interval, interval), m) for m in (1, 2, 3)]
        errors = [model.error_variance(noise) for model in models]
        losses = [model.error_variance(noise, "cascade") / model.error_variance(noise) - 1 for model in models[:2]]
        yield (
            str(interval),
            str(noise),
            *(f"{e:.4f}" for e in errors),
            f"{errors[0] / errors[1]:.1f}",
            *(f"{loss:.0%}" for loss in losses),
        )


def recursion(noise: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        noise = signal.lfilter([1.0], np.poly([ROOT] * MULTIPLICITY), noise, axis=axis)
    return noise


def padded_wiener(image: np.ndarray, model: fw.AutoregressiveField) -> np.ndarray:
    padded = np.pad(image, 128, "symmetric")
    axis = model.spectrum(2 * np.pi * fft.fftfreq(len(padded)), 0) / np.sqrt(model.spectrum(0, 0))
    power = np.outer(axis.astype(np.float32), axis[: len(axis) // 2 + 1].astype(np.float32))
    return fft.irfft2(fft.rfft2(padded) * power / (power + 1))[128:-128, 128:-128]


def speed(side: int) -> tuple:
    rng, model = np.random.default_rng(0), fw.AutoregressiveField((ROOT, ROOT), MULTIPLICITY)
    image = rng.standard_normal((side, side), np.float32)
    sampling = cpu_seconds(lambda: recursion(rng.standard_normal(image.shape))) / cpu_seconds(
        lambda: model.sample(image.shape)
    )
    peer = cpu_seconds(lambda: padded_wiener(image, model))
    filters = (model.smooth, model.wiener, model.cascade, model.filter)
    return (
        f"{side} x {side}",
        f"{sampling:.1f}",
        *(f"{cpu_seconds(lambda f=f: f(image, 1)) / peer:.1f}" for f in filters),
    )


if __name__ == "__main__":
    errors = "Error, m = 1", "m = 2", "m = 3", "m = 1 over m = 2"
    record("fields-errors", ("Interval", "Noise variance", *errors, "Cascade's loss, m = 1", "m = 2"), reference())
    headings = "CPU time", "lfilter / sample", "smooth / FFT", "wiener / FFT", "cascade / FFT", "filter / FFT"
    record("fields-speed", headings, map(speed, (128, 2048)))
