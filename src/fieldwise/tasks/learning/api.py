"""Training a network, into memory or into a file."""

from typing import Any, Unpack

from fieldwise.core.types import PathLike
from fieldwise.engine.options import with_options
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Overwrite
from fieldwise.tasks.learning.network import Network, network_output
from fieldwise.tasks.learning.task import Training, TrainOptions


@with_options
def train_network(images: Any, labels: Any, **options: Unpack[TrainOptions]) -> Network:
    """Train a network to segment from a few labels, starting from a pretrained encoder. It needs the `learn` extra.

    Things that are large in their frames, such as polyps, get a small head on a frozen DINOv2. Smaller ones, such as
    nuclei, and maps get a U-Net on ResNet-18. With a teacher, the network is a U-Net on MobileNetV2.

    Parameters
    ----------
    images : array, DataArray, path, folder, or list of them
        Each is `(row, col)` or `(band, row, col)`, with any number of bands. A list is of several images.
    labels : array, path, GeoDataFrame, folder, or list of them
        For each image a label image (0 for unlabelled), a raster or vector file, or None. Those in a folder have the
        names of their images.
    **options

    Returns
    -------
    Network
        `classify` applies it. Its `scores` are on labels that were held out.

    References
    ----------
    Favorskaya and Jain, eds. (2020), "Computer Vision in Advanced Control Systems-5", chapters 8 and 10.

    Examples
    --------
    >>> import numpy as np, fieldwise as fw
    >>> truth = 1 + np.indices((64, 64)).sum(axis=0) // 16 % 2
    >>> image = np.random.default_rng(0).normal(truth, 0.2)
    >>> network = train_network(image, truth, steps=30, encoder="none")
    >>> bool(np.mean(fw.classify(image, training=network).labels == truth) > 0.9)
    True
    """
    return Training(images, labels, options).run()


@with_options
def train_network_file(
    images: Any, labels: Any, output: PathLike, *, overwrite: Overwrite = False, **options: Unpack[TrainOptions]
) -> Network:
    """Train a network into a file, which is checked before the training starts.

    Parameters
    ----------
    images : array, DataArray, path, folder, or list of them
        Each is `(row, col)` or `(band, row, col)`, with any number of bands. A list is of several images.
    labels : array, path, GeoDataFrame, folder, or list of them
        For each image a label image (0 for unlabelled), a raster or vector file, or None. Those in a folder have the
        names of their images.
    output : path
        It ends in `.onnx`.
    overwrite : bool or "ours", default False
        Replace the file or, if "ours", only one that fieldwise wrote.
    **options

    Returns
    -------
    Network

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> labels = 1 + np.indices((64, 64)).sum(axis=0) // 16 % 2
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     train_network_file(labels * 1.0, labels, f"{folder}/stripes.onnx", steps=1, encoder="none").steps
    1
    """
    training = Training(images, labels, options)
    outputs = [network_output("output", training.collection.files)]
    with open_outputs(outputs, {"output": output}, overwrite=overwrite) as (scratch,):
        (network := training.run()).write(scratch)
    return network
