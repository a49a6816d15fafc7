"""Find the runs of a method, such as `runs/a/*`, and tell the runs that finished from those that did not."""

import contextlib
import glob
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from parlour_agents.base import Agent
from parlour_agents.formats.documents import read_json, read_toml
from parlour_agents.loading import escape_existing_folder, folder_of, is_pattern, path_name
from parlour_agents.mixture_names import names_mixture, read_mixture
from parlour_agents.policies.mixture_agent import Mixture
from parlour_agents.policies.trained_agent import AGENT_FILE, TrainedAgent
from parlour_agents.solving.solvers import BestResponse
from parlour_envs.errors import InputError
from parlour_envs.utils.checks import as_list

# Training writes these. They are named here, because this package does not import `parlour_train`.
CONFIG = "config.toml"
BEST = "best"
WAITING = ".waiting"  # In a sweep's folder, this holds the configs of the runs that have not started.


class UnfinishedRun(UserWarning):
    """A run that was asked for has not finished its training."""


class Unfinished(NamedTuple):
    """A training run that has not used its whole budget of steps. Print it to get a sentence.

    Attributes:
        run: The run's name, which is usually its folder.
        progress: How far the run got, such as `"it has made 500 of 2,000 steps"`.
        included: Whether the run's agent counts in the results.
    """

    run: str
    progress: str
    included: bool

    def __str__(self) -> str:
        outcome = "It is included in the results." if self.included else "It is left out of the results."
        return f"The run {self.run} is unfinished: {self.progress}. {outcome}"


class Runs(list[Any]):
    """The runs of a method that are to be used, each in a form that `load` takes.

    Attributes:
        unfinished: The method's unfinished runs, whether or not they are used. Whoever shows results must name them.
    """

    def __init__(self, runs: Iterable[Any], unfinished: Iterable[Unfinished]) -> None:
        super().__init__(runs)
        self.unfinished = list(unfinished)


def runs_of(spec: Any, include_unfinished: bool = False) -> Runs:
    """Find the runs of a method, and leave out those that are unfinished.

    Args:
        spec: One agent, a pattern such as `"runs/a/*"`, or a list of those. One agent is used even if it is
            unfinished, since it is not averaged with any other.
        include_unfinished: Whether to use the latest agent of each unfinished run, if it has saved an agent.

    Returns:
        The list of runs to use. Its attribute `unfinished` describes each unfinished run.

    Raises:
        InputError: If there is no run to use.
    """
    given = as_list(spec)
    if not given:
        raise InputError("A method needs at least one run.")
    is_alone = len(given) == 1 and not is_pattern(given[0])
    candidates: list[Any] = []
    for item in given:
        candidates += _matching_runs(item) if is_pattern(item) else [item]
    used = []
    unfinished = []
    for run in candidates:
        progress = _progress_if_unfinished(run)
        is_used = progress is None or ((include_unfinished or is_alone) and _has_agent(run))
        if is_used:
            used.append(run)
        if progress is not None:
            unfinished.append(Unfinished(_name_of(run), progress, is_used))
    if not used:
        reasons = " ".join(f"The run {each.run} is unfinished: {each.progress}." for each in unfinished)
        advice = "Finish the training with --resume."
        if any(map(_has_agent, candidates)):
            advice += " To use unfinished runs, give --include-unfinished, or include_unfinished=True in Python."
        raise InputError(f"There is no finished run to use. {reasons} {advice}")
    return Runs(used, unfinished)


def warn_of_unfinished(unfinished: Iterable[Unfinished]) -> None:
    """Name these runs in warnings, which point at the line that called the caller."""
    for run in unfinished:
        warnings.warn(str(run), UnfinishedRun, stacklevel=3)


def warn_if_unfinished(agent: Any) -> None:
    """Name an agent that is used on its own, and not scored, if it comes from an unfinished run."""
    progress = _progress_if_unfinished(agent)
    if progress:
        warnings.warn(f"The run {_name_of(agent)} is unfinished: {progress}.", UnfinishedRun, stacklevel=3)


def count_unfinished(unfinished: Sequence[Unfinished]) -> list[str]:
    """The phrases that follow a method's number of runs in a table or a legend, such as `"1 unfinished"`."""
    included = sum(run.included for run in unfinished)
    counts = {"unfinished": included, "more left out": len(unfinished) - included}
    return [f"{count} {words}" for words, count in counts.items() if count]


