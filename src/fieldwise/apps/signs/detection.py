"""Hands and a face in pictures. This is all that knows MediaPipe.

It uses only models that are in MediaPipe's wheel. Those of Pose and Holistic would be downloaded.
"""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np

from fieldwise.core.errors import MissingExtraError, needs_extra
from fieldwise.core.quiet import ignoring
from fieldwise.core.types import Array

NEWEST_PYTHON = (3, 12)
# MediaPipe misses a hand that fills a photograph, unless this share is added on each side.
MARGIN = 0.3
# The side of the square in which a face is tracked, in widths of that face.
FACE_WINDOW = 3
NOISE = re.compile(rb"(?m)(?:[IW]\d{4} [\d:.]+ +\d+ \w+\.cc:\d+\]|INFO: Created Tensor|WARNING: All log messages).*\n")

_stderr_lock = threading.Lock()


def solutions() -> Any:
    """MediaPipe's graphs, or a refusal that says how to get them."""
    try:
        with needs_extra("signs"), ignoring():
            import mediapipe
    except MissingExtraError:
        if sys.version_info[:2] <= NEWEST_PYTHON:
            raise
        raise MissingExtraError(
            "Videos and photographs of signs need MediaPipe 0.10.14, which does not run on this Python: "
            "run pip install 'fieldwise[signs]' under Python 3.11 or 3.12."
        ) from None
    except ImportError as error:
        remedy = "install the system's libgl1 and libglib2.0-0, which its OpenCV needs"
        raise MissingExtraError(f"MediaPipe cannot be loaded ({error}): {remedy}.") from None
    if not hasattr(mediapipe, "solutions"):
        raise MissingExtraError(f"MediaPipe {mediapipe.__version__} has no models: run pip install 'fieldwise[signs]'.")
    return mediapipe.solutions


class Detector:
    """A context manager, for one photograph or for the frames of one video in order. Pictures are (row, col, RGB)."""

    def __init__(self, still: bool) -> None:
        self._still, self._stack = still, ExitStack()
        self._graphs: dict[str, Any] = {}
        self._window: tuple[slice, slice] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def hands(self, picture: Array) -> Array:
        """(2, 21, 3), NaN where there is none."""
        found = []
        if self._still:
            margins = np.round(MARGIN * np.array(picture.shape[:2])).astype(int)
            padded = np.pad(picture, [*zip(margins, margins, strict=True), (0, 0)], mode="edge")
            found = [_placed(hand, padded, -margins, picture) for hand in self._hands(padded)]
        if len(found) < 2:
            found = max(found, self._hands(picture), key=len)
        return np.array([*found, *[np.full((21, 3), np.nan)] * 2][:2], np.float32)

    def face(self, picture: Array) -> Array:
        """(468, 3) of the largest face, or NaN. The mesh's own detector sees only faces near the camera."""
        self._window = self._window or self._around_face(picture)
        if self._window:
            part = picture[self._window]
            for face in (
                self._run("face_mesh", "FaceMesh", part, static_image_mode=self._still).multi_face_landmarks or []
            ):
                return _placed(_points(face), part, [side.start for side in self._window], picture)
        self._window = None
        return np.full((468, 3), np.nan, np.float32)

    def _hands(self, picture: Array) -> list[Array]:
        found = self._run("hands", "Hands", picture, static_image_mode=self._still)
        return [_points(hand) for hand in found.multi_hand_landmarks or []]

    def _around_face(self, picture: Array) -> tuple[slice, slice] | None:
        found = self._run("face_detection", "FaceDetection", picture, model_selection=1).detections or []
        if not (boxes := [face.location_data.relative_bounding_box for face in found]):
            return None
        box, (rows, cols, _) = max(boxes, key=lambda box: box.width), picture.shape
        reach = FACE_WINDOW / 2 * box.width * cols + 1
        row, col = np.clip([box.ymin + box.height / 2, box.xmin + box.width / 2], 0, 1) * [rows, cols]
        return slice(max(int(row - reach), 0), int(row + reach)), slice(max(int(col - reach), 0), int(col + reach))

    def _run(self, module: str, name: str, picture: Array, **settings: Any) -> Any:
        with ignoring(UserWarning), ExitStack() as starting:
            if name not in self._graphs:
                graph = getattr(getattr(solutions(), module), name)
                # A graph logs from its own threads, until its first picture is done.
                starting.enter_context(_without_noise())
                self._graphs[name] = self._stack.enter_context(graph(**settings))
            return self._graphs[name].process(np.ascontiguousarray(picture))


def _points(found: Any) -> Array:
    return np.array([(point.x, point.y, point.z) for point in found.landmark], np.float32)


def _placed(points: Array, part: Array, corner: Any, picture: Array) -> Array:
    """From the coordinates of a part, whose first pixel is at this row and column, to those of the picture."""
    inner, outer = (np.array(each.shape)[[1, 0, 1]] for each in (part, picture))
    return np.asarray((points * inner + [corner[1], corner[0], 0]) / outer, np.float32)


@contextmanager
def _without_noise() -> Iterator[None]:
    """MediaPipe's C++ has no switch for its notices. Whatever else reaches standard error meanwhile is passed on."""
    with _stderr_lock, tempfile.TemporaryFile() as caught, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            caught.seek(0)
            stderr.write(NOISE.sub(b"", caught.read()))
