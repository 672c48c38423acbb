"""Dates as people write them: in arrays, in file and band names, and in lists."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.types import Array

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _MONTH = r"(?P<year>(?:18|19|20)\d\d)", rf"(?P<name>{'|'.join(MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TIME = r"(?:[T _](?P<hour>[01]\d|2[0-3]):?(?P<minute>[0-5]\d):?(?P<second>[0-5]\d))?"
FORMS = [
    re.compile(rf"(?<!\d){form}(?!\d)", re.IGNORECASE)
    for form in (
        rf"{_YEAR}(?P<mark>[-_./])(?P<month>\d\d?)(?P=mark){_DAY}{_TIME}",
        rf"{_YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01]){_TIME.replace('[T _]', '[T _]?')}",
        rf"{_DAY}[-_ .]*{_MONTH}[-_ ,]*{_YEAR}",
        rf"{_MONTH}[-_ ]*{_DAY}[-_ ,]+{_YEAR}",
        rf"(?P<first>\d\d?)(?P<mark>[-_./])(?P<other>\d\d?)(?P=mark){_YEAR}",
        rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])(?![-_]\d)",
        # The day of the year, as MODIS and HLS name their files.
        rf"(?:(?<=[.]A)|(?<=[.])|(?<=doy)){_YEAR}(?P<ordinal>[0-3]\d\d)",
    )
]
# A NetCDF band is named by its time, as in "time=3 days since 2024-01-01".
SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
ELAPSED = re.compile(rf"=(-?[\d.]+(?:e[-+]?\d+)?) (year|month|{'|'.join(SECONDS)})s? since ", re.IGNORECASE)
MAX_BYTES = 2**20


def as_times(times: Any) -> Array:
    """Dates from datetimes, text, a comma-separated list or the path of a text file. Plain numbers stay numbers."""
    if isinstance(times, str | Path):
        return _listed(str(times))
    values: Any = np.asarray(times)
    if values.ndim == 1 and values.dtype.kind in "OU":
        values = from_names([str(value) for value in values])
    if values is None or values.ndim != 1 or values.dtype.kind not in "Miuf" or not np.isfinite(values).all():
        raise InputError("Each frame needs a time: give datetime64, numbers of days, or text such as 2024-03-31.")
    return np.asarray(values.astype("datetime64[s]") if values.dtype.kind == "M" else values)


def as_text(date: Any) -> str:
    """In ISO 8601, to the second, and without the time if it is midnight."""
    text = np.datetime_as_string(date, "s") if isinstance(date, np.datetime64) else date.isoformat()[:19]
    return str(text).removesuffix("T00:00:00")


def is_dated(name: str) -> bool:
    return bool(_matches(name)) and " since " not in name


def from_names(names: Sequence[str]) -> Array | None:
    """The first date in each name, or None unless every name has one."""
    found = [_matches(name)[:1] for name in names]
    if not all(found):
        return None
    starts = _resolved([matches[0] for matches in found])
    return np.array([_later(start, ELAPSED.search(name)) for start, name in zip(starts, names, strict=True)], "M8[s]")


def _later(start: Any, elapsed: re.Match[str] | None) -> Any:
    """Months and years are those of the calendar."""
    if not elapsed:
        return start
    count, unit = float(elapsed[1]), elapsed[2].lower()
    if unit in SECONDS:
        return start + np.timedelta64(round(count * SECONDS[unit]), "s")
    whole, part = divmod(count * (12 if unit == "year" else 1), 1)
    month = start.astype("datetime64[M]")
    first, following = (month + np.array([whole, whole + 1], int)).astype("datetime64[s]")
    return min(first + (start - month), following - np.timedelta64(1, "D")) + part * (following - first)


def _listed(text: str) -> Array:
    path = Path(text)
    if len(text) < 256 and path.is_file():
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{text} is too large for a list of dates: check the path.")
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except (OSError, UnicodeError):
            raise ReadError(f"Cannot read the dates in {text}: save them as UTF-8 text, one on each line.") from None
    elif all(_matches(part) for part in text.split(",")) and not re.search(r"\.(txt|csv)$", text):
        lines = [text]
    else:
        raise InputNotFoundError(f"{text} is neither a file nor a list of dates such as 2024-03-31,2024-04-12.")
    rows = [(number, matches) for number, line in enumerate(lines, 1) if (matches := _matches(line.split("#")[0]))]
    if not rows:
        raise InputError(f"{text} holds no dates: write one on each line, with the whole year, as 2024-03-31.")
    dates = _resolved([match for _, matches in rows for match in matches])
    if len(rows) == 1:
        return dates
    ends = np.cumsum([len(matches) for _, matches in rows])
    for (number, _), row in zip(rows, np.split(dates, ends[:-1]), strict=False):
        if len(set(row.astype("datetime64[D]"))) > 1:
            raise InputError(f"Line {number} of {text} holds several dates: keep one on each line.")
    return np.asarray(dates[ends - 1])


def _matches(text: str) -> list[re.Match[str]]:
    """In the order of the text. Of two that overlap, the earlier is taken."""
    kept: list[re.Match[str]] = []
    for match in sorted((match for form in FORMS for match in form.finditer(text)), key=lambda match: match.start()):
        if not kept or match.start() >= kept[-1].end():
            kept.append(match)
    return kept


def _resolved(matches: list[re.Match[str]]) -> Array:
    """Whether the day or the month comes first is decided by all the dates together."""
    open_ones = [match for match in matches if "first" in match.groupdict()]
    orders = [name for name in ("first", "other") if all(int(match[name]) <= 12 for match in open_ones)]
    if len(orders) == 2 and (unsure := [match for match in open_ones if int(match["first"]) != int(match["other"])]):
        raise InputError(f"{unsure[0][0]} may have the day or the month first: write the dates as 2024-03-31.")
    return np.array([_date(match, (orders or ["first"])[0]) for match in matches], "datetime64[s]")


def _date(match: re.Match[str], month_group: str) -> datetime:
    parts = {"day": "1"} | match.groupdict()
    if "first" in parts:
        parts |= {"month": parts[month_group], "day": parts["other" if month_group == "first" else "first"]}
    elif "name" in parts:
        parts["month"] = str(1 + MONTHS.index(parts["name"].lower()))
    try:
        if "ordinal" in parts:
            return datetime.strptime(parts["year"] + parts["ordinal"], "%Y%j")
        year, month, day, hour, minute, second = (
            int(parts.get(name) or 0) for name in ("year", "month", "day", "hour", "minute", "second")
        )
        return datetime(year, month, day, hour, minute, second)
    except ValueError:
        raise InputError(f"{match[0]} is not a day of the calendar: write the dates as 2024-03-31.") from None
