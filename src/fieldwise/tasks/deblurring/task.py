"""The deblurring task."""

from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.window import Window
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_windows
from fieldwise.io.readers.opening import open_scene, paths_of
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.deblurring.blur import Blur
from fieldwise.tasks.deblurring.deblurrer import Deblurrer
from fieldwise.tasks.deblurring.kernel_file import read_kernel
from fieldwise.tasks.denoising.task import RestorationTask


class DeblurringTask(RestorationTask):
    # There is no guided network.
    network_bytes = 200


def deblurring_task(run: Runner, image: Image, kernel: Any, kernel_error: float) -> RestorationTask:
    """It is fitted at once, since the blur changes what the noise is found to be."""
    checks.number("kernel_error", kernel_error, 0, 1)
    blur, files = _blur(kernel)
    found = run.survey(scene := run.open(image, frames="together"))
    corners = draw_windows(found.source)[1] if found.noise.level else np.zeros((1, 2))
    deblurrer = Deblurrer.fit(found.sample, corners, found.noise, run.options["noise"] or Noise(), blur, kernel_error)
    header = replace(found.header, files=found.header.files + files)
    return DeblurringTask(scene, replace(found, noise=deblurrer.noise, header=header), lambda: deblurrer)


def _blur(kernel: Any) -> tuple[Blur, tuple[str, ...]]:
    """The blur, and the files that it was read from."""
    if len(paths := paths_of(kernel)) != 1:
        # A DataArray's rows and columns are found by name, as the image's are.
        if len(getattr(kernel, "dims", ())) > 1:
            with open_scene(kernel) as scene:
                kernel = scene.read(Window.covering(scene.shape))
            kernel = kernel[0] if len(kernel) == 1 else kernel
        return Blur.of(kernel), ()
    weights, files = read_kernel(paths[0])
    # In a file, one or two numbers are weights, not a Gaussian's widths.
    return Blur.of(weights.reshape(1, -1) if weights.ndim < 2 else weights), files
