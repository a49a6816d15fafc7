"""A run's folder: the names of its files, making it, and keeping a second process out of it."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from parlour_agents.evaluation.run_folders import CONFIG, WAITING
from parlour_agents.loading import is_built_in
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_envs.errors import InputError
from parlour_envs.utils.files import DRAFTS, write_atomically
from parlour_train.runs.config import KEPT, Config, kept_folder
from parlour_train.runs.warm_starts import INIT

CHECKPOINT = Path("checkpoint") / "state.safetensors"
LOCK = CHECKPOINT.with_name("lock")


def is_run(folder: Path) -> bool:
    return (folder / CONFIG).is_file() or (folder / CHECKPOINT).is_file()


def is_unused(folder: Path) -> bool:
    """Whether a new run may take this folder.

    A run that was killed before it wrote its config leaves its lock, and perhaps copies of agents and a draft of a
    file. Those do not count.
    """
    if not folder.is_dir():
        return not folder.exists()
    names = {path.name for path in folder.iterdir() if not path.match(DRAFTS)}
    if LOCK.parent.name in names and not (folder / CHECKPOINT).exists():
        names -= {LOCK.parent.name, KEPT, INIT}
    return not names


def check_unused(folder: Path) -> None:
    if not is_unused(folder):
        advice = "Choose another --out, or --resume it." if is_run(folder) else "Choose another --out."
        raise InputError(f"{folder} already exists, and a run is never overwritten. {advice}")


def check_not_reserved(folder: Path) -> None:
    """Refuse a folder that a sweep has set aside for runs that it has not started yet."""
    whole_path = folder.resolve()
    for root in whole_path.parents[:2]:  # A sweep's runs are one or two levels below its own folder.
        if (root / WAITING / whole_path.relative_to(root)).is_dir():
            raise InputError(
                f"{folder} belongs to the sweep in {root}, which has not reached it yet. "
                "Choose another folder, or carry on with that sweep by using --resume."
            )


def new_folder(label: str) -> Path:
    """Make a folder under `runs/` that no other run has, even a run that starts at the same moment."""
    first_choice = Path("runs") / f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    folder = first_choice
    number = 1
    while True:
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            if not folder.exists():  # The obstacle is `runs` itself, so another name would not help.
                raise
        number += 1
        folder = first_choice.with_name(f"{first_choice.name}-{number}")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of a folder. The system frees the lock when this process ends, even if it is killed."""
    (folder / LOCK.parent).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"{folder} is being trained by another process. Stop that process first.") from None
    with lock:
        yield


def write_config(config: Config, folder: Path) -> None:
    """Write the config, and a copy of each saved agent that it names, so that the run needs no other folder."""
    for name, agent in config.kept.items():
        agent.save(kept_folder(folder, name))
    if isinstance(config.starting_agent, TrainedAgent) and not is_built_in(config.init):
        config.starting_agent.save(folder / INIT)
    write_atomically(folder / CONFIG, config.as_toml())


@contextlib.contextmanager
def claimed(config: Config, folder: Path) -> Iterator[Config]:
    """Lock an unused folder for a new run, and write the config there."""
    check_unused(folder)
    with locked(folder):
        check_unused(folder)  # Another process may have used the folder just before we got the lock.
        write_config(config, folder)
        yield config
