"""Each feature's class, from a table of attributes as people fill it in."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.io.labels.legends import Colour, hex_colours, name_key, tidy
from fieldwise.io.labels.marks import class_numbers, renumbered

CLASS_FIELD = re.compile(r"(class|label|land ?cover|cover|category|lulc|lc) ?(name|nam|id|code|number|value|type)?")
# Fields that a GIS adds by itself.
BOOKKEEPING = re.compile(r"f?id|objectid|ogc fid|system:index|shape (area|leng|length)|area|perimeter")
# What R, databases and spreadsheets write in an empty cell.
EMPTY = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan")


class Classes(NamedTuple):
    numbers: Array
    """For each feature, or 0 where its class is left empty."""
    names: dict[int, str]
    own_numbers: bool


def read_classes(table: Mapping[str, Array], field: str | None, title: str) -> Classes:
    """Without `field`, the one that is named like a class is taken, or two that agree: its number and its name."""
    fields = _candidates(list(table), field)
    columns = [[_text(value) for value in table[name].tolist()] for name in fields]
    # Beside a field of numbers, one of names is read as names even if they are all digits.
    numeric = [
        _all_numbers(texts) and not (len(fields) > 1 and "nam" in name.lower())
        for name, texts in zip(fields, columns, strict=True)
    ]
    if len(columns) == 1:
        return _numbered(columns[0], title) if numeric[0] else _named(columns[0])
    if sorted(numeric) == [False, True]:
        named, numbered = _named(columns[numeric.index(False)]), _numbered(columns[numeric.index(True)], title)
        pairs = set(zip(numbered.numbers.tolist(), named.numbers.tolist(), strict=True))
        if len(pairs) == len(set(numbered.numbers)) == len(set(named.numbers)):
            return numbered._replace(names={number: named.names[key] for number, key in pairs if key})
    if not table:
        raise InputError(f"{title} has no attributes: add a field that holds each feature's class.")
    problem = "does not show which field holds the class" if field is None else f"has no field {field!r}"
    raise InputError(f"{title} {problem}: set field (--field) to one of {', '.join(table)}.")


def read_colours(table: Mapping[str, Array], numbers: Array) -> dict[int, Colour]:
    """Each class's, from a field `colour` or `color` of values such as #1f77b4."""
    values = next((column for name, column in table.items() if name_key(name) in ("colour", "color")), ())
    return hex_colours(zip(numbers, map(_text, values), strict=False))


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
    likely = likely or [name for name in fields if name_key(name) == "classification"]
    others = [name for name in fields if not BOOKKEEPING.fullmatch(name_key(name))]
    return likely or (others if len(others) == 1 else [])


def _all_numbers(texts: list[str]) -> bool:
    return all(re.fullmatch(r"[-+]?\d+(\.\d*|,0{1,2})?", text) for text in texts if text and text not in EMPTY)


def _numbered(texts: list[str], title: str) -> Classes:
    values = np.array([float(text.replace(",", ".")) if text and text not in EMPTY else np.nan for text in texts])
    filled, numbers = ~np.isnan(values), np.zeros(len(texts), np.int32)
    numbers[filled] = class_numbers(values[filled], title)
    if numbers[filled].all():
        return Classes(numbers, {}, True)
    old = np.unique(numbers[filled])
    return Classes(renumbered(values, old), {new: str(number) for new, number in enumerate(old, 1)}, False)


def _named(texts: list[str]) -> Classes:
    # A class is called by its commonest spelling.
    spellings = {name_key(text): text for text, _ in reversed(Counter(filter(None, texts)).most_common())}
    keys = {key: number for number, key in enumerate(sorted(spellings), 1)}
    numbers = np.array([keys[name_key(text)] if text else 0 for text in texts], np.int32)
    return Classes(numbers, {keys[key]: text for key, text in spellings.items()}, False)


def _text(value: Any) -> str:
    return "" if value is None or (isinstance(value, float) and np.isnan(value)) else tidy(str(value))
