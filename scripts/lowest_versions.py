"""Print the library's dependencies, and those of a cluster, each pinned to the lowest version that it may have."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in (*project["dependencies"], *project["optional-dependencies"]["cluster"]):
    print(requirement.replace(">=", "=="))
