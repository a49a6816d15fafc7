"""sb3-contrib's `MaskablePPO`, with rollouts from our collector, and a compiled update for our own network."""

import time
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import explained_variance
from torch import Tensor, nn

from parlour_agents.base import Agent
from parlour_envs.core.records import Doubles, Floats, Ints
from parlour_envs.core.table import PLAYING, TRUNCATED
from parlour_train.accelerator.gradients import ADVANTAGE, DOUBT, STATISTICS
from parlour_train.accelerator.optimizer import CompiledOptimizer
from parlour_train.models.custom import outputs
from parlour_train.models.flat_inputs import giving_rows, joined
from parlour_train.models.network import Network
from parlour_train.rollouts.collector import Collector
from parlour_train.rollouts.vec_env import SeatVecEnv
from parlour_train.runs.mixed_rules import AdvantageScaler
from parlour_train.runs.settings import Settings

_COPYING_RATE = 0.004


class SharedPolicy(MaskableActorCriticPolicy):
    """Any module that gives logits and values, as an SB3 policy."""

    def __init__(self, *arguments: Any, network: nn.Module, **keywords: Any) -> None:
        self._pending = [network]  # a module cannot be attached before its parent is made
        super().__init__(*arguments, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = self._pending.pop()
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=lr_schedule(1), eps=1e-5, fused=True)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        distribution = self.action_dist.proba_distribution(outputs(self.network, obs)[0])
        distribution.apply_masking(action_masks)
        return distribution

    def forward(self, obs: Tensor, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, ...]:  # type: ignore[override]
        distribution = self.get_distribution(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, self.predict_values(obs), distribution.log_prob(actions)

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, ...]:  # type: ignore[override]
        logits, values = outputs(self.network, obs)
        # Few actions are legal, so the softmax runs over those alone.
        rows, columns = action_masks.nonzero(as_tuple=True)
        legal, zeros = logits.flatten().index_select(0, rows * logits.shape[1] + columns), logits.new_zeros(len(logits))
        legal = legal - zeros.scatter_reduce(0, rows, legal.detach(), "amax", include_self=False)[rows]
        logs = legal - zeros.index_add(0, rows, legal.exp()).log().index_select(0, rows)
        chosen = zeros.index_add(0, rows, logs * (columns == actions[rows]))
        return values[:, None], chosen, zeros.index_add(0, rows, -logs.exp() * logs)

    def predict_values(self, obs: Any) -> Tensor:
        return outputs(self.network, obs)[1][:, None]


def falling(start: float, end_share: float) -> Schedule:
    return lambda remaining: start * (end_share + (1 - end_share) * max(0.0, remaining))


