"""A contact sheet: the most suspect moments of a film, side by side."""

import heapq
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from fieldwise.apps.endoscopy.result import Finding, Moment, outlined
from fieldwise.core.types import Array

MARK = "fieldwise contact sheet"
MAX_PICTURES, COLUMNS, SIDE, CAPTION = 60, 6, 256, 22


class Sheet:
    def __init__(self) -> None:
        self._best: list[tuple[float, int, Moment, Array]] = []
        self._met = 0

    def add(self, moment: Moment, finding: Finding) -> None:
        picture = Image.fromarray(np.moveaxis(finding.frame, 0, 2))
        picture.thumbnail((SIDE, SIDE))
        mask = np.asarray(Image.fromarray(finding.probability).resize(picture.size)) > 0.5
        self._met += 1
        push = heapq.heappushpop if len(self._best) == MAX_PICTURES else heapq.heappush
        push(self._best, (moment.score, self._met, moment, outlined(np.asarray(picture), mask)))

    def write(self, path: Path) -> None:
        shown = sorted(self._best, key=lambda entry: entry[1])
        height = max((len(picture) for *_, picture in shown), default=0) + CAPTION
        columns, rows = min(max(len(shown), 2), COLUMNS), -(-len(shown) // COLUMNS)
        pen = ImageDraw.Draw(sheet := Image.new("RGB", (columns * SIDE, CAPTION + rows * height)))
        pen.font = ImageFont.load_default(13)
        cut = f": the {len(shown)} with the highest scores" * (self._met > len(shown))
        pen.text((4, 3), f"{self._met:,} suspect moment(s){cut}")
        for place, (_, number, moment, picture) in enumerate(shown):
            left, top = place % COLUMNS * SIDE, CAPTION + place // COLUMNS * height
            sheet.paste(Image.fromarray(picture), (left, top))
            where = moment.file[-20:] if moment.peak is None else _clock(moment.peak)
            pen.text((left + 4, top + len(picture) + 2), f"{number}.  {where}  score {moment.score:.2f}")
        (text := PngImagePlugin.PngInfo()).add_text("Software", MARK)
        sheet.save(path, "PNG", pnginfo=text)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
