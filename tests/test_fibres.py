import csv

import numpy as np
import pytest
import tifffile
from helpers import mat

import fieldwise as fw


@pytest.mark.parametrize(("diameter", "side"), [(6, 256), (16, 256), (90, 640)])
def test_a_simulated_mat_is_recovered(rng, diameter, side):
    image, pores = mat(rng, side, diameter, rng.permutation(np.linspace(20, 100, round(0.8 * side / diameter))))
    found = fw.measure_fibres(image)
    assert abs(found.diameter - diameter) < min(3 * found.diameter_error, 0.08 * diameter)
    assert found.porosity == pytest.approx(pores.mean(), abs=0.015)
    assert found.direction == pytest.approx(60, abs=20) and 0.5 < found.alignment < 0.95
    edges, shares = found.diameters
    assert shares @ np.sqrt(edges[1:] * edges[:-1]) == pytest.approx(found.diameter, rel=0.02)


def test_dark_fibres_gaps_and_tiles_give_the_same_figures(rng):
    image = mat(rng, 256, 10, rng.uniform(0, 180, 18))[0]
    whole, tiled, dark = fw.measure_fibres(image), fw.measure_fibres(image, tile=100), fw.measure_fibres(200 - image)
    assert tiled.to_dict() == pytest.approx(whole.to_dict())
    image[100:130] = np.nan
    assert (whole.polarity, dark.polarity) == ("bright", "dark")
    assert [dark.diameter, fw.measure_fibres(image).diameter] == pytest.approx([whole.diameter] * 2, rel=0.03)


def test_lengths_and_directions_are_the_specimens_where_pixels_are_not_square(rng, tmp_path):
    image = mat(rng, 400, 14, np.full(12, 45))[0][::2].astype("u2")
    tifffile.imwrite(tmp_path / "mat.tif", image, imagej=True, resolution=(10, 5), metadata={"unit": "um"})
    fw.measure_fibres_file(tmp_path / "mat.tif", tmp_path / "mat.csv", "bright", distributions=tmp_path / "bins.csv")
    (row,) = csv.DictReader((tmp_path / "mat.csv").read_text("utf-8").splitlines())
    assert row["unit"] == "µm" and float(row["direction"]) == pytest.approx(45, abs=3)
    bins = [
        each
        for each in csv.DictReader((tmp_path / "bins.csv").read_text().splitlines())
        if each["quantity"] == "diameter"
    ]
    assert float(max(bins, key=lambda each: float(each["share"]))["to"]) == pytest.approx(1.4, rel=0.08)


def test_noise_has_no_fibres(rng):
    found = fw.measure_fibres(rng.poisson(30, (200, 200)))
    assert np.isnan(found.diameter) and found.to_dict()["diameter"] is None


def test_uneven_light_changes_no_figure(rng):
    image = mat(rng, 256, 10, rng.uniform(0, 180, 28))[0]
    even, uneven = (fw.measure_fibres(each) for each in (image, image * np.geomspace(0.4, 1.6, 256)))
    assert uneven.porosity == pytest.approx(even.porosity, abs=0.01)
    assert uneven.alignment == pytest.approx(even.alignment, abs=0.015)
