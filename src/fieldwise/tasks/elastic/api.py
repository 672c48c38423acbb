"""The elastic map of one image or of a series."""

from dataclasses import dataclass, field
from typing import Self, Unpack

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.engine.options import ReadOptions, RunOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.io.types import Image
from fieldwise.tasks.elastic.colouring import Colouring
from fieldwise.tasks.elastic.result import AXES, COLOURS, ColourMap
from fieldwise.tasks.elastic.task import ColourTask, refuse_other_bands


@dataclass(frozen=True, eq=False)
class ElasticMap:
    """A 12 x 12 elastic net through the colours and shearlet energies of images, which colours each pixel by its place.

    One net serves a whole series, so a colour means the same in every image. It is a picture for the eye: for classes,
    use `classify`.

    Attributes
    ----------
    nodes : array
        `(12, 12, feature)`, in standardised features: the log of each band, the log energy at each of four shearlet
        scales, and the anisotropy.
    unexplained : float
        The share of the features' variance that the nearest nodes leave.

    References
    ----------
    Gorban and Zinovyev (2005), "Elastic principal graphs and manifolds and their practical applications".

    Examples
    --------
    >>> import numpy as np
    >>> image = 100 + np.random.default_rng(0).normal(0, np.where(np.arange(128) < 64, 2, 20), (64, 128))
    >>> colours = ElasticMap.fit(image).colour(image)
    >>> colours.image.shape
    (3, 64, 128)
    """

    colouring: Colouring = field(repr=False)

    @property
    def nodes(self) -> Array:
        return self.colouring.net.nodes

    @property
    def unexplained(self) -> float:
        return self.colouring.unexplained

    @classmethod
    @with_options
    def fit(cls, *images: Image, **options: Unpack[ReadOptions]) -> Self:
        """Fit the net on a bounded sample of the images.

        Parameters
        ----------
        *images : array, DataArray or path
            Of any sizes, with the same bands, NaN where missing.
        **options

        Returns
        -------
        ElasticMap
        """
        if not images:
            raise InputError("An elastic map is fitted on images: give at least one.")
        with Runner(options) as run:
            sources = [_measured(run.open(image)) for image in images]
            refuse_other_bands([source.shape[0] for source in sources])
            return cls(Colouring.fit(sources))

    @with_options
    def colour(self, image: Image, **options: Unpack[RunOptions]) -> ColourMap:
        """Colour each pixel by its place on the net.

        Parameters
        ----------
        image : array, DataArray, path, or list of paths
            With the bands and the units of those that the net was fitted on.
        **options

        Returns
        -------
        ColourMap
            That of chunked input is lazy.
        """
        with Runner(options) as run:
            scene = run.open(image)
            colours, place = run.arrays(ColourTask(self.colouring, _measured(scene), scene.header))
            return ColourMap(
                scene.map_like_input(colours, "colours", Axis("band", COLOURS)),
                scene.map_like_input(place, "place", Axis("axis", AXES)),
                scene.header,
                preview(scene, [colours]),
                (colours, place),
            )


def _measured(scene: Scene) -> Source:
    return without_untagged_fill(scene, draw_sample(scene))
