"""The task of any operator that restores an image, and says how wrong it may still be."""

from collections.abc import Callable

from fieldwise.core import hermitian
from fieldwise.core.protocols import Operator
from fieldwise.core.types import Method
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.engine.survey import Survey
from fieldwise.engine.task import Task
from fieldwise.io.readers.opening import Scene
from fieldwise.io.types import Image
from fieldwise.tasks.denoising.denoiser import Denoiser
from fieldwise.tasks.denoising.result import Restoration, restoration_outputs


class RestorationTask(Task[Operator]):
    # The buffers of up to three networks, however many bands there are.
    network_bytes = 240

    def __init__(self, scene: Scene, found: Survey, fit: Callable[[], Operator]) -> None:
        self.scene, self.found, self._fit = scene, found, fit
        self.source, self.noises = found.source, [found.reported]
        self.outputs = restoration_outputs(scene.shape, found.header, scene.dtype)

    @property
    def pixel_bytes(self) -> int:
        return super().pixel_bytes + self.network_bytes

    def fit(self) -> Operator:
        return self._fit()

    def result(self, run: Runner) -> Restoration:
        image, std = map(self.scene.like_input, results := run.arrays(self))
        return Restoration(image, std, self.found.reported, self.found.header, preview(self.source, results))


def denoising_task(run: Runner, image: Image, method: Method) -> RestorationTask:
    if hermitian.is_matrix((scene := run.open(image, frames="together")).header.band_names):
        return covariance_task(run, scene, method)
    found = run.survey(scene)
    return RestorationTask(scene, found, lambda: Denoiser.fit(found.sample, found.noise, method))


def covariance_task(run: Runner, scene: Scene, method: Method) -> RestorationTask:
    from fieldwise.tasks.denoising.covariance import CovarianceFilter

    fitted = CovarianceFilter.fit(sample := draw_sample(scene), run.options.get("noise"), method)
    return RestorationTask(scene, Survey(scene, sample, fitted.noise, scene.header), lambda: fitted)
