"""Intervals and tests. The unit is always the deal, since the games of one deal share their luck."""

import math
from collections.abc import Mapping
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


def resampled_means(rows: Doubles) -> Doubles:
    """Bootstrap means, [rows, resamples], of [rows, deals] scores. Every row gets the same resampled deals."""
    deals = rows.shape[1]
    return (
        _scipy()
        .bootstrap(
            (np.arange(deals),),
            lambda chosen, axis: np.stack([row[chosen].mean(axis=-1) for row in rows]),
            n_resamples=RESAMPLES,
            batch=max(1, _CELLS // deals),
            vectorized=True,
            method="percentile",
            random_state=np.random.default_rng(0),
        )
        .bootstrap_distribution
    )


def run_weights(runs: int, rng: np.random.Generator) -> Doubles:
    """How much each of a method's runs counts in each resample: [runs, resamples]."""
    drawn = rng.multinomial(runs, np.full(runs, 1 / runs), RESAMPLES).T / runs
    return 1 / runs + (drawn - 1 / runs) * _few_runs(runs)


def _few_runs(runs: int) -> float:
    """A plain bootstrap over a handful of runs is too narrow. This widens it to Student's interval."""
    if runs < 2:
        return 1.0
    widening = _scipy().t.ppf(1 - LEVEL / 2, runs - 1) / _scipy().norm.ppf(1 - LEVEL / 2)
    return math.sqrt(runs / (runs - 1)) * widening


def student_margin(values: Doubles) -> Doubles:
    """Half the 95% interval of the mean over the first axis."""
    return _scipy().t.ppf(1 - LEVEL / 2, len(values) - 1) * values.std(axis=0, ddof=1) / math.sqrt(len(values))


def interval(mean: float, resampled: Doubles) -> Estimate:
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2])
    return Estimate(float(mean), float(low), float(high))


def estimate(scores: Doubles) -> Estimate:
    """The mean of [deals, seats] scores, with its interval from a bootstrap over deals."""
    return interval(scores.mean(), resampled_means(scores.mean(axis=1)[None])[0])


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


def ranks(means: Mapping[str, float], apart: set[frozenset[str]]) -> dict[str, int]:
    """One more than the number of agents that are significantly better."""
    return {a: 1 + sum(means[b] > means[a] and frozenset((a, b)) in apart for b in means) for a in means}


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
