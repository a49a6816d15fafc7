"""Streams of one seat's decisions, as a stable-baselines3 `VecEnv`."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from parlour_agents.single_seat_games import SingleSeatGames
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Flags, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.checks import OrderError, as_seed


class SeatVecEnv(SingleSeatGames, VecEnv):
    """Each stream is one seat's real decisions, and the seat moves left with each new game.

    A reward is all that the seat was paid since its last decision. An episode ends with the game, or when the
    seat is eliminated and its payoff is known. `opponents` may be changed at any time, and each new game draws one of
    them: equally often, or as often as `shares` says.
    """

    render_mode: str | None = None

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        opponents: Any,
        num_envs: int,
        seed: int | None = None,
        reward_scale: float = 1.0,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        SingleSeatGames.__init__(self, game, mix, opponents, num_envs, observation_options=observation_options)
        self.reward_scale, self.render_mode, self._began = reward_scale, mix[0].render_mode, time.monotonic()
        self._actions: Ints | None = None
        self._next_seed: int | None = as_seed(seed)
        VecEnv.__init__(self, num_envs, observation_options.space(game), spaces.Discrete(game.actions))

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Takes effect at the next `reset`."""
        self._next_seed = as_seed(seed)
        return [self._next_seed + stream for stream in range(self.num_envs)]

    def reset(self) -> Any:
        self._start(self._next_seed)
        self._next_seed = None
        self._returns, self._lengths = np.zeros((2, self.num_envs))
        return self._shown()

    def step_async(self, actions: Any) -> None:
        self._actions = self._as_actions(actions)

    def step_wait(self) -> tuple[Any, Floats, Flags, list[dict[str, Any]]]:
        self._dealt()
        if self._actions is None:
            raise OrderError("Call step_async(actions) first.")
        paid, dones = self._move(self._actions, np.ones(self.num_envs, bool))
        rewards = (paid / self.reward_scale).astype(np.float32)
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if dones.any():
            ended, seconds = np.flatnonzero(dones), round(time.monotonic() - self._began, 6)
            finals = self._final_observations(ended)
            facts = (ended, self._truncated()[ended], self._returns[ended], self._lengths[ended].astype(int))
            for final, stream, truncated, total, length in zip(finals, *(each.tolist() for each in facts), strict=True):
                episode = {"r": total, "l": length, "t": seconds}
                infos[stream] = {"terminal_observation": final, "TimeLimit.truncated": truncated, "episode": episode}
            self._returns[ended] = self._lengths[ended] = 0
            self._new_games(dones)
        return self._shown(), rewards, dones, infos

    def _shown(self) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._observations()

    def render(self, mode: str | None = None) -> Any:
        """The first stream's table, from the learner's seat. `get_images` gives every stream's."""
        self._dealt()
        if mode not in (None, self.render_mode):
            raise InputError(f"This env was made with render_mode={self.render_mode!r}, so it cannot give {mode!r}.")
        return self._picture(0)

    def get_images(self) -> list[Any]:
        self._dealt()
        if self.render_mode != "rgb_array":
            raise InputError("get_images needs the env to be made with render_mode='rgb_array'.")
        return list(map(self._picture, range(self.num_envs)))

    def has_attr(self, attr_name: str) -> bool:
        return hasattr(self, attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError(f"The streams of a Parlour VecEnv share {attr_name}, so it must be set for all of them.")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(
                f"The streams of a Parlour VecEnv have only the method action_masks, not {method_name}."
            )
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """Like a `Monitor`, it reports each episode's true return in `info["episode"]`."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
