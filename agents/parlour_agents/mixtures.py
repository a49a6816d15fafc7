"""Make one agent out of several, for leagues and for methods such as PSRO."""

from collections.abc import Mapping
from typing import Any

from parlour_agents.base import Agent
from parlour_agents.loading import load_mixture
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief
from parlour_envs.errors import InputError


def mixture(members: Mapping[Any, float], game: str | Game | None = None, seed: int | None = None) -> Agent:
    """Make an agent that draws one of several agents for each seat of each game, and then plays as that member does.

    Each seat has a draw of its own, which no other seat is told. A member may search or remember. The mixture's
    exploitability is exact if each member's is.

    Args:
        members: The weight of each member, by the member in any form that `load` takes, except a language model. The
            weights need not add up to 1, and may be 0.
        game: The game to play, as a name or a `Game`. You can leave it out if the first member is loaded or saved.
        seed: The seed of the agent's own random generator, which `Agent.choose` uses.

    Returns:
        The mixture. Its `members` are the loaded agents whose weight is above 0, and its `weights` are their
            probabilities. It has a `version` if every member is a versioned agent of ours, or a saved agent.

    Raises:
        InputError: If `members` is not such a dict, `load` refuses a member, a member is a language model, a weight is
            negative, or every weight is 0.
    """
    if not isinstance(members, Mapping) or not members:
        raise InputError(f'A mixture needs a dict of agents and weights, such as {{"ppo": 1}}, not {brief(members)}.')
    return load_mixture(list(members), list(members.values()), game, seed)
