"""Pictures of the photographs that scikit-image bundles, which docs/gallery.md credits, and of painted hands."""

from pathlib import Path

import numpy as np
import signers
import videos
from manual_examples import examples
from matplotlib import pyplot
from panels import backscatter, image, picture, row
from PIL import Image
from radar import sea_with_ships
from scipy import ndimage
from skimage import data

import fieldwise as fw
from fieldwise import signs as signing
from fieldwise import watermark as marks


def bands(photograph):
    return np.moveaxis(np.asarray(photograph), -1, 0)


@picture
def denoise_photograph(rng):
    clean = bands(data.astronaut())[:, :300, 70:370]
    noisy = rng.normal(clean, 30)
    return row({"Noise of 30 levels": image(noisy), "Denoised": image(fw.denoise(noisy).image), "Truth": image(clean)})


@picture
def deblur(rng):
    kernel, turns = np.zeros((19, 19)), np.linspace(-1, 1, 400)
    np.add.at(kernel, (np.round(9 + 6 * np.sin(2.5 * turns)).astype(int), np.round(9 + 8 * turns).astype(int)), 1)
    shaken = rng.normal(ndimage.convolve(data.camera() * 1.0, kernel / kernel.sum()), 2)[40:360, 110:430]
    sharp = fw.deblur(shaken, kernel).image
    return row({"Shaken": image(shaken, (0, 255)), "The kernel": image(kernel), "Deblurred": image(sharp, (0, 255))})


@picture
def objects(rng):
    sea, coins, stars = sea_with_ships(rng), data.coins(), bands(data.hubble_deep_field())[:, 300:620, 300:620]
    return row(
        {
            "Ships on an uneven sea": backscatter(sea, outlines=fw.find_objects(sea).polygons),
            "Coins under uneven light": image(coins, outlines=fw.find_objects(coins).polygons),
            "Galaxies": image(stars, outlines=fw.find_objects(stars).polygons),
        }
    )


@picture
def ridges(_):
    retina = bands(Image.fromarray(data.retina()).reduce(2))[:, 130:570, 60:500]
    found = fw.find_ridges(retina[1], "dark")
    widths = ndimage.maximum_filter(np.nan_to_num(found.width), 2)
    return row(
        {
            "A retina": image(retina),
            "Strength, in the green": image(found.strength, (0, 15), "magma"),
            "Vessels": image(np.ma.masked_equal(widths, 0), (1, 8), "viridis", unit="width in pixels"),
        }
    )


@picture
def lighting(rng):
    rows, cols = np.indices((400, 448))
    lamp = 1 / (1 + ((rows - 60) ** 2 + (cols - 380) ** 2) / 330**2) ** 1.5
    dim = rng.poisson(bands(data.immunohistochemistry())[:, :400, :448] * lamp).astype(float)
    result = fw.correct_lighting(dim)
    even = result.image * 245 / np.percentile(result.image, 99)
    light = result.illumination.reshape(-1, *lamp.shape)[0]
    return row({"Under a lamp to one side": image(dim), "The light": image(light), "Evened out": image(even)})


@picture
def watermark(_):
    Image.fromarray(data.coffee()).save("photo.png")
    marks.embed("photo.png", "marked.png", b"Copy 017", key="a long secret")
    marked = Image.open("marked.png")
    marked.rotate(12, Image.Resampling.BICUBIC).crop((70, 50, 540, 360)).save("copy.jpg", quality=60)
    found = marks.read("copy.jpg", key="a long secret")
    return row(
        {
            "Marked": image(bands(marked)),
            "The mark, 15 times as strong": image(128 + 15 * (bands(marked) - 1.0 * bands(data.coffee()))),
            f'Turned, cropped, JPEG: "{found.text}"': image(bands(Image.open("copy.jpg"))),
        }
    )


@picture
def signs(_):
    """MediaPipe misses some of these flat hands when they are painted larger."""
    shapes = {"zero": signers.FIST, "one": signers.POINT, "two": signers.VICTORY, "five": signers.OPEN}
    frames = []
    for (gloss, curls), lean in zip(shapes.items(), (0.15, -0.2, 0.2, -0.1), strict=True):
        Path("lessons", gloss).mkdir(parents=True)
        Image.fromarray(signers.painted(curls, (150, 170), 50)[0]).save(f"lessons/{gloss}/teacher.jpg")
        frames += [signers.painted(curls, (180, 260), 70, (360, 360), lean)[0]] * 20
        frames += [np.full_like(frames[-1], frames[-1][0, 0])] * 15
    signing.train("lessons").transcribe(videos.film(Path("pupil.mp4"), frames), draw="drawn.mp4")
    drawn = videos.decoded("drawn.mp4")
    return row({f"At {index / 25:.1f} s": image(bands(drawn[index])) for index in range(10, len(drawn), 35)})


@picture
def inverse(_):
    """The manual's own example of a sensor's input."""
    names = {}
    next(each for each in examples("docs/inverse.md") if "pressure" in each.code).run(names)
    times, found = names["times"], names["found"]
    figure, axes = pyplot.subplots(figsize=(11, 3.3), layout="constrained")
    axes.plot(times, names["record"], "0.6", label="The gauge's record")
    axes.fill_between(times, *(found.parameters + side * found.std for side in (-2, 2)), alpha=0.3)
    axes.plot(times, found.parameters, label="Its input, as solved, with two standard deviations")
    axes.plot(times, names["pressure"], "k:", label="The true input")
    axes.set(xlabel="Seconds")
    axes.legend()
    return figure
