"""Steps of Adam on our own network, compiled. Torch's parameters and optimiser state are views of the arrays here."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from parlour_agents.policies.compiled_network import LAYER_SET, MATRIX, CompiledNetwork, Layers
from parlour_agents.policies.matrices import padded
from parlour_envs.compiler.kernels import FLAG, array_of, kernel
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.utils.threads import ThreadPool
from parlour_train.accelerator.gradients import STATISTICS, compiled_gradients
from parlour_train.models.network import Network

# A minibatch is cut into shards whose gradients are added in order, so the result does not depend on the threads.
MOST_SHARDS, LEAST_SHARD = 8, 240
WEIGHTS, GRADIENT, MOMENTUM, VARIANCE = range(4)  # the rows of `state`. Each layer is [inputs + 1, outputs] in a row.


@rule
def _unfold(gradient: Floats, out: Floats, inputs: int, outputs: int, scales: Floats) -> None:
    """Add a gradient of the folded weights to that of the weights themselves."""
    bias, last = gradient[len(gradient) - 1], out[inputs * outputs :]
    for row in range(inputs):
        source, target, centre, gain = gradient[row], out[row * outputs :], scales[row, 0], scales[row, 1]
        for column in range(outputs):
            target[column] += gain * (source[column] - centre * bias[column])
    for column in range(outputs):
        last[column] += bias[column]


def _gather(gradients: Layers, plan: Ints, scales: Floats, state: Floats) -> None:
    for index in range(len(plan)):
        start, inputs, outputs, scaled = plan[index]
        _unfold(gradients[index], state[GRADIENT, start:], inputs, outputs, scales[scaled:])


@rule
def _fold(weights: Floats, inputs: int, outputs: int, scales: Floats, layer: Floats, flipped: Floats) -> None:
    bias, source = layer[inputs], weights[inputs * outputs :]
    for column in range(outputs):
        bias[column] = source[column]
    for row in range(inputs):
        source, target, centre, gain = weights[row * outputs :], layer[row], scales[row, 0], scales[row, 1]
        for column in range(outputs):
            target[column] = gain * source[column]
            bias[column] -= centre * gain * source[column]
    for column in range(outputs):
        target = flipped[column]
        for row in range(inputs):
            target[row] = layer[row, column]


def _descend(
    state: Floats, rates: Floats, moves: bool, plan: Ints, scales: Floats, layers: Layers, flipped: Layers
) -> None:
    """Clip the gradient, take a step of Adam and clear the gradient. Then lay the weights out for the next pass."""
    if moves:
        weights, gradient, momentum, variance = state[WEIGHTS], state[GRADIENT], state[MOMENTUM], state[VARIANCE]
        longest, step, first, second, correction, epsilon = rates
        squares, one = np.float32(0), np.float32(1)
        for index in range(len(weights)):
            squares += gradient[index] * gradient[index]
        shrink = min(one, longest / (np.sqrt(squares) + np.float32(1e-6)))
        for index in range(len(weights)):
            slope, gradient[index] = gradient[index] * shrink, 0
            # Numbers that fade below float32's normal range make the processor crawl, so these two stop short of it.
            faded = first * momentum[index] + (one - first) * slope
            momentum[index] = faded if abs(faded) > np.float32(1e-20) else np.float32(0)
            variance[index] = max(second * variance[index] + (one - second) * slope * slope, np.float32(1e-30))
            weights[index] -= step * momentum[index] / (np.sqrt(variance[index]) * correction + epsilon)
    for index in range(len(plan)):
        start, inputs, outputs, scaled = plan[index]
        _fold(state[WEIGHTS, start:], inputs, outputs, scales[scaled:], layers[index], flipped[index])


@functools.cache
def _kernels() -> tuple[Callable[..., None], Callable[..., None]]:
    plan, options = array_of(np.int64, 2), dict[str, Any](subject="its learner", hot=True, fastmath=True)
    descend = kernel(_descend, (MATRIX, array_of(np.float32), FLAG, plan, MATRIX, LAYER_SET, LAYER_SET), **options)
    return kernel(_gather, (LAYER_SET, plan, MATRIX, MATRIX), **options), descend


class CompiledOptimizer:
    def __init__(self, network: Network, optimizer: torch.optim.Optimizer, thread_pool: ThreadPool) -> None:
        self.optimizer, self.thread_pool, self._modules = optimizer, thread_pool, network.every_layer()
        self.network = CompiledNetwork(network.wires, network.export())
        shapes = [tuple(module.weight.shape) for module in self._modules.values()]
        starts = np.cumsum([0] + [(inputs + 1) * outputs for inputs, outputs in shapes])
        scaled = np.cumsum([0] + [inputs for inputs, _ in shapes])
        self._plan = np.column_stack([starts[:-1], shapes, scaled[:-1]]).astype(np.int64)
        self._state = np.zeros((4, starts[-1]), np.float32)
        self._flipped = Layers(*(padded(outputs, inputs) for inputs, outputs in shapes))
        self._shards = [
            Layers(*(padded(inputs + 1, outputs) for inputs, outputs in shapes)) for _ in range(MOST_SHARDS)
        ]
        self._steps = torch.zeros(())
        self.adopt()

    @torch.no_grad()
    def adopt(self) -> None:
        """Take up the parameters and the optimiser's state as they are now, since anyone may have changed them."""
        state, start = torch.from_numpy(self._state), 0
        for parameter in (each for module in self._modules.values() for each in (module.weight, module.bias)):
            rows, kept = state[:, start : (start := start + parameter.numel())], self.optimizer.state[parameter]
            if parameter.data_ptr() == rows.data_ptr() and kept.get("step") is self._steps:
                continue
            parameter.data = rows[WEIGHTS].view(parameter.shape).copy_(parameter)
            for name, row in (("exp_avg", MOMENTUM), ("exp_avg_sq", VARIANCE)):
                kept[name] = rows[row].view(parameter.shape).copy_(kept.get(name, torch.zeros(())))
            kept["step"] = self._steps.copy_(kept.get("step", self._steps))
        self._scales = torch.cat([torch.stack([each.centre, each.gain], 1) for each in self._modules.values()]).numpy()
        self._descend(np.zeros(6, np.float32), False)

    def _descend(self, rates: Floats, moves: bool) -> None:
        _kernels()[1](self._state, rates, moves, self._plan, self._scales, self.network.layers, self._flipped)

    def step(
        self, observations: Floats, masks: Bytes, picks: Ints, targets: Floats, terms: Doubles, longest: float
    ) -> Doubles:
        """Learn from a minibatch of these rows. Returns the mean of each of `STATISTICS`."""
        network, count = self.network, min(MOST_SHARDS, 2 ** max(0, (len(picks) // LEAST_SHARD).bit_length() - 1))
        parts = [slice(*ends) for ends in itertools.pairwise(len(picks) * each // count for each in range(count + 1))]
        totals = np.zeros((count, 16))  # wide enough that no two threads write to one line of the cache

        def work(first: int, stop: int) -> None:
            by_action, legal = np.empty((2, network.actions), np.float32), np.empty(network.actions + 1, np.int64)
            fixed = (terms, network.wires, network.layers, self._flipped, *network.workspace())
            room = (network.workspace("slopes")[0], by_action, legal)
            for shard in range(first, stop):
                given = (observations, masks, picks[parts[shard]], targets[parts[shard]])
                compiled_gradients()(*given, *fixed, *room, self._shards[shard], totals[shard])

        self.thread_pool.share(work, count)
        for gradients in self._shards[:count]:
            _kernels()[0](gradients, self._plan, self._scales, self._state)
        group, steps = self.optimizer.param_groups[0], self._steps.numpy()
        (first, second), made = group["betas"], float(steps) + 1
        corrected = group["lr"] / (1 - first**made), first, second, 1 / math.sqrt(1 - second**made)
        self._descend(np.array([longest, *corrected, group["eps"]], np.float32), True)
        steps += 1
        return totals[:, : len(STATISTICS)].sum(axis=0) / len(picks)
