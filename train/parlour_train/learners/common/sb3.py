"""Connects a stable-baselines3 model to a `Run`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from parlour_train.learners.common.self_play import SelfPlay
from parlour_train.runs.run import Run

FINAL_LEARNING_RATE_SHARE = 0.02


def linear_decay(start: float, final_share: float) -> Schedule:
    """Return an SB3 schedule that falls from `start` to `start * final_share`."""
    return lambda progress_remaining: start * (final_share + (1 - final_share) * max(0.0, progress_remaining))


def learn(
    run: Run,
    model: BaseAlgorithm,
    network: nn.Module,
    self_play: SelfPlay,
    change_opponents: Callable[[], None],
    callbacks: Sequence[BaseCallback],
) -> None:
    """Restore the model from any checkpoint, and train it until the budget is spent or a callback ends the training.

    Args:
        run: The open run.
        model: The model.
        network: The part of the model's policy that the run evaluates and saves as an agent.
        self_play: The snapshots, which are kept in the checkpoint.
        change_opponents: Called before each rollout of a run with self-play.
        callbacks: The user's callbacks.
    """
    policy = model.policy
    run.add_state({"policy": policy, "optimizer": _OptimizerMoments(policy.optimizer), "self_play": self_play})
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
            if self_play.is_used:
                change_opponents()

        def _on_step(self) -> bool:
            run.stop_if_asked()  # A library may have swallowed the KeyboardInterrupt.
            return True

    if run.steps < run.total:
        all_callbacks = [BeforeEachRollout(), *callbacks]
        model.learn(run.total - run.steps, all_callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
    update_run()


class _OptimizerMoments:
    """The part of an optimizer's state that is learned. Its settings always come from the config."""

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self._optimizer = optimizer

    def state_dict(self) -> dict[int, Any]:
        return self._optimizer.state_dict()["state"]

    def load_state_dict(self, moments: dict[int, Any]) -> None:
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
