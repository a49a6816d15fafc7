"""The games, and how a name finds one."""

import re
from collections.abc import Mapping
from types import MappingProxyType

from parlour_envs.core.game import Game
from parlour_envs.core.options import unknown
from parlour_envs.games import ALL

GAMES: Mapping[str, Game] = MappingProxyType({game.name: game for game in ALL})


def find_game(name: str | Game) -> Game:
    """The game with this name, in any case or spacing, with or without its version."""
    if isinstance(name, Game):
        return name
    tidy = re.sub(r"[\s_-]", "", name.lower()).removeprefix("parlour/") if isinstance(name, str) else None
    for game in GAMES.values():
        if tidy in (game.name, f"{game.name}v{game.version}"):
            return game
    raise ValueError(unknown("game", name, GAMES))
