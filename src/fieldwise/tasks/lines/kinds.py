"""What sets edges and ridges apart."""

from dataclasses import dataclass

from fieldwise.transforms.oriented import Atom


@dataclass(frozen=True)
class LineKind:
    name: str
    atoms: tuple[Atom, ...]
    cross_median: float
    """In unit Gaussian noise, the median size of the response at right angles to the best."""
    selectivity: float
    """The power of its significance by which a scale is weighed."""
    clutter_levels: int
    """Local clutter is averaged over about 0.8 * 2^levels pixels each way."""
    channels: int
    """How many principal components are searched. A colour has no side that is bright, so ridges take one."""
    thresholds: tuple[float, float, float]
    """Where lines are dense; what it gains each time they are e times rarer; and the most, which noise never passes."""

    @property
    def odd(self) -> bool:
        return self.atoms[0].order == 1


EDGES = LineKind("edge", (Atom(1, 1.5, 4), Atom(1, 3, 7), Atom(1, 5.5, 10)), 0.46, 0.5, 4, 3, (2.65, 0.2, 3.4))
RIDGES = LineKind("ridge", (Atom(2, 1.2, 4), Atom(2, 2.2, 6), Atom(2, 3.6, 10)), 0.65, 1.3, 3, 1, (2.2, 1.2, 3.4))
