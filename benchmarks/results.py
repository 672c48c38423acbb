"""The manual's measured figures. Benchmarks `record` them in results.json, from which every table is written.

A page places a table with the lines `<!-- results: NAME -->` and `<!-- end -->`. Run this script after adding such a
pair, or after editing the file by hand.
"""

import json
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

FILE = Path(__file__).with_name("results.json")
PAGES = sorted(FILE.parent.parent.glob("docs/**/*.md"))
BLOCK = re.compile(r"<!-- results: (\S+) -->\n.*?<!-- end -->", re.DOTALL)


def record(name: str, headings: Sequence[str], rows: Iterable[Sequence[object]], *, keep: bool = True) -> None:
    """Prints a table as its rows come. Then, unless the run was only a trial, stores it and rewrites the manual."""
    print(f"\n{line(headings)}\n{line(['---'] * len(headings))}")
    cells = [list(headings)]
    for row in rows:
        cells.append([str(cell) for cell in row])
        print(line(cells[-1]), flush=True)
    if keep:
        source = f"From `python benchmarks/{Path(sys.argv[0]).name}`, on {processor()}."
        publish(load() | {name: {"source": source, "rows": cells}})


def load() -> dict[str, dict]:
    return json.loads(FILE.read_text(encoding="utf-8"))


def publish(tables: dict[str, dict]) -> None:
    text = json.dumps(dict(sorted(tables.items())), indent=1, ensure_ascii=False)
    # A row on each line, so that a diff reads as the table does.
    text = re.sub(r'\[\n +(".*?")\n +\]', lambda row: "[" + re.sub(r"\n +", " ", row[1]) + "]", text, flags=re.DOTALL)
    FILE.write_text(text + "\n", encoding="utf-8")
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), tables), encoding="utf-8")


def filled(page: str, tables: dict[str, dict]) -> str:
    def block(found: re.Match[str]) -> str:
        if not (table := tables.get(found[1])):  # not yet measured
            return found[0]
        headings, *rows = table["rows"]
        lines = "\n".join(map(line, [headings, ["---"] * len(headings), *rows]))
        return f"<!-- results: {found[1]} -->\n\n{lines}\n\n{table['source']}\n\n<!-- end -->"

    return BLOCK.sub(block, page)


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


if __name__ == "__main__":
    publish(load())
