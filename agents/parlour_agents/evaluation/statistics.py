"""Intervals and tests. The unit is always the deal, since the games of one deal share their luck."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_envs.core.records import Doubles
from parlour_envs.utils.extras import require

LEVEL, POWER = 0.05, 0.8
MOST_RUNS = 1000
_NOISE = 1e-12  # smaller differences are rounding
# A few runs may differ by as much as their luck hides. This share of that luck is allowed for, as if they did.
_HIDDEN = 0.75


class Estimate(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ({self.span()})"

    def span(self) -> str:
        """Rounded outwards, so that it always has a width."""
        low, high = np.floor(round(1000 * self.low, 6)), np.ceil(round(1000 * self.high, 6))
        return f"{low / 1000:+.3f} to {high / 1000 + 0:+.3f}"

    def as_percent(self) -> str:
        return f"{self.mean:.1%} ({self.low:.1%} to {self.high:.1%})"

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(self.mean, max(self.low, least), min(self.high, most))


def _student() -> Any:
    require("agents", "Comparing agents", "scipy")
    from scipy.stats import t

    return t


class Term(NamedTuple):
    """A share of a score or of a difference: the mean of one side's payoffs against a table of another."""

    weight: float
    scores: Doubles  # [its runs, their runs, deals]. A shorter term has the first deals of a longer.
    sides: tuple[Hashable, Hashable]


class Measured(NamedTuple):
    """A mean, and its variance from the luck of the deals and from each method's choice of runs."""

    mean: float
    from_deals: float
    deals: int
    from_runs: list[tuple[float, int]]  # with the number of runs

    @property
    def error(self) -> float:
        return math.sqrt(self.from_deals + sum(variance for variance, _ in self.from_runs))

    @property
    def freedom(self) -> float:
        """Satterthwaite's."""
        parts = [(self.from_deals, self.deals), *self.from_runs]
        return self.error**4 / sum(variance**2 / (count - 1) for variance, count in parts)

    def interval(self, level: float = LEVEL) -> Estimate:
        """It leaves out zero exactly when `p_value` is below the level."""
        if self.error < _NOISE:  # every deal agrees, but a share too small to have come up may be the opposite
            reach = 2 * abs(self.mean) if abs(self.mean) > _NOISE else 1
            margin = reach * (1 - (level / 2) ** (1 / self.deals))
        else:
            margin = float(_student().isf(level / 2, self.freedom)) * self.error
        return Estimate(self.mean, self.mean - margin, self.mean + margin)

    def p_value(self) -> float:
        if self.error < _NOISE:
            return 1.0 if abs(self.mean) < _NOISE else 0.5 ** (self.deals - 1)
        return float(2 * _student().sf(abs(self.mean) / self.error, self.freedom))

    def to_settle(self) -> tuple[int | None, int | None]:
        """About how many deals, and runs a side, would show a true difference of this size four times in five.

        The runs are None if there are enough, and both are if there is no difference.
        """
        if abs(self.mean) < _NOISE:
            return None, None
        runs, freedom = np.arange(2, MOST_RUNS + 1), np.r_[1:MOST_RUNS, np.inf]
        *by_runs, room = (self.mean / (_student().isf(LEVEL / 2, freedom) + _student().ppf(POWER, freedom))) ** 2
        of_one, most = sum(each * count for each, count in self.from_runs), max([1, *(n for _, n in self.from_runs)])
        enough = int(min(runs[of_one / runs <= np.array(by_runs) / 2], default=MOST_RUNS))
        needed = enough if of_one and enough > most else None
        growth = self.from_deals / (room / 2 if of_one else room)
        return int(float(f"{max(1 if needed else 2, growth) * self.deals:.2g}")), needed


def measure(terms: Sequence[Term]) -> Measured:
    """The weighted sum of the terms. A method's runs count only for how much more they differ than their luck would."""
    lengths = [term.scores.shape[-1] for term in terms]
    deals, longest = min(lengths), max(lengths)

    def luck(term: Term, means: Doubles) -> Doubles:
        """What each deal adds to the sum."""
        added = term.weight * (means - means.mean(axis=-1, keepdims=True)) / means.shape[-1]
        return np.pad(added, [(0, 0)] * (added.ndim - 1) + [(0, longest - added.shape[-1])])

    unbiased, from_runs = deals / (deals - 1), []
    from_deals = float(np.square(sum(luck(term, term.scores.mean(axis=(0, 1))) for term in terms)).sum()) * unbiased
    for side in dict.fromkeys(side for term in terms for side in term.sides):
        parts = [(term, term.scores.mean(axis=1 - at)) for term in terms for at in (0, 1) if term.sides[at] == side]
        if (runs := len(parts[0][1])) > 1:
            totals = np.sum([term.weight * means.mean(axis=1) for term, means in parts], axis=0)
            by_luck = float(np.sum([luck(*part) for part in parts], axis=0).var(axis=0, ddof=1).sum()) * unbiased
            from_deals += _HIDDEN * by_luck / runs / (runs - 1)
            from_runs.append((max(0.0, float(totals.var(ddof=1)) - by_luck) / runs, runs))
    return Measured(sum(term.weight * float(term.scores.mean()) for term in terms), from_deals, deals, from_runs)


def measured(scores: Doubles) -> Measured:
    """Of [deals, seats] scores."""
    return measure([Term(1, scores.mean(axis=1)[None, None], (0, 1))])


def estimate(scores: Doubles) -> Estimate:
    """The mean of [deals, seats] scores, with Student's interval over the deals."""
    return measured(scores).interval()


def student_margin(values: Doubles) -> Doubles:
    """Half the 95% interval of the mean over the first axis."""
    return _student().isf(LEVEL / 2, len(values) - 1) * values.std(axis=0, ddof=1) / math.sqrt(len(values))


def holm_levels(p_values: Mapping[Any, float]) -> dict[Any, float]:
    """The level at which Holm's method holds each comparison, so that all together stand at 5%."""
    levels, left = {}, len(p_values)
    for key in sorted(p_values, key=p_values.__getitem__):
        levels[key] = LEVEL / left
        left -= p_values[key] < levels[key]
    return levels


def significant(p_values: Mapping[Any, float]) -> set[Any]:
    return {key for key, level in holm_levels(p_values).items() if p_values[key] < level}


def duplication_saving(payoffs: Doubles) -> float:
    """How many games on fresh deals give the precision of one game in duplicate, from [deals, seats] payoffs."""
    duplicate = payoffs.shape[1] * payoffs.mean(axis=1).var()
    return float(payoffs.var(axis=0).mean() / duplicate) if duplicate > _NOISE else math.inf
