"""One seat in each of many games, as a stable-baselines3 `VecEnv`."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from parlour_agents.evaluation.duplicate import labelled_rng
from parlour_agents.single_seat_games import SingleSeatGames
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief, unknown
from parlour_envs.core.records import Flags, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_envs.utils.checks import OrderError, as_integers, as_list, as_seed

_SETTABLE = ("opponents", "shares", "reward_scale")


class SeatVecEnv(SingleSeatGames, VecEnv):
    """One seat in each of many games, as a stable-baselines3 `VecEnv`. Make one with `parlour_train.vec_env`.

    Each of the envs is a stream of one seat's decisions, with forced moves left out. The learner moves one seat to the
    left with each new game. A reward is all that the seat was paid since its last decision. An episode ends with the
    game, or earlier if the seat is eliminated and its payoff is known.

    Attributes:
        opponents: The list of agents and lineups from which each new game draws one. You may edit it or assign to it
            at any time. A game that is under way keeps its opponents until it ends.
    """

    render_mode: str | None = None

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        opponents: OpponentMix,
        num_envs: int,
        seed: int | None = None,
        reward_scale: float = 1.0,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        SingleSeatGames.__init__(self, game, mix, opponents, num_envs, observation_options=observation_options)
        self.reward_scale = reward_scale
        self.render_mode = mix[0].render_mode
        self._began = time.monotonic()
        self._actions: Ints | None = None
        self._next_seed = None if seed is None else as_seed(seed)
        VecEnv.__init__(self, num_envs, observation_options.space(game), spaces.Discrete(game.actions))

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seed that the next `reset` will use. One seed fixes all the envs, so it is returned for each."""
        has_seed = self._next_seed is not None or self.games.is_seeded
        if seed is not None or has_seed:
            self._next_seed = as_seed(seed)
        return [self._next_seed] * self.num_envs

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """Refuse any option for `reset`, since a compiled batch cannot take a stacked deck."""
        for each in as_list(options):
            if not (each is None or (isinstance(each, dict) and not each)):
                raise InputError(
                    f"A Parlour VecEnv takes no options at reset, so it cannot use {brief(each)}. To stack the deck, "
                    "use stable-baselines3's make_vec_env with parlour_envs.single_agent, which makes separate envs."
                )

    def reset(self) -> Any:
        """Deal new games, and return the learner's first observations."""
        self._follow_opponents(self._runner)
        seed = self._next_seed
        self._start(self.games.reset(seed=seed), None if seed is None else labelled_rng("opponents", seed))
        self._next_seed = None
        self._actions = None
        self.seats = self._rng.integers(self._players)
        self._new_games(np.ones(self.num_envs, bool), dealt=True)
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        return self._show()

    def step_async(self, actions: Any) -> None:
        self._actions = self._as_actions(actions)

    def step_wait(self) -> tuple[Any, Floats, Flags, list[dict[str, Any]]]:
        self._started_runner()
        if self._actions is None:
            raise OrderError("Call step_async(actions) first.")
        paid, dones = self._move(self._actions, np.ones(self.num_envs, bool))
        self._actions = None
        rewards = (paid / self.reward_scale).astype(np.float32)
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if dones.any():
            self._end_episodes(np.flatnonzero(dones), infos)
            self._new_games(dones)
        return self._show(), rewards, dones, infos

    def _draw_seats(self, streams: Ints) -> tuple[Ints, Ints]:
        players = self._players[streams]
        drawn = self._opponent_mix.draw(self._rng.random(len(streams)), players)
        return (self.seats[streams] + 1) % players, drawn

    def _end_episodes(self, ended: Ints, infos: list[dict[str, Any]]) -> None:
        """Fill in the infos of these streams, as SB3's `Monitor` and its own vector envs would."""
        seconds = round(time.monotonic() - self._began, 6)
        finals = self._final_observations(ended)
        truncated = self._truncated()[ended].tolist()
        returns = self._returns[ended].tolist()
        lengths = self._lengths[ended].tolist()
        for index, stream in enumerate(ended.tolist()):
            infos[stream] = {
                "terminal_observation": finals[index],
                "TimeLimit.truncated": truncated[index],
                "episode": {"r": returns[index], "l": lengths[index], "t": seconds},
            }
        self._returns[ended] = 0
        self._lengths[ended] = 0

    def _show(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._observations()

    def render(self, mode: str | None = None) -> Any:
        """Draw the first stream's table as the learner's seat sees it."""
        self._started_runner()
        if mode is not None and (not isinstance(mode, str) or mode != self.render_mode):
            raise InputError(f"This env was made with render_mode={self.render_mode!r}, so it cannot give {mode!r}.")
        return self._picture(0)

    def get_images(self) -> list[Any]:
        """Draw every stream's table. The env needs `render_mode="rgb_array"`."""
        self._started_runner()
        if self.render_mode != "rgb_array":
            raise InputError("get_images needs the env to be made with render_mode='rgb_array'.")
        return list(map(self._picture, range(self.num_envs)))

    def _get_indices(self, indices: Any) -> list[int]:
        if indices is None:
            return list(range(self.num_envs))
        chosen = as_integers(indices, "indices").reshape(-1)
        if ((chosen < -self.num_envs) | (chosen >= self.num_envs)).any():
            raise InputError(f"indices must be numbers from 0 to {self.num_envs - 1}, not {brief(indices)}.")
        return (chosen % self.num_envs).tolist()

    def has_attr(self, attr_name: str) -> bool:
        return hasattr(self, attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if attr_name not in _SETTABLE:
            raise InputError(f"{unknown('attribute', attr_name, _SETTABLE)} Give the game's options to vec_env.")
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError(f"The streams of a Parlour VecEnv share {attr_name}, so it must be set for all of them.")
        if attr_name == "reward_scale":
            value = Allowed("", float, 1e-6, 1e6).check(attr_name, value)
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(
                f"The streams of a Parlour VecEnv have only the method action_masks, not {method_name}."
            )
        if method_args or method_kwargs:
            raise InputError("action_masks takes no arguments.")
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """This env counts as a `Monitor`, because it reports each episode's true return in `info["episode"]`."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
