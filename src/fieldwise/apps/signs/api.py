"""The public functions."""

from pathlib import Path

from fieldwise.apps.signs import media, model_file
from fieldwise.apps.signs.folder import Folder
from fieldwise.apps.signs.landmarks import Landmarks
from fieldwise.apps.signs.model import Model
from fieldwise.apps.signs.training import trained
from fieldwise.core.types import PathLike


def train(folder: PathLike, *, progress: media.Progress = None) -> Model:
    """Learn signs from one or more examples of each, so as to recognise them from new signers of either hand.

    Parameters
    ----------
    folder : path
        It has a sub-folder for each gloss, which holds videos, photographs, or landmarks: `.npy` of shape
        (frame, 2, 21, 3), or `.npz`. Videos and photographs need the extra `signs`. Files whose names begin with the
        same word, as in `anna_1.mp4`, are taken to be by one signer, and are held out together.
    progress : callable, optional
        Is told how many files are read, of how many.

    Returns
    -------
    Model
        Its `validation` has the accuracy and the most confused pairs, and `left_out` the files of no use.

    References
    ----------
    Favorskaya and Jain, eds., Computer Vision in Advanced Control Systems-5 (2020), chapter 7.

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> hand = np.random.default_rng(0).uniform(0.4, 0.5, (21, 3))
    >>> sweep = np.linspace(0, 0.2, 20)[:, None, None, None] * [1, 0, 0]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for gloss, movement in {"wave": sweep, "stop": 0 * sweep}.items():
    ...         Path(folder, gloss).mkdir()
    ...         np.save(f"{folder}/{gloss}/anna.npy", [hand, np.nan * hand] + movement)
    ...     model = train(folder)
    >>> model.recognise([hand, np.nan * hand] + 0.8 * sweep)[0][0]
    'wave'
    """
    return trained(Folder.listed(folder), progress)


def load(path: PathLike) -> Model:
    """Read a model that this or any earlier release saved. No pickle is read.

    Parameters
    ----------
    path : path
        A file from `Model.save` or `fieldwise signs train`.

    Returns
    -------
    Model

    Examples
    --------
    >>> load("class.signs").recognise("pupil.mp4")[0]  # doctest: +SKIP
    ('thanks', 0.93)
    """
    return Model(**model_file.read(Path(path)), left_out=(), files=(str(Path(path).absolute()),))


def find_landmarks(path: PathLike, *, progress: media.Progress = None) -> Landmarks:
    """Find the hands and the face in a video or a photograph, with MediaPipe, on this machine.

    Parameters
    ----------
    path : path
        A video, which is sampled at about 15 frames a second, or a photograph. Both need the extra `signs`.
    progress : callable, optional
        Is told how many frames are done, of how many.

    Returns
    -------
    Landmarks
        They stand for the clip in training and recognition, on any install.

    Examples
    --------
    >>> find_landmarks("pupil.mp4").save("pupil.npz")  # doctest: +SKIP
    """
    return media.landmarks_of(path, face=True, progress=progress)
