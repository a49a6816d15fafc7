"""The network that a run trains, ours or anyone's, and the agents that are made from it."""

from typing import Any

import torch

from parlour_agents.policies.compiled_network import layer_shapes
from parlour_agents.policies.network_inputs import Reads, network_inputs
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_agents.policies.trained_agent import LARGEST_WEIGHTS, TrainedAgent, ValueHead
from parlour_envs.errors import InputError
from parlour_train.models.custom import ModuleAgent, check_module, make_module
from parlour_train.models.flat_inputs import TakesRows, joined
from parlour_train.models.network import Network
from parlour_train.models.onnx_export import as_onnx, sample_decisions
from parlour_train.runs.config import SHARED, Config


class Trainee:
    def __init__(self, config: Config, reads: Reads | None = None) -> None:
        game, settings = config.game, config.settings
        self.game, self.reads, self.greedy, self.is_ours = game, reads, settings.algo == "dqn", config.policy == SHARED
        self.observation_options = config.observation_options
        self._exported: tuple[int, TrainedAgent] | None = None
        if self.is_ours:
            self.network: Any = Network(game, settings.width, settings.item_width, reads, settings.memory)
            self.network.value = None if self.greedy else ValueHead(config.mix[0].reward, settings.reward_scale)
        else:
            self.network = make_module(config.policy, game, settings.width)
            if settings.events:
                self.network = TakesRows(self.network, game, self.observation_options)
            observations, _, events = sample_decisions(game, self.observation_options)
            check_module(self.network, game, joined(observations, events))

    def player(self, weights: dict[str, Any] | None = None) -> TrainedAgent:
        """A frozen copy of the policy, or one with these weights."""
        if self.is_ours:
            layers = weights or self.network.export()
            value = self.network.value if "value_out" in layers else None  # the snapshots of release 0.1.0 have none
            return NeuralAgent(
                self.game, layers, self.greedy, None, 0, self.reads, self.observation_options.memory, value
            )
        return ModuleAgent(self.game, self.network, self.greedy, weights, self.observation_options)

    def portable(self, player: TrainedAgent, steps: int) -> TrainedAgent:
        """The `player` of this step, in a form that can be saved. An export takes seconds, so the last is kept."""
        if not isinstance(player, ModuleAgent):
            return player
        if not self._exported or self._exported[0] != steps:
            self._exported = steps, as_onnx(player.module, self.game, self.greedy, self.observation_options)
        return self._exported[1]


def check_network(config: Config) -> None:
    """Refuse one that could not be saved as an agent."""
    if config.policy != SHARED:
        with torch.random.fork_rng(devices=[]):
            as_onnx(Trainee(config).network, config.game, False, config.observation_options)
        return
    shapes = layer_shapes(
        network_inputs(config.game, config.reads), config.settings.width, config.settings.item_width
    ).values()
    if (size := sum(4 * (inputs + 1) * outputs + 200 for inputs, outputs in shapes)) > LARGEST_WEIGHTS:
        raise InputError(
            f"That network would take {size >> 20} MB, and an agent may have {LARGEST_WEIGHTS >> 20}. Lower width."
        )
