"""Timed glosses, as a table and as subtitles."""

import html
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Array, PathLike
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output, Overwrite
from fieldwise.io.writers.tables import Table

FIELDS = ("start_s", "end_s", "gloss", "probability", "second_gloss", "second_probability")
SHOWN = 5
WORD_JOINER = "\u2060"
OUR_SUBTITLES = re.compile(r"(WEBVTT\n\n)?(\d+\n[\d:.,]+ --> [\d:.,]+\n.+ \(\d+%\)\n\n)*")


class TimedGloss(NamedTuple):
    """One sign of a clip.

    Attributes
    ----------
    start, end : float
        In seconds from the first frame. NaN if the clip's rate is unknown.
    ranked : tuple of (gloss, probability)
        Every gloss, best first. `gloss` and `probability` are those of the best.
    """

    start: float
    end: float
    ranked: tuple[tuple[str, float], ...]

    @property
    def gloss(self) -> str:
        return self.ranked[0][0]

    @property
    def probability(self) -> float:
        return self.ranked[0][1]


@dataclass(frozen=True)
class Transcript:
    """The signs of a clip.

    Attributes
    ----------
    signs : tuple of TimedGloss
        In order. There are none if the clip shows no hand.
    """

    signs: tuple[TimedGloss, ...]
    files: tuple[str, ...] = field(default=(), repr=False)

    def save(self, path: PathLike, *, overwrite: Overwrite = False) -> None:
        """Write a table or subtitles.

        Parameters
        ----------
        path : str or path
            A `.csv`, `.srt` or `.vtt` file.
        overwrite : bool or "ours"
            Replace the file, if it exists. "ours" replaces only one that fieldwise wrote.
        """
        with open_outputs(transcript_outputs("output", self.files), {"output": path}, overwrite=overwrite) as sinks:
            (sinks[0] or sinks[1])(self.columns())

    def columns(self) -> dict[str, Array]:
        if any(math.isnan(sign.start) for sign in self.signs):
            raise InputError("These landmarks have no times: give their frames a second as rate (--rate).")
        rows: list[list[Any]] = [[start, end, *ranked[0], *ranked[1]] for start, end, ranked in self.signs]
        cells = np.array([[c if isinstance(c, str) else round(c, 3) for c in row] for row in rows], object)
        return dict(zip(FIELDS, cells.reshape(-1, len(FIELDS)).T, strict=True))

    def to_dict(self) -> dict[str, Any]:
        def described(sign: TimedGloss) -> dict[str, Any]:
            start, end = (None if math.isnan(time) else time for time in (sign.start, sign.end))
            return {"start": start, "end": end, "gloss": sign.gloss, "probabilities": dict(sign.ranked)}

        return {"signs": list(map(described, self.signs))}

    def __str__(self) -> str:
        lines = []
        for start, end, ranked in self.signs:
            likely = [ranked[0], *(pair for pair in ranked[1:SHOWN] if pair[1] >= 0.005)]
            times = "" if math.isnan(start) else f"{start:7.2f} {end:7.2f}  "
            lines.append(times + ", ".join(caption(*pair) for pair in likely))
        return "\n".join(lines)


@dataclass(frozen=True)
class Subtitles:
    """An `Output` of SubRip or WebVTT cues. Its sink takes a transcript's columns."""

    name: str
    header: Header
    endings: tuple[str, ...] = (".srt", ".vtt")

    def check(self, path: Path) -> None:
        pass

    def is_ours(self, path: Path) -> bool:
        return bool(OUR_SUBTITLES.fullmatch(path.read_text(encoding="utf-8", errors="replace")))

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator[Callable[[dict[str, Array]], None]]:
        web = path.suffix == ".vtt"

        def write(table: dict[str, Array]) -> None:
            for number, (*times, gloss, chance) in enumerate(
                zip(*(table[name] for name in FIELDS[:4]), strict=True), 1
            ):
                # SubRip has no escapes, so its markup is broken with a character that has no width.
                text = html.escape(gloss, quote=False) if web else re.sub(r"[<{\\]|--", rf"\g<0>{WORD_JOINER}", gloss)
                span = " --> ".join(_timestamp(time, "." if web else ",") for time in times)
                file.write(f"{number}\n{span}\n{caption(text, chance)}\n\n")

        with path.open("w", encoding="utf-8") as file:
            file.write("WEBVTT\n\n" * web)
            yield write


def transcript_outputs(name: str, files: tuple[str, ...]) -> Sequence[Output]:
    return Table(name, Header(files=files), FIELDS), Subtitles(name, Header(files=files))


def caption(gloss: str, probability: float) -> str:
    return f"{gloss} ({probability:.0%})"


def _timestamp(seconds: float, point: str) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02}{point}{milliseconds % 1000:03}"
