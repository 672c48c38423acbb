import json

import numpy as np
import pandas as pd
import pytest
from fieldwise.endoscopy import chromoendoscopy, enhance, find_bleeding, find_polyps
from helpers import read, rms
from PIL import Image
from scipy import ndimage
from tissue_drawings import dice, mucosa, with_polyp
from typer.testing import CliRunner
from videos import decoded, film, packets

import fieldwise as fw
from fieldwise.apps.endoscopy import enhancement, pyramid
from fieldwise.cli import app


def exposed(light, rng, grain=0.3):
    return np.clip(rng.normal(light, np.sqrt(grain * (light + 10))), 0, 255).round().astype(np.uint8)


def bleeding(rng, shape=(96, 128)):
    blood = np.hypot(*(np.indices(shape) - np.divide(shape, 2)[:, None, None])) < shape[0] / 6
    return (mucosa(rng, shape) * np.where(blood, np.array([0.8, 0.3, 0.35])[:, None, None], 1)).astype(np.uint8), blood


def run(*words):
    result = CliRunner().invoke(app, ["endoscopy", *map(str, words), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def test_the_pyramid_is_that_of_scipy_and_has_the_stated_noise(rng):
    plane = rng.standard_normal((256, 384), np.float32)
    taps = np.array([1, 3, 3, 1]) / 8
    expected = ndimage.correlate(plane, np.outer(taps, taps), mode="nearest")[1::2, 1::2]
    np.testing.assert_allclose(pyramid.reduced(plane), expected, atol=1e-5)
    np.testing.assert_allclose(
        pyramid.expanded(plane), ndimage.zoom(plane, 2, order=1, mode="nearest", grid_mode=True), atol=1e-5
    )
    for variance in enhancement.BAND_VARIANCES:
        fine, plane = plane, pyramid.reduced(plane)
        assert pyramid.take_detail(fine, plane).mean() == pytest.approx(variance, rel=0.15)


def test_the_noise_is_measured(rng):
    frame = exposed(mucosa(rng, (240, 320)) * np.linspace(0.3, 1, 320), rng, 0.3)
    assert enhancement.noise_slope(frame.mean(axis=0)) == pytest.approx(0.1, rel=0.1)


def test_enhance_takes_noise_and_shade_and_keeps_hue_and_the_border(rng):
    clean = mucosa(rng, (131, 203))
    dim = exposed(clean * np.linspace(0.25, 0.7, 203), rng)
    dim[:, :16] = 0
    before, found = dim.copy(), enhance(dim)
    assert found.shape == dim.shape and found.dtype == np.uint8 and np.array_equal(dim, before)
    assert found[:, :12].max() < 3 and found.max() < 255
    (found, dim, clean), left, right = (x[:, 24:] * 1.0 for x in (found, dim, clean)), np.s_[..., :30], np.s_[..., -30:]
    assert found[left].mean() / found[right].mean() > 1.35 * dim[left].mean() / dim[right].mean()
    assert rms(found[1] / found[0] - 110 / 190) < rms(dim[1] / dim[0] - 110 / 190) / 5
    errors = [rms(ndimage.laplace(np.log(x.mean(axis=0) / clean.mean(axis=0)))) for x in (found, dim)]
    assert errors[0] < errors[1] / 4


def test_chromoendoscopy_deepens_a_vessel_more_than_a_shadow():
    frame = np.ones((3, 128, 128)) * np.array([190, 110, 85])[:, None, None]
    frame[:, 30:34] *= np.array([0.99, 0.95, 0.96])[:, None, None]
    frame[:, 94:98] *= 0.95
    green = chromoendoscopy(frame.round().astype(np.uint8))[1, :, 64] * 1.0
    vessel, shadow = 1 - green[[32, 96]] / green[64]
    assert vessel > 0.18 and vessel > 1.15 * shadow


def test_a_glint_stays_white(rng):
    frame = mucosa(rng).astype(np.uint8)
    frame[:, 40:50, 40:50] = 240
    assert np.ptp(chromoendoscopy(frame)[:, 45, 45]) < 6


@pytest.mark.parametrize("shape", [(1, 1), (2, 37), (17, 16), (50, 3)])
def test_any_frame_is_taken(shape, rng):
    for frame in (rng.integers(256, size=(3, *shape), dtype=np.uint8), *np.uint8([0, 255])[:, None, None, None]):
        frame = np.broadcast_to(frame, (3, *shape))
        for job in (enhance, chromoendoscopy):
            assert job(frame).shape == frame.shape and (np.ptp(frame) or np.array_equal(job(frame), frame))
        assert find_bleeding(frame).probability.shape == shape and 0 <= find_bleeding(frame).score <= 1


def test_what_is_no_frame_is_refused():
    for frame, message in ((np.zeros((9, 9, 3), np.uint8), "bands last"), (np.ones((3, 9, 9)), "8-bit")):
        with pytest.raises(fw.InputError, match=message):
            enhance(frame)


@pytest.mark.parametrize("shape", [(96, 128), (401, 530)])
def test_blood_is_found_and_shade_is_not(shape, rng):
    frame, blood = bleeding(rng, shape)
    found = find_bleeding(frame)
    assert found.score > 0.9 and dice(found.mask, blood) > 0.85
    assert find_bleeding((mucosa(rng, shape) * np.linspace(0, 1, shape[1])).astype(np.uint8)).score < 0.1


def test_a_video_is_enhanced_with_its_sound(tmp_path, rng):
    frames = [np.moveaxis(exposed(mucosa(rng) / 3, rng), 0, 2) for _ in range(4)]
    source = film(tmp_path / "dim.mp4", frames, sound=True)
    run("enhance", source, out := tmp_path / "bright.mp4")
    expected = [np.moveaxis(enhance(np.moveaxis(frame, 2, 0)), 0, 2) for frame in decoded(source)]
    assert rms(1.0 * decoded(out) - expected) < 4 and packets(out, "audio") == packets(source, "audio")


def test_a_folder_of_frames_is_a_batch_or_one_table(tmp_path, rng):
    (folder := tmp_path / "frames").mkdir()
    for name, frame in (("1", mucosa(rng).astype(np.uint8)), ("=2", blood := bleeding(rng)[0])):
        Image.fromarray(np.moveaxis(frame, 0, 2)).save(folder / f"{name}.png")
    run("chromoendoscopy", folder, tmp_path / "out")
    np.testing.assert_array_equal(read(tmp_path / "out/=2.png"), chromoendoscopy(blood))
    assert run("bleeding", folder, tmp_path / "moments.csv")["frames"] == 2
    assert pd.read_csv(tmp_path / "moments.csv")["file"].tolist() == ["'=2.png"]
    with pytest.raises(fw.OutputExistsError, match="is an input"):
        run("bleeding", folder / "1.png", tmp_path / "1.csv", "--sheet", folder / "1.png", "--overwrite")


def test_a_video_gives_a_table_and_a_sheet_of_its_moments(tmp_path, rng):
    frames = [bleeding(rng)[0] if n in (1, 2, 4, 8) else mucosa(rng).astype(np.uint8) for n in range(10)]
    source = film(tmp_path / "study.mp4", np.moveaxis(frames, 1, 3), times=list(range(0, 4000, 400)))
    for again in ([], ["--overwrite"]):
        found = run("bleeding", source, tmp_path / "moments.csv", *again)
    table = pd.read_csv(tmp_path / "moments.csv")
    assert table[["start", "end", "frames"]].to_numpy().tolist() == [[0.4, 1.6, 3], [3.2, 3.2, 1]]
    assert len(found["moments"]) == 2 and (np.array(Image.open(found["sheet"])) == (0, 255, 255)).all(axis=2).any()


def test_polyps_are_the_class_that_is_not_the_background(rng, tmp_path):
    frames, labels = zip(*(with_polyp(rng) for _ in range(4)), strict=True)
    fw.train_network(frames, [3 - each for each in labels], steps=15, encoder="none").save(tmp_path / "polyps.onnx")
    frame, truth = with_polyp(rng)
    found = find_polyps(frame, tmp_path / "polyps.onnx")
    assert found.score > 0.5 and dice(found.mask, truth == 2) > 0.7
