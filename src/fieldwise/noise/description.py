"""An image's noise."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, get_args

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Kind, PerAxis, PerBand, Units

KIND_OF_FIELD: dict[str, Kind] = {
    "sigma": "gaussian",
    "units": "speckle",
    "looks": "speckle",
    "floor": "speckle",
    "gain": "poisson",
    "offset": "poisson",
}
# The least and the most that each number of a `Noise` may be.
RANGES = {
    "sigma": (0, np.inf),
    "looks": (0.25, np.inf),
    "floor": (0, np.inf),
    "gain": (0, np.inf),
    "offset": (-np.inf, np.inf),
    "correlation": (0, 0.99),
    "falloff": (0.5, 10),
}
WORDS = {"sigma": "sigma {}", "looks": "{} looks", "floor": "noise floor {}", "gain": "gain {}", "offset": "offset {}"}
PER_AXIS = ("correlation", "falloff")
# Beyond this many looks, speckle is lost in the rounding of single precision.
MAX_LOOKS = 1e6


@dataclass(frozen=True, eq=False)
class CoarseMap:
    """`(band, row, col)` values on an even grid from corner to corner of a scene, or a single one for each band."""

    values: Array
    shape: tuple[int, ...] = (1, 1)

    def at(self, origin: Any, shape: tuple[int, ...]) -> Array:
        """Interpolated to the pixels of a tile, or shaped to broadcast over them."""
        if self.values[0].size == 1:
            return self.values
        down, across = (
            np.maximum(
                1 - np.abs(np.minimum((start + 0.5 + np.arange(size)) / whole, 1)[:, None] * (n - 1) - np.arange(n)), 0
            )
            for start, size, whole, n in zip(origin, shape, self.shape, self.values.shape[1:], strict=True)
        )
        return np.asarray(down.astype(self.values.dtype) @ self.values @ across.T.astype(self.values.dtype))


@dataclass(frozen=True, eq=False)
class Components:
    """Noise that bands share, as a mixture of independent fields of unit variance, each with its own spectrum.

    A camera's noise is such: fine grain in brightness, and wide blotches of colour.
    """

    mixing: Array
    """`(band, component)`. Its product with its transpose is the correlation between bands."""
    correlation: Array
    """`(component, 2)`, as is the next."""
    falloff: Array


@dataclass(frozen=True, kw_only=True)
class Noise:
    """The noise of an image. Pass one to any task to fix some fields; those left as `None` are estimated.

    In a result, fields that do not apply are `None`, and numbers are floats for one band and arrays for
    several. A band without noise has `sigma` or `gain` zero, or infinite `looks`.

    >>> print(Noise(looks=4.4, units="amplitude", correlation=(0.5, 0.4)))
    speckle in amplitude, 4.4 looks, correlation 0.50 between rows and 0.40 between columns
    """

    kind: Kind | None = None
    """Implied by any field that belongs to one kind."""
    sigma: PerBand | None = None
    """Gaussian: the standard deviation, in the image's units."""
    units: Units | None = None
    """Speckle: what the pixels hold. Complex pixels are read as intensity."""
    looks: PerBand | None = None
    """Speckle: the equivalent number of looks of the intensity."""
    floor: PerBand | None = None
    """Speckle: the thermal noise that was subtracted, in linear intensity. The variance is (mean + floor)^2 / looks."""
    gain: PerBand | None = None
    """Poisson: the value of one count. The variance is gain * (mean - offset)."""
    offset: PerBand | None = None
    """Poisson: the value of no counts."""
    correlation: PerAxis | None = None
    """Lag-1 correlation (of intensity, for speckle) between rows, then between columns: `(2,)` or `(band, 2)`."""
    falloff: PerAxis | None = None
    """Along each axis, the correlation at lag k is correlation^(k^falloff)."""
    band_correlation: Array | None = field(default=None, repr=False)
    """The `(band, band)` correlation of the noise between bands."""
    components: Components | None = field(default=None, repr=False, compare=False)
    """If two to four bands share their noise: its independent parts."""
    margin: float | None = field(default=None, repr=False, compare=False)
    """The natural log of the odds of this kind and units against the next likeliest. None if there was no choice."""
    level: CoarseMap | None = field(default=None, repr=False)
    """If it changes across the scene: the noise's standard deviation (of the log, for speckle) over the stated one."""

    def __post_init__(self) -> None:
        for name, choices in (("kind", get_args(Kind)), ("units", get_args(Units))):
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"Unknown {name} {getattr(self, name)!r}: choose {', '.join(choices)}.")
        for name, kind in KIND_OF_FIELD.items():
            if getattr(self, name) is not None:
                if self.kind not in (None, kind):
                    raise InputError(f"{name} describes {kind} noise, not {self.kind}: leave one of them out.")
                object.__setattr__(self, "kind", kind)
        if self.band_correlation is not None:
            matrix = np.atleast_2d(self.band_correlation)
            if not (np.all(matrix.diagonal() == 1) and np.all(np.abs(matrix) <= 1)):
                raise InputError("band_correlation must have ones on its diagonal, and nothing larger.")
        for name, given in self.numbers.items():
            (least, most), value = RANGES[name], given if given.dtype.kind in "iuf" else np.nan
            if not np.all((value >= least) & (value <= most) & (np.isfinite(value) | (name == "looks"))):
                bounds = f" from {least} to {most}" if most < np.inf else f" of {least} or more" * (least > -np.inf)
                raise InputError(f"{name} must be a number{bounds}, not {getattr(self, name)!r}.")

    @property
    def numbers(self) -> dict[str, Any]:
        """The fields of `RANGES` that are set, as arrays."""
        return {name: np.asarray(value) for name in RANGES if (value := getattr(self, name)) is not None}

    def for_bands(self, bands: int) -> Self:
        """The same noise with every number as an array over the bands."""
        spread: dict[str, Any] = {}
        for name, value in self.numbers.items():
            try:
                spread[name] = np.broadcast_to(value.astype(float), (bands, 2) if name in PER_AXIS else bands)
            except ValueError:
                each = "pair" if name in PER_AXIS else "value"
                raise InputError(f"Give {name} as one {each}, or one for each of the {bands} bands.") from None
        if self.band_correlation is not None and np.shape(self.band_correlation) != (bands, bands):
            raise InputError(f"Give band_correlation as a {bands} by {bands} matrix.")
        return replace(self, **spread)

    def band(self, index: int) -> Self:
        """The noise of one band of several, in plain floats."""
        numbers: dict[str, Any] = {
            name: tuple(value[index].tolist()) if name in PER_AXIS else float(value[index])
            for name, value in self.numbers.items()
        }
        return replace(self, band_correlation=None, components=None, level=self._level_of([index]), **numbers)

    def bands(self, chosen: Array) -> Self:
        """The noise of the bands that an array of booleans or of numbers chooses."""
        numbers = {name: value[chosen] for name, value in self.numbers.items()}
        if self.band_correlation is not None:
            numbers["band_correlation"] = np.asarray(self.band_correlation)[np.ix_(chosen, chosen)]
        if self.components:
            numbers["components"] = replace(self.components, mixing=self.components.mixing[chosen])
        return replace(self, level=self._level_of(chosen), **numbers)

    def _level_of(self, bands: Any) -> CoarseMap | None:
        return replace(self.level, values=self.level.values[bands]) if self.level else None

    def for_layers(self, bands: Array) -> Self:
        """For a series whose layers are these bands. Numbers given for each band are repeated for each date."""
        count = bands.max() + 1
        repeated: dict[str, Any] = {
            name: value[bands]
            for name, value in self.numbers.items()
            if value.ndim == 1 + (name in PER_AXIS) and len(value) == count
        }
        return replace(self, **repeated)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values. Infinite looks become `None`."""
        values = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.name != "components"}
        values["level"] = self.level and self.level.values.round(3)
        return {
            name: value
            if isinstance(value, str | None)
            else np.where(np.isfinite(value), value, np.array(None)).tolist()
            for name, value in values.items()
        }

    @property
    def mean_shape(self) -> tuple[Array, Array]:
        """The correlation and the falloff along each axis, on average over the bands."""
        return np.mean(np.asarray(self.correlation), axis=0), np.mean(np.asarray(self.falloff), axis=0)

    @property
    def noisy(self) -> Array:
        """Which bands have noise to remove."""
        if self.looks is not None:
            return np.asarray(np.less(self.looks, MAX_LOOKS))
        level = self.gain if self.sigma is None else self.sigma
        return np.asarray(level is None or np.greater(level, 0))

    @property
    def odds(self) -> str:
        """The `margin` in words."""
        ratio = np.exp(self.margin or 0)
        return "over 100 times" if ratio > 100 else f"{ratio:.{int(ratio < 10)}f} times"

    def __str__(self) -> str:
        noisy = self.noisy
        if not noisy.any():
            return "no measurable noise"
        if not noisy.all():
            return f"{self.for_bands(len(noisy)).bands(noisy)}; none in {np.sum(~noisy)} of {len(noisy)} bands"
        names = {None: "noise", "gaussian": "Gaussian noise", "poisson": "Poisson noise", "speckle": "speckle"}
        parts = [names[self.kind] + (f" in {self.units.replace('db', 'dB')}" if self.units else "")]
        for name, words in WORDS.items():
            if (value := getattr(self, name)) is not None and np.any(value):
                parts.append(words.format(_span(value, ".3g")))
        if self.correlation is not None:
            rows, cols = (_span(axis, ".2f") for axis in (self.correlation * np.ones(2)).T)
            correlated = f"correlation {rows} between rows and {cols} between columns"
            parts.append(correlated if np.any(self.correlation) else "uncorrelated")
        if self.components:
            parts.append("shared between bands")
        if self.level and np.ptp(self.level.values):
            parts.append(f"{_span(self.level.values, '.2f')} times as strong across the scene")
        return ", ".join(parts).replace(", 1 looks", ", 1 look")


def _span(values: PerBand, form: str) -> str:
    least, most = format(np.min(values), form), format(np.max(values), form)
    return least if least == most else f"{least} to {most}"
