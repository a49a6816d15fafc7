"""DQN. The model is stable-baselines3's own, made to respect action masks.

The mask is appended to each observation, so it goes through the replay buffer with the observation. The Q-network gives
each illegal action a hopeless value, so SB3's own maximum over the next actions considers only the legal ones.
"""

import copy
import functools
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn

from parlour_envs.core.records import Floats, Ints
from parlour_envs.seating.actors import RandomActor
from parlour_train.learners import Learner, WarmStart
from parlour_train.learners.common.callbacks import AdjustableModel
from parlour_train.learners.common.learner_env import LearnerEnv
from parlour_train.learners.common.sb3 import FINAL_LEARNING_RATE_SHARE, learn, linear_decay
from parlour_train.learners.common.self_play import SelfPlay, weights_by_choice
from parlour_train.learners.common.setup import (
    gentle_settings,
    initialize_network,
    network_settings,
    new_network,
    new_play_process,
    pick_device,
)
from parlour_train.models.flat_inputs import with_flat_observations
from parlour_train.models.trained_network import check_network
from parlour_train.rollouts.play_process import PROBED_ROWS
from parlour_train.runs.run import Run
from parlour_train.runs.settings import Settings

_ILLEGAL_VALUE = -1e8
_EXPLORATION_SETTINGS = ("exploration_initial_eps", "exploration_final_eps", "exploration_fraction")

PlayedStep = tuple[Ints, Any]  # The actions of one step, and what the env returned for them.


def train(run: Run, callbacks: Sequence[BaseCallback]) -> None:
    run.greedy = True  # The network's outputs are Q-values, so the agent takes the highest.
    network = new_network(run)
    seed = int(run.rng.integers(2**62))
    initialize_network(run, network, seed + 1)
    self_play = SelfPlay(run, network)
    env = LearnerEnv(run.config, self_play.first_opponents(), seed)
    model = DQN(env, network, run.config.settings, pick_device(run.config.device))
    if run.config.init is not None:  # A trained network would unlearn its play if it saw only random games.
        model.exploration_rate = model.exploration_initial_eps = model.exploration_final_eps
        model.follow_change("exploration_initial_eps")

    # The learner has one seat in each game. A frozen copy of its policy plays its partners, and the seats of `"self"`.
    has_teams = run.game.teams is not None
    if has_teams:
        env._swap_partner(self_play.frozen_policy())

    def swap_copies() -> None:
        if has_teams:
            env._swap_partner(self_play.frozen_policy())
        if self_play.is_used:
            env._swap_opponents(self_play.next_opponents(self_play.frozen_policy()).choices)

    def seat_opponents() -> None:
        env.opponents = weights_by_choice(self_play.next_opponents(self_play.frozen_policy()))

    with model.play_process:
        learn(run, model, network, self_play, swap_copies, seat_opponents, callbacks)


class AppendMasks(VecEnvWrapper):
    """Appends the action mask to each observation. A game that has really ended has an empty mask."""

    venv: Any

    def __init__(self, env: LearnerEnv) -> None:
        empty_mask = np.zeros(env.game.actions, np.float32)
        flat_env = with_flat_observations(env)
        box: Any = flat_env.observation_space
        low = np.concatenate([box.low, empty_mask])
        high = np.concatenate([box.high, empty_mask + 1])
        super().__init__(flat_env, spaces.Box(low, high))

    def reset(self) -> Floats:
        return np.hstack([self.venv.reset(), self.venv.action_masks()])

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for stream in np.flatnonzero(dones):
            info = infos[stream]
            info["terminal_observation"] = np.hstack([info["terminal_observation"], info["terminal_action_mask"]])
        return np.hstack([observations, self.venv.action_masks()]), rewards, dones, infos


class PlayedAhead(VecEnvWrapper):
    """Holds steps that were played during an update, and hands them to SB3 when it comes to ask for them."""

    def __init__(self, env: VecEnvWrapper) -> None:
        super().__init__(env)
        self.steps: deque[PlayedStep] = deque()

    def reset(self) -> Any:
        return self.venv.reset()

    def step_async(self, actions: Ints) -> None:
        if not self.steps:
            self.steps.append((actions, self.venv.step(actions)))

    def step_wait(self) -> Any:
        _, result = self.steps.popleft()
        return result


class MaskedQ(nn.Module):
    """Reads a network's logits as Q-values, for observations that have their masks appended."""

    def __init__(self, network: nn.Module, num_actions: int) -> None:
        super().__init__()
        self.network = network
        self.num_actions = num_actions

    def forward(self, observations: Tensor) -> Tensor:
        is_legal = observations[:, -self.num_actions :] > 0
        q_values, _ = self.network(observations[:, : -self.num_actions].contiguous())
        # A finished game has no legal action and no more reward to come, so all of its values are 0.
        is_playing = is_legal.any(dim=1, keepdim=True)
        return torch.where(is_legal, q_values, _ILLEGAL_VALUE * is_playing)

    def _predict(self, observations: Tensor, deterministic: bool = True) -> Tensor:
        """SB3's `predict` calls this."""
        return self(observations).argmax(dim=1)

    def set_training_mode(self, mode: bool) -> None:
        self.train(mode)


