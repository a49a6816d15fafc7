"""How a config names its opponents, so that the same agents can be loaded again later."""

import os
from collections.abc import Mapping
from typing import Any

from parlour_agents.base import ExternalAgent, RandomAgent
from parlour_agents.loading import is_built_in, load, path_name, shipped_folders
from parlour_agents.planning.guided_search import GuidedSearch
from parlour_agents.planning.ismcts import IsmctsAgent
from parlour_agents.policies.heuristic import HeuristicAgent
from parlour_agents.policies.trained_agent import TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.errors import InputError
from parlour_envs.seating.lineup import Lineup, map_agents
from parlour_envs.seating.opponent_mix import SELF, OpponentMix, is_self
from parlour_envs.utils.checks import as_list

AGENT_KEYS = ("opponents", "exploit")  # The keys of a config that name agents.
LINEUP_KEY = "lineup"  # A file writes a lineup as {lineup = ["ppo", "random"]}.


def agent_name(agent: Any) -> str:
    """Return the name that loads this agent again. If no name would load it, the result is in angle brackets."""
    if isinstance(agent, str):
        return agent
    if isinstance(agent, os.PathLike):
        return path_name(agent)
    if type(agent) in (RandomAgent, HeuristicAgent, IsmctsAgent):
        return str(agent.version)
    if type(agent) is GuidedSearch:
        name = with_newest_version(f"search:{agent.worlds}", agent.game)
        if agent.version == load(name, agent.game).version:
            return name
    if isinstance(agent, ExternalAgent) and agent.imported_from:
        return agent.imported_from
    if isinstance(agent, TrainedAgent):
        return f"<{agent.version}>"
    return f"<{getattr(agent, 'name', type(agent).__name__)}>"


def with_version(agent: Any, ppo_version: int) -> Any:
    """Add a version to a built-in name that has none, such as `ismcts:50`. Any other agent is returned as it is."""
    if not is_built_in(agent):
        return agent
    kind, colon, budget = agent.strip().lower().partition(":")
    if "-v" not in kind:
        kind += f"-v{ppo_version}" if kind == "ppo" else "-v0"
    return kind + colon + budget


def with_newest_version(agent: Any, game: Game) -> Any:
    """Give a built-in name the version that it loads today, so that a later release cannot change its meaning."""
    return with_version(agent, max(0, len(shipped_folders(game)) - 1))


def separate_weights(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return these settings with the agents as a list of agents and lineups, and any weights under `weights`."""
    settings = dict(values)
    for key in AGENT_KEYS:
        given = settings.get(key)
        if isinstance(given, Mapping) and not _is_stored_lineup(given):
            if settings.get("weights"):
                raise InputError(f"The weights are given twice: in {key}, and as weights.")
            settings[key] = list(given)
            settings["weights"] = list(given.values())
        elif given is not None:
            settings[key] = [_read_choice(choice, key) for choice in as_list(given)]
    return settings


def resolve_choices(opponents: Any, game: Game) -> list[Any]:
    """Spell each opponent in the one way that a config stores it."""

    def resolve(agent: Any) -> Any:
        return SELF if is_self(agent) else with_newest_version(agent, game)

    return [map_agents(resolve, choice) for choice in OpponentMix(opponents).choices]


def choice_as_json(choice: Any) -> Any:
    """Return an agent or a lineup as it is written in a config."""
    if isinstance(choice, Lineup):
        return {LINEUP_KEY: [agent_name(agent) for agent in choice]}
    return agent_name(choice)


def _is_stored_lineup(table: Mapping[Any, Any]) -> bool:
    if len(table) != 1:
        return False
    ((key, agents),) = table.items()
    return str(key).strip().lower() == LINEUP_KEY and isinstance(agents, list)


def _read_choice(choice: Any, key: str) -> Any:
    if isinstance(choice, Mapping) and _is_stored_lineup(choice):
        (agents,) = choice.values()
        return Lineup(*agents)
    if isinstance(choice, Mapping | list | tuple):
        raise InputError(
            f"Each entry of {key} must be an agent or a lineup, not {brief(choice)}. A lineup is written "
            f'Lineup("ppo", "random") in Python, and {{{LINEUP_KEY} = ["ppo", "random"]}} in a config file.'
        )
    return choice
