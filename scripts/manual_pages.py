"""A MkDocs hook that makes three pages from the source: the front page, and the two references."""

import re
import subprocess
import sys
from inspect import ismodule
from pathlib import Path

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import fieldwise

ROOT = Path(__file__).parent.parent


class Examples(Extension, Preprocessor):
    """Fences the examples of docstrings, which Markdown would take for quotations."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.preprocessors.register(self, "examples", 100)

    def run(self, lines: list[str]) -> list[str]:
        return re.sub(r"(?m)^>>> .*(\n.+)*", "```\n\\g<0>\n```", "\n".join(lines)).split("\n")


def on_config(config: MkDocsConfig) -> None:
    config.markdown_extensions.insert(0, Examples())


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {"index.md": front_page(), "library.md": library(), "command-line.md": command_line()}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def front_page() -> str:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    return readme.replace("](docs/", "](").replace("[MIT licence](LICENSE)", "MIT licence")


def library() -> str:
    public = [getattr(fieldwise, name) for name in fieldwise.__all__]
    members = [member for member in public if not ismodule(member)]
    members += [getattr(module, name) for module in filter(ismodule, public) for name in module.__all__]
    return "\n\n".join(["# Library reference", *(f"::: {member.__module__}.{member.__name__}" for member in members)])


def command_line() -> str:
    command = [sys.executable, "-m", "typer", "fieldwise.cli", "utils", "docs", "--name", "fieldwise"]
    return subprocess.check_output([*command, "--title", "Command-line reference"], text=True)
