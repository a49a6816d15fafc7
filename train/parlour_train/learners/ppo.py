"""PPO. The model is sb3-contrib's `MaskablePPO`, with rollouts from our collector so that every seat can learn."""

import contextlib
import copy
import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule
from torch import Tensor, nn

from parlour_agents.base import Agent
from parlour_agents.loading import baseline_name, load
from parlour_agents.policies.trained_agent import ValueHead
from parlour_envs.core.records import Floats, Ints
from parlour_envs.core.table import PLAYING, TRUNCATED
from parlour_envs.errors import InputError
from parlour_envs.seating.opponent_mix import SELF
from parlour_train.learners import Learner, WarmStart
from parlour_train.learners.common.advantage_scaler import AdvantageScaler
from parlour_train.learners.common.callbacks import AdjustableModel
from parlour_train.learners.common.learner_env import LearnerEnv
from parlour_train.learners.common.rollout_edits import CollectedBuffer, checking_locals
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
from parlour_train.models.custom import outputs
from parlour_train.models.flat_inputs import flatten_inputs, with_flat_observations
from parlour_train.models.network import Network
from parlour_train.models.trained_network import check_network
from parlour_train.rollouts.collector import Collector
from parlour_train.rollouts.play_process import PROBED_ROWS
from parlour_train.rollouts.trajectory_buffer import Decisions
from parlour_train.rollouts.vec_env import SeatVecEnv
from parlour_train.runs.config import Config
from parlour_train.runs.run import Run

# In imitation, this share of the teacher's choice is spread over all the legal actions, so that PPO still explores.
LABEL_SMOOTHING = 0.05
_IMITATION_LEARNING_RATE = linear_decay(0.004, 0.1)
_MASKED_LOGIT = -1e8


def train(run: Run, callbacks: Sequence[BaseCallback]) -> None:
    config = run.config
    settings = config.settings
    device = pick_device(config.device)
    network = new_network(run)
    if isinstance(network, Network):
        network.value = ValueHead(config.mix[0].reward, settings.reward_scale)
    model_class = _choose_model_class(network, device)
    seed = int(run.rng.integers(2**62))
    initialize_network(run, network, seed + 1)

    self_play = SelfPlay(run, network)
    opponents = self_play.first_opponents(SELF)
    collector = Collector(run.game, config.mix, opponents, settings.n_envs, seed, 1, config.observation_options)
    env = LearnerEnv(config, self_play.first_opponents(), seed)
    model = model_class(env, collector, network, config, device, has_callbacks=bool(callbacks))

    def swap_copies() -> None:
        if self_play.is_used:
            collector._swap_opponents(self_play.next_opponents(SELF).choices)

    def seat_opponents() -> None:
        collector.seat(weights_by_choice(self_play.next_opponents(SELF)))

    with model.play_process:
        if settings.imitate and not run.is_resumed:
            run.logs.show_status("first learning to copy the heuristic")
            model.imitate(load(baseline_name(run.game), run.game), min(settings.imitate, settings.steps), run.rng)
        learn(run, model, network, self_play, swap_copies, seat_opponents, callbacks)


def check(config: Config) -> None:
    settings = config.settings
    if settings.rollout_size % settings.batch_size == 1:
        raise InputError(
            f"n_envs times n_steps is {settings.rollout_size:,}, which leaves a minibatch of one decision. "
            "PPO cannot normalise the advantage of one decision, so change n_envs, n_steps or batch_size."
        )
    if settings.imitate and config.init is not None and not settings.from_target:
        raise InputError("Copying the heuristic would undo the start from init. Set imitate=0, or leave init out.")
    check_network(config)


def start_defaults(config: Config) -> dict[str, Any]:
    """A best response has no need to stay unpredictable, so it also takes a small entropy bonus."""
    return gentle_settings(config) | ({"ent_coef": 0.005} if config.exploits else {})


def compile_accelerator() -> None:
    from parlour_train.accelerator.adam import compiled_step
    from parlour_train.accelerator.gradients import compiled_gradients

    compiled_gradients()
    compiled_step()


def _choose_model_class(network: nn.Module, device: torch.device) -> type["PPO"]:
    """Only this choice brings the accelerator into training. Returning `PPO` gives the same training, more slowly."""
    from parlour_train.accelerator.compiled_ppo import CompiledPPO  # It extends PPO, so it cannot be imported sooner.

    if not CompiledPPO.supports(network, device):
        return PPO
    torch.set_num_threads(1)  # Torch's idle threads would spin on the cores that the compiled code is using.
    return CompiledPPO


