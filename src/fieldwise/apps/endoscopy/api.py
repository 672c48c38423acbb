"""Endoscopy on one frame in memory, or from file to file."""

from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from fieldwise.apps.endoscopy import detectors, enhancement
from fieldwise.apps.endoscopy.frames import read_frame
from fieldwise.apps.endoscopy.result import Finding, Review
from fieldwise.apps.endoscopy.task import FilmOptions, ReviewOptions, convert, review
from fieldwise.core.types import PathLike
from fieldwise.engine.options import with_options
from fieldwise.io.types import Image
from fieldwise.tasks.learning.network import Network, given_network


def enhance(frame: Image) -> NDArray[np.uint8]:
    """Remove a frame's noise and uneven light, and keep its hue.

    The bands of a Laplacian pyramid are shrunk by their local energy, against noise that is measured in the frame.
    All colours are then multiplied by one smooth gain, which stops short of white.

    Parameters
    ----------
    frame : array or path
        uint8 `(3, row, col)`: red, green and blue.

    Returns
    -------
    array
        Of the same shape and type.

    Examples
    --------
    >>> dim = np.random.default_rng(0).normal([[[60]], [[30]], [[20]]], 3, (3, 64, 64)).astype(np.uint8)
    >>> red, green, _ = enhance(dim)
    >>> bool(red.mean() > 150 and red.std() < 3), round(float(red.mean() / green.mean()), 1)
    (True, 2.0)
    """
    return enhancement.enhanced(read_frame(frame)[0])


def chromoendoscopy(frame: Image) -> NDArray[np.uint8]:
    """Bring out vessels and the surface's pattern, as a dye would, and then stretch the tone.

    Blood absorbs green light and spares red, and shadows take both. So green's relative detail, less a share of
    red's, is amplified in the denoised frame, dark lines most.

    Parameters
    ----------
    frame : array or path
        uint8 `(3, row, col)`: red, green and blue.

    Returns
    -------
    array
        Of the same shape and type.

    Examples
    --------
    >>> frame = np.full((64, 64, 3), (180, 100, 80), np.uint8).T.copy()
    >>> frame[1, 30:34] = 95
    >>> green = chromoendoscopy(frame)[1]
    >>> bool(green[5, 5] - green[32, 32] > 15)
    True
    """
    return enhancement.with_vessels(read_frame(frame)[0])


def find_bleeding(frame: Image) -> Finding:
    """Find fresh blood in a capsule's frame, by log(red / green) against that of the frame's own tissue.

    Parameters
    ----------
    frame : array or path
        uint8 `(3, row, col)`: red, green and blue.

    Returns
    -------
    Finding

    Examples
    --------
    >>> frame = np.full((96, 96, 3), (170, 110, 70), np.uint8).T.copy()
    >>> frame[1:, 40:60, 40:60] = 30
    >>> found = find_bleeding(frame)
    >>> found.score > 0.9, found.mask[50, [20, 50]].tolist()
    (True, [False, True])
    """
    pixels, header = read_frame(frame)
    return Finding(*detectors.bleeding(pixels), pixels, header)


def find_polyps(frame: Image, network: Network | PathLike) -> Finding:
    """Find polyps with a network from `train_network`.

    Parameters
    ----------
    frame : array or path
        uint8 `(3, row, col)`: red, green and blue.
    network : Network or path
        Polyps are its class of that name or, with no such name, all but its background.

    Returns
    -------
    Finding

    Examples
    --------
    >>> import fieldwise as fw
    >>> labels = 1 + np.pad(np.ones((24, 24), int), 20)
    >>> frame = np.uint8([100 * labels, 40 * labels, 30 * labels])
    >>> find_polyps(frame, fw.train_network(frame, labels, steps=1, encoder="none")).probability.shape
    (64, 64)
    """
    pixels, header = read_frame(frame)
    return Finding(*detectors.polyps(given_network(network), pixels), pixels, header)


@with_options
def enhance_file(source: PathLike, output: PathLike, **options: Unpack[FilmOptions]) -> None:
    """Enhance a picture or a video. Video needs the `video` extra, and keeps its sound and timing.

    Parameters
    ----------
    source : path
    output : path
        `.png` or `.tif` for a picture, and `.mp4`, `.mkv` or `.y4m` for a video.
    **options

    Examples
    --------
    >>> import tempfile, PIL.Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     PIL.Image.new("RGB", (64, 48), (90, 40, 30)).save(f"{folder}/dim.png")
    ...     enhance_file(f"{folder}/dim.png", f"{folder}/bright.png")
    """
    convert(enhancement.enhanced, source, output, options)


@with_options
def chromoendoscopy_file(source: PathLike, output: PathLike, **options: Unpack[FilmOptions]) -> None:
    """Bring out the vessels of a picture or a video. Video needs the `video` extra, and keeps its sound and timing.

    Parameters
    ----------
    source : path
    output : path
        `.png` or `.tif` for a picture, and `.mp4`, `.mkv` or `.y4m` for a video.
    **options

    Examples
    --------
    >>> import tempfile, PIL.Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     PIL.Image.new("RGB", (64, 48), (180, 100, 80)).save(f"{folder}/frame.png")
    ...     chromoendoscopy_file(f"{folder}/frame.png", f"{folder}/vessels.png")
    """
    convert(enhancement.with_vessels, source, output, options)


@with_options
def find_bleeding_file(source: PathLike, output: PathLike, **options: Unpack[ReviewOptions]) -> Review:
    """List the moments at which a film may show bleeding.

    Parameters
    ----------
    source : path
        A video, a folder of frames, or one frame.
    output : path
        The table, as `.csv`.
    **options

    Returns
    -------
    Review

    Examples
    --------
    >>> import tempfile, PIL.Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     PIL.Image.new("RGB", (64, 48), (150, 20, 20)).save(f"{folder}/frame.png")
    ...     print(find_bleeding_file(folder, f"{folder}/moments.csv"))
    1 suspect moment(s) in 1 frame(s).
    """
    return review(detectors.bleeding, source, output, options)


@with_options
def find_polyps_file(
    source: PathLike, output: PathLike, network: Network | PathLike, **options: Unpack[ReviewOptions]
) -> Review:
    """List the moments at which a film may show a polyp.

    Parameters
    ----------
    source : path
        A video, a folder of frames, or one frame.
    output : path
        The table, as `.csv`.
    network : Network or path
        Polyps are its class of that name or, with no such name, all but its background.
    **options

    Returns
    -------
    Review

    Examples
    --------
    >>> import tempfile, PIL.Image, fieldwise as fw
    >>> labels = 1 + np.pad(np.ones((24, 24), int), 20)
    >>> frame = np.uint8([100 * labels, 40 * labels, 30 * labels])
    >>> network = fw.train_network(frame, labels, steps=1, encoder="none")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     PIL.Image.fromarray(frame.T).save(f"{folder}/frame.png")
    ...     find_polyps_file(folder, f"{folder}/moments.csv", network).frames
    1
    """
    network = given_network(network)
    return review(partial(detectors.polyps, network), source, output, options, network.files)
