"""From an image's values to those that a network takes: about 0 on average, and about 1 in spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.masks import from_nearest
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.sample import MAX_WINDOWS, SIDE, draw_sample, draw_windows

# Of the photographs that encoders were trained on, where white is 1.
PHOTO_MEAN, PHOTO_SPREAD = (0.485, 0.456, 0.406), 0.226
# A window with under this share of the most varied one's spread is bare glass or a black border.
BLANK_SHARE = 0.2
# A picture's spread is taken as at least this share of its mean, so that an empty one's noise is not magnified.
MIN_CONTRAST = 0.08
# A positive band goes in as its logarithm if its bright tail is this many times as long as its dark one.
SKEW = 5
# A band whose median is this many spreads away, or whose spread differs this many times, is in other units.
OTHER_UNITS = 30


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each band less its centre, over its spread."""

    centres: Array
    spreads: Array
    logarithmic: Array | None = None
    """Of measurements: which bands go in as logarithms. All their tails are then drawn in by an inverse sinh."""

    @classmethod
    def of_frame(cls, frame: Array) -> Self:
        """It keeps the colours, as the encoder knows them."""
        white, mean = float(frame.max()) or 1.0, PHOTO_MEAN if len(frame) == 3 else [np.mean(PHOTO_MEAN)] * len(frame)
        return cls(white * np.array(mean), np.full(len(frame), white * PHOTO_SPREAD))

    @classmethod
    def of_picture(cls, source: Source) -> Self:
        """It takes out the stain's depth and the exposure."""
        values = textured_windows(source)[0].reshape(source.shape[0], -1)
        centres = np.nanmean(values, axis=1)
        return cls(centres, np.maximum(np.nanstd(values, axis=1), MIN_CONTRAST * abs(centres) + 1e-30))

    @classmethod
    def of_measurements(cls, samples: Sequence[Array], logarithmic: Array | None = None) -> Self:
        """Each sample is `(band, pixel)`."""
        values = np.hstack(samples)
        if not np.isfinite(values).any(axis=1).all():
            raise InputError("A band is empty: leave it out.")
        if logarithmic is None:
            low, middle, high = np.nanpercentile(values, (1, 50, 99), axis=1)
            logarithmic = (low > 0) & (high - middle > SKEW * (middle - low))
        values = _logged(values, logarithmic)
        low, middle, high = np.nanpercentile(values, (5, 50, 95), axis=1)
        spreads = np.where(high > low, (high - low) / 3.3, np.nanstd(values, axis=1))
        return cls(middle, np.where(spreads > 0, spreads, 1), logarithmic)

    def __call__(self, values: Array) -> Array:
        """With nothing missing."""
        values = values if self.logarithmic is None else _logged(values, self.logarithmic)
        centres, spreads = (part.astype(values.dtype)[:, None, None] for part in (self.centres, self.spreads))
        scaled = ((values - centres) / spreads).astype(np.float32, copy=False)
        if not (finite := np.isfinite(scaled)).all():
            scaled = _mirrored(scaled, np.asarray(finite.all(axis=0)))
        return scaled if self.logarithmic is None else np.asarray(np.arcsinh(scaled))

    def refuse_other_units(self, source: Source) -> None:
        here = Scaling.of_measurements([pixel_sample(source)], self.logarithmic)
        far = abs(here.centres - self.centres) > OTHER_UNITS * self.spreads
        far |= abs(np.log(here.spreads / self.spreads)) > 2 * np.log(OTHER_UNITS)
        far |= np.asarray(self.logarithmic) & (abs(here.centres - self.centres) > 2 * np.log(OTHER_UNITS))
        if far.mean() >= 0.5:
            raise InputError(
                f"Band {far.argmax() + 1} is on another scale than when the network was trained: "
                "convert the scene to the same units."
            )


def pixel_sample(source: Source) -> Array:
    """`(band, pixel)`."""
    return draw_sample(source)[..., ::4, ::4].reshape(source.shape[0], -1)


def textured_windows(source: Source) -> tuple[Array, list[Window]]:
    """A `(band, window, row, col)` sample, and its places. A large slide may be mostly glass, so more are tried."""
    large = source.shape[1] * source.shape[2] > 16 * MAX_WINDOWS * SIDE**2
    sample, corners = draw_windows(source, MAX_WINDOWS * (8 if large else 1))
    spreads = np.ma.masked_invalid(sample[..., ::2, ::2].mean(axis=0)).std(axis=(1, 2)).filled(0)
    kept = spreads >= BLANK_SHARE * spreads.max()
    return sample[:, kept], [Window(top, left, top + SIDE, left + SIDE) for top, left in corners[kept].tolist()]


def _mirrored(values: Array, known: Array) -> Array:
    """Gaps show the ground beyond their nearest edge. A flat fill would look like water, and mislead beside it."""
    if not known.any():
        return np.zeros_like(values)
    places = np.indices(known.shape)
    nearest = from_nearest(places.transpose(1, 2, 0), known).transpose(2, 0, 1)
    beyond = np.clip(2 * nearest - places, 0, np.subtract(known.shape, 1)[:, None, None])
    rows, cols = np.where(known[*beyond], beyond, nearest)
    return np.ascontiguousarray(values[:, rows, cols])


def _logged(values: Array, chosen: Array) -> Array:
    if chosen.any():
        values = values.copy()
        values[chosen] = np.log(np.maximum(values[chosen], 1e-30))
    return values
