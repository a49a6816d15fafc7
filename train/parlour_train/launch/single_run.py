"""Starts or resumes one run: checks its config, takes its folder, and hands a `Run` to its learner."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.utils import set_random_seed

from parlour_agents.evaluation.run_folders import UnfinishedRun, runs_of, warn_if_unfinished
from parlour_agents.jobs import stopping
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.errors import InputError
from parlour_envs.utils.checks import as_list
from parlour_envs.utils.threads import ThreadPool
from parlour_train.launch.command_lines import repeat_command, resume_command
from parlour_train.launch.resuming import reopened
from parlour_train.learners import find_learner
from parlour_train.learners.common.setup import pick_device
from parlour_train.models.trained_network import freeze, make_network
from parlour_train.runs.config import Config
from parlour_train.runs.evaluation import check_exploitability
from parlour_train.runs.folders import check_not_reserved, check_unused, claimed, new_folder
from parlour_train.runs.report import Result, stopped_result
from parlour_train.runs.run import EvaluationHook, Run, StoppedByHook
from parlour_train.runs.warm_starts import settings_for_start


def start_run(
    config: Config, out: str | Path | None, quiet: bool, callback: Any = None, on_evaluation: Any = None
) -> Result:
    """Train in `out`, or else in a new folder under `runs/`."""
    callbacks = _as_callbacks(callback)
    _check_takes_callbacks(config, callbacks)
    _check_hook(on_evaluation)
    if out is not None:
        check_unused(Path(out))
        check_not_reserved(Path(out))
    config = config.with_agents_kept().with_threads()
    check_config(config)
    name_unfinished_agents(config)
    folder = new_folder(config.game.short_id) if out is None else Path(out)
    with claimed(config, folder):
        return _with_resume_command(train_in_folder(config, folder, quiet, callbacks, on_evaluation), config)


def resume_run(
    folder: Path,
    game: str | Game | None,
    changes: Mapping[str, Any],
    quiet: bool,
    callback: Any = None,
    on_evaluation: Any = None,
) -> Result:
    """Carry on the run in `folder`, with these changes to its settings."""
    callbacks = _as_callbacks(callback)
    _check_hook(on_evaluation)

    def check(config: Config) -> None:
        _check_takes_callbacks(config, callbacks)
        check_config(config)

    with reopened(folder, game, changes, check) as config:
        return _with_resume_command(train_in_folder(config, folder, quiet, callbacks, on_evaluation), config)


def check_config(config: Config, trains_here: bool = True) -> None:
    """Find the mistakes that only loading can show, before anything is written.

    The device is checked only if `trains_here`, since another machine may have other devices.
    """
    config.load_opponents()
    if trains_here:
        pick_device(config.device)
    learner = find_learner(config.settings.algo)
    if learner.check is not None:
        learner.check(config)
    if config.starting_agent is not None:
        settings_for_start(config, stated=config.settings.as_json())
    check_exploitability(config)


def name_unfinished_agents(config: Config) -> None:
    """Warn of each opponent, target or start that comes from an unfinished run. The config's agents must be kept."""
    if config.starting_agent is not None and not config.settings.from_target:
        warn_if_unfinished(config.starting_agent)
    for agent in config.kept.values():
        for each in runs_of(agent).unfinished:
            message = f"The run {each.run} is unfinished: {each.progress}. Training plays against it as it is now."
            warnings.warn(message, UnfinishedRun, stacklevel=1)


def train_in_folder(
    config: Config,
    folder: Path,
    quiet: bool,
    callbacks: Sequence[BaseCallback] = (),
    on_evaluation: EvaluationHook | None = None,
    on_save: Callable[[], None] | None = None,
    reported_folder: Path | None = None,
) -> Result:
    """Train in a folder that is locked already, from its checkpoint if it has one. See `Run.from_config`."""
    learner = find_learner(config.settings.algo)
    run = Run.from_config(config, folder, quiet, repeat_command(config), on_save, reported_folder, on_evaluation)
    with _using_threads(config.settings.threads or 1), contextlib.suppress(KeyboardInterrupt), run:
        set_random_seed(int(run.rng.integers(2**32)))
        # Compiling and imitating take a while, so Ctrl-C does not wait for the next update.
        with stopping.holding(False), contextlib.suppress(StoppedByHook):
            run.stop_if_asked()
            learner.train(run, callbacks)
    if run.result is not None:
        return run.result
    # The run was stopped before the learner had shown it a policy.
    untrained = freeze(make_network(config), config.game, run.greedy, config.observation_options)
    return stopped_result(reported_folder or folder, untrained, run.saved_steps)


@contextlib.contextmanager
def _using_threads(count: int) -> Iterator[None]:
    """A learner plays and updates at the same time, so each call of torch gets half of the threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, count // 2))
    try:
        with ThreadPool(count).as_current():
            yield
    finally:
        torch.set_num_threads(before)


def _as_callbacks(given: Any) -> list[BaseCallback]:
    callbacks = []
    for callback in [] if given is None else as_list(given):
        if isinstance(callback, BaseCallback):
            callbacks.append(callback)
        elif callable(callback) and not isinstance(callback, type):
            callbacks.append(ConvertCallback(callback))
        else:
            raise InputError(f"callback must be an SB3 callback, a function or a list of them, not {brief(given)}.")
    return callbacks


def _check_takes_callbacks(config: Config, callbacks: Sequence[BaseCallback]) -> None:
    algo = config.settings.algo
    if callbacks and not find_learner(algo).takes_callbacks:
        raise InputError(f"{algo} is not a stable-baselines3 model, so it takes no callback. Use on_evaluation.")


def _check_hook(on_evaluation: Any) -> None:
    if on_evaluation is not None and not callable(on_evaluation):
        raise InputError(f"on_evaluation must be a function of one evaluation's results, not {brief(on_evaluation)}.")


def _with_resume_command(result: Result, config: Config) -> Result:
    if not result.interrupted:
        return result
    return replace(result, report=f"{result.report} Carry on with: {resume_command(result.folder, [config])}")
