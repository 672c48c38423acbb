"""The hands and the face of a clip, checked, and their files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from fieldwise.apps.signs import archive
from fieldwise.apps.signs.features import FACE_POINTS
from fieldwise.apps.signs.tracks import MIN_PALM, Sign, is_seen, palm_length, sign_of
from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Array, PathLike
from fieldwise.io.writers.outputs import Document, open_outputs
from fieldwise.io.writers.protocol import Overwrite

FORMAT, VERSION = "fieldwise landmarks", 1
ENDINGS: tuple[str, ...] = (".npy", ".npz")
MESH_SIZES = (468, 478)
RATE = 15
"""About so many frames a second are enough."""
MAX_SECONDS = 3600
# In widths or heights of the picture, beyond which the hands are not in MediaPipe's coordinates.
MAX_COORDINATE = 10


@dataclass(frozen=True, eq=False)
class Landmarks:
    """What is kept of a clip, in MediaPipe's coordinates: x and y from 0 to 1 across the picture, z on the scale of x.

    Attributes
    ----------
    hands : array
        (frame, 2, 21, 3), the two in any order. NaN or all zeros where no hand was found.
    face : array, optional
        (frame, 468 or 478, 3), MediaPipe's face mesh. NaN or all zeros where none was found.
    aspect : float
        The picture's width over its height.
    rate : float, optional
        Frames a second. Without it, signs are recognised as at 15, and cannot be timed.

    Examples
    --------
    >>> Landmarks(np.zeros((30, 2, 21, 3)), aspect=9 / 16, rate=30)
    Landmarks(30 frames, 0 with a hand, 0 with a face)
    """

    hands: Array
    face: Array | None = None
    aspect: float = 16 / 9
    rate: float | None = None
    files: tuple[str, ...] = field(default=(), repr=False)
    """What they were found in, which saving never replaces."""

    def __post_init__(self) -> None:
        checks.number("aspect", self.aspect, 1 / 16, 16)
        rate = RATE if self.rate is None else checks.number("rate", self.rate, 1, 1000)
        hands = _checked("hands", self.hands, "(frame, 2, 21, 3)", [(2, 21, 3)])
        refuse_too_long(len(hands) / rate)
        hands[palm_length(hands) <= 2 * MIN_PALM] = np.nan
        object.__setattr__(self, "hands", hands)
        if self.face is not None:
            face = _checked("face", self.face, "(frame, 468 or 478, 3)", [(size, 3) for size in MESH_SIZES])
            if len(face) != len(hands):
                raise InputError(f"The face has {len(face)} frames and the hands {len(hands)}: give as many of each.")
            object.__setattr__(self, "face", face)

    def __repr__(self) -> str:
        hands, faces = is_seen(self.hands).any(axis=1).sum(), 0 if self.face is None else is_seen(self.face).sum()
        return f"Landmarks({len(self.hands)} frames, {hands} with a hand, {faces} with a face)"

    def save(self, path: PathLike, *, overwrite: Overwrite = False) -> None:
        """Write them as `.npz`, which stands for the clip in training and recognition, and holds no picture.

        Parameters
        ----------
        path : str or path
            The file to write.
        overwrite : bool or "ours"
            Replace the file, if it exists. "ours" replaces only landmarks that fieldwise wrote.
        """
        with open_outputs([landmarks_output(self.files)], {"output": path}, overwrite=overwrite) as (scratch,):
            self.write(scratch)

    def write(self, path: Path) -> None:
        """`save`, without its care for existing files."""
        fields = {name: getattr(self, name) for name in ("hands", "face", "aspect", "rate")}
        archive.write(path, FORMAT, VERSION, {name: value for name, value in fields.items() if value is not None})

    @classmethod
    def read(cls, path: Path) -> Self:
        """From `.npy`, which holds the hands alone, or from `.npz`."""
        with archive.reading(path, "landmarks", "give a .npy of hands, or a .npz with an array called hands"):
            arrays = archive.read(path, FORMAT, VERSION, bare="hands")
            numbers = {name: float(arrays[name]) for name in ("aspect", "rate") if name in arrays}
            hands = arrays["hands"]
        try:
            return cls(hands, arrays.get("face"), files=(str(path.absolute()),), **numbers)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


class Clip:
    """Landmarks at about `RATE`, in picture heights from the picture's centre."""

    def __init__(self, landmarks: Landmarks) -> None:
        step = frame_step(rate := landmarks.rate or RATE)
        scale, centre = np.array([landmarks.aspect, 1, landmarks.aspect]), [0.5, 0.5, 0]
        self.rate = rate / step
        self.hands: Array = (landmarks.hands[::step] - centre) * scale
        self.face = None if landmarks.face is None else (landmarks.face[::step, FACE_POINTS] - centre) * scale

    def sign(self, span: slice) -> Sign:
        return sign_of(self.hands[span], None if self.face is None else self.face[span], self.rate)


def frame_step(rate: float) -> int:
    return max(round(rate / RATE), 1)


def landmarks_output(files: tuple[str, ...]) -> Document:
    return Document("output", Header(files=files), FORMAT, (".npz",))


def refuse_too_long(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(f"The clip lasts over {MAX_SECONDS // 60} minutes: cut it into shorter ones.")


def _checked(name: str, given: Any, form: str, shapes: list[tuple[int, ...]]) -> Array:
    """A copy, in which a hand or a face is whole or is all NaN."""
    points = checks.real(name, given)
    if points.shape[1:] not in shapes:
        raise InputError(f"The {name} must be landmarks of shape {form}, not {points.shape}.")
    if (abs(points) > MAX_COORDINATE).any():
        raise InputError(f"The {name} must be in MediaPipe's coordinates: divide pixels by the picture's size.")
    whole = np.isfinite(points).all(axis=(-2, -1), keepdims=True) & points.any(axis=(-2, -1), keepdims=True)
    return np.where(whole, points, np.nan).astype(np.float32)
