"""Exponential moments at feature points, beside the mark in use, at equal PSNR.

Usage: watermark_moments.py PHOTO...

As published, bits are quantised into the magnitudes of moments on discs around feature points. The trial is generous:
the reader tries the discs of the 40 strongest points, and is told which of them has the fewest wrong bits.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from results import record
from watermark_attacks import EDITS, KEY, MESSAGE

from fieldwise import watermark

ORDERS = np.array([(n, m) for n in range(-4, 4) for m in range(1, 13)])
DISCS, TRIED, RADIUS_OVER_SIZE, PSNR = 6, 40, 4, 42.3
ATTACKS = ("none", "JPEG 50", "rotate 12", "aspect 0.75", "rotate 12, aspect 0.75")
ATTACKS += ("warp 0.3%", "warp 0.6%", "warp 1.2%")


def discs(grey: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Centres and radii, strongest first, from SIFT."""
    points = sorted(cv2.SIFT_create().detect(grey), key=lambda point: -point.response)
    found = {(point.pt[::-1], RADIUS_OVER_SIZE * point.size): None for point in points}
    return [(np.array(at), r) for at, r in found if 20 < r < min(*at, *(np.array(grey.shape) - at - 1))]


def basis(centre: np.ndarray, radius: float, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A disc's pixels, and the matrix that gives their moments."""
    down, across = (np.indices(shape) - centre[:, None, None]) / radius
    inside = np.hypot(down, across) < 1
    r, angle = np.hypot(down[inside], across[inside]), np.arctan2(down[inside], across[inside])
    phases = (ORDERS @ [2 * np.pi * r, angle]).astype(np.float32)
    rows = (np.cos(phases) - 1j * np.sin(phases)) / np.sqrt(np.maximum(r, 1 / radius)) / inside.sum()
    return inside, rows - rows.mean(axis=1, keepdims=True)


def mark(picture: np.ndarray, bits: np.ndarray) -> tuple[np.ndarray, float]:
    """The marked picture, and the largest quantisation step that the PSNR allows."""
    grey, apart = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), []
    for centre, radius in discs(grey):
        if len(apart) < DISCS and all(np.linalg.norm(centre - at) > radius + r for at, r in apart):
            apart.append((centre, radius))
    bases = [basis(*disc, grey.shape) for disc in apart]
    inverses = [np.linalg.pinv(np.r_[rows.real, rows.imag]) for _, rows in bases]
    for step in np.geomspace(5, 0.05, 100):
        change = np.zeros(grey.shape)
        for (inside, rows), inverse in zip(bases, inverses, strict=True):
            moments = rows @ grey[inside]
            wanted = step * (np.maximum(np.round(abs(moments) / step - bits / 2), 0) + bits / 2)
            moved = moments * (wanted / abs(moments) - 1)
            change[inside] = inverse @ np.r_[moved.real, moved.imag]
        if np.mean(change**2) < 255**2 / 10 ** (PSNR / 10):
            break
    return np.clip(picture + change[..., None] + 0.5, 0, 255).astype(np.uint8), step


def wrong_bits(picture: np.ndarray, bits: np.ndarray, step: float) -> float:
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    moments = (rows @ grey[inside] for inside, rows in (basis(*disc, grey.shape) for disc in discs(grey)[:TRIED]))
    return min((np.mean(np.round(2 * abs(each) / step) % 2 != bits) for each in moments), default=0.5)


def compare(photos: list[str]) -> Iterator[tuple]:
    bits, results = np.random.default_rng(0).integers(2, size=len(ORDERS)), {name: [] for name in ATTACKS}
    with tempfile.TemporaryDirectory() as folder:
        marked, copy = str(Path(folder, "marked.png")), str(Path(folder, "copy.png"))
        for photo in photos:
            watermark.embed(photo, marked, MESSAGE, KEY)
            theirs, step = mark(cv2.imread(photo), bits)
            for names, rows in results.items():
                pictures = [cv2.imread(marked), theirs]
                for name in names.split(", "):
                    pictures = [EDITS[name](picture) for picture in pictures]
                cv2.imwrite(copy, pictures[0])
                rows.append((wrong_bits(pictures[1], bits, step), watermark.read(copy, KEY).message == MESSAGE))
    for names, rows in results.items():
        errors, whole = np.transpose(rows)
        yield names, f"{errors.mean():.0%}", np.sum(errors < 0.1), f"{whole.sum():.0f}"


if __name__ == "__main__":
    moments = "Moments: wrong bits in the best disc", "Moments: photographs under 10% wrong"
    record("watermark-moments", ("Attack", *moments, "This mark: read whole"), compare(sys.argv[1:]), keep=False)
