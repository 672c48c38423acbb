"""One job on every scene of a folder."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fieldwise.core.errors import ClusterError, FieldwiseError, InputError
from fieldwise.core.types import PathLike
from fieldwise.io.readers.folders import is_scene, scenes_in
from fieldwise.io.writers.staging import writing

# It stands for a scene's name in the name of an output.
NAME = "{}"


@dataclass(frozen=True)
class BatchReport:
    done: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)
    """Why each of these scenes failed."""

    def __str__(self) -> str:
        counts = f"{len(self.done):,} done, {len(self.skipped):,} skipped as finished, {len(self.failed):,} failed."
        # A bad option fails every scene alike, and is told once.
        alike = defaultdict(list)
        for scene, reason in self.failed.items():
            alike[reason].append(scene.name)
        return "\n".join([counts, *(f"  {', '.join(names)}: {reason}" for reason, names in alike.items())])


def batch(job: Callable[..., object], folder: PathLike, *outputs: PathLike, overwrite: bool = False) -> BatchReport:
    """Call `job(scene, *its outputs)` on each raster of a folder, in the order of their names.

    In each output, `{}` stands for the scene's name without its ending, as in `"clean/{}.tif"`. A scene that fails
    does not stop the rest. One whose outputs all exist is skipped, unless `overwrite` is set; outputs appear only when
    they are whole, so running again finishes an interrupted batch.

    >>> from functools import partial
    >>> from fieldwise import denoise_file
    >>> print(batch(partial(denoise_file, method="fast"), "scenes", "clean/{}.tif"))  # doctest: +SKIP
    """
    patterns = [str(output) for output in outputs]
    if not patterns or not all(NAME in pattern for pattern in patterns):
        raise InputError(f"Each output of a batch needs {NAME} for the scene's name, as in clean/{NAME}.tif.")
    targets = _targets(scenes_in(Path(folder)), patterns)
    report = BatchReport()
    for scene, paths in targets.items():
        finished = [not overwrite and path.exists() and not _is_empty_folder(path) for path in paths]
        if all(finished):
            report.skipped.append(scene)
            continue
        if any(finished):
            report.failed[scene] = "Only some of the outputs exist: set overwrite (--overwrite) to write them together."
            continue
        for path in paths:
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
        try:
            job(scene, *paths, **({"overwrite": True} if overwrite else {}))
        except ClusterError:
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, FieldwiseError) else repr(error)
            for path, pattern in zip(paths, patterns, strict=True):
                reason = reason.replace(str(path), pattern)
            report.failed[scene] = reason
        else:
            report.done.append(scene)
    return report


def _targets(scenes: Sequence[Path], patterns: list[str]) -> dict[Path, list[Path]]:
    """Scenes whose names differ only in their endings, or in case, keep those apart in their outputs."""
    stems = Counter(scene.stem.lower() for scene in scenes)
    names = {scene: scene.stem if stems[scene.stem.lower()] == 1 else scene.name.replace(".", "_") for scene in scenes}
    targets = {scene: [Path(pattern.replace(NAME, name)) for pattern in patterns] for scene, name in names.items()}
    for path in (path for paths in targets.values() for path in paths):
        if path.resolve().parent == scenes[0].parent.resolve() and is_scene(path):
            raise InputError(f"{path} would lie among the scenes, and pass for one: name another folder.")
    return targets


def _is_empty_folder(path: Path) -> bool:
    """A folder of results is finished if it holds more than the scratch of a run that was killed."""
    return path.is_dir() and not any(path.glob("[!.]*"))