@torch.no_grad()
def _act(network: nn.Module, device: torch.device, observations: Floats, masks: Any, events: Any = None) -> Any:
    return outputs(network, torch.as_tensor(flatten_inputs(observations, events), device=device))


def _logits_of(policy: Any, *inputs: Any) -> Floats:
    logits, _ = policy(*inputs)
    return logits.cpu().numpy()


class NetworkPolicy(MaskableActorCriticPolicy):
    """Wraps any module that gives logits and values as an SB3 policy."""

    def __init__(self, *arguments: Any, network: nn.Module, **keywords: Any) -> None:
        self._pending = [network]  # The list hides the module from torch, which refuses it until `__init__` has run.
        super().__init__(*arguments, **keywords)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = self._pending.pop()
        self.optimizer = torch.optim.Adam(self.network.parameters(), lr=lr_schedule(1), eps=1e-5, fused=True)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        logits, _ = outputs(self.network, obs)
        distribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        _, values = outputs(self.network, obs)
        return values[:, None]

    def forward(self, obs: Tensor, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, ...]:  # type: ignore[override]
        distribution = self.get_distribution(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, self.predict_values(obs), distribution.log_prob(actions)

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, ...]:  # type: ignore[override]
        """Return the values, the log probabilities of `actions`, and the entropies.

        Few actions are legal, so the softmax runs over a flat list of the legal actions of all the rows.
        """
        logits, values = outputs(self.network, obs)
        rows, columns = action_masks.nonzero(as_tuple=True)
        legal_logits = logits.flatten().index_select(0, rows * logits.shape[1] + columns)
        zeros = logits.new_zeros(len(logits))

        def sum_by_row(terms: Tensor) -> Tensor:
            return zeros.index_add(0, rows, terms)

        greatest = zeros.scatter_reduce(0, rows, legal_logits.detach(), "amax", include_self=False)
        shifted = legal_logits - greatest[rows]
        log_probs = shifted - sum_by_row(shifted.exp()).log().index_select(0, rows)
        was_chosen = columns == actions[rows]
        chosen_log_probs = sum_by_row(log_probs * was_chosen)
        entropies = sum_by_row(-log_probs.exp() * log_probs)
        return values[:, None], chosen_log_probs, entropies


