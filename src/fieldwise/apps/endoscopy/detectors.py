"""From a frame to each pixel's probability of being a lesion, and the frame's of showing one."""

import numpy as np
from scipy.special import expit

from fieldwise.core.averages import double, halve
from fieldwise.core.errors import InputError
from fieldwise.core.masks import dilated
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.io.labels.legends import name_key
from fieldwise.io.readers.arrays import ArraySource
from fieldwise.tasks.learning.network import Network

# A frame is halved until it is no longer than this. Smoothing and the border's margin are shares of its length.
MAX_SIDE, SMOOTHING, MARGIN = 320, 0.0134, 0.018
# Darker than this is outside the field of view. `DARK` keeps the ratios of dark pixels from being noise.
BLACK, DARK = 20, 4
# Healthy tissue varies in colour, so this share of its own log(red / green) is taken off.
TISSUE_SHARE = 0.4
# The middles and widths of the logistic curves: of a pixel in a frame that bleeds, and of a frame's reddest part.
PIXEL_CURVE, FRAME_CURVE = (0.38, 0.08), (0.62, 0.05)
# A frame is scored by this percentile of its pixels.
TOP = 99.7


def bleeding(frame: Array) -> tuple[Array, float]:
    """Haemoglobin absorbs green light and spares red, whatever the lighting."""
    shapes, small = [], frame
    while max(small.shape[1:]) > MAX_SIDE:
        shapes.append(small.shape[1:])
        small = halve(small)
    length = max(small.shape[1:])
    outside = np.pad(small.max(axis=0) <= BLACK, 1, constant_values=True)
    if not (inside := ~dilated(outside, 2 * round(MARGIN * length) + 1)[1:-1, 1:-1]).any():
        return np.zeros(frame.shape[1:], np.float32), 0.0
    red, green = smooth(small[:2], gaussian(SMOOTHING * length))
    redness = np.log((red + DARK) / (green + DARK))
    redness -= TISSUE_SHARE * np.median(redness[inside & (red >= np.median(red[inside]))])
    score = float(expit((float(np.percentile(redness[inside], TOP)) - FRAME_CURVE[0]) / FRAME_CURVE[1]))
    probability = score * expit((redness - PIXEL_CURVE[0]) / PIXEL_CURVE[1]) * inside
    for shape in shapes[::-1]:
        probability = double(probability, shape)
    return np.clip(probability, 0, 1, dtype=np.float32), score


def polyps(network: Network, frame: Array) -> tuple[Array, float]:
    """The class that is named so or, with no such name, all but the background."""
    source = ArraySource(frame)
    if network.scaling:
        raise InputError("This network was not trained on 8-bit pictures: train one on frames such as these.")
    _, probabilities = network.operator(source, source.header).apply(frame.astype(np.float32), (0, 0))
    named = ["polyp" in name_key(entry.name).replace("non polyp", "") for entry in network.legend]
    probability = probabilities[named].sum(axis=0) if any(named) else 1 - probabilities[network.background]
    return probability, float(np.percentile(probability[::2, ::2], TOP))
