"""A polarimetric matrix as PolSARpro or SNAP saves it: a folder with a file for each element."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldwise.core import hermitian
from fieldwise.core.errors import InputError, ReadError
from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers import damage, products
from fieldwise.io.readers.joining import Joined
from fieldwise.io.readers.raster_file import RasterFile
from fieldwise.io.readers.scene import FileScene, Request, Scene
from fieldwise.noise.description import Noise


def open_matrix(path: str, request: Request, stack: ExitStack) -> Scene:
    first = Path(str(products.matrix(path)))
    letter, folder = first.name[0], first.parent
    size = max(n for n in (1, 2, 3, 4) if (folder / f"{letter}{n}{n}{first.suffix}").exists())
    if size == 4:
        raise InputError(f"{path} holds a 4 x 4 matrix: convert it to C3 or T3.")
    names = hermitian.names(letter, max(size, 2 + any(folder.glob(f"{letter}[12]3_*"))))
    files = [folder / f"{name}{first.suffix}" for name in names]
    for file in files:
        if not file.is_file():
            raise ReadError(f"{folder} lacks {file.name}: copy or export the whole matrix again.")
    # Older PolSARpro writes no ENVI headers.
    described = first.suffix != ".bin" or all(
        file.with_suffix(".hdr").exists() or file.with_suffix(".bin.hdr").exists() for file in files
    )
    parts: list[Scene] = [RasterFile(str(file), request, stack) if described else Binary(file) for file in files]
    scene = Joined.on_one_grid(parts, list(map(str, files)))
    own = (path,) * Path(path).is_file()
    scene.header = replace(scene.header, band_names=names, band_units=(), files=scene.header.files + own)
    return scene


class Binary(FileScene):
    """Single-precision rows, whose size is in the config.txt beside them."""

    def __init__(self, file: Path) -> None:
        self._file, config = file, file.with_name("config.txt")
        with damage.reporting_damage(str(config), "PolSARpro configuration"):
            sizes = dict(re.findall(r"(Nrow|Ncol)\s+(\d+)", config.read_text()))
            self.shape = (1, int(sizes["Nrow"]), int(sizes["Ncol"]))
        if file.stat().st_size != 4 * self.shape[1] * self.shape[2]:
            raise ReadError(f"{file} does not have the size that config.txt declares: copy or export it again.")
        self.dtype, self.declared = np.dtype(np.float32), Noise()
        self.header = Header(band_names=(file.stem,), files=(str(file), str(config)))

    def read(self, window: Window) -> Array:
        return np.array(np.memmap(self._file, "<f4", "r", shape=self.shape)[window.index], np.float32)
