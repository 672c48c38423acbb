"""Draws docs/pictures/, with every task at its defaults. Usage: draw.py [NAME...]

It needs the `dev` extra, Chromium for the reports, and one download of an encoder for `train`.
"""

import io
import sys
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image
from rasterio.errors import NotGeoreferencedWarning

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests"))

import microscopy  # noqa: E402, F401 (these three fill PICTURES)
import photographs  # noqa: E402, F401
import radar  # noqa: E402, F401
from manual_examples import examples  # noqa: E402
from panels import PICTURES  # noqa: E402
from tutorial_inputs import TUTORIALS  # noqa: E402

WIDTH, QUALITY, MAX_BYTES = 1000, 85, 110_000


def tutorial(name: str, _: np.random.Generator) -> list[Figure]:
    """The figures that the page's own examples draw."""
    TUTORIALS[name](Path())
    for example in examples(f"docs/tutorials/{name}.md"):
        example.run({})
    return [pyplot.figure(number) for number in pyplot.get_fignums()]


def save(picture: Figure | Image.Image, name: str) -> None:
    if isinstance(picture, Figure):
        picture.savefig(drawn := io.BytesIO(), dpi=2 * WIDTH / picture.get_figwidth(), bbox_inches="tight")
        picture = Image.open(drawn)
    picture.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    path = ROOT / "docs/pictures" / f"{name}.jpg"
    for quality in range(QUALITY, 0, -5):
        picture.convert("RGB").save(path, quality=quality, optimize=True, subsampling=0)
        if path.stat().st_size <= MAX_BYTES:
            return


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    warnings.simplefilter("ignore", NotGeoreferencedWarning)
    jobs = PICTURES | {f"tutorial-{name}": partial(tutorial, name) for name in TUTORIALS}
    for job in sys.argv[1:] or jobs:
        with TemporaryDirectory() as folder, chdir(folder):
            made = jobs[job](np.random.default_rng(3))
            for suffix, each in enumerate(made, 1) if isinstance(made, list) else [(None, made)]:
                save(each, f"{job}-{suffix}" if suffix else job)
        pyplot.close("all")
