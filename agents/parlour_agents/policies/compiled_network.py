"""The policy network's forward pass, compiled. Playing a trained agent needs no torch.

One small network is applied to each item in play, with a pooled summary of them all:

    item     = relu(features @ item_in)
    table    = relu(relu(summary @ table_in) @ table_mix + pool(item) @ pool_mix)
    item     = relu(item @ item_mix + table @ context)
    logits   = item @ item_out for an item's actions, and relu(table @ table_top) @ table_out for the rest
    value    = relu(table @ value_top) @ value_out

`parlour_train.models.network` is the same in torch, and a test holds the two together.
"""

import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numba
import numpy as np

from parlour_agents.policies.matrices import ADD, BIAS, RELU, TILE, copy_to_rows, padded, product, sum_rows
from parlour_agents.policies.network_inputs import NetworkInputs
from parlour_envs.compiler.kernels import array_of, kernel
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Floats, Ints

IDLE_LOGIT = -8.0  # for the legal actions of an item that is not in play, such as an ask that is sure to fail
BLOCK = 5 * TILE  # decisions that go through the layers together, few enough to stay in the cache


class Layers(NamedTuple):
    """A matrix for each layer. Weights are [inputs + 1, outputs], and their last row is the bias."""

    item_in: Floats
    table_in: Floats
    table_mix: Floats
    pool_mix: Floats
    context: Floats
    item_mix: Floats
    item_out: Floats
    table_top: Floats
    table_out: Floats
    value_top: Floats
    value_out: Floats


POLICY_LAYERS, VALUE_LAYERS = Layers._fields[:-2], Layers._fields[-2:]  # the first choose an action


class Activations(NamedTuple):
    """What the layers make of one block. The first four have a row for each item in play."""

    features: Floats
    items: Floats
    mixed: Floats
    item_logits: Floats
    summary: Floats
    hidden: Floats
    pool: Floats
    table: Floats
    shared: Floats
    top: Floats
    other_logits: Floats
    worth: Floats
    value: Floats


def layer_shapes(wires: NetworkInputs, width: int, item_width: int) -> dict[str, tuple[int, int]]:
    """The inputs and outputs of each layer."""
    item_width = item_width if len(wires.features) else 0
    return {
        "item_in": (wires.features.shape[1] + wires.traits.shape[1], item_width),
        "table_in": (len(wires.summary), width),
        "table_mix": (width, width),
        "pool_mix": (item_width, width),
        "context": (width, item_width),
        "item_mix": (item_width, item_width),
        "item_out": (item_width, wires.item_actions.shape[1]),
        "table_top": (width, width),
        "table_out": (width, len(wires.other_actions)),
        "value_top": (width, width),
        "value_out": (width, 1),
    }


@rule
def inputs_of(layer: Floats) -> int:
    return len(layer) - TILE - 1


@rule
def _apply(out: Floats, inputs: Floats, layer: Floats, rows: int, how: int) -> None:
    product(out, inputs, layer, rows, inputs_of(layer), BIAS | how, out)


@rule
def pool_share(items: int) -> float:
    return 1 / math.sqrt(max(1, items))


@rule
def read_block(
    observations: Floats, picks: Ints, wires: NetworkInputs, room: Activations, in_play: Ints, starts: Ints
) -> None:
    """Gather the inputs of these rows. The items of the decision `row` are `in_play[starts[row] : starts[row + 1]]`."""
    features, gates, traits, stop = wires.features, wires.gates, wires.traits, 0
    for row in range(len(picks)):
        seen, first = observations[picks[row]], stop
        for item in range(len(gates)):
            in_play[stop], matters = item, True
            for gate in range(gates.shape[1]):
                matters &= seen[gates[item, gate]] > 0
            stop += matters
        for slot in range(first, stop):
            inputs, places, own = room.features[slot], features[in_play[slot]], traits[in_play[slot]]
            for index in range(len(places)):
                inputs[index] = seen[places[index]]
            after = inputs[len(places) :]
            for index in range(len(own)):
                after[index] = own[index]
        inputs = room.summary[row]
        for index in range(len(wires.summary)):
            inputs[index] = seen[wires.summary[index]]
        starts[row + 1] = stop


@rule
def forward_block(layers: Layers, room: Activations, starts: Ints, rows: int) -> None:
    items = starts[rows]
    _apply(room.items, room.features, layers.item_in, items, RELU)
    for row in range(rows):
        sum_rows(room.pool, row, room.items, starts[row], starts[row + 1], pool_share(starts[row + 1] - starts[row]), 0)
    _apply(room.hidden, room.summary, layers.table_in, rows, RELU)
    _apply(room.table, room.hidden, layers.table_mix, rows, 0)
    pooled = BIAS if inputs_of(layers.pool_mix) else 0
    product(room.table, room.pool, layers.pool_mix, rows, inputs_of(layers.pool_mix), pooled | ADD | RELU, room.table)
    _apply(room.shared, room.table, layers.context, rows, 0)
    for row in range(rows):
        copy_to_rows(room.mixed, starts[row], starts[row + 1], room.shared, row, 1.0)
    _apply(room.mixed, room.items, layers.item_mix, items, ADD | RELU)
    _apply(room.item_logits, room.mixed, layers.item_out, items, 0)
    _apply(room.top, room.table, layers.table_top, rows if layers.table_out.shape[1] else 0, RELU)
    _apply(room.other_logits, room.top, layers.table_out, rows, 0)
    _apply(room.worth, room.table, layers.value_top, rows, RELU)
    _apply(room.value, room.worth, layers.value_out, rows, 0)


