"""Draw a search's worlds by a user's belief about the hidden cards, which the searches take as `weigh`.

The method is sampling-importance-resampling. Many candidate worlds are drawn as usual, the belief gives each a weight,
and the search's worlds are drawn from the candidates in proportion to those weights.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parlour_envs.core.game import Tables
from parlour_envs.core.options import brief
from parlour_envs.core.records import Doubles, Floats, Ints, copy_tables
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.utils.checks import as_array

Belief = Callable[[Floats, Tables], ArrayLike]

CANDIDATES_PER_WORLD = 16
FEWEST_CANDIDATES = 1024
MOST_CANDIDATES = 16_384


def check_belief(weigh: Any) -> None:
    """Refuse a `weigh` that cannot be called with two arguments."""
    try:
        inspect.signature(weigh).bind("observations", "tables")
    except TypeError:
        raise InputError(f"weigh must be a function log_weights(observations, tables), not {brief(weigh)}.") from None
    except ValueError:  # A function that is written in C may not tell its arguments.
        return


def belief_name(weigh: Belief) -> str:
    """Return the words that stand for a belief in an agent's name."""
    return f"weigh={getattr(weigh, '__name__', type(weigh).__name__)}"


def believed_worlds(
    weigh: Belief, worlds: Worlds, row: int, observation: Floats, count: int, rng: np.random.Generator
) -> Tables:
    """Return `count` worlds for the decision `row`, in random order. A world that is likely may come up many times.

    The belief is shown one decision at a time, so it cannot read one seat's cards while it weighs for another seat.
    """
    num_candidates = min(max(FEWEST_CANDIDATES, CANDIDATES_PER_WORLD * count), MOST_CANDIDATES)
    seeds = rng.integers(1 << 61, size=num_candidates)
    candidates = worlds.select(np.full(num_candidates, row)).draw(seeds)
    answer = weigh(np.tile(observation, (num_candidates, 1)), candidates)
    chosen = _systematic_sample(_as_weights(answer, num_candidates), count, rng)
    # The belief may have edited its tables, so the chosen worlds are made again from their seeds.
    distinct, places = np.unique(chosen, return_inverse=True)
    tables = worlds.select(np.full(len(distinct), row))._resampled(seeds[distinct])
    return copy_tables(tables, places)


def _as_weights(answer: ArrayLike, count: int) -> Doubles:
    """Check a belief's log weights, and return the weights, of which the largest is 1."""
    given = as_array(answer, "The answer of weigh")
    if given.dtype.kind not in "iuf" or given.shape != (count,):
        raise InputError(
            f"weigh must return one log weight for each of its {count} tables, as numbers of shape ({count},), "
            f"but returned {given.dtype} of shape {given.shape}."
        )
    log_weights = given.astype(np.float64)
    if np.isnan(log_weights).any() or np.isposinf(log_weights).any():
        raise InputError("weigh returned NaN or +inf. Each log weight must be finite, or -inf to rule a world out.")
    if np.isneginf(log_weights).all():
        raise InputError(
            f"weigh returned -inf for all of its {count} tables, which leaves no world to search. Give an unlikely "
            "world a low but finite log weight, so that the nearest worlds can be used."
        )
    return np.exp(log_weights - log_weights.max())


def _systematic_sample(weights: Doubles, count: int, rng: np.random.Generator) -> Ints:
    """Draw indices at evenly spaced points, which repeats fewer worlds than independent draws would."""
    possible = np.flatnonzero(weights)
    bounds = weights[possible].cumsum()
    points = (rng.random() + np.arange(count)) / count * bounds[-1]
    return rng.permutation(possible[np.searchsorted(bounds[:-1], points, side="right")])
