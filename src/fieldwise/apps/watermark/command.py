"""fieldwise watermark embed, and fieldwise watermark read"""

import codecs
import getpass
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, group, verb
from fieldwise.core.errors import InputError

KEY_VARIABLE = "FIELDWISE_WATERMARK_KEY"
MAX_KEY_BYTES = 2**16
KeyFile = Annotated[
    str | None, Option(metavar="FILE", help=f"Holds the key.  [default: ${KEY_VARIABLE}, or else a prompt]")
]


@verb()
def embed(
    voice: Messages,
    source: Annotated[str, Argument(metavar="IN", help="A video or a picture.")],
    output: Annotated[
        str, Argument(metavar="OUT", help="A .mp4, .mkv or .y4m; or a .png, .jpg or .webp."), options.Writes()
    ],
    message: Annotated[str, Option(metavar="TEXT", help="Up to 8 bytes of text, or 16 hexadecimal digits.")],
    key_file: KeyFile = None,
    codec: Annotated[Literal["h264", "h265"], Option(help="For .mp4 and .mkv.")] = "h264",
    crf: Annotated[float, Option(help="The codec's constant rate factor. Lower is finer and larger.")] = 17,
    overwrite: options.Overwrite = False,
) -> Findings:
    """Write a copy with an invisible message in it."""
    from fieldwise.apps.watermark import api

    keywords: dict[str, Any] = {"codec": codec, "crf": crf, "overwrite": overwrite and "ours"}
    api.embed(source, output, message, _key(key_file, twice=True), progress=voice.progress, **keywords)
    voice.say(f"Marked {output}, and read the message back from it.")
    return {}


@verb()
def read(
    voice: Messages,
    source: Annotated[str, Argument(metavar="IN", help="A video or a picture.")],
    key_file: KeyFile = None,
    quick: Annotated[bool, Option("--quick", help="Stop once the message is sure, and number no frames.")] = False,
) -> Findings:
    """Print the message in a copy, and what was done to the copy. The exit status is 1 if there is no message."""
    from fieldwise.apps.watermark import api

    found = api.read(source, _key(key_file, twice=False), quick=quick, progress=voice.progress)
    voice.show(found)
    return found.to_dict() | {"failed": found.message is None}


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
