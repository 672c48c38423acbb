"""Finds the manual's examples, and runs them in this process and the current folder."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

from fieldwise.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}


class Example(NamedTuple):
    language: str
    code: str

    @property
    def commands(self):
        """The words after `fieldwise`, for each such line of a shell example."""
        lines = re.findall(r"(?m)^fieldwise (.*)", self.code.replace("\\\n", "")) if self.language == "sh" else []
        return [shlex.split(line, comments=True) for line in lines]

    def run(self, names, adapt=list):
        """Python runs among `names`. `adapt` may change a command's words."""
        if self.language == "python":
            exec(self.code, names)
        for words in self.commands:
            expanded = [str(path) for word in words for path in (sorted(Path().glob(word)) if "*" in word else [word])]
            result = CliRunner().invoke(app, adapt(expanded), catch_exceptions=False)
            assert result.exit_code == 0, (words, result.output)


def examples(page):
    found = map(Example._make, re.findall(r"```(python|sh)\n(.*?)```", PAGES[page], re.DOTALL))
    return [example for example in found if example.language == "python" or example.commands]
