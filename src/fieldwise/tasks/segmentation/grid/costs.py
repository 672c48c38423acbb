"""The code length of a region's pixels, from their count and their sum in each channel."""

import math

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array

GAUSSIAN, GAMMA, COUNTS, SQUARES = range(4)


@subroutine
def region_cost(sums: Array, region: int, families: Array) -> float:
    """The description length of a region's pixels, up to a term that no partition changes.

    Each row of `families` is a channel's family and weight. SQUARES is the square of the channel before it.
    """
    count, cost = sums[region, 0], 0.0
    if count < 0.5:
        return 1e30
    for channel in range(len(families)):
        family, weight, mean = families[channel, 0], families[channel, 1], sums[region, channel + 1] / count
        if family == GAUSSIAN:
            cost -= weight * mean * mean / 2
        elif family == GAMMA:
            cost += weight * math.log(max(mean, 1e-9))
        elif family == COUNTS:
            cost -= weight * mean * math.log(max(mean, 1e-30))
        else:
            cost += weight * math.log(max(mean - (sums[region, channel] / count) ** 2, 1e-6)) / 2
    return float(count * cost)


@kernel
def region_costs(sums: Array, families: Array) -> Array:
    costs = np.empty(len(sums))
    for region in range(len(sums)):
        costs[region] = region_cost(sums, region, families)
    return costs


@kernel
def merging_costs(sums: Array, pairs: Array, families: Array) -> Array:
    """How much longer the pixels' description gets if each pair shares one distribution."""
    alone, joined, costs = region_costs(sums, families), np.empty((1, sums.shape[1])), np.empty(len(pairs))
    for pair in range(len(pairs)):
        for channel in range(sums.shape[1]):
            joined[0, channel] = sums[pairs[pair, 0], channel] + sums[pairs[pair, 1], channel]
        costs[pair] = region_cost(joined, 0, families) - alone[pairs[pair, 0]] - alone[pairs[pair, 1]]
    return costs
