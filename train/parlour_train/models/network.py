"""Our own network in torch. It holds the weights, and is what DQN or a GPU trains."""

from typing import Any

import torch
from torch import Tensor, nn

from parlour_agents.policies.compiled_network import IDLE_LOGIT, POLICY_LAYERS, layer_shapes
from parlour_agents.policies.network_inputs import Reads, declared_reads, network_inputs
from parlour_agents.policies.trained_agent import ValueHead
from parlour_envs.core.game import Game
from parlour_envs.core.records import Floats


class Layer(nn.Module):
    """A linear layer that centres and scales its inputs. That is folded into the weights, so it costs nothing."""

    centre: Tensor
    gain: Tensor

    def __init__(self, inputs: int, outputs: int, spread: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * spread / max(1, inputs) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("gain", torch.ones(inputs))
        self.adapts = False

    def fit_inputs(self, samples: Tensor) -> None:
        """Bring each input's typical departure from its mean to about 1. One that never varies starts unheard."""
        departures = samples - samples.mean(0)
        typical = (departures.pow(4).mean(0) / departures.pow(2).mean(0).clamp(min=1e-12)).sqrt()
        self.centre, self.gain = samples.mean(0), torch.where(typical > 1e-4, 1 / typical.clamp(min=0.05), 1.0)
        varied = (departures * self.gain).pow(2).mean(0).sum().clamp(min=1)
        self.weight.data *= (typical > 1e-4)[:, None] * (len(self.gain) / varied).sqrt()

    def folded(self) -> tuple[Tensor, Tensor]:
        if not self.adapts:
            return self.weight, self.bias
        weight = self.weight * self.gain[:, None]
        return weight, self.bias - self.centre @ weight

    @torch.no_grad()
    def unfold(self, folded: Tensor) -> None:
        """Take weights whose last row is the bias."""
        self.weight.copy_(folded[:-1] / self.gain[:, None])
        self.bias.copy_(folded[-1] + self.centre @ folded[:-1])

    def forward(self, inputs: Tensor) -> Tensor:
        weight, bias = self.folded()
        return torch.addmm(bias, inputs, weight)


class Network(nn.Module):
    summary: Tensor
    features: Tensor
    traits: Tensor
    gates: Tensor
    item_actions: Tensor
    other_actions: Tensor
    value: ValueHead | None = None  # what its value head is trained to predict, if that is known

    def __init__(
        self, game: Game, width: int, item_width: int, reads: Reads | None = None, memory: bool = True
    ) -> None:
        super().__init__()
        self.reads, self.actions = declared_reads(game) if reads is None else reads, game.actions
        self.memory = memory
        self.wires = wires = network_inputs(game, self.reads, memory)
        for name, array in wires._asdict().items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
        shapes = layer_shapes(wires, width, item_width)
        spreads = {"item_out": 0.01, "table_out": 0.01, "pool_mix": 0.5}
        self.layers = nn.ModuleDict({name: Layer(*shapes[name], spreads.get(name, 1.0)) for name in POLICY_LAYERS})
        self.layers["item_in"].adapts = self.layers["table_in"].adapts = True  # type: ignore[assignment]
        self.value_top, self.value_out = Layer(width, width), Layer(width, 1, 0.1)

    def _items(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The row and number of each item in play, and its inputs."""
        gates = observations.index_select(1, self.gates.T.flatten()).view(len(observations), *self.gates.T.shape)
        rows, items = (gates > 0).all(1).nonzero(as_tuple=True)
        places = self.features.index_select(0, items).add_(rows[:, None] * observations.shape[1])
        inputs = observations.flatten().index_select(0, places.flatten()).view(places.shape)  # MPS has no `take`
        return rows, items, torch.cat([inputs, self.traits.index_select(0, items)], dim=1)

    def fit_inputs(self, observations: Tensor) -> None:
        self.layers["table_in"].fit_inputs(observations[:, self.summary])  # type: ignore[operator]
        if len(self.features) and len(inputs := self._items(observations)[2]):
            self.layers["item_in"].fit_inputs(inputs)  # type: ignore[operator]

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """A logit for each action, legal or not, and the value of the position."""
        layers, count = self.layers, len(observations)
        logits = observations.new_full((count, self.actions), IDLE_LOGIT)
        table = layers["table_mix"](layers["table_in"](observations.index_select(1, self.summary)).relu_())
        if len(self.features):
            rows, items, inputs = self._items(observations)
            each = layers["item_in"](inputs).relu_()
            shares = torch.bincount(rows, minlength=count).clamp(min=1).rsqrt()
            pool = each.new_zeros(count, each.shape[1]).index_add_(0, rows, each) * shares[:, None]
            table = (table + layers["pool_mix"](pool)).relu_()
            each = layers["item_mix"](each).add_(layers["context"](table).index_select(0, rows)).relu_()
            places = self.item_actions.index_select(0, items) + rows[:, None] * self.actions
            logits = logits.view(-1).index_copy(0, places.view(-1), layers["item_out"](each).view(-1)).view(count, -1)
        else:
            table = table.relu_()
        if len(self.other_actions):
            logits = logits.index_copy(1, self.other_actions, layers["table_out"](layers["table_top"](table).relu_()))
        return logits, self.value_out(self.value_top(table).relu_())[:, 0]

    def every_layer(self) -> dict[str, Any]:
        return {**self.layers, "value_top": self.value_top, "value_out": self.value_out}

    def start_from(self, weights: dict[str, Floats]) -> None:
        """The inverse of `export`. With no value head among them, its own stays."""
        for name, folded in weights.items():
            self.every_layer()[name].unfold(torch.tensor(folded))

    @torch.no_grad()
    def export(self) -> dict[str, Floats]:
        """The weights of a `CompiledNetwork`."""
        return {name: torch.vstack(layer.folded()).cpu().numpy() for name, layer in self.every_layer().items()}
