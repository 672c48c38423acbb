"""The examples in a training folder, which has a sub-folder for each gloss."""

import logging
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fieldwise.apps.signs import landmarks, media
from fieldwise.apps.signs.detection import solutions
from fieldwise.apps.signs.pauses import between_rests
from fieldwise.apps.signs.tracks import Sign
from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.types import PathLike
from fieldwise.io import video_formats

ENDINGS = (*video_formats.ENDINGS, ".gif", *media.PHOTOGRAPHS, *landmarks.ENDINGS)
# Hidden files, and what archivers, network drives and Windows leave behind.
HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE")
MAX_EXAMPLES = 10_000

log = logging.getLogger(__name__)


class Example(NamedTuple):
    gloss: str
    file: Path
    signer: str
    """A guess: the first word of its path within the gloss's folder."""
    sign: Sign


@dataclass
class Folder:
    path: Path
    files: dict[Path, str] = field(default_factory=dict)
    """The gloss of each."""
    left_out: list[str] = field(default_factory=list)
    """A sentence for each file or gloss that is of no use."""

    @classmethod
    def listed(cls, name: PathLike) -> "Folder":
        """Everything that can be refused without reading an example is refused here."""
        if not (folder := cls(Path(name))).path.exists():
            raise InputNotFoundError.at(name)
        try:
            entries = sorted(entry for entry in folder.path.iterdir() if not entry.name.startswith(HIDDEN))
            for entry in filter(Path.is_dir, entries):
                folder._add(entry)
        except OSError as error:
            raise ReadError(f"Cannot list {name} ({error.strerror}): give a folder of sub-folders.") from None
        folder._check(set(folder.files.values()), len(folder.files))
        for loose in (entry for entry in entries if entry.suffix.lower() in ENDINGS and not entry.is_dir()):
            folder._leave_out(f"{loose} has no gloss: to learn from it, move it into a sub-folder of that name.")
        if any(file.suffix.lower() not in landmarks.ENDINGS for file in folder.files):
            solutions()
        return folder

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(str(file.absolute()) for file in self.files)

    def examples(self, progress: media.Progress) -> list[Example]:
        """A clip with rests in it gives an example for each time that the sign is made."""
        found: list[Example] = []
        for done, (file, gloss) in enumerate(self.files.items(), 1):
            try:
                clip = landmarks.Clip(media.landmarks_of(file, face=True))
            except (InputError, ReadError, InputNotFoundError) as error:
                self._leave_out(str(error))
            else:
                signer = re.split(r"[-_ .]", file.relative_to(self.path).parts[1])[0]
                spans = between_rests(clip.hands, clip.rate)
                found += [Example(gloss, file, signer, clip.sign(span)) for span in spans]
                if not spans:
                    self._leave_out(f"{file} shows no hand: film it again, with the hands in the picture.")
            if progress:
                progress(done, len(self.files))
        glosses = {example.gloss for example in found}
        self._check(glosses, len(found))
        for gloss in sorted(set(self.files.values()) - glosses):
            self._leave_out(f"The gloss {gloss} has no usable example, and will never be recognised: add one.")
        return found

    def _add(self, folder: Path) -> None:
        # macOS stores names decomposed, and Hangul then compares and draws differently.
        gloss = " ".join(unicodedata.normalize("NFC", folder.name).split())
        if not gloss or any(unicodedata.category(letter) in ("Cs", "Cc") for letter in gloss):
            raise InputError(f"The name of the folder {folder.name!a} is not readable text: rename it.")
        shown = (p for p in folder.rglob("*") if not any(n.startswith(HIDDEN) for n in p.relative_to(folder).parts))
        files = sorted(file for file in shown if file.suffix.lower() in ENDINGS and not file.is_dir())
        self.files |= dict.fromkeys(files, gloss)
        if not files:
            self._leave_out(f"{folder} holds no video, photograph or landmarks.")

    def _leave_out(self, reason: str) -> None:
        self.left_out.append(reason)
        log.warning(f"Left out: {reason}")

    def _check(self, glosses: set[str], examples: int) -> None:
        if len(glosses) < 2:
            raise InputError(
                f"{self.path} has usable examples of {len(glosses)} gloss(es), and two are needed: "
                "give a folder with a sub-folder of videos, photographs or landmarks for each."
            )
        if examples > MAX_EXAMPLES:
            raise InputError(f"{self.path} has {examples:,} examples: keep {MAX_EXAMPLES:,} at most.")
