"""The main job: a clean image, its error bars, its regions, and a report of them."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fieldwise.core.names import file_name
from fieldwise.core.types import Method, PathLike
from fieldwise.engine.options import with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.readers.opening import paths_of, refuse_frames
from fieldwise.io.types import Image
from fieldwise.io.writers.outputs import Document
from fieldwise.report.page import MARK
from fieldwise.tasks.analysis import FILES, page
from fieldwise.tasks.analysis.result import Analysis
from fieldwise.tasks.analysis.views import Drawing
from fieldwise.tasks.denoising.task import denoising_task
from fieldwise.tasks.segmentation.task import RegionFileOptions, SegmentationTask


@with_options
def analyze(image: Image, folder: PathLike, method: Method = "auto", **options: Unpack[RegionFileOptions]) -> Analysis:
    """Write `denoised.tif`, `std.tif`, `regions.gpkg` and `report.html` into a folder.

    The noise is identified once, and the four files appear together, when all are complete. Since they are not named
    one by one, `overwrite` replaces only those that fieldwise wrote.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    folder : path
        It is made if need be.
    method : {"auto", "fast", "mixture", "autoregressive", "doubly-stochastic"}, default "auto"
        As in `denoise`.
    **options

    Returns
    -------
    Analysis

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> image = fw.simulate(shape=(64, 64)).image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in analyze(image, folder).files]
    ['denoised.tif', 'std.tif', 'regions.gpkg', 'report.html']
    """
    paths = {name: Path(folder, name) for name in FILES}
    with Runner(options | {"overwrite": options["overwrite"] and "ours"}, **paths) as run:
        denoising = denoising_task(run, image, method)
        found = denoising.found
        refuse_frames(found.header, "The image")
        regions = SegmentationTask(run, found)
        outputs: list[Any] = [*denoising.outputs, regions.outputs[0], Document("", found.header, MARK)]
        run.make_folder(Path(folder))
        named = [replace(output, name=name) for output, name in zip(outputs, FILES, strict=True)]
        with run.sinks(named) as (denoised, std, polygons, report):
            run.announce(denoising)
            drawing = Drawing(found.source)
            run.run(denoising, drawing.tapping([denoised, std]))
            regions.on_batch = drawing.add
            run.run(regions, [polygons, None])
            names = [file_name(path).name for path in paths_of(image)]
            report.write_text(page.render(names, found.source.shape, found.noise, found.header, drawing), "utf-8")
    return Analysis(tuple(paths.values()), regions.summary)


analyze.files = FILES  # type: ignore[attr-defined]  # By these a batch knows a finished folder.
