"""The payments that depend on a game's teams and on whether it is zero-sum: forfeits, and rewards for the score."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.cards import has
from parlour_envs.core.game import Game
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, wipe
from parlour_envs.core.table import ENDED, BaseTable, seat_mean
from parlour_envs.core.teams import Teams

ROUNDING = 1e-4  # Rewards are float32, so payments may differ by this share of their size.


@rule
def _with_partners(table: Any, seats: int) -> int:
    partners = 0
    for seat in range(table.players):
        if has(seats, seat):
            partners |= table.team_of_seat[seat]
    return partners


@rule
def _alone(table: BaseTable, seats: int) -> int:
    return seats


@rule
def _team_score(table: Any, seat: int) -> float:
    """Return the mean score of a seat's team, so that partners are paid alike whichever of them scored."""
    total = 0.0
    for member in range(table.players):
        if has(table.team_of_seat[seat], member):
            total += table.scores[member]
    return total / count(table.team_of_seat[seat])


@rule
def _own_score(table: BaseTable, seat: int) -> float:
    return table.scores[seat]


def payments(game: Game, standing: Callable[..., None]) -> tuple[Callable[..., None], Callable[..., float]]:
    """Return the rules `forfeit` and `score_lead` for `game`, whose frozen `standing` is given."""
    zero_sum = game.zero_sum
    sharing_blame = _alone if game.teams is None else _with_partners
    score_of = _own_score if game.teams is None else _team_score

    @rule
    def share_penalty(table: BaseTable, losers: int, rewards: Any) -> None:
        """The other seats share the opposite of what the losers pay. If every seat loses, every seat gets 0."""
        others = table.players - count(losers)
        for seat in range(table.players):
            share = 1.0 if has(losers, seat) else -count(losers) / max(others, 1)
            payoff = table.worst_payoff * share if others else 0.0
            table.payoffs[seat] = payoff
            rewards[seat] = payoff

    @rule
    def charge_penalty(table: BaseTable, losers: int, rewards: Any) -> None:
        """Nobody gains what the losers pay. The other seats are paid as the game stands."""
        standing(table, table.payoffs)
        for seat in range(table.players):
            if has(losers, seat):
                table.payoffs[seat] = table.worst_payoff
            if has(losers, seat) or not table.rewards_score:
                rewards[seat] = table.payoffs[seat]

    penalise = share_penalty if zero_sum else charge_penalty

    @rule
    def forfeit(table: BaseTable, offenders: int, rewards: Any) -> None:
        """End the game, giving the worst payoff to each seat in the set `offenders`, and to its partners."""
        penalise(table, sharing_blame(table, offenders), rewards)
        table.status = ENDED
        table.offenders = offenders
        wipe(table.legal)

    @rule
    def score_lead(table: BaseTable, seat: int) -> float:
        """Return a seat's score, less the table's mean if the game is zero-sum. A higher result is always better."""
        par = seat_mean(table, table.scores) if zero_sum else 0.0
        return (score_of(table, seat) - par) * table.score_sign

    return forfeit, score_lead


class PayoffFault(NamedTuple):
    """A game whose payments break what its `Game` declares: its row in the array, and what is wrong."""

    row: int
    problem: str


def fault_in_payoffs(game: Game, teams: Teams, paid: NDArray[Any], what: str) -> PayoffFault | None:
    """Find a row of `paid`, which is [games, seats], that breaks what the game declares. `what` names the numbers."""
    tolerance = ROUNDING * (1 + np.abs(paid).max(axis=1))
    checks = [(np.isfinite(paid).all(axis=1), "are not all finite", "Look for a division by zero.")]
    if game.zero_sum:
        advice = (
            "What one seat wins, the others must lose. `declare_winners` and `subtract_mean` make payoffs that sum to "
            "zero. If the game is cooperative or general-sum, declare zero_sum=False in its `Game`."
        )
        checks.append((abs(paid.sum(axis=1)) <= tolerance, "do not sum to zero", advice))
    for team in teams:
        advice = "`standing` must give every seat of a team the same payoff."
        checks.append((np.ptp(paid[:, team], axis=1) <= tolerance, f"differ between the partners {team}", advice))
    for holds, problem, advice in checks:
        if not holds.all():
            row = int(holds.argmin())
            return PayoffFault(row, f"The {what} {problem}: they are {paid[row].tolist()}. {advice}")
    return None
