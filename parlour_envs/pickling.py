"""How a game travels to another process: ours by name, and any other whole, even from a notebook."""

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

_TOKENS: dict[Game, str] = {}
_GAMES: dict[str, Game] = {}  # so that every copy of a game in one process is the same object


def _reduce(game: Game) -> tuple[Any, ...]:
    if game in OURS:
        return registered_game, (game.id,)
    _GAMES[_TOKENS.setdefault(game, uuid.uuid4().hex)] = game
    fields = cloudpickle.dumps({field.name: getattr(game, field.name) for field in dataclasses.fields(game)})
    return _arrive, (_TOKENS[game], fields, drivers(game).fingerprint(), is_registered(game))


def _arrive(token: str, fields: bytes, fingerprint: str | None, registered: bool) -> Game:
    if token not in _GAMES:
        game = Game(**pickle.loads(fields))
        # Rules in a module are imported afresh, from a file that may have been edited.
        if fingerprint not in (None, drivers(game).fingerprint()):
            raise InputError(
                f"The rules of {game.title} have changed since it was first used, so another process would play a "
                "different game. Make the Game again, or start Python again."
            )
        _GAMES[token], _TOKENS[game] = game, token
        if registered:
            register_if_new(game)
    return _GAMES[token]


def register_pickling() -> None:
    copyreg.pickle(Game, _reduce)
