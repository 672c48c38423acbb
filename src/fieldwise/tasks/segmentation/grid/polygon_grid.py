"""The polygonal grid of Galland, Bertaux and Refregier (2003), shared by the snake and by many regions."""

from typing import Self

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid import edits
from fieldwise.tasks.segmentation.grid.graph import Graph, connect
from fieldwise.tasks.segmentation.grid.outlines import Outlines
from fieldwise.tasks.segmentation.grid.planarity import Index, register_edges

# Sweeps at one step length. Most nodes settle in these; the rest catch up in a later round.
MAX_SWEEPS = 2
# A step of a traced staircase stays only if it saves this many nats.
STAIR_NATS = 3.5
# The least mean extent of a segment, in pixels, that costs are reckoned with. Under it nodes would come too cheap.
MIN_EXTENT = 4.0


def running_sums(channels: Array, weights: Array) -> Array:
    """`(row, col + 1, 1 + channel)`: the weight of the pixels left of each column, and each channel's sum there."""
    running = np.zeros((weights.shape[0], weights.shape[1] + 1, 1 + len(channels)), np.float32)
    for n, channel in enumerate([np.float32(1), *channels]):
        weighted = np.where(weights, channel, 0) if weights.dtype == bool else np.nan_to_num(weights * channel)
        _accumulate(weighted.astype(np.float32, copy=False), running, n)
    return running


@kernel
def _accumulate(values: Array, running: Array, channel: int) -> None:
    for row in range(values.shape[0]):
        total = 0.0
        for col in range(values.shape[1]):
            total += values[row, col]
            running[row, col + 1, channel] = total


def label_sums(labels: Array, channels: Array, least: int = 0) -> Array:
    """`(label, 1 + channel)`, for at least `least` labels: each one's pixels, then its sum of each channel."""
    columns = (None, *channels.reshape(len(channels), -1))
    return np.column_stack([np.bincount(labels.ravel(), weights, least) for weights in columns])


