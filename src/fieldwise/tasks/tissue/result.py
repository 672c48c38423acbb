"""What `analyze_tissue` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.tissue.estimates import Estimate, pooled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ("name", "time", "day", "images", "quantity", "value", "error", "unit")


@dataclass(frozen=True)
class Measurement:
    """The figures of one image, or of all at one time.

    Attributes
    ----------
    name : str
        The image's, or the time's.
    time : str
        A date, or words such as "week 2". It is empty if the images have no times.
    day : float
        The time in days.
    images : int
        How many are pooled.
    shares : dict of str to (value, error)
        Each class's share of the area, from 0 to 1, with its standard error.
    fibres : dict of str to (value, error)
        Their diameter, porosity and alignment and, for one image, their direction. It is empty if no class is fibres.
    """

    name: str
    time: str
    day: float
    images: int
    shares: dict[str, Estimate]
    fibres: dict[str, Estimate]

    @classmethod
    def pool(cls, parts: Sequence[Self]) -> Self:
        """Directions are left out: each image was turned its own way."""
        first = parts[0]
        shares = {name: pooled([part.shares[name] for part in parts]) for name in first.shares}
        fibres = {name: pooled([part.fibres[name] for part in parts]) for name in first.fibres if name != "direction"}
        return cls(first.time or "all", first.time, first.day, sum(part.images for part in parts), shares, fibres)


@dataclass(frozen=True)
class Tissue:
    """What `analyze_tissue` measured and wrote.

    Attributes
    ----------
    images, trend : tuple of Measurement
        Of each image, and of each time, in order of time.
    unit : {"µm", "pixels"}
        Of the fibres' diameters.
    files : tuple of Path
        The report, the two tables, and each image's classes and colour map.
    """

    images: tuple[Measurement, ...]
    trend: tuple[Measurement, ...]
    unit: str
    files: tuple[Path, ...]

    def __str__(self) -> str:
        return "\n".join(
            f"{each.name}: " + ", ".join(f"{name} {s.value:.1%} ± {s.error:.1%}" for name, s in each.shares.items())
            for each in self.trend
        )

    def plot(self) -> "Figure":
        """Draw each class's share of the area through time, with bars of one standard error.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from matplotlib import pyplot

        figure, axes = pyplot.subplots(layout="constrained")
        days, names, lines = [each.day for each in self.trend], list(self.trend[0].shares), []
        for name in names:
            values, errors = 100 * np.array([each.shares[name][:2] for each in self.trend]).T
            lines.append(axes.errorbar(days, values, errors, marker="o", capsize=3))
        for label in axes.legend(lines, names).get_texts():
            label.set_parse_math(False)
        axes.set(xlabel="Day", ylabel="Share of the area, %", ylim=(0, None))
        return figure

    def rows(self, measurements: Sequence[Measurement]) -> list[dict[str, Any]]:
        """A row for each figure, as the tables have them.

        Parameters
        ----------
        measurements : sequence of Measurement
            `images` or `trend`.

        Returns
        -------
        list of dict
            What could not be measured is `None`.
        """
        units, rows = {"diameter": self.unit, "direction": "degrees"}, []
        for each in measurements:
            figures = [(name, share, "share") for name, share in each.shares.items()]
            figures += [(f"fibre {name}", figure, units.get(name, "")) for name, figure in each.fibres.items()]
            for quantity, figure, unit in figures:
                numbers = [float(f"{number:.5g}") if np.isfinite(number) else None for number in figure[:2]]
                cells = each.name, each.time, each.day, each.images, quantity, *numbers, unit
                rows.append(dict(zip(COLUMNS, cells, strict=True)))
        return rows


def as_columns(rows: list[dict[str, Any]]) -> dict[str, Array]:
    return {name: np.array([row[name] for row in rows], object) for name in COLUMNS}
