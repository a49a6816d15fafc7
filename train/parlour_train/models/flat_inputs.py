"""Our learners keep a decision's events at the end of its observation, as one row of floats."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from torch import Tensor, nn

from parlour_envs.core.game import Game
from parlour_envs.core.records import Floats
from parlour_envs.history.observation_options import ObservationOptions
from parlour_train.rollouts.vec_env import SeatVecEnv


def joined(observation: Floats, events: Any) -> Floats:
    if events is None or not events.shape[-2]:
        return observation
    return np.concatenate([observation, events.reshape(*events.shape[:-2], -1)], axis=-1, dtype=np.float32)


class TakesRows(nn.Module):
    """A module of observations and events, as one of rows."""

    def __init__(self, module: nn.Module, game: Game, observation_options: ObservationOptions) -> None:
        super().__init__()
        self.module, self.size, self.observation_options = module, game.layout.size, observation_options

    def forward(self, rows: Tensor) -> Any:
        return self.module(
            rows[:, : self.size], rows[:, self.size :].long().unflatten(1, (self.observation_options.events, -1))
        )


class _GivesRows(VecEnvWrapper):
    def __init__(self, env: SeatVecEnv) -> None:
        seen, events = env.observation_options.boxes(env.game).values()
        super().__init__(env, spaces.Box(joined(seen.low, events.low), joined(seen.high, events.high)))

    def reset(self) -> Floats:
        return joined(**self.venv.reset())  # type: ignore[arg-type]

    def step_wait(self) -> Any:
        seen, rewards, dones, infos = self.venv.step_wait()
        for stream in np.flatnonzero(dones):
            infos[stream]["terminal_observation"] = joined(**infos[stream]["terminal_observation"])
        return joined(**seen), rewards, dones, infos  # type: ignore[arg-type]


def giving_rows(env: SeatVecEnv) -> VecEnv:
    return _GivesRows(env) if env.observation_options.events else env
