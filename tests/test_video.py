"""Videos are read upright, and written with everything but their pictures unchanged."""

import av
import numpy as np
import pytest
from videos import SUBTITLE, decoded, drawn, film, packets

import fieldwise as fw
from fieldwise.io.video import Frame, Video
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.video import VideoOutput

PICTURES = drawn()


def copy(source, target, form=Frame.planes, overwrite=False, **settings):
    with Video(source) as video:
        output = VideoOutput("output", video, **settings)
        with open_outputs([output], {"output": target}, overwrite=overwrite) as (sink,):
            for frame in video:
                sink.write(frame, form(frame))
    return target


def shown(path):
    with Video(path) as video:
        return np.stack([np.moveaxis(frame.rgb(), 0, 2) for frame in video]).astype(int)


@pytest.mark.parametrize(("given", "wanted"), [(".mp4", ".mp4"), (".mp4", ".mkv"), (".mkv", ".mkv")])
@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_sound_subtitles_and_uneven_timing_are_kept(tmp_path, given, wanted, codec):
    times = [0, 40, 80, 100, 200, 240, 250, 300, 340, 380, 420, 460]
    source = film(tmp_path / f"in{given}", PICTURES, times=times, sound=True, subtitles=True)
    result = copy(source, tmp_path / f"out{wanted}", codec=codec)
    video, sound = packets(result, "video"), packets(result, "audio")
    start = video[0][0]
    assert [time - start for time, _ in video] == times
    assert [(time - start, data) for time, data in sound] == [
        (time - packets(source, "video")[0][0], data) for time, data in packets(source, "audio")
    ]
    assert [time - start for time, data in packets(result, "subtitles") if data.endswith(SUBTITLE)] == [100]
    with av.open(result) as file:
        assert file.streams.audio[0].language == "fra"


@pytest.mark.parametrize("turn", [(90, False), (180, False), (270, False), (0, True), (90, True)])
@pytest.mark.parametrize("form", [Frame.planes, Frame.rgb])
def test_a_turned_video_is_read_upright_and_stays_so(tmp_path, turn, form):
    source = film(tmp_path / "in.mp4", PICTURES[:3], turn=turn)
    upright = np.rot90(decoded(source), turn[0] // 90, (1, 2))[:, :, :: -1 if turn[1] else 1]
    assert np.array_equal(shown(source), upright)
    for ending in (".mp4", ".mkv", ".y4m"):
        assert abs(shown(copy(source, tmp_path / f"out{ending}", form, crf=5)) - upright).mean() < 2
    assert decoded(tmp_path / "out.mp4").shape == decoded(source).shape


@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p", "yuv422p", "yuv420p10le", "yuv444p"])
def test_y4m_is_exact_and_every_format_keeps_its_levels(tmp_path, pixels):
    source = film(tmp_path / "in.mp4", PICTURES[:3, :47] if "444" in pixels else PICTURES[:3], pixels=pixels)
    with Video(source) as before, Video(copy(source, tmp_path / "out.y4m")) as after:
        for old, new in zip(before, after, strict=True):
            assert all(map(np.array_equal, old.planes(), new.planes()))
    assert abs(shown(after.path) - shown(source)).mean() < 1
    assert abs(shown(copy(source, tmp_path / "out.mp4", Frame.rgb, crf=1)) - shown(source)).mean() < 2


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".y4m"])
def test_a_video_cut_short_is_refused_and_leaves_no_output(tmp_path, ending):
    whole = film(tmp_path / f"in{ending}", drawn(60), movflags="faststart")
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    with pytest.raises(fw.ReadError, match="damaged or cut short"):
        copy(whole, tmp_path / "out.mp4")
    assert list(tmp_path.iterdir()) == [whole]


def test_overwritten_bytes_are_noticed(tmp_path):
    source = film(tmp_path / "in.mp4", PICTURES)
    data = source.read_bytes()
    source.write_bytes(data[:1200] + bytes(300) + data[1500:])
    with pytest.raises(fw.ReadError, match="damaged"):
        shown(source)


def test_no_character_of_a_path_has_a_meaning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "concat:a|b%d").mkdir()
    film(folder / "pipe:0%03d?.mp4", PICTURES)
    assert len(shown(copy("concat:a|b%d/pipe:0%03d?.mp4", "concat:a|b%d/tee:%d.MKV"))) == len(PICTURES)


def test_a_playlist_does_not_lead_to_other_files(tmp_path):
    film(tmp_path / "other.mp4", PICTURES)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(fw.ReadError, match="cannot be opened as a video"):
        Video(tmp_path / "list.mp4")


@pytest.mark.parametrize("ending", [".mp4", ".mkv"])
def test_only_an_earlier_result_is_replaced(tmp_path, ending):
    source, other = (film(tmp_path / f"{name}{ending}", PICTURES) for name in ("in", "other"))
    for kept in (source, other):
        with pytest.raises(fw.OutputExistsError):
            copy(source, kept, overwrite="ours")
    copy(source, copy(source, tmp_path / f"out{ending}"), overwrite="ours")


def test_subtitles_that_do_not_fit_are_not_dropped(tmp_path):
    with pytest.raises(fw.InputError, match=r"subtitle.*write \.mkv"):
        copy(film(tmp_path / "in.mkv", PICTURES, subtitles=True), tmp_path / "out.mp4")


def test_a_copy_does_not_say_where_it_was_filmed(tmp_path):
    tags = {"location": "+48.8577+002.2950/", "title": "Lesson"}
    source = film(tmp_path / "in.mkv", PICTURES[:3], tags=tags)
    assert b"48.8577" in source.read_bytes()
    for ending in (".mp4", ".mkv"):
        result = copy(source, tmp_path / f"out{ending}")
        with av.open(result) as file:
            assert file.metadata["title"] == "Lesson" and "48.85" not in str(file.metadata)
        assert b"48.85" not in result.read_bytes()


def test_a_tag_that_is_not_utf_8_does_not_stop_a_copy(tmp_path):
    source = film(tmp_path / "in.mp4", PICTURES[:3], tags={"title": "Lecon"})
    source.write_bytes(source.read_bytes().replace(b"Lecon", "Leçon".encode("latin-1")))
    for ending in (".mp4", ".mkv"):
        with Video(copy(source, tmp_path / f"out{ending}")) as video:
            assert len(list(video)) == 3


def test_a_turned_frame_is_resized_as_it_is_shown(tmp_path):
    source = film(tmp_path / "in.mp4", PICTURES[:1], turn=(90, False))
    with Video(source) as video:
        small = np.moveaxis(next(iter(video)).rgb((32, 24)), 0, 2)
    assert abs(small - shown(source)[0].reshape(32, 2, 24, 2, 3).mean(axis=(1, 3))).mean() < 3
