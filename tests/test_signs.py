"""Signs from landmarks: training, recognition, cutting at pauses, and files. None of this needs an extra."""

import csv
import io
import json
import pickle
import sys
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signers import ABSENT, SIGNS, at_rest, face, lessons, normalised, signed
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise import signs
from fieldwise.apps.signs import detection
from fieldwise.apps.signs.tracks import tracked
from fieldwise.apps.signs.warping import warping_distances
from fieldwise.cli import app

RELEASED = Path(__file__).parent / "data/signs-v1"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return signs.train(lessons(tmp_path_factory.mktemp("lessons"), np.random.default_rng(0)))


def best(model, clip):
    return model.recognise(clip)[0][0]


def mirrored(points):
    return points * [-1, 1, 1] + [1, 0, 0]


def assert_same(first, second):
    assert dict(first) == pytest.approx(dict(second), abs=1e-4)


def gap(frames, hands=(ABSENT, ABSENT)):
    return normalised(np.repeat([hands], frames, axis=0))


def test_time_warping_is_the_textbook_recursion(rng):
    queries, templates = rng.normal(size=(2, 11, 5, 3)).astype(np.float32)

    def cheapest(costs, i, j):
        if i < 0 or j < 0:
            return 0 if i == j else np.inf
        steps = (i - 1, j - 1, 2), (i - 1, j, 1), (i, j - 1, 1)
        return min(cheapest(costs, row, col) + weight * costs[i, j] for row, col, weight in steps)

    distances = warping_distances(queries, templates)
    for query, template in [(0, 0), (3, 7), (10, 2)]:
        costs = np.linalg.norm(queries[query, :, None] - templates[template], axis=-1)
        assert distances[query, template] == pytest.approx(cheapest(costs, 4, 4) / 10, rel=1e-5)


def test_hands_keep_their_tracks_as_they_cross_and_drop_out(rng):
    truth = at_rest() + np.linspace(0, 0.25, 20)[:, None, None, None] * [[[1, 0, 0]], [[-1, -1, 0]]]
    truth[5:8, 0], truth[15, 1] = np.nan, np.nan
    shuffled = np.array([rng.permutation(pair) for pair in truth])
    shuffled[15] = truth[15, 0] * [[[0.99]], [[1]]]  # found twice
    np.testing.assert_array_equal(tracked(shuffled), truth)


@pytest.mark.parametrize("gloss", SIGNS)
def test_a_new_signer_is_recognised_at_any_pace_in_any_frame_and_with_either_hand(model, rng, gloss):
    clip = signed(gloss, rng)
    answer = model.recognise(clip)
    assert answer[0][0] == gloss and answer[0][1] > 0.7
    assert_same(model.recognise(mirrored(clip)), answer)
    assert best(model, signed(gloss, rng, 60)) == best(model, signed(gloss, rng, resting=True)) == gloss
    assert best(model, signs.Landmarks(signed(gloss, rng, 90, aspect=9 / 16), aspect=9 / 16, rate=60)) == gloss


def test_one_example_of_each_is_enough_and_may_be_left_handed(tmp_path, rng):
    lessons(tmp_path, rng, signers="a")
    np.save(tmp_path / "take/a_1.npy", mirrored(signed("take", rng)))
    model = signs.train(tmp_path)
    assert [best(model, signed(gloss, rng)) for gloss in SIGNS] == list(SIGNS)
    assert model.validation.accuracy is None and "No accuracy" in str(model.validation)


def test_a_clip_of_several_takes_gives_an_example_for_each(tmp_path, rng):
    lessons(tmp_path, rng, signers="a")
    takes = np.concatenate([part for _ in range(3) for part in (signed("take", rng), gap(10))])
    np.save(tmp_path / "take/a_1.npy", takes)
    model = signs.train(tmp_path)
    assert len(model.hands_only.labels) == len(SIGNS) + 2 and not model.validation.held_out
    assert best(model, takes) == best(model, signed("take", rng)) == "take"


