"""The forward pass of our own network, compiled, so that playing a trained agent needs no torch.

The network has two branches. One reads a summary of the table. The other is applied, with the same weights, to each
item in play, such as each card in the hand (see `network_inputs.py`). The branches exchange information once in each
direction. Below, the names on the left are those of `Activations`, and the names after `@` are those of `Layers`.

    item_hidden   = relu(item_inputs @ item_in)                         a row for each item in play
    pooled        = sum(item_hidden) / sqrt(number of items in play)
    table_hidden  = relu(table_inputs @ table_in)
    table         = relu(table_hidden @ table_mix + pooled @ pool_mix)
    table_context = table @ context
    item_mixed    = relu(item_hidden @ item_mix + table_context)        a row for each item in play
    item_logits   = item_mixed @ item_out                               the logits of each item's actions
    policy_hidden = relu(table @ table_top)
    other_logits  = policy_hidden @ table_out                           the logits of all other actions
    value_hidden  = relu(table @ value_top)
    value         = value_hidden @ value_out

Every layer also has a bias. `parlour_train.models.network` is the same network in torch, and a test holds the two
equal.

Decisions go through the layers in blocks. The items in play of all the decisions in a block are stacked into one
matrix. The items of decision `row` are in the rows from `item_starts[row]` up to `item_starts[row + 1]`, and `item_ids`
says which item each of those rows holds.
"""

import copy
import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from parlour_agents.policies.event_traces import EventTraces
from parlour_agents.policies.matrices import ADD, BIAS, RELU, TILE, copy_to_rows, padded, product, sum_rows
from parlour_agents.policies.network_inputs import NetworkInputs
from parlour_envs.compiler.kernels import array_of, kernel, tuple_of
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Floats, Ints
from parlour_envs.utils.threads import current_pool

IDLE_LOGIT = -8.0  # The logit for the actions of an item that is not in play, such as an ask that is sure to fail.
BLOCK = 5 * TILE  # The number of decisions in a block. Their activations must fit in the processor's cache.
_LEAST_PER_THREAD = 120  # Fewer decisions than this do not repay waking a thread.
_TRACED_ROWS = 8 * BLOCK


class Layers(NamedTuple):
    """A padded matrix for each layer. The weights have the shape [inputs + 1, outputs], and the last row is the bias.

    These names are also the names of the tensors in a saved agent's file.
    """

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


VALUE_LAYERS = ("value_top", "value_out")
POLICY_LAYERS = tuple(name for name in Layers._fields if name not in VALUE_LAYERS)
_EMPTY_VALUE_HEAD = {"value_top": (1, 0), "value_out": (1, 1)}  # The shapes of layers that give 0.


class Activations(NamedTuple):
    """The inputs and outputs of every layer for one block, as padded matrices."""

    # These have a row for each item in play.
    item_inputs: Floats
    item_hidden: Floats
    item_mixed: Floats
    item_logits: Floats
    # These have a row for each decision.
    table_inputs: Floats
    table_hidden: Floats
    pooled: Floats
    table: Floats
    table_context: Floats
    policy_hidden: Floats
    other_logits: Floats
    value_hidden: Floats
    value: Floats


def layer_shapes(inputs: NetworkInputs, width: int, item_width: int) -> dict[str, tuple[int, int]]:
    """Return the numbers of inputs and outputs of each layer.

    In a game with no items, the item layers are empty. With no actions, so are the layers that lead only to logits.
    """
    if len(inputs.features) == 0:
        item_width = 0
    has_actions = inputs.item_actions.size + len(inputs.other_actions) > 0
    mixed_width, policy_width = (item_width, width) if has_actions else (0, 0)
    return {
        "item_in": (inputs.features.shape[1] + inputs.traits.shape[1], item_width),
        "table_in": (len(inputs.summary), width),
        "table_mix": (width, width),
        "pool_mix": (item_width, width),
        "context": (width, mixed_width),
        "item_mix": (item_width, mixed_width),
        "item_out": (mixed_width, inputs.item_actions.shape[1]),
        "table_top": (width, policy_width),
        "table_out": (policy_width, len(inputs.other_actions)),
        "value_top": (width, width),
        "value_out": (width, 1),
    }


