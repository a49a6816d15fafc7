"""Many runs from one command: here, on local cores, or on a Ray cluster that shares no disk with this machine."""

import contextlib
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from parlour_agents.jobs import stopping, workers
from parlour_agents.jobs.dispatch import progress_bar
from parlour_agents.jobs.pools import Pool, WorkerLost, open_pool
from parlour_agents.formats.documents import read_json
from parlour_agents.policies.trained_agent import AGENT_FILE
from parlour_envs.utils.files import write_atomically
from parlour_envs.utils.imports import names_code
from parlour_envs.registry import find_game
from parlour_train.runs.config import CONFIG, Config
from parlour_train.runs.folders import CHECKPOINT, FOR_VIEWING, check_unused, claimed, is_run, tolerantly, write_config
from parlour_train.runs.resuming import reopened, stored_config
from parlour_envs.errors import InputError

WAITING = ".waiting"  # in a sweep's folder: the configs of the runs that have not started
_MOST_TRIES = 3
Files = dict[Path, bytes]


@dataclass
class Run:
    """`open` takes the run's folder, and gives its config."""

    folder: Path
    config: Config
    open: Callable[[], contextlib.AbstractContextManager[Config]]
    note: Path | None = None  # where it is listed as waiting
    tries: int = 0
    holds: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


def _new_run(config: Config, folder: Path, note: Path | None) -> Run:
    return Run(folder, config, lambda: claimed(config, folder), note)


def new_runs(root: Path, configs: Mapping[Path, Config]) -> list[Run]:
    """Each is listed as waiting before any starts, so that `--resume` finds them all. Paths are relative to `root`."""
    for place in configs:
        check_unused(root / place)
    runs = [
        _new_run(config, root / place, root / WAITING / place if place.parts else None)
        for place, config in configs.items()
    ]
    for run in runs:
        if run.note:
            write_config(run.config, run.note)
    return runs


def _places_in(root: Path) -> list[Path]:
    found = (path.parent.relative_to(root) for pattern in ("*", "*/*") for path in root.glob(f"{pattern}/{CONFIG}"))
    return sorted(place for place in found if place.parts[0] != WAITING)


def _is_finished(folder: Path, config: Config) -> bool:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        training = read_json(folder / AGENT_FILE)["training"]
        return "final" in training and training["config"]["steps"] == config.settings.steps
    return False


def stored_runs(root: Path, games: Sequence[str], changes: Mapping[str, Any]) -> tuple[list[Run], list[Config]]:
    """The runs in a sweep's folder that are yet to finish, and the configs of all. `root` may be a single run."""
    started = [Path()] if is_run(root) else _places_in(root)
    waiting = [place for place in _places_in(root / WAITING) if place not in started]
    named, runs, configs = {find_game(name): name for name in games}, [], []
    for place in started + waiting or [Path()]:
        folder, note = root / place, root / WAITING / place if place.parts else None
        config = stored_config(note if note and place in waiting else folder, None, changes)
        name = named.get(config.game)
        configs.append(config := replace(config, game_code=name if names_code(name) else None))
        if place in waiting:
            runs.append(_new_run(config, folder, note))
        elif not _is_finished(folder, config):
            runs.append(Run(folder, config, partial(reopened, folder, name, changes), note))
    if absent := set(named) - {config.game for config in configs}:
        raise InputError(f"{root} holds no run of {absent.pop().id}.")
    return runs, configs


def _forget(note: Path) -> None:
    shutil.rmtree(note, ignore_errors=True)
    with contextlib.suppress(OSError):
        for parent in note.parents:
            parent.rmdir()
            if parent.name == WAITING:
                break


def _files_in(folder: Path, sent: dict[Path, tuple[int, int]]) -> Files:
    """Those that have changed since they were last sent."""
    files = {}
    for path in sorted(folder.rglob("*")):
        name, stamp = path.relative_to(folder), ((found := path.stat()).st_mtime_ns, found.st_size)
        if path.is_file() and sent.get(name) != stamp:
            files[name], sent[name] = path.read_bytes(), stamp
    return files


