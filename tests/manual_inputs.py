"""Small simulated inputs, under the names that the manual's examples use."""

import re
import shutil
from pathlib import Path

import numpy as np
import shapely
import signers
import tifffile
import tutorial_inputs
from helpers import GRID, mat, picture, radar, training_squares, write
from PIL import Image
from rasterio.windows import Window, bounds
from scipy import ndimage
from tissue_drawings import mucosa, stained, with_polyp
from tutorial_inputs import relief, write_polygons

import fieldwise as fw
from fieldwise.models import phase

SIDE = 96
SHAPE = (SIDE, SIDE)
MAKERS = {}


def makes(*names):
    """Lists a function of `(path, rng)` as the maker of these files or folders."""

    def listed(maker):
        MAKERS.update(dict.fromkeys(names, maker))
        return maker

    return listed


def provide(code, store):
    """Copies every input that an example names into the current folder. Each is made once, in `store`."""
    for name in sorted(MAKERS.keys() & set(re.findall(r"[\w.*-]+", code))):
        if not (folder := store / name.replace("*", "")).exists():
            (unfinished := store / "unfinished").mkdir(exist_ok=True)
            MAKERS[name](unfinished / name, np.random.default_rng(sum(name.encode())))
            unfinished.rename(folder)
        shutil.copytree(folder, Path(), dirs_exist_ok=True)


def save_picture(path, bands):
    Image.fromarray(np.moveaxis(np.uint8(bands), 0, -1)).save(path)


@makes("scene.tif")
def farmland(path, rng):
    write(path, radar(rng, 128)[1])


