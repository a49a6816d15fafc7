"""Play the games that a leaderboard needs, unless their scores are already stored."""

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

FEWEST_DEALS = 10  # On fewer deals than this, a payoff whose interval includes zero says nothing.


class Entry(NamedTuple):
    """One row of a leaderboard: an agent, or a method with several runs."""

    name: str
    runs: list[Entrant]


class _Key(NamedTuple):
    """Names the games of one run against one opponent. A rematch has deals of its own."""

    agent: str
    opponent: str
    is_rematch: bool


class _Meeting(NamedTuple):
    """Some deals that one run must play, with copies of the opponent in the other seats."""

    agent: Entrant
    opponent: Entrant
    seeds: Ints
    is_rematch: bool


def _identity(entrant: Entrant) -> str:
    """Agents with the same content share their games, whatever they are called.

    This text seeds the agents' choices, so it must not change.
    """
    return entrant.version or f"unversioned {entrant.name}"


def _key(agent: Entrant, opponent: Entrant, is_rematch: bool) -> _Key:
    return _Key(_identity(agent), _identity(opponent), is_rematch)


def _keys(entry: Entry, opponent: Entry, is_rematch: bool) -> list[_Key]:
    return [_key(*runs, is_rematch) for runs in itertools.product(entry.runs, opponent.runs)]


@dataclass
class Tournament:
    """The games of one suite. An entry always has one seat, and copies of its opponent have the others.

    Attributes:
        suite: The options, the deals and the panel.
        entries: The agents to rank.
        faults: The runs that raised an exception or moved illegally, by name.
        blocks: The scores so far. Each block of deals is filed under the index of its first deal.
    """

    suite: Suite
    entries: list[Entry]
    faults: dict[str, Fault] = field(default_factory=dict)
    blocks: dict[_Key, dict[int, Scores]] = field(default_factory=dict)

    @property
    def panel(self) -> list[Entry]:
        return [Entry(member.name, [member]) for member in self.suite.panel]

    def first_round(self) -> Iterator[_Meeting]:
        """Each entry meets each panel member, for its score, and then each other entry, for the cross-table."""
        for on_panel, pairs in (
            (True, itertools.product(self.entries, self.panel)),
            (False, itertools.permutations(self.entries, 2)),
        ):
            for entry, opponent in pairs:
                for run, opponent_run in itertools.product(entry.runs, opponent.runs):
                    seeds = self.suite.seeds_for(run, opponent_run, on_panel)
                    yield _Meeting(run, opponent_run, seeds, is_rematch=False)

    def rematches(self) -> Iterator[_Meeting]:
        """Each entry meets its best challenger again on new deals, since the best of several results is partly luck."""
        for entry in self.valid_entries():
            challenger = self.best_challenger(entry)
            if challenger is None:
                continue
            for challenger_run, run in itertools.product(challenger.runs, entry.runs):
                usual_deals = len(self.suite.seeds_for(challenger_run, run, on_panel=not run.searches))
                seeds = deal_seeds(max(2, usual_deals // 2), "rematch", int(self.suite.seeds[0]))
                yield _Meeting(challenger_run, run, seeds, is_rematch=True)

    def best_challenger(self, entry: Entry) -> Entry | None:
        """The entry that did best against this one in the first round, if any came out ahead.

        A challenger whose whole interval is above zero is preferred to one that only has a positive mean.
        """
        certain = []
        likely = []
        for other in self.valid_entries():
            if other is entry:
                continue
            payoff = self.mean_payoff(other, entry)
            if payoff.low > 0:
                certain.append((payoff.low, other))
            elif payoff.mean > 0 and self.deals(other, entry) >= FEWEST_DEALS:
                likely.append((payoff.mean, other))
        candidates = certain or likely
        return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None

    def valid_entries(self) -> list[Entry]:
        """The entries in which no run has had a fault, under any name."""
        failed = {_identity(run) for entry in self.entries for run in entry.runs if run.name in self.faults}
        return [entry for entry in self.entries if failed.isdisjoint(map(_identity, entry.runs))]

    def has_rematch(self, challenger: Entry, entry: Entry) -> bool:
        """There is no rematch if another challenger was chosen first, and then had a fault in its own rematch."""
        return all(key in self.blocks for key in _keys(challenger, entry, is_rematch=True))

    def scores(self, entry: Entry, opponent: Entry, rematch: bool = False) -> list[Scores]:
        """The entry's scores, with one item for each pair of its runs and the opponent's."""
        found = []
        for key in _keys(entry, opponent, rematch):
            blocks = self.blocks[key]
            found.append(Scores.joined([blocks[first_deal] for first_deal in sorted(blocks)]))
        return found

    def payoffs(self, entry: Entry, opponent: Entry, rematch: bool = False) -> Doubles:
        """The entry's payoffs as [its runs, the opponent's runs, deals, seats], on the deals that all runs played."""
        by_pair = [scores.payoffs for scores in self.scores(entry, opponent, rematch)]
        deals = min(map(len, by_pair))
        stacked = np.array([payoffs[:deals] for payoffs in by_pair])
        return stacked.reshape(len(entry.runs), len(opponent.runs), *stacked.shape[1:])

    def deals(self, entry: Entry, opponent: Entry) -> int:
        """The number of deals that the entry played against the opponent in the first round."""
        return int(self.payoffs(entry, opponent).shape[2])

    def mean_payoff(self, entry: Entry, opponent: Entry, rematch: bool = False) -> Estimate:
        by_deal = self.payoffs(entry, opponent, rematch).mean(axis=-1)
        bounds = payoff_range(self.suite.options, {(entry.name, opponent.name): by_deal})
        return measure([Term(1, by_deal, (0, 1))]).interval().within(*bounds)


def play_tournaments(tournaments: Sequence[Tournament], store: Path, workers: int, ray: str | None) -> tuple[int, int]:
    """Fill in the tournaments' scores. Returns how many blocks were played, and how many were found in the store."""
    first = _play_round(tournaments, Tournament.first_round, store, workers, ray)
    second = _play_round(tournaments, Tournament.rematches, store, workers, ray)
    return first.played + second.played, first.stored + second.stored


def _play_round(
    tournaments: Sequence[Tournament],
    meetings_of: Callable[[Tournament], Iterator[_Meeting]],
    store: Path,
    workers: int,
    ray: str | None,
) -> Schedule:
    """Play one round of all the tournaments in one schedule, so that every worker stays busy."""
    pairings = []
    owners = []  # the tournament and the key of each pairing
    for tournament in tournaments:
        suite = tournament.suite
        for agent, opponent, seeds, is_rematch in meetings_of(tournament):
            key = _key(agent, opponent, is_rematch)
            if key not in tournament.blocks:
                tournament.blocks[key] = {}
                owners.append((tournament, key))
                label = (key.agent, key.opponent)
                pairings.append(Pairing(suite.game, suite.options, (agent, opponent), seeds, label))
    schedule = Schedule(pairings, ResultStore(store))
    for (index, first_deal), scores in schedule.scores(workers, ray, progress=True):
        tournament, key = owners[index]
        tournament.blocks[key][first_deal] = scores[0]
    for (index, _), fault in schedule.faults:
        tournament, _ = owners[index]
        tournament.faults.setdefault(fault.name, fault)
    return schedule
