"""What a copy tells of itself."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fieldwise.apps.watermark import order
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Array, PathLike
from fieldwise.io.writers.outputs import Document, open_outputs
from fieldwise.io.writers.protocol import Overwrite

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, VERSION = "fieldwise reading", 1


@dataclass(frozen=True)
class Geometry:
    """What was done to the original: it was mirrored, rotated, and then stretched and cropped.

    Attributes
    ----------
    mirrored : bool
        Whether left and right were exchanged.
    rotation : float
        Degrees anticlockwise.
    zoom : float
        The original's size over that of the part in view: 1.41 if half its area is left. Resizing does not change it.
    aspect : float
        How much more it was stretched across than down.
    """

    mirrored: bool
    rotation: float
    zoom: float
    aspect: float

    @classmethod
    def of(cls, frequencies: Array) -> Self:
        """From the linear map of (row, column) frequencies, whose inverse transpose maps points."""
        points = np.linalg.inv(frequencies).T
        mirrored = bool(np.linalg.det(points) < 0)
        down, across = np.linalg.norm(points, axis=1)
        turn = points * (1, -1 if mirrored else 1) / [[down], [across]]
        rotation = math.degrees(math.atan2(turn[1, 0] - turn[0, 1], np.trace(turn)))
        return cls(mirrored, round(rotation, 1) + 0, round(math.sqrt(down * across), 3), round(float(across / down), 3))

    def __str__(self) -> str:
        changes = {
            "mirrored": self.mirrored,
            f"rotated by {self.rotation:g} degrees": abs(self.rotation) > 0.3,
            f"zoomed by {self.zoom:.2f}": abs(self.zoom - 1) > 0.01,
            f"stretched across by {self.aspect:.2f}": abs(self.aspect - 1) > 0.01,
        }
        return ", ".join(text for text, happened in changes.items() if happened) or "unchanged"


@dataclass(frozen=True, eq=False)
class Reading:
    """The mark in a copy, and what was done to the copy.

    Attributes
    ----------
    message : bytes or None
        The 8 bytes, or None if no mark of this key was found.
    false_alarm : float
        A bound on the probability that a message would verify by chance, in as many attempts. 1 if none did.
    geometry : Geometry or None
        What was undone to read it.
    frames : ndarray
        Each frame's number in the original, from 0, to within about two; -1 where a frame does not tell.
        It is empty for a picture, and after a quick reading.
    """

    message: bytes | None = None
    false_alarm: float = 1.0
    geometry: Geometry | None = None
    frames: Array = field(default_factory=lambda: np.empty(0, int))

    @property
    def text(self) -> str | None:
        """The message as `embed` takes it in a string: text if it is printable, or else 16 hexadecimal digits."""
        if self.message is None:
            return None
        text = self.message.rstrip(b"\0").decode(errors="surrogateescape")
        return text if text and text.isprintable() else self.message.hex()

    @property
    def dropped(self) -> list[int]:
        """The original's frames that were cut, in runs of 4 or more, before the last one that is left."""
        return order.dropped(self.frames)

    @property
    def reordered(self) -> list[int]:
        """The copy's frames at which the original jumps back, by 6 frames or more."""
        return order.reordered(self.frames)

    def plot(self) -> "Figure":
        """Draw each frame's place in the original, on which a cut is a step up and a jump back is a step down.

        Returns
        -------
        matplotlib.figure.Figure
        """
        if not len(self.frames):
            raise InputError("This reading has no frames to draw: read a marked video, without quick.")
        from matplotlib import pyplot

        figure, axes = pyplot.subplots(layout="constrained")
        axes.plot(np.where(self.frames == order.UNPLACED, np.nan, self.frames), ".")
        axes.set(xlabel="Frame of the copy", ylabel="Frame of the original")
        axes.set_xlim(-1, len(self.frames))
        axes.set_title(f"{self.text}: {self.geometry}", parse_math=False)
        return figure

    def save(self, path: PathLike, *, overwrite: Overwrite = False) -> None:
        """Write it as JSON: the format's version, and then what `to_dict` gives.

        Parameters
        ----------
        path : str or path
            A `.json` file.
        overwrite : bool or "ours"
            Replace the file, if it exists. "ours" replaces only a reading.
        """
        output = Document("output", Header(), FORMAT, (".json",))
        with open_outputs([output], {"output": path}, overwrite=overwrite) as (scratch,):
            scratch.write_text(json.dumps({FORMAT: VERSION, **self.to_dict()}) + "\n", "utf-8")

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return {
            "message": None if self.message is None else self.message.hex(),
            "text": self.text,
            "false_alarm": self.false_alarm,
            "geometry": self.geometry and asdict(self.geometry),
            "frames": self.frames.tolist(),
            "dropped": self.dropped,
            "reordered": self.reordered,
        }

    def __str__(self) -> str:
        if self.message is None:
            return "No mark was found: the key is another, or the copy is unmarked or has lost its mark."
        lines = {"Message": self.text, "False alarm": f"{self.false_alarm:.1e}", "Geometry": self.geometry}
        if len(self.frames):
            lines["Frames"] = f"{np.sum(self.frames != order.UNPLACED)} of {len(self.frames)} placed"
            lines |= {"Cut from the original": _runs(self.dropped), "Jumps back at": _runs(self.reordered)}
        return "\n".join(f"{name}: {value}" for name, value in lines.items())


def _runs(numbers: list[int]) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if numbers else []
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs) or "none"
