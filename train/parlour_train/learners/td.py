"""TD-Gammon's method: learn the value of the position that a move leaves, with TD(lambda) and self-play.

The agent needs no policy, since it tries every move and takes the best. The moves are listed and tried in
`parlour_agents/planning/afterstates.py`. `rollouts/move_collector.py` plays the games and works out the targets.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from parlour_agents.base import Agent
from parlour_agents.jobs import stopping
from parlour_agents.planning.afterstates import why_no_look_ahead
from parlour_agents.planning.td_agent import TDAgent, value_inputs
from parlour_agents.policies.trained_agent import ValueHead
from parlour_envs.core.records import Ints
from parlour_envs.errors import InputError
from parlour_envs.utils.threads import current_pool
from parlour_train.accelerator.gradients import RETURN, ROW_WEIGHT, STATISTICS, VALUE_COEF
from parlour_train.accelerator.optimizer import CompiledOptimizer, RolloutInputs
from parlour_train.learners import Learner, WarmStart
from parlour_train.learners.common.sb3 import FINAL_LEARNING_RATE_SHARE, OptimizerMoments, linear_decay
from parlour_train.learners.common.setup import width_settings
from parlour_train.models.network import Network
from parlour_train.rollouts.move_collector import Examples, MoveCollector
from parlour_train.runs.config import SHARED, Config, policy_name
from parlour_train.runs.run import Run

FINAL_NOISE_SHARE = 0.2
MAX_GRAD_NORM = 1.0
_SAMPLE_VIEWS = 4096  # This many afterstates set the scale of the network's inputs.


def train(run: Run, callbacks: Sequence[Any]) -> None:
    config = run.config
    settings = config.settings
    learning_rate = linear_decay(settings.learning_rate, FINAL_LEARNING_RATE_SHARE)
    noise = linear_decay(settings.noise * settings.reward_scale, FINAL_NOISE_SHARE)
    value = ValueHead(config.mix[0].reward, settings.reward_scale)

    inputs, summary_fields = value_inputs(run.game)
    network = Network(inputs, settings.width, settings.item_width, summary_fields)
    adam = torch.optim.Adam(network.parameters(), eps=1e-6)
    run.add_state({"network": network, "optimizer": OptimizerMoments(adam)})

    def current_agent() -> TDAgent:
        return TDAgent(run.game, network.export(), value, settings.worlds, seed=0)

    if isinstance(run.starting_agent, TDAgent):
        network.load_weights(run.starting_agent.weights)
    agent = current_agent()
    run.update(agent)
    if run.steps >= run.total:
        return

    seed = int(run.rng.integers(2**62))
    games = MoveCollector(run.game, config.mix, config.load_opponents(), settings.n_envs, seed, settings.rollout_size)
    games.noise = noise(1 - run.steps / run.total)
    games.play(agent)
    examples = games.take(settings.gamma, settings.gae_lambda, settings.reward_scale)
    if run.steps == 0 and len(examples.rows):
        network.fit_inputs(torch.as_tensor(examples.views[examples.rows[-_SAMPLE_VIEWS:]]))
        if config.init is not None:  # Scaling the inputs has changed what the weights mean.
            network.load_weights(agent.weights)
    optimizer = CompiledOptimizer(network, adam, current_pool())

    while run.steps < run.total:
        remaining = 1 - run.steps / run.total
        adam.param_groups[0]["lr"] = learning_rate(remaining)
        games.noise = noise(remaining)
        orders = [run.rng.permutation(len(examples.rows)) for _ in range(settings.n_epochs)]
        losses: list[float] = []
        update = functools.partial(_learn, optimizer, examples, orders, settings.batch_size, losses)
        # The next rollout is played meanwhile, by the agent as it was before this update.
        current_pool().overlap(functools.partial(games.play, agent), update)
        examples = games.take(settings.gamma, settings.gae_lambda, settings.reward_scale)
        run.steps += settings.rollout_size
        if losses:
            run.log("train/value_loss", sum(losses) / len(losses))
        agent = current_agent()
        run.update(agent)


def _learn(
    optimizer: CompiledOptimizer, examples: Examples, orders: list[Ints], batch_size: int, losses: list[float]
) -> None:
    """Lower the squared error of the values, with one pass over the examples in each order."""
    no_columns = (len(examples.views), 0)
    inputs = RolloutInputs(examples.views, np.zeros(no_columns, np.int8), np.zeros((*no_columns, 0), np.int16))
    loss_settings = np.zeros(6)
    loss_settings[VALUE_COEF] = 1
    loss_settings[ROW_WEIGHT] = 1 / batch_size
    for order in orders:
        rows = examples.rows[order]
        targets = np.zeros((len(order), RETURN + 1), np.float32)
        targets[:, RETURN] = examples.targets[order]
        for start in range(0, len(order), batch_size):
            if stopping.requested():  # Ctrl-C interrupts only the main thread, which then waits for this one.
                return
            batch = slice(start, start + batch_size)
            statistics = optimizer.step(inputs, rows[batch], targets[batch], loss_settings, MAX_GRAD_NORM)
            losses.append(statistics[STATISTICS.index("value_loss")])


def check(config: Config) -> None:
    reason = why_no_look_ahead(config.game)
    if reason:
        raise InputError(reason)
    if config.track is not None:
        raise InputError("A learner on a track may not look ahead, so td cannot train on a track.")
    if config.policy != SHARED:
        raise InputError(f"td trains only Parlour's own network, and not policy={policy_name(config.policy)}.")
    if config.device not in ("cpu", "auto"):
        raise InputError(f"td runs compiled code on the CPU, so it cannot use the device {config.device}.")


def start_settings(config: Config, agent: Agent) -> dict[str, Any]:
    """Return the settings that make a value network of the same shape and meaning as this agent's."""
    if not isinstance(agent, TDAgent):
        raise InputError("It has not learned the value of the position after a move. Start from an agent of --algo td.")
    reward = config.mix[0].reward
    if agent.value.reward != reward:
        raise InputError(f"It learned from reward={agent.value.reward}, and this run has reward={reward}.")
    return width_settings(agent) | {"reward_scale": agent.value.scale}


def start_defaults(config: Config) -> dict[str, Any]:
    """A trained network is good already, so it learns more slowly than a new network."""
    return {"learning_rate": 0.0003}


LEARNER = Learner(train, check, WarmStart(start_settings, start_defaults), takes_callbacks=False)
