"""The gradient of PPO's loss with respect to the weights of our own network, by compiled backpropagation.

The forward pass is in `parlour_agents.policies.compiled_network`, which also explains the names of the activations and
how decisions are stacked into blocks. For each block, the backward pass has three stages:

1. Differentiate the loss with respect to each decision's logits and value.
2. Carry those derivatives back through the layers. `deltas` has the same fields as `activations`, and holds the
   derivative of the loss with respect to each activation, before that activation's ReLU.
3. Add `inputs.T @ deltas` to the gradient of each layer's weights.

A test holds the result equal to the gradient that stable-baselines3 and torch compute.
"""

import functools
from collections.abc import Callable

import numpy as np

from parlour_agents.policies.compiled_network import (
    ACTIVATIONS,
    BLOCK,
    LAYERS_TYPE,
    MATRIX,
    NETWORK_INPUTS,
    Activations,
    Layers,
    forward_block,
    gather_inputs,
    num_inputs,
    pool_scale,
    write_logits,
)
from parlour_agents.policies.matrices import ADD, GATE, TILE, TRANSPOSE, copy_to_rows, product, sum_rows
from parlour_agents.policies.network_inputs import NetworkInputs
from parlour_envs.compiler.kernels import array_of, kernel
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import wipe
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_train.rollouts.trajectory_buffer import greatest, list_legal

# The columns of `targets`, which has a row for each decision. `LOG_PROB` is the action's under the old policy.
ACTION, LOG_PROB, ADVANTAGE, RETURN = range(4)
# The entries of `loss_settings`. `ROW_WEIGHT` is one over the size of the minibatch. `IMITATING` is 1 or 0.
CLIP_RANGE, ENTROPY_COEF, VALUE_COEF, ROW_WEIGHT, IMITATING, LABEL_SMOOTHING = range(6)
# The entries of `statistics`, each of which is a sum over the decisions. The names are those that SB3 logs.
STATISTICS = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")
_POLICY_LOSS, _VALUE_LOSS, _ENTROPY_LOSS, _APPROX_KL, _CLIP_FRACTION = range(len(STATISTICS))


@rule
def _policy_loss_deltas(
    logits: Floats,
    logit_deltas: Floats,
    legal: Ints,
    num_legal: int,
    target: Floats,
    loss_settings: Doubles,
    statistics: Doubles,
) -> None:
    """Write the derivative of one decision's policy loss and entropy loss with respect to each logit.

    With `p` as the softmax over the legal actions, the derivatives are:

        clipped surrogate loss:   advantage * ratio * (p - one_hot(action)), or 0 where the clip is active
        minus the entropy:        p * (log(p) + entropy)

    In imitation the caller gives an advantage of 1, and the ratio is held at 1. The first line is then the derivative
    of the cross-entropy with the teacher's action.
    """
    # The softmax. Until the last loop, `logit_deltas` holds the probabilities times `total`.
    highest = greatest(logits, legal, num_legal)
    total = 0.0
    weighted_logits = 0.0
    wipe(logit_deltas)
    for action in legal[:num_legal]:
        logit_deltas[action] = np.exp(logits[action] - highest)
        total += logit_deltas[action]
        weighted_logits += logit_deltas[action] * (logits[action] - highest)
    log_total = np.log(total)
    entropy = log_total - weighted_logits / total

    chosen = int(target[ACTION])
    advantage = target[ADVANTAGE]
    log_ratio = logits[chosen] - highest - log_total - target[LOG_PROB]
    ratio = 1.0 if loss_settings[IMITATING] else np.exp(log_ratio)
    smoothing = loss_settings[LABEL_SMOOTHING] if loss_settings[IMITATING] else 0.0
    clipped_ratio = min(max(ratio, 1 - loss_settings[CLIP_RANGE]), 1 + loss_settings[CLIP_RANGE])
    surrogate = advantage * ratio
    clipped_surrogate = advantage * clipped_ratio
    policy_scale = surrogate if surrogate <= clipped_surrogate else 0.0

    for action in legal[:num_legal]:
        log_prob = logits[action] - highest - log_total
        entropy_scale = loss_settings[ENTROPY_COEF] * (log_prob + entropy)
        logit_deltas[action] *= (policy_scale + entropy_scale) * loss_settings[ROW_WEIGHT] / total
        logit_deltas[action] -= smoothing / num_legal * loss_settings[ROW_WEIGHT]
    logit_deltas[chosen] -= (policy_scale - smoothing) * loss_settings[ROW_WEIGHT]

    statistics[_POLICY_LOSS] -= min(surrogate, clipped_surrogate)
    statistics[_ENTROPY_LOSS] -= entropy
    statistics[_APPROX_KL] += ratio - 1 - log_ratio
    statistics[_CLIP_FRACTION] += 1.0 if ratio != clipped_ratio else 0.0


