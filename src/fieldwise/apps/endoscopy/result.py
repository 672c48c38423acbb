"""What is found in a frame, and in a film."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from fieldwise.core.header import Header
from fieldwise.core.masks import dilated
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import Raster, copy_rasters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# No tissue has this colour.
OUTLINE = (0, 255, 255)


@dataclass(frozen=True, eq=False)
class Finding:
    """A lesion that one frame may show.

    Attributes
    ----------
    probability : array
        float32 `(row, col)`, from 0 to 1.
    score : float
        That of the whole frame, from 0 to 1. Over 0.5, the frame is suspect.
    """

    probability: NDArray[np.float32] = field(repr=False)
    score: float
    frame: NDArray[np.uint8] = field(repr=False)
    header: Header = field(default_factory=Header, repr=False)

    @property
    def mask(self) -> NDArray[np.bool_]:
        """Where the probability is over a half."""
        return self.probability > 0.5

    def plot(self) -> "Figure":
        """Draw the frame with the mask's outline, and the probability.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from matplotlib import pyplot

        from fieldwise.report.figures import show

        figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 5), layout="constrained")
        show(left, f"Score {self.score:.2f}", outlined(np.moveaxis(self.frame, 0, 2), self.mask), 1, (0, 255))
        figure.colorbar(show(right, "Probability", self.probability, 1, (0, 1), "magma"))
        return figure

    @with_options
    def save(self, path: PathLike, **options: Unpack[SaveOptions]) -> None:
        """Write the probability.

        Parameters
        ----------
        path : path
            Its ending picks the format, as `.tif` does.
        **options
        """
        output = Raster(
            "output", (1, len(self.probability), self.frame.shape[2]), self.header.for_result("probability")
        )
        with open_outputs([output], {"output": path}, **options) as sinks:
            copy_rasters([self.probability], sinks)


class Moment(NamedTuple):
    """A run of suspect frames in a video, or one suspect picture.

    Attributes
    ----------
    file : str
    frame : int
        The frame with the highest score, counted from 0.
    score : float
        That frame's.
    area : float
        The share of that frame that the lesion covers.
    frames : int
        How many of the run are suspect.
    start, peak, end : float or None
        The times of the first, the highest and the last, in seconds. A picture has none.
    """

    file: str
    frame: int
    score: float
    area: float
    frames: int
    start: float | None
    peak: float | None
    end: float | None


@dataclass(frozen=True)
class Review:
    """What a search of a film wrote.

    Attributes
    ----------
    frames : int
        How many were searched.
    moments : tuple of Moment
        In order of time.
    """

    frames: int
    moments: tuple[Moment, ...]

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return {"frames": self.frames, "moments": [moment._asdict() for moment in self.moments]}

    def __str__(self) -> str:
        return f"{len(self.moments):,} suspect moment(s) in {self.frames:,} frame(s)."


def outlined(picture: Array, mask: Array) -> Array:
    """`(row, col, band)`, with a line just outside the mask, so that the lesion itself stays in view."""
    line = dilated(mask, 3 + 2 * (len(mask) // 400)) & ~mask
    return np.where(line[..., None], np.array(OUTLINE, np.uint8), picture)
