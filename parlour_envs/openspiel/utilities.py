"""What OpenSpiel is told about a game's payoffs, which it calls utilities."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyspiel

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.table import PLAYING
from parlour_envs.trees.walking import survey, walk

_MOST_POSITIONS = 2_000_000  # A tree of this size is walked in a few seconds.
_KINDS = pyspiel.GameType.Utility


class Utilities(NamedTuple):
    """OpenSpiel's kind of utility, the greatest payoff of a seat, and the sum of the payoffs if that is constant."""

    kind: Any
    greatest: float
    total: float | None


def utilities(game: Game, options: BaseOptions, small: bool) -> Utilities:
    """Describe a game's payoffs. A game declares no greatest payoff, so that is worked out where it can be."""
    if game.zero_sum:
        partners = min(map(len, game.teams_for(options)))
        most_lost = -options.worst_payoff() * (options.num_players - partners)
        return Utilities(_KINDS.ZERO_SUM, most_lost / partners, 0.0)
    if not small or survey(game, options) > _MOST_POSITIONS:
        return Utilities(_KINDS.GENERAL_SUM, math.inf, None)
    layers = walk(game, options)
    payoffs = np.concatenate([layer.field("payoffs")[layer.field("status") != PLAYING] for layer in layers])
    payoffs = payoffs[:, : options.num_players]
    is_cooperative = (payoffs == payoffs[:, :1]).all()
    return Utilities(_KINDS.IDENTICAL if is_cooperative else _KINDS.GENERAL_SUM, float(payoffs.max()), None)
