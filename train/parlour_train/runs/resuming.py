"""The config with which a stored run carries on."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from parlour_agents.formats.documents import read_toml
from parlour_agents.formats.shell import command_line
from parlour_agents.loading import is_built_in
from parlour_envs.core.game import Game
from parlour_envs.utils.imports import names_code
from parlour_envs.utils.checks import as_list
from parlour_envs.registry import OURS, entry_points
from parlour_train.runs.checkpoints import Checkpoint
from parlour_train.runs.config import (
    AGENT_KEYS,
    CONFIG,
    POLICIES,
    Config,
    agent_name,
    as_first_release,
    is_self,
    kept_agents,
    parse_config,
    policy_name,
    with_weights_apart,
)
from parlour_train.runs.folders import CHECKPOINT, is_run, locked, write_config
from parlour_envs.errors import InputError

_CHANGEABLE = ("steps", "device", "threads")
_NAMED_AGAIN = (*AGENT_KEYS, "weights", "policy")


def _check_is_run(folder: Path) -> None:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run that can be resumed: it has no {CHECKPOINT}.")


def _role(config: Config) -> str:
    return "opponents" if config.exploit is None else "exploit"


def _same_agents(stored: Sequence[str], given: Sequence[Any]) -> bool:
    """A folder may have moved, or be named from elsewhere."""
    return [PurePath(name).name for name in stored] == [PurePath(agent_name(each)).name for each in given]


def stored_config(folder: Path, game: str | Game | None, changes: Mapping[str, Any]) -> Config:
    """It imports nothing that the run's files name, so the caller must name any such game or agent again."""
    changes = with_weights_apart(changes)
    if fixed := set(changes) - {*_CHANGEABLE, *_NAMED_AGAIN}:
        raise InputError(
            f"A resumed run keeps its settings, so {fixed.pop()} cannot be set. Only steps, device and threads can."
        )
    _check_is_run(folder)
    # A run that was stopped as it started has only its config.
    record = Checkpoint.read(folder).record if (folder / CHECKPOINT).exists() else None
    try:
        stored = parse_config(record["config"], game) if record else parse_config(read_toml(folder / CONFIG), game)
    except ValueError as error:
        raise InputError(f"Cannot resume {folder}. {error}") from None
    role, names = _role(stored), list(map(agent_name, stored.settings.opponents))
    kept = kept_agents(folder, stored)
    if role in changes and "ppo-v0" in names and "ppo" not in names:
        changes[role] = as_first_release(changes[role])
    if named := [key for key in AGENT_KEYS if key in changes]:
        if named != [role] or not _same_agents(names, as_list(changes[role])):
            raise InputError(f"A resumed run keeps its agents, and {folder} has --{role} {' '.join(names)}.")
    elif absent := [name for name in names if name not in kept and not _needs_no_naming(name)]:
        raise InputError(
            f"{folder} was trained against {absent[0]}, which is not in its folder. Name its agents again, as "
            f"--{role} {' '.join(names)}, or as `{role}=` in Python."
        )
    config = parse_config(stored.as_json() | dict(changes), game or stored.game)
    if not np.allclose(config.shares, stored.shares):
        raise InputError(f"A resumed run keeps its agents' weights, which are {stored.shares.round(4).tolist()}.")
    _check_policy(folder, stored.policy, config.policy if "policy" in changes else None)
    if record and stored.settings.steps != config.settings.steps < record["steps"]:
        raise InputError(f"{folder} has made {record['steps']:,} steps already, so steps cannot be fewer.")
    given = map(agent_name, config.settings.opponents)
    copies = {new: kept[old] for old, new in zip(names, given, strict=True) if old in kept}
    return replace(config, kept=copies).with_agents_kept().with_threads()


def _check_policy(folder: Path, stored: str, given: Any) -> None:
    """A class may be named in one run and passed as an object in the next."""
    if given is None and stored not in POLICIES:
        how = f"--set policy={stored}, or as " * names_code(stored)
        raise InputError(f"{folder} trains your own network, {stored}. Name it again, as {how}`policy=` in Python.")
    if (
        given is not None
        and len({re.split("[<:.]", policy_name(each).rstrip(">"))[-1] for each in (stored, given)}) > 1
    ):
        raise InputError(f"A resumed run keeps its policy, and {folder} has {stored}, not {policy_name(given)}.")


def _needs_no_naming(name: str) -> bool:
    """Release 0.1.0 kept no copies, so its runs need their opponents' folders."""
    return is_self(name) or is_built_in(name) or (not names_code(name) and Path(name).expanduser().exists())


@contextlib.contextmanager
def reopened(
    folder: Path,
    game: str | Game | None,
    changes: Mapping[str, Any],
    check: Callable[[Config], None] = lambda config: None,
) -> Iterator[Config]:
    """Take a stored run's folder, to carry on in it. `check` may refuse the config before anything is written."""
    _check_is_run(folder)  # before any folder is made for the lock
    with locked(folder):
        config = stored_config(folder, game, changes)
        check(config)
        write_config(config, folder)
        yield config


def resume_command(folder: Path, configs: Sequence[Config], flags: Sequence[object] = ()) -> str:
    """What carries on the run or the sweep in this folder."""
    first, installed = configs[0], [entry.name for entry in entry_points()]
    role, names = _role(first), list(map(agent_name, first.settings.opponents))
    renamed = [name for name in names if name not in first.kept and not is_self(name) and not is_built_in(name)]
    found = first.game in OURS or first.game_code or first.game.short_id in installed
    policy = [] if first.policy in POLICIES else [policy_name(first.policy)]
    if not found or not all(map(names_code, renamed + policy)):
        needed = ["game"] * (not found) + [role] * bool(renamed) + ["policy"] * len(policy)
        return f"parlour_train.resume({str(folder)!r}{''.join(f', {name}=...' for name in needed)})"
    codes = dict.fromkeys(config.game_code for config in configs if config.game_code)
    words = [*["--game", *codes] * bool(codes), *[f"--{role}", *names] * bool(renamed)]
    words += [word for name in policy for word in ("--set", f"policy={name}")]
    return command_line(["parlour-train", "--resume", folder, *words, *flags])
