"""Lets an agent that was loaded for one game play a variant of that game."""

import copy

from parlour_agents.base import Agent
from parlour_agents.policies.heuristic import HeuristicAgent
from parlour_agents.solving.solvers import Solver
from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.registry import is_changed_copy
from parlour_envs.seating.actors import check_agent


def for_game(agent: Agent, game: Game) -> Agent:
    """Return an agent that plays as this one does, and whose `game` has the rules of this game.

    Reviews and searches imagine games under the rules of an agent's own `game`. So for a variant, the result is a copy.

    Raises:
        InputError: If the agent cannot play the game.
    """
    own = agent.game
    if own is game:
        return agent
    is_from_base = any(each.id == own.id for each in game.lineage[1:])
    if is_from_base and not own.shares_agents_with(game):
        raise InputError(f"That agent plays {own.title}, and {game.title} has other observations or actions.")
    check_agent(agent, game)
    if is_changed_copy(own) and not any(map(is_changed_copy, game.lineage)):
        raise InputError(f"That agent is for a changed copy of {own.id}, so it cannot play {game.title} itself.")
    if not is_from_base and not is_changed_copy(game):
        return agent

    if isinstance(agent, Solver):
        raise InputError(f"{agent.name} has solved {own.title}. Make it again for the changed game.")
    if agent.remembers and own.event_layout.describe() != game.event_layout.describe():
        raise InputError(f"{agent.name} remembers the events of {own.title}, and {game.title} has other events.")
    if isinstance(agent, HeuristicAgent) and game.heuristic is None:
        raise InputError(f"{game.title} has no heuristic. Try random, or give its Game a `heuristic`.")
    moved = copy.copy(agent)
    moved.game = game
    return moved
