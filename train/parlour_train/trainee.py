"""The network that a run trains, ours or anyone's, and the agents that are made from it."""

from typing import Any

import torch

from parlour_agents.players.network import layer_shapes
from parlour_agents.players.neural import NeuralAgent
from parlour_agents.players.trained import LARGEST_WEIGHTS, TrainedAgent, Value
from parlour_agents.players.wiring import Reads, wiring
from parlour_train.config import SHARED, Config
from parlour_train.exporting import as_onnx, sample_decisions
from parlour_train.network import Network
from parlour_train.policies import ModuleAgent, check_module, make_module
from parlour_train.rows import TakesRows, joined


class Trainee:
    def __init__(self, config: Config, reads: Reads | None = None) -> None:
        game, settings = config.game, config.settings
        self.game, self.reads, self.greedy, self.is_ours = game, reads, settings.algo == "dqn", config.policy == SHARED
        self.senses = config.senses
        self._exported: tuple[int, TrainedAgent] | None = None
        if self.is_ours:
            self.network: Any = Network(game, settings.width, settings.item_width, reads, settings.memory)
            self.network.value = None if self.greedy else Value(config.mix[0].reward, settings.reward_scale)
        else:
            self.network = make_module(config.policy, game, settings.width)
            if settings.events:
                self.network = TakesRows(self.network, game, self.senses)
            observations, _, events = sample_decisions(game, self.senses)
            check_module(self.network, game, joined(observations, events))

    def player(self, weights: dict[str, Any] | None = None) -> TrainedAgent:
        """A frozen copy of the policy, or one with these weights."""
        if self.is_ours:
            layers = weights or self.network.export()
            value = self.network.value if "value_out" in layers else None  # the snapshots of release 0.1.0 have none
            return NeuralAgent(self.game, layers, self.greedy, None, 0, self.reads, self.senses.memory, value)
        return ModuleAgent(self.game, self.network, self.greedy, weights, self.senses)

    def portable(self, player: TrainedAgent, steps: int) -> TrainedAgent:
        """The `player` of this step, in a form that can be saved. An export takes seconds, so the last is kept."""
        if not isinstance(player, ModuleAgent):
            return player
        if not self._exported or self._exported[0] != steps:
            self._exported = steps, as_onnx(player.module, self.game, self.greedy, self.senses)
        return self._exported[1]


def check_network(config: Config) -> None:
    """Refuse one that could not be saved as an agent."""
    if config.policy != SHARED:
        with torch.random.fork_rng(devices=[]):
            as_onnx(Trainee(config).network, config.game, False, config.senses)
        return
    shapes = layer_shapes(wiring(config.game, config.reads), config.settings.width, config.settings.item_width).values()
    if (size := sum(4 * (inputs + 1) * outputs + 200 for inputs, outputs in shapes)) > LARGEST_WEIGHTS:
        raise ValueError(
            f"That network would take {size >> 20} MB, and an agent may have {LARGEST_WEIGHTS >> 20}. Lower width."
        )
