"""Scenes without noise, with values from about 0 to 1: pictures, and drawings of what pictures hold too little of."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

cv2.setNumThreads(1)


class Scenes:
    """Square scenes of one side. `pictures` is a folder with grey PNG files in `photos`, `aerial` and `satellite`."""

    def __init__(self, rng, side, pictures):
        self.rng, self.side, self.pictures = rng, side, pictures
        self.rows, self.cols = np.indices((side, side), np.float32)

    def chance(self, share):
        return self.rng.random() < share

    def between(self, least, most):
        """Log-uniform."""
        return float(least * (most / least) ** self.rng.random())

    def pick(self, shares):
        choices, weights = list(shares), np.array(list(shares.values()), float)
        return choices[self.rng.choice(len(choices), p=weights / weights.sum())]

    def white(self, *count):
        return self.rng.standard_normal((*count, self.side, self.side), np.float32)

    def field(self, width):
        """A smooth Gaussian field of unit variance."""
        if width < 3:
            return standard(blur(self.white(), width))
        knots = int(self.side / width / 2) + 3
        coarse = self.rng.standard_normal((knots, knots), np.float32)
        return standard(cv2.resize(coarse, (self.side,) * 2, interpolation=cv2.INTER_CUBIC))

    def along(self):
        """The distance along a random direction, which is often an axis."""
        angle = self.rng.uniform(0, 7) if self.chance(0.6) else self.rng.integers(4) * np.pi / 2
        return (self.rows * np.cos(angle) + self.cols * np.sin(angle)).astype(np.float32)

    def any(self):
        """A scene, and whether it is drawn, and so has no noise at all of its own."""
        if self.chance(0.55):
            return self.picture(), False
        shares = {self.parcels: 6, self.terrain: 2, self.spots: 5, self.text: 2.5, self.grating: 2, self.plain: 3}
        return np.asarray(self.pick(shares)(), np.float32), True

    def picture(self, photos=0.6):
        files = _pictures(self.pictures, self.pick({"photos": photos, "aerial": 0.25, "satellite": 0.1}))
        whole = files[self.rng.integers(len(files))]
        zoom = self.pick({1: 5, self.between(0.45, 0.9): 3, self.between(1.2, 4): 1.5})
        side = min(round(self.side / zoom), *whole.shape)
        top, left = (self.rng.integers(length - side + 1) for length in whole.shape)
        crop = np.rot90(whole[top : top + side, left : left + side], self.rng.integers(4)) / np.float32(255)
        crop = cv2.resize(crop, (self.side,) * 2, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
        sharpened = crop + (crop - blur(crop, 1)) * (self.rng.random() * self.chance(0.2))
        return sharpened.clip(0, 1)

    def parcels(self):
        count = 2 + int(self.side**2 / self.between(150, 12_000))
        seeds = np.ones((self.side,) * 2, np.uint8)
        seeds[*self.rng.integers(self.side, size=(2, count))] = 0
        metric = self.pick({cv2.DIST_L2: 2, cv2.DIST_C: 1})
        labels = cv2.distanceTransformWithLabels(seeds, metric, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
        if self.chance(0.25):
            width = int(self.between(4, 64))
            labels = (self.rows // width * 31 + self.cols // width).astype(int)
        levels = self.rng.random(self.pick({2: 1, 5: 1, 1000: 4}))
        scene = self.rng.choice(levels, labels.max() + 1).astype(np.float32)[labels]
        scene += self.chance(0.4) * self.between(0.005, 0.08) * self.field(self.between(3, 30))
        return blur(scene, self.between(0.4, 2)) if self.chance(0.5) else scene

    def terrain(self):
        """A Gaussian field whose power falls as a power of frequency, or very smoothly."""
        if self.chance(0.3):
            return 0.5 + 0.15 * self.field(self.between(4, 40))
        frequencies = np.hypot(np.fft.fftfreq(self.side)[:, None], np.fft.rfftfreq(self.side))
        gain = (frequencies + self.between(0.002, 0.02)) ** -self.rng.uniform(1.2, 2.5)
        return 0.5 + 0.15 * standard(np.fft.irfft2(np.fft.rfft2(self.white()) * gain))

    def spots(self):
        """Beads, stars or nuclei, scattered or on a grid."""
        scene, spacing = np.zeros((self.side,) * 2, np.float32), self.between(5, 60)
        if self.chance(0.25):
            first = self.rng.integers(min(spacing, self.side))
            scene[first :: int(spacing), first :: int(spacing)] = 1
        else:
            count = 1 + int((self.side / spacing) ** 2)
            scene[*self.rng.integers(self.side, size=(2, count))] = self.rng.random(count) ** (
                self.chance(0.6) * self.rng.uniform(0, 2)
            )
        if self.chance(0.5):
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (1 + int(spacing * self.rng.uniform(0.1, 0.6)),) * 2)
            scene = cv2.dilate(scene, disc)
        scene = blur(scene, self.between(0.4, 3))
        scene = scene / (scene.max() + 1e-9) + self.chance(0.3) * self.between(0.01, 0.2) * (2 + self.field(40))
        return 1 - scene if self.chance(0.15) else scene

    def text(self):
        size, page = int(self.between(7, 28)), Image.new("L", (self.side,) * 2)
        pitch = int(size * self.rng.uniform(0.95, 1.6))
        # Drawing is slow, so the lines are one long line, cut at random places.
        line = _lettering(size)
        for top in range(0, self.side, pitch):
            strip = line.crop(
                (left := int(self.rng.integers(line.width - self.side)), 0, left + self.side, line.height)
            )
            page.paste(255, (0, top), strip)
        scene = np.asarray(page, np.float32) / 255
        if self.chance(0.25):
            scene = (scene > 0.4).astype(np.float32)
        return 0.9 - 0.8 * (blur(scene, self.between(0.3, 1)) if self.chance(0.4) else scene)

    def grating(self):
        """Stripes, chequers, rings or a chirp."""
        waves = []
        for _ in range(self.rng.integers(1, 4)):
            place = self.along() if self.chance(0.8) else np.hypot(self.rows - self.side / 2, self.cols - self.side / 3)
            place = place + self.chance(0.2) * place**2 / self.side + self.chance(0.2) * 2 * self.field(20)
            period = self.between(2, 40)
            wave = np.sin(2 * np.pi * place / (round(period) if self.chance(0.4) else period) + self.rng.uniform(0, 7))
            waves.append(np.sign(wave) if self.chance(0.35) else wave)
        return 0.5 + 0.4 * (np.prod(waves, axis=0) if self.chance(0.5) else np.mean(waves, axis=0))

    def plain(self):
        """Level ground, a ramp, or one object."""
        level, shape = self.rng.uniform(0.05, 0.6), self.pick({"level": 1, "ramp": 1, "object": 2})
        if shape == "object":
            row, col, radius = self.side * self.rng.uniform((0.3, 0.3, 0.1), (0.7, 0.7, 0.4))
            inside = np.hypot(self.rows - row, self.cols - col) < radius if self.chance(0.6) else self.cols < col
            return np.where(inside, self.rng.random(), level)
        return level + (shape == "ramp") * self.between(0.03, 0.4) * (2 + standard(self.along())) / 2

    def texture(self, scene):
        """Fine Gaussian texture of unit variance, whose strength changes from place to place."""
        width = self.between(0.6, 3)
        strength = np.exp(self.rng.uniform(0.25, 0.9) * self.field(self.between(4, 16)))
        strength *= (scene - scene.min() + 0.1) ** self.rng.uniform(0, 2) if self.chance(0.5) else 1
        return standard(strength * (self.field(width) + self.chance(0.5) * self.field(3 * width)))

    def colours(self, grey, bands=3):
        """Invented colours: each band bends the grey levels its own way, and adds patches of its own."""
        other, saturation = self.picture() if self.chance(0.6) else self.parcels(), self.between(0.02, 0.35)
        bent = np.sin(self.rng.uniform(2, 12) * grey + self.rng.uniform(0, 7)) / 2
        sources = np.stack([bent, other - 0.5, grey - 0.5, self.field(self.between(8, 60)) / 4])
        if self.chance(0.7):
            sources[:2] = [blur(source, self.between(0.6, 3)) for source in sources[:2]]
        tints = self.rng.normal(0, saturation, (bands, 4))
        return (grey + np.tensordot(tints - tints.mean(axis=0), sources, 1)).astype(np.float32)


def blur(image, width):
    return cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), width)


def standard(image):
    return ((image - image.mean()) / (image.std() + 1e-12)).astype(np.float32)


@cache
def _pictures(folder, source):
    return [cv2.imread(str(path), 0) for path in sorted(Path(folder, source).glob("*.png"))]


@cache
def _lettering(size):
    letters = np.random.default_rng(size).choice(list("etaoinshrdlucmfwypvbgkjqxzETAOINS0123456789.,      "), 900)
    line = Image.new("L", (300 * size, 2 * size))
    ImageDraw.Draw(line).text((0, 0), "".join(letters), 255, ImageFont.load_default(size))
    return line
