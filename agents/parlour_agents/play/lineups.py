"""Turn the agents that a person has listed into a `Lineup`, if the game can seat that many."""

from collections.abc import Sequence
from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.errors import InputError
from parlour_envs.seating.lineup import Lineup


def lineup_for(game: Game, agents: Sequence[Any], with_person: bool) -> Lineup:
    """A lineup of these agents. `with_person` says that a person takes one more seat.

    The game would refuse a wrong size too, but its message is about `num_players`, which the person never typed.
    """
    players = len(agents) + 1 if with_person else len(agents)
    counts = game.player_counts
    if players not in counts:
        allowed = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
        including = ", including you" if with_person else ""
        raise InputError(f"{game.title} is for {allowed} players, but this lineup seats {players}{including}.")
    return Lineup(*agents)
