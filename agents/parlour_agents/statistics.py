"""Intervals and tests. The unit is always the deal, since the games of one deal share their luck."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_envs.core.records import Doubles
from parlour_envs.extras import require

LEVEL = 0.05
RESAMPLES = 2000
_NOISE = 1e-12  # smaller differences are rounding
_CELLS = 1 << 20  # the most resampled numbers held at once


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ({self.low:+.3f} to {self.high:+.3f})"

    def as_percent(self) -> str:
        return f"{self.mean:.1%} ({self.low:.1%} to {self.high:.1%})"


def _scipy() -> Any:
    require("agents", "Comparing agents", "scipy")
    import scipy.stats

    return scipy.stats


def resampled_means(groups: Sequence[Doubles]) -> Doubles:
    """Bootstrap means, [groups, resamples], of groups of [runs, deals] scores.

    Each resample draws deals, the same for every group, and runs, separately for each.
    """
    rng, deals = np.random.default_rng(0), groups[0].shape[1]

    def run_means(chosen: Any, axis: int) -> Doubles:
        return np.stack([run[chosen].mean(axis=-1) for group in groups for run in group])

    by_run = (
        _scipy()
        .bootstrap(
            (np.arange(deals),),
            run_means,
            n_resamples=RESAMPLES,
            batch=max(1, _CELLS // deals),
            method="percentile",
            random_state=rng,
        )
        .bootstrap_distribution
    )
    means = []
    for group, runs in zip(groups, np.split(by_run, np.cumsum([len(group) for group in groups])[:-1]), strict=True):
        centre = runs.mean(axis=0)
        drawn = np.take_along_axis(runs, rng.integers(len(runs), size=runs.shape), axis=0).mean(axis=0)
        means.append(centre + (drawn - centre) * _few_runs(len(group)))
    return np.array(means)


def _few_runs(runs: int) -> float:
    """A plain bootstrap over a handful of runs is too narrow. This widens it to Student's interval."""
    if runs < 2:
        return 1.0
    widening = _scipy().t.ppf(1 - LEVEL / 2, runs - 1) / _scipy().norm.ppf(1 - LEVEL / 2)
    return math.sqrt(runs / (runs - 1)) * widening


def interval(mean: float, resampled: Doubles) -> Estimate:
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2])
    return Estimate(float(mean), float(low), float(high))


def estimate(scores: Doubles) -> Estimate:
    """The mean of [deals, seats] scores, with its interval from a bootstrap over deals."""
    return interval(scores.mean(), resampled_means([scores.mean(axis=1)[None]])[0])


def p_value(difference: float, resampled: Doubles, deals: int) -> float:
    """Two-sided, from the bootstrap's standard error. Student's t keeps it honest with few deals."""
    error = max(resampled.std() * math.sqrt(deals / (deals - 1)), _NOISE)
    if resampled.std() < _NOISE:  # every deal agrees, which is weak evidence if there are few
        return 1.0 if abs(difference) < _NOISE else 0.5 ** (deals - 1)
    return float(2 * _scipy().t.sf(abs(difference) / error, deals - 1))


def significant(p_values: Mapping[Any, float]) -> set[Any]:
    """The comparisons that stand at the 5% level all together, by Holm's method."""
    standing = set()
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[key] > LEVEL / (len(p_values) - rank):
            break
        standing.add(key)
    return standing


def deals_to_settle(difference: float, resampled: Doubles, deals: int) -> int | None:
    """About how many deals would show a true difference of this size four times in five."""
    if abs(difference) < _NOISE:
        return None
    reach = _scipy().norm.ppf(1 - LEVEL / 2) + _scipy().norm.ppf(0.8)
    return int(float(f"{max(2, (reach * resampled.std() / difference) ** 2) * deals:.2g}"))


def duplication_saving(payoffs: Doubles) -> float:
    """How many games on fresh deals give the precision of one game in duplicate, from [deals, seats] payoffs."""
    duplicate = payoffs.shape[1] * payoffs.mean(axis=1).var()
    return float(payoffs.var(axis=0).mean() / duplicate) if duplicate > _NOISE else math.inf
