"""Error bars on lone pixels, which are too rare in training for a network to learn their variance well."""

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array

# An estimate that stands out from all four neighbours by this many deviations of the noise rests on its pixel alone.
LONE_CONTRAST = 2.0


@kernel
def widen_at_lone_pixels(estimate: Array, variance: Array) -> None:
    """In place. No neighbour helps such a pixel, so it errs by as much as the noise does, whose variance is 1."""
    for row in range(1, estimate.shape[0] - 1):
        above, line, below, spread = estimate[row - 1], estimate[row], estimate[row + 1], variance[row]
        for col in range(1, len(line) - 1):
            highest = max(above[col], below[col], line[col - 1], line[col + 1])
            lowest = min(above[col], below[col], line[col - 1], line[col + 1])
            share = min(max(line[col] - highest, lowest - line[col], 0.0) / LONE_CONTRAST, 1.0)
            spread[col] = max(spread[col], share * share)
