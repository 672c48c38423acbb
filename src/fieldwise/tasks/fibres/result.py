"""What `measure_fibres` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

import numpy as np

from fieldwise.core.header import Header
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.tables import Table
from fieldwise.noise.description import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = ("diameter", "diameter_error", "diameter_spread", "unit", "porosity", "direction", "alignment")
BINS = ("quantity", "from", "to", "share")


class Distribution(NamedTuple):
    """A histogram: the edges of its bins, and the share of the fibres' length in each."""

    edges: Array
    shares: Array

    @classmethod
    def of(cls, edges: Array, counts: Array) -> "Distribution":
        return cls(edges, counts / (counts.sum() or 1))

    def trimmed(self) -> "Distribution":
        """Without the empty bins at its ends."""
        used = np.flatnonzero(self.shares)
        first, last = (used[0], used[-1] + 1) if len(used) else (0, 0)
        return Distribution(self.edges[first : last + 1], self.shares[first:last])


@dataclass(frozen=True, eq=False)
class Fibres:
    """The figures of a mat. Those of an image without fibres are NaN.

    Attributes
    ----------
    diameter : float
        The mean along the fibres that can be seen.
    diameter_error : float
        Its standard error, for this image. Images of one mat differ by more.
    diameter_spread : float
        The standard deviation of the diameters.
    unit : {"µm", "pixels"}
        Of all lengths.
    porosity : float
        The share of the image in which no fibre is seen.
    direction : float
        The mean, in degrees clockwise from the top of the image, from 0 to 180.
    alignment : float
        The size of the mean of exp(2i direction): 0 for a random mat, and 1 for parallel fibres.
    diameters, directions : (edges, shares)
        Their histograms.
    polarity : {"bright", "dark"}
        Of the fibres.
    noise : Noise
        What was identified.
    """

    diameter: float
    diameter_error: float
    diameter_spread: float
    unit: str
    porosity: float
    direction: float
    alignment: float
    diameters: Distribution = field(repr=False)
    directions: Distribution = field(repr=False)
    polarity: Literal["bright", "dark"]
    noise: Noise = field(repr=False)
    header: Header = field(default_factory=Header, repr=False)

    def __str__(self) -> str:
        if np.isnan(self.diameter):
            return "No fibres were found."
        return (
            f"{self.polarity.capitalize()} fibres {self.diameter:.3g} ± {self.diameter_error:.2g} {self.unit} across, "
            f"porosity {self.porosity:.1%}, alignment {self.alignment:.2f} at {self.direction:.0f}°."
        )

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values. NaN becomes `None`."""
        return {name: value if (value := getattr(self, name)) == value else None for name in FIGURES}

    def plot(self) -> "Figure":
        """Draw the distributions of diameter and direction.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.fibres.figure import draw_fibres

        return draw_fibres(str(self), self.unit, self.diameters, self.directions)

    @with_options
    def save(self, path: PathLike, *, distributions: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the figures as one row of a CSV file.

        Parameters
        ----------
        path : path
            It ends in `.csv`.
        distributions : path, optional
            Where to write both histograms, with a row for each bin.
        **options
        """
        paths = {"output": path, "distributions": distributions}
        with open_outputs(fibre_outputs(self.header), paths, **options) as sinks:
            write_fibres(self, *sinks)


def fibre_outputs(header: Header) -> list[Table]:
    return [Table("output", header, FIGURES), Table("distributions", header, BINS)]


def write_fibres(fibres: Fibres, figures: Any, bins: Any) -> None:
    figures({name: np.array([value]) for name, value in fibres.to_dict().items()})
    for name, (edges, shares) in (("diameter", fibres.diameters), ("direction", fibres.directions)) if bins else ():
        bins(dict(zip(BINS, (np.full(len(shares), name), edges[:-1], edges[1:], shares), strict=True)))
