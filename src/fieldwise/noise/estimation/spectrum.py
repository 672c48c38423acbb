"""The variance and spatial correlation of noise that adds to the scene.

A network weighs the blocks by how purely they show the noise, and says how much of each frequency's power is noise.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.types import Array, Kind
from fieldwise.noise.estimation import network
from fieldwise.noise.estimation.blocks import CELL_SIZES, CELLS, RINGS, SIDE, Blocks, squashed

LAGS = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (0, 2)])
# From the power in each cell to the covariance at each of the lags.
COVARIANCES = CELLS.T @ np.cos(np.pi / SIDE * np.indices((SIDE, SIDE)).reshape(2, -1).T @ LAGS.T) / SIDE**2
COVARIANCES[:, 1:] -= np.outer(CELL_SIZES, COVARIANCES[:, 1:].sum(axis=0)) / SIDE**2
# Under this share of the flat blocks' detail, noise cannot be measured.
NEGLIGIBLE = 0.01


class Level(NamedTuple):
    variance: float
    lags: Array
    """The correlation at lags 1 and 2, between rows and between columns, as `(lag, axis)`."""


SILENT = Level(0.0, np.zeros((2, 2)))


def measure(
    blocks: Blocks, kind: Kind, correlation: Array | None = None, others: Sequence[Blocks] = (), first: bool = False
) -> Level:
    """`correlation` is the one that is known. A colour axis is read beside the `others`, and may be the `first`."""
    if not blocks.measurable:
        return SILENT
    features = inputs(blocks, kind, correlation, others, first)
    outputs = network.run("spectrum", features)
    covariances = noise_covariances(features.blocks, outputs, COVARIANCES)
    if covariances[0] < NEGLIGIBLE:
        return SILENT
    return Level(float(covariances[0] * np.exp(blocks.reference)), covariances[1:].reshape(2, 2) / covariances[0])


def by_window(blocks: Blocks, kind: Kind, correlation: Array) -> tuple[Array, Array, Array]:
    """Which of the sample's windows can be measured alone, and each one's log variance with its error."""
    usable = np.flatnonzero(blocks.usable)
    windows, starts, counts = np.unique(blocks.places[usable, 0], return_index=True, return_counts=True)
    each = counts.max(initial=0)
    windows, starts, counts = (values[counts > each / 2] for values in (windows, starts, counts))
    # Blocks are repeated where some are missing, so that all windows go through the network at once.
    chosen = usable[starts[:, None] + np.arange(each) % counts[:, None]]
    references = np.sort(blocks.log_detail[chosen], axis=1)[:, each // 6]
    band = np.tile(inputs_of_band(blocks, kind, correlation), (len(windows), 1))
    band[:, 0] = np.log(each) - 4
    features = inputs_of_blocks(blocks, chosen.ravel(), np.repeat(references, each)).reshape(*chosen.shape, -1)
    outputs = network.run("spectrum", network.Inputs(features, band))
    variances = noise_covariances(features, outputs, COVARIANCES)[:, 0]
    # Where most of the detail is scene, the level says more about that than about the noise.
    errors = np.exp(outputs.band[:, 25]) / np.minimum(variances + NEGLIGIBLE, 1)
    return windows, references + np.log(variances + NEGLIGIBLE), errors


def noise_covariances(blocks: Any, outputs: network.Outputs, table: Any, xp: Any = np) -> Any:
    """At the `LAGS`, relative to the reference: from the flat blocks' spectrum, as the network corrects it."""
    flat = (outputs.attention[..., None, :] @ (3 * xp.sinh(blocks[..., :25] / 2)))[..., 0, :]
    return xp.exp((flat + outputs.band[..., :25]).clip(-30, 30)) @ table


def inputs(
    blocks: Blocks, kind: Kind, correlation: Array | None, others: Sequence[Blocks], first: bool
) -> network.Inputs:
    return network.Inputs(
        inputs_of_blocks(blocks, blocks.usable, np.array([blocks.reference]), others),
        inputs_of_band(blocks, kind, correlation, bool(others), first),
    )


def inputs_of_blocks(blocks: Blocks, chosen: Array, references: Array, others: Sequence[Blocks] = ()) -> Array:
    power = blocks.log_power[chosen] - references[:, None]
    # The mean is the scene's, so its neighbours stand in for it.
    power[:, 0] = (power[:, 1] + power[:, 5]) / 2
    beside = np.zeros((len(power), RINGS.shape[1]))
    if others:
        beside = np.max([other.log_power[chosen] for other in others], axis=0) @ RINGS - references[:, None]
    detail = squashed(4 * (blocks.log_detail[chosen] - references))
    return np.column_stack([squashed(power), squashed(beside), blocks.shape[chosen], detail])


def inputs_of_band(
    blocks: Blocks, kind: Kind, correlation: Array | None = None, colour: bool = False, first: bool = False
) -> Array:
    known = [0, 0, 0] if correlation is None else [1, *correlation]
    return np.array([*blocks.summary, kind == "speckle", kind == "poisson", colour, first, *known], float)