def _train(config: Config, folder: Path, quiet: bool, checkpoint: Files | None) -> tuple[str, bool]:
    """Returns the report, and whether the run was stopped.

    Given `checkpoint`, even an empty one, this may be another machine: it trains aside, and posts each save back.
    """
    with workers.forwarding_stop(), contextlib.ExitStack() as stack:
        from parlour_train.runs.launch import carry_on

        if stopping.requested() or workers.line.stop_wanted():
            return "Stopped before it had begun.", True
        if checkpoint is None:
            result = carry_on(config, folder, quiet)
        else:
            aside, sent = Path(stack.enter_context(tempfile.TemporaryDirectory())), dict[Path, tuple[int, int]]()
            for name, content in checkpoint.items():
                write_atomically(aside / name, content)
            result = carry_on(config, aside, quiet, lambda: workers.line.post((folder, _files_in(aside, sent))), folder)
        return result.report, result.interrupted


class Sweep:
    """On a request to stop or an error, it starts no more runs, and waits for the open ones to be saved."""

    def __init__(self, runs: Sequence[Run], pool: Pool) -> None:
        self.waiting, self.pool = deque(runs), pool
        self.running: dict[Future[Any], Run] = {}
        self.error: Exception | None = None
        self.stopped = False

    def _start(self, run: Run) -> None:
        if not run.tries:
            run.config = run.holds.enter_context(run.open())
            if run.note:
                _forget(run.note)
        run.tries, stored = run.tries + 1, run.folder / CHECKPOINT
        checkpoint = None if self.pool.shares_disk else {CHECKPOINT: stored.read_bytes()} if stored.exists() else {}
        self.running[self.pool.submit(_train, run.config, run.folder, not self.pool.is_here, checkpoint)] = run

    def _save_mail(self) -> None:
        for folder, files in self.pool.mail():
            for name, content in files.items():
                with tolerantly() if name.parts[0] in FOR_VIEWING else contextlib.nullcontext():
                    write_atomically(folder / name, content)

    def _collect(self, future: Future[Any], bar: Any) -> None:
        run = self.running.pop(future)
        try:
            report, stopped = self.pool.result(future)
        except WorkerLost:
            if not self.pool.survives_losses or run.tries == _MOST_TRIES:
                raise
            bar.write(f"The worker of {run.folder} was lost, so the run goes on from its last checkpoint.")
            self.waiting.appendleft(run)
            return
        run.holds.close()
        self.stopped |= stopped
        bar.update(not stopped)
        bar.write(f"\n{run.config.game.title}, seed {run.config.settings.seed}\n{report}")

    def run(self, bar: Any) -> None:
        while self.running or (self.waiting and not self._is_ending()):
            try:
                if self._is_ending():
                    self.pool.ask_to_stop()
                elif self.waiting and len(self.running) < self.pool.width:
                    self._start(self.waiting.popleft())
                    continue
                done = wait(self.running, workers.POLL_SECONDS, FIRST_COMPLETED).done
                try:
                    self._save_mail()
                finally:
                    for future in done:
                        self._collect(future, bar)
            except Exception as error:
                self.error = self.error or error
                if isinstance(error, WorkerLost) and not self.pool.survives_losses:
                    break
        self.stopped |= bool(self.waiting)

    def _is_ending(self) -> bool:
        return self.stopped or stopping.requested() or self.error is not None


def run_sweep(runs: Sequence[Run], width: int, ray: str | None) -> bool:
    """Train these runs, and say whether all of them finished."""
    device = max((run.config.device for run in runs), default="cpu", key=lambda name: name != "cpu")
    with contextlib.ExitStack() as stack:
        for run in runs:
            stack.enter_context(run.holds)  # so they are let go only once the workers have gone
        sweep = Sweep(runs, stack.enter_context(open_pool(len(runs), width, ray, device, talks=True)))
        with stopping.listening(), stopping.holding(), progress_bar(len(runs), "runs") as bar:
            sweep.run(bar)
    if sweep.error:
        raise sweep.error
    return not sweep.stopped
