"""Passes over a tree: what a policy is worth, the best response to it, and counterfactual regret minimisation."""

import functools
from typing import Any

import numpy as np

from parlour_agents.solving.sequence_form import Tree
from parlour_envs.compiler.kernels import FLAG, Kernel, array_of, kernel
from parlour_envs.core.records import Doubles

_TIE = 1e-12  # a smaller advantage, as a share of the stakes, is rounding


def _reach(firsts: Any, follows: Any, policy: Doubles, reach: Doubles) -> None:
    for state in range(len(follows)):
        for sequence in range(firsts[state], firsts[state + 1]):
            reach[sequence] = reach[follows[state]] * policy[sequence]


def _pay(endings: Any, stakes: Doubles, reach: Doubles, worth: Doubles) -> None:
    for ending in range(len(endings)):
        for seat in range(endings.shape[1]):
            stake = stakes[ending, seat]
            for other in range(endings.shape[1]):
                stake *= reach[endings[ending, other]] if other != seat else 1.0
            worth[endings[ending, seat]] += stake


def _back_up(firsts: Any, follows: Any, policy: Doubles, responding: bool, worth: Doubles) -> None:
    for state in range(len(follows) - 1, -1, -1):
        first, stop = firsts[state], firsts[state + 1]
        if responding:
            best = first
            for sequence in range(first + 1, stop):
                if worth[sequence] > worth[best] + _TIE * abs(worth[best]):
                    best = sequence
            policy[best] = 1
        for sequence in range(first, stop):
            worth[follows[state]] += policy[sequence] * worth[sequence]


@functools.cache
def _kernels() -> tuple[Kernel, Kernel, Kernel]:
    numbers, doubles = array_of(np.int32), array_of(np.float64)
    return (
        kernel(_reach, (numbers, numbers, doubles, doubles)),
        kernel(_pay, (array_of(np.int32, 2), array_of(np.float64, 2), doubles, doubles)),
        kernel(_back_up, (numbers, numbers, doubles, FLAG, doubles)),
    )


def reach_of(tree: Tree, policy: Doubles) -> Doubles:
    """The chance that each sequence's seat makes all of its moves."""
    reach = np.ones(tree.sequences)
    _kernels()[0](tree.firsts, tree.follows, policy, reach)
    return reach


def paid(tree: Tree, field: Doubles) -> Doubles:
    """What a seat is paid in the games where each sequence is its last, when the other seats play `field`."""
    worth = np.zeros(tree.sequences)
    _kernels()[1](tree.endings, tree.stakes, reach_of(tree, field), worth)
    return worth


def played_on(tree: Tree, payments: Doubles, policy: Doubles) -> Doubles:
    """What each sequence is worth if its seat goes on by `policy`. The first are then the seats' payoffs."""
    _kernels()[2](tree.firsts, tree.follows, policy, False, worth := payments.copy())
    return worth


def payoffs(tree: Tree, payments: Doubles, policy: Doubles) -> Doubles:
    return played_on(tree, payments, policy)[: tree.players].copy()


def best_response(tree: Tree, payments: Doubles) -> tuple[Doubles, Doubles]:
    """A policy for every seat, and what it gets there. Between equal moves it takes the lowest."""
    policy, worth = np.zeros(tree.sequences), payments.copy()
    _kernels()[2](tree.firsts, tree.follows, policy, True, worth)
    return policy, worth[: tree.players].copy()


def state_sums(tree: Tree, values: Doubles) -> Doubles:
    """For each sequence, the sum over those of its state."""
    sums = np.add.reduceat(values, tree.firsts[:-1]) if len(tree.follows) else values[:0]
    return np.r_[values[: tree.players], np.repeat(sums, np.diff(tree.firsts))]


def as_policy(tree: Tree, weights: Doubles) -> Doubles:
    """In proportion to these, or evenly where a state has none."""
    weights = weights + (state_sums(tree, weights) <= 0)
    return weights / state_sums(tree, weights)


def minimise_regret(tree: Tree, iterations: int) -> Doubles:
    """CFR+ (Tammelin, 2014): seats are updated in turn, regrets stay above zero, and later policies count for more."""
    regrets, total = np.zeros((2, tree.sequences))
    seats = np.r_[range(tree.players), np.repeat(tree.seats, np.diff(tree.firsts))]
    for iteration in range(1, iterations + 1):
        for seat in range(tree.players):
            policy, own = as_policy(tree, regrets), seats == seat
            worth = played_on(tree, paid(tree, policy), policy)
            regrets = np.maximum(0, regrets + own * (worth - state_sums(tree, policy * worth)))
            total += own * iteration * reach_of(tree, policy)
    return as_policy(tree, total)
