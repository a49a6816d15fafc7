"""Helpers for a game's `heuristic`: reading counts and sets back from an observation, and choosing at random.

A heuristic is called as `heuristic(view, mask, luck)`. It has no table, so its only source of chance is `luck`, which
is a random integer that serves as the seed for this one decision.
"""

from parlour_envs.core.jit import rule
from parlour_envs.core.machine import scramble
from parlour_envs.core.records import Bytes, Floats

WORST = -1e9  # This is lower than the merit that any heuristic gives to an action.


@rule
def whole(fraction: float, denominator: int) -> int:
    """Return the whole number that `observe` divided by `denominator` to make the value `fraction`."""
    return int(float(fraction) * denominator + 0.5)


@rule
def set_of(flags: Floats) -> int:
    """Return the set of the positions at which `flags` is above zero. This function is the inverse of `spread`."""
    members = 0
    for member in range(len(flags)):
        members |= int(flags[member] > 0) << member
    return members


@rule
def fraction(luck: int, draw: int) -> float:
    """Return a random number from 0 up to 1, made from the seed `luck`. Each `draw` gives a different number."""
    return (scramble(luck + draw) >> 9) * 2.0**-53


@rule
def tie_break(luck: int, action: int) -> float:
    """Return a random amount below 0.0001, made from the seed `luck`. Add it to the merit of `action` to break ties."""
    return fraction(luck, action) * 1e-4


@rule
def any_legal(mask: Bytes, luck: int) -> int:
    """Return a random action among those that `mask` allows, chosen with the seed `luck`."""
    chosen = 0
    best = WORST
    for action in range(len(mask)):
        if mask[action] and fraction(luck, action) > best:
            chosen = action
            best = fraction(luck, action)
    return chosen
