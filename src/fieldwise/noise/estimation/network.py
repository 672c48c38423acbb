"""The small networks that read a band's blocks: attention over a set, so any number of blocks will do.

`scripts/identifier` trains them on simulations, through this same `forward`.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.types import Array

WEIGHTS_FILE = Path(__file__).with_name("networks.npz")


class Inputs(NamedTuple):
    blocks: Array
    """`(block, feature)`."""
    band: Array
    """The features of the band as a whole."""


class Outputs(NamedTuple):
    blocks: Array
    band: Array
    attention: Array
    """A weight for each block, which sum to 1."""


def run(name: str, inputs: Inputs) -> Outputs:
    """On one band, or on a batch of sets of blocks."""
    single = inputs.blocks.ndim == 2
    outputs = forward(_weights(name), *(np.asarray(part[None] if single else part, np.float32) for part in inputs))
    return Outputs(*((part[0] if single else part).astype(float) for part in outputs))


def forward(weights: Mapping[str, Any], blocks: Any, band: Any, xp: Any = np) -> Outputs:
    """On a batch of arrays of the library `xp`. Each block is read alone, and then again beside a summary of all."""

    def linear(name: str, values: Any) -> Any:
        return values @ weights[name] + weights[f"{name}_bias"]

    def layer(name: str, values: Any, context: Any = None) -> Any:
        total = linear(name, values)
        return (total if context is None else total + (context @ weights[f"{name}_context"])[:, None]).clip(0)

    def pooled(name: str, hidden: Any) -> tuple[Any, Any]:
        logits = linear(name, hidden).mT
        shares = xp.exp(logits - xp.amax(logits, axis=-1, keepdims=True))
        shares = shares / shares.sum(axis=-1, keepdims=True)
        return shares, xp.hstack([(shares @ part).reshape(len(band), -1) for part in (hidden, blocks)] + [band])

    alone = layer("second", layer("first", blocks, band))
    summary = layer("summary", pooled("first_attention", alone)[1])
    together = layer("third", alone, summary)
    shares, features = pooled("second_attention", together)
    hidden = layer("fourth", xp.hstack([features, summary]))
    hidden = hidden + layer("fifth", hidden)
    return Outputs(linear("block_output", together), linear("band_output", hidden), shares[:, 0])


@cache
def _weights(network: str) -> dict[str, Array]:
    with np.load(WEIGHTS_FILE, allow_pickle=False) as stored:
        names = (name.split(".") for name in stored.files)
        return {name: stored[f"{of}.{name}"].astype(np.float32) for of, name in names if of == network}