def test_twin_glosses_are_reported_as_confused_and_share_the_probability(tmp_path, rng):
    lessons(tmp_path, rng, signers="abcdef", glosses=["hello"])
    (tmp_path / "hello").rename(tmp_path / "goodbye")
    model = signs.train(lessons(tmp_path, rng, signers="abcdef"))
    report = model.validation
    assert (report.held_out, report.top_5, report.by_signer) == (36, 1, True)
    assert report.confused == (("goodbye", "hello", round(36 * (1 - report.accuracy))),)
    answers = [model.recognise(signed("hello", rng)) for _ in range(10)]
    assert all({first[0], second[0]} == {"hello", "goodbye"} for first, second, *_ in answers)
    assert np.mean([answer[0][1] for answer in answers]) < 0.7


def test_one_signers_takes_are_held_out_singly_and_add_no_confidence(tmp_path, rng):
    alone = signs.train(lessons(tmp_path, rng, signers=["IMG"]))
    for file in list(tmp_path.glob("*/*.npy")):
        for take in (2, 3, 4):
            np.save(file.with_name(f"IMG_{take}.npy"), np.load(file) + rng.normal(0, 3e-4, np.load(file).shape))
    model = signs.train(tmp_path)
    assert (model.validation.accuracy, model.validation.by_signer) == (1, False)
    assert "new signers may do worse" in str(model.validation)
    assert model.hands_only.sharpness == alone.hands_only.sharpness


def test_two_forms_of_one_clip_do_not_test_each_other(tmp_path, rng):
    for file in list(lessons(tmp_path, rng, ["anna"]).glob("*/*.npy")):
        signs.Landmarks(np.load(file)).save(file.with_suffix(".npz"))
    assert signs.train(tmp_path).validation.accuracy is None


def test_clips_outside_any_gloss_are_named(tmp_path, rng):
    np.save(lessons(tmp_path, rng) / "thanks.npy", signed("hello", rng))
    (reason,) = signs.train(tmp_path).left_out
    assert "thanks.npy" in reason and "sub-folder" in reason


MOUTHS = {"closed": lambda t: 0 * t, "opening": lambda t: t, "closing": lambda t: 1 - t}


def mouthed(mouth, rng, gloss="да"):
    hands = signed(gloss, rng)
    return signs.Landmarks(hands, face(rng, MOUTHS[mouth](np.linspace(0, 1, len(hands)))))


def mouth_lessons(folder, rng, examples):
    for mouth in MOUTHS:
        (folder / mouth).mkdir()
        for signer in range(examples):
            mouthed(mouth, rng).save(folder / mouth / f"{signer}.npz")
    (folder / "take").mkdir()
    mouthed("closed", rng, "take").save(folder / "take/0.npz")
    return folder


@pytest.mark.parametrize("examples", [1, 4])
def test_signs_that_differ_only_in_the_mouth_are_told_apart(tmp_path, rng, examples):
    model = signs.train(mouth_lessons(tmp_path, rng, examples))
    clips = [(mouth, mouthed(mouth, rng)) for mouth in [*MOUTHS] * 10]
    assert model.uses_face and all(best(model, clip) == mouth for mouth, clip in clips)
    # Without the face the hands still count, and the three are a matter of chance.
    assert np.mean([best(model, clip.hands) == mouth for mouth, clip in clips]) < 0.6
    assert best(model, signed("take", rng)) == "take"
    clip = clips[1][1]
    assert_same(model.recognise(signs.Landmarks(mirrored(clip.hands), mirrored(clip.face))), model.recognise(clip))


def test_clips_with_and_without_a_face_mix(model, tmp_path, rng):
    clip = mouthed("opening", rng)
    assert not model.uses_face and model.recognise(clip) == model.recognise(clip.hands)
    mixed = signs.train(lessons(mouth_lessons(tmp_path, rng, 3), rng, glosses=["hello", "big"]))
    assert [best(mixed, mouthed("closed", rng, gloss)) for gloss in ("hello", "big", "да")] == [
        "hello",
        "big",
        "closed",
    ]
    assert best(mixed, clip) == "opening"
    assert mixed.recognise(signs.Landmarks(clip.hands, 0 * clip.face)) == mixed.recognise(clip.hands)


@pytest.mark.parametrize("clip", [gap(9), gap(0), np.zeros((9, 2, 21, 3)), np.ma.masked_all((3, 2, 21, 3))])
def test_no_hand_gives_no_answer(model, clip):
    assert model.recognise(clip) == [] and model.transcribe(clip).signs == ()


