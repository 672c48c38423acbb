"""Open what a classifier reads as one source, and fit it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.stacked import Stacked
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array
from fieldwise.engine.sample import draw_sample
from fieldwise.engine.survey import survey
from fieldwise.io.labels.legends import legend
from fieldwise.io.labels.marks import MAX_CLASSES, Marks, open_marks
from fieldwise.io.readers.opening import Scene, open_scene, refuse_other_grids, without_untagged_fill
from fieldwise.io.readers.zero_border import without_zero_border
from fieldwise.noise.description import Noise
from fieldwise.tasks.classification.classifier import Classifier
from fieldwise.tasks.classification.clustering import cluster
from fieldwise.tasks.classification.inputs import Inputs
from fieldwise.tasks.classification.learning import learn
from fieldwise.tasks.classification.training import gather
from fieldwise.tasks.classification.validation import Validator

# Weights are learned for every combination of further inputs that a gap could leave.
MAX_SOURCES = 5
# Clusters beyond this are more than a sample of a scene can tell apart.
MAX_CLUSTERS = 50


@dataclass(frozen=True)
class ClassInputs:
    scene: Scene
    sensors: list[Source]
    """The image, then the further sources."""
    prior: Marks | None
    header: Header
    """The image's, with the files of all."""
    opened: ExitStack

    @property
    def source(self) -> Source:
        return Stacked([*self.sensors, *([self.prior.source] if self.prior else [])])

    def prepared(
        self,
        training: Any,
        classes: int | None,
        field: str | None,
        layer: str | None,
        validation: Any,
        validation_layer: str | None,
    ) -> tuple[Classifier, Validator | None, Header]:
        """The classifier, what validates its map, and a header that names every file which went into either."""
        marks = None
        if validation is not None:
            marks = self.opened.enter_context(open_marks(validation, self.scene, "validation", field, validation_layer))
        classifier = self._classifier(training, classes, field, layer)
        header = replace(self.header, files=self.header.files + classifier.files + (marks.files if marks else ()))
        return classifier, Validator(marks, classifier.legend, classifier.own_numbers) if marks else None, header

    def _classifier(self, training: Any, classes: int | None, field: str | None, layer: str | None) -> Classifier:
        if classes is not None and training is not None:
            raise InputError("classes is the number of clusters to find without training: leave one of them out.")
        if isinstance(training, Classifier):
            training.check(list(map(draw_sample, self.sensors)), bool(self.prior), self.header)
            return training
        with serial_blas():
            return self._clustered(classes) if training is None else self._trained(training, field, layer)

    def _trained(self, training: Any, field: str | None, layer: str | None) -> Classifier:
        with open_marks(training, self.scene, "training", field, layer) as marks:
            ground, examples, numbers = gather(marks, self.source, self.scene.shape[0])
        model = learn(*self._surveyed(), ground, examples, numbers)
        entries = legend(numbers, marks.names, marks.colours)
        return Classifier(model, entries, self.header.band_names, marks.own_numbers, self.header.files + marks.files)

    def _clustered(self, classes: int | None) -> Classifier:
        if classes is not None and classes not in range(1, MAX_CLUSTERS + 1):
            raise InputError(f"classes must be a whole number from 1 to {MAX_CLUSTERS}, not {classes}.")
        if self.prior:
            raise InputError("A prior map is weighed by how it agrees with the training: give training too.")
        model = cluster(*self._surveyed(), classes and int(classes))
        return Classifier(model, legend(model.numbers), self.header.band_names, files=self.header.files)

    def _surveyed(self) -> tuple[Inputs, Array]:
        """Each sensor is sampled where it has data, and all of them together."""
        samples = list(map(draw_sample, self.sensors))
        together = samples[0] if len(samples) == 1 and not self.prior else draw_sample(self.source)
        categories = np.unique(together[-1][np.isfinite(together[-1])]) if self.prior else np.zeros(0)
        if self.prior and (len(categories) > MAX_CLASSES or np.any(categories % 1)):
            raise InputError(f"{self.prior.title} holds measurements, not classes: give it as a source (--source).")
        return Inputs.fit(samples, bool(self.prior)), together


@contextmanager
def open_inputs(
    image: Any, sources: Sequence[Any], prior: Any, noise: Noise | None, nodata: float | None, variable: str | None
) -> Iterator[ClassInputs]:
    if not isinstance(sources, list | tuple) or len(sources) > MAX_SOURCES:
        raise InputError(f"sources must be a list of up to {MAX_SOURCES} images, such as [radar].")
    with ExitStack() as stack:
        scene = stack.enter_context(open_scene(image, nodata, variable))
        further = {f"source {n}": stack.enter_context(open_scene(source)) for n, source in enumerate(sources, 1)}
        refuse_other_grids({"The image": scene} | further)
        marks = None if prior is None else stack.enter_context(open_marks(prior, scene, "prior map"))
        files = [*scene.header.files, *(name for other in further.values() for name in other.header.files)]
        header = replace(scene.header, files=(*files, *(marks.files if marks else ())))
        sensors = [_measured(scene, noise), *(_measured(other, None) for other in further.values())]
        yield ClassInputs(scene, sensors, marks, header, stack)


def _measured(scene: Scene, noise: Noise | None) -> Source:
    """The scene without its fill. The laws are learned, so the noise matters only for a radar's border of zeros."""
    source = without_untagged_fill(scene, draw_sample(scene))
    if (noise is None or (isinstance(noise, Noise) and not noise.kind)) and without_zero_border(source) is source:
        return source
    return survey(scene, noise).source
