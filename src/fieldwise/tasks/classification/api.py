"""Maps of classes: from training, from a saved classifier, by clustering, or from probabilities of the user's own."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, ClassEntry, Header
from fieldwise.core.protocols import Progress, Source, Task
from fieldwise.core.stacked import Stacked
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import PathLike
from fieldwise.core.window import Window
from fieldwise.engine import running
from fieldwise.engine.runner import MIN_TILE_SIDE, Engine
from fieldwise.engine.sample import draw_sample
from fieldwise.io.labels.class_fields import listed_classes
from fieldwise.io.labels.legends import legend
from fieldwise.io.labels.marks import MAX_CLASSES, SCAN_SIDE
from fieldwise.io.readers.opening import Scene, open_scene, refuse_other_grids, without_untagged_fill
from fieldwise.io.writers.staging import staged, writing
from fieldwise.models.gibbs.potts import MAX_STRENGTH
from fieldwise.noise.description import Noise
from fieldwise.tasks.classification.classifier import Classifier
from fieldwise.tasks.classification.regulariser import Regulariser
from fieldwise.tasks.classification.result import Accuracy, Classification
from fieldwise.tasks.classification.scenes import open_inputs
from fieldwise.tasks.classification.validation import Validator


def classify(
    image: Any,
    training: Any = None,
    *,
    field: str | None = None,
    layer: str | None = None,
    sources: Sequence[Any] = (),
    prior: Any = None,
    classes: int | None = None,
    validation: Any = None,
    validation_layer: str | None = None,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Classification:
    """Map an image's classes, with a probability for each, by Bayesian fusion under a Potts prior.

    p(labels | data) ~ exp(sum_i sum_s w_s log p_s(x_is | label_i) + b sum_{i~j} t_ij [label_i = label_j]). Each source
    s (pixels, local means, texture, further sensors) has a cluster-based law for each class. The weights w are fitted
    on held-out training patches, the strength b on the scene, and the ties t loosen across edges. After Datcu, Seidel
    and Schwarz (1999), "Information mining in remote sensing image archives".

    `training` is a label image (0 for unlabelled), a raster or vector file, a GeoDataFrame or an earlier `Classifier`.
    `field` and `layer` say where a vector file keeps its classes. With no training the image is clustered, into
    `classes` or into as many as describe it most briefly. `sources` are further images on the same grid, and `prior`
    an earlier map with any legend; both may have gaps. `validation` is like training, and gives `.accuracy`. The other
    arguments are as for `denoise`.

    >>> truth = np.where(np.arange(128) < 64, 1, 2) * np.ones((128, 1), int)
    >>> image = truth * np.random.default_rng(0).gamma(4, 1 / 4, truth.shape)
    >>> training = np.zeros_like(truth)
    >>> training[20:40, 10:30], training[80:100, 90:110] = 1, 2
    >>> classify(image, training, validation=truth).accuracy.overall > 0.99
    True
    """
    engine = Engine(tile, jobs, scheduler)
    with open_inputs(image, sources, prior, noise, nodata, variable) as inputs:
        classifier, validator, header = inputs.prepared(training, classes, field, layer, validation, validation_layer)
        result = _mapped(engine, classifier.model, inputs.source, inputs.scene, classifier.legend, header, validator)
        return replace(result, classifier=classifier)


def classify_file(
    image: Any,
    output: PathLike,
    training: Any = None,
    *,
    probability: PathLike | None = None,
    save_classifier: PathLike | None = None,
    field: str | None = None,
    layer: str | None = None,
    sources: Sequence[Any] = (),
    prior: Any = None,
    classes: int | None = None,
    validation: Any = None,
    validation_layer: str | None = None,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    learned: Callable[[Classifier], None] | None = None,
    progress: Progress | None = None,
) -> tuple[Classifier, Accuracy | None]:
    """`classify` tile by tile into a file, in memory that does not grow with the scene.

    The probabilities go to `probability` and the classifier to `save_classifier`. `learned` is given the classifier
    before the mapping starts. The rest is as for `denoise_file`. It returns the classifier, and any accuracy.
    """
    from fieldwise.io.writers.saving import raster_sinks
    from fieldwise.tasks.classification.outputs import class_outputs  # GDAL is slow to import, and arrays do without

    engine = Engine(tile, jobs, scheduler, progress)
    with ExitStack() as stack:
        inputs = stack.enter_context(open_inputs(image, sources, prior, noise, nodata, variable))
        classifier, validator, header = inputs.prepared(training, classes, field, layer, validation, validation_layer)
        if save_classifier is not None:
            if any(Path(save_classifier).resolve() == Path(path).resolve() for path in (output, probability) if path):
                raise InputError(f"{save_classifier} is named for two outputs: give each its own file.")
            (scratch,) = stack.enter_context(staged([save_classifier], header.files, overwrite=overwrite))
            with writing(Path(save_classifier)):
                classifier.write(scratch)
        outputs = class_outputs(output, probability, inputs.scene.shape, header, classifier.legend)
        sinks = stack.enter_context(raster_sinks(outputs, cog=cog, overwrite=overwrite))
        if learned:
            learned(classifier)
        if validator:
            validator.sink, sinks[0] = sinks[0], validator
        _sized(engine, classifier.model, inputs.source, classifier.legend).run(classifier.model, inputs.source, sinks)
    return classifier, validator.accuracy() if validator else None


def regularise(
    probability: Any,
    image: Any = None,
    *,
    classes: Sequence[Any] | None = None,
    strength: float | None = None,
    nodata: float | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Classification:
    """Clean up the `(class, row, col)` probabilities of any classifier, under the Potts prior of `classify`.

    Borders follow the edges of `image`, if it is given. `classes` are the numbers or the names of the classes, such as
    scikit-learn's `classes_`. The `strength` of the prior, in nats, is by default estimated by pseudo-likelihood.

    >>> wet = np.clip(np.random.default_rng(0).normal(np.where(np.arange(64) < 32, 0.3, 0.7), 0.2, (64, 64)), 0, 1)
    >>> result = regularise(np.stack([1 - wet, wet]), classes=["land", "water"])
    >>> np.unique(result.labels[:, :28]).tolist(), np.unique(result.labels[:, 36:]).tolist(), result.names
    ([1], [2], ('land', 'water'))
    """
    engine = Engine(tile, jobs, scheduler)
    if strength is not None:
        checks.number("strength", strength, 0, 2 * MAX_STRENGTH)
    with ExitStack() as stack:
        scenes = {"The probabilities": stack.enter_context(open_scene(probability, nodata))}
        if image is not None:
            scenes["the image"] = stack.enter_context(open_scene(image))
        refuse_other_grids(scenes)
        scene = scenes["The probabilities"]
        source = Stacked([without_untagged_fill(each, draw_sample(each)) for each in scenes.values()])
        if not 2 <= scene.shape[0] <= MAX_CLASSES:
            raise InputError(
                f"Give (class, row, col) probabilities of 2 to {MAX_CLASSES} classes, not {scene.shape[0]}."
            )
        numbers, names = listed_classes(classes, scene.shape[0], scene.header.band_names)
        with serial_blas():
            task = Regulariser.fit(draw_sample(source), numbers, strength)
        # The map goes where either of them says that it is.
        placed = next((one.header for one in scenes.values() if one.header.placed), scene.header)
        header = replace(placed, files=tuple(name for one in scenes.values() for name in one.header.files))
        return _mapped(engine, task, source, scene, legend(numbers, names), header, None)


def _mapped(
    engine: Engine,
    task: Task,
    source: Source,
    scene: Scene,
    entries: tuple[ClassEntry, ...],
    header: Header,
    validator: Validator | None,
) -> Classification:
    layouts = [(1, np.int32), (len(entries), np.float32)]
    labels, probability = running.rasters(_sized(engine, task, source, entries), task, source, layouts)
    if validator:
        computed = np.asarray(labels)
        for window in Window.covering(labels.shape).tiles(SCAN_SIDE):
            validator.write(window, computed[window.index])
    axis = Axis("class", tuple(entry.number for entry in entries))
    return Classification(
        scene.labels_like_input(labels[0], "class"),
        scene.map_like_input(probability, "probability", axis),
        entries,
        accuracy=validator.accuracy() if validator else None,
        header=header,
        preview=running.preview(scene, [labels, probability]),
    )


def _sized(engine: Engine, task: Task, source: Source, entries: tuple[ClassEntry, ...]) -> Engine:
    """A tile holds a few rasters for each class, as well as its bands."""
    bands, rows, cols = source.shape
    side = engine.side((max(bands, 2 * len(entries)), rows, cols), task.halo)
    return replace(engine, tile=max(side, MIN_TILE_SIDE))
