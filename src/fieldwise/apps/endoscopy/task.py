"""The two jobs on files: new pictures in place of a film's, and a search through one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from fieldwise.apps.endoscopy.frames import Shot, open_film, read_frame
from fieldwise.apps.endoscopy.result import Finding, Moment, Review
from fieldwise.apps.endoscopy.sheet import MARK, Sheet
from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window
from fieldwise.engine.options import Keyword, SaveOptions
from fieldwise.engine.runner import Runner
from fieldwise.io.readers.folders import is_folder, is_scene
from fieldwise.io.writers.outputs import Document
from fieldwise.io.writers.rasters import Raster
from fieldwise.io.writers.tables import Table

Detector = Callable[[Array], tuple[Array, float]]

# Suspect frames of a video belong to one moment if they are within so many seconds.
MAX_GAP = 1.0


class FilmOptions(SaveOptions, total=False):
    jobs: Annotated[int | None, Keyword("Threads to use: by default one for each core, up to 16.")]
    progress: Annotated[Callable[[int, int], None] | None, Keyword("Is told how many frames are done, of how many.")]


class ReviewOptions(FilmOptions, total=False):
    sheet: Annotated[PathLike | None, Keyword("Where to write a contact sheet of the suspect moments, as `.png`.")]
    threshold: Annotated[float, Keyword("A frame is suspect if its score is over this.", 0.5)]


def convert(job: Callable[[Array], Array], source: PathLike, output: PathLike, options: Mapping[str, Any]) -> None:
    if is_folder(str(source)):
        raise InputError(f"{source} is a folder: run this function on it with fieldwise.batch.")
    with Runner(options, output=output) as run:
        if is_scene(Path(source)):
            frame, header = read_frame(source)
            with run.sinks([Raster("output", (3, frame.shape[1], frame.shape[2]), header)]) as (sink,):
                sink.write(Window.covering(frame.shape), job(frame).astype(np.float32))
            return
        film = run.enter_context(open_film(source))
        from fieldwise.io.writers.video import VideoOutput

        results = run.map(lambda shot: (shot.source, job(shot.pixels())), film.shots, film.length, local=True)
        with run.sinks([VideoOutput("output", film.video)]) as (sink,), closing(results):
            for original, picture in results:
                sink.write(original, picture)


def review(
    detector: Detector, source: PathLike, output: PathLike, options: Mapping[str, Any], inputs: tuple[str, ...] = ()
) -> Review:
    """`inputs` are further files that must not be replaced."""
    threshold, moments, sheet, searched = checks.number("threshold", options["threshold"], 0, 1), [], Sheet(), 0

    def search(shot: Shot) -> tuple[Shot, Finding]:
        return shot, Finding(*detector(frame := shot.pixels()), frame)

    def suspects(results: Iterable[tuple[Shot, Finding]]) -> Iterator[tuple[Shot, Finding]]:
        nonlocal searched
        for shot, finding in results:
            searched += 1
            if finding.score > threshold:
                yield shot, finding

    with Runner(options, output=output, sheet=options["sheet"]) as run, open_film(source) as film:
        header, fields = replace(film.header, files=film.header.files + inputs), ("moment", *Moment._fields)
        outputs = Table("output", header, fields), Document("sheet", header, MARK, (".png",))
        results = run.map(search, film.shots, film.length, local=True)
        with run.sinks(outputs) as (table, picture), closing(results):
            for moment, finding in _moments(suspects(results)):
                moments.append(moment)
                sheet.add(moment, finding)
                table({name: np.array([value]) for name, value in zip(fields, (len(moments), *moment), strict=True)})
            if picture:
                sheet.write(picture)
    return Review(searched, tuple(moments))


def _moments(suspects: Iterable[tuple[Shot, Finding]]) -> Iterator[tuple[Moment, Finding]]:
    """Each with what its best frame shows."""
    current: tuple[Moment, Finding] | None = None
    for shot, finding in suspects:
        time, area = shot.time, round(float(finding.mask.mean()), 5)
        new = Moment(shot.name, shot.number, finding.score, area, 1, time, time, time), finding
        if current and time is not None and time - (current[0].end or 0) <= MAX_GAP:
            best, shown = new if finding.score > current[0].score else current
            new = best._replace(frames=current[0].frames + 1, start=current[0].start, end=time), shown
        elif current:
            yield current
        current = new
    if current:
        yield current
