"""The main job, and its report in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pyogrio
import pytest
from helpers import radar, read, write
from matplotlib import pyplot

from fieldwise import FieldwiseError, analyze, denoise, segment

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
HOSTILE = "<img src=x onerror=document.title=1>&amp;\"'{{7}}"
# Works the controls as a user would, and notes what is then on show.
DRIVER = """<script>addEventListener("load", () => {
  const shown = () => [...document.querySelectorAll(".frame img, .frame svg")].filter(e => e.checkVisibility());
  const names = () => shown().map(e => e.alt ?? "outlines");
  const set = (input, value) => { input.value = value; input.dispatchEvent(new Event("input", {bubbles: true})); };
  const seen = {start: names(), decoded: [...document.images].every(image => image.naturalWidth === 160)};
  for (const name of ["std", "removed"]) { document.querySelector(`[value=${name}]`).click(); seen[name] = names(); }
  document.querySelector("[name=outlines]").click();
  seen.outlines = names();
  seen.outlineWidth = document.querySelector("path").getBBox().width;
  set(document.querySelector("[type=range]"), 20);
  seen.clip = getComputedStyle(document.querySelector("img.before")).clipPath;
  const first = shown()[0].src;
  set(document.querySelector("select"), 1);
  seen.bandChanged = shown()[0].src !== first && shown().length === 3;
  seen.texts = ["h1", "option", "td"].map(tag => document.querySelector(tag).textContent);
  seen.requests = performance.getEntriesByType("resource").length;
  document.body.textContent = JSON.stringify(seen);
})</script>"""


@pytest.fixture
def scene(tmp_path, rng):
    bands = np.stack([radar(rng, 160)[1] for _ in range(2)]).astype(np.float32)
    bands[:, :20, :30] = np.nan
    return write(tmp_path / "a&lt;b '1'.tif", bands, edit=lambda dataset: dataset.set_band_description(1, HOSTILE))


def test_files_hold_what_the_single_tasks_give(tmp_path, scene):
    folder = tmp_path / "new" / "results"
    analyze(scene, folder)
    assert sorted(path.name for path in folder.iterdir()) == ["denoised.tif", "regions.gpkg", "report.html", "std.tif"]
    restored = denoise(scene)
    np.testing.assert_array_equal(read(folder / "denoised.tif"), restored.image)
    np.testing.assert_array_equal(read(folder / "std.tif"), restored.std)
    np.testing.assert_array_equal(pyogrio.raw.read(folder / "regions.gpkg")[3][1], segment(scene).table["pixels"])


def test_mistakes_and_interrupts_leave_nothing(tmp_path, scene):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze(scene, tmp_path / "new" / "results", progress=interrupt)
    with pytest.raises(FieldwiseError, match="is a file"):
        analyze(scene, scene)
    assert list(tmp_path.iterdir()) == [scene]
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(FileExistsError):
        analyze(scene, tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("image", [np.ones((1, 1)), np.zeros((2, 30, 40)), np.arange(600.0).reshape(2, 300)])
def test_degenerate_images_get_a_report(tmp_path, image):
    assert "No noise could be measured" in analyze(image, tmp_path).files[-1].read_text(encoding="utf-8")


def test_a_large_scene_gets_an_overview_and_a_detail(tmp_path, rng):
    page = analyze(np.tile(radar(rng, 300)[1], (1, 8)), tmp_path, "fast").files[-1].read_text(encoding="utf-8")
    assert "one pixel in 3 each way" in page
    assert "Full resolution" in page
    assert len(page) < 1_000_000


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on the path")
def test_report_in_a_browser(tmp_path, scene):
    page = analyze(scene, tmp_path).files[-1]
    page.write_text(page.read_text(encoding="utf-8") + DRIVER, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, check=True, timeout=120
    )
    assert json.loads(html.unescape(re.search(r"<body[^>]*>(.*)</body>", dom.stdout, re.DOTALL)[1])) == {
        "start": ["Denoised", "Before"],
        "decoded": True,
        "std": ["Uncertainty", "Before"],
        "removed": ["Ratio", "Before"],
        "outlines": ["Ratio", "Before", "outlines"],
        "outlineWidth": 160,
        "clip": "inset(0px 80% 0px 0px)",
        "bandChanged": True,
        "texts": [scene.name, HOSTILE, HOSTILE],
        "requests": 0,
    }


def test_plots(scene):
    pyplot.switch_backend("agg")
    restored, regions = denoise(scene), segment(scene)
    after = restored.plot(band=1).axes[1].images[0].get_array()
    np.testing.assert_allclose(after.filled(np.nan), 10 * np.log10(restored.image[1]), atol=1e-4)
    assert len(regions.plot().axes[0].collections[0].get_segments()) >= len(regions.polygons)
    with pytest.raises(FieldwiseError, match="from 0 to 1"):
        regions.plot(band=2)
    pyplot.close("all")
