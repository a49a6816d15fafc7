"""Passes over a `Tree`: the payoffs of a policy, the best response to it, and counterfactual regret minimisation.

`sequence_form.py` defines the terms. Nearly every array here has one entry for each sequence, of all seats together.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.solving.sequence_form import Tree
from parlour_envs.compiler.kernels import FLAG, Kernel, array_of, kernel
from parlour_envs.core.records import Doubles

_TIE = 1e-12  # Two values that differ by less than this fraction are equal but for rounding.


def _spread_reach(sequence_starts: Any, parents: Any, policy: Doubles, reach: Doubles) -> None:
    for state in range(len(parents)):
        for sequence in range(sequence_starts[state], sequence_starts[state + 1]):
            reach[sequence] = reach[parents[state]] * policy[sequence]


def _add_terminal_values(terminal_sequences: Any, terminal_payoffs: Doubles, reach: Doubles, values: Doubles) -> None:
    players = terminal_sequences.shape[1]
    for terminal in range(len(terminal_sequences)):
        for seat in range(players):
            value = terminal_payoffs[terminal, seat]
            for other in range(players):
                value *= reach[terminal_sequences[terminal, other]] if other != seat else 1.0
            values[terminal_sequences[terminal, seat]] += value


def _back_up(sequence_starts: Any, parents: Any, policy: Doubles, maximize: bool, values: Doubles) -> None:
    """Add the value of each state to its parent, from the last state to the first.

    With `maximize`, `policy` must start as zeros, and is filled in with the best action of each state.
    """
    for state in range(len(parents) - 1, -1, -1):
        first, stop = sequence_starts[state], sequence_starts[state + 1]
        if maximize:
            best = first
            for sequence in range(first + 1, stop):
                if values[sequence] > values[best] + _TIE * abs(values[best]):
                    best = sequence
            policy[best] = 1
        for sequence in range(first, stop):
            values[parents[state]] += policy[sequence] * values[sequence]


class _Kernels(NamedTuple):
    spread_reach: Kernel
    add_terminal_values: Kernel
    back_up: Kernel


@functools.cache
def _kernels() -> _Kernels:
    numbers = array_of(np.int32)
    doubles = array_of(np.float64)
    return _Kernels(
        kernel(_spread_reach, (numbers, numbers, doubles, doubles)),
        kernel(_add_terminal_values, (array_of(np.int32, 2), array_of(np.float64, 2), doubles, doubles)),
        kernel(_back_up, (numbers, numbers, doubles, FLAG, doubles)),
    )


def reach_probabilities(tree: Tree, policy: Doubles) -> Doubles:
    """Return, for each sequence, the product of the probabilities of its own seat's actions up to and including it."""
    reach = np.ones(tree.num_sequences)
    _kernels().spread_reach(tree.sequence_starts, tree.parents, policy, reach)
    return reach


def terminal_values_against(tree: Tree, opponents: Doubles) -> Doubles:
    """Return the *terminal values* against other seats that play the policy `opponents`.

    A sequence's terminal value is the sum of its seat's payoffs over the terminals at which it is that seat's last
    sequence. Each payoff is weighted by the probability that chance and the other seats lead there.
    """
    values = np.zeros(tree.num_sequences)
    reach = reach_probabilities(tree, opponents)
    _kernels().add_terminal_values(tree.terminal_sequences, tree.terminal_payoffs, reach, values)
    return values


def counterfactual_values(tree: Tree, terminal_values: Doubles, policy: Doubles) -> Doubles:
    """Return the value of each sequence, if its seat plays on by `policy`."""
    values = terminal_values.copy()
    _kernels().back_up(tree.sequence_starts, tree.parents, policy, False, values)
    return values


def payoffs(tree: Tree, terminal_values: Doubles, policy: Doubles) -> Doubles:
    """Return each seat's expected payoff if it plays `policy`. That is the value of the seat's empty sequence."""
    return counterfactual_values(tree, terminal_values, policy)[: tree.players].copy()


def best_response(tree: Tree, terminal_values: Doubles) -> tuple[Doubles, Doubles]:
    """Return the best policy for every seat, and its payoff in each seat. A tie goes to the lowest action."""
    policy = np.zeros(tree.num_sequences)
    values = terminal_values.copy()
    _kernels().back_up(tree.sequence_starts, tree.parents, policy, True, values)
    return policy, values[: tree.players].copy()


def _state_sums(tree: Tree, values: Doubles) -> Doubles:
    """Return, for each sequence, the sum over all the sequences of its state. An empty sequence keeps its own value."""
    if len(tree.parents) == 0:
        return values.copy()
    sums = np.add.reduceat(values, tree.sequence_starts[:-1])
    return np.concatenate([values[: tree.players], np.repeat(sums, np.diff(tree.sequence_starts))])


def as_policy(tree: Tree, weights: Doubles) -> Doubles:
    """Normalise weights within each state. A state whose weights are all zero gets a uniform policy."""
    weights = np.where(_state_sums(tree, weights) <= 0, 1.0, weights)
    return weights / _state_sums(tree, weights)


def minimise_regret(tree: Tree, iterations: int) -> Doubles:
    """Run CFR+ (Tammelin, 2014), and return its average policy.

    CFR+ updates the seats in turn, never lets a regret fall below zero, and weights each iteration by its number.
    """
    regrets = np.zeros(tree.num_sequences)
    policy_sum = np.zeros(tree.num_sequences)
    seat_of_sequence = np.concatenate([np.arange(tree.players), np.repeat(tree.seats, np.diff(tree.sequence_starts))])
    for iteration in range(1, iterations + 1):
        for seat in range(tree.players):
            is_own = seat_of_sequence == seat
            policy = as_policy(tree, regrets)
            values = counterfactual_values(tree, terminal_values_against(tree, policy), policy)
            advantages = values - _state_sums(tree, policy * values)
            regrets = np.where(is_own, np.maximum(0, regrets + advantages), regrets)
            policy_sum += np.where(is_own, iteration * reach_probabilities(tree, policy), 0)
    return as_policy(tree, policy_sum)
