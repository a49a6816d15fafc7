"""Our own network as a torch module. It holds the weights during training, and DQN or a GPU trains it directly.

`parlour_agents.policies.compiled_network` describes the architecture, and has the compiled copy that agents play with.
The names of parameters and buffers are keys in checkpoints, so they must not change.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from parlour_agents.policies.compiled_network import IDLE_LOGIT, POLICY_LAYERS, CompiledNetwork, layer_shapes
from parlour_agents.policies.event_traces import event_traces
from parlour_agents.policies.network_inputs import FieldNames, Spaces, default_summary_fields, network_inputs
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_agents.policies.trained_agent import ValueHead
from parlour_envs.core.game import Game
from parlour_envs.core.records import Floats
from parlour_train.models.flat_inputs import split_inputs

# Layers whose first weights are smaller than usual. Small output layers make the first policy nearly uniform.
_INIT_SCALES = {"item_out": 0.01, "table_out": 0.01, "pool_mix": 0.5}
_INPUT_LAYERS = ("item_in", "table_in")


class Layer(nn.Module):
    """A linear layer. If it `normalizes`, it computes `((inputs - centre) * gain) @ weight + bias`.

    The normalisation is folded into the weights, so it costs nothing for each row, and a saved agent does not need it.
    """

    centre: Tensor
    gain: Tensor

    def __init__(self, inputs: int, outputs: int, init_scale: float = 1.0, normalizes: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * init_scale / max(1, inputs) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("gain", torch.ones(inputs))
        self.normalizes = normalizes

    def fit_inputs(self, samples: Tensor) -> None:
        """Set `centre` and `gain` from sample inputs, so that each input's typical deviation from its mean is about 1.

        An input that never varies in the samples starts with weights of zero.
        """
        self.centre = samples.mean(0)
        deviations = samples - self.centre
        # This measures the size of a deviation when there is one. The standard deviation of a flag that is rarely set
        # is tiny, and dividing by it would make that flag huge.
        typical = (deviations.pow(4).mean(0) / deviations.pow(2).mean(0).clamp(min=1e-12)).sqrt()
        varies = typical > 1e-4
        self.gain = torch.where(varies, 1 / typical.clamp(min=0.05), 1.0)
        # Rescale the weights so that the outputs start with the variance that inputs of unit variance would give.
        total_variance = (deviations * self.gain).pow(2).mean(0).sum().clamp(min=1)
        self.weight.data *= varies[:, None] * (len(self.gain) / total_variance).sqrt()

    def folded(self) -> tuple[Tensor, Tensor]:
        """Return the weight and bias of the plain linear layer that has the same outputs as this layer."""
        if not self.normalizes:
            return self.weight, self.bias
        weight = self.weight * self.gain[:, None]
        return weight, self.bias - self.centre @ weight

    @torch.no_grad()
    def load_folded(self, matrix: Tensor) -> None:
        """Make this layer equal to a plain linear layer, given as its weights with the bias as a last row."""
        weight, bias = matrix[:-1], matrix[-1]
        self.weight.copy_(weight / self.gain[:, None])
        self.bias.copy_(bias + self.centre @ weight)

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias = self.folded()
        return torch.addmm(bias, inputs, weight)


class Network(nn.Module):
    """The policy and value network that shares its weights over a game's items.

    With `events`, each row of its input is an observation and that many events, as `flatten_inputs` joins them.
    """

    # The arrays of `NetworkInputs`, as buffers, so that they move to the module's device.
    summary: Tensor
    features: Tensor
    traits: Tensor
    gates: Tensor
    item_actions: Tensor
    other_actions: Tensor

    value: ValueHead | None = None  # What the value head is trained to predict, if that is known.

    def __init__(
        self,
        game: Spaces,
        width: int,
        item_width: int,
        summary_fields: FieldNames | None = None,
        memory: bool = True,
        events: int = 0,
    ) -> None:
        super().__init__()
        self.summary_fields = default_summary_fields(game) if summary_fields is None else summary_fields
        self.actions = game.actions
        self.memory = memory
        self.inputs = network_inputs(game, self.summary_fields, memory)
        self.events = events
        self.traces = event_traces(game) if events and isinstance(game, Game) else None
        if self.traces:
            self.inputs = self.traces.extend(self.inputs)
        self._observation_size = game.layout.size
        for name, array in self.inputs._asdict().items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
        shapes = layer_shapes(self.inputs, width, item_width)
        self.layers: Any = nn.ModuleDict()
        for name in POLICY_LAYERS:
            self.layers[name] = Layer(*shapes[name], _INIT_SCALES.get(name, 1.0), normalizes=name in _INPUT_LAYERS)
        self.value_top = Layer(width, width)
        self.value_out = Layer(width, 1, init_scale=0.1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return a logit for each action, legal or not, and the value of each observation."""
        layers = self.layers
        observations = self._with_traces(observations)
        batch_size = len(observations)
        logits = observations.new_full((batch_size, self.actions), IDLE_LOGIT)
        table_hidden = layers["table_in"](observations.index_select(1, self.summary)).relu_()
        table = layers["table_mix"](table_hidden)
        if len(self.features):
            rows, items, item_inputs = self._items_in_play(observations)
            item_hidden = layers["item_in"](item_inputs).relu_()
            pool_scales = torch.bincount(rows, minlength=batch_size).clamp(min=1).rsqrt()
            sums = item_hidden.new_zeros(batch_size, item_hidden.shape[1]).index_add_(0, rows, item_hidden)
            table = (table + layers["pool_mix"](sums * pool_scales[:, None])).relu_()
            item_mixed = layers["item_mix"](item_hidden)
            table_context = layers["context"](table).index_select(0, rows)
            item_logits = layers["item_out"](item_mixed.add_(table_context).relu_())
            flat_indices = self.item_actions.index_select(0, items) + rows[:, None] * self.actions
            logits = logits.view(-1).index_copy(0, flat_indices.view(-1), item_logits.view(-1)).view(batch_size, -1)
        else:
            table = table.relu_()
        if len(self.other_actions):
            other_logits = layers["table_out"](layers["table_top"](table).relu_())
            logits = logits.index_copy(1, self.other_actions, other_logits)
        values = self.value_out(self.value_top(table).relu_())
        return logits, values[:, 0]

    def _with_traces(self, rows: Tensor) -> Tensor:
        """Replace each row's events by their traces. Nothing in a trace is learned, so compiled code can make it."""
        if self.traces is None:
            return rows
        observations, events = split_inputs(rows.detach().cpu().numpy(), self._observation_size, self.events)
        return torch.from_numpy(self.traces.append(observations, events, np.arange(len(rows)))).to(rows.device)

    def _items_in_play(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return, for each item in play in any observation, the observation's row, the item's number and its inputs."""
        gates = observations.index_select(1, self.gates.T.flatten()).view(len(observations), *self.gates.T.shape)
        rows, items = (gates > 0).all(1).nonzero(as_tuple=True)
        flat_indices = self.features.index_select(0, items).add_(rows[:, None] * observations.shape[1])
        # `take` would be simpler, but Apple's MPS devices do not have it.
        features = observations.flatten().index_select(0, flat_indices.flatten()).view(flat_indices.shape)
        return rows, items, torch.cat([features, self.traits.index_select(0, items)], dim=1)

    def fit_inputs(self, observations: Tensor) -> None:
        """Fit the normalisation of the two input layers to sample observations."""
        observations = self._with_traces(observations)
        self.layers["table_in"].fit_inputs(observations[:, self.summary])
        if len(self.features):
            _, _, item_inputs = self._items_in_play(observations)
            if len(item_inputs):
                self.layers["item_in"].fit_inputs(item_inputs)

    def every_layer(self) -> dict[str, Any]:
        """Return the layers by name, in the order of the compiled network's `Layers`."""
        return {**self.layers, "value_top": self.value_top, "value_out": self.value_out}

    def compiled(self) -> CompiledNetwork:
        """Return a compiled copy of this network."""
        return CompiledNetwork(self.inputs, self.export(), self.traces)

    def as_agent(self, game: Game, greedy: bool, weights: Any = None, seed: int | None = None) -> NeuralAgent:
        """Return an agent with this network's present weights, or else with `weights` from an earlier such agent."""
        layers = weights or self.export()
        value = self.value if "value_out" in layers else None  # A stored snapshot may have no value head.
        return NeuralAgent(game, layers, greedy, None, seed, self.summary_fields, self.memory, value, self.events)

    @torch.no_grad()
    def export(self) -> dict[str, Floats]:
        """Return the weights in the form that a `CompiledNetwork` takes and that a saved agent stores."""
        return {name: torch.vstack(layer.folded()).cpu().numpy() for name, layer in self.every_layer().items()}

    def start_from(self, agent: NeuralAgent) -> None:
        """Copy an agent's weights. Its value head is copied only if that head predicts the same kind of reward."""
        weights = {name: agent.weights[name] for name in POLICY_LAYERS}
        if self.value is not None and agent.value is not None and agent.value.reward == self.value.reward:
            weights["value_top"] = agent.weights["value_top"]
            weights["value_out"] = agent.weights["value_out"] * (agent.value.scale / self.value.scale)
        self.load_weights(weights)

    def load_weights(self, weights: dict[str, Floats]) -> None:
        """Load some layers, in the form that `export` gives."""
        layers = self.every_layer()
        for name, matrix in weights.items():
            layers[name].load_folded(torch.tensor(matrix))
