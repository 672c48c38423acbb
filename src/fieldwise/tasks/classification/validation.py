"""Count a map against reference data, tile by tile."""

from collections import Counter

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import ClassEntry
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.labels.legends import name_key
from fieldwise.io.labels.marks import Marks
from fieldwise.tasks.classification.result import Accuracy


class Validator:
    """Classes match by name where both sides have names."""

    def __init__(self, marks: Marks, legend: tuple[ClassEntry, ...], own_numbers: bool) -> None:
        self._marks, self._legend = marks, legend
        self._pairs: Counter[int] = Counter()
        present = {number for _, _, numbers in marks.scan() for number in numbers}
        names = {number: marks.names.get(number) or str(number) for number in sorted(present)}
        by_name = bool(marks.names) and any(entry.name != str(entry.number) for entry in legend)
        by_name |= not (own_numbers and marks.own_numbers)
        keys = [name_key(entry.name) if by_name else entry.number for entry in legend]
        wanted = {number: name_key(name) if by_name else number for number, name in names.items()}
        if not set(wanted.values()) & set(keys):
            raise InputError(
                f"{marks.title} has the classes {', '.join(names.values())}, and the map has "
                f"{', '.join(entry.name for entry in legend)}: label both in the same way."
            )
        # A class that the map does not have gets a row of its own.
        others = {key: names[number] for number, key in wanted.items() if key not in keys}
        self._names = (*(entry.name for entry in legend), *others.values())
        self._rows = {number: [*keys, *others].index(key) for number, key in wanted.items()}

    def count(self, window: Window, labels: Array) -> None:
        reference = self._marks.read(window)
        both = (reference > 0) & (labels > 0)
        pairs, counts = np.unique(reference[both].astype(np.int64) << 32 | labels[both], return_counts=True)
        self._pairs.update(dict(zip(pairs.tolist(), counts.tolist(), strict=True)))

    def accuracy(self) -> Accuracy:
        confusion = np.zeros((len(self._names),) * 2, np.int64)
        columns = {entry.number: column for column, entry in enumerate(self._legend)}
        for pair, count in self._pairs.items():
            reference, mapped = divmod(pair, 2**32)
            confusion[self._rows[reference], columns[mapped]] += count
        return Accuracy(self._names, confusion)
