"""The main job: a clean image, its error bars, its regions, and a report of them."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fieldwise.core.errors import OutputExistsError
from fieldwise.core.protocols import Progress, Source
from fieldwise.core.types import Array, Method, PathLike
from fieldwise.core.window import Window
from fieldwise.engine import previews
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import survey
from fieldwise.io.readers.opening import open_scene, paths_of
from fieldwise.io.writers import saving, vectors
from fieldwise.io.writers.staging import staged, writing
from fieldwise.noise.description import Noise
from fieldwise.tasks.analysis import page
from fieldwise.tasks.analysis.views import Drawing
from fieldwise.tasks.denoising import outputs as restorations
from fieldwise.tasks.denoising.api import fit_denoiser
from fieldwise.tasks.segmentation import outputs as regions
from fieldwise.tasks.segmentation.result import RegionBatch, RegionSummary
from fieldwise.tasks.segmentation.search import Receivers, check_options, search

FILES = ("denoised.tif", "std.tif", "regions.gpkg", "report.html")


@dataclass(frozen=True)
class Analysis:
    files: tuple[Path, ...]
    regions: RegionSummary


def analyze(
    image: Any,
    folder: PathLike,
    method: Method = "auto",
    *,
    detail: float = 1.0,
    min_area: float = 0.0,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> Analysis:
    """Write `denoised.tif`, `std.tif`, `regions.gpkg` and `report.html` into a folder, which is made if need be.

    The four files appear together, when all are complete. The arguments are those of `denoise_file` and `segment`.
    """
    check_options(detail, min_area)
    outputs = tuple(Path(folder) / name for name in FILES)
    engine = Engine(tile, jobs, scheduler, progress)
    with ExitStack() as stack:
        scene = stack.enter_context(open_scene(image, nodata, variable))
        found = survey(scene, noise)
        vectors.refuse_other_layers(outputs[2], regions.LAYER)
        _make_folder(Path(folder), stack)
        denoised, std, polygons, report = stack.enter_context(staged(outputs, scene.header.files, overwrite=overwrite))
        if identified:
            identified(found.reported)
        with saving.reporting_failure(folder):
            with saving.raster_writers(
                restorations.restoration_outputs(denoised, std, scene.shape, found.header), cog
            ) as sinks:
                engine.run(fit_denoiser(found, method), found.source, sinks)
            sink = vectors.PolygonSink(polygons, regions.LAYER)
            with open_scene(denoised) as after, open_scene(std) as error:
                drawing = Drawing(scene.shape, partial(_previews, [found.source, after, error]))

            def receive(batch: RegionBatch) -> None:
                sink.write(batch.polygons, batch.table, batch.crs)
                drawing.add(batch)

            result = search(found, detail, min_area, engine, Receivers(polygons=receive))
            sink.finish()
            names = [Path(path).name for path in paths_of(image)]
            report.write_text(page.render(names, scene.shape, found.noise, scene.header, drawing), encoding="utf-8")
    return Analysis(outputs, result)


def _make_folder(folder: Path, stack: ExitStack) -> None:
    """Make it, and take it away again if nothing is put in it."""
    if folder.is_file():
        raise OutputExistsError(f"{folder} is a file: name a folder last, for the results.")

    def remove_if_empty(made: Path) -> None:
        with suppress(OSError):
            made.rmdir()

    for missing in [path for path in (*folder.parents[::-1], folder) if not path.exists()]:
        with writing(missing):
            missing.mkdir(exist_ok=True)
        stack.callback(remove_if_empty, missing)


def _previews(sources: list[Source], window: Window, step: int, bands: list[int]) -> list[Array]:
    return [previews.read_preview(source, step, window, bands) for source in sources]
