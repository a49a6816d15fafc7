"""The policy network's forward pass, compiled. Playing a trained agent needs no torch.

One small network is applied to each item in play, with a pooled summary of them all:

    item     = relu(features @ item_in)
    table    = relu(relu(summary @ table_in) @ table_mix + pool(item) @ pool_mix)
    item     = relu(item @ item_mix + table @ context)
    logits   = item @ item_out for an item's actions, and relu(table @ table_top) @ table_out for the rest

`parlour_train.network` is the same in torch, and a test holds the two together.
"""

import functools
import math
from collections.abc import Callable, Mapping

import numba
import numpy as np

from parlour_agents.players.wiring import Wiring
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.core.records import Floats, Ints
from parlour_envs.engine.compiler import array_of, kernel

# Each layer is one matrix of [inputs + 1, outputs], whose last row is the bias.
LAYERS = ("item_in", "table_in", "table_mix", "pool_mix", "context", "item_mix", "item_out", "table_top", "table_out")
IDLE_LOGIT = -8.0  # for the legal actions of an item that is not in play, such as an ask that is sure to fail


def layer_shapes(wires: Wiring, width: int, item_width: int) -> dict[str, tuple[int, int]]:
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
    }


@rule
def _add_layer(out: Floats, inputs: Floats, layer: Floats, live: Ints) -> None:
    """`out += inputs @ layer`, with its bias. Most inputs are zero, so only the others are read, four at a time."""
    bias, used = len(layer) - 1, 0
    for index in range(bias):
        live[used] = index
        used += inputs[index] != 0
    for column in range(layer.shape[1]):
        out[column] += layer[bias, column]
    for first in range(0, used - 3, 4):
        a, b, c, d = layer[live[first]], layer[live[first + 1]], layer[live[first + 2]], layer[live[first + 3]]
        w, x, y, z = inputs[live[first]], inputs[live[first + 1]], inputs[live[first + 2]], inputs[live[first + 3]]
        for column in range(len(a)):
            out[column] += w * a[column] + x * b[column] + y * c[column] + z * d[column]
    for index in range(used & ~3, used):
        a, w = layer[live[index]], inputs[live[index]]
        for column in range(len(a)):
            out[column] += w * a[column]


@rule
def _relu(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = max(values[index], np.float32(0))


def _forward(
    observations: Floats,
    wires: Wiring,
    layers: tuple[Floats, ...],
    room: tuple[Floats, ...],
    indices: Ints,
    logits: Floats,
) -> None:
    summary, features, traits, gates, item_actions, other_actions = wires
    item_in, table_in, table_mix, pool_mix, context, item_mix, item_out, table_top, table_out = layers
    items, vectors, narrow = room
    inputs, hidden, table, out = (
        vectors[0],
        vectors[1, : table_in.shape[1]],
        vectors[2, : table_in.shape[1]],
        vectors[3],
    )
    pool, shared, mixed = narrow[0], narrow[1], narrow[2]
    live, in_play = indices[0], indices[1]
    for row in range(len(observations)):
        seen, playing = observations[row], 0
        for item in range(len(gates)):
            in_play[playing], matters = item, True
            for gate in range(gates.shape[1]):
                matters &= seen[gates[item, gate]] > 0
            playing += matters
        wipe(narrow)
        for slot in range(playing):
            for index in range(features.shape[1]):
                inputs[index] = seen[features[in_play[slot], index]]
            for index in range(traits.shape[1]):
                inputs[features.shape[1] + index] = traits[in_play[slot], index]
            wipe(items[slot])
            _add_layer(items[slot], inputs, item_in, live)
            _relu(items[slot])
            share = np.float32(1 / math.sqrt(playing))
            for index in range(len(pool)):
                pool[index] += share * items[slot, index]
        for index in range(len(summary)):
            inputs[index] = seen[summary[index]]
        wipe(hidden)
        wipe(table)
        _add_layer(hidden, inputs, table_in, live)
        _relu(hidden)
        _add_layer(table, hidden, table_mix, live)
        if len(pool):
            _add_layer(table, pool, pool_mix, live)
        _relu(table)
        _add_layer(shared, table, context, live)
        for slot in range(playing):
            for index in range(len(mixed)):
                mixed[index] = shared[index]
            _add_layer(mixed, items[slot], item_mix, live)
            for action in range(item_out.shape[1]):
                logit = item_out[len(mixed), action]
                for index in range(len(mixed)):
                    logit += max(mixed[index], np.float32(0)) * item_out[index, action]
                logits[row, item_actions[in_play[slot], action]] = logit
        if len(other_actions):
            wipe(hidden)
            wipe(out[: len(other_actions)])
            _add_layer(hidden, table, table_top, live)
            _relu(hidden)
            _add_layer(out, hidden, table_out, live)
            for index in range(len(other_actions)):
                logits[row, other_actions[index]] = out[index]


@functools.cache
def compiled_forward() -> Callable[..., None]:
    matrix, indices = array_of(np.float32, 2), array_of(np.int64, 2)
    wires = numba.types.Tuple((array_of(np.int64), indices, matrix, indices, indices, array_of(np.int64)))
    layers, room = numba.types.UniTuple(matrix, len(LAYERS)), numba.types.UniTuple(matrix, 3)
    return kernel(_forward, (matrix, wires, layers, room, indices, matrix), "its network", hot=True, fastmath=True)


def forward(observations: Floats, wires: Wiring, weights: Mapping[str, Floats]) -> Floats:
    """A logit for each action, legal or not. The weights must have the shapes of `layer_shapes`, plus the bias."""
    actions, item_width = wires.item_actions.size + len(wires.other_actions), weights["item_in"].shape[1]
    logits = np.full((len(observations), actions), IDLE_LOGIT, np.float32)
    widest = max(len(wires.features), *(size for name in LAYERS for size in weights[name].shape))
    shapes = ((len(wires.features), item_width), (4, widest), (3, item_width))
    room = tuple(np.empty(shape, np.float32) for shape in shapes)
    layers = tuple(weights[name] for name in LAYERS)
    compiled_forward()(observations, tuple(wires), layers, room, np.empty((2, widest), np.int64), logits)
    return logits
