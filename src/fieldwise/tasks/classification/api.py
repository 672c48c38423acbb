"""Maps of classes: from training, from a saved classifier, by clustering, or from probabilities of the user's own."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

from fieldwise.core.types import PathLike
from fieldwise.engine.options import RunOptions, with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.areas import AreaCounter, ClassAreas
from fieldwise.io.types import Image
from fieldwise.tasks.classification.by_network import NetworkTask
from fieldwise.tasks.classification.classifier import Classifier
from fieldwise.tasks.classification.result import Accuracy, Classification, class_polygons
from fieldwise.tasks.classification.task import ClassFileOptions, ClassifyTask, ClassOptions, RegulariseTask
from fieldwise.tasks.learning.network import Network, as_network


@with_options
def classify(image: Image, training: Any = None, **options: Unpack[ClassOptions]) -> Classification:
    """Map an image's classes, with a probability for each, by Bayesian fusion under a Potts prior.

    p(labels | data) ~ exp(sum_i sum_s w_s log p_s(x_is | label_i) + b sum_{i~j} t_ij [label_i = label_j]). Each source
    s (pixels, local means, texture, further sensors) has a cluster-based density for each class. The weights w are
    fitted on held-out training patches and the strength b on the scene, and the edge weights t fall across edges.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    training : array, path, GeoDataFrame, Classifier or Network, optional
        A label image (0 for unlabelled), a raster or vector file, or an earlier classifier or network. With none,
        the image is clustered.
    **options

    Returns
    -------
    Classification
        That of chunked input is lazy.

    References
    ----------
    Datcu, Seidel and Schwarz (1999), "Information mining in remote sensing image archives".

    Examples
    --------
    >>> import numpy as np
    >>> truth = np.where(np.arange(128) < 64, 1, 2) * np.ones((128, 1), int)
    >>> image = truth * np.random.default_rng(0).gamma(4, 1 / 4, truth.shape)
    >>> training = np.zeros_like(truth)
    >>> training[20:40, 10:30], training[80:100, 90:110] = 1, 2
    >>> classify(image, training, validation=truth).accuracy.overall > 0.99
    True
    """
    with Runner(options) as run:
        task = _task(run, image, training)
        return task.result(run, task.classifier if isinstance(task, ClassifyTask) else None)


@with_options
def classify_file(
    image: Image,
    output: PathLike,
    training: Any = None,
    *,
    probability: PathLike | None = None,
    save_classifier: PathLike | None = None,
    learned: Callable[[Any], None] | None = None,
    measured: Callable[[ClassAreas], None] | None = None,
    **options: Unpack[ClassFileOptions],
) -> tuple[Classifier | Network, Accuracy | None]:
    """Map an image's classes tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    output : path
        The map, with its names and colours: `.tif`, `.cog.tif`, `.zarr` or `.nc`. A vector file (`.gpkg`,
        `.geojson`, `.fgb`, `.shp`) holds a polygon for each patch of one class.
    training : array, path, GeoDataFrame, Classifier or Network, optional
        A label image (0 for unlabelled), a raster or vector file, or an earlier classifier or network. With none,
        the image is clustered.
    probability : path, optional
        Where to write each class's probability.
    save_classifier : path, optional
        Where to write the classifier, as JSON.
    learned : callable, optional
        Is given the classifier, before the mapping starts.
    measured : callable, optional
        Is given the `ClassAreas`, once the map is written.
    **options

    Returns
    -------
    classifier : Classifier or Network
    accuracy : Accuracy or None
        Against the validation data, if there was any.

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> image = fw.simulate(shape=(64, 64)).image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     len(classify_file(image, f"{folder}/map.tif", classes=3)[0].legend)
    3
    """
    with Runner(options, output=output, probability=probability, classifier=save_classifier) as run:
        task = _task(run, image, training)
        polygons = class_polygons(task.scene.shape, task.header, task.legend)
        task.counter = AreaCounter(task.legend, task.scene.shape, task.header) if measured else None
        with run.sinks([task.classifier.output, *task.outputs, polygons]) as (document, *sinks):
            if document:
                task.classifier.write(document)
            if learned:
                learned(task.classifier)
            run.run(task, sinks)
    if measured and task.counter:
        measured(task.counter.areas())
    return task.classifier, task.accuracy


@with_options
def regularise(
    probability: Image,
    image: Image | None = None,
    *,
    classes: Sequence[Any] | None = None,
    strength: float | None = None,
    **options: Unpack[RunOptions],
) -> Classification:
    """Clean up the probabilities of any classifier, under a Potts prior.

    Parameters
    ----------
    probability : array, DataArray or path
        `(class, row, col)`.
    image : array, DataArray, path, or list of paths, optional
        Borders then follow its edges.
    classes : sequence, optional
        The numbers or the names of the classes, such as scikit-learn's `classes_`.
    strength : float, optional
        That of the prior, in nats. By default it is estimated by pseudo-likelihood.
    **options

    Returns
    -------
    Classification

    Examples
    --------
    >>> import numpy as np
    >>> wet = np.clip(np.random.default_rng(0).normal(np.where(np.arange(64) < 32, 0.3, 0.7), 0.2, (64, 64)), 0, 1)
    >>> result = regularise(np.stack([1 - wet, wet]), classes=["land", "water"])
    >>> np.unique(result.labels[:, :28]).tolist(), np.unique(result.labels[:, 36:]).tolist(), result.names
    ([1], [2], ('land', 'water'))
    """
    with Runner(options) as run:
        return RegulariseTask(run, probability, image, classes, strength).result(run)


def _task(run: Runner, image: Image, training: Any) -> ClassifyTask | NetworkTask:
    network = as_network(training)
    return NetworkTask(run, image, network) if network else ClassifyTask(run, image, training)
