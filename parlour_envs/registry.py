"""The games that have been registered, and how a name finds one."""

import collections
import functools
import importlib.metadata
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

from parlour_envs import games
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief, unknown
from parlour_envs.errors import InputError
from parlour_envs.utils.files import shipped
from parlour_envs.utils.imports import import_named, names_code

ENTRY_POINTS = "parlour.games"
OURS: tuple[Game, ...] = tuple(pkgutil.resolve_name(f"{games.__name__}.{name}") for name in games.OURS)
LISTENERS: list[Callable[[Game], None]] = []  # each is told of every game that is registered
_OUR_FILES = {"preset": ("configs", ".toml"), "suite": ("seeds", ".toml"), "page": ("docs/games", ".md")}


def _tidy(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower()).removeprefix("parlour/")


_BY_ID = {_tidy(game.id): game for game in OURS}
_OUR_IDS = frozenset(_BY_ID)
_TRIED: set[importlib.metadata.EntryPoint] = set()


def register(game: Game) -> Game:
    """Let every function and command find this game by its name, and return it.

    It replaces any game with the same name and version, unless that is one of Parlour's own.
    """
    if not isinstance(game, Game):
        raise InputError(f"Only a Game can be registered, not {brief(game)}.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}_v\d+", game.id) or re.search(r"[_-]v\d+$", game.name):
        raise InputError(
            f"A game's name must be up to 64 letters, digits, - and _, with no version in it, and its version a "
            f"whole number, not {brief(game.name)} and {brief(game.version)}."
        )
    if is_variant(game):
        raise InputError(f"{game.id} is one of Parlour's own games. Give yours another name or version.")
    if (other := _BY_ID.get(_tidy(game.id), game)).id != game.id:
        raise InputError(f"{game.id} cannot be told from {other.id}, which is registered. Give it another name.")
    _BY_ID[_tidy(game.id)] = game
    for listener in LISTENERS:
        listener(game)
    return game


def is_variant(game: Game) -> bool:
    """Whether this is a changed copy of one of our games, under the same id."""
    return _tidy(game.id) in _OUR_IDS and game not in OURS


def is_registered(game: Game) -> bool:
    return _BY_ID.get(_tidy(game.id)) is game


def register_if_new(game: Game) -> None:
    if _tidy(game.id) not in _BY_ID:
        register(game)


@functools.cache
def entry_points() -> list[importlib.metadata.EntryPoint]:
    return sorted(importlib.metadata.entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name)


def _load_entry_points() -> None:
    """Installed packages are imported only when they are wanted, since they import Parlour themselves."""
    loaded: dict[str, Game] = {}
    for entry in entry_points():
        if entry in _TRIED:
            continue
        _TRIED.add(entry)
        try:
            game = entry.load()
            if not isinstance(game, Game):
                raise TypeError("it is not a Game")
            if is_variant(game) or loaded.setdefault(game.id, game) is not game:
                raise InputError(f"another game is called {game.id}")
            register_if_new(game)
        except Exception as error:
            if isinstance(error, AttributeError) and _is_being_imported(entry.module):
                _TRIED.remove(entry)
            else:
                warnings.warn(f"The installed game {entry.value} cannot be loaded: {error}", stacklevel=2)


def _is_being_imported(module: str) -> bool:
    return getattr(getattr(sys.modules.get(module), "__spec__", None), "_initializing", False)


class _Games(collections.UserDict[str, Game]):
    def __init__(self) -> None:
        pass

    @property
    def data(self) -> dict[str, Game]:  # type: ignore[override]
        _load_entry_points()
        return {game.short_id: game for game in _BY_ID.values()}

    def copy(self) -> Any:
        return self.data

    def __reversed__(self) -> Any:
        return reversed(self.data)

    def __or__(self, other: Any) -> Any:
        return self.data | other


GAMES: Mapping[str, Game] = MappingProxyType(_Games())


def registered_game(name: object) -> Game:
    """The game with this name, in any case or spacing. It imports nothing that the name names."""
    if isinstance(name, str):
        for load in (lambda: None, _load_entry_points):
            load()
            if found := _BY_ID.get(_tidy(name) + "v0") or _BY_ID.get(_tidy(name)):
                return found
    raise InputError(unknown("game", name, GAMES) + " A game of your own is named as --game module:attribute.")


def find_game(name: str | Game) -> Game:
    """The game with this name, in any case or spacing. A bare name means version 0.

    `"module:attribute"` imports a game and registers it.
    """
    if isinstance(name, Game):
        return name
    if not names_code(name):
        return registered_game(name)
    try:
        return register(import_named(name))
    except Exception as error:
        raise InputError(f"Cannot load the game {name!r}: {type(error).__name__}: {error}") from error


def stored_game(name: object, given: str | Game | None = None, variant: object = False) -> Game:
    """The game that a file names. `given` is the caller's own word for it, and `variant` is the file's."""
    game = registered_game(name) if given is None else find_game(given)
    if not isinstance(name, str) or _tidy(game.id) not in (_tidy(name), _tidy(name) + "v0"):
        raise InputError(f"It is for the game {name if isinstance(name, str) else brief(name)}, not {game.id}.")
    if variant and not is_variant(game):
        raise InputError(f"It is for a changed copy of {game.id}. In Python, pass that Game as `game=`.")
    return game


def file_of(game: Game, kind: Literal["preset", "suite", "page"]) -> Path | None:
    """The file of this kind that a game brings, if any. Those of our own games are in the wheel."""
    if (own := getattr(game, kind)) is not None:
        return Path(own)
    folder, suffix = _OUR_FILES[kind]
    path = shipped(folder) / f"{game.short_id}{suffix}"
    return path if _tidy(game.id) in _OUR_IDS and path.is_file() else None
