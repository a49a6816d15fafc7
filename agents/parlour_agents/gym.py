"""What `gymnasium.make` and `gymnasium.make_vec` build for an id such as `parlour/gofish-v0`."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from parlour_agents.loading import load
from parlour_agents.single_seat_games import SingleSeatGames
from parlour_envs.core.game import Game
from parlour_envs.core.options import MOST_CYCLES, Allowed, brief, unknown
from parlour_envs.core.records import Doubles, Flags, Ints
from parlour_envs.core.table import blend
from parlour_envs.envs.factory import configured, single_agent
from parlour_envs.envs.single_seat import SeatEnv, as_fixed_seat, going_left
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.registry import find_game
from parlour_envs.utils.checks import OrderError, as_seed

Info = dict[str, Any]
_USE_SYNC = 'For an env of its own in each place, pass vectorization_mode="sync" to make_vec.'


def _loaded(opponents: Any, game: Game) -> Any:
    if isinstance(opponents, Mapping):
        return {_loaded(each, game): weight for each, weight in opponents.items()}
    if isinstance(opponents, list | tuple):
        return [_loaded(each, game) for each in opponents]
    return load("random" if opponents is None else opponents, game)


def seat_env(game: str | Game, opponents: Any = None, seat: int | str | None = None, **options: Any) -> SeatEnv:
    """`single_agent`, with opponents that may be named."""
    return single_agent(game, _loaded(opponents, find_game(game)), seat, **options)


seat_env.metadata = SeatEnv.metadata  # type: ignore[attr-defined]  # `gymnasium.make` reads the render modes here


def _autoreset_mode(given: Any) -> AutoresetMode:
    modes = {mode.value.lower(): mode for mode in AutoresetMode}
    name = str(getattr(given, "value", given)).strip().lower().replace("_", "")
    if name not in modes:
        raise InputError(unknown("autoreset_mode", given, [mode.value for mode in AutoresetMode]))
    return modes[name]


class SeatVectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any], SingleSeatGames):
    """One seat in each game of a compiled batch. Forced moves are made for it, so every mask holds a real choice.

    `opponents` is one agent, one for each other seat going left, or a dict of weights from which each game draws one.
    """

    def __init__(
        self,
        num_envs: int,
        game: str | Game,
        opponents: Any = None,
        seat: int | str | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,  # `gymnasium.make` takes this, and a vector env has no checker
        **options: Any,
    ) -> None:
        found = find_game(game)
        observation_options, options = ObservationOptions.apart(found, options)
        rules, agents = configured(found, options), _loaded(opponents, found)
        in_order = isinstance(agents, list)
        agents = going_left(agents, rules) if in_order else agents if isinstance(agents, dict) else [agents]
        SingleSeatGames.__init__(
            self, found, [rules], agents, num_envs, as_fixed_seat(seat, rules), in_order, observation_options
        )
        self.render_mode = rules.render_mode
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = SeatEnv.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = observation_options.space(found)
        self.single_action_space = gymnasium.spaces.Discrete(found.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        limit = Allowed("", int, 1, MOST_CYCLES, optional=True).check("max_episode_steps", max_episode_steps)
        self._longest, self._lengths = limit or MOST_CYCLES, np.zeros(self.num_envs, np.int64)
        self._over, self._started = np.zeros(self.num_envs, bool), False

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        """Env `i` gets the deal of `seed + i`, or of `seed[i]`. `options={"reset_mask": flags}` resets only some."""
        if strays := set(options or {}) - {"reset_mask"}:
            raise InputError(f"The only option of reset is reset_mask, not {brief(strays.pop())}. {_USE_SYNC}")
        deals, where = self._deals(seed), (options or {}).get("reset_mask")
        if where is not None:
            self.games.reset(deals, where)
            self._begin(np.array(where, bool), dealt=True)
        else:
            root = None if self._started else as_seed(None)
            if deals is not None:
                root = blend(int(deals[0]), int(np.bitwise_xor.reduce(deals)))
                super().reset(seed=int(deals[0]))
            self._start(root, deals)
            self._over[:], self._lengths[:], self._started = False, 0, True
        return self._view()

    def step(self, actions: Any) -> tuple[Any, Doubles, Flags, Flags, Info]:
        chosen, waiting = self._as_actions(actions), self._over.copy()
        if waiting.any() and self.autoreset_mode == AutoresetMode.DISABLED:
            raise OrderError(f"Env {waiting.argmax()} has finished. Call reset(options={{'reset_mask': flags}}).")
        rewards, ended = self._move(chosen, ~waiting)
        self._lengths += 1
        terminated = ended & ~self._truncated()
        self._over = ended | (~waiting & (self._lengths >= self._longest))
        truncated, finals = self._over & ~terminated, {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._over.any():
            waiting, last = self._over.copy(), np.full(self.num_envs, None, object)
            for env, seen in zip(games := np.flatnonzero(waiting), self._final_observations(games), strict=True):
                last[env] = seen
            finals = _flagged({"final_obs": last, "final_info": self._info(waiting)}, waiting)
        self._begin(waiting)
        observations, info = self._view()
        return observations, rewards, terminated, truncated, info | finals

    def action_masks(self) -> Flags:
        """The legal actions. An env that has finished has none."""
        return super().action_masks() & ~self._over[:, None]

    def call(self, name: str) -> tuple[Any, ...]:
        """As on Gymnasium's own vector envs, for `action_masks`, `render` and `seat`."""
        if name not in ("action_masks", "render", "seat"):
            raise AttributeError(f"These envs have only action_masks, render and seat, not {name}. {_USE_SYNC}")
        return tuple(self.seats.tolist() if name == "seat" else getattr(self, name)())

    get_attr = call

    def render(self) -> tuple[Any, ...]:
        """Each table from the learner's seat. A window shows the first."""
        shown = 1 if self.render_mode == "human" else self.num_envs
        return tuple(self._picture(env) for env in range(shown))

    def close_extras(self, **_: Any) -> None:
        SingleSeatGames.close(self)

    def _deals(self, seed: Any) -> Ints | None:
        if seed is None:
            return None
        if not isinstance(seed, list | tuple):
            return np.array([as_seed(first + env) for first in [as_seed(seed)] for env in range(self.num_envs)])
        if len(seed) != self.num_envs:
            raise InputError(f"seed must be one number, or a list of {self.num_envs}, not of {len(seed)}.")
        return np.array([as_seed(each) for each in seed])

    def _begin(self, where: Flags, dealt: bool = False) -> None:
        if where.any():
            self._new_games(where, dealt)
            self._over[where], self._lengths[where] = False, 0

    def _info(self, where: Flags) -> Info:
        illegal = self.games.tables["offenders"] >> self.seats & 1 == 1
        return _flagged({"action_mask": self.action_masks().view(np.int8), "illegal": illegal}, where)

    def _view(self) -> tuple[Any, Info]:
        observations = self._observations(np.flatnonzero(self._over))
        if self.render_mode == "human":
            self.render()
        return observations, self._info(np.ones(self.num_envs, bool))


def _flagged(info: Info, where: Flags) -> Info:
    """Gymnasium marks under `_key` the envs that have `key`."""
    return info | {f"_{key}": where.copy() for key in info}