@rule
def num_inputs(layer: Floats) -> int:
    """Return the number of rows of a layer's matrix, without its padding and its bias."""
    return len(layer) - TILE - 1


@rule
def pool_scale(num_items: int) -> float:
    """Return the factor by which the sum over a decision's items is scaled."""
    return 1 / math.sqrt(max(1, num_items))


@rule
def _linear(out: Floats, inputs: Floats, layer: Floats, rows: int, flags: int) -> None:
    product(out, inputs, layer, rows, num_inputs(layer), BIAS | flags, out)


@rule
def gather_inputs(
    observations: Floats,
    block: Ints,
    inputs: NetworkInputs,
    activations: Activations,
    item_ids: Ints,
    item_starts: Ints,
) -> None:
    """From `observations[block]`, fill in the two input matrices of `activations`, `item_ids` and `item_starts`."""
    features = inputs.features
    gates = inputs.gates
    traits = inputs.traits
    stop = 0
    for row in range(len(block)):
        observation = observations[block[row]]
        first = stop
        for item in range(len(gates)):
            in_play = True
            for gate in range(gates.shape[1]):
                in_play &= observation[gates[item, gate]] > 0
            # Every item is written, and the next one overwrites it unless it is in play. A branch would be slower.
            item_ids[stop] = item
            stop += int(in_play)
        item_starts[row + 1] = stop

        for item_row in range(first, stop):
            feature_indices = features[item_ids[item_row]]
            item_traits = traits[item_ids[item_row]]
            item_inputs = activations.item_inputs[item_row]
            for index in range(len(feature_indices)):
                item_inputs[index] = observation[feature_indices[index]]
            trait_inputs = item_inputs[len(feature_indices) :]
            for index in range(len(item_traits)):
                trait_inputs[index] = item_traits[index]

        table_inputs = activations.table_inputs[row]
        for index in range(len(inputs.summary)):
            table_inputs[index] = observation[inputs.summary[index]]


@rule
def forward_block(layers: Layers, activations: Activations, item_starts: Ints, rows: int) -> None:
    """Compute all the activations of a block of `rows` decisions, from the inputs that `gather_inputs` wrote."""
    item_rows = item_starts[rows]
    _linear(activations.item_hidden, activations.item_inputs, layers.item_in, item_rows, RELU)
    for row in range(rows):
        first, stop = item_starts[row], item_starts[row + 1]
        sum_rows(activations.pooled, row, activations.item_hidden, first, stop, pool_scale(stop - first), 0)

    _linear(activations.table_hidden, activations.table_inputs, layers.table_in, rows, RELU)
    _linear(activations.table, activations.table_hidden, layers.table_mix, rows, 0)
    pool_width = num_inputs(layers.pool_mix)
    pool_bias = BIAS if pool_width else 0  # In a game with no items, `pool_mix` adds nothing, not even its bias.
    product(
        activations.table,
        activations.pooled,
        layers.pool_mix,
        rows,
        pool_width,
        pool_bias | ADD | RELU,
        activations.table,
    )

    _linear(activations.table_context, activations.table, layers.context, rows, 0)
    for row in range(rows):
        copy_to_rows(
            activations.item_mixed, item_starts[row], item_starts[row + 1], activations.table_context, row, 1.0
        )
    _linear(activations.item_mixed, activations.item_hidden, layers.item_mix, item_rows, ADD | RELU)
    _linear(activations.item_logits, activations.item_mixed, layers.item_out, item_rows, 0)

    other_rows = rows if layers.table_out.shape[1] else 0  # Skip this head if every action belongs to an item.
    _linear(activations.policy_hidden, activations.table, layers.table_top, other_rows, RELU)
    _linear(activations.other_logits, activations.policy_hidden, layers.table_out, rows, 0)

    _linear(activations.value_hidden, activations.table, layers.value_top, rows, RELU)
    _linear(activations.value, activations.value_hidden, layers.value_out, rows, 0)


