"""The Python examples of the manual run as printed."""

import re
from pathlib import Path

import pytest
from helpers import radar, write
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
EXAMPLES = [
    pytest.param(example, id=page.name)
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for example in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_runs_and_leaves_its_input_alone(example, tmp_path, monkeypatch, rng):
    scene = write(tmp_path / "scene.tif", radar(rng, 128)[1])
    before = scene.read_bytes()
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    exec(example, {})
    assert scene.read_bytes() == before
