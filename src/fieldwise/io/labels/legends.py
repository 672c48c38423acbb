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
# Class names are also tags such as CLASS_3, which keep their spelling and need no sidecar.
CLASS_TAG = "CLASS_"
# Each further hue is this share of the circle from the last, which keeps any number of them apart.
GOLDEN_ANGLE = 0.381966


def tidy(name: str) -> str:
    """A name without stray spaces or invisible characters."""
    spaced = " ".join(unicodedata.normalize("NFC", name).split())
    return " ".join("".join(letter for letter in spaced if unicodedata.category(letter)[0] != "C").split())


def name_key(name: str) -> str:
    """What is the same in "Bare soil", "bare_soil" and "BARE-SOIL "."""
    return re.sub(r"[ _]+|(?<=\w)-(?=\w)", " ", unicodedata.normalize("NFKC", tidy(name)).casefold()).strip(" .,;")


def hex_code(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def hex_colours(codes: Iterable[tuple[Any, str]]) -> dict[int, Colour]:
    """By class number. Text that is no code such as #1f77b4 is passed over."""
    valid = {int(number): code for number, code in codes if re.fullmatch("#[0-9a-fA-F]{6}", code)}
    return {number: (int(code[1:3], 16), int(code[3:5], 16), int(code[5:], 16)) for number, code in valid.items()}


def tagged_legend(tags: Mapping[str, Any]) -> tuple[dict[int, str], dict[int, Colour]]:
    """The names and colours in a raster's tags, or in a NetCDF or Zarr variable's CF flags."""
    numbers = re.findall(r"-?\d+", " ".join(map(str, np.ravel(tags.get("flag_values", ())))))
    meanings, codes = (str(tags.get(name, "")).split() for name in ("flag_meanings", "flag_colors"))
    names = {int(number): tidy(name.replace("_", " ")) for number, name in zip(numbers, meanings, strict=False)}
    for tag, name in tags.items():
        if found := re.fullmatch(rf"{CLASS_TAG}(\d+)", str(tag)):
            names[int(found[1])] = tidy(str(name))
    return names, hex_colours(zip(numbers, codes, strict=False))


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