@given(st.integers(0, 2**32), st.integers(1, 50), st.floats(0, 1), st.sampled_from([0, 1e-6, 1e-3, 0.1, 1, 1e30]))
def test_any_landmarks_give_sound_probabilities_or_a_refusal(model, seed, frames, missing, noise):
    rng = np.random.default_rng(seed)
    clip = signed(rng.choice(list(SIGNS)), rng, frames, resting=seed % 2) * rng.choice([1, 1, 0.01, 0])
    clip += rng.normal(0, noise, clip.shape)
    clip[rng.random((frames, 2)) < missing] = rng.choice([np.nan, np.inf, 0, 0.5])
    clip[rng.random(clip.shape) < missing / 200] = np.nan
    before = clip.copy()
    if (abs(clip[np.isfinite(clip)]) > 10).any():
        with pytest.raises(fw.InputError, match="MediaPipe's coordinates"):
            model.recognise(clip)
        return
    answer, timed = model.recognise(clip), model.transcribe(clip, rate=rng.choice([1, 15, 60])).signs
    assert np.array_equal(clip, before, equal_nan=True)
    for ranked in [answer] * bool(answer) + [sign.ranked for sign in timed]:
        glosses, chances = zip(*ranked, strict=True)
        assert set(glosses) == set(SIGNS) and sum(chances) == pytest.approx(1) and (np.diff(chances) <= 0).all()
    assert (np.diff([time for sign in timed for time in sign[:2]]) >= 0).all()
    if noise >= 1e-3:
        assert_same(model.recognise(mirrored(clip[:, ::-1])), answer)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"hands": np.zeros((4, 21, 3))}, r"\(frame, 2, 21, 3\), not \(4, 21, 3\)"),
        ({"hands": None}, "real numbers"),
        ({"face": np.zeros((3, 468, 3))}, "as many of each"),
        ({"face": np.zeros((4, 68, 3))}, "468 or 478"),
        ({"aspect": 0}, "aspect must be"),
        ({"rate": np.nan}, "rate must be"),
        ({"hands": np.zeros((3601, 2, 21, 3)), "rate": 1}, "over 60 minutes"),
    ],
)
def test_unusable_landmarks_are_refused(fields, reason):
    with pytest.raises(fw.InputError, match=reason):
        signs.Landmarks(**{"hands": gap(4)} | fields)


@pytest.mark.parametrize("rest", [(ABSENT, ABSENT), at_rest()], ids=["out of sight", "in view"])
def test_a_longer_clip_is_cut_at_its_rests(model, rng, rest):
    clip = np.concatenate([part for gloss in SIGNS for part in (gap(30, rest), signed(gloss, rng, 45))])
    clip[50:56] = np.nan  # a moment's loss of the hands is no pause
    clip[90:92] = signed("hello", rng, 2)  # nor is a false detection a sign
    timed = model.transcribe(clip, rate=30).signs
    assert [sign.gloss for sign in timed] == list(SIGNS)
    np.testing.assert_allclose([sign[:2] for sign in timed], 2.5 * np.arange(5)[:, None] + [1, 2.5], atol=0.1)


def test_signs_are_also_cut_where_the_hands_hold_still(model, rng):
    wave, one = signed("hello", rng, 15), signed("하나", rng, 60)
    one[25:29] += [[[[0.01]]], [[[0]]]] * 2  # a tremor
    timed = model.transcribe(np.concatenate([one, wave, wave[[-1] * 20], signed("big", rng, 20)]), rate=15).signs
    assert [sign.gloss for sign in timed] == ["하나", "hello", "big"]
    assert timed[0].end == pytest.approx(4, abs=0.2)


