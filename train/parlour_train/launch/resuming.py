"""Works out the config with which a stored run carries on, and refuses changes that would make it another run."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from parlour_agents.evaluation.run_folders import CONFIG
from parlour_agents.formats.documents import read_toml
from parlour_agents.formats.shell import command_line
from parlour_agents.loading import is_built_in
from parlour_agents.mixture_names import names_mixture
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.seating.lineup import Lineup, agents_in
from parlour_envs.seating.opponent_mix import OpponentMix, is_self
from parlour_envs.utils.files import expand_home
from parlour_envs.utils.imports import names_code
from parlour_train.launch.command_lines import opponent_flags, opponents_key
from parlour_train.runs.checkpoints import Checkpoint
from parlour_train.runs.config import POLICIES, Config, load_kept_agents, parse_config, policy_name
from parlour_train.runs.continuing import check_budget
from parlour_train.runs.folders import CHECKPOINT, is_run, locked, write_config
from parlour_train.runs.opponent_names import AGENT_KEYS, agent_name, separate_weights
from parlour_train.runs.warm_starts import with_starting_agent

_MAY_CHANGE = ("steps", "device", "threads")
_MAY_BE_NAMED_AGAIN = (*AGENT_KEYS, "weights", "policy")


@contextlib.contextmanager
def reopened(
    folder: Path, game: str | Game | None, changes: Mapping[str, Any], check: Callable[[Config], None] | None = None
) -> Iterator[Config]:
    """Lock a stored run's folder, and give its config. `check` may refuse the config before anything is written."""
    _check_is_run(folder)  # Taking the lock would make the folder.
    with locked(folder):
        config = stored_config(folder, game, changes)
        if check is not None:
            check(config)
        write_config(config, folder)
        yield config


def stored_config(folder: Path, game: str | Game | None, changes: Mapping[str, Any]) -> Config:
    """Return a stored run's config, with these changes.

    Nothing that the run's files name is imported. So the caller must name again any game, opponent or network that is
    the user's own code.
    """
    changes = separate_weights(changes)
    for name in changes:
        if name not in (*_MAY_CHANGE, *_MAY_BE_NAMED_AGAIN):
            raise InputError(
                f"A resumed run keeps its settings, so {name} cannot be set. Only steps, device and threads can."
            )
    _check_is_run(folder)
    checkpoint = Checkpoint.find(folder)
    try:
        stored = parse_config(checkpoint.record["config"] if checkpoint else read_toml(folder / CONFIG), game)
    except InputError as error:
        raise InputError(f"Cannot resume {folder}. {error}") from None

    kept = load_kept_agents(folder, stored)
    if changes.keys() & AGENT_KEYS:
        changes[opponents_key(stored)] = _same_opponents(folder, stored, changes)
    else:
        _check_opponents_can_be_loaded(folder, stored, kept)
    config = parse_config(stored.as_json() | changes, game or stored.game)
    shares = stored.opponents.shares
    if not np.allclose(config.opponents.shares, shares):
        raise InputError(f"A resumed run keeps its agents' weights, which are {shares.round(4).tolist()}.")
    _check_same_policy(folder, stored.policy, config.policy if "policy" in changes else None)
    if checkpoint is not None:
        check_budget(folder, checkpoint.record["steps"], stored.settings.steps, config.settings.steps)

    # An opponent's folder may be named by another path this time. The run's own copy still stands for it.
    copies = {}
    for old_name, agent in zip(stored.opponents.agents, config.opponents.agents, strict=True):
        if old_name in kept:
            copies[agent_name(agent)] = kept[old_name]
    config = replace(config, kept=copies).with_agents_kept().with_threads()
    if checkpoint is None and config.init is not None:  # The run has learned nothing yet, so it starts afresh.
        config = with_starting_agent(config, folder)
    return config


def _check_is_run(folder: Path) -> None:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run that can be resumed: it has no {CHECKPOINT}.")


def _same_opponents(folder: Path, stored: Config, changes: Mapping[str, Any]) -> list[Any]:
    """Check that the opponents in `changes` are the run's own, and return them. A built-in keeps its stored version."""
    refusal = InputError(f"A resumed run keeps its agents, and {folder} has {command_line(opponent_flags(stored))}.")
    key = opponents_key(stored)
    if changes.keys() & AGENT_KEYS != {key}:
        raise refusal
    given = OpponentMix(changes[key])
    if not np.array_equal(given.agent_indices, stored.opponents.agent_indices):
        raise refusal
    if given.num_players != stored.opponents.num_players:
        raise refusal
    choices = []
    for stored_choice, given_choice in zip(stored.settings.opponents, given.choices, strict=True):
        agents = []
        for name, agent in zip(agents_in(stored_choice), agents_in(given_choice), strict=False):
            if not _is_same_agent(name, agent):
                raise refusal
            agents.append(name if is_built_in(name) else agent)
        choices.append(Lineup(*agents) if isinstance(stored_choice, Lineup) else agents[0])
    return choices


def _is_same_agent(stored_name: str, agent: Any) -> bool:
    name = agent_name(agent)
    if is_self(stored_name):
        return is_self(name)
    if is_built_in(stored_name):
        return name.strip().lower() in (stored_name, re.sub(r"-v\d+", "", stored_name))
    if is_built_in(name) or is_self(name):
        return False
    if names_mixture(stored_name):
        return name == stored_name
    return PurePath(name).name == PurePath(stored_name).name  # A folder may have moved, or be named from elsewhere.


def _check_opponents_can_be_loaded(folder: Path, stored: Config, kept: Mapping[str, Any]) -> None:
    for name in map(agent_name, stored.opponents.agents):
        is_folder = not names_code(name) and expand_home(name).exists()
        if not (name in kept or is_built_in(name) or is_folder):
            raise InputError(
                f"{folder} was trained against {name}, which is not in its folder. Name its agents again, as "
                f"{command_line(opponent_flags(stored))}, or as `{opponents_key(stored)}=` in Python."
            )


def _check_same_policy(folder: Path, stored: str, given: Any) -> None:
    if given is not None:
        if _class_name(stored) != _class_name(given):
            raise InputError(f"A resumed run keeps its policy, and {folder} has {stored}, not {policy_name(given)}.")
    elif stored not in POLICIES:
        how = f"--set policy={stored}, or as `policy=` in Python" if names_code(stored) else "`policy=` in Python"
        raise InputError(f"{folder} trains your own network, {stored}. Name it again, as {how}.")


def _class_name(policy: Any) -> str:
    """A network may be named as `mine:Net` when a run starts, and passed as a class or an object to resume it."""
    return re.split("[<:.]", policy_name(policy).rstrip(">"))[-1]
