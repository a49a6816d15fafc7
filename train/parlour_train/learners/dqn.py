"""Plain stable-baselines3 DQN, made to respect masks.

The mask rides at the end of each observation, so it goes through the replay buffer with it. The Q-network gives
masked actions a hopeless value, and SB3's own maximum over next actions is then a masked one.
"""

import copy
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn

from parlour_envs.core.records import Floats
from parlour_envs.seating.actors import RandomActor
from parlour_train.learners.ppo import falling
from parlour_train.models.flat_inputs import giving_rows
from parlour_train.rollouts.vec_env import SeatVecEnv
from parlour_train.runs.settings import Settings

MASKED = -1e8


class WithMasks(VecEnvWrapper):
    venv: Any

    def __init__(self, env: SeatVecEnv) -> None:
        self._no_mask, rows = np.zeros(env.game.actions, np.float32), giving_rows(env)
        box: Any = rows.observation_space
        super().__init__(rows, spaces.Box(np.r_[box.low, self._no_mask], np.r_[box.high, self._no_mask + 1]))

    def reset(self) -> Floats:
        return np.hstack([self.venv.reset(), self.venv.action_masks()])

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for stream in np.flatnonzero(dones):
            infos[stream]["terminal_observation"] = np.hstack([infos[stream]["terminal_observation"], self._no_mask])
        return np.hstack([observations, self.venv.action_masks()]), rewards, dones, infos


class MaskedQ(nn.Module):
    def __init__(self, network: nn.Module, actions: int) -> None:
        super().__init__()
        self.network, self.actions = network, actions

    def forward(self, observations: Tensor) -> Tensor:
        actions = self.actions
        legal = observations[:, -actions:] > 0
        # A finished game has no legal action, and nothing more to come.
        otherwise = MASKED * legal.any(dim=1, keepdim=True)
        return torch.where(legal, self.network(observations[:, :-actions].contiguous())[0], otherwise)

    def set_training_mode(self, mode: bool) -> None:
        self.train(mode)


class MaskedQPolicy(DQNPolicy):
    def __init__(self, *arguments: Any, network: nn.Module, **keywords: Any) -> None:
        self._pending = [network]  # a module cannot be attached before its parent is made
        super().__init__(*arguments, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        online: Any = MaskedQ(self._pending.pop(), int(self.action_space.n))  # type: ignore[attr-defined]
        self.q_net, self.q_net_target = online, copy.deepcopy(online)
        self.optimizer = torch.optim.Adam(online.parameters(), lr=lr_schedule(1), fused=True)


class DQN(stable_baselines3.DQN):
    def __init__(self, env: SeatVecEnv, network: nn.Module, settings: Settings, device: torch.device) -> None:
        rollout = settings.n_envs * settings.n_steps
        super().__init__(
            MaskedQPolicy,
            WithMasks(env),
            learning_rate=falling(settings.learning_rate, 0.02),
            buffer_size=max(settings.buffer_size, rollout),
            learning_starts=0,
            batch_size=settings.batch_size,
            gamma=settings.gamma,
            train_freq=settings.n_steps,
            gradient_steps=max(1, 2 * rollout // settings.batch_size),
            target_update_interval=rollout,
            exploration_fraction=0.2,
            exploration_final_eps=settings.exploration,
            policy_kwargs={"network": network},
            device=device,
        )
        self._rng, self._actions = np.random.default_rng(settings.seed), env.game.actions
        self.exploration_rate = 1.0

    def _sample_action(self, learning_starts: int, action_noise: Any = None, n_envs: int = 1) -> tuple[Any, Any]:
        """Each game explores on its own, and only among legal actions."""
        observations: Any = self._last_obs
        with torch.no_grad():
            greedy = self.q_net(torch.as_tensor(observations, device=self.device)).argmax(dim=1).cpu().numpy()
        exploring = RandomActor().act(observations, observations[:, -self._actions :], self._rng)
        actions = np.where(self._rng.random(n_envs) < self.exploration_rate, exploring, greedy)
        return actions, actions
