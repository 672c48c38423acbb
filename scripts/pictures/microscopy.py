"""Pictures of micrographs and of medical images: simulated, or bundled with scikit-image."""

from pathlib import Path

import numpy as np
from helpers import mat
from manual_inputs import micrographs
from matplotlib import pyplot
from panels import INCHES, image, picture, row, screenshot
from photographs import bands
from PIL import Image
from scipy import ndimage
from skimage import data
from tutorial_inputs import relief

import fieldwise as fw
from fieldwise import endoscopy as endoscope
from fieldwise import histology as slides


@picture
def fibres(rng):
    micrograph = mat(rng, 400, 10, rng.normal(60, 25, 34))[0]
    found = fw.measure_fibres(micrograph, pixel_size=0.1)
    figure, (left, middle, right) = pyplot.subplots(1, 3, figsize=(INCHES, 3.9), layout="constrained")
    image(micrograph)(left)
    left.set(title="Fibres of 1 µm", xticks=[], yticks=[])
    middle.stairs(*found.diameters[::-1], fill=True)
    middle.set(
        title=f"{found.diameter:.2f} ± {found.diameter_error:.2f} µm", xlabel="Diameter, µm", xlim=(0, 2), yticks=[]
    )
    right.stairs(*found.directions[::-1], fill=True)
    right.set(
        title=f"Alignment {found.alignment:.2f} at {found.direction:.0f}°", xlabel="Direction, degrees", yticks=[]
    )
    return figure


@picture
def tissue(rng):
    micrographs(Path(), rng, side=320)
    fw.analyze_tissue("micrographs", "out", training="areas", pixel_size=0.05)
    return screenshot(Path("out/report.html"), 1240).crop((0, 0, 1100, 1075))


@picture
def elastic(_):
    section = bands(data.immunohistochemistry())
    colours = fw.ElasticMap.fit(section).colour(section).image
    return row({"Colonic glands": image(section), "Their elastic map": image(np.asarray(colours))})


@picture
def train(rng):
    """Three textures of one mean and variance."""
    textures = [(each - each.mean()) / each.std() for each in (data.brick(), data.grass(), data.gravel())]

    def collage(part):
        truth = np.argmax([relief(rng, (256, 256), 36) for _ in textures], axis=0)
        return np.uint8((128 + 40 * np.choose(truth, [each[part] for each in textures])).clip(0, 255)), truth + 1

    (taught, truth), (unseen, _) = collage(np.s_[:256, :256]), collage(np.s_[256:, 256:])
    scribbles = truth * (np.add(*np.indices(truth.shape)) % 48 < 4) * (ndimage.morphological_gradient(truth, 7) == 0)
    labels = fw.classify(unseen, fw.train_network(taught, scribbles)).labels

    def under(photograph, classes, alpha):
        return lambda axes: (axes.imshow(photograph, "gray"), axes.imshow(classes, "brg", vmin=1, vmax=3, alpha=alpha))

    return row(
        {
            "Scribbles on one image": under(taught, np.ma.masked_equal(scribbles, 0), 0.8),
            "Another image": image(unseen),
            "Its classes, after a minute": under(unseen, labels, 0.35),
        }
    )


def section(rng, side=360):
    """Nuclei of many sizes and depths in streaky eosin, some touching, with a lumen of bare glass."""
    places = np.indices((side, side))
    lumen, nuclei = relief(rng, (side, side), 40) > 1.2, np.zeros((side, side))
    for centre in rng.integers(0, side, (130, 2)):
        offset = np.tensordot([1, 1j], places - centre[:, None, None], 1) * np.exp(1j * rng.uniform(0, np.pi))
        inside = np.hypot(offset.real / rng.uniform(11, 16), offset.imag / rng.uniform(8, 11)) < 1
        if not lumen[*centre] and np.mean(nuclei[inside] > 0) < 0.03:
            nuclei[inside] = rng.uniform(0.9, 1.6)
    streaks = np.exp(0.3 * relief(rng, lumen.shape, (1.5, 6)))
    amounts = [nuclei * np.exp(0.2 * relief(rng, lumen.shape, 1.3)) + 0.1 * ~lumen, 0.5 * streaks * ~lumen]
    density = np.tensordot([[0.62, 0.2], [0.73, 0.9], [0.29, 0.38]], ndimage.gaussian_filter(amounts, (0, 1, 1)), 1)
    return rng.normal(245 * np.exp(-density), 2).clip(0, 255).astype(np.uint8)


@picture
def histology(rng):
    slide = section(rng)
    stains = slides.separate_stains(slide)
    return row(
        {
            "Haematoxylin and eosin": image(slide),
            "Normalised": image(stains.normalised),
            "Haematoxylin": image(stains.amounts[0], colours="gray_r"),
            "Nuclei": image(slide, outlines=slides.find_nuclei(slide).polygons),
        }
    )


@picture
def endoscopy(rng):
    """A retina, for its vessels, in the colour of mucosa. In its own red, all of it would pass for blood."""
    retina = bands(Image.fromarray(data.retina()).reduce(2))[:, 170:530, 190:550].astype(float)
    retina *= np.array([190, 110, 85])[:, None, None] / retina.mean(axis=(1, 2), keepdims=True)
    radius = np.hypot(*np.indices(retina.shape[1:]) - 180.0)
    light = retina * 0.7 / (1 + (radius / 190) ** 2)
    frame = rng.normal(light, np.sqrt(0.25 * light)).clip(0, 255).astype(np.uint8)
    pool = np.roll(radius, (70, 60), (0, 1)) < 38 + 25 * relief(rng, radius.shape, 14)
    blood = ndimage.gaussian_filter(1.0 * pool, 3)
    bleeding = np.uint8(frame * np.array([0.85, 0.35, 0.4])[:, None, None] ** blood)
    finding = endoscope.find_bleeding(bleeding)
    return row(
        {
            "A dim frame": image(frame),
            "enhance": image(endoscope.enhance(frame)),
            "chromoendoscopy": image(endoscope.chromoendoscopy(frame)),
            "bleeding, drawn in": lambda axes: (
                image(bleeding)(axes),
                axes.contour(finding.mask, [0.5], colors="cyan"),
            ),
        }
    )
