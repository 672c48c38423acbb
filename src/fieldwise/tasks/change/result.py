"""What `detect_change` returns."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Unpack

import numpy as np

from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster, read_tiles, write_tile
from fieldwise.io.writers.tables import Patches
from fieldwise.noise.description import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The values of a change raster, in which 0 is missing.
UNCHANGED, DARKER, BRIGHTER = 1, 2, 3
LEGEND = (
    ClassEntry(UNCHANGED, "unchanged", (235, 235, 235)),
    ClassEntry(DARKER, "darker", (33, 102, 172)),
    ClassEntry(BRIGHTER, "brighter", (214, 96, 77)),
)
PATCH_FIELDS = ("patch", "direction", "pixels", "area", "confidence")
DIRECTIONS = {-1: ("darker",), 1: ("brighter",)}


@dataclass(frozen=True, eq=False)
class Change:
    """`(row, col)` maps of what changed between two dates, in the kind of array that the first came as.

    Attributes
    ----------
    mask : array or DataArray
        True where change is more likely than not, and false where either date is missing.
    probability : array or DataArray
        That of change, NaN where missing.
    direction : array or DataArray
        -1 where changed ground grew darker, 1 where it grew brighter, and 0 elsewhere.
    noise : pair of Noise
        That of each date.
    """

    mask: Pixels
    probability: Pixels
    direction: Pixels
    noise: tuple[Noise, Noise]
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """Draw one band on both dates, and the change.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.change.figure import draw_change

        return draw_change(self.preview, self.noise, band)

    @with_options
    def save(self, path: PathLike, *, probability: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the map, with the input's georeferencing.

        Parameters
        ----------
        path : path
            A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 1 for unchanged, 2 for darker, 3 for brighter and 0
            for missing. A vector file (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a polygon for each changed patch.
        probability : path, optional
            Where to write the probability of change.
        **options
        """
        outputs = change_outputs(self.mask.shape, self.header)
        with open_outputs(outputs, {"output": path, "probability": probability}, **options) as sinks:
            # One array holds all of the result, so that a lazy one is computed once.
            for window, values in read_tiles(self.probability + 2 * self.direction):
                direction = (values > 1).astype(np.int8) - (values < 0)
                labels = np.array([UNCHANGED, BRIGHTER, DARKER], np.uint8)[direction] * np.isfinite(values)
                chance = values - 2 * direction
                write_tile(sinks, window, (labels, chance, np.nan_to_num(chance * direction)))


def change_outputs(shape: tuple[int, ...], header: Header) -> list[Output]:
    """The labels, the probability, and the signed probability, of which polygons are made."""
    plane = 1, shape[-2], shape[-1]
    return [
        Raster("output", plane, replace(header.for_result("change"), classes=LEGEND), np.uint8),
        Raster("probability", plane, header.for_result("probability")),
        Patches("output", header, "change", PATCH_FIELDS, shape=plane, labels=DIRECTIONS, split=_sign_and_size),
    ]


def _sign_and_size(signed: Array) -> tuple[Array, Array]:
    return np.sign(signed[0]), np.abs(signed[0])


@dataclass(frozen=True)
class ChangeSummary:
    """What `detect_change_file` found.

    Attributes
    ----------
    unchanged, darker, brighter : int
        How many pixels have each label.
    least_db : float or None
        For one band of radar, the ratio beyond which ground counts as changed.
    noise : pair of Noise
        That of each date.
    """

    unchanged: int
    darker: int
    brighter: int
    least_db: float | None
    noise: tuple[Noise, Noise]

    def __str__(self) -> str:
        total, changed = self.unchanged + self.darker + self.brighter, self.darker + self.brighter
        bound = f" by more than {self.least_db:.1f} dB" if round(self.least_db or 0, 1) else ""
        if not changed:
            return f"Nothing changed{bound}."
        share = f"{100 * changed / total:.3g}% of pixels"
        return f"{share} changed{bound}: {self.darker:,} darker and {self.brighter:,} brighter."