@rule
def write_logits(
    logits: Floats, row: int, inputs: NetworkInputs, activations: Activations, item_ids: Ints, item_starts: Ints
) -> None:
    """Copy the logits of one decision from the two heads into `logits`, in the order of the actions."""
    for action in range(len(logits)):
        logits[action] = IDLE_LOGIT
    for item_row in range(item_starts[row], item_starts[row + 1]):
        actions = inputs.item_actions[item_ids[item_row]]
        item_logits = activations.item_logits[item_row]
        for index in range(len(actions)):
            logits[actions[index]] = item_logits[index]
    for index in range(len(inputs.other_actions)):
        logits[inputs.other_actions[index]] = activations.other_logits[row, index]


def _forward(
    observations: Floats,
    indices: Ints,
    inputs: NetworkInputs,
    layers: Layers,
    activations: Activations,
    item_ids: Ints,
    item_starts: Ints,
    logits: Floats,
    values: Floats,
) -> None:
    for first in range(0, len(indices), BLOCK):
        block = indices[first : first + BLOCK]
        gather_inputs(observations, block, inputs, activations, item_ids, item_starts)
        forward_block(layers, activations, item_starts, len(block))
        for row in range(len(block)):
            write_logits(logits[first + row], row, inputs, activations, item_ids, item_starts)
            values[first + row] = activations.value[row, 0]


# The types that the signatures of kernels use.
MATRIX = array_of(np.float32, 2)
_INDICES = array_of(np.uint32)
_INDEX_ROWS = array_of(np.uint32, 2)
NETWORK_INPUTS = tuple_of(_INDICES, _INDEX_ROWS, MATRIX, _INDEX_ROWS, _INDEX_ROWS, _INDICES, named=NetworkInputs)
LAYERS_TYPE = tuple_of(*[MATRIX] * len(Layers._fields), named=Layers)
ACTIVATIONS = tuple_of(*[MATRIX] * len(Activations._fields), named=Activations)


@functools.cache
def compiled_forward() -> Callable[..., None]:
    ints = array_of(np.int64)
    signature = (MATRIX, ints, NETWORK_INPUTS, LAYERS_TYPE, ACTIVATIONS, ints, ints, MATRIX, array_of(np.float32))
    return kernel(_forward, signature, "its network", hot=True)


class _Sizes(NamedTuple):
    """The sizes of a network that decide the shapes of its activations."""

    items: int
    item_inputs: int
    item_width: int
    mixed_width: int
    item_actions: int
    table_inputs: int
    width: int
    other_actions: int


@functools.lru_cache(maxsize=64)
def _workspace(thread: int, purpose: str, sizes: _Sizes) -> tuple[Activations, Ints, Ints]:
    """Allocate a workspace. `thread` and `purpose` are only keys of the cache, which networks of equal sizes share."""
    item_rows = BLOCK * sizes.items
    activations = Activations(
        item_inputs=padded(item_rows, sizes.item_inputs),
        item_hidden=padded(item_rows, sizes.item_width),
        item_mixed=padded(item_rows, sizes.mixed_width),
        item_logits=padded(item_rows, sizes.item_actions),
        table_inputs=padded(BLOCK, sizes.table_inputs),
        table_hidden=padded(BLOCK, sizes.width),
        pooled=padded(BLOCK, sizes.item_width),
        table=padded(BLOCK, sizes.width),
        table_context=padded(BLOCK, sizes.mixed_width),
        policy_hidden=padded(BLOCK, sizes.width),
        other_logits=padded(BLOCK, sizes.other_actions),
        value_hidden=padded(BLOCK, sizes.width),
        value=padded(BLOCK, 1),
    )
    item_ids = np.zeros(item_rows + 1, np.int64)
    item_starts = np.zeros(BLOCK + 1, np.int64)
    return activations, item_ids, item_starts


