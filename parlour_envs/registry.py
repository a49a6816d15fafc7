"""The registry of games: Parlour's own, those of installed packages, and those that a program registers."""

import contextlib
import functools
import importlib.metadata
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from parlour_envs import games
from parlour_envs.core.game import Game
from parlour_envs.core.options import brief, unknown
from parlour_envs.errors import InputError
from parlour_envs.utils.files import shipped
from parlour_envs.utils.imports import import_named, names_code

ENTRY_POINTS = "parlour.games"  # the group of entry points in which an installed package lists its games
OURS: tuple[Game, ...] = tuple(pkgutil.resolve_name(f"{games.__name__}.{name}") for name in games.OURS)
LISTENERS: list[Callable[[Game], None]] = []  # each is called with every game that is registered
_OUR_FILES = {"preset": ("configs", ".toml"), "suite": ("seeds", ".toml"), "page": ("docs/games", ".md")}


def _normalised(name: str) -> str:
    """A name without its case, spacing or prefix, so that `Go Fish` and `parlour/gofish` are the same."""
    return re.sub(r"[\s_-]", "", name.lower()).removeprefix("parlour/")


_BY_ID = {_normalised(game.id): game for game in OURS}
_OUR_IDS = frozenset(_BY_ID)
_TRIED: set[importlib.metadata.EntryPoint] = set()


def register(game: Game) -> Game:
    """Let every function and command find a game of your own by its name.

    The game also gets a module, such as `parlour_envs.kuhn_v0`, and an id in PettingZoo and Gymnasium, such as
    `parlour/kuhn-v0`. It replaces any game that was registered with the same name and version.

    Args:
        game: The game. Its name must start with a letter, and may have up to 64 letters, digits, `-` and `_`.

    Returns:
        The same game, so that you can write `KUHN = register(Game(...))`.

    Raises:
        InputError: If `game` is not a `Game`, or its name or version is not allowed. Also if it would replace one of
            Parlour's own games, or its name differs from a registered name only in case, `-` or `_`.
    """
    if not isinstance(game, Game):
        raise InputError(f"Only a Game can be registered, not {brief(game)}.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}_v\d+", game.id) or re.search(r"[_-]v\d+$", game.name):
        raise InputError(
            f"A game's name must be up to 64 letters, digits, - and _, with no version in it, and its version a "
            f"whole number, not {brief(game.name)} and {brief(game.version)}."
        )
    if is_changed_copy(game):
        raise InputError(
            f"{game.id} is one of Parlour's own games. Give yours another name or version, as `Game.variant` does."
        )
    key = _normalised(game.id)
    if key in _BY_ID and _BY_ID[key].id != game.id:
        raise InputError(f"{game.id} cannot be told from {_BY_ID[key].id}, which is registered. Give it another name.")
    _BY_ID[key] = game
    for listener in LISTENERS:
        listener(game)
    return game


def is_changed_copy(game: Game) -> bool:
    """Whether this is a changed copy of one of our games, under the same id. Stored files call this `variant`."""
    return _normalised(game.id) in _OUR_IDS and game not in OURS


def is_installed(game: Game) -> bool:
    """Whether the game's id finds this very game in a new process too, because it is ours or a package offers it."""
    if game in OURS:
        return True
    for entry in entry_points():
        if _normalised(entry.name) in (_normalised(game.short_id), _normalised(game.id)):
            with contextlib.suppress(Exception):  # `_load_entry_points` warns of a package that cannot be loaded.
                return entry.load() is game
    return False


def source_of_agents(game: Game) -> Game:
    """The game whose shipped agents can play this game. It is the game itself, unless that is a variant."""
    return next(each for each in reversed(game.lineage) if each.shares_agents_with(game))


def is_registered(game: Game) -> bool:
    """Whether the game's id finds this very game."""
    return _BY_ID.get(_normalised(game.id)) is game


def register_if_new(game: Game) -> None:
    """Register a game, unless its id is taken."""
    if _normalised(game.id) not in _BY_ID:
        register(game)


@functools.cache
def entry_points() -> list[importlib.metadata.EntryPoint]:
    """The games that installed packages offer, sorted by name. This imports none of them."""
    return sorted(importlib.metadata.entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name)


