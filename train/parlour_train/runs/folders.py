"""A run's folder: making it, claiming it, and keeping a second process out of it."""

import contextlib
import itertools
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import filelock

from parlour_envs.utils.files import DRAFTS, write_atomically
from parlour_train.runs.config import CONFIG, KEPT, Config, kept_folder
from parlour_envs.errors import InputError

CHECKPOINT = Path("checkpoint") / "state.safetensors"
LOCK = CHECKPOINT.with_name("lock")
FOR_VIEWING = PROGRESS, CURVE, TENSORBOARD = "progress.csv", "curve.png", "tensorboard"


@contextlib.contextmanager
def tolerantly() -> Iterator[None]:
    """For files that are only for viewing, which a spreadsheet may be holding open."""
    try:
        yield
    except OSError as error:
        warnings.warn(f"The run goes on, but a curve or log could not be written: {error}", stacklevel=1)


def is_run(folder: Path) -> bool:
    return (folder / CONFIG).is_file() or (folder / CHECKPOINT).is_file()


def check_unused(folder: Path) -> None:
    """What a run leaves if it is killed before its config is written does not count."""
    found = [path.relative_to(folder) for path in folder.iterdir()] if folder.is_dir() else []
    ours = {LOCK.parent, Path(KEPT)} if LOCK.parent in found and not (folder / CHECKPOINT).exists() else set()
    if folder.is_file() or any(name not in ours and not name.match(DRAFTS) for name in found):
        advice = "Choose another --out" + ", or --resume it" * is_run(folder)
        raise InputError(f"{folder} already exists, and a run is never overwritten. {advice}.")


def new_folder(label: str) -> Path:
    """Make a folder under `runs/` that no other run has, even one that starts at the same moment."""
    stem = Path("runs") / f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in itertools.count(1):
        folder = stem if number == 1 else stem.with_name(f"{stem.name}-{number}")
        if not folder.exists():
            try:
                folder.mkdir(parents=True)
                break
            except FileExistsError:
                if not folder.exists():
                    raise
    return folder


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    (folder / LOCK.parent).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{folder} is being trained by another process. Stop that one first.") from None
    with lock:
        yield


def write_config(config: Config, folder: Path) -> None:
    """With a copy of each saved agent that it names, so that the run needs nothing outside its folder."""
    for name, agent in config.kept.items():
        agent.save(kept_folder(folder, name))
    write_atomically(folder / CONFIG, config.as_toml())


@contextlib.contextmanager
def claimed(config: Config, folder: Path) -> Iterator[Config]:
    """Take an unused folder for a new run."""
    check_unused(folder)
    with locked(folder):
        check_unused(folder)
        write_config(config, folder)
        yield config
