"""The tasks that give a class map: with a classifier, or from probabilities of the user's own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, ClassEntry, Header
from fieldwise.core.protocols import Operator, Source
from fieldwise.core.stacked import Stacked
from fieldwise.core.types import Array
from fieldwise.core.window import BYTES_PER_VALUE, Window
from fieldwise.engine.options import Keyword, Options, WriteOptions
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.engine.survey import survey
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.areas import AreaCounter
from fieldwise.io.labels.class_fields import listed_classes
from fieldwise.io.labels.legends import legend
from fieldwise.io.labels.marks import MAX_CLASSES, SCAN_SIDE
from fieldwise.io.labels.opening import open_marks
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.io.readers.zero_border import without_zero_border
from fieldwise.io.types import Image
from fieldwise.io.writers.rasters import write_tile
from fieldwise.models.gibbs.potts import MAX_STRENGTH
from fieldwise.noise.description import Noise
from fieldwise.tasks.classification.classifier import Classifier
from fieldwise.tasks.classification.clustering import cluster
from fieldwise.tasks.classification.inputs import Inputs
from fieldwise.tasks.classification.learning import learn
from fieldwise.tasks.classification.regulariser import Regulariser
from fieldwise.tasks.classification.result import Accuracy, Classification, class_outputs, with_confidence
from fieldwise.tasks.classification.training import gather
from fieldwise.tasks.classification.validation import Validator

# Weights are learned for every combination of further inputs that a gap could leave.
MAX_SOURCES = 5
# Clusters beyond this are more than a sample of a scene can tell apart.
MAX_CLUSTERS = 50
# nodata and variable describe the main input only.
FURTHER = {"nodata": None, "variable": None}


class ClassOptions(Options, total=False):
    field: Annotated[str | None, Keyword("The attribute of a vector file that holds each class's name or number.")]
    layer: Annotated[str | None, Keyword("The layer of the training file, if it has several.")]
    sources: Annotated[Sequence[Any], Keyword("Further images, on any grid, which may have gaps.", ())]
    prior: Annotated[Any, Keyword("An earlier map, with any legend, which may have gaps.")]
    classes: Annotated[
        int | None, Keyword("How many clusters to find without training: by default, by minimum description length.")
    ]
    validation: Annotated[Any, Keyword("Reference data, of any kind that training may be. It gives the accuracy.")]
    validation_layer: Annotated[str | None, Keyword("The layer of the validation file, if it has several.")]


class ClassFileOptions(ClassOptions, WriteOptions, total=False):
    pass


class MappingTask(Task[Operator]):
    """Its operator gives labels, and a probability for each class of the legend."""

    scene: Scene
    header: Header
    legend: tuple[ClassEntry, ...]
    validator: Validator | None = None
    counter: AreaCounter | None = None

    @property
    def pixel_bytes(self) -> int:
        return BYTES_PER_VALUE * max(self.source.shape[0], 2 * len(self.legend))

    @property
    def accuracy(self) -> Accuracy | None:
        return self.validator.accuracy() if self.validator else None

    @staticmethod
    def apply(fitted: Operator, source: Source, window: Window) -> Sequence[Any]:
        """The probabilities come twice, since polygons need them even where they have no raster."""
        labels, probability = Task.apply(fitted, source, window)
        return labels, probability, probability

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        """A third sink takes polygons."""
        for window, (labels, probability, for_polygons) in tiles:
            for counter in (self.validator, self.counter):
                if counter:
                    counter.count(window, labels[0])
            write_tile(sinks[:2], window, (labels, probability))
            for polygons in filter(None, sinks[2:]):
                polygons.write(window, with_confidence(labels, for_polygons))

    def result(self, run: Runner, classifier: Classifier | None = None) -> Classification:
        labels, probability = run.arrays(self)
        if self.validator and self.source.lazy is not None:
            computed = np.asarray(labels[0])
            for window in Window.covering(labels.shape).tiles(SCAN_SIDE):
                self.validator.count(window, computed[window.index])
        axis = Axis("class", tuple(entry.number for entry in self.legend))
        return Classification(
            self.scene.labels_like_input(labels[0], "class"),
            self.scene.map_like_input(probability, "probability", axis),
            self.legend,
            classifier,
            self.accuracy,
            self.header,
            preview(self.scene, [labels, probability]),
        )


class ClassifyTask(MappingTask):
    """It learns at once, since its outputs depend on the classes that it finds."""

    def __init__(self, run: Runner, image: Image, training: Any) -> None:
        options, sources = run.options, run.options["sources"]
        if not isinstance(sources, list | tuple) or len(sources) > MAX_SOURCES:
            raise InputError(f"sources must be a list of up to {MAX_SOURCES} images, such as [radar].")
        if options["classes"] is not None and training is not None:
            raise InputError("classes is the number of clusters to find without training: leave one of them out.")
        named = {f"source {n}": (source, FURTHER) for n, source in enumerate(sources, 1)}
        scene, *further = run.open_together({"The image": (image, {})} | named)
        self.scene = scene

        def marks(given: Any, *described: Any) -> Any:
            return None if given is None else run.enter_context(open_marks(given, scene, *described))

        self._prior = prior = marks(options["prior"], "prior map")
        reference = marks(options["validation"], "validation", options["field"], options["validation_layer"])
        self._sensors = [_measured(scene, options["noise"]), *(_measured(other, None) for other in further)]
        self.source = Stacked(self._sensors + ([prior.source] if prior else []))
        self._files = sum((one.header.files for one in further), scene.header.files) + (prior.files if prior else ())
        if isinstance(training, Classifier):
            training.check(list(map(draw_sample, self._sensors)), bool(prior), scene.header)
            self.classifier = training
        elif training is None:
            self.classifier = self._clustered(options["classes"])
        else:
            self.classifier = self._trained(marks(training, "training", options["field"], options["layer"]))
        self.legend = self.classifier.legend
        self.validator = reference and Validator(reference, self.legend, self.classifier.own_numbers)
        files = self._files + self.classifier.files + (reference.files if reference else ())
        self.header = replace(scene.header, files=files)
        self.outputs = class_outputs(scene.shape, self.header, self.legend)

    def fit(self) -> Operator:
        return self.classifier.model

    def _trained(self, marks: Any) -> Classifier:
        reader, examples, numbers = gather(marks, self.source, self.scene.shape[0])
        model = learn(*self._surveyed(), reader, examples, numbers)
        entries = legend(numbers, marks.names, marks.colours)
        return Classifier(model, entries, self.scene.header.band_names, marks.own_numbers, self._files + marks.files)

    def _clustered(self, classes: int | None) -> Classifier:
        if classes is not None and classes not in range(1, MAX_CLUSTERS + 1):
            raise InputError(f"classes must be a whole number from 1 to {MAX_CLUSTERS}, not {classes}.")
        if self._prior:
            raise InputError("A prior map is weighed by how it agrees with the training: give training too.")
        model = cluster(*self._surveyed(), classes and int(classes))
        return Classifier(model, legend(model.numbers), self.scene.header.band_names, files=self._files)

    def _surveyed(self) -> tuple[Inputs, Array]:
        """Each sensor is sampled where it has data, and all of them together."""
        samples = list(map(draw_sample, self._sensors))
        together = samples[0] if len(samples) == 1 and not self._prior else draw_sample(self.source)
        categories = np.unique(together[-1][np.isfinite(together[-1])]) if self._prior else np.zeros(0)
        if self._prior and (len(categories) > MAX_CLASSES or np.any(categories % 1)):
            raise InputError(f"{self._prior.title} holds measurements, not classes: give it as a source (--source).")
        return Inputs.fit(samples, bool(self._prior)), together


class RegulariseTask(MappingTask):
    def __init__(
        self, run: Runner, probability: Image, image: Image | None, classes: Any, strength: float | None
    ) -> None:
        self._strength = None if strength is None else checks.number("strength", strength, 0, 2 * MAX_STRENGTH)
        named = {} if image is None else {"the image": (image, FURTHER)}
        scenes = run.open_together({"The probabilities": (probability, {})} | named)
        self.scene = scene = scenes[0]
        self.source = Stacked([without_untagged_fill(each, draw_sample(each)) for each in scenes])
        if not 2 <= scene.shape[0] <= MAX_CLASSES:
            raise InputError(
                f"Give (class, row, col) probabilities of 2 to {MAX_CLASSES} classes, not {scene.shape[0]}."
            )
        self._numbers, names = listed_classes(classes, scene.shape[0], scene.header.band_names)
        # The map goes where either of them says that it is.
        placed = next((one.header for one in scenes if one.header.placed), scene.header)
        self.header = replace(placed, files=tuple(name for one in scenes for name in one.header.files))
        self.legend = legend(self._numbers, names)
        self.outputs = class_outputs(scene.shape, self.header, self.legend)

    def fit(self) -> Operator:
        return Regulariser.fit(draw_sample(self.source), self._numbers, self._strength)


def _measured(scene: Scene, noise: Noise | None) -> Source:
    """The scene without its fill. Densities are learned, so the noise matters only for a radar's border of zeros."""
    source = without_untagged_fill(scene, draw_sample(scene))
    if (noise is None or (isinstance(noise, Noise) and not noise.kind)) and without_zero_border(source) is source:
        return source
    return survey(scene, noise).source