class CompiledNetwork:
    """A network's weights, laid out for compiled code. If `weights` has no value layers, every value is 0.

    With `traces`, the network also reads events, and `inputs` must come from `traces.extend`.
    """

    def __init__(self, inputs: NetworkInputs, weights: Mapping[str, Floats], traces: EventTraces | None = None) -> None:
        self.traces = traces
        # With unsigned indices, Numba leaves out its check for a negative index.
        self.inputs = NetworkInputs._make(
            array.astype(np.uint32 if array.dtype.kind == "i" else np.float32) for array in inputs
        )
        self.actions = inputs.item_actions.size + len(inputs.other_actions)
        self.shapes = {name: weights[name].shape for name in Layers._fields if name in weights}
        self.layers = Layers(**{name: padded(*shape) for name, shape in (_EMPTY_VALUE_HEAD | self.shapes).items()})
        for name, layer in self.weights.items():
            layer[...] = weights[name]
        self._sizes = _Sizes(
            items=len(inputs.gates),
            item_inputs=self.shapes["item_in"][0] - 1,
            item_width=self.shapes["item_in"][1],
            mixed_width=self.shapes["item_mix"][1],
            item_actions=self.shapes["item_out"][1],
            table_inputs=self.shapes["table_in"][0] - 1,
            width=self.shapes["table_in"][1],
            other_actions=self.shapes["table_out"][1],
        )

    @property
    def weights(self) -> dict[str, Floats]:
        """Views of the layers without their padding. Writing to a view changes the network."""
        return {name: getattr(self.layers, name)[:rows, :columns] for name, (rows, columns) in self.shapes.items()}

    def without_values(self) -> Self:
        """Return a quicker network that shares this one's weights, and gives 0 for every value."""
        other = copy.copy(self)
        other.layers = self.layers._replace(**{name: padded(*shape) for name, shape in _EMPTY_VALUE_HEAD.items()})
        other.shapes = {name: self.shapes[name] for name in POLICY_LAYERS}
        return other

    def workspace(self, purpose: str = "forward") -> tuple[Activations, Ints, Ints]:
        """Return scratch arrays that only this thread uses: the activations, `item_ids` and `item_starts`."""
        return _workspace(threading.get_ident(), purpose, self._sizes)

    def __call__(self, observations: Floats, indices: Ints, events: Any = None) -> tuple[Floats, Floats]:
        """Return the logits of all actions, legal or not, and the values, for `observations[indices]`.

        Nothing is checked: `observations` must be C-contiguous float32, and `indices` must be int64 and in range. A
        network with traces needs `events`, as C-contiguous int16 with a row for each observation.
        """
        logits = np.empty((len(indices), self.actions), np.float32)
        values = np.empty(len(indices), np.float32)

        def forward(first: int, stop: int) -> None:
            network = (self.inputs, self.layers, *self.workspace())
            # Traces are long, so only a few rows of them are made at a time.
            piece = _TRACED_ROWS if self.traces else max(1, stop - first)
            for start in range(first, stop, piece):
                rows = slice(start, min(stop, start + piece))
                seen = self.with_traces(observations, indices[rows], events)
                compiled_forward()(*seen, *network, logits[rows], values[rows])

        current_pool().share(forward, len(indices), least=_LEAST_PER_THREAD)
        return logits, values

    def with_traces(self, observations: Floats, indices: Ints, events: Any) -> tuple[Floats, Ints]:
        """Return an array that holds all the network's inputs for these decisions, and their rows in that array."""
        if self.traces is None:
            return observations, indices
        return self.traces.append(observations, events, indices), np.arange(len(indices))