@rule
def _split_logit_deltas(
    logit_deltas: Floats, row: int, inputs: NetworkInputs, deltas: Activations, item_ids: Ints, item_starts: Ints
) -> None:
    """Hand each logit's derivative to the head that made the logit. This is the backward pass of `write_logits`."""
    for item_row in range(item_starts[row], item_starts[row + 1]):
        actions = inputs.item_actions[item_ids[item_row]]
        item_deltas = deltas.item_logits[item_row]
        for index in range(len(actions)):
            item_deltas[index] = logit_deltas[actions[index]]
    for index in range(len(inputs.other_actions)):
        deltas.other_logits[row, index] = logit_deltas[inputs.other_actions[index]]


@rule
def _backward(
    input_deltas: Floats, output_deltas: Floats, transposed: Floats, rows: int, flags: int, layer_inputs: Floats
) -> None:
    """Carry deltas back through one layer: `input_deltas = output_deltas @ weights.T`.

    With `ADD`, the result is added to the deltas from another layer that has the same inputs. With `GATE`, the result
    also goes back through the ReLU that made `layer_inputs`.
    """
    product(input_deltas, output_deltas, transposed, rows, len(transposed) - TILE, flags, layer_inputs)


@rule
def _backward_block(
    transposed: Layers, activations: Activations, deltas: Activations, item_starts: Ints, rows: int
) -> None:
    """Fill in all of `deltas`, from the deltas of the logits and the values. This reverses `forward_block`."""
    item_rows = item_starts[rows]
    other_rows = rows if activations.other_logits.shape[1] else 0

    # Three layers read `table`, so their deltas are summed, and the last of them applies the ReLU's derivative.
    _backward(deltas.value_hidden, deltas.value, transposed.value_out, rows, GATE, activations.value_hidden)
    _backward(deltas.table, deltas.value_hidden, transposed.value_top, rows, 0, activations.table)

    _backward(
        deltas.policy_hidden, deltas.other_logits, transposed.table_out, other_rows, GATE, activations.policy_hidden
    )
    _backward(deltas.table, deltas.policy_hidden, transposed.table_top, other_rows, ADD, activations.table)

    _backward(deltas.item_mixed, deltas.item_logits, transposed.item_out, item_rows, GATE, activations.item_mixed)
    for row in range(rows):
        sum_rows(deltas.table_context, row, deltas.item_mixed, item_starts[row], item_starts[row + 1], 1.0, 0)
    _backward(deltas.table, deltas.table_context, transposed.context, rows, ADD | GATE, activations.table)

    _backward(deltas.table_hidden, deltas.table, transposed.table_mix, rows, GATE, activations.table_hidden)

    # `item_hidden` is read by the pooling and by `item_mix`.
    _backward(deltas.pooled, deltas.table, transposed.pool_mix, rows, 0, activations.pooled)
    for row in range(rows):
        first, stop = item_starts[row], item_starts[row + 1]
        copy_to_rows(deltas.item_hidden, first, stop, deltas.pooled, row, pool_scale(stop - first))
    _backward(
        deltas.item_hidden, deltas.item_mixed, transposed.item_mix, item_rows, ADD | GATE, activations.item_hidden
    )


