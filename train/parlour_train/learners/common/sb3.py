"""Connects a stable-baselines3 model to a `Run`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_train.learners.common.callbacks import AdjustableModel, CallbackEnv, UserCallbacks
from parlour_train.learners.common.self_play import SelfPlay, weights_by_choice
from parlour_train.runs import track_rules
from parlour_train.runs.run import Run, StoppedByHook

FINAL_LEARNING_RATE_SHARE = 0.02


def linear_decay(start: float, final_share: float) -> Schedule:
    """Return an SB3 schedule that falls from `start` to `start * final_share`."""
    return lambda progress_remaining: start * (final_share + (1 - final_share) * max(0.0, progress_remaining))


def learn(
    run: Run,
    model: AdjustableModel,
    network: nn.Module,
    self_play: SelfPlay,
    swap_copies: Callable[[], None],
    seat_opponents: Callable[[], None],
    callbacks: Sequence[BaseCallback],
) -> None:
    """Restore the model from any checkpoint, and train it until the budget is spent or a callback ends the training.

    Args:
        run: The open run.
        model: The model.
        network: The part of the model's policy that the run evaluates and saves as an agent.
        self_play: The snapshots, which are kept in the checkpoint.
        swap_copies: Called before each rollout, to put newer copies of the policy in the places of the old copies.
        seat_opponents: Called when a callback has given `self_play` other opponents, to seat them in new games.
        callbacks: The user's callbacks.
    """
    policy = model.policy
    run.add_state({"policy": policy, "optimizer": OptimizerMoments(policy.optimizer), "self_play": self_play})
    model.num_timesteps = run.steps
    model.set_logger(run.logs.logger)

    def update_run() -> None:
        run.steps = model.num_timesteps
        if model.ep_info_buffer:
            run.log("rollout/ep_rew_mean", np.mean([episode["r"] for episode in model.ep_info_buffer]))
        run.update(network)

    class BeforeEachRollout(BaseCallback):
        def _on_rollout_start(self) -> None:
            update_run()
            swap_copies()

        def _on_step(self) -> bool:
            run.stop_if_asked()  # A library may have swallowed the KeyboardInterrupt.
            return True

    def set_opponents(opponents: OpponentMix) -> OpponentMix:
        if run.config.track is not None:
            track_rules.check_opponents(opponents)
        opponents.check_table_sizes([rules.num_players for rules in run.config.mix])
        self_play.set_opponents(OpponentMix(weights_by_choice(opponents.loaded(run.config.load_agent))))
        seat_opponents()
        return self_play.opponents

    all_callbacks: list[BaseCallback] = [BeforeEachRollout()]
    if callbacks:
        assert model.env is not None
        env = CallbackEnv(model.env, self_play.opponents)
        all_callbacks.append(UserCallbacks(callbacks, env, network, set_opponents))
    if run.steps < run.total:
        try:
            model.learn(run.total - run.steps, all_callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except StoppedByHook:
            for callback in all_callbacks:
                callback.on_training_end()
        except ValueError:
            run.steps = model.num_timesteps  # If the network has diverged, the run's message gives this step.
            raise
        except KeyboardInterrupt:
            if run.config.track is not None:  # The network may have begun to learn from the last rollout.
                run.steps = model.num_timesteps
            raise
    update_run()


class OptimizerMoments:
    """The part of an optimizer's state that is learned. Its settings always come from the config."""

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self._optimizer = optimizer

    def state_dict(self) -> dict[int, Any]:
        return self._optimizer.state_dict()["state"]

    def load_state_dict(self, moments: dict[int, Any]) -> None:
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