class PPO(MaskablePPO):
    """Unless `ent_kept` holds it, the entropy bonus falls, so that the policy explores early and ends up decisive.

    One of SB3's steps is the next `n_envs` decisions to finish. `env` is never stepped. Only when `watched` by a
    user's callback are the infos made, and the observations copied into `rollout_buffer` for a compiled update.
    """

    policy: SharedPolicy
    batch_size: int

    def __init__(
        self, env: SeatVecEnv, network: nn.Module, settings: Settings, device: torch.device, collector: Collector
    ) -> None:
        self._entropy, self._reward_scale = falling(settings.ent_coef, settings.ent_kept), settings.reward_scale
        self.collector, self.watched = collector, False
        self.advantage_scaler: AdvantageScaler | None = None
        self._descent: CompiledOptimizer | None = None
        shared = ("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "clip_range")
        super().__init__(
            SharedPolicy,
            giving_rows(env),
            learning_rate=falling(settings.learning_rate, 0.02),
            policy_kwargs={"network": network},
            device=device,
            **{name: getattr(settings, name) for name in shared},
        )
        row = self.observation_space.shape or ()
        self._last_obs = np.zeros((self.n_envs, *row), np.float32)  # or SB3 would reset `env`
        self._last_episode_starts = np.ones(self.n_envs, bool)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "collector", "advantage_scaler", "_descent", "_slots"]

    @property
    def _needs_torch(self) -> bool:
        """The compiled update neither stops early nor clips values."""
        return not self._descent or self.target_kl is not None or self.clip_range_vf is not None

    def _acting(self) -> Any:
        """The policy as it is now, in the form that the collector takes."""
        network = self.policy.network
        self.policy.set_training_mode(False)
        if type(network) is not Network or self.device.type != "cpu":
            return torch.no_grad()(
                lambda seen, _, events=None: outputs(network, torch.as_tensor(joined(seen, events), device=self.device))
            )
        self._descent = self._descent or CompiledOptimizer(
            network, self.policy.optimizer, self.collector.games.thread_pool
        )
        self._descent.adopt()
        return self._descent.network

    def _rows(self, slots: Ints) -> Floats:
        return joined(self.collector.trajectories.observations[slots], self.collector.trajectories.events[slots])

    def _take(self, count: int) -> tuple[Ints, Any]:
        slots = self.collector.trajectories.take(count, self.gamma, self.gae_lambda, self._reward_scale)
        made = self.collector.trajectories.decisions[slots]
        if self.advantage_scaler:
            made["advantage"] = self.advantage_scaler.levelled(made["table"], made["advantage"])
        return slots, made

    def _infos(self, made: Any) -> list[dict[str, Any]]:
        seconds, infos = round((time.time_ns() - self.start_time) / 1e9, 6), [dict[str, Any]() for _ in made]
        for place in np.flatnonzero(made["ending"] != PLAYING):
            episode = {"r": float(made[place].earned) / self._reward_scale, "l": int(made[place].length), "t": seconds}
            infos[place] = {"episode": episode, "TimeLimit.truncated": bool(made[place].ending == TRUNCATED)}
        return infos

    def collect_rollouts(  # type: ignore[override]
        self, env: Any, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int, use_masking: bool = True
    ) -> bool:
        callback.on_rollout_start()
        policy, trajectories, width = self._acting(), self.collector.trajectories, self.n_envs
        trajectories.make_room(n_rollout_steps * width)
        for n_steps in range(n_rollout_steps):
            self.collector.play_until((n_steps + 1) * width, policy)
            self.num_timesteps += width
            if self.watched:
                made = trajectories.decisions[slots := trajectories.queue[n_steps * width :][:width]]
                callback.update_locals(
                    {"env": env, "rollout_buffer": rollout_buffer, "n_steps": n_steps, "infos": self._infos(made)}
                    | {
                        "obs_tensor": torch.as_tensor(self._rows(slots)),
                        "action_masks": trajectories.masks[slots] != 0,
                    }
                    | {"actions": made["action"], "rewards": made["reward"] / self._reward_scale}
                    | {"values": torch.tensor(made["value"][:, None]), "log_probs": torch.tensor(made["log_prob"])}
                    | {"dones": made["ending"] != PLAYING}
                )
            if not callback.on_step():
                return False
        self._slots, made = self._take(n_rollout_steps * width)
        self._update_info_buffer(self._infos(made[made["ending"] != PLAYING][-self._stats_window_size :]))
        fields = {"actions": made["action"][:, None], "rewards": made["reward"] / self._reward_scale}
        fields |= {"values": made["value"], "log_probs": made["log_prob"], "advantages": made["advantage"]}
        fields |= {"returns": made["advantage"] + made["value"], "episode_starts": made["length"] == 1}
        fields = {name: values.astype(np.float32) for name, values in fields.items()}
        if self.watched or self._needs_torch:
            fields |= {
                "observations": self._rows(self._slots),
                "action_masks": trajectories.masks[self._slots].astype(np.float32),
            }
        for name, values in fields.items():
            setattr(rollout_buffer, name, values.reshape(n_rollout_steps, width, *values.shape[1:]))
        rollout_buffer.pos, rollout_buffer.full, rollout_buffer.generator_ready = n_rollout_steps, True, False
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        self.ent_coef = self._entropy(self._current_progress_remaining)
        if self._needs_torch:
            super().train()
            return
        assert self._descent is not None
        self._update_learning_rate(self.policy.optimizer)
        buffer, clip, found = self.rollout_buffer, self.clip_range(self._current_progress_remaining), []  # type: ignore[operator]
        # In SB3's own order of rows, and with its own shuffle, so that a test can compare the two.
        columns = (buffer.actions[..., 0], buffer.log_probs, buffer.advantages, buffer.returns)
        targets = np.stack(columns, axis=2).swapaxes(0, 1).reshape(-1, 4).astype(np.float32)
        slots = self._slots.reshape(-1, self.n_envs).T.ravel()
        self._descent.adopt()
        for _ in range(self.n_epochs):
            order = np.random.permutation(len(slots))
            for some in np.split(order, range(self.batch_size, len(order), self.batch_size)):
                advantages = (batch := targets[some])[:, ADVANTAGE]
                if self.normalize_advantage:
                    advantages -= advantages.mean()
                    advantages /= np.sqrt(np.square(advantages).sum() / (len(some) - 1)) + 1e-8
                found.append(self._descend(slots[some], batch, clip, self.ent_coef, copying=False))
        self._n_updates += self.n_epochs
        logged = dict(zip(STATISTICS, np.mean(found, axis=0), strict=True))
        logged["loss"] = np.dot(found[-1][:3], [1, self.vf_coef, self.ent_coef])
        logged["explained_variance"] = explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        for name, value in (logged | {"clip_range": clip}).items():
            self.logger.record(f"train/{name}", float(value))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _descend(self, slots: Ints, targets: Floats, clip: float, entropy: float, copying: bool) -> Doubles:
        assert self._descent is not None
        trajectories, terms = (
            self.collector.trajectories,
            np.array([clip, entropy, self.vf_coef, 1 / len(slots), copying]),
        )
        return self._descent.step(
            trajectories.observations, trajectories.masks, slots, targets, terms, self.max_grad_norm
        )

    def imitate(self, teacher: Agent, decisions: int, rng: np.random.Generator) -> None:
        """Learn to copy the teacher, and to value positions, in those that the network's own play leads to."""
        trajectories, rollout = self.collector.trajectories, self.n_envs * self.n_steps
        trajectories.make_room(rollout)
        for done in range(0, decisions, rollout):
            self.policy.optimizer.param_groups[0]["lr"] = falling(_COPYING_RATE, 0.1)(1 - done / decisions)
            self.collector.play_until(rollout, self._acting())
            slots, made = self._take(rollout)
            actions = teacher.act(trajectories.whole_observations(slots), trajectories.masks[slots], rng)
            targets = np.column_stack([actions, made["log_prob"], np.ones(rollout), made["advantage"] + made["value"]])
            for some in np.array_split(rng.permutation(rollout), max(1, rollout // self.batch_size)):
                self._copy(slots[some], targets[some].astype(np.float32))

    def _copy(self, slots: Ints, targets: Floats) -> None:
        if self._descent:
            self._descend(slots, targets, 1, 0, copying=True)
            return
        trajectories, policy = self.collector.trajectories, self.policy
        given = (self._rows(slots), trajectories.masks[slots], targets[:, 0], targets[:, -1])
        seen, masks, actions, returns = (torch.as_tensor(each, device=self.device) for each in given)
        policy.set_training_mode(True)
        logits, values = outputs(policy.network, seen)
        chances = DOUBT * masks / masks.sum(1, keepdim=True)
        chances[torch.arange(len(slots)), actions.long()] += 1 - DOUBT
        copying = nn.functional.cross_entropy(logits.masked_fill(masks == 0, -1e8), chances)
        policy.optimizer.zero_grad()
        (self.vf_coef * (values - returns).square().mean() + copying).backward()
        nn.utils.clip_grad_norm_(policy.parameters(), self.max_grad_norm)
        policy.optimizer.step()