class PPO(MaskablePPO, AdjustableModel):
    """`MaskablePPO`, with its rollouts taken from a collector. The update is SB3's own.

    One of SB3's steps is the next `n_envs` decisions to get their rewards, so a column of `rollout_buffer` is not one
    game. `env` is never stepped: it only tells SB3 the spaces. The entropy bonus falls during the run, so that the
    policy explores early and ends up decisive.

    The next rollout is played during each update, so it comes from a policy that is one update old. PPO's probability
    ratios are taken against the policy that really played, and so they allow for that.
    """

    policy: NetworkPolicy  # type: ignore[assignment]
    batch_size: int
    adjustable = (
        *AdjustableModel.adjustable,
        *("n_steps", "n_epochs", "gae_lambda", "ent_coef", "vf_coef"),
        *("clip_range", "clip_range_vf", "target_kl", "normalize_advantage"),
    )

    def __init__(
        self,
        env: SeatVecEnv,
        collector: Collector,
        network: nn.Module,
        config: Config,
        device: torch.device,
        has_callbacks: bool,
    ) -> None:
        settings = config.settings
        self.collector = collector
        self.play_process = new_play_process(device)
        self._rollout_slots = np.zeros(0, np.int64)  # where the collector holds the rollout of the next update
        self._has_callbacks = has_callbacks
        self._reward_scale = settings.reward_scale
        self._entropy_schedule = linear_decay(settings.ent_coef, settings.ent_kept)
        self._advantage_scaler = AdvantageScaler(config.mix, config.vary, settings.n_envs) if config.vary else None
        super().__init__(
            NetworkPolicy,
            with_flat_observations(env),
            learning_rate=linear_decay(settings.learning_rate, FINAL_LEARNING_RATE_SHARE),
            n_steps=settings.n_steps,
            batch_size=settings.batch_size,
            n_epochs=settings.n_epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.ent_coef,
            rollout_buffer_class=CollectedBuffer,
            policy_kwargs={"network": network},
            device=device,
        )
        # SB3 would reset `env` if it had no last observation.
        row_shape = self.observation_space.shape or ()
        self._last_obs = np.zeros((self.n_envs, *row_shape), np.float32)
        self._last_episode_starts = np.ones(self.n_envs, bool)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "collector", "_rollout_slots", "_advantage_scaler"]

    def follow_change(self, name: str) -> None:
        super().follow_change(name)
        value = getattr(self, name)
        if name == "ent_coef":
            self._entropy_schedule = FloatSchedule(value)
        elif name in ("clip_range", "clip_range_vf") and value is not None:
            setattr(self, name, FloatSchedule(value))
        elif name in ("gamma", "gae_lambda"):
            setattr(self.rollout_buffer, name, value)  # As in SB3, the advantages use the buffer's own copies.

    # Collecting

    def collect_rollouts(  # type: ignore[override]
        self, env: Any, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int, use_masking: bool = True
    ) -> bool:
        rollout_buffer.make_read_only()
        callback.on_rollout_start()
        n_rollout_steps = self.n_steps  # A callback may just have changed it.
        rollout_size = n_rollout_steps * self.n_envs
        self._make_sure_of(rollout_size)
        for step in range(n_rollout_steps):
            self.num_timesteps += self.n_envs
            # Only a user's callback reads the locals, and making them takes time.
            goes_on = self._show_step(callback, step) if self._has_callbacks else callback.on_step()
            if not goes_on:
                return False

        slots, decisions = self._take_decisions(rollout_size)
        ends_of_episodes = np.flatnonzero(decisions["ending"] != PLAYING)
        self._update_info_buffer(self._infos(decisions[ends_of_episodes[-self._stats_window_size :]]))
        for name, column in self._buffer_columns(slots, decisions).items():
            column = column.astype(np.float32, copy=False)
            setattr(rollout_buffer, name, column.reshape(n_rollout_steps, self.n_envs, *column.shape[1:]))
        rollout_buffer.buffer_size = n_rollout_steps
        rollout_buffer.pos = n_rollout_steps
        rollout_buffer.full = True
        rollout_buffer.generator_ready = False
        with rollout_buffer.checking_edits() if self._has_callbacks else contextlib.nullcontext():
            callback.on_rollout_end()
        return True

    def _make_sure_of(self, rollout_size: int) -> None:
        """Play any decisions that the rollout lacks. Usually they were all played during the last update."""
        trajectories = self.collector.trajectories
        trajectories.make_room(2 * rollout_size)
        if trajectories.queued < rollout_size:
            self.collector.play_until(rollout_size, self._acting_policy())

    def _show_step(self, callback: BaseCallback, step: int) -> bool:
        """Show one step's decisions to the callbacks, and take up any rewards that they edit. Return their answer."""
        trajectories = self.collector.trajectories
        slots = trajectories.queue[step * self.n_envs : (step + 1) * self.n_envs]
        shown = self._step_locals(slots)
        rewards = shown["rewards"].copy()
        callback.update_locals({"n_steps": step, "rollout_buffer": self.rollout_buffer} | shown)
        with checking_locals(shown):
            goes_on = callback.on_step()
        is_edited = shown["rewards"] != rewards
        trajectories.decisions["reward"][slots[is_edited]] = shown["rewards"][is_edited] * self._reward_scale
        return goes_on

    def _acting_policy(self) -> Any:
        """Return a copy of the current policy, in the form that the collector takes."""
        return functools.partial(_act, copy.deepcopy(self.policy.network).eval(), self.device)

    def _take_decisions(self, count: int) -> tuple[Ints, Decisions]:
        """Take the oldest decisions that have their rewards. Return their slots in the collector, and their records."""
        trajectories = self.collector.trajectories
        buffer = self.rollout_buffer
        slots = trajectories.take(count, buffer.gamma, buffer.gae_lambda, self._reward_scale)
        self._rollout_slots = slots
        decisions = trajectories.decisions.take(slots)  # For records, this is much quicker than indexing.
        if self._advantage_scaler is not None:
            decisions["advantage"] = self._advantage_scaler.scale(decisions["table"], decisions["advantage"])
        return slots, decisions

    def _buffer_columns(self, slots: Ints, decisions: Decisions) -> dict[str, Any]:
        """Return the arrays of SB3's `rollout_buffer`, with one row for each decision."""
        inputs = {"observations": self._observations(slots), "action_masks": self.collector.trajectories.masks[slots]}
        return inputs | self._target_columns(decisions)

    def _target_columns(self, decisions: Decisions) -> dict[str, Any]:
        return {
            "actions": decisions["action"][:, None],
            "rewards": decisions["reward"] / self._reward_scale,
            "values": decisions["value"].copy(),
            "log_probs": decisions["log_prob"].copy(),
            "advantages": decisions["advantage"].copy(),
            "returns": decisions["advantage"] + decisions["value"],
            "episode_starts": decisions["length"] == 1,
        }

    def _observations(self, slots: Ints) -> Floats:
        trajectories = self.collector.trajectories
        return flatten_inputs(trajectories.observations[slots], trajectories.events[slots])

    def _step_locals(self, slots: Ints) -> dict[str, Any]:
        """Return the variables that SB3's own `collect_rollouts` shows to a callback."""
        trajectories = self.collector.trajectories
        decisions = trajectories.decisions[slots]
        return {
            "obs_tensor": torch.as_tensor(self._observations(slots)),
            "action_masks": trajectories.masks[slots] != 0,
            "actions": decisions["action"],
            "values": torch.tensor(decisions["value"][:, None]),
            "log_probs": torch.tensor(decisions["log_prob"]),
            "rewards": decisions["reward"] / self._reward_scale,
            "dones": decisions["ending"] != PLAYING,
            "infos": self._infos(decisions),
        }

    def _infos(self, decisions: Decisions) -> list[dict[str, Any]]:
        """Return an info for each decision, as SB3's `Monitor` would make it."""
        seconds = round((time.time_ns() - self.start_time) / 1e9, 6)
        infos: list[dict[str, Any]] = [{} for _ in decisions]
        columns = (decisions[name].tolist() for name in ("ending", "earned", "length"))
        for info, ending, earned, length in zip(infos, *columns, strict=True):
            if ending != PLAYING:
                info["episode"] = {"r": earned / self._reward_scale, "l": length, "t": seconds}
                info["TimeLimit.truncated"] = ending == TRUNCATED
        return infos

    # Learning

    def train(self) -> None:
        self.ent_coef = self._entropy_schedule(self._current_progress_remaining)
        self._learn_and_play(self._prepare_update(), plays=not self.is_last_update)

    def _prepare_update(self) -> Callable[[], None]:
        return super().train

    def _learn_and_play(self, update: Callable[[], None], plays: bool) -> None:
        """Learn from the rollout that was taken last, and meanwhile play the next one."""
        if plays:
            self._play_during(update, self._acting_policy())
        else:
            update()
        self.collector.trajectories.release(self._rollout_slots)

    def _play_during(self, update: Callable[[], None], policy: Any) -> None:
        play = functools.partial(Collector.play_until, finished=len(self._rollout_slots), policy=policy)
        probe = functools.partial(_logits_of, policy, self._observations(self._rollout_slots[:PROBED_ROWS]), None)
        self.play_process.overlap(play, self.collector, update, probe)

    def imitate(self, teacher: Agent, num_decisions: int, rng: np.random.Generator) -> None:
        """Learn to copy the teacher, and to value positions, in the positions that the policy's own play leads to."""
        rollout_size = self.n_envs * self.n_steps
        for done in range(0, num_decisions, rollout_size):
            self.policy.optimizer.param_groups[0]["lr"] = _IMITATION_LEARNING_RATE(1 - done / num_decisions)
            self._make_sure_of(rollout_size)
            slots, decisions = self._take_decisions(rollout_size)
            copy_teacher = functools.partial(self._copy_teacher, teacher, slots, decisions, rng)
            self._learn_and_play(copy_teacher, plays=done + rollout_size < num_decisions)

    def _copy_teacher(self, teacher: Agent, slots: Ints, decisions: Decisions, rng: np.random.Generator) -> None:
        trajectories = self.collector.trajectories
        actions = np.asarray(teacher.act(trajectories.whole_observations(slots), trajectories.masks[slots], rng))
        returns = decisions["advantage"] + decisions["value"]
        num_minibatches = max(1, len(slots) // self.batch_size)
        for rows in np.array_split(rng.permutation(len(slots)), num_minibatches):
            self._imitation_step(slots[rows], actions[rows], returns[rows])

    def _imitation_step(self, slots: Ints, teacher_actions: Ints, returns: Floats) -> None:
        policy = self.policy
        policy.set_training_mode(True)
        logits, values = outputs(policy.network, torch.as_tensor(self._observations(slots), device=self.device))
        masks = torch.as_tensor(self.collector.trajectories.masks[slots], device=self.device)
        labels = LABEL_SMOOTHING * masks / masks.sum(1, keepdim=True)
        labels[torch.arange(len(slots)), torch.as_tensor(teacher_actions).long()] += 1 - LABEL_SMOOTHING
        policy_loss = nn.functional.cross_entropy(logits.masked_fill(masks == 0, _MASKED_LOGIT), labels)
        value_loss = (values - torch.as_tensor(returns, device=self.device)).square().mean()
        policy.optimizer.zero_grad()
        (self.vf_coef * value_loss + policy_loss).backward()
        nn.utils.clip_grad_norm_(policy.parameters(), self.max_grad_norm)
        policy.optimizer.step()


WARM_START = WarmStart(functools.partial(network_settings, greedy=False), start_defaults)
LEARNER = Learner(train, check, WARM_START, compile_accelerator)
