"""The names of inputs, without the secrets that an address may hold."""

import os
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

# A URL, also as `pathlib` leaves it with one slash, or one of GDAL's remote file systems.
_ADDRESS = re.compile(
    r"\b(?:https?|ftps?|s3|gs|az|abfss?|oss|hdfs|webhdfs)(?::/|%3A%2F)|/vsi(?!zip|gzip|tar|mem)\w+[/?]", re.I
)
_PASSWORD = re.compile(r"(?<=:/)(/?)[^/\s]*@")
# A query runs to the next blank or quotation mark, but leaves the punctuation of the sentence that it stands in.
_QUERY = re.compile(r"""[?#][^\s"'}]*(?<![:,.)])""")


def is_remote(path: str | os.PathLike[str]) -> bool:
    return bool(_ADDRESS.search(os.fspath(path)))


def redacted(text: str) -> str:
    """A path or a message, without the password and the query of any URL in it.

    >>> redacted("Cannot read https://me:secret@example.org/vv.tif?token=secret (404).")
    'Cannot read https://example.org/vv.tif (404).'
    """
    return re.sub(r"\S+", lambda word: _bare(word[0]) if is_remote(word[0]) else word[0], text)


def file_name(path: str | os.PathLike[str]) -> PurePosixPath:
    """The last part of a path or URL, from which to take a name, an ending or a date.

    >>> file_name("https://example.org/2024/vv.tif?expires=20250101").stem
    'vv'
    """
    text = os.fspath(path)
    return PurePosixPath(os.path.basename((_bare(text) if is_remote(text) else text).rstrip("/")))  # noqa: PTH119


def _bare(address: str) -> str:
    # GDAL also takes a URL among options, as in /vsicurl?header.Authorization=...&url=...
    address = re.sub(r"/vsicurl\?(?:.*&)?url=([^&]*)\S*", lambda found: unquote(found[1]), address)
    return _QUERY.sub("", _PASSWORD.sub(r"\1", address))
