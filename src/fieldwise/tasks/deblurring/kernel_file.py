"""Blur kernels in files: a raster, a NumPy array, or a table of numbers."""

import csv
from pathlib import Path

import numpy as np

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers.opening import open_scene

TABLES = (".csv", ".tsv", ".txt", ".dat")
# A camera's whole frame. Anything larger is a scene, given by mistake.
MAX_PIXELS = 4096**2
MAX_BYTES = 16 * MAX_PIXELS


def read_kernel(name: str) -> tuple[Array, tuple[str, ...]]:
    """The weights, and the files that they come from."""
    path = Path(name)
    if path.suffix.lower() not in (".npy", *TABLES):
        return _raster(name)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(name)
        if path.suffix.lower() == ".npy":
            return np.load(path, allow_pickle=False), (name,)
        return _table(path.read_text(encoding="utf-8-sig").splitlines(), name), (name,)
    except FileNotFoundError:
        raise InputNotFoundError.at(name) from None
    except InputError:
        raise
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise ReadError(f"Cannot read the kernel {name} ({error}): save it as a TIFF, or as UTF-8 text.") from None


def _raster(name: str) -> tuple[Array, tuple[str, ...]]:
    # A kernel is mostly zeros, which some programs tag as missing.
    with open_scene(name) as scene:
        if np.prod(scene.shape) > MAX_PIXELS:
            raise _too_large(name)
        bands = np.nan_to_num(scene.read(Window.covering(scene.shape)), posinf=np.inf, neginf=-np.inf)
        if np.any(bands != bands[0]):
            raise InputError(f"The kernel {name} has {len(bands)} different bands: give one, which serves for all.")
        return bands[0], scene.header.files


def _table(lines: list[str], name: str) -> Array:
    numbered = [(n, line) for n, line in enumerate(lines, 1) if line.strip(' \t,;"') and line.split()[0] != "#"]
    separator = next((mark for mark in ";\t," if any(mark in line.strip() for _, line in numbered)), " ")
    rows: list[list[float]] = []
    for number, line in numbered:
        cells = next(csv.reader([line.strip().rstrip(",;")], delimiter=separator, skipinitialspace=True))
        try:
            # A comma that does not part the cells is a decimal one.
            rows.append([float(cell.replace(",", ".")) for cell in cells])
        except ValueError:
            raise InputError(
                f"Line {number} of the kernel {name} is not a row of numbers ({line.strip()[:40]!r}): "
                "leave out headings, and fill every cell."
            ) from None
        if len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"Line {number} of the kernel {name} has {len(rows[-1])} numbers, not {len(rows[0])}: fill every cell."
            )
    if not rows:
        raise InputError(f"The kernel {name} is empty: give a table of its weights.")
    # Data frames are saved with their columns' numbers on top.
    if len(rows) > 1 < len(rows[0]) and rows[0] == list(range(len(rows[0]))):
        raise InputError(f"The first row of the kernel {name} numbers its columns: leave out headings.")
    return np.array(rows)


def _too_large(name: str) -> InputError:
    return InputError(f"{name} is too large to be a kernel: crop it to the blur of one point.")
