"""The signature by which a file says that fieldwise wrote it, and from what."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fieldwise import __version__
from fieldwise.io.writers.existing import signature

SOFTWARE = "fieldwise"
# A fingerprint is of a file's size and of three pieces of this length, so that it costs nothing on a large scene.
PIECE_BYTES = 2**16
MAX_FINGERPRINTS = 4
_SIGNATURE = re.compile(rf"{SOFTWARE} \S+(?: \(step (\d+)(?:, from ([0-9a-f ]+))?\))?")


@dataclass(frozen=True)
class Provenance:
    step: int = 1
    """How many times fieldwise has run on the way to this file."""
    sources: tuple[str, ...] = ()
    """Fingerprints of the first inputs. They tell nothing of names or paths."""

    @classmethod
    def of(cls, inputs: Sequence[str]) -> Self:
        """That of a result which is made from these files."""
        files = list(map(Path, inputs[:MAX_FINGERPRINTS]))
        before = cls.read(files[0]) if files else None
        return cls(before.step + 1 if before else 1, tuple(filter(None, map(fingerprint, files))))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if the file is not signed, or is not there."""
        with suppress(Exception):  # Each format's library has errors of its own, and all mean the same here.
            if found := _SIGNATURE.match(signature(path.absolute())):
                return cls(int(found[1] or 1), tuple((found[2] or "").split()))
        return None

    def __str__(self) -> str:
        return f"{SOFTWARE} {__version__} (step {self.step}{', from ' * bool(self.sources)}{' '.join(self.sources)})"


def fingerprint(path: Path) -> str | None:
    """None for anything but a local file."""
    with suppress(OSError), path.open("rb") as file:
        digest = hashlib.sha256(str(size := path.stat().st_size).encode())
        for start in (0, size // 2, max(size - PIECE_BYTES, 0)):
            file.seek(start)
            digest.update(file.read(PIECE_BYTES))
        return digest.hexdigest()[:12]
    return None
