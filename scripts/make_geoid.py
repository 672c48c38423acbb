"""Thin the EGM96 geoid to the half-degree table that fieldwise ships.

The source is the public-domain grid of the US National Geospatial-Intelligence Agency, as PROJ distributes it:

    python scripts/make_geoid.py path/to/egm96_15.gtx
"""

import sys
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[1] / "src/fieldwise/io/readers/geocoding/egm96.npz"

if __name__ == "__main__":
    # After a header of 40 bytes come rows from 90 degrees south, each from 180 degrees west, every quarter degree.
    metres = np.fromfile(sys.argv[1], ">f4", offset=40).reshape(721, 1440)[::2, ::2]
    decimetres = np.rint(10 * np.hstack([metres, metres[:, :1]]))
    # Steps along each row compress better than the heights do.
    np.savez_compressed(TARGET, steps=np.diff(decimetres, prepend=0).astype(np.int16))
