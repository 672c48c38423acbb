"""From the responses in every direction to the best one, and to the crests of its strength."""

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array


@kernel
def best_direction(responses: Array, odd: bool) -> Array:
    """The greatest response, its direction in radians, and the size of the response at right angles to it.

    An `odd` filter changes sign in half a turn, so its directions run round the whole circle.
    """
    count, rows, cols = responses.shape
    out = np.empty((3, rows, cols), np.float32)
    chosen = np.empty(cols, np.int32)
    for row in range(rows):
        best = out[0, row]
        for n in range(count):
            line = responses[n, row]
            for col in range(cols):
                value = abs(line[col]) if odd else line[col]
                better = n == 0 or value > best[col]
                chosen[col] = n if better else chosen[col]
                best[col] = value if better else best[col]
        for col in range(cols):
            n = chosen[col]
            sign = -1 if odd and responses[n, row, col] < 0 else 1
            before = responses[n - 1, row, col] * (-sign if odd and n == 0 else sign)
            after = responses[n + 1 - count, row, col] * (-sign if odd and n == count - 1 else sign)
            vertex = (after - before) / max(2 * (2 * best[col] - before - after), 1e-30)
            out[1, row, col] = (n + vertex + count * (sign < 0)) * np.pi / count
            out[2, row, col] = abs(responses[n - count // 2, row, col])
    return out


@subroutine
def bilinear(image: Array, row: float, col: float) -> float:
    """Between pixels. Beyond the border, the image continues as it is there."""
    rows, cols = image.shape
    row, col = min(max(row, 0), rows - 1), min(max(col, 0), cols - 1)
    top, left = int(row), int(col)
    bottom, right, down, across = min(top + 1, rows - 1), min(left + 1, cols - 1), row - top, col - left
    upper = image[top, left] + across * (image[top, right] - image[top, left])
    lower = image[bottom, left] + across * (image[bottom, right] - image[bottom, left])
    return float(upper + down * (lower - upper))


@kernel
def crests(strength: Array, angle: Array, least: float, distance: float, fall: float) -> Array:
    """Non-maximum suppression: where the strength peaks across its direction, and falls by a share at a distance."""
    found = np.zeros(strength.shape, np.bool_)
    for row in range(strength.shape[0]):
        for col in range(strength.shape[1]):
            value = strength[row, col]
            if value > least:
                down, right = np.sin(angle[row, col]), np.cos(angle[row, col])
                if value > bilinear(strength, row + down, col + right) and value >= bilinear(
                    strength, row - down, col - right
                ):
                    down, right = distance * down, distance * right
                    sides = bilinear(strength, row + down, col + right) + bilinear(strength, row - down, col - right)
                    found[row, col] = sides < 2 * (1 - fall) * value
    return found


@kernel
def bridged(mask: Array, angle: Array, longest: int) -> Array:
    """With each loose end carried straight on, if it then meets a curve. Crests break at every junction."""
    out = mask.copy()
    rows, cols = mask.shape
    for row in range(longest + 1, rows - longest - 1):
        for col in range(longest + 1, cols - longest - 1):
            if not mask[row, col]:
                continue
            down, right = -np.cos(angle[row, col]), np.sin(angle[row, col])
            down, right = down / max(abs(down), abs(right)), right / max(abs(down), abs(right))
            for sign in (-1, 1):
                for step in range(1, longest + 1):
                    if _meets(mask, row, col, sign * down, sign * right, step):
                        for gap in range(1, step):
                            out[row + round(gap * sign * down), col + round(gap * sign * right)] = True
                        break
    return out


@subroutine
def _meets(mask: Array, row: int, col: int, down: float, right: float, step: int) -> bool:
    """Whether the mask holds the pixel so many steps ahead, or one beside it."""
    row, col, upright = row + round(step * down), col + round(step * right), abs(down) >= abs(right)
    rise, run = (0, 1) if upright else (1, 0)
    return bool(mask[row, col] or mask[row + rise, col + run] or mask[row - rise, col - run])
