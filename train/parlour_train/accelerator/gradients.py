"""The gradient of PPO's loss through our own network, compiled. A test holds it to what SB3 and torch work out."""

import functools
from collections.abc import Callable

import numpy as np

from parlour_agents.policies.compiled_network import (
    ACTIVATIONS,
    BLOCK,
    LAYER_SET,
    MATRIX,
    NETWORK_INPUTS,
    Activations,
    Layers,
    forward_block,
    inputs_of,
    pool_share,
    read_block,
    write_logits,
)
from parlour_agents.policies.matrices import ADD, FLIP, GATE, TILE, copy_to_rows, product, sum_rows
from parlour_agents.policies.network_inputs import NetworkInputs
from parlour_envs.compiler.kernels import array_of, kernel
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_train.rollouts.trajectory_buffer import greatest, list_legal

ACTION, LOG_PROB, ADVANTAGE, RETURN = range(4)  # the columns of a lesson
CLIP, ENTROPY, VALUE, WEIGHT, COPYING = range(5)  # the terms of the loss. `WEIGHT` is one over the minibatch's size.
DOUBT = 0.05  # the share of a copied action that is spread over all legal ones, so that PPO still explores
STATISTICS = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")


@rule
def _policy_slopes(
    logits: Floats, deltas: Floats, legal: Ints, choices: int, lesson: Floats, terms: Doubles, totals: Doubles
) -> None:
    best, total, mean = greatest(logits, legal, choices), 0.0, 0.0
    wipe(deltas)
    for action in legal[:choices]:
        deltas[action] = np.exp(logits[action] - best)
        total, mean = total + deltas[action], mean + deltas[action] * (logits[action] - best)
    log_total, advantage = np.log(total), lesson[ADVANTAGE]
    entropy, log_ratio = log_total - mean / total, logits[int(lesson[ACTION])] - best - log_total - lesson[LOG_PROB]
    ratio, doubt = (1.0, DOUBT) if terms[COPYING] else (np.exp(log_ratio), 0.0)
    clipped = min(max(ratio, 1 - terms[CLIP]), 1 + terms[CLIP])
    push = advantage * ratio if advantage * ratio <= advantage * clipped else 0.0
    for action in legal[:choices]:
        surprise = logits[action] - best - log_total + entropy
        deltas[action] *= (push + terms[ENTROPY] * surprise) * terms[WEIGHT] / total
        deltas[action] -= doubt / choices * terms[WEIGHT]
    deltas[int(lesson[ACTION])] -= (push - doubt) * terms[WEIGHT]
    totals[0] -= min(advantage * ratio, advantage * clipped)
    totals[2] -= entropy
    totals[3] += ratio - 1 - log_ratio
    totals[4] += ratio != clipped


@rule
def _read_slopes(
    by_action: Floats, row: int, wires: NetworkInputs, deltas: Activations, in_play: Ints, starts: Ints
) -> None:
    for slot in range(starts[row], starts[row + 1]):
        actions, own = wires.item_actions[in_play[slot]], deltas.item_logits[slot]
        for index in range(len(actions)):
            own[index] = by_action[actions[index]]
    for index in range(len(wires.other_actions)):
        deltas.other_logits[row, index] = by_action[wires.other_actions[index]]


@rule
def _back(out: Floats, deltas: Floats, flipped: Floats, rows: int, how: int, gate: Floats) -> None:
    product(out, deltas, flipped, rows, len(flipped) - TILE, how, gate)


