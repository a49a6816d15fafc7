"""The ways to make an env."""

from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, UnknownOption
from parlour_envs.envs.aec import TickEnv, TurnEnv
from parlour_envs.envs.batches import Batch
from parlour_envs.envs.parallel import SimultaneousEnv
from parlour_envs.envs.single_seat import SeatEnv
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.registry import find_game


def configured(game: Game, options: dict[str, Any]) -> BaseOptions:
    try:
        return game.configure(options)
    except UnknownOption as error:
        # Some libraries try a keyword, and look for Python's own words in the error.
        stray = next(name for name in options if name not in game.options.allowed())
        raise UnknownOption(f"{game.id} got an unexpected keyword argument {stray!r}. {error}") from None


def _arguments(game: str | Game, keywords: dict[str, Any]) -> tuple[Game, BaseOptions, ObservationOptions]:
    found = find_game(game)
    observation_options, options = ObservationOptions.apart(found, keywords)
    return found, configured(found, options), observation_options


def aec_env(game: str | Game, **options: Any) -> TurnEnv:
    """Any game as a PettingZoo AEC env."""
    arguments = _arguments(game, options)
    return (TickEnv if arguments[0].simultaneous else TurnEnv)(*arguments)


def make(game: str | Game, **options: Any) -> TurnEnv | SimultaneousEnv:
    """A game in its native PettingZoo API: AEC if it is turn-based, Parallel if it is simultaneous.

    Besides a game's options, every kind of env takes `events=N`, which adds the seat's last N events to what it sees,
    and `memory=False`, which puts zeros in each field that remembers or infers.
    """
    arguments = _arguments(game, options)
    return (SimultaneousEnv if arguments[0].simultaneous else TurnEnv)(*arguments)


def batch(
    game: str | Game,
    num_envs: int,
    seed: int | None = None,
    *,
    autoreset: bool = True,
    threads: int = 1,
    copy: bool = True,
    skip_forced: bool = False,
    **options: Any,
) -> Batch:
    """Many games, stepped by one compiled call.

    With `autoreset`, a finished game restarts within the same step. Results do not depend on `threads`.
    `copy=False` returns the same arrays from every step. `on_illegal` defaults to `"raise"` here.
    With `skip_forced`, a step goes on until someone has a choice, and its rewards are for all of those moves.
    """
    found, rules, observation_options = _arguments(game, {"on_illegal": "raise"} | options)
    return Batch(found, [rules], num_envs, seed, autoreset, threads, copy, skip_forced, observation_options)


def single_agent(game: str | Game, opponents: Any = None, seat: int | str | None = None, **options: Any) -> SeatEnv:
    """One seat as a Gymnasium env.

    `opponents` is one agent, one for each other seat going left, or a dict of weights from which each game draws one
    for its table. By default they play at random. With no `seat`, each game draws one.
    """
    found, rules, observation_options = _arguments(game, options)
    return SeatEnv(found, rules, opponents, seat, observation_options)


single_agent.metadata = SeatEnv.metadata  # type: ignore[attr-defined]  # `gymnasium.make` reads the render modes here
