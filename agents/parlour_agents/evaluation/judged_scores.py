"""The result of a judged match, which blends the payoffs of its games with the advantages of the agent's moves."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from parlour_agents.evaluation.statistics import Estimate, estimate
from parlour_envs.core.records import Doubles

FEWEST_JUDGED_DEALS = 3  # A deal's weight is fitted on the variance of the other deals, so it needs two of them.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Judging:
    """How much was gained by judging an agent's moves. It is the attribute `judged` of a `Match`.

    Attributes:
        agent: The name of the agent whose moves were judged.
        reference: The name of the agent in the other seats.
        games: The number of games that were played.
        payoffs: The agent's real payoff in each of them, as [deals, seats].
        scores: The estimate of the agent's mean payoff from each deal. The match's result is their mean.
        bounds: The lowest and highest payoffs that a seat can get.
    """

    agent: str
    reference: str
    games: int
    payoffs: Doubles
    scores: Doubles
    bounds: tuple[float, float]

    @property
    def plain(self) -> Estimate:
        """The agent's mean payoff from the results of the games alone."""
        return estimate(self.payoffs).within(*self.bounds)

    @property
    def worth(self) -> float | None:
        """How many plain games, each on a fresh deal, would be as precise. It is None if nothing varied."""
        variance_of_a_game = self.payoffs.var(axis=0, ddof=1).mean()
        variance_of_the_mean = self.scores.var(ddof=1) / len(self.scores)
        if min(variance_of_a_game, variance_of_the_mean) < _ROUNDING:
            return None
        return float(variance_of_a_game / variance_of_the_mean)

    def __str__(self) -> str:
        if len(self.scores) < FEWEST_JUDGED_DEALS:
            return (
                f"Judging needs at least {FEWEST_JUDGED_DEALS} deals, so these figures come from the results of the "
                "games alone."
            )
        plain = f"From the results of the games alone, {self.agent} would have scored {self.plain}."
        if self.worth is None:
            return plain
        rounded = math.ceil(float(f"{self.worth:.2g}"))
        return f"These {self.games:,} judged games are worth about {rounded:,} plain games on fresh deals. {plain}"

    def as_json(self) -> dict[str, Any]:
        """Return the figures as data that `json.dumps` takes."""
        names = {"agent": self.agent, "reference": self.reference}
        return names | {"games": self.games, "worth": self.worth, "plain": self.plain._asdict()}


def blended(plain: Doubles, judged: Doubles) -> Doubles:
    """Combine two unbiased estimates for each deal, with the weight that gives the least variance.

    Each deal's weight is fitted on the other deals alone, because a weight that knew its own deal would add a bias.
    """
    gaps = plain - judged

    def scatter(first: Doubles, second: Doubles) -> Doubles:
        """For each deal, the sum of the products of the deviations from the means, over all the other deals."""
        sums = (first.sum() - first) * (second.sum() - second)
        return first @ second - first * second - sums / (len(first) - 1)

    variance = scatter(gaps, gaps)
    weights = np.where(variance > 1e-9, scatter(plain, gaps) / np.maximum(variance, 1e-9), 0)
    return plain - weights.clip(0, 1) * gaps