def _load_entry_points() -> None:
    """Register the games of installed packages, and warn of any that cannot be loaded.

    Those packages import Parlour themselves, so this cannot be done while Parlour is being imported.
    """
    loaded: dict[str, Game] = {}
    for entry in entry_points():
        if entry in _TRIED:
            continue
        _TRIED.add(entry)
        try:
            game = entry.load()
            if not isinstance(game, Game):
                raise TypeError("it is not a Game")
            first_with_id = loaded.setdefault(game.id, game)
            if is_changed_copy(game) or first_with_id is not game:
                raise InputError(f"another game is called {game.id}")
            register_if_new(game)
        except Exception as error:
            if isinstance(error, AttributeError) and _is_being_imported(entry.module):
                _TRIED.remove(entry)  # its module has not defined the game yet, so try again later
            else:
                warnings.warn(f"The installed game {entry.value} cannot be loaded: {error}", stacklevel=2)


def _is_being_imported(module: str) -> bool:
    spec = getattr(sys.modules.get(module), "__spec__", None)
    return getattr(spec, "_initializing", False)


class _Games(Mapping[str, Game]):
    """A read-only mapping from name to `Game`, of every game that is registered or installed."""

    def _by_name(self) -> dict[str, Game]:
        _load_entry_points()
        return {game.short_id: game for game in _BY_ID.values()}

    def __getitem__(self, name: str) -> Game:
        return self._by_name()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name())

    def __len__(self) -> int:
        return len(self._by_name())

    def __repr__(self) -> str:
        return repr(self._by_name())


GAMES: Mapping[str, Game] = _Games()


def _look_up(name: str) -> Game | None:
    return _BY_ID.get(_normalised(name) + "v0") or _BY_ID.get(_normalised(name))


def registered_game(name: object) -> Game:
    """The registered or installed game with this name.

    Unlike `find_game`, this never imports a module that the name gives, so it is safe for a name read from a file.
    """
    if isinstance(name, str):
        if _look_up(name) is None:
            _load_entry_points()
        if game := _look_up(name):
            return game
    raise InputError(unknown("game", name, GAMES) + " A game of your own is named as --game module:attribute.")


def find_game(name: str | Game) -> Game:
    """Find a game's definition by its name.

    Args:
        name: A game's name, in any case or spacing, such as `"gofish"`, `"Go Fish"` or `"gofish_v0"`. A name with no
            version means version 0. `"module:attribute"` imports a game of your own and registers it. A `Game` is
            returned as it is.

    Returns:
        The `Game`, which holds the rules, the options and the layout of the observation.

    Raises:
        InputError: If no game has that name, or `"module:attribute"` cannot be imported and registered.
    """
    if isinstance(name, Game):
        return name
    if not names_code(name):
        return registered_game(name)
    try:
        return register(import_named(name))
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"Cannot load the game {name!r}: {type(error).__name__}: {error}") from error


def stored_game(name: object, given: str | Game | None = None, variant: object = False) -> Game:
    """Find the game that a stored file is for.

    Args:
        name: The game's name or id, as the file gives it.
        given: The game that the caller expects, if any. This is the only way to name a game that is not registered.
        variant: Whether the file says that it is for a changed copy of one of our games.

    Raises:
        InputError: If the game is unknown, or is not the game that was `given`. The message calls the file "It", so
            the caller should first say which file it means.
    """
    game = registered_game(name) if given is None else find_game(given)
    if not is_name_of(name, game):
        raise InputError(f"It is for the game {name if isinstance(name, str) else brief(name)}, not {game.id}.")
    if variant and not is_changed_copy(game):
        raise InputError(f"It is for a changed copy of {game.id}. In Python, pass that Game as `game=`.")
    if not variant and is_changed_copy(game):
        raise InputError(f"It is for {game.id} itself, and not for a changed copy of that game.")
    return game


def is_name_of(name: object, game: Game) -> bool:
    """Whether a name from a file is the game's id or short id, in any case or spacing."""
    return isinstance(name, str) and _normalised(game.id) in (_normalised(name), _normalised(name) + "v0")


def file_of(game: Game, kind: Literal["preset", "suite", "page"]) -> Path | None:
    """A game's training preset, leaderboard suite or page of rules, or None if the game has no such file.

    A variant has the preset and the page of its base, unless it names its own.
    """
    declared = getattr(game, kind)
    if declared is not None:
        return Path(declared)
    if game.base is not None:
        return None if kind == "suite" else file_of(game.base, kind)
    folder, suffix = _OUR_FILES[kind]
    path = shipped(folder) / f"{game.short_id}{suffix}"
    return path if _normalised(game.id) in _OUR_IDS and path.is_file() else None