@makes("sigma0.tif", "vv.tif", "vh.tif", "before.tif", "after.tif", "optical.tif", "radar.tif", "june.tif", "july.tif")
def halves(path, rng):
    """Dark on the left, bright on the right, and on a later date with a flood."""
    truth = np.where(np.arange(SIDE) < SIDE // 2, 0.04, 0.15) * np.ones(SHAPE) / (4 if path.stem == "vh" else 1)
    truth[50:80, 30:70] /= 20 if path.stem in ("after", "vv", "vh") else 1
    write(path, np.float32(truth * rng.gamma(4, 1 / 4, SHAPE)))


@makes("last-year.tif")
def earlier_map(path, _):
    write(path, np.tile(np.uint8(1 + (np.arange(SIDE) >= SIDE // 2)), (SIDE, 1)))


@makes("areas.gpkg", "check.gpkg", "parcels.gpkg", "land.gpkg")
def polygons(path, _):
    top = 30 if path.stem == "check" else 4
    boxes = [shapely.box(*bounds(Window(left, top, 14, 14), GRID["transform"])) for left in (4, 26, 56, 78)]
    write_polygons(path, boxes, GRID["crs"], **{"class": np.repeat(["grass", "forest"], 2).astype(object)})


@makes("dates", "scenes")
def dated_folder(path, rng):
    path.mkdir()
    dated_files(path / "S1*.tif", rng)


@makes("S1*.tif")
def dated_files(path, rng):
    truth = radar(rng, 64)[0]
    for day in ("02", "14", "26"):
        write(path.with_name(f"S1A_202403{day}.tif"), np.float32(truth * rng.gamma(4, 1 / 4, truth.shape)))


@makes("ndvi.tif")
def cloudy_series(path, rng):
    ndvi = rng.normal(0.5 + 0.1 * relief(rng, (48, 48), 4) * np.linspace(1, 2, 4)[:, None, None], 0.02)
    ndvi[2, :20] = np.nan
    write(path, np.float32(ndvi))
    path.with_name("dates.txt").write_text("2024-03-02\n2024-03-14\n2024-03-26\n2024-05-01\n")


@makes("cube.zarr")
def cube(path, rng):
    import xarray

    bands = {name: (("time", "y", "x"), rng.gamma(4, 0.02, (3, 48, 48))) for name in ("vv", "vh")}
    times = np.datetime64("2024-03-02", "ns") + np.arange(3) * np.timedelta64(12, "D")
    xarray.Dataset(bands, {"time": times}).to_zarr(path, zarr_format=2)


@makes("S1A_IW_GRDH.zip")
def download(path, rng):
    tutorial_inputs.download(path.parent, rng, "2024-03-04", np.full((2, *SHAPE), 0.05)).rename(path)


@makes("downloads")
def downloads(path, _):
    """With parcels that lie on them."""
    tutorial_inputs.season(path.parent, dates=3)
    path.with_name("parcels.gpkg").rename(path.with_name("fields.gpkg"))


@makes("dem.tif")
def elevation(path, _):
    tutorial_inputs.plain(path)


@makes("interferogram.tif", "wrapped.tif", "coherence.tif", "power.tif")
def interferometry(path, rng):
    hill = 12 * np.exp(-np.sum(np.mgrid[-2 : 2 : SIDE * 1j, -2 : 2 : SIDE * 1j] ** 2, axis=0))
    wave = np.complex64(phase.simulate(hill, 0.7, 4, rng=rng))
    others = {"coherence": np.full(SHAPE, 0.7), "power": rng.gamma(4, 1 / 4, SHAPE), "wrapped": np.angle(wave)}
    write(path, others.get(path.stem, wave))


@makes("T3")
def coherency(path, rng):
    path.mkdir()
    vectors = rng.standard_normal((3, 64, 64, 2)) @ [1, 1j]
    for row, col in zip(*np.triu_indices(3), strict=True):
        element, name = vectors[row] * vectors[col].conj(), f"T{row + 1}{col + 1}"
        for part, values in (
            {"": element.real} if row == col else {"_real": element.real, "_imag": element.imag}
        ).items():
            np.float32(values).tofile(path / f"{name}{part}.bin")
    (path / "config.txt").write_text("Nrow\n64\n---------\nNcol\n64\n")


@makes("shaken.png")
def shaken(path, rng):
    kernel = np.eye(5, dtype=np.float32) / 5
    tifffile.imwrite(path.with_name("shake.tif"), kernel)
    Image.fromarray(np.uint8(rng.normal(ndimage.convolve(picture(rng, SIDE), kernel), 2))).save(path)


@makes("nuclei.png")
def fluorescence(path, rng):
    Image.fromarray(np.uint8(rng.poisson(10 + 40 * (stained(rng, SIDE)[1] > 0)))).save(path)


@makes("movie.ome.tif")
def movie(path, _):
    tutorial_inputs.movie(path.parent, SIDE)


@makes("stack.tif")
def hyperstack(path, rng):
    planes = rng.poisson(picture(rng, 48), (2, 3, 48, 48)).astype(np.uint16)
    tifffile.imwrite(path, planes, imagej=True, metadata={"axes": "TZYX"})


@makes("mat.tif", "section.tif")
def fibres(path, rng):
    tifffile.imwrite(path, np.uint16(mat(rng, 128, 9, rng.uniform(0, 180, 8))[0]))


def micrographs(folder, rng, side=128):
    """A mat that bright tissue covers week by week, and training points on the second image."""
    for name in ("micrographs", "areas"):
        (folder / name).mkdir()
    for week, share in ((1, 0.1), (2, 0.3), (4, 0.6)):
        (image, bare), field = mat(rng, side, 10, rng.uniform(0, 180, side // 16)), relief(rng, (side, side), side / 16)
        grown = field < np.quantile(field, share)
        lit = np.where(grown, rng.poisson(150, image.shape), image) * np.geomspace(1, rng.uniform(0.7, 1.4), side)
        tifffile.imwrite(folder / f"micrographs/week{week}.tif", np.uint16(50 * lit))
        masks = {"fibres": (bare < 0.5) & ~grown, "pores": (bare >= 0.5) & ~grown, "tissue": grown}
        squares = training_squares(rng, masks)
        if week == 2:
            (folder / "areas/week2.geojson").write_text(squares)


makes("micrographs")(lambda path, rng: micrographs(path.parent, rng))


@makes("tile.png")
def tile(path, rng):
    save_picture(path, stained(rng, SIDE)[0])


@makes("tiles")
def tiles(path, rng):
    path.mkdir()
    tile(path / "first.png", rng)


@makes("slide.svs")
def slide(path, rng):
    pixels, description = np.moveaxis(stained(rng, 128)[0], 0, -1), "Aperio Image Library\n128x128|MPP = 0.25"
    tifffile.imwrite(path, pixels, tile=(64, 64), description=description, metadata=None)


@makes("frame.png")
def frame(path, rng):
    save_picture(path, with_polyp(rng)[0])


@makes("frames")
def frames(path, rng):
    """With their masks."""
    for folder in (path, path.with_name("masks")):
        folder.mkdir()
    for name in ("a.png", "b.png"):
        pixels, labels = with_polyp(rng)
        save_picture(path / name, pixels)
        Image.fromarray(np.uint8(labels)).save(path.with_name("masks") / name)


@makes("network.onnx")
def network(path, rng):
    pixels, labels = stained(rng, 64)
    fw.train_network(pixels, 1 + (labels > 0), steps=1, encoder="none").save(path)


@makes("study.mp4", "capsule.mp4")
def endoscopy(path, rng):
    from videos import film

    film(path, [np.moveaxis(np.uint8(mucosa(rng)), 0, -1)] * 3)


@makes("film.mp4")
def footage(path, _):
    from videos import drawn, film

    film(path, drawn(8, (180, 320)))
    path.with_name("secret.txt").write_text("a long secret\n")


@makes("lessons")
def lessons(path, rng):
    signers.lessons(path, rng, glosses=["hello", "да", "take"])


@makes("pupil.mp4")
def pupil(path, _):
    from videos import film

    film(path, [signers.painted(signers.POINT, (150, 170), 50)[0]] * 8)
