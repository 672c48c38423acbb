"""One training, from the choice of a network to its export."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError, needs_extra
from fieldwise.core.types import PathLike
from fieldwise.engine.options import Keyword, ReadOptions
from fieldwise.nn.examples import Budget
from fieldwise.nn.sessions import Graph
from fieldwise.tasks.learning.collection import Collection
from fieldwise.tasks.learning.examples import ExampleReader, Teacher
from fieldwise.tasks.learning.network import DIGITS, FORMAT, VERSION, Network, as_network, sealed
from fieldwise.tasks.learning.pairs import paired

FOR_FRAMES, FOR_TILES, FOR_SPEED = "facebook/dinov2-small", "timm/resnet18.a1_in1k", "timm/mobilenetv2_100.ra_in1k"


class TrainOptions(ReadOptions, total=False):
    minutes: Annotated[float, Keyword("The processor time allowed for all of the work; with a GPU, the time.", 1.0)]
    steps: Annotated[int | None, Keyword("Train for so many steps, whatever the time, so that a run repeats.")]
    teacher: Annotated[
        Teacher | PathLike | None,
        Keyword(
            "A slow, accurate model, which marks up all that has no label for a small, fast network to learn from: "
            "a `Network`, or a function from an image to its `(class, row, col)` probabilities."
        ),
    ]
    encoder: Annotated[
        PathLike | None,
        Keyword('A model on Hugging Face, a folder with its model.safetensors, or "none". By default, chosen.'),
    ]
    whole: Annotated[
        bool | None, Keyword("Whether each image is seen whole, and not in tiles. By default, if things are large.")
    ]
    field: Annotated[str | None, Keyword("The attribute of a vector file that holds each class's name or number.")]
    layer: Annotated[str | None, Keyword("The layer of a vector file, if it has several.")]
    seed: Annotated[int, Keyword("Of all that is random.", 0)]
    jobs: Annotated[int, Keyword("Threads to use. More finish sooner, and learn less in the same processor time.", 1)]
    progress: Annotated[Callable[[int, int], None] | None, Keyword("Is told how many parts are done, of how many.")]


class Training:
    """The images and labels are looked through at once, so that any fault in them shows before the work starts."""

    def __init__(self, images: Any, labels: Any, options: Mapping[str, Any]) -> None:
        steps = None if options["steps"] is None else checks.whole("steps", options["steps"], 1, 10**9)
        self._budget = Budget(60 * checks.positive("minutes", options["minutes"]), steps, options["progress"])
        self._seed, self._options = checks.whole("seed", options["seed"], 0, 2**32), options
        self._network = as_network(options["teacher"])
        self._teacher = self._network or options["teacher"]
        if not (self._teacher is None or self._network or callable(self._teacher)):
            raise InputError("teacher must be a network, the path of its .onnx file, or a function of an image.")
        self.collection = Collection(paired(images, labels), options, self._network)

    def run(self) -> Network:
        with needs_extra("learn"):
            from fieldwise.nn.training.fitting import Trainer, repeatable
            from fieldwise.nn.training.networks import build, exported

        collection, teacher, rng = self.collection, self._network, np.random.default_rng(self._seed)
        bands, whole = len(collection.band_names), self._options["whole"]
        if whole is None:
            whole = bool(teacher.side) if teacher else collection.has_frames
        # A frozen encoder of colour pictures would be blind to further bands.
        fast = self._teacher or (whole and bands not in (1, 3))
        encoder = str(self._options["encoder"] or (FOR_SPEED if fast else FOR_FRAMES if whole else FOR_TILES))
        with repeatable(self._seed, self._options["jobs"] or 1):
            model, scaling = build(encoder, bands, len(collection.legend), whole), collection.scaling()
            examples = ExampleReader(collection, model.side, scaling, self._teacher, self._budget).read(rng)
            confusion = (trainer := Trainer(model, self._budget, collection.pictures, rng)).fit(examples)
            described = {
                "version": VERSION,
                "classes": [entry._asdict() for entry in collection.legend],
                "numbered_by_user": collection.own_numbers,
                "band_names": collection.band_names,
                "side": model.side,
                "scaling": scaling and {name: values.tolist() for name, values in vars(scaling).items()},
                "flips": not self._teacher,
                "background": teacher.background if teacher else collection.background,
                "min_area": teacher.min_area if teacher else collection.min_area,
                "encoder": Path(encoder).resolve().name if Path(encoder).is_dir() else encoder,
                "steps": trainer.steps,
                "confusion": confusion.tolist(),
            }
            file = exported(model, bands, FORMAT, {"fieldwise": json.dumps(described), "sha256": "0" * DIGITS})
        self._budget.tell()
        return Network.of(Graph(sealed(file)), described, collection.files)
