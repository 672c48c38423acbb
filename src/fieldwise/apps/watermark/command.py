"""fieldwise watermark embed, and fieldwise watermark read"""

import codecs
import getpass
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, group, verb
from fieldwise.core.errors import FieldwiseError, InputError

KEY_VARIABLE = "FIELDWISE_WATERMARK_KEY"
MAX_KEY_BYTES = 2**16
Source = Annotated[str, Argument(metavar="IN", help="A video, a picture, or a folder of them.")]
KeyFile = Annotated[
    str | None, Option(metavar="FILE", help=f"Holds the key.  [default: ${KEY_VARIABLE}, or else a prompt]")
]


@verb()
def embed(
    voice: Messages,
    source: Source,
    output: Annotated[
        str, Argument(metavar="OUT", help="A .mp4, .mkv or .y4m; a .png, .jpg or .webp; or a folder."), options.Writes()
    ],
    message: Annotated[str, Option(metavar="TEXT", help="Up to 8 bytes of text, or 16 hexadecimal digits.")],
    key_file: KeyFile = None,
    codec: Annotated[Literal["h264", "h265"], Option(help="For .mp4 and .mkv.")] = "h264",
    crf: Annotated[float, Option(help="The codec's constant rate factor. Lower is finer and larger.")] = 17,
    overwrite: options.Overwrite = False,
) -> Findings:
    """Write a copy with an invisible message in it."""
    from fieldwise.apps.watermark import api, folders
    from fieldwise.io.writers.staging import writing

    key = _key(key_file, twice=True)
    keywords: dict[str, Any] = {"codec": codec, "crf": crf, "overwrite": overwrite and "ours"}

    def mark(original: str | Path, copy: str | Path) -> Findings:
        api.embed(original, copy, message, key, progress=voice.progress, **keywords)
        voice.say(f"Marked {copy}, and read the message back from it.")
        return {"output": str(copy)}

    if not Path(source).is_dir():
        return mark(source, output)
    copies = folders.copies_in(Path(output), folders.media_in(Path(source)))
    with writing(output):
        Path(output).mkdir(parents=True, exist_ok=True)
    return _batch(voice, lambda original: mark(original, copies[original]), list(copies))


@verb()
def read(
    voice: Messages,
    source: Source,
    key_file: KeyFile = None,
    quick: Annotated[bool, Option("--quick", help="Stop once the message is sure, and number no frames.")] = False,
) -> Findings:
    """Print the message in a copy, and what was done to the copy. The exit status is 1 if there is no message."""
    from fieldwise.apps.watermark import api, folders

    key = _key(key_file, twice=False)

    def told(copy: str | Path, heading: str = "") -> Findings:
        found = api.read(copy, key, quick=quick, progress=voice.progress)
        voice.show(f"{heading}{found}")
        return found.to_dict() | {"failed": found.message is None}

    def marked(copy: Path) -> Findings:
        if (found := told(copy, f"{copy.name}:\n"))["failed"]:
            raise InputError("No mark was found.")
        return found

    return _batch(voice, marked, folders.media_in(Path(source))) if Path(source).is_dir() else told(source)


def _batch(voice: Messages, job: Callable[[Path], Findings], files: list[Path]) -> Findings:
    """A file that fails does not stop the rest."""
    from fieldwise.engine.batch import BatchReport

    report, found = BatchReport(), {}
    for file in files:
        try:
            found[str(file)] = job(file)
            report.done.append(file)
        except FieldwiseError as error:
            report.failed[file] = str(error)
    if report.failed:
        print(report, file=sys.stderr)
    else:
        voice.say(report)
    return {"done": found, "skipped": [], "failed": {str(file): why for file, why in report.failed.items()}}


def _key(file: str | None, twice: bool) -> bytes | str:
    """Never from an argument, which other users and the shell's history would see."""
    if file is not None:
        return _key_in(Path(file))
    if KEY_VARIABLE in os.environ:
        return os.environ[KEY_VARIABLE]
    if not sys.stdin.isatty():
        raise InputError(f"There is no key, and no terminal at which to ask: give --key-file, or set {KEY_VARIABLE}.")
    key = getpass.getpass("Key: ")
    if twice and getpass.getpass("Key again: ") != key:
        raise InputError("The two keys differ: type the same one twice.")
    return key


def _key_in(path: Path) -> bytes | str:
    """A file of text gives the same key as its line typed at the prompt."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_KEY_BYTES + 1)
    except OSError as error:
        # Its name is left out, in case the key itself was given in its place.
        raise InputError(f"The key's file cannot be read ({error.strerror}): check --key-file.") from None
    if len(data) > MAX_KEY_BYTES:
        raise InputError(f"The key's file has over {MAX_KEY_BYTES} bytes: check --key-file.")
    with suppress(UnicodeDecodeError):
        return data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig")
    return data


watermark = group("watermark", "Mark a video or a picture, and read the mark from a copy.", embed, read)
