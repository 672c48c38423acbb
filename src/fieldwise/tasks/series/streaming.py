"""A series filtered as its frames arrive."""

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.threads import serial_blas
from fieldwise.core.window import Window
from fieldwise.engine.previews import preview
from fieldwise.engine.survey import Survey, survey
from fieldwise.io.readers.opening import Scene, open_scene, refuse_other_grids, without_untagged_fill
from fieldwise.io.readers.zero_border import without_zero_border
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import Restoration
from fieldwise.tasks.series.stream import Stream

# The state takes about 80 bytes for each value of a frame, and an update about 300 more.
MAX_FRAME_VALUES = 2**25


class StreamingFilter:
    """The doubly stochastic filter over bands and time. Its memory is that of a few frames, however many it is given.

    Where the scene holds still, frames are averaged; where it changes, the past is dropped at once. The noise is
    identified on the first frame, as far as `noise` leaves it open. Unlike `denoise_series`, it uses no later frame.
    Frames have an order, so one thread at a time may give them.

    Parameters
    ----------
    noise : Noise, optional
        Fields that are set in it are kept, and the rest are identified.
    nodata : float, optional
        The value of missing pixels, in place of the frames' own and the customary ones.
    variable : str, optional
        The variable to read from frames that are cubes.

    Examples
    --------
    >>> stream, rng = StreamingFilter(), np.random.default_rng(0)
    >>> errors = [np.std(stream.update(rng.normal(0, 1, (64, 64))).image) for _ in range(8)]
    >>> bool(errors[-1] < 0.75 * errors[0])
    True
    """

    def __init__(self, noise: Noise | None = None, *, nodata: float | None = None, variable: str | None = None) -> None:
        self._given, self._nodata, self._variable = noise, nodata, variable
        self._started: tuple[Scene, Survey, Stream] | None = None

    def update(self, frame: Image) -> Restoration:
        """Take the next frame.

        Parameters
        ----------
        frame : array, DataArray, path, or list of paths
            `(row, col)` or `(band, row, col)`, on the grid of the first.

        Returns
        -------
        Restoration
            The estimate of this frame, from it and the earlier ones.
        """
        with open_scene(frame, self._nodata, self._variable) as scene, serial_blas():
            grid, first, stream = self._started or self._start(scene, survey(scene, self._given))
            if scene.shape != first.source.shape:
                raise InputError(f"This frame has shape {scene.shape}, and the first had {first.source.shape}.")
            refuse_other_grids({"This frame": scene, "the first": grid})
            if not first.noise.noisy.all():
                # A band that was missing or blank so far may show its noise now.
                found = survey(scene, self._given)
                if found.noise.noisy.sum() > first.noise.noisy.sum():
                    _, first, stream = self._start(scene, found)
            source = without_untagged_fill(scene, first.sample)
            source = without_zero_border(source) if first.noise.units else source
            image, std = stream.update(source.read(Window.covering(scene.shape)))
            pictures = preview(source, [image, std])
            return Restoration(scene.like_input(image), scene.like_input(std), first.reported, scene.header, pictures)

    def _start(self, scene: Scene, first: Survey) -> tuple[Scene, Survey, Stream]:
        if np.prod(scene.shape) > MAX_FRAME_VALUES:
            raise InputError(f"A streamed frame holds up to {MAX_FRAME_VALUES:,} values: use denoise_series.")
        self._started = scene, first, Stream(first.sample, first.noise)
        return self._started
