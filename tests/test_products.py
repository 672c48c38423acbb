"""Satellite products as they are delivered, rebuilt from their specifications."""

import pickle
import shutil

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import GRID, opened, write

import fieldwise as fw
from fieldwise import InputError, Noise, ReadError
from fieldwise.core.window import Window
from fieldwise.io.readers import sentinel1
from fieldwise.io.readers.folders import is_folder, scenes_in
from fieldwise.io.readers.opening import open_scene

LEVELS = {"vv": 200, "vh": 50}
METRES = {"B01": 60, "B02": 10, "B04": 10, "B8A": 20, "B11": 20}


def zipped(folder):
    return shutil.make_archive(str(folder).removesuffix(".SAFE"), "zip", folder.parent, folder.name)


def sentinel_1(folder, swaths=("iw",), kind="grd"):
    root, places = folder / "S1A_IW_GRDH_1SDV_20240101T060000.SAFE", ""
    (root / "measurement").mkdir(parents=True)
    (root / "annotation").mkdir()
    points = "".join(
        f"<geolocationGridPoint><line>{r}</line><pixel>{c}</pixel><latitude>{45 - r / 1e3}</latitude>"
        f"<longitude>{9 + c / 1e3}</longitude><height>7</height></geolocationGridPoint>"
        for r in (0, 20, 40)
        for c in (0, 25, 50)
    )
    for number, swath in enumerate(swaths):
        for polarisation in ("vh", "vv"):
            stem = f"s1a-{swath}-{kind}-{polarisation}-20240101t060000-20240101t060025-051900-064500-001"
            numbers = np.full((40, 50), LEVELS[polarisation] + number, np.uint16 if kind == "grd" else np.complex64)
            tifffile.imwrite(root / f"measurement/{stem}.tiff", numbers)
            (root / f"annotation/{stem}.xml").write_text(f"<product>{points}</product>")
            places += (
                f'<dataObject><byteStream><fileLocation href="./measurement/{stem}.tiff"/></byteStream></dataObject>'
            )
    (root / "manifest.safe").write_text(f'<xfdu:XFDU xmlns:xfdu="urn:ccsds:schema:xfdu:1">{places}</xfdu:XFDU>')
    return root


def test_sentinel_1_zipped_or_not(tmp_path):
    root = sentinel_1(tmp_path / "a!b {c} #1?")
    for path in (root, root / "manifest.safe", zipped(root), f"/vsizip/{zipped(root)}/{root.name}"):
        with open_scene(path) as scene:
            assert (scene.header.band_names, scene.declared.units) == (("VV", "VH"), "amplitude")
            assert (scene.header.gcps[-1].row, scene.header.gcps[-1].x, scene.header.gcps[-1].z) == (40, 9.05, 7)
            assert pickle.loads(pickle.dumps(scene)).read(Window(0, 0, 1, 1)).ravel().tolist() == [200, 50]
        first = sentinel1.measurements(str(path))[0]
        assert (first.swath, first.polarisation, first.annotation().tag) == ("IW", "VV", "product")
        with pytest.raises(ReadError, match="lacks annotation/calibration/noise-s1a"):
            first.noise()
    values, header = opened(root, variable="vh", bounds=(9.01, 44.97, 9.03, 44.99))
    assert (values.shape, values.max(), header.gcps[0].row, header.gcps[0].col) == ((1, 20, 20), 50, -10, -10)
    assert scenes_in(root.parent) == [root]


def test_a_swath_is_chosen_and_a_missing_measurement_refused(tmp_path):
    root = sentinel_1(tmp_path, ("iw1", "iw2", "iw3"), "slc")
    with pytest.raises(InputError, match=r"several swaths.*IW1, IW2, IW3"):
        opened(root)
    assert opened(root, variable="IW2")[0][:, 0, 0].tolist() == [201**2, 51**2]
    next(root.glob("measurement/*iw2*vh*")).unlink()
    with pytest.raises(ReadError, match="lacks measurement/s1a-iw2-slc-vh"):
        opened(zipped(root), variable="IW2")
    assert opened(root, variable="IW2,VV")[1].band_names == ("VV",)


def test_a_broken_download_fails_in_a_batch_and_is_not_passed_over(tmp_path):
    root = sentinel_1(tmp_path / "in")
    with open(zipped(root), "r+b") as file:  # noqa: PTH123
        file.truncate(900)
    shutil.rmtree(root)
    (reason,) = fw.batch(fw.denoise_file, tmp_path / "in", tmp_path / "out/{}.tif").failed.values()
    assert "whole zip file" in reason


