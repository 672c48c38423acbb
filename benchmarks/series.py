"""Radar series beside Quegan's multi-temporal filter, and beside denoising each date."""

import numpy as np
from measuring import cpu_seconds, error_db
from recipes import quegan
from results import record

import fieldwise as fw
from fieldwise.models import scenes
from fieldwise.noise import speckle


def growing_fields(dates: int, side: int, rng: np.random.Generator) -> np.ndarray:
    """Farmland on which each field has a season of its own."""
    base = np.log(np.minimum(scenes.farmland((side, side), rng=rng), 0.5))
    phases = 2 * np.pi * np.arange(dates)[:, None, None] / 30
    return np.exp(base + 0.4 * np.sin(phases + 3 * base) + 0.1 * rng.standard_normal((dates, 1, 1)))


def compare(dates: int, side: int) -> tuple:
    rng = np.random.default_rng(dates)
    clean = growing_fields(dates, side, rng)
    noisy = np.float32([date * speckle.simulate(date.shape, 1, 0.35, rng=rng) for date in clean])

    def error(estimate: np.ndarray) -> float:
        return error_db(np.sqrt(estimate), np.sqrt(clean))

    stream, alone = fw.StreamingFilter(), np.array([fw.denoise(date).image for date in noisy])
    streamed = np.array([stream.update(date).image for date in noisy])
    ours, best = error(fw.denoise_series(noisy).image), min(error(quegan(noisy, w)) for w in (5, 7, 11, 15))
    holed = noisy.copy()
    holed[: dates // 3, :, side // 2 :] = np.nan
    single = dates * cpu_seconds(lambda: fw.denoise(noisy[0]))
    jobs = (
        lambda: fw.denoise_series(noisy),
        lambda: fw.denoise_series(holed),
        lambda: fw.denoise_series(holed, fill=True),
    )
    gains = best - ours, error(alone) - ours, error(alone) - error(streamed)
    return (
        f"{dates} x {side} x {side}",
        *(f"{gain:+.1f}" for gain in gains),
        *(f"{cpu_seconds(job, 2) / single:.2f}" for job in jobs),
    )


if __name__ == "__main__":
    gains = "dB on Quegan", "dB on each date alone", "Streaming, dB on each alone"
    rows = (compare(dates, side) for dates, side in ((5, 512), (10, 128), (30, 192)))
    record("series", ("Series", *gains, "CPU", "CPU, partial", "CPU, filled"), rows)
