"""A fitted classifier, which can be saved and applied to another scene."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.types import Array, PathLike
from fieldwise.io.writers.outputs import Document, open_outputs
from fieldwise.tasks.classification import classifier_file, classifier_schema
from fieldwise.tasks.classification.bands import Bands
from fieldwise.tasks.classification.model import Model


@dataclass(frozen=True, eq=False)
class Classifier:
    """What `classify` learned. Pass it as `training` to map a scene with the same bands, in the same units.

    Attributes
    ----------
    legend : tuple of (number, name, colour)
        An entry for each class, in ascending order of number.
    band_names : tuple of str
        Those of the training image. A scene that has the same names in another order is refused.

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> image = np.random.default_rng(0).normal(np.arange(64) // 32 * 4, 1, (64, 64))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fw.classify(image).classifier.save(f"{folder}/halves.json")
    ...     halves = Classifier.load(f"{folder}/halves.json")
    >>> fw.classify(image[:, ::-1], halves).labels[0, [0, -1]].tolist()
    [2, 1]
    """

    model: Model = field(repr=False)
    legend: tuple[ClassEntry, ...]
    band_names: tuple[str | None, ...] = ()
    own_numbers: bool = True
    """False if the training had only names, which were numbered in alphabetical order."""
    files: tuple[str, ...] = field(default=(), repr=False)
    """What it was made from or read from, which saving it or its maps never replaces."""

    @property
    def strength(self) -> float:
        """Of the Potts prior between neighbouring pixels, in nats."""
        return self.model.strength

    @property
    def weights(self) -> dict[str, float]:
        """How much each source's log-likelihood counts, where no input is missing."""
        sensors = ["", *(f" of source {n}" for n in range(1, len(self.model.inputs.sensors)))]
        stages = [(self.model.pixels, ["pixels"], "prior map")]
        if self.model.context:
            stages.append((self.model.context.fusion, ["field means", "wide means", "texture"], "prior map, coarsely"))
        weights: dict[str, float] = {}
        for fusion, kinds, last in stages:
            names = [*(kind + sensor for sensor in sensors for kind in kinds), last]
            weights |= zip(names, fusion.weights[-1].tolist(), strict=False)
        return weights

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write it as JSON, with a version and a checksum.

        Parameters
        ----------
        path : str or path
            The file to write.
        overwrite : bool
            Replace the file, if it exists. An input is never replaced.
        """
        with open_outputs([self.output], {"classifier": Path(path)}, overwrite=overwrite) as (scratch,):
            self.write(scratch)

    @property
    def output(self) -> Document:
        return Document("classifier", Header(files=self.files), classifier_file.FORMAT)

    def write(self, path: Path) -> None:
        """`save`, without its care for existing files."""
        content = classifier_schema.encode(self.model, self.legend, self.band_names, self.own_numbers)
        classifier_file.write(path, content)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a classifier that this or any earlier release saved. No code is run.

        Parameters
        ----------
        path : str or path
            A file from `save` or `--save-classifier`.

        Returns
        -------
        Classifier

        Raises
        ------
        ReadError
            If the file is damaged, or is from a later release.
        """
        try:
            return cls(*classifier_schema.decode(classifier_file.read(path)), files=(str(Path(path).absolute()),))
        except (InputNotFoundError, ReadError):
            raise
        except (ArithmeticError, LookupError, OSError, RecursionError, TypeError, ValueError) as error:
            raise ReadError(f"{path} is damaged or is no classifier: give a file that fieldwise saved.") from error

    def check(self, samples: list[Array], has_map: bool, header: Header) -> None:
        """Refuse a scene that is not of the kind that was learned, from a sample of each sensor."""
        inputs = self.model.inputs
        wanted, given = (
            " + ".join(str(len(bands)) for bands in sensors) + " band(s)" + " and a prior map" * mapped
            for sensors, mapped in ((inputs.sensors, inputs.has_map), (samples, has_map))
        )
        if wanted != given:
            raise InputError(f"The classifier was trained on {wanted}, not {given}: give the same kind of scene.")
        if header.reorders(self.band_names):
            raise InputError(f"The classifier needs the bands in the order {', '.join(map(str, self.band_names))}.")
        in_other_units = np.concatenate(list(map(Bands.in_other_units, inputs.sensors, samples)))
        if in_other_units.mean() >= 0.5:
            band = int(in_other_units.argmax())
            low, _, high = np.hstack([bands.percentiles for bands in inputs.sensors])[:, band]
            raise InputError(
                f"Band {band + 1} ran from {low:.3g} to {high:.3g} when the classifier was trained, and is now on "
                "another scale: convert the scene to the same units."
            )
