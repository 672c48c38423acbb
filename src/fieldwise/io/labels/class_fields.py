"""Each feature's class, from a table of attributes as people fill it in."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.io.labels.legends import name_key, tidy
from fieldwise.io.labels.marks import class_numbers

CLASS_FIELD = re.compile(r"(class|label|land ?cover|cover|category|lulc|lc) ?(name|nam|id|code|number|value|type)?")
# Fields that a GIS adds by itself.
BOOKKEEPING = re.compile(r"f?id|objectid|ogc fid|shape (area|leng|length)|area|perimeter")


class Classes(NamedTuple):
    numbers: Array
    """For each feature, or 0 where its class is left empty."""
    names: dict[int, str]
    own_numbers: bool


def read_classes(table: Mapping[str, Array], field: str | None, title: str) -> Classes:
    """Without `field`, the one that is named like a class is taken, or two that agree: its number and its name."""
    fields = _candidates(list(table), field)
    columns = [_column(table[name], title) for name in fields]
    if len(columns) == 1:
        return columns[0]
    if len(columns) == 2 and columns[0].own_numbers != columns[1].own_numbers:
        named, numbered = sorted(columns, key=lambda column: column.own_numbers)
        pairs = set(zip(numbered.numbers.tolist(), named.numbers.tolist(), strict=True))
        if len(pairs) == len(set(numbered.numbers)) == len(set(named.numbers)):
            return numbered._replace(names={number: named.names[key] for number, key in pairs if key})
    if not table:
        raise InputError(f"{title} has no attributes: add a field that holds each feature's class.")
    problem = "does not show which field holds the class" if field is None else f"has no field {field!r}"
    raise InputError(f"{title} {problem}: set field (--field) to one of {', '.join(table)}.")


def listed_classes(
    classes: Sequence[Any] | None, count: int, band_names: Sequence[str | None]
) -> tuple[Array, dict[int, str]]:
    """The numbers and names of classes that are listed by either. Names, or no list, number them from 1 in order."""
    numbers = np.arange(1, count + 1, dtype=np.int32)
    if classes is None:
        distinct = len(set(band_names) - {None}) == count
        return numbers, {n: _text(name) for n, name in enumerate(band_names, 1) if distinct}
    texts = [_text(entry) for entry in classes] if np.iterable(classes) else []
    if len(texts) != count or len(set(texts) - {""}) != count:
        raise InputError(f"classes must list {count} different classes, one for each band of the probabilities.")
    if all(text.isdecimal() and int(text) for text in texts):
        return class_numbers(np.array(texts, float), "classes"), {}
    return numbers, dict(enumerate(texts, 1))


def _candidates(fields: list[str], asked: str | None) -> list[str]:
    if asked is not None:
        return [asked] if asked in fields else [name for name in fields if name_key(name) == name_key(asked)]
    likely = [name for name in fields if CLASS_FIELD.fullmatch(name_key(name))]
    others = [name for name in fields if not BOOKKEEPING.fullmatch(name_key(name))]
    return likely or (others if len(others) == 1 else [])


def _column(values: Array, title: str) -> Classes:
    texts = [_text(value) for value in values.tolist()]
    filled = np.array([bool(text) for text in texts], bool)
    if all(re.fullmatch(r"[-+]?\d+(\.\d*)?", text) for text in texts if text):
        numbers = np.zeros(len(texts), np.int32)
        numbers[filled] = class_numbers(np.array([float(text) for text in texts if text]), title)
        return Classes(numbers, {}, True)
    # A class is called by its commonest spelling.
    spellings = {name_key(text): text for text, _ in reversed(Counter(filter(None, texts)).most_common())}
    keys = {key: number for number, key in enumerate(sorted(spellings), 1)}
    numbers = np.array([keys[name_key(text)] if text else 0 for text in texts], np.int32)
    return Classes(numbers, {keys[key]: text for key, text in spellings.items()}, False)


def _text(value: Any) -> str:
    return "" if value is None or (isinstance(value, float) and np.isnan(value)) else tidy(str(value))