def sentinel_2(folder, level, offset):
    root, listed = folder / f"S2B_MSIL{level}_20230823T095559_N0509_R122_T32TQR_20230823T120234.SAFE", ""
    for number, (band, own) in enumerate(METRES.items()):
        for metres in (own,) if level == "1C" else range(own, 61, 50 if own == 10 else 40):
            place, size = ("", "") if level == "1C" else (f"R{metres}m/", f"_{metres}m")
            name = f"GRANULE/L{level}_T32TQR/IMG_DATA/{place}T32TQR_20230823T095559_{band}{size}"
            numbers = np.full((360 // metres,) * 2, 1000 * number + 500 - offset + metres - own, np.uint16)
            numbers[: 60 // metres] = 0
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            grid = GRID["transform"] @ rasterio.Affine.scale(metres / 10)
            write(root / f"{name}.jp2", numbers, "JP2OpenJPEG", transform=grid, reversible=True, quality=100)
            listed += f"<IMAGE_FILE>{name}</IMAGE_FILE>"
    shift, unit = ("RADIO", "") if level == "1C" else ("BOA", "BOA_")
    offsets = "".join(f'<{shift}_ADD_OFFSET band_id="{n}">{offset}</{shift}_ADD_OFFSET>' for n in range(13) if offset)
    (root / "manifest.safe").write_text("<XFDU/>")
    (root / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Product xmlns:n1="psd">{listed}<IMAGE_FILE>GRANULE/T32TQR_20230823T095559_TCI</IMAGE_FILE>{offsets}'
        f"<AOT_QUANTIFICATION_VALUE>1000.0</AOT_QUANTIFICATION_VALUE>"
        f"<{unit}QUANTIFICATION_VALUE>10000</{unit}QUANTIFICATION_VALUE></n1:Product>"
    )
    return root


@pytest.mark.parametrize(("level", "offset"), [("1C", 0), ("1C", -1000), ("2A", -1000)])
def test_sentinel_2_is_reflectance_on_its_finest_grid(tmp_path, level, offset):
    root = sentinel_2(tmp_path, level, offset)
    files = [min(root.rglob(f"*_{band}*.jp2")) for band in list(METRES)[1:]]
    for given in (root, zipped(root), root / f"MTD_MSIL{level}.xml", files):
        values, header = opened(given)
        assert (header.band_names, header.transform) == (("B02", "B04", "B8A", "B11"), GRID["transform"])
        np.testing.assert_allclose(values[:, 6:], np.ones((4, 30, 36)) * [[[0.15]], [[0.25]], [[0.35]], [[0.45]]])
        assert np.isnan(values[:, :6]).all()
    place = '<Geoposition resolution="20"><ULX>60</ULX><ULY>9</ULY><XDIM>20</XDIM><YDIM>-20</YDIM></Geoposition>'
    (root / f"GRANULE/L{level}_T32TQR/MTD_TL.xml").write_text(
        f"<Tile><Tile_Geocoding><HORIZONTAL_CS_CODE>EPSG:32632</HORIZONTAL_CS_CODE>{place}</Tile_Geocoding></Tile>"
    )
    values, header = opened(root, variable="20m")
    assert (values.shape, header.crs, header.transform[:6]) == ((2, 18, 18), "EPSG:32632", (20, 0, 60, 0, -20, 9))
    (root / f"GRANULE/L{level}_T32TQR/MTD_TL.xml").unlink()
    assert opened(root, variable="B4,B01")[1].band_names == ("B04", "B01")
    with pytest.raises(InputError, match="10m, 20m, 60m, B01"):
        opened(root, variable="TCI")


def rtc_files(folder, stem, rng, polarisations=("VV", "VH"), further=("mask",)):
    folder.mkdir(exist_ok=True)
    for name in (*polarisations, *further):
        write(folder / f"{stem}_{name}.tif", rng.gamma(4, 0.02, (32, 32)).astype(np.float32))
    write(folder / f"{stem}.png", np.ones((8, 8), np.uint8), "PNG")
    return folder


def test_a_hyp3_product_is_its_backscatter_in_the_units_of_its_name(tmp_path, rng):
    for day, code in (("01", "B12A"), ("13", "B04A")):
        stem = f"S1A_IW_202401{day}T163901_DVP_RTC30_G_sauned_{code}"
        root = rtc_files(tmp_path / stem, stem, rng, further=("ls_map", "inc_map", "dem", "area", "rgb"))
    for given in (root, zipped(root), sorted(root.glob("*.tif"), reverse=True)):
        with open_scene(given) as scene:
            assert (scene.header.band_names, scene.declared.units) == (("VV", "VH"), "amplitude")
    assert not is_folder(str(root))
    series = fw.denoise_series(tmp_path, method="fast", noise=Noise(looks=4))
    assert series.header.band_names == ("2024-01-01 VV", "2024-01-01 VH", "2024-01-13 VV", "2024-01-13 VH")


def test_the_masks_and_bursts_of_opera_are_no_bands(tmp_path, rng):
    for day in ("01", "13"):
        for burst in ("147170-IW2", "147171-IW3"):
            stem = f"OPERA_L2_RTC-S1_T069-{burst}_202401{day}T163901Z_20240301T140222Z_S1A_30_v1.0"
            rtc_files(tmp_path, stem, rng, ("VV",))
    assert len(scenes_in(tmp_path)) == 4
    assert fw.denoise_series(tmp_path, method="fast", noise=Noise(looks=4)).image.shape == (4, 32, 32)
