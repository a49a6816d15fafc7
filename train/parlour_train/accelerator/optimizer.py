"""Compiled steps of Adam on Parlour's own network.

The weights and Adam's moments live in one array here, and torch's parameters and optimizer state are views of that
array. So checkpoints, callbacks and exports see the usual torch objects.

A torch layer centres and scales its inputs. The compiled network has that scaling folded into its weights. So each
gradient is converted from the folded form before a step, and the weights are folded again after the step.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from parlour_agents.policies.compiled_network import LAYERS_TYPE, MATRIX, CompiledNetwork, Layers
from parlour_agents.policies.matrices import padded
from parlour_envs.compiler.kernels import FLAG, array_of, kernel
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.utils.threads import ThreadPool
from parlour_train.accelerator.gradients import STATISTICS, compiled_gradients
from parlour_train.models.network import Network

# A minibatch is cut into shards whose gradients are added in order, so the result does not depend on the threads.
MOST_SHARDS = 8
LEAST_SHARD_ROWS = 240
# The rows of `state`. Along a row, each layer has its weights [inputs, outputs] and then its bias.
WEIGHTS, GRADIENT, MOMENTUM, VARIANCE = range(4)
_STATISTICS_WIDTH = 16  # This is wide enough that no two threads write to one line of the processor's cache.


@rule
def _add_unfolded(folded: Floats, gradient: Floats, inputs: int, outputs: int, scales: Floats) -> None:
    """Convert the gradient of a folded layer to the gradient of its own weights, and add that to `gradient`."""
    folded_bias = folded[len(folded) - 1]
    bias = gradient[inputs * outputs :]
    for row in range(inputs):
        source = folded[row]
        target = gradient[row * outputs :]
        centre, gain = scales[row, 0], scales[row, 1]
        for column in range(outputs):
            target[column] += gain * (source[column] - centre * folded_bias[column])
    for column in range(outputs):
        bias[column] += folded_bias[column]


def _add_gradients(folded: Layers, layout: Ints, scales: Floats, state: Floats) -> None:
    for index in range(len(layout)):
        start, inputs, outputs, first_scale = layout[index]
        _add_unfolded(folded[index], state[GRADIENT, start:], inputs, outputs, scales[first_scale:])


@rule
def _fold(weights: Floats, inputs: int, outputs: int, scales: Floats, layer: Floats, transposed: Floats) -> None:
    """Write one layer's folded weights for the forward pass, and their transpose for the backward pass."""
    bias = layer[inputs]
    source = weights[inputs * outputs :]
    for column in range(outputs):
        bias[column] = source[column]
    for row in range(inputs):
        source = weights[row * outputs :]
        target = layer[row]
        centre, gain = scales[row, 0], scales[row, 1]
        for column in range(outputs):
            target[column] = gain * source[column]
            bias[column] -= centre * gain * source[column]
    for column in range(outputs):
        target = transposed[column]
        for row in range(inputs):
            target[row] = layer[row, column]


def _adam_and_fold(
    state: Floats, adam: Floats, takes_step: bool, layout: Ints, scales: Floats, layers: Layers, transposed: Layers
) -> None:
    """If `takes_step`, clip the gradient, take a step of Adam and clear the gradient. Then fold the weights."""
    if takes_step:
        weights = state[WEIGHTS]
        gradient = state[GRADIENT]
        momentum = state[MOMENTUM]
        variance = state[VARIANCE]
        max_norm, step_size, beta1, beta2, variance_correction, epsilon = adam
        one = np.float32(1)
        squares = np.float32(0)
        for index in range(len(weights)):
            squares += gradient[index] * gradient[index]
        shrink = min(one, max_norm / (np.sqrt(squares) + np.float32(1e-6)))
        for index in range(len(weights)):
            clipped = gradient[index] * shrink
            gradient[index] = 0
            # Numbers below float32's normal range make the processor crawl, so both moments stay out of that range.
            average = beta1 * momentum[index] + (one - beta1) * clipped
            momentum[index] = average if abs(average) > np.float32(1e-20) else np.float32(0)
            variance[index] = max(beta2 * variance[index] + (one - beta2) * clipped * clipped, np.float32(1e-30))
            weights[index] -= step_size * momentum[index] / (np.sqrt(variance[index]) * variance_correction + epsilon)
    for index in range(len(layout)):
        start, inputs, outputs, first_scale = layout[index]
        _fold(state[WEIGHTS, start:], inputs, outputs, scales[first_scale:], layers[index], transposed[index])


class _Kernels(NamedTuple):
    add_gradients: Callable[..., None]
    adam_and_fold: Callable[..., None]


@functools.cache
def _kernels() -> _Kernels:
    layout = array_of(np.int64, 2)
    options: dict[str, Any] = {"subject": "its learner", "hot": True, "fastmath": True}
    adam_signature = (MATRIX, array_of(np.float32), FLAG, layout, MATRIX, LAYERS_TYPE, LAYERS_TYPE)
    return _Kernels(
        add_gradients=kernel(_add_gradients, (LAYERS_TYPE, layout, MATRIX, MATRIX), **options),
        adam_and_fold=kernel(_adam_and_fold, adam_signature, **options),
    )


def compile_all() -> None:
    """Compile every kernel of the accelerator, which puts its machine code in the cache on disk."""
    compiled_gradients()
    _kernels()


