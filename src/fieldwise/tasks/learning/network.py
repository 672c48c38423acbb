"""A trained network, which can be saved and applied without PyTorch."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array, PathLike
from fieldwise.io.writers.outputs import Document, open_outputs
from fieldwise.nn.sessions import Graph
from fieldwise.tasks.learning.operators import FrameOperator, TileOperator, frame_map, logits, read_resized
from fieldwise.tasks.learning.scaling import Scaling
from fieldwise.tasks.learning.scores import Scores

FORMAT = "fieldwise network"
# Raise this with any change to the metadata or to how an image is scaled, and upgrade the older ones.
VERSION = 1
ENDING = ".onnx"
# The file ends in its SHA-256, as so many hexadecimal digits.
DIGITS = 64


@dataclass(frozen=True, eq=False)
class Network:
    """What `train_network` learned. Pass it to `classify` as `training`, to map images with the same bands.

    Attributes
    ----------
    legend : tuple of (number, name, colour)
        An entry for each class, in ascending order of number.
    band_names : tuple of str
        One for each band, or None where it had no name.
    side : int
        If it sees each image whole, the side of the square to which that is resized. 0 if it works on tiles.
    scores : Scores
        On the labels that were held out.
    encoder : str
        The name of the one that it started from.
    steps : int
        How many it was trained for.

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> labels = 1 + np.indices((64, 64)).sum(axis=0) // 16 % 2
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fw.train_network(labels * 1.0, labels, steps=1, encoder="none").save(f"{folder}/stripes.onnx")
    ...     Network.load(f"{folder}/stripes.onnx").steps
    1
    """

    graph: Graph = field(repr=False)
    legend: tuple[ClassEntry, ...]
    band_names: tuple[str | None, ...]
    side: int
    scores: Scores = field(repr=False)
    encoder: str
    steps: int
    scaling: Scaling | None = field(repr=False)
    """That of measurements. A picture is scaled by its own values."""
    flips: bool = field(repr=False)
    background: int = field(repr=False)
    """The place in the legend of the commonest class."""
    min_area: int = field(repr=False)
    own_numbers: bool = field(repr=False)
    files: tuple[str, ...] = field(default=(), repr=False)
    """What it was made from or read from, which saving it or its maps never replaces."""

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write it as ONNX, with versioned metadata and a checksum.

        Parameters
        ----------
        path : str or path
            The file to write, which ends in `.onnx`.
        overwrite : bool
            Replace the file, if it exists. An input is never replaced.
        """
        with open_outputs([self.output], {"classifier": Path(path)}, overwrite=overwrite) as (scratch,):
            self.write(scratch)

    @property
    def output(self) -> Document:
        return network_output("classifier", self.files)

    def write(self, path: Path) -> None:
        """`save`, without its care for existing files."""
        path.write_bytes(self.graph.model)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a network that this or any earlier release saved. No pickle is read.

        Parameters
        ----------
        path : str or path
            A file from `save` or `fieldwise train`.

        Returns
        -------
        Network

        Raises
        ------
        ReadError
            If the file is damaged, or is from a later release.
        """
        try:
            if (model := Path(path).read_bytes()) != sealed(model):
                raise ValueError("Wrong checksum.")
            described = json.loads((graph := Graph(model)).metadata["fieldwise"])
            if (version := described["version"]) <= VERSION:
                return cls.of(graph, described, (str(Path(path).absolute()),))
        except FileNotFoundError:
            raise InputNotFoundError.at(path) from None
        except Exception as error:  # ONNX Runtime's have no other base.
            raise ReadError(f"{path} is damaged or is no network: give a file that fieldwise saved.") from error
        raise ReadError(f"{path} is a network of version {version}, from a later fieldwise: upgrade to open it.")

    @classmethod
    def of(cls, graph: Graph, described: dict[str, Any], files: tuple[str, ...]) -> Self:
        """From the metadata, as docs/network-format.md sets them out."""
        legend = tuple(ClassEntry(c["number"], c["name"], tuple(c["colour"])) for c in described["classes"])
        scaling = described["scaling"]
        return cls(
            graph,
            legend,
            band_names=tuple(described["band_names"]),
            scores=Scores(tuple(entry.name for entry in legend), np.array(described["confusion"], np.int64)),
            scaling=scaling and Scaling(*(np.array(scaling[name]) for name in ("centres", "spreads", "logarithmic"))),
            own_numbers=described["numbered_by_user"],
            files=files,
            **{name: described[name] for name in ("side", "encoder", "steps", "flips", "background", "min_area")},
        )

    def operator(self, source: Source, header: Header, quick: bool = False) -> TileOperator | FrameOperator:
        """For this image, which is refused if it is not of the kind that was learned. `quick` leaves out the flips."""
        if source.shape[0] != len(self.band_names):
            raise InputError(
                f"The network was trained on {len(self.band_names)} band(s), not {source.shape[0]}: "
                "give the same kind of image."
            )
        if header.reorders(self.band_names):
            raise InputError(f"The network needs the bands in the order {', '.join(map(str, self.band_names))}.")
        if self.scaling:
            self.scaling.refuse_other_units(source)
        numbers, flips = np.array([entry.number for entry in self.legend], np.int32), self.flips and not quick
        if not self.side:
            return TileOperator(self.graph, self.scaling or Scaling.of_picture(source), flips, numbers, self.min_area)
        found = logits(self.graph, read_frame(source, self.side, self.scaling), flips)
        return FrameOperator(frame_map(found, self.background), source.shape[1:], numbers)


def read_frame(source: Source, side: int, scaling: Scaling | None) -> Array:
    """As a network takes it."""
    if scaling:
        typical = np.exp(scaling.centres, where=np.asarray(scaling.logarithmic), out=scaling.centres.copy())
        return scaling(read_resized(source, side, typical[:, None, None]))
    return Scaling.of_frame(frame := read_resized(source, side))(frame)


def as_network(given: Any) -> Network | None:
    """A network, or the path of one. Anything else gives None."""
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() == ENDING:
        return Network.load(given)
    return given if isinstance(given, Network) else None


def given_network(given: Network | PathLike) -> Network:
    if not isinstance(given, Network | str | os.PathLike):
        raise InputError("network must be one from train_network, or the path of its .onnx file.")
    return given if isinstance(given, Network) else Network.load(given)


def network_output(name: str, files: tuple[str, ...]) -> Document:
    return Document(name, Header(files=files), FORMAT, (ENDING,))


def sealed(model: bytes) -> bytes:
    return model[:-DIGITS] + hashlib.sha256(model[:-DIGITS]).hexdigest().encode()