@rule
def write_logits(
    logits: Floats, row: int, wires: NetworkInputs, room: Activations, in_play: Ints, starts: Ints
) -> None:
    for action in range(len(logits)):
        logits[action] = IDLE_LOGIT
    for slot in range(starts[row], starts[row + 1]):
        actions, own = wires.item_actions[in_play[slot]], room.item_logits[slot]
        for index in range(len(actions)):
            logits[actions[index]] = own[index]
    for index in range(len(wires.other_actions)):
        logits[wires.other_actions[index]] = room.other_logits[row, index]


def _forward(
    observations: Floats,
    picks: Ints,
    wires: NetworkInputs,
    layers: Layers,
    room: Activations,
    in_play: Ints,
    starts: Ints,
    logits: Floats,
    values: Floats,
) -> None:
    for first in range(0, len(picks), BLOCK):
        block = picks[first : first + BLOCK]
        read_block(observations, block, wires, room, in_play, starts)
        forward_block(layers, room, starts, len(block))
        for row in range(len(block)):
            write_logits(logits[first + row], row, wires, room, in_play, starts)
            values[first + row] = room.value[row, 0]


MATRIX, _PLACES, _PLACE_ROWS = array_of(np.float32, 2), array_of(np.uint32), array_of(np.uint32, 2)
NETWORK_INPUTS = numba.types.NamedTuple(
    (_PLACES, _PLACE_ROWS, MATRIX, _PLACE_ROWS, _PLACE_ROWS, _PLACES), NetworkInputs
)
LAYER_SET, ACTIVATIONS = (numba.types.NamedUniTuple(MATRIX, len(kind._fields), kind) for kind in (Layers, Activations))


@functools.cache
def compiled_forward() -> Callable[..., None]:
    ints = array_of(np.int64)
    signature = (MATRIX, ints, NETWORK_INPUTS, LAYER_SET, ACTIVATIONS, ints, ints, MATRIX, array_of(np.float32))
    return kernel(_forward, signature, "its network", hot=True)


@functools.lru_cache(maxsize=64)
def _workspace(owner: object, items: int, columns: tuple[int, ...]) -> tuple[Activations, Ints, Ints]:
    room = Activations(*(padded(BLOCK * (items if place < 4 else 1), size) for place, size in enumerate(columns)))
    return room, np.zeros(BLOCK * items + 1, np.int64), np.zeros(BLOCK + 1, np.int64)


class CompiledNetwork:
    """Weights laid out for the compiled passes. With no value layers, every value is 0."""

    def __init__(self, wires: NetworkInputs, weights: Mapping[str, Floats]) -> None:
        # Unsigned places spare Numba its check for a negative index.
        self.wires = NetworkInputs._make(
            each.astype(np.uint32 if each.dtype.kind == "i" else np.float32) for each in wires
        )
        self.actions = wires.item_actions.size + len(wires.other_actions)
        self.shapes = {name: weights[name].shape for name in Layers._fields if name in weights}
        shapes = {"value_top": (1, 0), "value_out": (1, 1)} | self.shapes
        self.layers = Layers(**{name: padded(*shape) for name, shape in shapes.items()})
        for name, layer in self.weights.items():
            layer[...] = weights[name]
        item_in, table_in = shapes["item_in"], shapes["table_in"]
        item_width, width, outputs = item_in[1], table_in[1], {name: shape[1] for name, shape in shapes.items()}
        by_item = (item_in[0] - 1, item_width, item_width, outputs["item_out"])
        by_row = (table_in[0] - 1, width, item_width, width, item_width, width, outputs["table_out"], width, 1)
        self._columns = (*by_item, *by_row)

    @property
    def weights(self) -> dict[str, Floats]:
        return {name: getattr(self.layers, name)[:rows, :columns] for name, (rows, columns) in self.shapes.items()}

    def workspace(self, purpose: str = "forward") -> tuple[Activations, Ints, Ints]:
        """Arrays for this thread alone to work in."""
        return _workspace((threading.get_ident(), purpose), len(self.wires.gates), self._columns)

    def __call__(self, observations: Floats, picks: Ints) -> tuple[Floats, Floats]:
        """For these rows of `observations`, a logit for each action, legal or not, and a value. Nothing is checked."""
        logits, values = np.empty((len(picks), self.actions), np.float32), np.empty(len(picks), np.float32)
        compiled_forward()(observations, picks, self.wires, self.layers, *self.workspace(), logits, values)
        return logits, values
