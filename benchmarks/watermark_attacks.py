"""How many attacked copies of marked videos and photographs are read whole.

Usage: watermark_attacks.py FILE...

Videos are held in memory, so give clips of a few seconds.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from results import record

from fieldwise import watermark
from fieldwise.io.video_formats import ENDINGS

KEY, MESSAGE = "a benchmark's key", b"Ada 2027"
RNG = np.random.default_rng(0)


def jpeg(picture: np.ndarray, quality: int) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def noise(picture: np.ndarray) -> np.ndarray:
    grain = 10 * RNG.standard_normal((*picture.shape[:2], 1), np.float32)
    return np.clip(picture + grain + 0.5, 0, 255).astype(np.uint8)


def salt(picture: np.ndarray) -> np.ndarray:
    draws = RNG.random((*picture.shape[:2], 1), np.float32)
    return np.where(draws < 0.02, np.uint8(255) * (draws < 0.01), picture)


def scale(picture: np.ndarray, across: float, down: float) -> np.ndarray:
    return cv2.resize(picture, None, fx=across, fy=down, interpolation=cv2.INTER_AREA)


def crop(picture: np.ndarray, area: float) -> np.ndarray:
    size = (np.sqrt(area) * np.array(picture.shape[:2])).astype(int)
    top, left = (picture.shape[:2] - size) // 3
    return picture[top : top + size[0], left : left + size[1]]


def rotate(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    return cv2.warpAffine(picture, cv2.getRotationMatrix2D((width / 2, height / 2), 12, 1), (width, height))


def warp(picture: np.ndarray, share: float) -> np.ndarray:
    """A smooth random bending, whose root mean square along each axis is this share of the width."""
    height, width = picture.shape[:2]
    bends = cv2.resize(np.random.default_rng(1).normal(size=(4, 5, 2)), (width, height), interpolation=cv2.INTER_CUBIC)
    places = np.dstack(np.meshgrid(range(width), range(height))) + share * width * bends / bends.std()
    return cv2.remap(picture, places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


EDITS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda picture: picture,
    "noise 10": noise,
    "salt and pepper 2%": salt,
    "gamma 0.6": lambda picture: cv2.LUT(picture, np.uint8(255 * np.linspace(0, 1, 256) ** 0.6 + 0.5)),
    "blur 1.5": lambda picture: cv2.GaussianBlur(picture, (0, 0), 1.5),
    "median 5": lambda picture: cv2.medianBlur(picture, 5),
    "scale 0.5": partial(scale, across=0.5, down=0.5),
    "aspect 0.75": partial(scale, across=0.75, down=1),
    "rotate 12": rotate,
    "mirror": lambda picture: cv2.flip(picture, 1),
    **{f"JPEG {quality}": partial(jpeg, quality=quality) for quality in (30, 50, 80)},
    **{f"crop to {area}%": partial(crop, area=area / 100) for area in (25, 50, 80)},
    **{f"warp {share}%": partial(warp, share=share / 100) for share in (0.3, 0.6, 1.2)},
}
ORDERS = {"drop half": lambda count: np.sort(RNG.permutation(count)[::2]), "shuffle": RNG.permutation}
CODECS = {"H.264": "libx264", "H.265": "libx265"}
ATTACKS = (
    *("H.264 23", "H.264 30", "H.265 30", "H.264 35", "JPEG 50", "JPEG 30"),
    *("noise 10", "salt and pepper 2%", "gamma 0.6", "blur 1.5", "median 5"),
    *("scale 0.5", "aspect 0.75", "crop to 50%", "crop to 25%", "rotate 12", "mirror"),
    *("drop half, H.264 23", "shuffle, H.264 23", "rotate 12, crop to 80%, JPEG 80"),
    *("rotate 12, crop to 80%, H.264 23", "drop half, mirror, crop to 80%, blur 1.5, H.265 25", "scale 0.5, H.264 28"),
)


def film(path: Path, pictures: list[np.ndarray], codec: str, crf: str) -> Path:
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, 25, {"crf": crf, "preset": "veryfast", "x265-params": "log-level=none"})
        stream.height, stream.width = (side - side % 2 for side in pictures[0].shape[:2])
        for picture in pictures:
            planes = cv2.cvtColor(picture[: stream.height, : stream.width], cv2.COLOR_BGR2YUV_I420)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        file.mux(stream.encode())
    return path


def attacked(pictures: list[np.ndarray], attack: str, folder: Path) -> Path | None:
    """None if the attack is not one on pictures. A codec comes last, with its constant rate factor."""
    for name in attack.split(", "):
        if name in EDITS:
            pictures = [EDITS[name](picture) for picture in pictures]
        elif len(pictures) == 1:
            return None
        elif name in ORDERS:
            pictures = [pictures[index] for index in ORDERS[name](len(pictures))]
        else:
            codec, crf = name.split()
            return film(folder / "copy.mp4", pictures, CODECS[codec], crf)
    if len(pictures) > 1:
        return film(folder / "copy.y4m", pictures, "rawvideo", "0")
    cv2.imwrite(str(folder / "copy.png"), pictures[0])
    return folder / "copy.png"


def decoded(path: Path) -> list[np.ndarray]:
    with av.open(path) as file:
        return [frame.to_ndarray(format="bgr24") for frame in file.decode(video=0)]


def rows(sources: list[Path]) -> Iterator[tuple]:
    tried, whole, wrong = Counter(), Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        for source in sources:
            ending = ".mp4" if source.suffix.lower() in ENDINGS else ".png"
            watermark.embed(source, marked := Path(folder, f"marked{ending}"), MESSAGE, KEY)
            pictures = decoded(marked)
            for attack in ATTACKS:
                if copy := attacked(pictures, attack, Path(folder)):
                    message = watermark.read(copy, KEY, quick=True).message
                    tried[attack, ending] += 1
                    whole[attack, ending] += message == MESSAGE
                    wrong += message not in (MESSAGE, None)
    alike = defaultdict(list)
    for attack in ATTACKS:
        cells = (f"{whole[attack, e]} of {tried[attack, e]}" if tried[attack, e] else "" for e in (".mp4", ".png"))
        alike[tuple(cells)].append(attack)
    yield from (("; ".join(attacks), *cells) for cells, attacks in alike.items())
    yield "Wrong messages, in all", wrong, ""


if __name__ == "__main__":
    record("watermark-attacks", ("Attacks", "Videos read whole", "Photographs"), rows(list(map(Path, sys.argv[1:]))))
