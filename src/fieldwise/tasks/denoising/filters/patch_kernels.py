"""The inner loops of the patch filter, which works on one cache-sized batch of patches at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array

SIDE = 8
AREA = SIDE * SIDE
# Patches scored at once. Their quadratic features then fill a third of a 1 MB cache.
SCORING_BATCH = 256
# Patches filtered at once: enough that each component's matrix product is worth its call.
FILTERING_BATCH = 2048
# How far a cell's own patches, not the prior, set its mixture weights.
LOCAL_SHARE = 0.9


@intrinsic  # type: ignore[untyped-decorator]
def _add_row(_: Any, target: Any, at: Any, source: Any, start: Any, scale: Any) -> Any:
    """target.flat[at : at + SIDE] += scale * source.flat[start : start + SIDE], as one vector operation.

    numba unrolls a loop this short into scalar code.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), SIDE)

        def row(n: int) -> Any:
            data = context.make_array(signature.args[n])(context, builder, arguments[n]).data
            return builder.bitcast(builder.gep(data, [arguments[n + 1]]), vector.as_pointer())

        first = builder.insert_element(vector(None), arguments[4], ir.IntType(32)(0))
        scales = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), SIDE)(None))
        scaled = builder.fmul(scales, builder.load(row(2), align=4))
        builder.store(builder.fadd(builder.load(row(0), align=4), scaled), row(0), align=4)

    return types.void(target, types.int64, source, types.int64, types.float32), generate


@kernel
def filter_patches(
    image: Array,
    corners: Array,
    cell_size: int,
    least_odds: float,
    scoring: tuple[Array, int, Array, Array, Array],
    filters: Array,
    votes: Array,
    sums: Array,
) -> None:
    """Add to the planes of `sums` each patch's weighted noise, its weight and, if there is a third, its variance.

    `corners` are flat indices into `image`, and each run of `cell_size` of them is one cell. A component takes
    part in a patch if its probability is at least `least_odds` times the best one's.
    """
    basis, coupled, forms, log_volumes, weights = scoring
    components = len(weights)
    patches = np.empty((FILTERING_BATCH, AREA), np.float32)
    chosen = np.empty((components, FILTERING_BATCH), np.uint16)
    shares = np.empty((components, FILTERING_BATCH), np.float32)
    counts = np.empty(components, np.int64)
    group = np.empty((FILTERING_BATCH, AREA), np.float32)
    noise = np.empty((FILTERING_BATCH, AREA), np.float32)
    for start in range(0, len(corners), FILTERING_BATCH):
        batch = corners[start : start + FILTERING_BATCH]
        counts[:] = 0
        for first in range(0, len(batch), SCORING_BATCH):
            last = min(first + SCORING_BATCH, len(batch))
            _gather(image, batch[first:last], patches[first:last])
            scores = np.dot(_quadratic_features(np.dot(basis, patches[first:last].T), coupled).T, forms)
            _to_likelihoods(scores, log_volumes)
            for cell in range(0, last - first, cell_size):
                _choose(scores[cell : cell + cell_size], weights, least_odds, first + cell, chosen, shares, counts)
        for component in range(components):
            members = chosen[component, : counts[component]]
            if len(members):
                for n in range(len(members)):
                    source, target = patches[members[n]], group[n]
                    for pixel in range(len(source)):
                        target[pixel] = source[pixel]
                np.dot(group[: len(members)], filters[component], noise[: len(members)])
                _scatter(noise, votes[component], batch, members, shares[component], sums)


@subroutine
def _gather(image: Array, corners: Array, patches: Array) -> None:
    """Copy out patches, less one of their pixels so that single precision is spent on contrast."""
    width = image.shape[1]
    for n in range(len(corners)):
        patch, level = patches[n], -image.flat[corners[n]]
        for pixel in range(len(patch)):
            patch[pixel] = level
        for row in range(SIDE):
            _add_row(patches, n * AREA + row * SIDE, image, corners[n] + row * width, np.float32(1))


@kernel
def _quadratic_features(coefficients: Array, coupled: int) -> Array:
    """All products of the first `coupled` coefficients, and the squares of the rest. A patch is a column."""
    size, count = coefficients.shape
    features = np.empty((coupled * (coupled - 1) // 2 + size, count), np.float32)
    feature = 0
    for i in range(size):
        for j in range(i, max(coupled, i + 1)):
            left, right, product = coefficients[i], coefficients[j], features[feature]
            for n in range(count):
                product[n] = left[n] * right[n]
            feature += 1
    return features


@subroutine
def _to_likelihoods(scores: Array, log_volumes: Array) -> None:
    """Turn each row of quadratic forms into likelihoods relative to its largest."""
    for n in range(len(scores)):
        row = scores[n]
        # Scores are negative, so their bits order them in reverse; integer minima vectorise and float maxima do not.
        bits = row.view(np.uint32)
        for k in range(len(row)):
            row[k] = -abs(row[k] - log_volumes[k])
        least = np.uint32(0xFFFFFFFF)
        for k in range(len(row)):
            least = min(least, bits[k])
        best = np.uint32(least).view(np.float32)
        for k in range(len(row)):
            # exp(x) as (1 + x / 32)^32, which vectorises. The bound keeps clear of slow subnormal numbers.
            value = max(np.float32(1) + (row[k] - best) * np.float32(1 / 32), np.float32(0.4))
            for _ in range(5):
                value *= value
            row[k] = value


@kernel
def _choose(
    likelihoods: Array, weights: Array, least_odds: float, first: int, chosen: Array, shares: Array, counts: Array
) -> None:
    """Fit mixture weights to one cell by a step of EM, then list each patch under its probable components."""
    size, components = likelihoods.shape
    local = np.zeros(components, np.float32)
    for n in range(size):
        row = likelihoods[n]
        scale = np.float32(LOCAL_SHARE / size) / _inner(row, weights)
        for k in range(components):
            local[k] += scale * row[k]
    for k in range(components):
        local[k] = weights[k] * (local[k] + np.float32(1 - LOCAL_SHARE))
    probable = np.empty(components, np.uint64)
    for n in range(size):
        row = likelihoods[n]
        bits = row.view(np.uint32)
        for k in range(components):
            row[k] *= local[k]
        most = np.uint32(0)
        for k in range(components):
            most = max(most, bits[k])
        threshold = np.float32(least_odds) * np.uint32(most).view(np.float32)
        found, total = 0, np.float32(0)
        for k in range(components):
            if row[k] >= threshold:
                probable[found] = k
                found += 1
                total += row[k]
        for choice in range(found):
            component = probable[choice]
            chosen[component, counts[component]] = first + n
            shares[component, counts[component]] = row[component] / total
            counts[component] += 1


@subroutine
def _inner(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@subroutine
def _scatter(noise: Array, votes: Array, corners: Array, members: Array, shares: Array, sums: Array) -> None:
    planes, height, width = sums.shape
    for n in range(len(members)):
        corner, share = corners[members[n]], shares[n]
        for row in range(SIDE):
            _add_row(sums, corner + row * width, noise, n * AREA + row * SIDE, share)
        for plane in range(1, planes):
            for row in range(SIDE):
                _add_row(sums, corner + (plane * height + row) * width, votes, (plane - 1) * AREA + row * SIDE, share)