def test_tables_and_subtitles_keep_a_gloss_as_text(tmp_path):
    ranked = ("=<b>{да}&-->", 0.8764), ("하나", 0.1)
    transcript = signs.Transcript((signs.TimedGloss(59.9996, 3661.25, ranked),))
    for ending in ("csv", "srt", "vtt"):
        transcript.save(file := tmp_path / f"signs.{ending}")
        transcript.save(file, overwrite="ours")
    with (tmp_path / "signs.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == ["60.0", "3661.25", "'=<b>{да}&-->", "0.876", "하나", "0.1"]
    srt, vtt = ((tmp_path / f"signs.{ending}").read_text(encoding="utf-8") for ending in ("srt", "vtt"))
    assert vtt == "WEBVTT\n\n1\n00:01:00.000 --> 01:01:01.250\n=&lt;b&gt;{да}&amp;--&gt; (88%)\n\n"
    assert srt.replace("\u2060", "") == "1\n00:01:00,000 --> 01:01:01,250\n=<b>{да}&--> (88%)\n\n" and "<b" not in srt
    (tmp_path / "signs.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nA translation\n\n")
    with pytest.raises(fw.OutputExistsError, match="did not write"):
        transcript.save(tmp_path / "signs.srt", overwrite="ours")


def test_times_are_not_made_up_for_landmarks_without_a_rate(model, tmp_path, rng):
    clip = signed("big", rng)
    assert str(model.transcribe(clip)).startswith("big (")
    with pytest.raises(fw.InputError, match="--rate"):
        model.transcribe(clip, tmp_path / "signs.srt")
    assert not list(tmp_path.iterdir())


def test_a_folder_as_people_keep_one(tmp_path, rng, caplog):
    lessons(tmp_path, rng, glosses=["hello", "하나", "big"])
    for name in (".DS_Store", "notes.txt", "hello/Thumbs.db", "hello/._a_1.npy", "__MACOSX/big/a.npy", "big/cut.npy"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("stray")
    for name in ("empty", "unseen", nested := unicodedata.normalize("NFD", "하나/Day 2")):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
    np.save(tmp_path / "unseen/a.npy", gap(9))
    (tmp_path / "하나/a_1.npy").rename(tmp_path / nested / "ONE.NPY")
    steps = []
    model = signs.train(tmp_path, progress=lambda *step: steps.append(step))
    assert model.glosses == ("big", "hello", "하나") and model.validation.held_out == 9
    assert steps == [(done, 11) for done in range(1, 12)]
    reasons = "empty holds no", "cut.npy is damaged", "a.npy shows no hand", "gloss unseen has no usable"
    assert all(part in said and said in caplog.text for part, said in zip(reasons, model.left_out, strict=True))


def test_a_folder_that_cannot_teach_is_refused(tmp_path, rng):
    with pytest.raises(fw.InputNotFoundError):
        signs.train(tmp_path / "absent")
    lessons(tmp_path, rng, glosses=["big"])
    for folder in (tmp_path, tmp_path / "big"):
        with pytest.raises(fw.InputError, match="two are needed"):
            signs.train(folder)
    with pytest.raises(fw.ReadError, match="Cannot list"):
        signs.train(tmp_path / "big/a_1.npy")


def test_identical_examples_give_even_odds(tmp_path):
    for gloss in "ab":
        (tmp_path / gloss).mkdir()
        np.save(tmp_path / gloss / "still.npy", gap(1, at_rest()))
    assert dict(signs.train(tmp_path).recognise(gap(5, at_rest()))) == pytest.approx({"a": 0.5, "b": 0.5})


@pytest.mark.parametrize(("newest", "remedy"), [((9, 9), r"run pip install 'fieldwise\[signs\]'\.$"), ((3, 0), "3.12")])
def test_videos_are_refused_at_once_without_mediapipe(model, tmp_path, rng, monkeypatch, newest, remedy):
    monkeypatch.setitem(sys.modules, "mediapipe", None)
    monkeypatch.setattr(detection, "NEWEST_PYTHON", newest)
    (video := lessons(tmp_path, rng) / "take/z.mp4").touch()
    for job in (
        lambda: signs.train(tmp_path, progress=pytest.fail),
        lambda: model.recognise(video),
        lambda: model.transcribe(video, draw=tmp_path / "drawn.mp4"),
    ):
        with pytest.raises(fw.MissingExtraError, match=remedy):
            job()


def test_a_saved_model_answers_as_before_and_names_no_file(tmp_path, rng):
    model, clip = signs.train(mouth_lessons(tmp_path, rng, 2)), mouthed("opening", rng)
    model.save(tmp_path / "model")
    again = signs.load(tmp_path / "model")
    assert (again.glosses, again.validation) == (model.glosses, model.validation)
    for each in (clip, clip.hands):
        assert_same(again.recognise(each), model.recognise(each))
    with np.load(tmp_path / "model") as arrays:
        assert arrays["fieldwise signs"] == 1 and ".npz" not in str(arrays["description"])
    for target, overwrite in (("model", False), ("take/0.npz", True)):
        with pytest.raises(fw.OutputExistsError):
            model.save(tmp_path / target, overwrite=overwrite)


def test_the_files_of_version_1_give_their_recorded_answers():
    model, clip = signs.load(RELEASED / "mouths.signs"), signs.Landmarks.read(RELEASED / "clip.npz")
    recorded = json.loads((RELEASED / "answers.json").read_text())
    assert_same(model.recognise(clip), recorded["with_face"])
    assert_same(model.recognise(clip.hands), recorded["hands_only"])


def test_a_damaged_model_is_refused_or_is_still_right(tmp_path, rng):
    whole, clip = (RELEASED / "mouths.signs").read_bytes(), signed("take", rng)
    answer, refused = signs.load(RELEASED / "mouths.signs").recognise(clip), 0
    for place in [*rng.integers(len(whole), size=20), *range(len(whole) - 900, len(whole), 23)]:
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]):
            (tmp_path / "model").write_bytes(content)
            try:
                model = signs.load(tmp_path / "model")
            except fw.ReadError:
                refused += 1
            else:
                assert model.uses_face and model.recognise(clip) == answer
    assert refused > 80


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A pickle was opened.",)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"fieldwise signs": 2}, "version 2, from a later fieldwise"),
        ({"description": np.array(Trap())}, "damaged"),
        ({"hands_only/labels": np.arange(4) + 1}, "damaged"),
        ({"hands_only/templates": np.zeros((4, 11, 96))}, "damaged"),
        ({"with_face/sharpness": np.nan}, "damaged"),
    ],
)
def test_a_later_or_unsound_model_is_refused(tmp_path, change, reason):
    with np.load(RELEASED / "mouths.signs") as arrays:
        np.savez(tmp_path / "model.npz", **dict(arrays) | change)
    with pytest.raises(fw.ReadError, match=reason):
        signs.load(tmp_path / "model.npz")