class CompiledOptimizer:
    """Takes the steps that a torch Adam optimizer would take on a `Network`.

    Attributes:
        network: The compiled network, which always has the latest weights.
    """

    def __init__(self, network: Network, optimizer: torch.optim.Optimizer, thread_pool: ThreadPool) -> None:
        self.network = CompiledNetwork(network.inputs, network.export())
        self._optimizer = optimizer
        self._thread_pool = thread_pool
        self._torch_layers = list(network.every_layer().values())
        shapes = [tuple(layer.weight.shape) for layer in self._torch_layers]
        starts = np.cumsum([0] + [(inputs + 1) * outputs for inputs, outputs in shapes])
        first_scales = np.cumsum([0] + [inputs for inputs, _ in shapes])
        # For each layer: where it starts in `state`, its inputs, its outputs, and where it starts in `scales`.
        self._layout = np.column_stack([starts[:-1], shapes, first_scales[:-1]]).astype(np.int64)
        self._state = np.zeros((4, starts[-1]), np.float32)
        self._transposed = Layers(*(padded(outputs, inputs) for inputs, outputs in shapes))
        self._shard_gradients = []
        for _ in range(MOST_SHARDS):
            self._shard_gradients.append(Layers(*(padded(inputs + 1, outputs) for inputs, outputs in shapes)))
        self._step_count = torch.zeros(())
        self._parameter_ids = list(map(id, network.parameters()))
        self.sync_from_torch()

    def stands_for(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> bool:
        """Say whether these are still the plain network and plain Adam, with nothing frozen, replaced or hooked."""
        if optimizer is not self._optimizer or len(optimizer.param_groups) > 1:
            return False
        (group,) = optimizer.param_groups
        if group["weight_decay"] or group["amsgrad"] or group["maximize"]:
            return False
        if not list(map(id, network.parameters())) == list(map(id, group["params"])) == self._parameter_ids:
            return False
        if any(not parameter.requires_grad or parameter._backward_hooks for parameter in group["params"]):
            return False
        return not any(module._forward_hooks or module._forward_pre_hooks for module in network.modules())

    def hand_over_to_torch(self) -> None:
        """Give each parameter its own count of steps again. Torch would add to a shared count once for each of them."""
        for moments in self._optimizer.state.values():
            moments["step"] = moments["step"].clone()

    @torch.no_grad()
    def sync_from_torch(self) -> None:
        """Take up the parameters and the optimizer's state, since a checkpoint or a callback may have changed them."""
        state = torch.from_numpy(self._state)
        start = 0
        for layer in self._torch_layers:
            for parameter in (layer.weight, layer.bias):
                stop = start + parameter.numel()
                self._share_memory(parameter, state[:, start:stop])
                start = stop
        self._scales = torch.cat([torch.stack([layer.centre, layer.gain], 1) for layer in self._torch_layers]).numpy()
        self._adam_and_fold(np.zeros(6, np.float32), takes_step=False)

    def _share_memory(self, parameter: torch.Tensor, rows: torch.Tensor) -> None:
        """Copy a parameter and its moments into these columns of `state`, and make them views of the copies."""
        moments = self._optimizer.state[parameter]
        if parameter.data_ptr() == rows.data_ptr() and moments.get("step") is self._step_count:
            return
        parameter.data = rows[WEIGHTS].view(parameter.shape).copy_(parameter)
        for name, row in (("exp_avg", MOMENTUM), ("exp_avg_sq", VARIANCE)):
            moments[name] = rows[row].view(parameter.shape).copy_(moments.get(name, torch.zeros(())))
        moments["step"] = self._step_count.copy_(moments.get("step", self._step_count))

    def step(
        self,
        observations: Floats,
        masks: Bytes,
        indices: Ints,
        targets: Floats,
        loss_settings: Doubles,
        max_grad_norm: float,
    ) -> Doubles:
        """Learn from one minibatch, which is these `indices` of the observations and masks.

        `gradients.py` describes `targets` and `loss_settings`. The result is the mean of each of its `STATISTICS`.
        """
        network = self.network
        num_shards = 1
        while num_shards < MOST_SHARDS and len(indices) >= 2 * num_shards * LEAST_SHARD_ROWS:
            num_shards *= 2
        statistics = np.zeros((num_shards, _STATISTICS_WIDTH))

        def compute_shards(first: int, stop: int) -> None:
            weights = (network.inputs, network.layers, self._transposed)
            deltas, _, _ = network.workspace("deltas")
            by_action = np.empty((2, network.actions), np.float32)
            legal = np.empty(network.actions + 1, np.int64)
            scratch = (*network.workspace(), deltas, by_action, legal)
            for shard in range(first, stop):
                rows = slice(len(indices) * shard // num_shards, len(indices) * (shard + 1) // num_shards)
                minibatch = (observations, masks, indices[rows], targets[rows], loss_settings)
                compiled_gradients()(*minibatch, *weights, *scratch, self._shard_gradients[shard], statistics[shard])

        self._thread_pool.share(compute_shards, num_shards)
        for gradients in self._shard_gradients[:num_shards]:
            _kernels().add_gradients(gradients, self._layout, self._scales, self._state)
        self._take_adam_step(max_grad_norm)
        return statistics[:, : len(STATISTICS)].sum(axis=0) / len(indices)

    def _take_adam_step(self, max_grad_norm: float) -> None:
        group = self._optimizer.param_groups[0]
        beta1, beta2 = group["betas"]
        step_count = self._step_count.numpy()
        step = float(step_count) + 1
        step_size = group["lr"] / (1 - beta1**step)
        variance_correction = 1 / math.sqrt(1 - beta2**step)
        adam = np.array([max_grad_norm, step_size, beta1, beta2, variance_correction, group["eps"]], np.float32)
        self._adam_and_fold(adam, takes_step=True)
        step_count += 1

    def _adam_and_fold(self, adam: Floats, takes_step: bool) -> None:
        _kernels().adam_and_fold(
            self._state, adam, takes_step, self._layout, self._scales, self.network.layers, self._transposed
        )
