"""Noisy images whose noise is known. When real data is misread, add what it shows here, and train again."""

from dataclasses import dataclass

import cv2
import numpy as np
from clean_scenes import Scenes, blur, standard

# From red, green and blue to brightness and two colour differences, and back.
YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
RGB = np.linalg.inv(YCC)
SUBSAMPLING = {0x221111: 2, 0x211111: 1, 0x111111: 1}


@dataclass
class Example:
    """Arrays are `(band, row, col)`."""

    image: np.ndarray
    noise: np.ndarray
    """In the image's units."""
    kind: str = "gaussian"
    units: str | None = None
    stabilised: np.ndarray | None = None
    """The noise on the scale on which its level is measured, if that is another."""
    shift: float = 0
    """The noise floor, or minus the offset."""
    shifted: bool = False
    """Whether that changes the curve noticeably."""
    tolerance: float = 0
    """Noise under this does not count, since the picture may have as much of its own."""


class Simulation(Scenes):
    def example(self):
        shares = {
            self.gaussian: 25,
            self.optical: 6,
            self.photograph: 19,
            self.bands: 5,
            self.photons: 21,
            self.radar: 31,
            self.map: 3,
        }
        example = self.pick(shares)()
        if self.chance(0.1):
            example.image = np.where(self.gaps(), np.nan, example.image)
        elif self.chance(0.07):
            spread = np.nanstd(example.image) * self.between(10, 1e4)
            area = self.field(self.between(10, 60)) > self.rng.uniform(0, 1.7)
            example.image = np.where(area, self.pick({0: 3, -spread: 1, spread: 0.3}), example.image)
        return example

    def gaps(self):
        return self.pick(
            {
                lambda: self.rng.random((self.side,) * 2) < self.between(0.005, 0.7): 3,
                lambda: self.field(self.between(3, 40)) > self.rng.uniform(-0.5, 1.5): 3,
                lambda: self.along() // self.rng.integers(1, 4) % self.rng.integers(2, 12) == 0: 2,
            }
        )()

    def taps(self):
        """Along one axis: a blur, a radar's window, a recursion, or an interpolator."""
        lags, f = np.arange(-8, 9), np.fft.fftfreq(64)
        band, alpha = self.rng.uniform(0.3, 1), self.rng.uniform(0.54, 1)
        window = (abs(f) <= band / 2) * (alpha + (1 - alpha) * np.cos(2 * np.pi * f / band))
        taps = [
            np.exp(-0.5 * (lags / self.between(0.35, 1.7)) ** 2),
            np.fft.ifft(window).real[lags],
            self.rng.uniform(0.1, 0.7) ** abs(lags) * (lags >= 0),
            np.maximum(1 - abs(lags - self.rng.random()) / self.rng.uniform(1, 2.5), 0),
        ][self.pick({0: 5, 1: 2, 2: 1, 3: 2})]
        return (taps / np.linalg.norm(taps)).astype(np.float32)

    def correlator(self, white):
        """A function that gives white noise a random spectrum. With the chance `white`, it is None."""
        if self.chance(white):
            return None
        first = self.taps()
        axes = [first, [first, self.taps(), np.ones(1, np.float32)][self.pick({0: 6, 1: 3, 2: 1})]]
        axes = axes[:: self.rng.choice([1, -1])]
        return lambda image: cv2.sepFilter2D(image, -1, *axes, borderType=cv2.BORDER_REFLECT)

    def unit_noise(self, white):
        correlate = self.correlator(white)
        noise = self.white()
        if self.chance(0.06):
            noise = standard(self.rng.standard_t(self.rng.uniform(4, 10), noise.shape))
        if correlate is None:
            return noise
        noise = self.resampled(noise) if self.chance(0.2) else correlate(noise)
        return standard(noise + self.chance(0.3) * self.between(0.03, 0.5) * self.white())

    def resampled(self, image, most=3.0):
        zoom = self.pick({2: 1, self.between(1, 1.3): 2, self.between(1, most): 1})
        turn = cv2.getRotationMatrix2D((0, 0), self.chance(0.5) * self.rng.uniform(-15, 15), zoom)
        method = self.pick({cv2.INTER_NEAREST: 2, cv2.INTER_LINEAR: 2})
        return cv2.warpAffine(image, turn, image.shape, flags=method, borderMode=cv2.BORDER_REFLECT)

    def swath(self):
        """A level that changes across the scene."""
        across = standard(self.along())
        level = np.exp(self.between(0.05, 0.7) * (across if self.chance(0.7) else np.sign(across)))
        return level / np.quantile(level[::4, ::4], 0.35)

    def textured(self, share):
        scene, drawn = self.any()
        if self.chance(share):
            return scene + self.between(0.01, 0.12) * self.texture(scene), False
        return scene, drawn

    def rescaled(self, example):
        """In any units, with those of temperatures and decibels among them."""
        gain, offset = self.between(1e-3, 1e3), self.pick({0: 2, 1: 1}) * self.rng.normal(1) * self.between(100, 1e4)
        if self.chance(0.06):
            gain, offset = self.between(0.02, 0.3), self.rng.uniform(-500, 0)
        example.image = gain * (example.image.astype(float) + offset)
        example.noise, example.tolerance = gain * example.noise, gain * example.tolerance
        return example

    def gaussian(self):
        scene, drawn = self.textured(0.15)
        clean = 255 * scene * (self.between(0.1, 1) if self.chance(0.2) else 1)
        sigma = self.pick({0: 2, self.between(1.5, 60): 7, self.between(0.1, 400): 1})
        noise = sigma * self.unit_noise(white=0.6)
        image = clean + noise * (self.swath() if self.chance(0.08) else 1)
        if self.chance(0.15 + 0.4 * (not sigma)):
            image, noise = image.round(), noise + (sigma > 0) * (image.round() - image)
            image = image.clip(0, 255) if sigma < 60 and self.chance(0.7) else image
        elif self.chance(0.12) and sigma < 40:
            image = self.jpeg(image[None], 50)[0]
            noise = (sigma > 0) * (image - clean.clip(0, 255))
        if self.chance(0.04):
            image = image + (self.rng.random(image.shape) < self.between(1e-4, 3e-3)) * self.between(100, 3000)
        example = Example(image[None], noise[None], tolerance=0 if drawn else 0.7)
        return self.rescaled(example) if self.chance(0.5) else example

    def optical(self):
        """The ground from above, with less noise than texture, in 8 bits or in reflectance."""
        scene = self.picture(photos=0.1) ** self.pick({1: 1, 2.2: 1}) + self.between(0.02, 1)
        clean = scene / scene.mean() * self.pick({self.between(30, 130): 1, self.between(300, 5000): 1})
        noise = self.unit_noise(white=0.7) * clean.std() * self.between(0.003, 0.1)
        image = (clean + noise).round()
        return Example(image[None], (image - clean)[None], tolerance=0.7 * clean.std() / 40)

    def map(self):
        """Masks, dithers and classes, in which nothing is noise."""
        values = self.any()[0] + self.chance(0.7) * self.between(0.05, 10) * self.unit_noise(0.7)
        count = self.pick({1: 3, int(self.rng.integers(2, 10)): 3})
        shares = np.sort(self.rng.random(count)) if self.chance(0.6) else np.arange(1, count + 1) / (count + 1)
        classes = np.digitize(values, np.quantile(values[::3, ::3], shares))
        image = self.rng.permutation(classes.max() + 1)[classes] * self.pick({1.0: 2, 255.0: 1})
        return Example(image[None], np.zeros((1, *image.shape)))

    def jpeg(self, bands, least_quality):
        """Saved and opened again, on a grid that a crop may have shifted."""
        shift = self.rng.integers(8, size=2) * self.chance(0.4)
        picture = np.moveaxis(bands[::-1], 0, -1).round().clip(0, 255).astype(np.uint8)
        picture = np.pad(picture, [(shift[0], 0), (shift[1], 0), (0, 0)], "reflect")
        options = [
            cv2.IMWRITE_JPEG_QUALITY,
            self.pick({int(self.rng.integers(least_quality, 100)): 3, max(75, least_quality): 1}),
        ]
        options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, self.pick(SUBSAMPLING)]
        picture = np.atleast_3d(cv2.imdecode(cv2.imencode(".jpg", picture, options)[1], cv2.IMREAD_UNCHANGED))
        return np.moveaxis(picture[shift[0] :, shift[1] :], -1, 0)[::-1].astype(np.float32)

    def camera_noise(self, clean):
        """Demosaicked, smoothed and sharpened as a camera does, and thinned where the picture is flat."""
        mosaic = (32768 + 2000 * self.white()).astype(np.uint16)
        noise = (np.moveaxis(cv2.cvtColor(mosaic, cv2.COLOR_BayerRG2RGB_EA), -1, 0) - np.float32(32768)) / 2000
        noise = noise if self.chance(0.7) else self.white(3)
        luma, *colours = np.tensordot(YCC, noise * self.rng.uniform(1, (2, 1, 2))[:, None, None].astype("f"), 1)
        luma = standard(blur(luma, self.between(0.3, 1.2)))
        luma += self.chance(0.4) * self.rng.uniform(0, 1.5) * (luma - blur(luma, 1.2))
        luma += self.chance(0.5) * self.between(0.1, 0.6) * self.field(self.between(1.2, 2.9))
        if self.chance(0.5):
            slow = blur(luma, self.between(1, 2.5))
            fine = luma - slow
            luma = slow + fine * (1 - self.rng.uniform(0.3, 1) * np.exp(-np.square(fine / self.between(0.5, 3))))
        width, strength = self.between(0.9, 6), self.between(0.2, 1.2)
        colours = [standard(blur(colour, width)) * strength * self.between(0.75, 1.3) for colour in colours]
        brightness = blur(clean.mean(axis=0), 1.5).clip(0, 255) / 255
        level = (brightness + self.between(0.03, 0.3)) ** self.rng.uniform(-0.8, 0.4) * (1.1 - brightness**2) ** 0.3
        noise = np.stack([standard(luma), *colours]) * level / level.mean()
        if self.chance(0.6):
            busy = blur(abs(brightness - blur(brightness, 2)), 2)
            noise[0] *= 1 + self.rng.uniform(0, 1.2) * busy / (busy + self.between(0.003, 0.02))
        return np.tensordot(RGB, noise, 1)

    def photograph(self):
        grey = self.picture(photos=2) if self.chance(0.85) else self.any()[0]
        grey = blur(grey, self.between(0.5, 3)) if self.chance(0.4) else grey
        clean = (255 * self.colours(grey * (self.between(0.1, 1) if self.chance(0.3) else 1))).clip(0, 255)
        source = self.pick({"none": 2.5, "camera": 6.5, "white": 2.5})
        if source == "camera":
            image = clean + self.pick({self.between(1.3, 10): 2, self.between(1.5, 4): 1}) * self.camera_noise(clean)
        else:
            image = clean + (source == "white") * self.between(3, 45) * self.white(3)
        if self.chance({"none": 0.5, "camera": 0.75, "white": 0.55}[source]):
            quality, state = self.pick({70: 2, 90: 1}) if source == "camera" else 55, self.rng.bit_generator.state
            image = self.jpeg(image, quality)
            if source == "camera":
                # Many shots would average to the picture without the colour detail that every one of them loses.
                self.rng.bit_generator.state = state
                clean = (clean + self.jpeg(clean, quality)) / 2
        elif source != "white" or self.chance(0.4):
            image = image.round().clip(0, 255)
        noise = image - clean
        if source == "none":
            # What compression costs a clean picture is mostly lost detail. Only its share on flat ground is noise.
            noise *= np.quantile(blur(np.square(noise[1]), 4), 0.2) ** 0.5 / (noise[1].std() + 1e-9)
        return Example(image, noise, tolerance=0.7)

    def bands(self):
        """A few bands whose noise has levels of its own, and may be shared."""
        count, (scene, drawn) = self.rng.integers(2, 5), self.textured(0.2)
        white = self.pick({1: 2, 0: 1})
        noise = np.stack([self.unit_noise(white) for _ in range(count)])
        noise *= np.exp(self.chance(0.6) * self.rng.normal(0, 0.35, (count, 1, 1))).astype("f")
        noise += self.chance(0.35) * self.between(0.5, 5) * self.unit_noise(white)
        noise *= self.pick({0: 1, self.between(1, 40): 8}) / noise.std()
        return self.rescaled(Example(255 * self.colours(scene, count) + noise, noise, tolerance=0 if drawn else 0.7))

    def photons(self):
        scene = self.textured(0.15)[0] if self.chance(0.85) else self.spots()
        scene = blur(scene, self.between(0.6, 3)) if self.chance(0.3) else scene
        scene = np.maximum(scene, 0) ** self.pick({1: 2, 2.2: 1})
        if self.chance(0.3):
            # Stained structures in cells, on a dark background.
            stain = np.exp(self.between(0.1, 1) * self.field(self.between(1, 4)))
            scene = (scene + 0.2) * stain * blur(self.field(self.between(4, 50)) > self.rng.uniform(-1, 1.2), 2)
        scene = scene + self.between(0.002, 0.4)
        counts = scene / scene.mean() * self.pick({self.between(0.2, 1500): 2, self.between(0.3, 20): 1})
        photons = self.rng.poisson(counts)
        noise, gain, offset, read = (photons - counts).astype(np.float32), 1.0, 0.0, 0.0
        if self.chance(0.15):
            gain = self.between(0.001, 300)
        elif self.chance(0.75):
            gain = self.pick({self.between(0.3, 300): 4, float(2 ** self.rng.integers(1, 9)): 1})
            offset = self.chance(0.65) * self.between(0.05, 300) * gain * self.pick({1: 6, -0.1: 1})
            read = self.chance(0.7) * self.between(0.03, 4 if counts.mean() > 3 else 0.5)
            if self.chance(0.35):
                # A multiplier spreads each count's value, and its bandwidth may share it with neighbours.
                order = self.between(1, 8)
                noise = (self.rng.standard_gamma(order * photons) / order - counts).astype(np.float32)
                shares = self.rng.uniform(0, 0.3, 2) * (self.rng.random(2) < 0.4)
                noise = cv2.sepFilter2D(noise, -1, *(np.array([a, 1, a], "f") / (1 + 2 * a) for a in shares))
                read *= 0.3
            noise += read * self.white()
        image = offset + gain * (counts.astype(float) + noise)
        if not (read or offset) and np.array_equal(noise, (photons - counts).astype(np.float32)):
            image = gain * photons
        elif self.chance(0.75) and gain * noise.std() > 1:
            image = image.round().clip(0 if offset >= 0 else None, np.quantile(image, 1 - self.between(1e-5, 0.03)))
            if self.chance(0.3):  # Stretched to 8 bits.
                least, stretch = image.min(), 255 / (np.ptp(image) + 1e-9)
                image, gain, offset = (stretch * (image - least)).round(), stretch * gain, stretch * (offset - least)
        root = offset - gain * read**2
        dark, bright = np.quantile(counts[::2, ::2], [0.03, 0.985]) + read**2
        if bright < 1.3 * dark and (read or offset):
            return Example(image[None], gain * noise[None]) if dark > 10 else self.photons()
        stabilised = noise * np.sqrt(gain / (counts + read**2))
        shifted = abs(root) > 0.08 * gain * dark
        return Example(image[None], gain * noise[None], "poisson", None, stabilised[None], -root, shifted)

    def ground(self):
        """A radar's mean intensity: land with texture, water, and bright targets."""
        scene = self.pick({self.picture: 5, self.parcels: 4, self.plain: 1.5, self.terrain: 0.5, self.spots: 0.5})()
        logs = (2 * np.log(abs(scene) + self.between(0.02, 0.3)) if self.chance(0.5) else 4 * scene) * self.between(
            0.3, 1.6
        )
        if self.chance(0.65):
            texture = self.texture(scene) if self.chance(0.6) else self.field(self.between(1.2, 8))
            texture += self.chance(0.3) * 0.25 * np.square(texture.clip(0, 4))
            logs = logs + self.between(0.05, 0.8) * texture
        ground = np.exp(logs - logs.mean(), dtype=np.float32)
        if self.chance(0.5):
            town = self.chance(0.5) * self.between(0.005, 0.2) * (self.field(20) > self.rng.uniform(-0.5, 2))
            targets = self.rng.random(ground.shape, "f") < self.between(5e-5, 2e-3) + town
            ground[targets] += self.between(2, 30) * self.rng.random(targets.sum()).clip(1e-3) ** -0.9
        if self.chance(0.4):
            water = self.field(self.between(10, 60)) > self.rng.uniform(-2.5, 1.7)
            ground[water] = (self.between(0.005, 0.3) * np.exp(self.between(0.01, 0.4) * self.field(15)))[water]
        return ground

    def speckle(self, looks, correlate):
        if correlate is None:
            return self.rng.standard_gamma(looks, (self.side,) * 2, np.float32) / np.float32(looks)
        if looks > 8:  # Wilson and Hilferty's cube of a Gaussian.
            return (1 - 1 / (9 * looks) + correlate(self.white()) / (3 * looks**0.5)).clip(0.05) ** 3
        count = int(2 * looks + 0.5)
        weights = self.rng.uniform(0.4, 1, count // 2 + 1).repeat(2)[:count] ** (self.chance(0.3) * (count > 2))
        return sum(np.float32(w) * correlate(self.white()) ** 2 for w in weights / weights.sum())

    def radar(self):
        looks = self.pick({1: 3, 2: 1, 3: 1, 4: 2, 5: 2, self.between(1.2, 9): 1.5, self.between(8, 80): 1.2})
        ground, correlate = self.ground(), self.correlator(white=0.3)
        speckle = self.speckle(looks, correlate)
        if correlate or self.chance(0.3):
            ground = blur(ground, self.between(0.4, 1.1))
        if self.chance(0.25):
            # Geocoding interpolates intensity, amplitude or decibels.
            power = self.pick({1: 1, 0.5: 0.3, 0.02: 1})
            speckle = self.resampled(speckle**power, 8 if self.chance(0.2) else 1.5) ** (1 / power)
        speckle = np.maximum(speckle / speckle.mean(), 1e-7)
        stabilised = np.log(speckle)
        if self.chance(0.05):
            speckle = speckle ** self.swath().clip(0.3, 2)
        dark = float(np.quantile(blur(ground, 4)[::4, ::4], 0.03))
        floor = dark * self.between(0.1, 8) if self.chance(0.4) and 1 < looks < 15 else 0.0
        intensity = (ground + floor) * speckle - floor
        if floor and self.chance(0.5):
            # Thermal noise has a wider band than the echo.
            thermal = floor / (ground + floor)
            other = self.speckle(looks, self.correlator(white=0.4))
            mix = np.sqrt(1 - thermal**2) * np.log(speckle) + thermal * (np.log(other + 1e-7) - stabilised.mean())
            intensity = (ground + floor) * np.exp(mix) / np.exp(mix).mean() - floor
        units = self.pick({"intensity": 1.3, "amplitude": 1 if looks < 20 else 0.15, "db": 1})
        if units != "intensity" or self.chance(0.5):
            least = floor * self.between(1e-4, 0.1) if units == "db" or self.chance(0.5) else 0
            intensity = np.where(intensity > least, intensity, np.nan if self.chance(0.15) else least)
        scale = self.between(0.003, 0.3) if self.chance(0.7 if units == "db" else 0.4) else self.between(1e-7, 1e7)
        storage = self.pick({"float": 1, "integer": {"intensity": 0.12, "amplitude": 1, "db": 0.2}[units]})
        if storage == "integer" and units != "db":
            typical = self.pick({self.between(3, 120): 1.5, self.between(50, 3000): 1})
            scale = typical**2 if units == "amplitude" else self.between(20, 5000)
        convert = {"intensity": np.asarray, "amplitude": np.sqrt, "db": lambda i: 10 * np.log10(i + 1e-30)}[units]
        image, clean = (convert(scale * values.astype(float)) for values in (intensity, ground))
        if storage == "integer" and units == "db":
            return self.stretched(image, clean)
        noise = image - clean
        if storage == "integer":
            image = image.round()
            if np.nanmedian(image) < 130 and self.chance(0.8):
                # A picture of 8 bits, perhaps with its black level raised, and perhaps a JPEG.
                image = (image - np.round(self.chance(0.4) * self.rng.uniform(0, 0.3) * np.nanmedian(image))).clip(
                    0, 255
                )
                image = self.jpeg(np.nan_to_num(image)[None], 70)[0] if self.chance(0.4) else image
        return Example(image[None], noise[None], "speckle", units, stabilised[None], scale * floor, floor > 0.12 * dark)

    def stretched(self, decibels, clean):
        """Decibels as a picture of 8 bits. With their scale lost, the noise merely adds."""
        least, most = np.nanquantile(decibels, [cut := self.between(1e-4, 0.03), 1 - cut])
        gain = 255 / (most - least + 1e-9)
        image = (gain * (decibels - least)).round().clip(0, 255)
        noise = gain * np.nan_to_num(decibels - clean).clip(-15, 15)
        return Example(image[None], noise[None] - noise.mean())
