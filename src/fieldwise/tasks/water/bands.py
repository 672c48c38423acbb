"""Which band of a scene shows water best, and in which units."""

import re
from pathlib import PurePath

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Array, Units
from fieldwise.noise import speckle

# In order of preference. Wind brightens water far less in the first two.
POLARISATIONS = CROSS, CO = ("VH", "HV"), ("VV", "HH")
# The brightest tenth of land is over this many dB if it is co-polarised, and under it if not.
BRIGHT_LAND = -11
# If the brightest tenth is in this range, a band may be co-polarised sea or cross-polarised land.
AMBIGUOUS = (-21, -16.5)
# The median of calibrated backscatter lies in this range of dB.
CALIBRATED = (-45, 5)


def units_of(sample: Array, stated: Units | None) -> Units:
    """Calibrated backscatter is mostly under 1, so its sign tells decibels from linear units."""
    return "db" if np.nanmedian(sample) < -1 else stated or "intensity"


def polarisations(sample: Array, units: Units, header: Header, stated: str | None) -> dict[str, int]:
    """The band of each polarisation in a `(band, ...)` sample: as stated, by the names, or else by the levels."""
    named = [_named(name) for name in header.band_names]
    if not any(named) and len(header.files) and len(sample) == max(len(header.parts), 1):
        named = [_named(PurePath(path).name) for path, *_ in header.parts or [header.files]]
    if not any(named):
        named = _by_level(sample, units, stated)
    found = {name: named.index(name) for name in (*CROSS, *CO) if name in named and stated in (None, name)}
    if len(set(named) - {None}) < len(named) - named.count(None):
        raise InputError("The image has several bands of one polarisation: give one date, in one kind of backscatter.")
    if not found:
        raise InputError(f"The image has no {stated} band: leave out polarisation, or name one that it has.")
    return found


def refuse_uncalibrated(band: Array, units: Units) -> None:
    median = _decibels(band, units, 50)
    if not CALIBRATED[0] < median < CALIBRATED[1]:
        raise InputError(
            f"Water is found by its calibrated level, and this image's median is {median:.0f} dB: "
            "give sigma0 or gamma0, in dB or linear, or draw some water and land for classify."
        )


def _named(name: str | None) -> str | None:
    """A ratio such as VV/VH names two, and so none."""
    found = set(re.findall(r"(?<![A-Z])[HV]{2}(?![A-Z])", (name or "").upper()))
    return found.pop() if len(found) == 1 else None


def _by_level(sample: Array, units: Units, stated: str | None) -> list[str | None]:
    if len(sample) > 2:
        raise InputError(f"The image has {len(sample)} bands, and none is named VV, VH, HH or HV: give one or two.")
    levels = [_decibels(band, units, 90) for band in sample]
    if len(sample) == 1:
        if not stated and AMBIGUOUS[0] < levels[0] < AMBIGUOUS[1]:
            raise InputError("This band could be water in VV or land in VH: give its polarisation (--polarisation).")
        return [stated or (CO if levels[0] > BRIGHT_LAND else CROSS)[0]]
    pair: list[str | None] = [stated if stated in kind else kind[0] for kind in POLARISATIONS]
    return pair[::-1] if levels[0] > levels[1] else pair


def _decibels(band: Array, units: Units, percentile: float) -> float:
    values = band[np.isfinite(band) & (band != 0)]
    intensity = np.percentile(speckle.bounded_intensity(values, units), percentile) if values.size else 0
    return float(10 * np.log10(max(intensity, 1e-30)))