def test_other_files_are_no_model_and_no_landmarks(model, tmp_path):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("hands", "text")
    for content in (b"", pickle.dumps(Trap()), zipped.getvalue()):
        (file := tmp_path / "other.npz").write_bytes(content)
        for job in (signs.load, model.recognise):
            with pytest.raises(fw.FieldwiseError, match=r"other\.npz"):
                job(file)
    for job in (signs.load, model.recognise):
        with pytest.raises(fw.InputNotFoundError):
            job(tmp_path / "absent.npy")


def test_the_verbs(tmp_path, rng, monkeypatch):
    def run(*words):
        return CliRunner().invoke(app, ["signs", *words], catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    lessons(tmp_path / "lessons", rng)
    np.save("clip.npy", np.concatenate([signed("да", rng, 15), gap(15), signed("big", rng, 15)]))
    assert run("train", "lessons", "class.signs").startswith("Right: 100%")
    assert json.loads(run("train", "lessons", "class.signs", "--overwrite", "--json"))["validation"]["held_out"] == 15
    with pytest.raises(fw.OutputExistsError, match="did not write"):
        run("train", "lessons", "clip.npy", "--overwrite")
    lines = run("recognise", "clip.npy", "clip.vtt", "--model", "class.signs", "--rate", "15").splitlines()
    assert [line.split()[:3] for line in lines] == [["0.00", "1.00", "да"], ["2.00", "3.00", "big"]]
    assert "00:00:02.000 --> 00:00:03.000\nbig" in Path("clip.vtt").read_text(encoding="utf-8")
    found = json.loads(run("recognise", "clip.npy", "--model", "class.signs", "--json"))["signs"]
    assert [(sign["start"], sign["gloss"]) for sign in found] == [(None, "да"), (None, "big")]
