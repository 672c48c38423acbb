"""The names and colours of classes."""

import colorsys
import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import numpy as np

from fieldwise.core.header import ClassEntry

Colour = tuple[int, int, int]

# What map readers expect. The first class whose name has one of the words gets the colour.
USUAL_COLOURS: dict[str, Colour] = {
    "water|sea|ocean|lake|river|flood": (40, 110, 200),
    "wetland|marsh|swamp": (90, 180, 175),
    "forest|tree|wood|woodland": (25, 110, 50),
    "grass|grassland|pasture|meadow|vegetation": (150, 205, 100),
    "crop|cropland|farmland|agriculture|field": (235, 200, 80),
    "urban|built|building|city|town|developed|settlement": (205, 55, 50),
    "bare|soil|sand|desert|rock": (185, 150, 110),
    "snow|ice|cloud": (235, 240, 245),
}
# Each further hue is this share of the circle from the last, which keeps any number of them apart.
GOLDEN_ANGLE = 0.381966


def tidy(name: str) -> str:
    """A name without stray spaces or invisible characters."""
    spaced = " ".join(unicodedata.normalize("NFC", name).split())
    return " ".join("".join(letter for letter in spaced if unicodedata.category(letter)[0] != "C").split())


def name_key(name: str) -> str:
    """What is the same in "Bare soil", "bare_soil" and "BARE-SOIL "."""
    return re.sub(r"[ _]+|(?<=\w)-(?=\w)", " ", unicodedata.normalize("NFKC", tidy(name)).casefold()).strip(" .,;")


def flag_names(attributes: Mapping[str, Any]) -> dict[int, str]:
    """The legend of a NetCDF or Zarr variable, in the CF conventions."""
    numbers = re.findall(r"-?\d+", " ".join(map(str, np.ravel(attributes.get("flag_values", ())))))
    meanings = str(attributes.get("flag_meanings", "")).split()
    return {int(number): tidy(name.replace("_", " ")) for number, name in zip(numbers, meanings, strict=False)}


def legend(
    numbers: Iterable[int], names: Mapping[int, str] | None = None, colours: Mapping[int, Colour] | None = None
) -> tuple[ClassEntry, ...]:
    """An entry for each number. A class without a name is called by its number."""
    usual, hues, entries = dict(USUAL_COLOURS), count(), []
    for number in map(int, numbers):
        name = (names or {}).get(number) or str(number)
        words = next(
            (words for words in usual if re.search(rf"(?<!non )(?<!not )(?<!no )\b({words})s?\b", name_key(name))), None
        )
        colour = (colours or {}).get(number) or (usual.pop(words) if words else _distinct(next(hues)))
        entries.append(ClassEntry(number, name, colour))
    return tuple(entries)


def _distinct(hue: int) -> Colour:
    lightness = (0.55, 0.4, 0.72)[hue // 5 % 3]
    red, green, blue = (round(255 * part) for part in colorsys.hls_to_rgb(0.08 + hue * GOLDEN_ANGLE, lightness, 0.6))
    return red, green, blue