def _matching_runs(pattern: str) -> list[str]:
    """The folders that match a pattern and hold an agent, or that will hold one when their training gets that far."""
    path = escape_existing_folder(pattern)
    found = {folder for folder in _glob(path) if (folder / AGENT_FILE).is_file()}
    run_pattern, inside = (path.parent, BEST) if path.name == BEST else (path, "")
    found |= {folder / inside for folder in _glob(run_pattern) if _is_run(folder)}
    parts = run_pattern.parts
    first_depth = 1 if run_pattern.anchor else 0  # Nothing can come before the root of an absolute path.
    for depth in range(first_depth, len(parts)):  # The sweep's own folder may be at any depth of the pattern.
        for listed in _glob(Path(*parts[:depth], WAITING, *parts[depth:])):
            if (listed / CONFIG).is_file():
                found.add(Path(*listed.parts[:depth], *listed.parts[depth + 1 :], inside))
    if not found:
        raise InputError(f"No saved agent matches {pattern!r}.")
    return sorted(map(path_name, found))


def _glob(pattern: Path) -> list[Path]:
    return [Path(path) for path in glob.glob(str(pattern))]  # noqa: PTH207


def _is_run(folder: Path) -> bool:
    """A folder of someone's own may have a config.toml too, but it will not have a checkpoint's folder or an agent."""
    return (folder / CONFIG).is_file() and ((folder / "checkpoint").is_dir() or (folder / AGENT_FILE).is_file())


def _is_waiting(folder: Path) -> bool:
    """A sweep's runs are one level below its folder, or two levels if it trains several games."""
    folder = folder.absolute()
    return any((sweep / WAITING / folder.relative_to(sweep) / CONFIG).is_file() for sweep in folder.parents[:2])


def _name_of(run: Any) -> str:
    if isinstance(run, Agent):
        return run.name
    return run if isinstance(run, str) else path_name(run)


def _has_agent(run: Any) -> bool:
    folder = folder_of(run)
    return folder is None or (folder / AGENT_FILE).is_file()


def _progress_if_unfinished(run: Any) -> str | None:
    """Say how far an unfinished run got. A finished run gives None, and so does an agent that is not a run."""
    if isinstance(run, BestResponse):
        return _progress_if_unfinished(run.target)
    if isinstance(run, str) and run.strip().lower().startswith("best:"):
        return _progress_if_unfinished(run.partition(":")[2].strip())
    if isinstance(run, Mixture):
        return _progress_of_members(run.members)
    if names_mixture(run):
        members, _ = read_mixture(run)
        return _progress_of_members(members)
    if isinstance(run, TrainedAgent):
        progress = _progress_in_record(run.about.get("training"))
        folder = folder_of(run.name)
        # The best agent of a finished run has the record of an unfinished run, so only its folder can tell.
        if progress and folder and (folder / AGENT_FILE).is_file() and not _is_run(folder):
            return _progress_in_folder(folder)
        return progress
    folder = folder_of(run)
    return None if folder is None else _progress_in_folder(folder)


def _progress_of_members(members: Iterable[Any]) -> str | None:
    for member in members:
        progress = _progress_if_unfinished(member)
        if progress:
            return f"it draws from {_name_of(member)}, and {progress}"
    return None


def _progress_in_folder(folder: Path) -> str | None:
    if folder.name == BEST and not _is_run(folder):
        folder = folder.parent
    if not _is_run(folder):
        return "it has not started" if _is_waiting(folder) else None
    if not (folder / AGENT_FILE).is_file():
        return "it has not saved an agent"
    stored = read_json(folder / AGENT_FILE)
    budget = None
    with contextlib.suppress(InputError):  # The config is the first to show that a run has been given more steps.
        budget = read_toml(folder / CONFIG).get("steps")
    return _progress_in_record(stored.get("training") if isinstance(stored, dict) else None, budget)


def _progress_in_record(training: Any, budget: Any = None) -> str | None:
    """Judge a run by what its agent.json holds under `training`. Users may write that file, so it may hold anything."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        steps = training["steps"]
        budget = budget or training["config"]["steps"]
        config = training["config"]
        if "final" in training and config["steps"] == budget and "script" in config:
            return None  # A user's own learner decides for itself when it has finished.
        if steps < budget:  # A run that a callback has stopped may have had its final evaluation even so.
            return f"it has made {steps:,} of {budget:,} steps"
        if "final" not in training:
            return "it has not had its final evaluation"
    return None
