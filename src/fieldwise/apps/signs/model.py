"""A trained model: recognising, transcribing and saving."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from fieldwise.apps.signs import media, model_file
from fieldwise.apps.signs.detection import solutions
from fieldwise.apps.signs.features import both_ways
from fieldwise.apps.signs.landmarks import Clip, Landmarks
from fieldwise.apps.signs.matching import Matcher
from fieldwise.apps.signs.pauses import between_holds, between_rests
from fieldwise.apps.signs.tracks import Sign, is_seen
from fieldwise.apps.signs.transcript import TimedGloss, Transcript, transcript_outputs
from fieldwise.apps.signs.validation import Validation
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array, PathLike
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output, Overwrite


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` learned. A clip is the path of a video, a photograph or landmarks; an array; or `Landmarks`.

    Attributes
    ----------
    glosses : tuple of str
        In Unicode's form NFC.
    validation : Validation
        The accuracy and the most confused pairs, on examples that were held out.
    left_out : tuple of str
        A sentence for each file or gloss that training could not use. These are not saved.
    """

    glosses: tuple[str, ...]
    validation: Validation
    left_out: tuple[str, ...]
    hands_only: Matcher = field(repr=False)
    with_face: Matcher | None = field(repr=False)
    files: tuple[str, ...] = field(default=(), repr=False)
    """What it was made from or read from, which no output replaces."""

    @property
    def uses_face(self) -> bool:
        """Whether lips and face count, in clips that show them."""
        return self.with_face is not None

    def recognise(self, clip: Any, *, progress: media.Progress = None) -> list[tuple[str, float]]:
        """Tell which sign a clip shows, once or several times over.

        Parameters
        ----------
        clip : path, array or Landmarks
            An array is hands of shape (frame, 2, 21, 3).
        progress : callable, optional
            Is told how many frames are done, of how many.

        Returns
        -------
        list of (gloss, probability)
            Every gloss, best first, given that the sign is one of them. It is empty if the clip shows no hand.
        """
        found = Clip(media.landmarks_of(clip, face=self.uses_face, progress=progress))
        logits = [self._logits(found.sign(span)) for span in between_rests(found.hands, found.rate)]
        return list(self._ranked(np.mean(logits, axis=0))) if logits else []

    def transcribe(
        self,
        clip: Any,
        output: PathLike | None = None,
        *,
        draw: PathLike | None = None,
        font: PathLike | None = None,
        rate: float | None = None,
        overwrite: Overwrite = False,
        progress: media.Progress = None,
    ) -> Transcript:
        """Cut a clip at its pauses, and recognise each sign.

        Parameters
        ----------
        clip : path, array or Landmarks
            As `recognise` takes it.
        output : path, optional
            Also write the timed glosses: a table as `.csv`, or subtitles as `.srt` or `.vtt`.
        draw : path, optional
            Also write the video, as `.mp4` or `.mkv`, with the hands, the mouth and the answer drawn on it.
        font : path, optional
            For the drawn glosses. By default it is one of this machine's that has their letters.
        rate : float, optional
            The frames a second of landmarks that do not say, such as an array.
        overwrite : bool or "ours"
            Replace the files that are named or, if "ours", only those that fieldwise wrote.
        progress : callable, optional
            Is told how many frames are done, of how many. It starts again for the drawing.

        Returns
        -------
        Transcript
        """
        files = (*_files_of(clip), *self.files)
        outputs: list[Output] = [*transcript_outputs("transcript", files)]
        with ExitStack() as stack:
            if draw is not None:
                solutions()  # First, so that a refusal names the extra that has all that is needed.
                from fieldwise.apps.signs.drawing import Drawing

                drawing = stack.enter_context(Drawing.of(clip, self.glosses, font))
                outputs.append(drawing.output)
            paths = {"transcript": output, "draw": draw}
            table, subtitles, *video = stack.enter_context(open_outputs(outputs, paths, overwrite=overwrite))
            landmarks = media.landmarks_of(clip, face=self.uses_face or draw is not None, progress=progress)
            if landmarks.rate is None:
                landmarks = replace(landmarks, rate=rate)
            transcript = Transcript(self._timed(landmarks), files)
            if sink := table or subtitles:
                sink(transcript.columns())
            if video:
                drawing.draw(video[0], landmarks, transcript, progress)
        return transcript

    def save(self, path: PathLike, *, overwrite: Overwrite = False) -> None:
        """Write it as versioned arrays, with no pickle, no picture and no file's name.

        Parameters
        ----------
        path : str or path
            The file to write, by custom with the ending `.signs`.
        overwrite : bool or "ours"
            Replace the file, if it exists. "ours" replaces only a model. An input is never replaced.
        """
        with open_outputs([model_file.model_output(self.files)], {"output": path}, overwrite=overwrite) as (scratch,):
            self.write(scratch)

    def write(self, path: Path) -> None:
        """`save`, without its care for existing files."""
        model_file.write(path, self.glosses, self.validation, hands_only=self.hands_only, with_face=self.with_face)

    def _timed(self, landmarks: Landmarks) -> tuple[TimedGloss, ...]:
        clip, timed = Clip(landmarks), []
        rate = clip.rate if landmarks.rate else np.nan
        for phrase in between_rests(clip.hands, clip.rate):
            parts = ((span, self._logits(clip.sign(span))) for span in between_holds(clip.hands, clip.rate, phrase))
            # A sign that is held on after a tremor is still one sign.
            for _, same in groupby(parts, key=lambda part: part[1].argmax()):
                spans, logits = zip(*same, strict=True)
                seen = spans[0].start + np.flatnonzero(is_seen(clip.hands[spans[0].start : spans[-1].stop]).any(axis=1))
                start, end = int(seen[0]) / rate, int(seen[-1] + 1) / rate
                timed.append(TimedGloss(start, end, self._ranked(np.mean(logits, axis=0))))
        return tuple(timed)

    def _logits(self, sign: Sign) -> Array:
        matcher = self.with_face
        if matcher is None or sign.face is None:
            matcher, sign = self.hands_only, Sign(sign.hands, None)
        with serial_blas():
            return np.asarray(matcher.sharpness * matcher.scores(both_ways(sign)[None], len(self.glosses))[0])

    def _ranked(self, logits: Array) -> tuple[tuple[str, float], ...]:
        chances = special.softmax(logits)
        return tuple((self.glosses[label], float(chances[label])) for label in np.argsort(-logits, kind="stable"))


def _files_of(clip: Any) -> tuple[str, ...]:
    if isinstance(clip, Landmarks):
        return clip.files
    return (str(media.local_file(clip).absolute()),) if media.is_path(clip) else ()
