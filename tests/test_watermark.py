"""A mark is read from altered copies, tells what was done to them, and is never read where it is not."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage
from typer.testing import CliRunner
from videos import decoded, drawn, film, packets

import fieldwise as fw
from fieldwise import watermark
from fieldwise.apps.watermark import convolutional, order
from fieldwise.apps.watermark.format import carriers_of
from fieldwise.apps.watermark.joint_map import joint_map
from fieldwise.apps.watermark.resizing import resized, with_change
from fieldwise.cli import app

KEY, MESSAGE = "correct horse", b"Ada\x00\xff 27"
STORED = Path(__file__).parent / "data" / "watermark-v1"


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean((np.asarray(a, float) - np.asarray(b)) ** 2))


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photo")
    Image.fromarray(drawn(1, (240, 360))[0]).save(folder / "plain.png")
    watermark.embed(folder / "plain.png", folder / "marked.png", MESSAGE, KEY)
    return folder / "plain.png", folder / "marked.png"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    film(folder / "plain.mp4", drawn(40, (180, 320)), sound=True)
    watermark.embed(folder / "plain.mp4", folder / "marked.y4m", MESSAGE, KEY)
    return folder / "plain.mp4", folder / "marked.y4m"


def test_the_mark_is_faint(photo, clip):
    assert 42 < psnr(*map(Image.open, photo)) < 46
    assert all(42 < psnr(*pair) < 46 for pair in zip(*map(decoded, clip), strict=True))


def jpeg(image):
    image.save(data := io.BytesIO(), "JPEG", quality=60)
    return Image.open(data)


@pytest.mark.parametrize(
    ("edit", "geometry"),
    [
        (jpeg, (False, 0, 1, 1)),
        (lambda image: image.convert("L").resize((240, 160)), (False, 0, 1, 1)),
        (lambda image: image.crop((70, 30, 340, 210)), (False, 0, 4 / 3, 1)),
        (lambda image: image.rotate(-140, Image.BICUBIC), (False, -140, 1, 1)),
        (lambda image: ImageOps.mirror(image).rotate(20, Image.BICUBIC), (True, 20, 1, 1)),
        (lambda image: image.resize((270, 240)), (False, 0, 1, 0.75)),
        (lambda image: image.rotate(30, Image.BICUBIC).resize((450, 240)), (False, 30, 1, 1.25)),
    ],
)
def test_the_geometry_of_a_copy_is_undone_and_told(photo, tmp_path, edit, geometry):
    edit(Image.open(photo[1])).save(tmp_path / "copy.png")
    found = watermark.read(tmp_path / "copy.png", KEY)
    assert found.message == MESSAGE and found.false_alarm < 1e-6
    mirrored, rotation, *scales = geometry
    assert found.geometry.mirrored == mirrored and found.geometry.rotation == pytest.approx(rotation, abs=0.5)
    assert [found.geometry.zoom, found.geometry.aspect] == pytest.approx(scales, rel=0.01)


def test_nothing_is_read_without_the_mark_or_the_key(photo, clip):
    for path, key in ((photo[0], KEY), (photo[1], "correct horsE"), (clip[0], KEY)):
        found = watermark.read(path, key)
        assert (found.message, found.false_alarm, found.dropped, found.reordered) == (None, 1, [], [])


@pytest.mark.parametrize(
    ("kept", "dropped", "reordered"),
    [
        (np.r_[:40], [], []),
        (np.r_[:12, 22:40], [*range(12, 22)], []),
        (np.r_[15:40], [*range(15)], []),
        (np.r_[:10, 20:30, 10:20, 30:40], [], [20]),
        (np.r_[:40:2], [], []),
    ],
)
def test_cuts_and_jumps_are_told(clip, tmp_path, kept, dropped, reordered):
    found = watermark.read(film(tmp_path / "copy.mp4", decoded(clip[1])[kept], crf=20), KEY)
    assert found.message == MESSAGE and np.sum(abs(found.frames - kept) > 2) <= 1
    assert len(set(found.dropped) ^ set(dropped)) <= (2 if dropped else 0) and found.reordered == reordered


def test_shuffled_frames_are_put_in_order(clip, tmp_path, rng):
    kept = rng.permutation(40)
    found = watermark.read(film(tmp_path / "copy.y4m", decoded(clip[1])[kept]), KEY)
    assert np.mean(abs(found.frames - kept) <= 2) > 0.9 and len(found.reordered) > 8


def test_a_marked_excerpt_is_found_in_other_footage(clip, tmp_path):
    pictures = np.concatenate([drawn(100, (180, 320), seed=1), decoded(clip[1])])
    found = watermark.read(film(tmp_path / "copy.y4m", pictures), KEY)
    assert found.message == MESSAGE and np.mean(abs(found.frames - np.r_[[-1] * 100, :40]) <= 1) > 0.95


def test_frames_are_numbered_hours_into_a_film(rng):
    carriers, times = carriers_of(KEY.encode()), np.r_[500_000:500_300, 700_000:700_150, 20:120]
    values = 0.7 * carriers.clock(times) + rng.normal(size=(len(times), 48, 2)) @ [1, 1j] / np.sqrt(2)
    values *= np.sqrt(2) / np.linalg.norm(values, axis=1, keepdims=True)
    values = np.c_[values, np.full(len(times), 10)]
    assert np.mean(abs(order.original_numbers(values, carriers) - times) <= 1) > 0.99


def test_a_clock_that_a_codec_has_frozen_is_no_cut():
    carriers = carriers_of(KEY.encode())
    values = np.c_[carriers.clock(np.r_[:20, [19] * 25, 45:70]) / np.sqrt(24), np.full(70, 10)]
    assert order.original_numbers(values, carriers).tolist() == [*range(70)]


def test_black_frames_in_their_place_are_not_cut():
    assert order.dropped(np.r_[[-1] * 9, 9:20, [-1] * 8, 28:30, -1, 40]) == [*range(30, 40)]


@pytest.mark.parametrize(("name", "codec"), [("out.mp4", "h264"), ("out.mkv", "h265")])
def test_a_marked_video_keeps_its_sound_and_holds_no_key(clip, tmp_path, name, codec):
    told, marked = [], tmp_path / name
    watermark.embed(clip[0], marked, MESSAGE, KEY, codec=codec, progress=lambda *counts: told.append(counts))
    assert told[-1] == (40, 40) and KEY.encode() not in marked.read_bytes() and MESSAGE not in marked.read_bytes()
    assert [data for _, data in packets(marked, "audio")] == [data for _, data in packets(clip[0], "audio")]
    found = watermark.read(marked, KEY, quick=True, progress=lambda *counts: told.append(counts))
    assert found.message == MESSAGE and told[-1][0] < 20 and not len(found.frames)


def test_a_turned_video_in_ten_bits_is_marked_as_it_is_shown(tmp_path):
    source = film(tmp_path / "in.mp4", drawn(6, (180, 320)), turn=(90, False), pixels="yuv420p10le")
    watermark.embed(source, tmp_path / "out.mp4", MESSAGE, KEY)
    found = watermark.read(film(tmp_path / "copy.mp4", np.rot90(decoded(tmp_path / "out.mp4"), 1, (1, 2))), KEY)
    assert found.message == MESSAGE and str(found.geometry) == "unchanged"


def test_a_picture_keeps_its_transparency_credit_and_orientation(photo, tmp_path):
    image, exif = Image.open(photo[0]), Image.Exif()
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    exif.update({0x0112: 6, 0x013B: "Ada"})
    image.save(source := tmp_path / "in.png", exif=exif)
    watermark.embed(source, tmp_path / "out.webp", MESSAGE, KEY)
    marked, upright = Image.open(tmp_path / "out.webp"), ImageOps.exif_transpose(Image.open(source))
    assert psnr(marked, upright) > 42 and marked.getchannel("A").tobytes() == upright.getchannel("A").tobytes()
    assert marked.getexif()[0x013B] == "Ada" and 0x0112 not in marked.getexif()
    with pytest.raises(fw.InputError, match="transparency"):
        watermark.embed(source, tmp_path / "out.jpg", MESSAGE, KEY)


@pytest.mark.parametrize(
    ("image", "message", "cause"),
    [
        (Image.new("RGB", (100, 100), "grey"), MESSAGE, "too small"),
        (Image.new("RGB", (200, 200), "black"), MESSAGE, "too dark"),
        (Image.new("I;16", (200, 200), 999), MESSAGE, "8-bit"),
        (Image.new("RGB", (200, 200), "grey"), "nine byte", "8 bytes"),
    ],
)
def test_what_cannot_be_marked_is_refused_and_leaves_nothing(tmp_path, image, message, cause):
    image.save(tmp_path / "in.png")
    with pytest.raises(fw.InputError, match=cause):
        watermark.embed(tmp_path / "in.png", tmp_path / "out.png", message, KEY)
    assert [path.name for path in tmp_path.iterdir()] == ["in.png"]


@pytest.mark.parametrize("colour", ["white", "grey", "navy"])
def test_a_blank_picture_can_be_marked(tmp_path, colour):
    Image.new("RGB", (300, 200), colour).save(tmp_path / "in.png")
    watermark.embed(tmp_path / "in.png", tmp_path / "out.png", MESSAGE, KEY)
    assert psnr(Image.open(tmp_path / "in.png"), Image.open(tmp_path / "out.png")) > 50


def test_only_the_copy_that_was_just_marked_is_replaced_and_that_is_told(photo, tmp_path, caplog):
    for message in ("first", "Привет"[:4]):
        watermark.embed(photo[0], tmp_path / "out.jpg", message, KEY)
        assert watermark.read(tmp_path / "out.jpg", KEY).text == message
    assert len(caplog.messages) == 1 and "out.jpg replaces" in caplog.text
    with pytest.raises(fw.OutputExistsError):
        watermark.embed(photo[0], tmp_path / "out.jpg", MESSAGE, KEY, overwrite=False)
    with (tmp_path / "out.jpg").open("ab") as edited:
        edited.write(b"a note")
    (other := tmp_path / "other.png").write_bytes(photo[0].read_bytes())
    for kept in (*photo, other, tmp_path / "out.jpg"):
        with pytest.raises(fw.OutputExistsError):
            watermark.embed(photo[0], kept, MESSAGE, KEY)


def test_white_space_round_a_key_is_no_part_of_it(photo):
    assert watermark.read(photo[1], f"{KEY} \r\n \n").message == MESSAGE


def test_the_verb_replaces_a_marked_copy_only_when_told(photo, tmp_path):
    def marked(*options):
        arguments = ["watermark", "embed", str(photo[0]), str(tmp_path / "out.png"), "--message", "Ada", *options]
        return CliRunner().invoke(app, arguments, env={"FIELDWISE_WATERMARK_KEY": KEY}).exit_code == 0

    assert [marked(), marked(), marked("--overwrite")] == [True, False, True]


def test_a_folder_is_marked_and_read_file_by_file(photo, clip, tmp_path, monkeypatch):
    def run(*words):
        done = CliRunner().invoke(app, ["watermark", *words, "--json"], catch_exceptions=False)
        found = json.loads(done.stdout)
        return done.exit_code, found["done"], [Path(name).name for name in found["failed"]]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FIELDWISE_WATERMARK_KEY", KEY)
    Path("in").mkdir()
    for name in ("a.JPG", "a.tif"):
        Image.open(photo[0]).save(f"in/{name}")
    Path("in/a.mov").write_bytes(clip[0].read_bytes())
    for name in ("0.png", "._a.JPG", "notes.txt"):
        Path("in", name).write_text("no picture")
    assert run("embed", "in", "out", "--message", "Ada")[::2] == (1, ["0.png"])
    # Copies for one person must not pass for those of the next.
    assert run("embed", "in", "out", "--message", "Bob")[:2] == (1, {})
    status, done, _ = run("read", "out", "--quick")
    texts = {Path(name).name: found["text"] for name, found in done.items()}
    assert (status, texts) == (0, {"a.JPG": "Ada", "a.mov.mp4": "Ada", "a.tif.png": "Ada"})
    Image.open(photo[0]).save("out/a.png")
    assert run("read", "out", "--quick")[::2] == (1, ["a.png"])
    for output in ("in", "out.png", "out/{}.png"):
        with pytest.raises(fw.InputError, match="name another folder"):
            run("embed", "in", output, "--message", "Ada", "--overwrite")
    Image.open(photo[0]).save("in/a.tif.png")
    with pytest.raises(fw.InputError, match="would have one name"):
        run("embed", "in", "out", "--message", "Ada", "--overwrite")


def test_a_reading_is_saved_and_drawn(tmp_path):
    found = watermark.Reading(b"$^^$\0\0\0\0", 1e-9, frames=np.array([0, 1, -1, 9]))
    found.save(tmp_path / "found.json")
    found.save(tmp_path / "found.json", overwrite="ours")
    with pytest.raises(fw.OutputExistsError):
        found.save(tmp_path / "found.json")
    saved = json.loads((tmp_path / "found.json").read_text())
    assert (saved["fieldwise reading"], saved["text"], saved["frames"]) == (1, "$^^$", [0, 1, -1, 9])
    (figure := found.plot()).savefig(tmp_path / "found.png")
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), [0, 1, np.nan, 9])
    with pytest.raises(fw.InputError, match="no frames"):
        watermark.Reading().plot()


def test_a_damaged_picture_is_refused(photo, tmp_path):
    (tmp_path / "cut.png").write_bytes(photo[1].read_bytes()[:9000])
    with pytest.raises(fw.ReadError, match="cannot be read"):
        watermark.read(tmp_path / "cut.png", KEY)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_is_the_same_from_a_file_and_from_the_environment(photo, tmp_path, encoding):
    (tmp_path / "key").write_text("cle\u0301\r\n", encoding)
    marked, run = str(tmp_path / "out.png"), CliRunner().invoke
    wrote = run(app, ["watermark", "embed", str(photo[0]), marked, "--message", "Ada", "--key-file", f"{tmp_path}/key"])
    found = run(app, ["watermark", "read", marked, "--json"], env={"FIELDWISE_WATERMARK_KEY": "clé"})
    assert (wrote.exit_code, found.exit_code) == (0, 0) and json.loads(found.stdout)["text"] == "Ada"
    missed = run(app, ["watermark", "read", marked], env={"FIELDWISE_WATERMARK_KEY": KEY})
    assert missed.exit_code == 1 and "No mark was found" in missed.stdout and KEY not in missed.output


def test_version_1_is_still_read():
    found = watermark.read(STORED / "clip.mp4", "version 1")
    assert found.message == b"stored 1" and found.frames.tolist() == [*range(24)]


def test_the_decoder_lists_the_likeliest_words_first(rng):
    ranks = []
    for bits in rng.integers(2, size=(20, 96)):
        evidence = 0.75 * (1 - 2.0 * convolutional.encode(bits)) + rng.normal(size=384)
        ranks += np.flatnonzero((convolutional.decode(evidence, 64) == bits).all(axis=1))[:1].tolist()
    assert len(ranks) >= 17 and 10 < ranks.count(0) < len(ranks)


def test_resizing_is_cubic(rng):
    plane = ndimage.gaussian_filter(rng.normal(size=(90, 130)), 2).astype(np.float32) * 100
    for shape in ((37, 50), (200, 301)):
        expected = np.asarray(Image.fromarray(plane).resize(shape[::-1], Image.BICUBIC))
        assert abs(resized(plane, shape) - expected)[5:-5, 5:-5].max() < 1e-3
    added = with_change(np.full(shape, 20, np.uint8), plane, 40)
    assert abs(added - np.clip(20 + expected, 0, 40))[5:-5, 5:-5].max() < 0.501


def test_each_term_of_the_joint_map_acts_in_its_direction(rng):
    wall, patch = np.full((152, 272), 128, np.float32), np.zeros((152, 272), np.float32)
    patch[60:90, 120:150] = 1

    def strength(luma=wall, blue=wall, previous=None):
        return joint_map(luma, blue, luma if previous is None else previous, 0.8, 9)[75, 135]

    assert strength(wall + patch * rng.normal(0, 9, wall.shape).astype(np.float32)) > 2 * strength()
    assert strength(blue=wall + 30 * patch) > 1.1 * strength()
    assert strength(previous=wall + 30 * patch) < 0.8 * strength()
    assert strength(wall + 20 * ndimage.gaussian_filter(patch, 3)) < 0.95 * strength()
