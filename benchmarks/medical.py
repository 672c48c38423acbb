"""Endoscopy frames beside OpenCV and, on labelled images of your own, the learner.

TRAIN and TEST are folders of .jpg images, each with a .png: 1 mucosa and 2 polyp, or a label for each nucleus.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from measuring import cpu_seconds
from objects import f1
from PIL import Image
from results import record
from scipy import ndimage
from skimage import data

import fieldwise as fw
from fieldwise import endoscopy, histology


def opencv(pixels: np.ndarray) -> np.ndarray:
    lab = cv2.cvtColor(cv2.bilateralFilter(pixels, 7, 30, 2), cv2.COLOR_RGB2Lab)
    lab[..., 0] = cv2.createCLAHE(3, (8, 8)).apply(lab[..., 0])
    return cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)


def frames() -> Iterator[tuple]:
    cv2.setNumThreads(1)
    light = cv2.resize(data.immunohistochemistry(), (1280, 720)) / 2
    pixels = np.random.default_rng(0).normal(light, np.sqrt(0.2 * light)).clip(0, 255).astype(np.uint8)
    frame, peer = np.moveaxis(pixels, 2, 0).copy(), cpu_seconds(partial(opencv, pixels))
    for job in (endoscopy.enhance, endoscopy.chromoendoscopy, endoscopy.find_bleeding):
        seconds = cpu_seconds(partial(job, frame))
        yield (f"`{job.__name__}`", f"{1 / seconds:.0f}", f"{peer / seconds:.1f}")


def labelled(folder: Path) -> tuple[list[Path], list[np.ndarray]]:
    images = sorted(folder.glob("*.jpg"))
    return images, [np.array(Image.open(path.with_suffix(".png")), np.int32) for path in images]


def dice(found: list[np.ndarray], truths: list[np.ndarray]) -> str:
    return f"{np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in zip(found, truths, strict=True)]):.3f}"


def polyps(train: Path, test: Path, unlabelled: Path) -> Iterator[tuple]:
    (images, labels), (tests, truths), more = labelled(train), labelled(test), sorted(unlabelled.glob("*.jpg"))
    networks = {"DINOv2 and a head": (teacher := fw.train_network(images, labels))}
    networks["Its student"] = fw.train_network(images + more, labels + [None] * len(more), teacher=teacher)
    networks["The student's network, untaught"] = fw.train_network(
        images, labels, encoder=networks["Its student"].encoder
    )
    frame = np.moveaxis(np.array(Image.open(tests[0])), 2, 0)
    for name, network in networks.items():
        score = dice([fw.classify(path, network).labels == 2 for path in tests], [truth == 2 for truth in truths])
        yield (name, score, f"{1000 * cpu_seconds(partial(fw.classify, frame, network)):.0f}")


def nuclei(train: Path, test: Path) -> Iterator[tuple]:
    (images, outlines), (tests, truths) = labelled(train), labelled(test)
    rims = [(each > 0) & (ndimage.morphological_gradient(each, 5) > 0) for each in outlines]
    trained = fw.train_network(images, [1 + (each > 0) + rim for each, rim in zip(outlines, rims, strict=True)])
    for name, network in (("Untrained", None), ("From outlines", trained)):
        found = [histology.find_nuclei(path, network).labels for path in tests]
        counts = [each.max() + len(np.unique(truth)) - 1 for each, truth in zip(found, truths, strict=True)]
        score = dice([each > 0 for each in found], [truth > 0 for truth in truths])
        yield (name, score, f"{np.average(list(map(f1, found, truths)), weights=counts):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polyps", type=Path, nargs=3, metavar=("TRAIN", "TEST", "UNLABELLED"))
    parser.add_argument("--nuclei", type=Path, nargs=2, metavar=("TRAIN", "TEST"))
    given = parser.parse_args()
    record("endoscopy-speed", ("1280 x 720", "Frames a second", "Times as fast as OpenCV"), frames())
    # The manual's tables of these two name their data, so figures from other data are only printed.
    if given.polyps:
        record("polyps", ("Polyps", "Dice", "CPU milliseconds a frame"), polyps(*given.polyps), keep=False)
    if given.nuclei:
        record("nuclei", ("Nuclei", "Dice", "F1"), nuclei(*given.nuclei), keep=False)
