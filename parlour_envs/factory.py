"""The ways to make an env."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import gymnasium
import pettingzoo

from parlour_envs.aec import TickEnv, TurnEnv
from parlour_envs.batches import Batch
from parlour_envs.core.game import Game
from parlour_envs.parallel import SimultaneousEnv
from parlour_envs.registry import GAMES, find_game
from parlour_envs.single import SeatEnv

E = TypeVar("E")


def aec_env(game: str | Game, **options: Any) -> TurnEnv:
    """Any game as a PettingZoo AEC env."""
    found = find_game(game)
    return (TickEnv if found.simultaneous else TurnEnv)(found, found.configure(options))


def make(game: str | Game, **options: Any) -> TurnEnv | SimultaneousEnv:
    """A game in its native PettingZoo API: AEC if it is turn-based, Parallel if it is simultaneous."""
    found = find_game(game)
    return (SimultaneousEnv if found.simultaneous else TurnEnv)(found, found.configure(options))


def constructor(factory: Callable[..., E], game_id: str) -> Callable[..., E]:
    """A versioned module's `env` or `parallel_env`, whose `help()` lists the game's options."""
    game, made = find_game(game_id), functools.partial(factory, game_id)
    defaults = game.configure({})
    options = (f"    {name}={getattr(defaults, name)!r}: {each.meaning}" for name, each in defaults.allowed().items())
    made.__doc__ = "\n".join([f"Make an env of {game.title}. Its options, with their defaults:", "", *options])
    return made


def batch(
    game: str | Game,
    num_envs: int,
    seed: int | None = None,
    *,
    autoreset: bool = True,
    threads: int = 1,
    copy: bool = True,
    **options: Any,
) -> Batch:
    """Many games, stepped by one compiled call.

    With `autoreset`, a finished game restarts within the same step. Results do not depend on `threads`.
    `copy=False` returns the same arrays from every step. `on_illegal` defaults to `"raise"` here.
    """
    found = find_game(game)
    return Batch(found, [found.configure({"on_illegal": "raise"} | options)], num_envs, seed, autoreset, threads, copy)


def single_agent(game: str | Game, opponents: Any = None, seat: int | str | None = None, **options: Any) -> SeatEnv:
    """One seat as a Gymnasium env.

    `opponents` is one agent, or one for each other seat going left; by default they play at random.
    With no `seat`, each game draws one.
    """
    found = find_game(game)
    return SeatEnv(found, found.configure(options), opponents, seat)


def register_all() -> None:
    for game in GAMES.values():
        name = f"parlour/{game.name}-v{game.version}"
        pettingzoo.register("aec", name, functools.partial(aec_env, game.id))
        if game.simultaneous:
            pettingzoo.register("parallel", name, functools.partial(make, game.id))
        gymnasium.register(name, "parlour_envs:single_agent", kwargs={"game": game.id})