class MaskedQPolicy(DQNPolicy):
    """Wraps any module that gives logits and values as an SB3 policy for DQN."""

    def __init__(self, *arguments: Any, network: nn.Module, **keywords: Any) -> None:
        self._pending = [network]  # The list hides the module from torch, which refuses it until `__init__` has run.
        super().__init__(*arguments, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        online: Any = MaskedQ(self._pending.pop(), int(self.action_space.n))  # type: ignore[attr-defined]
        self.q_net = online
        self.q_net_target = copy.deepcopy(online)
        self.optimizer = torch.optim.Adam(online.parameters(), lr=lr_schedule(1), fused=True)


class _Explorer(NamedTuple):
    """Plays the action with the highest Q-value, or now and then a random legal action."""

    q_net: Any
    device: torch.device
    rng: np.random.Generator

    @torch.no_grad()
    def q_values(self, observations: Any) -> Floats:
        return self.q_net(torch.as_tensor(observations, device=self.device)).cpu().numpy()

    def choose(self, observations: Any, exploration_rate: float) -> Ints:
        """Decide for each game whether to explore. SB3 itself would decide once for all the games."""
        masks = observations[:, -self.q_net.num_actions :]
        greedy_actions = self.q_values(observations).argmax(axis=1)
        random_actions = RandomActor().act(observations, masks, self.rng)
        explores = self.rng.random(len(masks)) < exploration_rate
        return np.where(explores, random_actions, greedy_actions)

    def play(self, observations: Any, exploration_rates: Sequence[float], env: LearnerEnv) -> list[PlayedStep]:
        """Make one step for each of the rates, starting from these observations."""
        with_masks = AppendMasks(env)
        steps = []
        for rate in exploration_rates:
            actions = self.choose(observations, rate)
            result = with_masks.step(actions)
            steps.append((actions, result))
            observations = result[0]
        return steps


class DQN(stable_baselines3.DQN, AdjustableModel):
    """SB3's DQN, which explores only among the legal actions. The target network is updated after each rollout."""

    env: PlayedAhead
    adjustable = (
        *AdjustableModel.adjustable,
        *("tau", "target_update_interval", "train_freq", "gradient_steps", "learning_starts", "replay_buffer"),
        *("exploration_rate", "exploration_schedule", *_EXPLORATION_SETTINGS),
    )

    def __init__(self, env: LearnerEnv, network: nn.Module, settings: Settings, device: torch.device) -> None:
        super().__init__(
            MaskedQPolicy,
            PlayedAhead(AppendMasks(env)),
            learning_rate=linear_decay(settings.learning_rate, FINAL_LEARNING_RATE_SHARE),
            buffer_size=max(settings.buffer_size, settings.rollout_size),
            learning_starts=0,
            batch_size=settings.batch_size,
            gamma=settings.gamma,
            train_freq=settings.n_steps,
            gradient_steps=max(1, 2 * settings.rollout_size // settings.batch_size),
            target_update_interval=settings.rollout_size,
            exploration_fraction=0.2,
            exploration_final_eps=settings.exploration,
            policy_kwargs={"network": network},
            device=device,
        )
        self.play_process = new_play_process(device)
        self._rng = np.random.default_rng(settings.seed)
        self.exploration_rate = 1.0

    def follow_change(self, name: str) -> None:
        super().follow_change(name)
        if name == "train_freq":
            self._convert_train_freq()
        elif name == "exploration_rate":
            self.exploration_schedule = FloatSchedule(self.exploration_rate)  # type: ignore[assignment]
        elif name in _EXPLORATION_SETTINGS:
            self.exploration_schedule = LinearSchedule(*(getattr(self, each) for each in _EXPLORATION_SETTINGS))

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Learn from the replay buffer, and meanwhile play the next rollout with a copy of the Q-network."""
        update = functools.partial(super().train, gradient_steps, batch_size)
        if self.is_last_update or self.env.steps:
            update()
            return
        timesteps = self.num_timesteps + self.n_envs * np.arange(self.train_freq.frequency)  # type: ignore[union-attr]
        rates = [self.exploration_schedule(1 - each / self._total_timesteps) for each in timesteps]
        explorer = _Explorer(copy.deepcopy(self.q_net).eval(), self.device, self._rng.spawn(1)[0])
        play = functools.partial(explorer.play, self._last_obs, rates)
        probe = functools.partial(explorer.q_values, np.asarray(self._last_obs)[:PROBED_ROWS])
        self.env.steps += self.play_process.overlap(play, self.env.unwrapped, update, probe)

    def _sample_action(self, learning_starts: int, action_noise: Any = None, n_envs: int = 1) -> tuple[Any, Any]:
        if self.env.steps:
            actions, _ = self.env.steps[0]
        else:
            rate = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
            actions = _Explorer(self.q_net, self.device, self._rng).choose(self._last_obs, rate)
        return actions, actions


WARM_START = WarmStart(functools.partial(network_settings, greedy=True), gentle_settings)
LEARNER = Learner(train, check_network, WARM_START)
