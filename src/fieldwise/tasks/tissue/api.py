"""The whole job on a series of micrographs: even light, classes, fibres, colour maps, tables and a report."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import PathLike
from fieldwise.engine.options import FileOptions, with_options
from fieldwise.engine.previews import Thinned
from fieldwise.engine.runner import Runner
from fieldwise.io.labels.opening import open_marks
from fieldwise.io.readers.opening import Scene, paths_of
from fieldwise.io.writers.outputs import Document
from fieldwise.io.writers.tables import Table
from fieldwise.report.page import MARK
from fieldwise.tasks.classification.result import class_outputs
from fieldwise.tasks.elastic.colouring import Colouring
from fieldwise.tasks.elastic.result import colour_outputs
from fieldwise.tasks.elastic.task import ColourTask, refuse_other_bands
from fieldwise.tasks.lighting.scenes import evenly_lit
from fieldwise.tasks.tissue import page, study
from fieldwise.tasks.tissue.result import COLUMNS, Measurement, Tissue, as_columns
from fieldwise.tasks.tissue.task import ClassTask, fibre_figures
from fieldwise.tasks.tissue.training import train


@with_options
def analyze_tissue(
    images: PathLike | Sequence[PathLike],
    folder: PathLike,
    training: Any,
    *,
    times: Any = None,
    field: str | None = None,
    pixel_size: float | None = None,
    **options: Unpack[FileOptions],
) -> Tissue:
    """Follow the classes and the fibres of a series of micrographs, and write tables, maps and a report into a folder.

    The images are evenly lit and brought to one brightness and contrast. One classifier and one elastic map serve them
    all. Views of one sample are pooled, and then the samples of each time.

    Parameters
    ----------
    images : path or list of paths
        The images, their folder, or a folder with one for each time. They have the same bands and magnification, and
        any sizes. Names that differ only in words such as `view2`, `tilt30` or `45deg` are views of one sample.
    folder : path
        It gets `report.html`, `trend.csv`, `images.csv`, and `NAME.classes.tif` and `NAME.colours.png` for each image.
        `overwrite` replaces only files that fieldwise wrote.
    training : path, list of paths, array, GeoDataFrame, or a dict of these by the image's name
        Marked areas of each class, as `classify` takes them, or a folder of such files. Each belongs to the image that
        it is named after; a single one with another name, to the first. Fibres are measured in a class called "fibres".
    times : sequence or path, optional
        A date or a number of days for each image. By default they come from the names, as in `week2` or `2026-03-01`.
    field : str, optional
        The attribute of a vector file that holds each class's name or number.
    pixel_size : float, optional
        In micrometres, in place of the files'.
    **options

    Returns
    -------
    Tissue

    References
    ----------
    Favorskaya and Jain, eds. (2020), "Computer Vision in Advanced Control Systems-5", chapter 9.

    Examples
    --------
    >>> import tempfile, numpy as np, tifffile
    >>> cells = np.kron(np.random.default_rng(0).random((16, 16)) < 0.25, np.ones((6, 6), bool))
    >>> image = np.random.default_rng(1).poisson(200 - 120 * cells)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tifffile.imwrite(f"{folder}/week2.tif", image.astype("u2"))
    ...     (week,) = analyze_tissue(f"{folder}/week2.tif", f"{folder}/out", 1 + cells).trend
    >>> week.time, bool(abs(week.shares["2"].value - cells.mean()) < 0.01)
    ('week 2', True)
    """
    shots = study.shots(images, times, [*paths_of(training), *study.training_files(training)], Path(folder))
    areas = study.drawn_on(shots, training)
    trained = [shot.name for shot in areas]
    if len(shots) > len(areas) == 1:
        logging.getLogger("fieldwise").warning("The training is taken as drawn on %s.", *trained)
    names = [f"{shot.name}.{ending}" for shot in shots for ending in ("classes.tif", "colours.png")]
    paths = {name: Path(folder, name) for name in ("report.html", "trend.csv", "images.csv", *names)}
    with Runner(options | {"overwrite": options["overwrite"] and "ours"}, **paths) as run:
        scenes = [run.open(shot.path) for shot in shots]
        refuse_other_bands([scene.shape[0] for scene in scenes])
        unit = _unit(scenes, pixel_size)
        marks = [
            run.enter_context(open_marks(areas[shot], scene, "training", field)) if shot in areas else None
            for shot, scene in zip(shots, scenes, strict=True)
        ]
        inputs = Header(files=sum((m.files for m in marks if m), sum((s.header.files for s in scenes), ())))
        scenes = evenly_lit(scenes, max(n for n, each in enumerate(marks) if each))
        model, legend = train(scenes, marks)
        outputs: list[Any] = [Document("", inputs, MARK), Table("", inputs, COLUMNS), Table("", inputs, COLUMNS)]
        for scene in scenes:
            outputs += class_outputs(scene.shape, scene.header, legend)[0], colour_outputs(scene.shape, scene.header)[0]
        run.make_folder(Path(folder))
        with run.sinks([replace(one, name=name) for one, name in zip(outputs, run.paths, strict=True)]) as sinks:
            colouring, measured, pictures = Colouring.fit(scenes), [], []
            for shot, scene, classes, colours in zip(shots, scenes, sinks[3::2], sinks[4::2], strict=True):
                mapping, coloured = (
                    ClassTask(model, legend, scene),
                    Thinned((3, *scene.shape[1:]), page.SIDE, also=colours),
                )
                run.run(mapping, [classes, mapping.shares])
                run.run(ColourTask(colouring, scene, scene.header), [coloured, None])
                shares = dict(zip((entry.name for entry in legend), mapping.shares.estimates(), strict=True))
                fibres = fibre_figures(run, scene, legend, mapping.kept, pixel_size)
                measured.append(Measurement(shot.name, shot.time, shot.day, 1, shares, fibres))
                pictures.append(page.pictures(scene, mapping.kept, coloured, legend))
            result = Tissue(tuple(measured), tuple(_trend(shots, measured)), unit, tuple(paths.values()))
            for table, measurements in zip(sinks[1:3], (result.trend, result.images), strict=True):
                table(as_columns(result.rows(measurements)))
            sinks[0].write_text(page.render(result, legend, pictures, trained, model.error_rate), "utf-8")
    return result


def _unit(scenes: Sequence[Scene], pixel_size: float | None) -> str:
    if pixel_size is not None:
        checks.positive("pixel_size", pixel_size)
    elif len({bool(scene.header.pixel_size) for scene in scenes}) > 1:
        raise InputError("Only some of the images state their pixel size: give pixel_size (--pixel-size) for all.")
    return "µm" if pixel_size or scenes[0].header.pixel_size else "pixels"


def _trend(shots: list[study.Shot], measured: list[Measurement]) -> Iterator[Measurement]:
    """A sample counts once, however many views it has."""
    times: dict[float, dict[str, list[Measurement]]] = {}
    for shot, each in zip(shots, measured, strict=True):
        times.setdefault(shot.day, {}).setdefault(shot.sample, []).append(each)
    return (Measurement.pool(list(map(Measurement.pool, samples.values()))) for samples in times.values())
