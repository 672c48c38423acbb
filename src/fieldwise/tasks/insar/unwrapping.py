"""A first unwrapped phase: adaptive spectral filtering of fringes, then whole cycles settled by region merging."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from fieldwise.core import averages, gaps
from fieldwise.core.types import Array
from fieldwise.tasks.insar.preconditioner import laplacian_eigenvalues

# Windows are twice this wide: enough to lift fringes out of a coherence of 0.2, and still follow their bends.
HOP = 8
TAPER = np.outer(*[np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP))] * 2).astype(np.float32)
# A frequency passes by half at this many times the noise's power, which noise alone reaches once in 400.
PASSING_POWER = 6.0
# Gaps are bridged by an `averages.blur` of this many levels, which reaches about 40 pixels.
BRIDGING_LEVELS = 4
# Filtered fringes that confirm less information than this are mostly noise.
MIN_RELIABILITY = 0.3
# So are those under this share of their surroundings, which the filter's ringing can swamp.
MIN_RELIABILITY_SHARE = 0.1


def first_surface(phase: Array, information: Array) -> tuple[Array, Array]:
    """A rough unwrapped phase, and the information behind each of its pixels."""
    wave = filter_fringes(phase, information)
    surface, reliability = unwrap(wave), np.minimum(np.abs(wave), information)
    least = np.maximum(MIN_RELIABILITY, MIN_RELIABILITY_SHARE * averages.blur(reliability, BRIDGING_LEVELS))
    # A solver is slow to flatten spikes where no data pulls, so the surroundings fill in there.
    base = averages.blur(surface, BRIDGING_LEVELS)
    surface = base + gaps.fill((surface - base)[None], (reliability > least / 4)[None])[0]
    return surface, reliability * np.square(reliability) / (np.square(reliability) + np.square(least))


def filter_fringes(phase: Array, information: Array) -> Array:
    """The phase as a complex wave without most of its noise. Its modulus is the information that was confirmed."""
    # Weighing by the square root lets the weak pixels beside a strong one count too.
    strength = np.sqrt(information)
    wave = strength * (np.cos(phase) + 1j * np.sin(phase))
    padded = np.pad(wave, [(HOP, HOP + -length % HOP) for length in wave.shape])
    spectra = fft.fft2(sliding_window_view(padded, TAPER.shape)[::HOP, ::HOP] * TAPER)
    power = np.square(np.abs(spectra))
    # Most frequencies hold noise alone, and the median of its power is log 2 of the mean.
    noise = np.median(power[..., ::2, ::2], axis=(2, 3), keepdims=True) / np.float32(np.log(2))
    ratio = np.square(np.square(power / (PASSING_POWER * noise + 1e-6 * power.max(axis=(2, 3), keepdims=True) + 1e-20)))
    windows = fft.ifft2(spectra * (ratio / (1 + ratio))) * TAPER
    rows, cols = windows.shape[:2]
    total = np.zeros((rows + 1, HOP, cols + 1, HOP), np.complex64)
    for down, right in np.ndindex(2, 2):
        quarter = windows[..., down * HOP : (down + 1) * HOP, right * HOP : (right + 1) * HOP]
        total[down : down + rows, :, right : right + cols] += quarter.swapaxes(1, 2)
    filtered = total.reshape(padded.shape)[HOP : HOP + len(wave), HOP : HOP + wave.shape[1]]
    # The filter rings into gaps, and is believed only across narrow ones.
    modulus = np.abs(filtered)
    return np.asarray(filtered * np.minimum(modulus, averages.blur(information, 1) / (modulus + 1e-12)))


def unwrap(wave: Array) -> Array:
    """The continuous phase of a filtered wave, whose modulus says how far each pixel is to be trusted."""
    # Relative to the general slope, a faint, wide average carries the phase over ground where the filter found nothing.
    trend = _trend(wave)
    wave = wave * (np.cos(trend) - 1j * np.sin(trend))
    wave += 1e-3 * _blur(wave)
    cycles, reliability = np.angle(wave).ravel() / (2 * np.pi), np.abs(wave).ravel() + 1e-12
    pixels = np.arange(wave.size, dtype=np.int32).reshape(wave.shape)
    first = np.concatenate([pixels[:-1].ravel(), pixels[:, :-1].ravel()])
    second = np.concatenate([pixels[1:].ravel(), pixels[:, 1:].ravel()])
    weights = np.minimum(reliability[first], reliability[second])
    cycles += whole_cycles(wave.size, first, second, cycles[first] - cycles[second], weights)
    return np.asarray(trend + 2 * np.pi * cycles.reshape(wave.shape))


def _trend(wave: Array) -> Array:
    """The surface whose slopes are nearest, in least squares, to the local frequency of the fringes."""
    unit = wave / np.sqrt(np.abs(wave) + 1e-12)
    divergence = np.zeros(wave.shape, np.float32)
    for lines, sums in ((unit, divergence), (unit.T, divergence.T)):
        if len(lines) > 1:
            slopes = np.angle(_blur(lines[1:] * lines[:-1].conj()))
            sums[1:] += slopes
            sums[:-1] -= slopes
    laplacian = np.add(*laplacian_eigenvalues(wave.shape))
    laplacian[0, 0] = np.inf
    return np.asarray(fft.idctn(fft.dctn(divergence) / laplacian))


def _blur(wave: Array) -> Array:
    return averages.blur(wave.real, BRIDGING_LEVELS) + 1j * averages.blur(wave.imag, BRIDGING_LEVELS)


def whole_cycles(nodes: int, first: Array, second: Array, steps: Array, weights: Array) -> Array:
    """A whole number k for each node of a graph, such that k[second] - k[first] is near `steps` on heavy edges.

    In each round every region joins the neighbour about which it is surest, as in Boruvka's algorithm. All the edges
    between two regions vote, so that no single bad pixel shifts what lies behind it, as it does in path following.
    """
    rounds = []
    while len(first):
        # Each edge is listed from both ends. A sparse matrix sums those that repeat: weights, and weighted steps.
        votes = weights + 1j * (weights * steps)
        ends = np.concatenate([first, second]), np.concatenate([second, first])
        borders = sparse.csr_array((np.concatenate([votes, votes.conj()]), ends), (nodes, nodes)).tocoo()
        first, second, weights = borders.row, borders.col, borders.data.real
        steps = borders.data.imag / weights
        region, shift = _join_best(nodes, first, second, steps, weights)
        rounds.append((region, shift))
        kept = np.flatnonzero(region[first] < region[second])
        first, second, weights = first[kept], second[kept], weights[kept]
        steps = steps[kept] + shift[first] - shift[second]
        nodes, first, second = region.max() + 1, region[first], region[second]
    cycles = np.zeros(nodes, np.float32)
    for region, shift in reversed(rounds):
        cycles = cycles[region] + shift
    return cycles


def _join_best(nodes: int, first: Array, second: Array, steps: Array, weights: Array) -> tuple[Array, Array]:
    """Each node's new region, and its cycles relative to that region. Edges are sorted by `first`, then `second`."""
    whole = np.rint(steps)
    confidence = weights * (0.51 - np.abs(steps - whole))
    best = np.zeros(nodes, confidence.dtype)
    np.maximum.at(best, first, confidence)
    chosen = np.flatnonzero(confidence == best[first])
    chosen = chosen[np.diff(first[chosen], prepend=-1) > 0]
    own = np.arange(nodes, dtype=np.int32)
    parent, shift = own.copy(), np.zeros(nodes, np.float32)
    parent[first[chosen]], shift[first[chosen]] = second[chosen], -whole[chosen]
    # Of two nodes that chose each other, the lower is the root.
    roots = (parent[parent] == own) & (own <= parent)
    parent[roots], shift[roots] = own[roots], 0
    for _ in range(int(nodes).bit_length()):
        if roots[parent].all():
            break
        shift, parent = shift + shift[parent], parent[parent]
    return (np.cumsum(roots, dtype=np.int32) - 1)[parent], shift
