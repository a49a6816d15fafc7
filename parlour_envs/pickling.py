"""Pickle a `Game`, so that worker processes can play it.

Our own games are pickled by name. Any other game is pickled whole, so that even a game defined in a notebook works.
"""

import copyreg
import dataclasses
import pickle
import uuid
from typing import Any

import cloudpickle

from parlour_envs.core.game import Game
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError
from parlour_envs.registry import OURS, is_registered, register_if_new, registered_game

# A token identifies a game in every process, so that unpickling the game twice gives the same object.
_TOKENS: dict[Game, str] = {}
_GAMES: dict[str, Game] = {}


def _reduce(game: Game) -> tuple[Any, ...]:
    if game in OURS:
        return registered_game, (game.id,)
    token = _TOKENS.setdefault(game, uuid.uuid4().hex)
    _GAMES[token] = game
    fields = cloudpickle.dumps({field.name: getattr(game, field.name) for field in dataclasses.fields(game)})
    return _rebuild, (token, fields, drivers(game).fingerprint(), is_registered(game))


def _rebuild(token: str, fields: bytes, fingerprint: str | None, registered: bool) -> Game:
    if token not in _GAMES:
        game = Game(**pickle.loads(fields))
        # Rules in a module are imported afresh, from a file that may have been edited.
        if fingerprint not in (None, drivers(game).fingerprint()):
            raise InputError(
                f"The rules of {game.title} have changed since it was first used, so another process would play a "
                "different game. Make the Game again, or start Python again."
            )
        _GAMES[token] = game
        _TOKENS[game] = token
        if registered:
            register_if_new(game)
    return _GAMES[token]


def register_pickling() -> None:
    """Tell `pickle` how to handle a `Game`."""
    copyreg.pickle(Game, _reduce)
