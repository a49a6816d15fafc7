"""A warm start begins a run from a trained agent. The run's learner decides which agents it can start from."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlour_agents.base import Agent
from parlour_agents.loading import folder_of, is_built_in, load
from parlour_envs.errors import InputError
from parlour_envs.utils.imports import names_code
from parlour_train.learners import WarmStart, find_learner
from parlour_train.runs.opponent_names import agent_name

if TYPE_CHECKING:
    from parlour_train.runs.config import Config

INIT = "init"  # This folder, beside a run's config, holds a copy of the saved agent that the run started from.


def with_starting_agent(config: "Config", folder: Path | None) -> "Config":
    """Load the agent that `config.init` names, and note its version. A copy in the run's `folder` is used if it exists.

    Raises:
        InputError: If that is not a shipped or saved agent for the game, or is not the version that the config states.
    """
    name = agent_name(config.init)
    if folder is not None and not is_built_in(config.init) and (folder / INIT).is_dir():
        agent = load(folder / INIT, config.game)
        agent.name = name
    else:
        agent = config.kept.get(name) or _load_start(config)
    if config.init_version not in (None, agent.version):
        raise InputError(
            f"{name} is now {agent.version}, but init_version asks for {config.init_version}. "
            "To start from the agent as it is now, leave init_version out."
        )
    return replace(config, starting_agent=agent, init_version=agent.version)


def _load_start(config: "Config") -> Agent:
    """A config may be someone else's file, so a name that would import a module is refused before it is loaded."""
    if not isinstance(config.init, Agent) and not is_built_in(config.init):
        folder = folder_of(config.init)
        if folder is None or (names_code(config.init) and not folder.exists()):
            raise InputError(
                f"A run cannot start from {agent_name(config.init)}. "
                "Choose a trained agent of ours, such as ppo, or the folder of a saved agent."
            )
    return load(config.init, config.game)


def settings_for_start(config: "Config", stated: Collection[str]) -> dict[str, Any]:
    """Return the settings that the starting agent needs, such as the sizes of its network.

    Args:
        config: A config whose starting agent is loaded.
        stated: The names of the settings that the user chose, which are never replaced.

    Raises:
        InputError: If the learner cannot start from that agent, or if one of the `stated` settings does not fit it.
    """
    assert config.starting_agent is not None
    refusal = f"A run cannot start from {agent_name(config.init)}."
    try:
        needed = warm_start_of(config).needs(config, config.starting_agent)
    except InputError as error:
        raise InputError(f"{refusal} {error}") from None
    own = config.settings.as_json()
    for name, value in needed.items():
        if name in stated and own[name] != value:
            advice = f"Leave {name} out, or set from_target=false." if config.settings.from_target else "Leave it out."
            raise InputError(f"{refusal} It needs that agent's own {name}={value}, not {name}={own[name]}. {advice}")
    return needed


def warm_start_of(config: "Config") -> WarmStart:
    """Return how the config's learner starts from an agent, or raise `InputError` if it cannot."""
    warm_start = find_learner(config.settings.algo).warm_start
    if warm_start is None:
        raise InputError(f"The algorithm {config.settings.algo} always starts from nothing.")
    return warm_start
