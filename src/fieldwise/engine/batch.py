"""One job on every scene of a folder."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fieldwise.core.errors import ClusterError, FieldwiseError, InputError, OutputExistsError, ReadError
from fieldwise.core.types import PathLike
from fieldwise.core.window import Window
from fieldwise.io.readers.folders import is_scene, scenes_in
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.writers import sidecars
from fieldwise.io.writers.provenance import Provenance, fingerprint
from fieldwise.io.writers.staging import remove_abandoned, writing

# It stands for a scene's name in the name of an output.
NAME = "{}"


@dataclass(frozen=True)
class BatchReport:
    """What became of each scene of a batch.

    Attributes
    ----------
    done, skipped : list of Path
        The scenes that were run now, and those that were already finished.
    failed : dict
        Why each of the others failed.
    """

    done: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failed: dict[Path, str] = field(default_factory=dict)

    def __str__(self) -> str:
        counts = f"{len(self.done):,} done, {len(self.skipped):,} skipped as finished, {len(self.failed):,} failed."
        # A bad option fails every scene alike, and is told once.
        alike = defaultdict(list)
        for scene, reason in self.failed.items():
            alike[reason].append(scene.name)
        return "\n".join([counts, *(f"  {', '.join(names)}: {reason}" for reason, names in alike.items())])


def batch(job: Callable[..., object], folder: PathLike, *outputs: PathLike, overwrite: bool = False) -> BatchReport:
    """Run a job on each raster of a folder, in the order of their names.

    A scene that fails does not stop the rest. One whose outputs are all there, and were not made from another scene,
    is skipped. Outputs appear only when they are whole, so running again finishes an interrupted batch.

    Parameters
    ----------
    job : callable
        It is called as `job(scene, *its outputs)`. If it fills a folder, its attribute `files` may name what it
        puts there, as that of `analyze` does.
    folder : path
        Where the scenes lie.
    *outputs : path
        In each, `{}` stands for the scene's name without its ending, as in `"clean/{}.tif"`.
    overwrite : bool, default False
        Run finished scenes again. The job is then given `overwrite="ours"`, which is true.

    Returns
    -------
    BatchReport

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fw.simulate(shape=(64, 64)).save(f"{folder}/scene.tif")
    ...     print(batch(fw.denoise_file, folder, folder + "/clean/{}.tif"))
    1 done, 0 skipped as finished, 0 failed.
    """
    patterns = [str(output) for output in outputs]
    if not patterns or not all(NAME in pattern for pattern in patterns):
        raise InputError(f"Each output of a batch needs {NAME} for the scene's name, as in clean/{NAME}.tif.")
    targets = _targets(scenes_in(Path(folder)), patterns)
    claims = Counter(path.resolve() for paths in targets.values() for path in paths)
    for parent in {path.parent for paths in targets.values() for path in paths}:
        remove_abandoned(parent)
    # A partial keeps its function's attributes under `func`.
    report, contents = BatchReport(), getattr(getattr(job, "func", job), "files", ())
    for scene, paths in targets.items():
        try:
            for path in (path for path in paths if claims[path.resolve()] > 1):
                raise InputError(f"{path} would hold two results: rename a scene, or give each output its own folder.")
            files = [path / name for path in paths for name in contents] or paths
            if not overwrite and _is_finished(scene, files):
                report.skipped.append(scene)
                continue
            for path in paths:
                with writing(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
            job(scene, *paths, **({"overwrite": "ours"} if overwrite else {}))
            report.done.append(scene)
        except ClusterError:
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, FieldwiseError) else repr(error)
            for path, pattern in zip(paths, patterns, strict=True):
                reason = reason.replace(str(path), pattern)
            report.failed[scene] = reason
    return report


def _targets(scenes: Sequence[Path], patterns: list[str]) -> dict[Path, list[Path]]:
    """Scenes whose names differ only in their endings keep those apart in their outputs."""
    stems = Counter(scene.stem.lower() for scene in scenes)
    names = {scene: scene.stem if stems[scene.stem.lower()] == 1 else scene.name.replace(".", "_") for scene in scenes}
    targets = {scene: [Path(pattern.replace(NAME, name)) for pattern in patterns] for scene, name in names.items()}
    for path in (path for paths in targets.values() for path in paths):
        if path.resolve().parent == scenes[0].parent.resolve() and is_scene(path):
            raise InputError(f"{path} would lie among the scenes, and pass for one: name another folder.")
    return targets


def _is_damaged(path: Path) -> bool:
    """A job of the user's own does not sign its files, so their last row is tried."""
    try:
        with suppress(InputError), open_scene(path, series=True) as scene:
            scene.read(Window(scene.shape[1] - 1, 0, *scene.shape[1:]))
    except ReadError:
        return True
    return False


def _is_finished(scene: Path, outputs: list[Path]) -> bool:
    """Empty files, which another program may have left, are removed."""
    for path in outputs:
        if path.is_file() and not path.stat().st_size:
            path.unlink()
    present = [path for path in outputs if path.is_file() or any(path.glob("[!.]*"))]
    for path in present:
        made, own = Provenance.read(path), fingerprint(scene)
        lacking = path.suffix == ".shp" and not all(part.exists() for part in sidecars.parts(path)[:2])
        if lacking or (made and made.sources and own and own not in made.sources):
            raise OutputExistsError(f"{path} is not this scene's result: name another folder, or set overwrite.")
        if not made and is_scene(path) and _is_damaged(path):
            raise OutputExistsError(f"{path} is damaged: delete it, or name another folder.")
    if 0 < len(present) < len(outputs):
        raise OutputExistsError("Only some of the outputs exist: set overwrite (--overwrite) to write them together.")
    return bool(present)
