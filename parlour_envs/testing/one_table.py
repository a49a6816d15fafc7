"""The checks on a game as one env: its words, pictures, copies and replays."""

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
from parlour_envs.testing.trial import Trial, raised

_DISAGREE = "the same seed and moves gave two different games"
_CLOSER_EVERY = 10  # steps between the slower checks, after the first few


class _Broken(Exception):
    pass


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise _Broken(fault)


def _move(env: Any, actions: list[int]) -> list[float]:
    if env.game.simultaneous:
        return list(env.step(dict(zip(env.possible_agents, actions, strict=True)))[1].values())
    env.step(actions[0])
    return list(env.rewards.values())


def _check_agreement(env: Any, step: Step) -> None:
    for column, seat in enumerate(step.seat[0]):
        seen = env.observe(seat)
        agree = np.array_equal(seen["observation"], step.observation[0, column])
        _require(agree and np.array_equal(seen["action_mask"], step.action_mask[0, column]), _DISAGREE)
        gestures = env.gestures(seat)
        _require(all(isinstance(env.action_name(action), str) for action in gestures), "an action's name is not text")
        well_formed = all(isinstance(each, tuple) and each for each in gestures.values())
        _require(well_formed, 'a gesture is not a tuple of strings, such as ("say:fold",)')
        _require(len(set(gestures.values())) == len(gestures), "two legal moves have the same name or gesture")


def _check_closely(env: Any, seat: int, playing: bool, invariant: Callable[[TableEnv], Any]) -> None:
    _require(env.state_space.contains(env.state()), "`state()` is outside its space")
    _require(json.loads(json.dumps(env.position())) == env.position(), "`position()` is not plain JSON data")
    _require(json.loads(json.dumps(history := env.history(seat))) == history, "`history()` is not plain JSON data")
    for viewer in (None, seat):
        scene = env.scene(viewer)
        _require(len(scene.seats) == len(env.possible_agents), "its scene does not have one Seat for each player")
        as_text(scene)
        as_svg(scene)
    if env.game.resample and playing:
        world = env.resample(seat, seed=seat)
        _require(world.scene(seat) == scene, "a seat's scene gives away something hidden")
        invariant(world)


def _copies(env: Any) -> list[Any]:
    replayed = from_replay(json.loads(json.dumps(env.replay())), game=env.game)
    return [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), replayed]


def check_one_table(trial: Trial, invariant: Callable[[TableEnv], Any] | None) -> None:
    """Play an env beside a batch, through restarts, and beside copies of itself."""
    env: Any = make(trial.game, **trial.options | {"on_illegal": "raise", "render_mode": None})
    games, holds = Batch(trial.game, [env.options], 1), invariant or (lambda env: None)
    rng, seed = np.random.default_rng(trial.first_seed), trial.first_seed
    moves: list[Any] = []
    copies: list[Any] = []
    try:
        env.reset(seed=seed)
        step = games.reset(seeds=[seed])
        for number in range(trial.steps):
            trial.beat([seed], len(moves))
            holds(env)
            _check_agreement(env, step)
            seat = int(rng.integers(games.num_players))
            if number < 4 or number % _CLOSER_EVERY == 0:
                _check_closely(env, seat, True, holds)
                _require(np.array_equal(env.state(), games.state()[0]), _DISAGREE)
            if number == min(3, trial.steps - 1):
                copies = _copies(env)
            actions = [int(rng.choice(np.flatnonzero(mask))) for mask in step.action_mask[0]]
            moves.append(actions if trial.game.simultaneous else actions[0])
            rewards, step = _move(env, actions), games.step([actions])
            _require(np.allclose(rewards, step.rewards[0], atol=1e-5), _DISAGREE)
            for other in copies:
                _require((_move(other, actions), other.position()) == (rewards, env.position()), _DISAGREE)
                _require(number != 4 or other.history() == env.history(), _DISAGREE)
            if step.terminated[0] or step.truncated[0]:
                holds(env)
                _check_closely(env, seat, False, holds)
                env.reset()
                seed, moves, copies = int(games.tables["seed"][0]), [], []
            copies = copies if number < 25 else []
    except _Broken as fault:
        trial.fail(str(fault), seed, moves)
    except AssertionError as error:
        trial.fail(f"an invariant does not hold: {error}".rstrip(": "), seed, moves)
    except Exception as error:
        trial.fail(raised(error), seed, moves)
