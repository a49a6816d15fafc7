"""Play whatever a leaderboard needs that is not stored already."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parlour_agents.arena.duplicate import Scores
from parlour_agents.arena.schedule import Entrant, Fault, Pairing, Schedule
from parlour_agents.ranking.store import ResultStore
from parlour_agents.ranking.suites import Suite


def identity(entrant: Entrant) -> str:
    return entrant.version or f"unversioned {entrant.name}"


@dataclass
class Tournament:
    """Each entrant alone against each panel member, and against each other entrant."""

    suite: Suite
    entrants: list[Entrant]
    faults: dict[str, Fault] = field(default_factory=dict)
    blocks: dict[tuple[str, str], dict[int, Scores]] = field(default_factory=dict)

    def pairings(self) -> list[tuple[Entrant, Entrant]]:
        """Agents with the same content share their games, whatever they are called."""
        wanted = [*itertools.product(self.entrants, self.suite.panel), *itertools.permutations(self.entrants, 2)]
        return list({(identity(one), identity(other)): (one, other) for one, other in reversed(wanted)}.values())

    def sound(self) -> list[Entrant]:
        failed = {identity(each) for each in self.entrants if each.name in self.faults}
        return [each for each in self.entrants if identity(each) not in failed]

    def scores(self, agent: Entrant, table: Entrant) -> Scores:
        blocks = self.blocks[identity(agent), identity(table)]
        return Scores.joined([blocks[first] for first in sorted(blocks)])


def play(tournaments: Sequence[Tournament], store: Path, workers: int, ray: str | None) -> tuple[int, int]:
    """Fill in the tournaments' blocks. Returns how many were played, and how many were found in the store."""
    owners, pairings = [], []
    for tournament in tournaments:
        suite = tournament.suite
        for agent, table in tournament.pairings():
            pair = (identity(agent), identity(table))
            owners.append((tournament, tournament.blocks.setdefault(pair, {})))
            pairings.append(Pairing(suite.game, suite.options, agent, table, suite.seeds_for(agent, table), pair))
    schedule = Schedule(pairings, ResultStore(store))
    for (number, first), scores in schedule.scores(workers, ray, progress=True):
        owners[number][1][first] = scores
    for (number, _), fault in schedule.faults:
        owners[number][0].faults.setdefault(fault.name, fault)
    return schedule.played, schedule.stored
