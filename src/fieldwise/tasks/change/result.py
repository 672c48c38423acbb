"""What `detect_change` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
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


@dataclass(frozen=True, eq=False)
class Change:
    """`(row, col)` maps of what changed between two dates, in the kind of array that the first came as."""

    mask: Any
    """True where change is more likely than not, and false where either date is missing."""
    probability: Any
    """That of change, NaN where missing."""
    direction: Any
    """-1 where changed ground grew darker, 1 where it grew brighter, and 0 elsewhere."""
    noise: tuple[Noise, Noise]
    """That of each date."""
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """A matplotlib figure of one band on both dates, and of the change."""
        from fieldwise.tasks.change.figure import draw_change

        return draw_change(self, band)

    def save(
        self, path: PathLike, *, probability: PathLike | None = None, cog: bool = False, overwrite: bool = False
    ) -> None:
        """Write a raster (`.tif`) or polygons (`.gpkg`, `.geojson`, `.fgb`, `.shp`), by the ending of `path`."""
        from fieldwise.tasks.change.outputs import save_change

        save_change(self, path, probability, cog=cog, overwrite=overwrite)


@dataclass(frozen=True)
class ChangeSummary:
    """What `detect_change_file` found: how many pixels have each label."""

    unchanged: int
    darker: int
    brighter: int
    least_db: float | None
    """For one band of radar, the ratio beyond which ground counts as changed."""
    noise: tuple[Noise, Noise]

    def __str__(self) -> str:
        total, changed = self.unchanged + self.darker + self.brighter, self.darker + self.brighter
        bound = f" by more than {self.least_db:.1f} dB" if round(self.least_db or 0, 1) else ""
        if not changed:
            return f"Nothing changed{bound}."
        share = f"{100 * changed / total:.3g}% of pixels"
        return f"{share} changed{bound}: {self.darker:,} darker and {self.brighter:,} brighter."
