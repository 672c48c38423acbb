"""The task that maps classes with a trained network."""

from dataclasses import replace

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Operator
from fieldwise.engine.runner import Runner
from fieldwise.io.labels.opening import open_marks
from fieldwise.io.types import Image
from fieldwise.tasks.classification.result import class_outputs
from fieldwise.tasks.classification.task import MappingTask
from fieldwise.tasks.classification.validation import Validator
from fieldwise.tasks.learning.collection import measured
from fieldwise.tasks.learning.network import Network

# What a U-Net's layers take for each pixel.
LAYER_BYTES = 400


class NetworkTask(MappingTask):
    def __init__(self, run: Runner, image: Image, network: Network) -> None:
        options = run.options
        if len(options["sources"]) or options["prior"] is not None or options["classes"] is not None:
            raise InputError("A network sees the image alone: leave out sources, prior and classes.")
        self.scene = scene = run.open(image)
        self.source, self.classifier, self.legend = measured(scene, not network.scaling), network, network.legend
        files = scene.header.files + network.files
        if options["validation"] is not None:
            described = "validation", options["field"], options["validation_layer"]
            reference = run.enter_context(open_marks(options["validation"], scene, *described))
            self.validator, files = Validator(reference, self.legend, network.own_numbers), files + reference.files
        self.header = replace(scene.header, files=files)
        self.outputs = class_outputs(scene.shape, self.header, self.legend)

    @property
    def pixel_bytes(self) -> int:
        return super().pixel_bytes + (0 if self.classifier.side else LAYER_BYTES)

    def fit(self) -> Operator:
        return self.classifier.operator(self.source, self.scene.header)
