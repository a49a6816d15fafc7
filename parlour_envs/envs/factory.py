"""The functions that make an env."""

from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, UnknownOption
from parlour_envs.envs.aec import TickEnv, TurnEnv
from parlour_envs.envs.batches import Batch
from parlour_envs.envs.parallel import SimultaneousEnv
from parlour_envs.envs.single_seat import SeatEnv
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.registry import find_game
from parlour_envs.seating.lineup import with_num_players
from parlour_envs.seating.opponent_mix import OpponentMix


def read_keywords(game: str | Game, keywords: dict[str, Any]) -> tuple[Game, BaseOptions, ObservationOptions]:
    """Find a game, and split an env's keyword arguments into the game's options and those of the observation."""
    found = find_game(game)
    observation_options, options = ObservationOptions.split_keywords(found, keywords)
    try:
        return found, found.configure(options), observation_options
    except UnknownOption as error:
        # Some libraries try a keyword, and then look for Python's own words in the error.
        unknown = next(name for name in options if name not in found.options.allowed())
        raise UnknownOption(f"{found.id} got an unexpected keyword argument {unknown!r}. {error}") from None


def read_seat_keywords(
    game: str | Game, opponents: Any, keywords: dict[str, Any]
) -> tuple[Game, BaseOptions, ObservationOptions, OpponentMix]:
    """Like `read_keywords`, for a Gymnasium env, whose `opponents` can set the number of players."""
    if isinstance(opponents, list | tuple):
        raise InputError(
            "opponents cannot be a list here. To seat one agent in each place, going left, pass Lineup(a, b). "
            "To draw one agent for each game, pass a dict of weights, such as {a: 1, b: 1}."
        )
    mix = OpponentMix(opponents)
    return *read_keywords(game, with_num_players(keywords, mix.num_players)), mix


def aec_env(game: str | Game, **options: Any) -> TurnEnv:
    """Make a PettingZoo AEC env of any game. In a simultaneous game, the seats then choose one after another.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        **options: The game's options, and `events` and `memory` as for `make`.

    Returns:
        The env. Call its `reset` before anything else.

    Raises:
        InputError: If the game or an option is unknown, or if an option's value is not allowed.
    """
    found, rules, observation_options = read_keywords(game, options)
    env_class = TickEnv if found.simultaneous else TurnEnv
    return env_class(found, rules, observation_options)


def make(game: str | Game, **options: Any) -> TurnEnv | SimultaneousEnv:
    """Make a PettingZoo env: an AEC env for a turn-based game, and a Parallel env for a simultaneous game.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        **options: The game's options. Every kind of env takes two more. `events=N` adds the seat's last N events to
            its observation. `memory=False` puts zeros in each field of the observation that remembers or infers.

    Returns:
        The env. Call its `reset` before anything else.

    Raises:
        InputError: If the game or an option is unknown, or if an option's value is not allowed.
    """
    found, rules, observation_options = read_keywords(game, options)
    env_class = SimultaneousEnv if found.simultaneous else TurnEnv
    return env_class(found, rules, observation_options)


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
    """Make many games that are all stepped by one compiled call. This is the fastest way to play.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        num_envs: The number of games.
        seed: Fixes every deal. By default the deals are random.
        autoreset: Whether a game that ends is dealt again within the same step.
        threads: The number of threads that share the games. The results do not depend on it.
        copy: With `False`, every step writes into the same arrays, which saves time.
        skip_forced: Whether a step also plays the forced moves that follow, until some seat has a choice. The step's
            rewards then cover all of those moves.
        **options: As for `make`, except that `on_illegal` defaults to `"raise"`.

    Returns:
        The batch. Call its `reset` before anything else.

    Raises:
        InputError: If the game or an option is unknown, or if a value is not allowed.
    """
    found, rules, observation_options = read_keywords(game, {"on_illegal": "raise"} | options)
    return Batch(found, [rules], num_envs, seed, autoreset, threads, copy, skip_forced, observation_options)


def single_agent(game: str | Game, opponents: Any = None, seat: int | str | None = None, **options: Any) -> SeatEnv:
    """Make a Gymnasium env in which you play one seat, and agents play the others.

    Args:
        game: The game's name, such as `"gofish"`, or a `Game`.
        opponents: One agent for all the other seats, a `Lineup` with an agent for each other seat, or a dict of weights
            from which each game draws one agent or `Lineup`. Load agents with `parlour_agents.load`. By default the
            opponents play at random. In a game with teams, your partner is one of the other seats.
        seat: Your seat. By default each game draws one.
        **options: As for `make`.

    Returns:
        The env. Call its `reset` before anything else.

    Raises:
        InputError: If the game, an option, the seat or an opponent is not valid, or if `opponents` is a list.
    """
    found, rules, observation_options, mix = read_seat_keywords(game, opponents, options)
    return SeatEnv(found, rules, mix, seat, observation_options)
