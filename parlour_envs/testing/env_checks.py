"""The checks on a game as a single env: its action names, pictures, copies and replays."""

import copy
import json
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from parlour_envs.envs.batches import Batch, Step
from parlour_envs.envs.factory import make
from parlour_envs.envs.replays import from_replay
from parlour_envs.envs.table_env import TableEnv
from parlour_envs.pictures.plain_text import as_text
from parlour_envs.pictures.svg import as_svg
from parlour_envs.testing.reporting import Trial, describe_error

_NOT_REPEATABLE = (
    "The same seed and the same moves gave two different games. Keep all of the game's state in the table, and draw "
    "all chance from the table, with functions such as `shuffle` and `random_below`."
)
# The slower checks run on each of the first few steps, and after that only on every tenth step.
_FIRST_STEPS, _SLOW_CHECKS_EVERY = 4, 10
_COPY_AT, _DROP_COPIES_AT = 3, 25  # Copies of the env are played beside it between these steps.


class _Problem(Exception):
    """A check has failed. `check_env` adds the seed and the moves to the message."""


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise _Problem(problem)


def _play(env: Any, actions: list[int]) -> list[float]:
    """Play one step, and return each seat's reward."""
    if env.game.simultaneous:
        _, rewards, *_ = env.step(dict(zip(env.possible_agents, actions, strict=True)))
        return list(rewards.values())
    env.step(actions[0])
    return list(env.rewards.values())


def _check_movers(env: Any, step: Step) -> None:
    """Check that the env shows each mover what the batch showed it, and that its legal actions have good names."""
    for column, seat in enumerate(step.seat[0]):
        seen = env.observe(seat)
        _require(np.array_equal(seen["observation"], step.observation[0, column]), _NOT_REPEATABLE)
        _require(np.array_equal(seen["action_mask"], step.action_mask[0, column]), _NOT_REPEATABLE)
        gestures = env.gestures(seat)
        for action, gesture in gestures.items():
            _require(isinstance(env.action_name(action), str), f"`action_name` gave no string for action {action}.")
            _require(
                isinstance(gesture, tuple) and gesture,
                f'`gesture` must return a tuple of strings, such as ("say:fold",). It did not for action {action}.',
            )
        _require(
            len(set(gestures.values())) == len(gestures),
            "Two legal actions have the same `action_name` or `gesture`, so a person could not choose between them.",
        )


def _survives_json(data: Any) -> bool:
    try:
        return json.loads(json.dumps(data)) == data
    except TypeError:
        return False


def _check_descriptions(env: Any, seat: int, playing: bool, invariant: Callable[[TableEnv], Any]) -> None:
    """Check the env's state, position, history and scenes. These are the slower checks."""
    _require(
        env.state_space.contains(env.state()),
        "`env.state()` is outside `env.state_space`. Look for a field of the table that holds NaN.",
    )
    _require(
        _survives_json(env.position()),
        "`position` must return plain JSON data: dicts with string keys, lists, strings, numbers, booleans and None. "
        "Convert NumPy values with `int`, `float` or `.tolist()`.",
    )
    _require(_survives_json(env.history(seat)), "`env.history()` is not plain JSON data. Look for an event with NaN.")
    players = len(env.possible_agents)
    for viewer in (None, seat):
        scene = env.scene(viewer)
        _require(len(scene.seats) == players, f"`scene` must return one Seat for each of the {players} players.")
        as_text(scene)
        as_svg(scene)
    if env.game.resample and playing:
        world = env.resample(seat, seed=seat)
        _require(
            world.scene(seat) == scene,
            "A seat's scene gives away something hidden: it changed when `resample` dealt the hidden cards again. "
            "`scene` must show only what the viewer can see. `sees` and `hand_pile` help with that.",
        )
        invariant(world)


def _copies(env: Any) -> list[Any]:
    replayed = from_replay(json.loads(json.dumps(env.replay())), game=env.game)
    return [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), replayed]


def check_env(trial: Trial, invariant: Callable[[TableEnv], Any] | None) -> None:
    """Play an env beside a batch and beside copies of itself, and raise `CheckFailure` at the first problem."""
    env: Any = make(trial.game, **trial.options | {"on_illegal": "raise", "render_mode": None})
    games = Batch(trial.game, [env.options], 1)
    check_invariant = invariant or (lambda env: None)
    rng = np.random.default_rng(trial.first_seed)
    seed = trial.first_seed
    moves: list[Any] = []
    copies: list[Any] = []
    try:
        env.reset(seed=seed)
        step = games.reset(seeds=[seed])
        for number in range(trial.steps):
            trial.note_progress([seed], len(moves))
            check_invariant(env)
            _check_movers(env, step)
            seat = int(rng.integers(games.num_players))
            if number < _FIRST_STEPS or number % _SLOW_CHECKS_EVERY == 0:
                _check_descriptions(env, seat, True, check_invariant)
                _require(np.array_equal(env.state(), games.state()[0]), _NOT_REPEATABLE)
            if number == min(_COPY_AT, trial.steps - 1):
                copies = _copies(env)

            actions = [int(rng.choice(np.flatnonzero(mask))) for mask in step.action_mask[0]]
            moves.append(actions if trial.game.simultaneous else actions[0])
            rewards = _play(env, actions)
            step = games.step([actions])
            _require(np.allclose(rewards, step.rewards[0], atol=1e-5), _NOT_REPEATABLE)
            for other in copies:
                _require(_play(other, actions) == rewards, _NOT_REPEATABLE)
                _require(other.position() == env.position(), _NOT_REPEATABLE)
                if number == _COPY_AT + 1:
                    _require(other.history() == env.history(), _NOT_REPEATABLE)

            if step.terminated[0] or step.truncated[0]:
                check_invariant(env)
                _check_descriptions(env, seat, False, check_invariant)
                env.reset()  # The batch has restarted by itself, and the env must derive the same new seed.
                seed = int(games.tables["seed"][0])
                moves = []
                copies = []
            if number >= _DROP_COPIES_AT:
                copies = []
    except _Problem as problem:
        trial.fail(str(problem), seed, moves)
    except AssertionError as error:
        trial.fail(f"An invariant does not hold: {error}".rstrip(": .") + ".", seed, moves)
    except Exception as error:
        trial.fail(describe_error(error), seed, moves)
