"""How many rollouts can be afforded. A budget never depends on the clock, so the same seed gives the same result."""

from typing import NamedTuple

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.evaluation.duplicate import deal_seeds
from parlour_agents.judging.rollouts import Rollouts
from parlour_envs.core.options import BaseOptions
from parlour_envs.envs.batches import Batch

_PILOT_GAMES = 16
# The time that our network takes over a decision in a rollout, fitted roughly on our thirteen games.
_SECONDS_FOR_A_DECISION = 7e-7
_SECONDS_FOR_AN_INPUT = 3e-9


class GameLength(NamedTuple):
    """How long a game is when the reference plays every seat.

    Attributes:
        decisions: The mean number of decisions of one seat.
        seconds: About how long our network needs to play one whole game, as one of many rollouts.
    """

    decisions: float
    seconds: float


def fresh_games(reference: Agent, options: BaseOptions, count: int) -> Rollouts:
    """Deal some games for the reference to play alone. They are always the same games, and no match uses them."""
    seeds = deal_seeds(count, "judging")
    batch = Batch(reference.game, [options], count)
    batch.reset(seeds=seeds)
    return Rollouts(reference, batch.tables.copy(), seeds[::-1].copy(), np.arange(count))


def game_length(reference: Agent, options: BaseOptions) -> GameLength:
    games = fresh_games(reference, options, _PILOT_GAMES)
    games.play()
    decisions = max(1, games.decisions) / _PILOT_GAMES
    seconds_each = _SECONDS_FOR_A_DECISION + _SECONDS_FOR_AN_INPUT * reference.game.layout.size
    return GameLength(decisions / options.num_players, decisions * seconds_each)