class PolygonGrid:
    """Outlines on an image, with edits that each shorten the description of both."""

    def __init__(self, outlines: Outlines, running: Array, families: Array) -> None:
        self.running, self.families = running, families
        self.reset(outlines)

    @classmethod
    def along(cls, labels: Array, running: Array, families: Array) -> Self:
        """A grid along the labels' borders, with their staircases straightened."""
        grid = cls(Outlines.trace(labels), running, families)
        grid.prune(STAIR_NATS)
        return grid

    def reset(self, outlines: Outlines) -> None:
        """Start again from these outlines, with a spare node and edge for each edge."""
        used = np.zeros(len(outlines.points), bool)
        used[outlines.ends] = True
        points, ends = outlines.points[used].astype(float, order="C"), (np.cumsum(used) - 1)[outlines.ends]
        self._nodes, self._edges = len(points), len(ends)
        incident, spare = np.full((self._nodes + self._edges, 4), -1), ((0, self._edges), (0, 0))
        regions = outlines.sides.max(initial=0) + 1
        edge_sums, sums = (np.zeros((count, self.running.shape[2])) for count in (2 * self._edges, regions))
        ends, sides = np.pad(ends, spare, constant_values=-1), np.pad(outlines.sides, spare)
        self._graph = Graph(np.pad(points, spare).view(complex).ravel(), incident, ends, sides, edge_sums, sums)
        self._length, *totals, free = connect(self._graph, self.running)
        # p segments of mean extents m_x and m_y cost p (2 log 2e + log m_x m_y). These are its derivatives:
        # the nats of one more segment, and of one more pixel of length.
        extents = np.maximum(np.divide(totals, max(free, 1)), MIN_EXTENT)
        self.segment_cost, self.tension = float(np.log(4 * extents.prod())), float(4 / np.pi / extents.mean())

    @property
    def outlines(self) -> Outlines:
        graph = self._graph
        live = np.flatnonzero(graph.ends[: self._edges, 0] >= 0)
        return Outlines(
            graph.points[: self._nodes, None].view(float), graph.ends.take(live, 0), graph.sides.take(live, 0)
        )

    @property
    def sums(self) -> Array:
        """Each region's pixel count, then its sum of each channel."""
        return self._graph.sums

    def description_length(self) -> float:
        """n log N + (n + 1) log p + p (2 log 2e + log m_x m_y), for p free segments in n Eulerian paths."""
        from scipy.sparse import coo_array, csgraph

        outlines = self.outlines
        ends = outlines.ends[outlines.sides.all(axis=1)]
        if not len(ends):
            return 0.0
        degrees = np.bincount(ends.ravel(), minlength=self._nodes)
        links = coo_array((np.ones(len(ends)), ends.T), shape=(self._nodes,) * 2)
        pieces = csgraph.connected_components(links, directed=False)[1]
        paths = np.maximum(np.bincount(pieces, degrees % 2) / 2, np.bincount(pieces, degrees) > 0).sum()
        pixels = self.running.shape[0] * (self.running.shape[1] - 1)
        return float(paths * np.log(pixels) + (paths + 1) * np.log(len(ends)) + len(ends) * (self.segment_cost + 2))

    def move(self, steps: tuple[float, ...]) -> None:
        """Move the nodes by each of these lengths in turn."""
        setting = self._setting()
        for turn, step in enumerate(steps):
            active = np.ones(len(self._graph.points), bool)
            for sweep in range(MAX_SWEEPS):
                if not edits.move_nodes(*setting, float(step), (turn + sweep) % 2 == 1, active):
                    break

    def prune(self, min_saving: float) -> None:
        """Remove the nodes that save fewer nats than this, the least useful first."""
        setting = self._setting()
        for share in (0.3, 1.0):
            active = np.ones(len(self._graph.points), bool)
            while edits.prune_nodes(*setting, share * min_saving, active):
                pass
            if 2 * np.count_nonzero(self._graph.ends[:, 0] >= 0) < self._edges:
                self.reset(self.outlines)
                setting = self._setting()
        self.reset(self.outlines)

    def insert(self, min_saving: float) -> None:
        """Add a node to each edge where one saves more nats than this."""
        if 2 * self._edges > len(self._graph.ends):
            self.reset(self.outlines)
        added = edits.insert_nodes(*self._setting(), min_saving, self._nodes, self._edges)
        self._nodes, self._edges = self._nodes + added, self._edges + added

    def polish(self) -> None:
        """Settle the nodes to half a pixel, and remove those that do not pay."""
        # Lengths come twice, since junctions try the straight and the diagonal directions in turn.
        self.move((2, 2, 1, 1, 0.5))
        self.prune(self.segment_cost)

    def merge(self, targets: Array) -> None:
        """Give region n the number `targets[n]`, and remove the edges that then part nothing."""
        outlines = self.outlines
        sides = targets[outlines.sides]
        parting = sides[:, 0] != sides[:, 1]
        self.reset(Outlines(outlines.points, outlines.ends[parting], sides[parting]))

    def _setting(self) -> tuple[Graph, Index, Array, Array, float]:
        """What every editing kernel takes, with a fresh index."""
        rows, cols = self.running.shape[:2]
        # About two edges to a cell.
        cell = float(np.clip(np.sqrt(2 * rows * cols / max(self._edges, 1)), 4, 64))
        heads = np.zeros((int(rows / cell) + 1, int(cols / cell) + 1), np.int32)
        # Room for every edge several times over. The kernels refuse edits once it is used up.
        entries = 12 * (self._edges + int(self._length / cell)) + 100 * sum(heads.shape)
        index = Index(cell, heads, np.empty((entries, 2), np.int32))
        index.links[0] = 0
        register_edges(self._graph, index)
        return self._graph, index, self.running, self.families, self.tension
