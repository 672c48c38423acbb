"""Draws docs/tasks.jpg: three tasks on simulated radar, each run with its defaults."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.colors import ListedColormap
from scipy import ndimage

import fieldwise as fw
from fieldwise.models import scenes
from fieldwise.noise import speckle

SHAPE = (320, 320)
rng = np.random.default_rng(3)


def observed(truth, looks=4):
    return truth * speckle.simulate(SHAPE, looks, 0.4, rng=rng)


def relief(width):
    heights = ndimage.gaussian_filter(rng.normal(size=SHAPE), width)
    return heights / heights.std()


def radar(intensity):
    return {"X": 10 * np.log10(intensity), "cmap": "gray", "vmin": -26, "vmax": -3}


def flood():
    land = scenes.farmland(SHAPE, rng=rng)
    after = observed(np.where(relief(22) > 0.7, 0.005, land))
    darker = fw.detect_change(observed(land), after).direction < 0
    return radar(after), {"X": darker, "cmap": ListedColormap(["#eeeae0", "#286ec8"])}


def land_cover():
    truth = 1 + np.argmax([relief(16) for _ in range(4)], axis=0)
    image = observed(10 ** (np.array([-20, -9, -12, -6])[truth - 1] / 10))
    training = truth * np.kron(rng.random((40, 40)) < 0.04, np.ones((8, 8), int))
    colours = ListedColormap(["#286ec8", "#196e32", "#ebc850", "#cd3732"])
    return radar(image), {"X": fw.classify(image, training).labels, "cmap": colours}


def series():
    land = scenes.farmland(SHAPE, rng=rng)
    dates = np.stack([observed(land * 10 ** (relief(30) / 20), looks=1) for _ in range(6)])
    dates[2, 110:200, 60:260] = np.nan
    return radar(dates[2]), radar(fw.denoise_series(dates, fill=True).image[2])


TASKS = {
    ("After a flood", "change"): flood,
    ("Four kinds of ground", "classify"): land_cover,
    ("One of six dates, with a gap", "series --fill"): series,
}
figure, panels = pyplot.subplots(2, len(TASKS), figsize=(9, 6.5), layout="constrained")
for column, (titles, task) in zip(panels.T, TASKS.items(), strict=True):
    for axes, title, picture in zip(column, titles, task(), strict=True):
        axes.imshow(**picture, interpolation="nearest")
        axes.set_title(title)
        axes.set_axis_off()
figure.savefig(Path(__file__).parent.parent / "docs/tasks.jpg", dpi=110)
