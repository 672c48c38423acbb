"""Cross-validation, for the report and for temperature scaling."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from fieldwise.apps.signs.matching import Matcher, evenly
from fieldwise.core.types import Array

FOLDS, TOP, MAX_HELD_OUT = 5, 5, 2000
# With one example of each gloss, new signers' probabilities are honest at a sharpness of about SCALE x glosses ^ POWER.
SCALE, POWER = 4.2, 0.2
# The standard deviation of the prior on its logarithm.
PRIOR_SPREAD = 0.4
# A new signer is about 0.85 from the true gloss. What is nearer than this is a second take, and says nothing of one.
RETAKE = 0.6


@dataclass(frozen=True)
class Validation:
    """How a model did on examples that were held out from it, a fifth at a time.

    Attributes
    ----------
    held_out : int
        How many, up to 2000. An example whose gloss would be left with no other is not among them.
    accuracy, top_5 : float or None
        The share whose gloss came first, and among the first five. None if no example could be held out.
    confused : tuple of (gloss, gloss, count)
        Up to ten pairs that were taken for each other, either way round, most often first.
    by_signer : bool
        Whether files whose names begin with the same word were held out together.
    """

    held_out: int = 0
    accuracy: float | None = None
    top_5: float | None = None
    confused: tuple[tuple[str, str, int], ...] = ()
    by_signer: bool = False

    @classmethod
    def of(cls, scores: Array, labels: Array, glosses: Sequence[str], by_signer: bool) -> Self:
        if not len(labels):
            return cls()
        ranked = np.argsort(-scores, axis=1, kind="stable")
        ranks = (ranked == labels[:, None]).argmax(axis=1)
        pairs = Counter(map(tuple, np.sort([labels, ranked[:, 0]], axis=0).T[ranks > 0]))
        confused = tuple((glosses[a], glosses[b], count) for (a, b), count in pairs.most_common(10))
        return cls(len(labels), float(np.mean(ranks == 0)), float(np.mean(ranks < TOP)), confused, by_signer)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if not self.held_out:
            return "No accuracy was measured, since that takes two files of a gloss."
        how = "by the first word of their names" if self.by_signer else "file by file, so new signers may do worse"
        lines = [
            f"Right: {self.accuracy:.0%} (among the first five: {self.top_5:.0%}) of {self.held_out}, held out {how}."
        ]
        lines += [f"Confused {count} time{'s' * (count > 1)}: {a} and {b}" for a, b, count in self.confused]
        return "\n".join(lines)


def folds_of(labels: Array, signers: Sequence[str], files: Sequence[str]) -> tuple[Array, bool]:
    """Each example's fold, and whether signers are kept together. They are if most glosses have several."""
    counts = Counter(label for label, _ in set(zip(labels.tolist(), signers, strict=True)))
    by_signer = bool(np.median(list(counts.values())) > 1)
    groups, sizes, fold = signers if by_signer else files, np.zeros(FOLDS), {}
    for group, size in Counter(groups).most_common():
        fold[group] = sizes.argmin()
        sizes[fold[group]] += size
    return np.array([fold[group] for group in groups]), by_signer


def held_out_scores(examples: Array, labels: Array, folds: Array) -> tuple[Array, Array]:
    """The scores and the labels of those examples whose gloss is also in another fold."""
    scores = np.full((len(labels), labels.max() + 1), -np.inf)
    for fold in np.unique(folds):
        rest = folds != fold
        held = evenly(np.flatnonzero(~rest & np.isin(labels, labels[rest])), MAX_HELD_OUT // FOLDS)
        if len(held) and len(set(labels[rest])) > 1:
            scores[held] = Matcher.fit(examples[rest], labels[rest]).scores(examples[held], scores.shape[1])
    scored = np.isfinite(scores).any(axis=1)
    return scores[scored], labels[scored]


def calibrated_sharpness(scores: Array, labels: Array) -> float:
    """Temperature scaling, at the mode of the posterior. With nothing held out it is that of the prior."""
    true = scores[np.arange(len(labels)), labels]
    scores, true = scores[true < -RETAKE], true[true < -RETAKE]
    steps = np.linspace(-1, 1.5, 51)
    candidates = SCALE * scores.shape[1] ** POWER * np.exp(steps)
    # One example in a hundred may be in the wrong folder.
    chances = (np.exp(each * true - special.logsumexp(each * scores, axis=1)) for each in candidates)
    likelihoods = [np.log(0.99 * chance + 0.01 / scores.shape[1]).sum() for chance in chances]
    return float(candidates[np.argmax(likelihoods - (steps / PRIOR_SPREAD) ** 2 / 2)])
