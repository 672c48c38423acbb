"""Deblurring, into memory or from file to file."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.protocols import Progress
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import PathLike
from fieldwise.core.window import MAX_TILE_VALUES, TILE_SIDES, Window
from fieldwise.engine import running
from fieldwise.engine.runner import Engine
from fieldwise.engine.sample import draw_windows
from fieldwise.engine.survey import Survey, survey
from fieldwise.io.readers.opening import Scene, cube_format, open_scene, paths_of
from fieldwise.noise.description import Noise
from fieldwise.tasks.deblurring.blur import Blur
from fieldwise.tasks.deblurring.deblurrer import KERNEL_ERROR, Deblurrer
from fieldwise.tasks.denoising.result import Restoration

# A halo wider than this would double the work of a tile of the usual side.
WIDE_HALO = 64


def deblur(
    image: Any,
    kernel: Any,
    *,
    kernel_error: float = KERNEL_ERROR,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Restoration:
    """Undo a known blur in unknown noise, with an error bar for every pixel.

    The image is y = h * x + n. The spectra S of the scene and N of the noise are identified by the Whittle likelihood,
    and give the regularised Wiener filter conj(H) S / (|H|^2 S + N). What lies beyond the borders and under missing
    pixels is solved for. The filter then takes turns with the mixture prior of `denoise`, which is told the spectrum
    of the noise that each turn lets through.

    `kernel` is a convolution kernel with its centre at `shape // 2`, a file that holds one, or a Gaussian's standard
    deviation in pixels: one, or a pair for rows and columns. It is scaled to a sum of 1. `kernel_error` is the error
    of its frequency response; the default suits a measured kernel, and 0 an exact one. The other arguments are as for
    `denoise`.

    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> truth = np.kron(np.random.default_rng(0).uniform(0, 100, (8, 8)), np.ones((16, 16)))
    >>> blurred = gaussian_filter(truth, 1.5) + np.random.default_rng(1).normal(0, 0.5, truth.shape)
    >>> bool(np.std(deblur(blurred, 1.5).image - truth) < 0.7 * np.std(blurred - truth))
    True
    """
    engine, (blur, files) = Engine(tile, jobs, scheduler), _blur(kernel, kernel_error)
    with open_scene(image, nodata, variable) as scene:
        task, found = _fit(scene, noise, blur, kernel_error, files)
        return running.restoration(_roomy(engine, scene, task), task, scene, found)


def deblur_file(
    image: Any,
    output: PathLike,
    kernel: Any,
    *,
    kernel_error: float = KERNEL_ERROR,
    std: PathLike | None = None,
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
) -> Noise:
    """`deblur` tile by tile into a file, as `denoise_file` does for `denoise`, and return the noise."""

    engine, (blur, files) = Engine(tile, jobs, scheduler, progress), _blur(kernel, kernel_error)
    with open_scene(image, nodata, variable, cube=bool(cube_format(output))) as scene:
        task, found = _fit(scene, noise, blur, kernel_error, files)
        return running.restore_into(
            output,
            std,
            _roomy(engine, scene, task),
            lambda: task,
            found,
            cog=cog,
            overwrite=overwrite,
            identified=identified,
        )


def _blur(kernel: Any, kernel_error: float) -> tuple[Blur, tuple[str, ...]]:
    """The blur, and the files that it was read from."""
    checks.number("kernel_error", kernel_error, 0, 1)
    if len(paths := paths_of(kernel)) != 1:
        # A DataArray's rows and columns are found by name, as the image's are.
        if len(getattr(kernel, "dims", ())) > 1:
            with open_scene(kernel) as scene:
                kernel = scene.read(Window.covering(scene.shape))
            kernel = kernel[0] if len(kernel) == 1 else kernel
        return Blur.of(kernel), ()
    from fieldwise.tasks.deblurring.kernel_file import read_kernel

    weights, files = read_kernel(paths[0])
    # In a file, one or two numbers are weights, not a Gaussian's widths.
    return Blur.of(weights.reshape(1, -1) if weights.ndim < 2 else weights), files


def _fit(
    scene: Scene, noise: Noise | None, blur: Blur, kernel_error: float, files: tuple[str, ...]
) -> tuple[Deblurrer, Survey]:
    found = survey(scene, noise)
    corners = draw_windows(found.source)[1] if found.noise.level else np.zeros((1, 2))
    with serial_blas():
        task = Deblurrer.fit(found.sample, corners, found.noise, noise or Noise(), blur, kernel_error)
    return task, replace(found, noise=task.noise, header=replace(found.header, files=found.header.files + files))


def _roomy(engine: Engine, scene: Scene, task: Deblurrer) -> Engine:
    """The largest tiles, where a blur's echoes reach far and the bands allow it."""
    side = TILE_SIDES[0]
    if engine.tile or task.halo <= WIDE_HALO or scene.shape[0] * side**2 > MAX_TILE_VALUES:
        return engine
    return replace(engine, tile=max(side, *scene.shape[1:]) if max(scene.shape[1:]) <= side + 2 * task.halo else side)
