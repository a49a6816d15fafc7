"""From a tournament's scores to a ranking."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import choix
import numpy as np

from parlour_agents.arena import statistics
from parlour_agents.arena.comparisons import PANEL, judge
from parlour_agents.arena.schedule import Entrant, Fault
from parlour_agents.arena.statistics import Estimate, estimate
from parlour_agents.loading import baseline_name
from parlour_agents.ranking.histories import learning_curve, rules_key
from parlour_agents.ranking.suites import Suite
from parlour_agents.ranking.tournament import Tournament
from parlour_envs.core.records import Doubles

ELO_SCALE = 400 / math.log(10)
_PRIOR = 0.5  # deals won by each side before any is played, which keeps a perfect record finite


@dataclass(frozen=True)
class Standing:
    name: str
    version: str | None
    rank: int
    tied_with: list[str]
    score: Estimate  # the mean payoff against the panel
    deals: int
    rating: float
    against: dict[str, Estimate]  # each panel member
    cross: dict[str, Estimate]  # a table of each other entrant
    by_seat: list[float]
    seconds_a_move: float
    curve: list[dict[str, Any]]
    exploitability: Estimate | None
    illegal: int  # moves against the panel, which only a suite's own `on_illegal` allows

    @property
    def place(self) -> str:
        return f"{self.rank}=" if self.tied_with else str(self.rank)

    def as_json(self) -> dict[str, Any]:
        """All that is the same on every machine, so not the time a move."""
        tables = {
            key: {name: each._asdict() for name, each in getattr(self, key).items()} for key in ("against", "cross")
        }
        plain = {
            key: getattr(self, key) for key in ("name", "version", "rank", "tied_with", "deals", "rating", "by_seat")
        }
        return (
            plain
            | self.score._asdict()
            | tables
            | ({"illegal": self.illegal} if self.illegal else {})
            | {"exploitability": self.exploitability and self.exploitability._asdict()}
        )


@dataclass(frozen=True)
class Board:
    suite: Suite
    standings: list[Standing]
    faults: list[Fault]
    saving: float | None  # games on fresh deals that one game in duplicate is worth
    command: str

    def as_json(self) -> dict[str, Any]:
        suite = self.suite
        return {
            "game": suite.game.id,
            "suite": suite.name,
            "options": suite.options.as_json(),
            "panel": [member.name for member in suite.panel],
            "agents": [standing.as_json() for standing in self.standings],
            "faults": list(map(vars, self.faults)),
            "duplication_saving": self.saving,
        }


def _paired(one: Doubles, other: Doubles) -> Doubles:
    """The difference on each deal that both have played."""
    deals = min(len(one), len(other))
    return one[:deals] - other[:deals]


def _ratings(tournament: Tournament, entrants: Sequence[Entrant]) -> Doubles:
    """Bradley-Terry on the Elo scale. An agent wins a deal if it does better against the other than the reverse."""
    wins = np.zeros((len(entrants), len(entrants)))
    for (row, one), (column, other) in itertools.permutations(enumerate(entrants), 2):
        gaps = _paired(*(tournament.scores(*pair).payoffs.mean(axis=1) for pair in ((one, other), (other, one))))
        wins[row, column] = _PRIOR + (np.sign(gaps.round(9)) + 1).sum() / 2
    return ELO_SCALE * choix.ilsr_pairwise_dense(wins, max_iter=10_000) if len(entrants) > 1 else wins[0]


def _saving(tournament: Tournament, entrants: Sequence[Entrant]) -> float | None:
    """The median over the closest matches: each learned or searching entrant against the panel's last member."""
    table = tournament.suite.panel[-1]
    others = [each for each in entrants if each.version not in [member.version for member in tournament.suite.panel]]
    savings = [statistics.duplication_saving(tournament.scores(each, table).payoffs) for each in others]
    finite = [saving for saving in savings if math.isfinite(saving)]
    return round(float(np.median(finite)), 2) if finite else None


def rank(tournament: Tournament, command: str, exploits: Mapping[tuple[str | None, str], Estimate]) -> Board:
    suite, entrants = tournament.suite, tournament.sound()
    panel = {each.name: [tournament.scores(each, member) for member in suite.panel] for each in entrants}
    payoffs = {}
    for name, parts in panel.items():
        deals = min(len(part.payoffs) for part in parts)
        payoffs[name] = np.mean([part.payoffs[:deals] for part in parts], axis=0)
    by_deal = {(name, PANEL): each.mean(axis=1)[None, None] for name, each in payoffs.items()}
    comparisons = judge(by_deal, dict.fromkeys(payoffs, 1))[1]
    apart = {frozenset((each.ahead, each.behind)) for each in comparisons if each.significant}
    ranks = statistics.ranks({name: float(each.mean()) for name, each in payoffs.items()}, apart)
    standings = []
    for entrant, rating in zip(entrants, _ratings(tournament, entrants), strict=True):
        name, parts = entrant.name, panel[entrant.name]
        others = [each for each in entrants if each is not entrant]
        standings.append(
            Standing(
                name=name,
                version=entrant.version,
                rank=ranks[name],
                tied_with=[each.name for each in others if frozenset((name, each.name)) not in apart],
                score=estimate(payoffs[name]),
                deals=len(payoffs[name]),
                rating=round(float(rating), 1),
                against={member.name: estimate(part.payoffs) for member, part in zip(suite.panel, parts, strict=True)},
                cross={each.name: estimate(tournament.scores(entrant, each).payoffs) for each in others},
                by_seat=payoffs[name].mean(axis=0).tolist(),
                seconds_a_move=sum(part.seconds for part in parts) / max(1, sum(part.decisions for part in parts)),
                illegal=sum(part.illegal for part in parts),
                curve=learning_curve(entrant.source, baseline_name(suite.game)),
                exploitability=exploits.get((entrant.version, suite.game.id + rules_key(suite.options.as_json()))),
            )
        )
    standings.sort(key=lambda standing: (standing.rank, -standing.score.mean))
    return Board(suite, standings, list(tournament.faults.values()), _saving(tournament, entrants), command)