@rule
def _add_gradients(gradients: Layers, activations: Activations, deltas: Activations, item_rows: int, rows: int) -> None:
    """Add this block's share to the gradient of each layer.

    The gradient of a bias goes in the very last row of the padded matrix. It cannot go straight after the weights,
    because `product` may overwrite a few rows there.
    """
    pooled_rows = rows if activations.pooled.shape[1] else 0
    other_rows = rows if activations.other_logits.shape[1] else 0
    for gradient, layer_inputs, output_deltas, count in (
        (gradients.item_in, activations.item_inputs, deltas.item_hidden, item_rows),
        (gradients.table_in, activations.table_inputs, deltas.table_hidden, rows),
        (gradients.table_mix, activations.table_hidden, deltas.table, rows),
        (gradients.pool_mix, activations.pooled, deltas.table, pooled_rows),
        (gradients.context, activations.table, deltas.table_context, rows),
        (gradients.item_mix, activations.item_hidden, deltas.item_mixed, item_rows),
        (gradients.item_out, activations.item_mixed, deltas.item_logits, item_rows),
        (gradients.table_top, activations.table, deltas.policy_hidden, other_rows),
        (gradients.table_out, activations.policy_hidden, deltas.other_logits, other_rows),
        (gradients.value_top, activations.table, deltas.value_hidden, rows),
        (gradients.value_out, activations.value_hidden, deltas.value, rows),
    ):
        if count:
            product(gradient, layer_inputs, output_deltas, num_inputs(gradient), count, TRANSPOSE | ADD, gradient)
            sum_rows(gradient, len(gradient) - 1, output_deltas, 0, count, 1.0, ADD)


def _gradients(
    # The minibatch is these `indices` of `observations` and `masks`. `targets` has a row for each index.
    observations: Floats,
    masks: Bytes,
    indices: Ints,
    targets: Floats,
    loss_settings: Doubles,
    # The network, and the transpose of each layer's weights.
    inputs: NetworkInputs,
    layers: Layers,
    transposed: Layers,
    # Scratch arrays. `by_action` has two rows, and `legal` has one entry more than there are actions.
    activations: Activations,
    item_ids: Ints,
    item_starts: Ints,
    deltas: Activations,
    by_action: Floats,
    legal: Ints,
    # The results. `gradients` is overwritten, and `statistics` is added to.
    gradients: Layers,
    statistics: Doubles,
) -> None:
    logits = by_action[0]
    logit_deltas = by_action[1]
    for gradient in gradients:
        wipe(gradient)
    for first in range(0, len(indices), BLOCK):
        block = indices[first : first + BLOCK]
        gather_inputs(observations, block, inputs, activations, item_ids, item_starts)
        forward_block(layers, activations, item_starts, len(block))
        for row in range(len(block)):
            target = targets[first + row]
            num_legal = list_legal(masks[block[row]], legal)
            write_logits(logits, row, inputs, activations, item_ids, item_starts)
            if num_legal:  # A network with no actions learns only values.
                _policy_loss_deltas(logits, logit_deltas, legal, num_legal, target, loss_settings, statistics)
            _split_logit_deltas(logit_deltas, row, inputs, deltas, item_ids, item_starts)
            value_error = activations.value[row, 0] - target[RETURN]
            deltas.value[row, 0] = 2 * value_error * loss_settings[VALUE_COEF] * loss_settings[ROW_WEIGHT]
            statistics[_VALUE_LOSS] += value_error * value_error
        _backward_block(transposed, activations, deltas, item_starts, len(block))
        _add_gradients(gradients, activations, deltas, item_starts[len(block)], len(block))


@functools.cache
def compiled_gradients() -> Callable[..., None]:
    """Return the kernel that computes the gradient of a minibatch's loss. Its arguments are those of `_gradients`."""
    ints = array_of(np.int64)
    doubles = array_of(np.float64)
    minibatch = (MATRIX, array_of(np.int8, 2), ints, MATRIX, doubles)
    network = (NETWORK_INPUTS, LAYERS_TYPE, LAYERS_TYPE)
    scratch = (ACTIVATIONS, ints, ints, ACTIVATIONS, MATRIX, ints)
    results = (LAYERS_TYPE, doubles)
    return kernel(_gradients, (*minibatch, *network, *scratch, *results), "its learner", hot=True)
