"""The pixel work on objects' outlines. All labels have a border of zeros, and are changed in place."""

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.loops import find_root
from fieldwise.core.types import Array

# Chamfer weights of a step across a side and across a corner, whose ratio is close to the square root of 2.
STRAIGHT, DIAGONAL = 20, 28
# Cell-averaging CFAR: a guard band round an object's box keeps its blurred edge out of the reference cells beyond.
GUARD_WIDTH, REFERENCE_WIDTH = 3, 4


@kernel
def grow(labels: Array, height: Array, allowed: Array, thresholds: Array, reaches: Array) -> None:
    """Spread all objects a pixel at a time over `allowed` pixels, each down to its threshold and up to its reach."""
    width, flat, heights, free = labels.shape[1], labels.ravel(), height.ravel(), allowed.ravel()
    queue, first, last = np.empty(len(flat), np.int32), 0, 0
    for pixel in range(len(flat)):
        if flat[pixel]:
            queue[last], last = pixel, last + 1
    distance = 0
    while first < last:
        distance, end = distance + 1, last
        for pixel in queue[first:end]:
            label = flat[pixel]
            if distance <= reaches[label]:
                for near in (pixel - width, pixel - 1, pixel + 1, pixel + width):
                    if not flat[near] and free[near] and heights[near] >= thresholds[label]:
                        flat[near], queue[last], last = label, near, last + 1
        first = end


@kernel
def fill_holes(labels: Array, known: Array, boxes: Array) -> None:
    """Give each object the known, free pixels that it encloses."""
    for label in range(1, len(boxes)):
        top, left = boxes[label, 0] - 1, boxes[label, 1] - 1
        rows, cols = 2 - boxes[label, 2] - top, 2 - boxes[label, 3] - left
        if rows < 5 or cols < 5:
            continue
        outside, stack, size = np.zeros((rows, cols), np.bool_), np.zeros((rows * cols, 2), np.int32), 1
        outside[0, 0] = True
        while size:
            size -= 1
            row, col = stack[size, 0], stack[size, 1]
            for r, c in ((row - 1, col + 0), (row + 0, col - 1), (row + 0, col + 1), (row + 1, col + 0)):
                if 0 <= r < rows and 0 <= c < cols and not outside[r, c] and labels[top + r, left + c] != label:
                    outside[r, c], stack[size, 0], stack[size, 1] = True, r, c
                    size += 1
        for r in range(rows):
            for c in range(cols):
                if not outside[r, c] and not labels[top + r, left + c] and known[top + r, left + c]:
                    labels[top + r, left + c] = label


@kernel
def chamfer_distances(labels: Array) -> Array:
    """The chamfer distance transform: how far each pixel lies inside its object, with `STRAIGHT` to a pixel."""
    width, flat = labels.shape[1], labels.ravel()
    depth = np.zeros(len(flat), np.uint16)
    for way in (1, -1):
        for n in range(len(flat)):
            pixel = n if way > 0 else len(flat) - 1 - n
            if flat[pixel]:
                least = 2**16 - 1 if way > 0 else np.int64(depth[pixel])
                for step, cost in ((1, STRAIGHT), (width, STRAIGHT), (width - 1, DIAGONAL), (width + 1, DIAGONAL)):
                    near = pixel - way * step
                    least = min(least, cost + depth[near] * (flat[near] == flat[pixel]))
                depth[pixel] = least
    return depth.reshape(labels.shape)


@kernel
def split(labels: Array, depth: Array, order: Array, margin: float) -> Array:
    """Cut objects at their necks, by a watershed on depth. Return the label that each new one came from.

    Two parts stay apart if the depth between them is under that of the shallower by more than `margin`.
    """
    width, flat = labels.shape[1], labels.ravel()
    basins = np.zeros(len(flat), np.int32)
    sets, peaks, count = np.zeros(len(order) + 1, np.int32), np.zeros(len(order) + 1, np.int32), 1
    steps = (-width, -1, 1, width, -width - 1, -width + 1, width - 1, width + 1)
    for pixel in order:
        own, deepest = 0, 0
        for step in steps:
            if basins[pixel + step] and flat[pixel + step] == flat[pixel] and depth[pixel + step] > deepest:
                own, deepest = basins[pixel + step], depth[pixel + step]
        if not own:
            own, sets[count], peaks[count], count = count, count, pixel, count + 1
        basins[pixel] = own
        for step in steps:
            if basins[pixel + step] and basins[pixel + step] != own and flat[pixel + step] == flat[pixel]:
                one, other = find_root(sets, own), find_root(sets, basins[pixel + step])
                # Basins are numbered from the deepest.
                if depth[pixel] >= depth[peaks[max(one, other)]] - margin:
                    sets[max(one, other)] = min(one, other)
    numbers, sources, found = np.zeros(count, np.int32), np.zeros(count, np.int32), 1
    for basin in range(1, count):
        if sets[basin] == basin:
            numbers[basin], sources[found], found = found, flat[peaks[basin]], found + 1
        numbers[basin] = numbers[find_root(sets, basin)]
    for pixel in order:
        flat[pixel] = numbers[basins[pixel]]
    return sources[:found]


@kernel
def reference_sums(labels: Array, image: Array, known: Array, boxes: Array) -> tuple[Array, Array]:
    """The sums and counts of the free pixels in the four sides of the reference band round each bounding box."""
    sums, counts, reach = np.zeros((len(boxes), 4)), np.zeros((len(boxes), 4)), GUARD_WIDTH + REFERENCE_WIDTH
    for label in range(1, len(boxes)):
        top, left, bottom, right = boxes[label, 0], boxes[label, 1], -boxes[label, 2], -boxes[label, 3]
        for row in range(max(top - reach, 0), min(bottom + reach + 1, labels.shape[0])):
            for col in range(max(left - reach, 0), min(right + reach + 1, labels.shape[1])):
                down, across = max(top - row, row - bottom), max(left - col, col - right)
                if max(down, across) > GUARD_WIDTH and not labels[row, col] and known[row, col]:
                    side = int(row > bottom) if down > across else 2 + int(col > right)
                    sums[label, side] += image[row, col]
                    counts[label, side] += 1
    return sums, counts
