"""Sentinel-1 backscatter with radiometric terrain correction (RTC), from OPERA or from ASF's HyP3."""

from contextlib import ExitStack
from dataclasses import replace

from fieldwise.core.errors import ReadError
from fieldwise.io.readers import declarations, products
from fieldwise.io.readers.joining import Joined
from fieldwise.io.readers.raster_file import RasterFile
from fieldwise.io.readers.scene import Request, Scene

# By the letter in a HyP3 product's name. OPERA's are all gamma0 power.
SCALES = {"p": "power", "a": "amplitude", "d": "dB"}


def open_backscatter(path: str, request: Request, stack: ExitStack) -> Scene:
    """One polarisation, in the units that its name declares."""
    match, scene = products.rtc_backscatter(path), RasterFile(path, request, stack)
    assert match
    if scene.shape[0] == 1 and not scene.header.band_units[0]:
        units = f"{'sigma0' if match['radiometry'] == 's' else 'gamma0'} {SCALES[match['scale'] or 'p']}"
        scene.header = replace(scene.header, band_names=(match["polarisation"],), band_units=(units,))
        scene.declared = declarations.declared_noise(scene.header, "")
    return scene


def open_product(path: str, request: Request, stack: ExitStack) -> Scene:
    """`variable` names polarisations. VV or HH comes before the cross-polarisation."""
    package = products.rtc(path)
    assert package
    files = {match["polarisation"]: name for name in package.names() if (match := products.rtc_backscatter(name))}
    if not files:
        raise ReadError(f"{path} lacks its backscatter: download or unpack the whole product again.")
    held = sorted(files, key=lambda name: len(set(name)))
    if not set(wanted := [word.upper() for word in request.variables] or held) <= set(held):
        raise request.unknown_variable(path, held)
    plain = replace(request, variable=None)
    return Joined.on_one_grid([open_backscatter(package.address(files[name]), plain, stack) for name in wanted], wanted)
