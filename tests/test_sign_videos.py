"""Signs from videos and photographs, through MediaPipe itself, and the drawn copy."""

import os
import socket

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import cbook, font_manager
from PIL import Image
from signers import FIST, OPEN, VICTORY, painted

import fieldwise as fw
from fieldwise import signs

pytest.importorskip("mediapipe")

from videos import decoded, film, packets

from fieldwise.apps.signs import detection, drawing

SHAPES = {"пять": OPEN, "zero": FIST, "two": VICTORY}
BLANK = np.full((240, 320, 3), (70, 90, 120), np.uint8)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """From one photograph of each shape."""
    folder = tmp_path_factory.mktemp("photographs")
    for gloss, curls in SHAPES.items():
        (folder / gloss).mkdir()
        Image.fromarray(painted(curls, (150, 170), 50)[0]).save(folder / gloss / "IMG_1.JPG")
    return signs.train(folder)


def portrait():
    """A photograph in the public domain, far from the camera, and where its mouth is."""
    picture = Image.new("RGB", (640, 360), (70, 90, 120))
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        picture.paste(Image.open(file).resize((128, 150)), (420, 40))
    return np.array(picture), (420 + 265 / 4, 40 + 277 / 4)


def test_a_photograph_is_read_upright_in_any_mode_quietly_and_offline(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(socket, "socket", pytest.fail)
    picture, joints = painted(OPEN, (150, 170), 50)
    image, exif = Image.fromarray(picture), Image.Exif()
    exif[274] = 6
    image.resize((2000, 1500)).rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    image.convert("P").save(tmp_path / "palette.png")
    image.convert("CMYK").save(tmp_path / "print.tif")
    for file in tmp_path.iterdir():
        found = signs.find_landmarks(file)
        assert found.aspect == pytest.approx(4 / 3) and np.isnan(found.hands[0, 1]).all()
        assert abs(found.hands[0, 0, :, :2] * [320, 240] - joints).mean() < 3
    assert capfd.readouterr() == ("", "")


def test_other_messages_pass_the_filter_of_mediapipes_own(capfd):
    with detection._without_noise():
        os.write(2, b"W0000 00:00:17.2   19 inference_feedback_manager.cc:114] Feedback\nA real warning\n")
    assert capfd.readouterr().err == "A real warning\n"


def test_a_small_face_is_found_and_its_mouth_is_drawn(model, tmp_path):
    picture, mouth = portrait()
    video = film(tmp_path / "face.mp4", [picture] * 3)
    lips = signs.find_landmarks(video).face[:, [13, 14], :2] * [640, 360]
    assert abs(lips - mouth).max() < 4
    assert model.transcribe(video, draw=tmp_path / "drawn.mp4").signs == () and model.recognise(video) == []
    changed = np.argwhere(abs(decoded(tmp_path / "drawn.mp4")[1] - picture.astype(int)).max(axis=2) > 60)
    assert abs(np.median(changed, axis=0)[::-1] - mouth).max() < 4


def test_a_turned_phone_video_with_uneven_frames_is_timed_and_drawn(model, tmp_path):
    five, two = (painted(SHAPES[gloss], (160, 180), 55, lean=0.1) for gloss in ("пять", "two"))
    shown = [five[0]] * 12 + [BLANK] * 6 + [two[0][:, ::-1]] * 12
    times = [*range(0, 480, 40), *range(480, 1440, 160), *range(1440, 1920, 40)]
    source = film(tmp_path / "in.mp4", np.rot90(shown, -1, (1, 2)), times=times, turn=(90, False), sound=True)
    timed = model.transcribe(source, tmp_path / "out.srt", draw=tmp_path / "out.mp4").signs
    assert [sign.gloss for sign in timed] == ["пять", "two"]
    np.testing.assert_allclose([sign[:2] for sign in timed], [(0, 0.48), (1.44, 1.92)], atol=0.09)
    assert "пять" in (tmp_path / "out.srt").read_text(encoding="utf-8")
    assert packets(tmp_path / "out.mp4", "audio") == packets(source, "audio")

    drawn = np.rot90(decoded(tmp_path / "out.mp4"), 1, (1, 2)).astype(int)
    assert len(drawn) == 30 and abs(drawn[15] - BLANK).max() < 12
    assert drawn[5, :20, :60].min() < 20 and drawn[5, :20, :60].max() > 230  # white on black
    bones = np.argwhere((drawn[5] - five[0])[40:, :, 0] < -60) + np.array([40, 0])
    np.testing.assert_allclose(
        np.quantile(bones[:, ::-1], [0, 1], axis=0), np.quantile(five[1], [0, 1], axis=0), atol=5
    )

    signs.find_landmarks(source).save(tmp_path / "kept.npz")
    assert model.transcribe(tmp_path / "kept.npz").signs == timed


def test_a_gloss_is_drawn_in_a_font_that_has_its_letters(tmp_path, monkeypatch):
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "any"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, "하나 (0123456789%)"), "any"))
    builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in (".notdef", "any")})
    builder.setupHorizontalMetrics({".notdef": (500, 0), "any": (500, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.save(hangul := str(tmp_path / "hangul.ttf"))
    wanted = {"да": drawing.BUNDLED_FONT, "하나": hangul}
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [__file__])
    with pytest.raises(fw.InputError, match="can draw the gloss 하나"):
        drawing.fonts_for(list(wanted), None)
    with pytest.raises(fw.InputError, match="as a font"):
        drawing.fonts_for(list(wanted), __file__)
    assert drawing.fonts_for(list(wanted), hangul) == wanted
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [__file__, hangul])
    assert drawing.fonts_for(list(wanted), None) == wanted


def test_what_cannot_be_read_or_written_is_refused_and_leaves_nothing(model, tmp_path):
    source = film(tmp_path / "in.mp4", [BLANK] * 2)
    for name in ("cut.mov", "cut.jpg", "phone.heic"):
        (tmp_path / name).write_bytes(source.read_bytes()[:200])
    before = set(tmp_path.iterdir())
    for clip, options, reason in [
        (tmp_path / "cut.mov", {}, "as a video"),
        (tmp_path / "phone.heic", {}, "export it as JPEG"),
        (tmp_path, {}, "is a folder"),
        (tmp_path / "cut.jpg", {"draw": tmp_path / "out.mp4"}, "Only a video"),
        (source, {"draw": source, "overwrite": True}, "is an input"),
        (source, {"draw": tmp_path / "out.gif"}, "picks no format"),
    ]:
        with pytest.raises(fw.FieldwiseError, match=reason):
            model.transcribe(clip, tmp_path / "out.csv", **options)
    assert set(tmp_path.iterdir()) == before
