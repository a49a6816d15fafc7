"""For heuristics: reading an observation back into counts and sets, and breaking ties."""

from parlour_envs.core.jit import rule
from parlour_envs.core.machine import scramble
from parlour_envs.core.records import Bytes, Floats

WORST = -1e9


@rule
def whole(fraction: float, denominator: int) -> int:
    """The count behind a field that is "over" this denominator."""
    return int(float(fraction) * denominator + 0.5)


@rule
def set_of(flags: Floats) -> int:
    """The set behind a field of flags."""
    members = 0
    for member in range(len(flags)):
        members |= int(flags[member] > 0) << member
    return members


@rule
def fraction(luck: int, draw: int) -> float:
    """A random number from 0 to 1, a different one for each `draw`."""
    return (scramble(luck + draw) >> 9) * 2.0**-53


@rule
def tie_break(luck: int, action: int) -> float:
    """A tiny random amount to add to an action's merit."""
    return fraction(luck, action) * 1e-4


@rule
def any_legal(mask: Bytes, luck: int) -> int:
    """A random legal action."""
    chosen, best = 0, WORST
    for action in range(len(mask)):
        if mask[action] and fraction(luck, action) > best:
            chosen, best = action, fraction(luck, action)
    return chosen
