"""Play a saved game again to turn it back into an env, checking every move on the way."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, brief
from parlour_envs.envs.aec import TurnEnv
from parlour_envs.envs.factory import make
from parlour_envs.envs.forfeits import is_forfeit_without_action, play_forfeit
from parlour_envs.envs.parallel import SimultaneousEnv
from parlour_envs.envs.table_env import REPLAY_FORMAT, replay_checksum
from parlour_envs.errors import InputError
from parlour_envs.registry import stored_game
from parlour_envs.utils.checks import OrderError

MOST_STEPS = 2_000_000
_KEYS = {"game": str, "options": dict, "seed": str, "actions": list, "steps": int, "position": dict, "checksum": str}


def _check_shape(data: Any) -> None:
    """Check that the data has the keys and types of a replay, before any of it is played."""
    if not isinstance(data, Mapping) or "format" not in data:
        raise InputError("This is not a Parlour replay: it should be a JSON object with a 'format' key.")
    if data["format"] != REPLAY_FORMAT:
        raise InputError(f"The replay's format version is {brief(data['format'])}; this Parlour reads {REPLAY_FORMAT}.")
    for key, kind in _KEYS.items():
        if not isinstance(data.get(key), kind):
            raise InputError(f"The replay's {key!r} is missing, or is not of type {kind.__name__}.")
    if len(data["actions"]) > MOST_STEPS:
        raise InputError(f"The replay has {len(data['actions']):,} steps, and the limit is {MOST_STEPS:,}.")
    if len(data["actions"]) != data["steps"]:
        how = "cut short" if len(data["actions"]) < data["steps"] else "altered"
        raise InputError(f"The replay is {how}: its actions stop at step {len(data['actions'])} of {data['steps']}.")


def replay_steps(
    data: Any, render_mode: str | None = None, game: str | Game | None = None
) -> Iterator[TurnEnv | SimultaneousEnv]:
    """Play a replay step by step, and yield the same env after the deal and after each step.

    The arguments and errors are those of `from_replay`. The final position and the checksum are checked only if you
    iterate to the end.
    """
    _check_shape(data)
    try:
        found = stored_game(data["game"], game, data.get("variant"))
    except InputError as error:
        raise InputError(f"The replay cannot be played. {error}") from None
    try:
        env = make(found, **data["options"] | {"render_mode": render_mode})
        seed = int(data["seed"])
    except (ValueError, TypeError) as error:  # from `int`, from an option's name, or from a game's own `check`
        raise InputError(f"The replay fails at its deal: {error}") from None
    try:
        env.reset(seed=seed, options={"deck": data.get("deck")})
    except InputError as error:
        raise InputError(f"The replay fails at its deal: {error}") from None
    yield env
    for number, action in enumerate(data["actions"], 1):
        try:
            _play(env, action, may_forfeit=number == data["steps"])
        except (InputError, OrderError) as error:
            raise InputError(f"The replay fails at step {number}: {error}") from None
        yield env
    for key, reached in env.position().items():
        if reached != data["position"].get(key):
            raise InputError(f"The replay was altered: after step {data['steps']}, {key!r} is not as it records.")
    if replay_checksum(env.replay()) != data["checksum"]:
        raise InputError(f"The replay was altered: its {data['steps']} steps can be played, but its checksum differs.")


def _play(env: TurnEnv | SimultaneousEnv, action: Any, may_forfeit: bool) -> None:
    """Take one step. Only a replay's last action may be illegal, since an illegal action ends the game."""
    with warnings.catch_warnings(action="ignore"):
        if is_forfeit_without_action(env, action):
            play_forfeit(env, action)
        elif isinstance(env, TurnEnv):
            if action is None:
                raise InputError("the action is missing.")
            env.step(action)
        elif isinstance(action, list) and len(action) == len(env.possible_agents):
            env.step(dict(zip(env.possible_agents, action, strict=True)))
        else:
            raise InputError(f"it needs a list of {len(env.possible_agents)} actions, not {brief(action)}.")
    if not may_forfeit and env.forfeited:
        raise InputError(f"{brief(action)} is not legal there.")


def replay_of(game: Game, options: BaseOptions, seed: int, moves: Sequence[Any]) -> dict[str, Any]:
    """Return the replay of the game that has this seed and these moves."""
    env = make(game, **options.as_json() | {"render_mode": None})
    env.reset(seed=seed)
    for number, move in enumerate(moves, 1):
        try:
            _play(env, move, may_forfeit=number == len(moves))
        except (InputError, OrderError) as error:
            raise InputError(f"The game cannot be played again, because of its step {number}: {error}") from None
    return env.replay()


def from_replay(data: Any, render_mode: str | None = None, game: str | Game | None = None) -> TurnEnv | SimultaneousEnv:
    """Play a saved game again, and return its env.

    Args:
        data: What `env.replay()` returned, or the same after a round trip through JSON.
        render_mode: The new env's `render_mode`.
        game: The game that the replay is for. It is needed only if that game is not registered, such as a variant or
            a changed copy of one of Parlour's games.

    Returns:
        An env at the position where the replay was saved. It is an AEC env if the game is turn-based, and a Parallel
            env if the game is simultaneous.

    Raises:
        InputError: If the data is not a replay, is for an unknown game or another game, has more than 2,000,000 steps,
            or was altered or cut short. The message says at which step the replay fails.
    """
    *_, env = replay_steps(data, render_mode, game)
    return env
