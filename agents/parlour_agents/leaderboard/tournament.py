"""Play whatever a leaderboard needs that is not stored already."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parlour_agents.evaluation.comparisons import payoff_range
from parlour_agents.evaluation.duplicate import Scores, deal_seeds
from parlour_agents.evaluation.schedule import Entrant, Fault, Pairing, Schedule
from parlour_agents.evaluation.statistics import Estimate, Term, measure
from parlour_agents.leaderboard.store import ResultStore
from parlour_agents.leaderboard.suites import Suite
from parlour_envs.core.records import Doubles, Ints

FEWEST_DEALS = 10  # on fewer, a payoff that is not clear of zero says nothing
Key = tuple[str, str, bool]  # two agents' identities, and whether their deals are fresh ones


class Entry(NamedTuple):
    """One agent, or a method with several runs."""

    name: str
    runs: list[Entrant]


def identity(entrant: Entrant) -> str:
    """Agents with the same content share their games, whatever they are called."""
    return entrant.version or f"unversioned {entrant.name}"


@dataclass
class Tournament:
    """Each entry alone against each panel member, and against each other entry."""

    suite: Suite
    entries: list[Entry]
    faults: dict[str, Fault] = field(default_factory=dict)
    blocks: dict[Key, dict[int, Scores]] = field(default_factory=dict)

    @property
    def panel(self) -> list[Entry]:
        return [Entry(member.name, [member]) for member in self.suite.panel]

    def games(self) -> Iterator[tuple[Entrant, Entrant, Ints, bool]]:
        for on_panel, pairs in (
            (True, itertools.product(self.entries, self.panel)),
            (False, itertools.permutations(self.entries, 2)),
        ):
            for one, other in (runs for pair in pairs for runs in itertools.product(pair[0].runs, pair[1].runs)):
                yield one, other, self.suite.seeds_for(one, other, on_panel), False

    def rematches(self) -> Iterator[tuple[Entrant, Entrant, Ints, bool]]:
        """The greatest of several gains is partly luck, so it is measured again."""
        for table in self.sound():
            rival = self.rival(table)
            for one, other in itertools.product(rival.runs, table.runs) if rival else ():
                deals = max(2, len(self.suite.seeds_for(one, other, not other.searches)) // 2)
                yield one, other, deal_seeds(deals, "rematch", int(self.suite.seeds[0])), True

    def rival(self, table: Entry) -> Entry | None:
        """Whoever is sure to gain most on it, by the cross-table. If nobody is sure to, whoever seems to."""
        gains = [(self.gain(each, table), each) for each in self.sound() if each is not table]
        ahead = [
            (gain.low > 0, gain.low if gain.low > 0 else gain.mean, each)
            for gain, each in gains
            if gain.low > 0 or (gain.mean > 0 and self.payoffs(each, table).shape[2] >= FEWEST_DEALS)
        ]
        return max(ahead, key=lambda found: found[:2])[2] if ahead else None

    def sound(self) -> list[Entry]:
        failed = {identity(run) for each in self.entries for run in each.runs if run.name in self.faults}
        return [each for each in self.entries if failed.isdisjoint(map(identity, each.runs))]

    def scores(self, entry: Entry, table: Entry, fresh: bool = False) -> list[Scores]:
        """For each pair of their runs."""
        found = (self.blocks[identity(a), identity(b), fresh] for a, b in itertools.product(entry.runs, table.runs))
        return [Scores.joined([blocks[first] for first in sorted(blocks)]) for blocks in found]

    def has_rematch(self, entry: Entry, table: Entry) -> bool:
        """It has none if the first choice of rival failed in its own."""
        return all(
            (identity(a), identity(b), True) in self.blocks for a, b in itertools.product(entry.runs, table.runs)
        )

    def payoffs(self, entry: Entry, table: Entry, fresh: bool = False) -> Doubles:
        """[its runs, their runs, deals, seats]"""
        payoffs = [each.payoffs for each in self.scores(entry, table, fresh)]
        alike = np.array([each[: min(map(len, payoffs))] for each in payoffs])
        return alike.reshape(len(entry.runs), len(table.runs), *alike.shape[1:])

    def gain(self, entry: Entry, table: Entry, fresh: bool = False) -> Estimate:
        scores = self.payoffs(entry, table, fresh).mean(axis=-1)
        bounds = payoff_range(self.suite.options, {(entry.name, table.name): scores})
        return measure([Term(1, scores, (0, 1))]).interval().within(*bounds)


def play(tournaments: Sequence[Tournament], store: Path, workers: int, ray: str | None) -> tuple[int, int]:
    """Fill in the tournaments' blocks. Returns how many were played, and how many were found in the store."""
    first, second = (_play(tournaments, each, store, workers, ray) for each in (Tournament.games, Tournament.rematches))
    return first.played + second.played, first.stored + second.stored


def _play(
    tournaments: Sequence[Tournament],
    wanted: Callable[[Tournament], Iterator[tuple[Entrant, Entrant, Ints, bool]]],
    store: Path,
    workers: int,
    ray: str | None,
) -> Schedule:
    owners, pairings = [], []
    for tournament in tournaments:
        for agent, table, seeds, fresh in wanted(tournament):
            if (key := (identity(agent), identity(table), fresh)) not in tournament.blocks:
                owners.append((tournament, tournament.blocks.setdefault(key, {})))
                pairings.append(
                    Pairing(tournament.suite.game, tournament.suite.options, (agent, table), seeds, key[:2])
                )
    schedule = Schedule(pairings, ResultStore(store))
    for (number, first), scores in schedule.scores(workers, ray, progress=True):
        owners[number][1][first] = scores[0]
    for (number, _), fault in schedule.faults:
        owners[number][0].faults.setdefault(fault.name, fault)
    return schedule