@rule
def _backward_block(flipped: Layers, room: Activations, deltas: Activations, starts: Ints, rows: int) -> None:
    """From the deltas of the outputs, those of what each layer makes before its relu."""
    items, topped = starts[rows], rows if room.other_logits.shape[1] else 0
    _back(deltas.worth, deltas.value, flipped.value_out, rows, GATE, room.worth)
    _back(deltas.table, deltas.worth, flipped.value_top, rows, 0, room.table)
    _back(deltas.top, deltas.other_logits, flipped.table_out, topped, GATE, room.top)
    _back(deltas.table, deltas.top, flipped.table_top, topped, ADD, room.table)
    _back(deltas.mixed, deltas.item_logits, flipped.item_out, items, GATE, room.mixed)
    for row in range(rows):
        sum_rows(deltas.shared, row, deltas.mixed, starts[row], starts[row + 1], 1.0, 0)
    _back(deltas.table, deltas.shared, flipped.context, rows, ADD | GATE, room.table)
    _back(deltas.hidden, deltas.table, flipped.table_mix, rows, GATE, room.hidden)
    _back(deltas.pool, deltas.table, flipped.pool_mix, rows, 0, room.pool)
    for row in range(rows):
        copy_to_rows(
            deltas.items, starts[row], starts[row + 1], deltas.pool, row, pool_share(starts[row + 1] - starts[row])
        )
    _back(deltas.items, deltas.mixed, flipped.item_mix, items, ADD | GATE, room.items)


@rule
def _add_gradients(gradients: Layers, room: Activations, deltas: Activations, items: int, rows: int) -> None:
    """A bias's goes in the very last row, since a product may run over the rows before that."""
    pooled, topped = rows if room.pool.shape[1] else 0, rows if room.other_logits.shape[1] else 0
    for gradient, inputs, outputs, count in (
        (gradients.item_in, room.features, deltas.items, items),
        (gradients.table_in, room.summary, deltas.hidden, rows),
        (gradients.table_mix, room.hidden, deltas.table, rows),
        (gradients.pool_mix, room.pool, deltas.table, pooled),
        (gradients.context, room.table, deltas.shared, rows),
        (gradients.item_mix, room.items, deltas.mixed, items),
        (gradients.item_out, room.mixed, deltas.item_logits, items),
        (gradients.table_top, room.table, deltas.top, topped),
        (gradients.table_out, room.top, deltas.other_logits, topped),
        (gradients.value_top, room.table, deltas.worth, rows),
        (gradients.value_out, room.worth, deltas.value, rows),
    ):
        if count:
            product(gradient, inputs, outputs, inputs_of(gradient), count, FLIP | ADD, gradient)
            sum_rows(gradient, len(gradient) - 1, outputs, 0, count, 1.0, ADD)


def _gradients(
    observations: Floats,
    masks: Bytes,
    picks: Ints,
    targets: Floats,
    terms: Doubles,
    wires: NetworkInputs,
    layers: Layers,
    flipped: Layers,
    room: Activations,
    in_play: Ints,
    starts: Ints,
    deltas: Activations,
    by_action: Floats,
    legal: Ints,
    gradients: Layers,
    totals: Doubles,
) -> None:
    for gradient in gradients:
        wipe(gradient)
    for first in range(0, len(picks), BLOCK):
        block = picks[first : first + BLOCK]
        read_block(observations, block, wires, room, in_play, starts)
        forward_block(layers, room, starts, len(block))
        for row in range(len(block)):
            lesson, choices = targets[first + row], list_legal(masks[block[row]], legal)
            write_logits(by_action[0], row, wires, room, in_play, starts)
            _policy_slopes(by_action[0], by_action[1], legal, choices, lesson, terms, totals)
            _read_slopes(by_action[1], row, wires, deltas, in_play, starts)
            error = room.value[row, 0] - lesson[RETURN]
            deltas.value[row, 0] = 2 * error * terms[VALUE] * terms[WEIGHT]
            totals[1] += error * error
        _backward_block(flipped, room, deltas, starts, len(block))
        _add_gradients(gradients, room, deltas, starts[len(block)], len(block))


@functools.cache
def compiled_gradients() -> Callable[..., None]:
    ints, doubles = array_of(np.int64), array_of(np.float64)
    given = (MATRIX, array_of(np.int8, 2), ints, MATRIX, doubles, NETWORK_INPUTS, LAYER_SET, LAYER_SET)
    return kernel(
        _gradients,
        (*given, ACTIVATIONS, ints, ints, ACTIVATIONS, MATRIX, ints, LAYER_SET, doubles),
        "its learner",
        hot=True,
    )
