"""Play the games that a leaderboard needs, unless their scores are already stored."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parlour_agents.evaluation.comparisons import payoff_range, stretched
from parlour_agents.evaluation.duplicate import Scores, deal_seeds
from parlour_agents.evaluation.judged_scores import FEWEST_JUDGED_DEALS
from parlour_agents.evaluation.schedule import Entrant, Fault, Pairing, Schedule
from parlour_agents.evaluation.statistics import Estimate, Term, measure
from parlour_agents.judging.advantages import DEFAULT_MILLISECONDS
from parlour_agents.judging.rollouts import can_be_reference
from parlour_agents.leaderboard.entries import Entry
from parlour_agents.leaderboard.fingerprints import fingerprint
from parlour_agents.leaderboard.store import ResultStore
from parlour_agents.leaderboard.suites import Suite
from parlour_agents.llm.language_agent import Usage
from parlour_agents.loading import load
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.errors import InputError

FEWEST_DEALS = 10  # On fewer deals than this, a payoff whose interval includes zero says nothing.
ENOUGH_DEALS = 30  # Fewer deals than this cannot show that there is no gain, or how many deals a gain needs.
_WANTED_MARGIN = 0.4  # A rematch aims for an interval that reaches this share of the gain to each side.
_LONGEST_REMATCH = 4  # A rematch has at most this many times the suite's deals.


class Rival(NamedTuple):
    """An agent that may win against a table of some entry, with its payoff there so far, on this number of deals."""

    entry: Entry
    gain: Estimate
    deals: int

    @property
    def promise(self) -> tuple[bool, bool, float]:
        """This orders rivals. A gain that is clearly above zero comes before a larger gain that could be luck."""
        if self.gain.low > 0:
            return True, True, self.gain.low
        return False, self.deals >= ENOUGH_DEALS, self.gain.mean

    def rematch_deals(self, suite_deals: int) -> int:
        """How many new deals would confirm the gain. The number is fixed before any of them is played."""
        fewest = max(2, suite_deals // 2)
        if self.deals < ENOUGH_DEALS:
            return fewest
        if self.gain.low <= 0:  # There may be no gain at all, and then no number of deals would confirm one.
            return 2 * suite_deals
        margin = self.gain.mean - self.gain.low
        needed = self.deals * (margin / (_WANTED_MARGIN * self.gain.mean)) ** 2
        return max(fewest, math.ceil(min(needed, _LONGEST_REMATCH * suite_deals)))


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
    """The games of one suite. An entry has one seat, or one team's seats, and copies of its opponent have the rest.

    Attributes:
        suite: The options, the deals and the panel.
        entries: The agents to rank, apart from language models.
        models: The language models to rank. They meet only the panel.
        best_responses: The best response that was trained against an entry, by the entry's name.
        faults: The first fault of each run that raised an exception or moved illegally, by the run's identity.
        blocks: The scores so far. Each block of deals is filed under the index of its first deal.
        judged: The estimate of a language model's payoff from each deal, against each opponent that can judge moves.
        usage: Each language model's replies and tokens, by the entry's name.
    """

    suite: Suite
    entries: list[Entry]
    models: list[Entry] = field(default_factory=list)
    best_responses: dict[str, Rival] = field(default_factory=dict)
    faults: dict[str, Fault] = field(default_factory=dict)
    blocks: dict[_Key, dict[int, Scores]] = field(default_factory=dict)
    judged: dict[_Key, Doubles] = field(default_factory=dict)
    usage: dict[str, Usage] = field(default_factory=dict)
    _fingerprints: dict[str, str | None] = field(default_factory=dict)

    @property
    def panel(self) -> list[Entry]:
        return [Entry(member.name, [member]) for member in self.suite.panel]

    def panel_round(self) -> Iterator[_Meeting]:
        """Each entry meets each panel member, for its score."""
        return self._meetings(itertools.product(self.entries, self.panel), on_panel=True)

    def first_round(self) -> Iterator[_Meeting]:
        """Each entry meets the panel, and then each other entry, for the cross-table."""
        yield from self.panel_round()
        yield from self._meetings(itertools.permutations(self.entries, 2), on_panel=False)

    def _meetings(self, pairs: Iterable[tuple[Entry, Entry]], on_panel: bool) -> Iterator[_Meeting]:
        for entry, opponent in pairs:
            for run, opponent_run in itertools.product(entry.runs, opponent.runs):
                seeds = self.suite.seeds_for(run, opponent_run, on_panel)
                yield _Meeting(run, opponent_run, seeds, is_rematch=False)

    def rematches(self) -> Iterator[_Meeting]:
        """Each entry meets its strongest rival on new deals, since the best of several results is partly luck."""
        for entry in self.valid_entries():
            rival = self.strongest_rival(entry)
            if rival is None:
                continue
            for rival_run, run in itertools.product(rival.entry.runs, entry.runs):
                suite_deals = len(self.suite.seeds_for(rival_run, run, on_panel=not run.is_slow))
                seeds = deal_seeds(rival.rematch_deals(suite_deals), "rematch", int(self.suite.seeds[0]))
                yield _Meeting(rival_run, run, seeds, is_rematch=True)

    def rivals(self, entry: Entry) -> list[Rival]:
        """Everyone who has played against a table of this entry: the other entries, and a trained best response."""
        others = [other for other in self.valid_entries() if other is not entry]
        rivals = [Rival(other, self.mean_payoff(other, entry), self.deals(other, entry)) for other in others]
        best_response = self.best_responses.get(entry.name)
        if best_response and not self.faults_of(best_response.entry):
            rivals.append(best_response)
        return rivals

    def strongest_rival(self, entry: Entry) -> Rival | None:
        """The rival that is most likely to win most against this entry, if any came out ahead."""
        ahead = [rival for rival in self.rivals(entry) if rival.gain.mean > 0 and rival.deals >= FEWEST_DEALS]
        return max(ahead, key=lambda rival: rival.promise, default=None)

    def faults_of(self, entry: Entry) -> list[Fault]:
        """The faults of the entry's runs, even those that were made under another name."""
        failed = [run for run in entry.runs if _identity(run) in self.faults]
        return [Fault(run.name, self.faults[_identity(run)].message) for run in failed]

    def valid_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if not self.faults_of(entry)]

    def valid_models(self) -> list[Entry]:
        return [entry for entry in self.models if not self.faults_of(entry)]

    def as_stored(self, entrant: Entrant) -> Entrant:
        """The entrant with the version that its scores are stored under.

        An agent in the user's own code may be edited while its `version` stays the same, so its fingerprint is added.
        """
        if entrant.version is None or not isinstance(entrant.source, str):
            return entrant
        if entrant.source not in self._fingerprints:
            self._fingerprints[entrant.source] = fingerprint(entrant.source, self.suite)
        found = self._fingerprints[entrant.source]
        return replace(entrant, version=None if found is None else f"{entrant.version} {found}")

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

    def deals(self, entry: Entry, opponent: Entry, rematch: bool = False) -> int:
        """The number of deals that the entry played against the opponent."""
        return int(self.payoffs(entry, opponent, rematch).shape[2])

    def is_judged(self, entry: Entry, opponent: Entry, rematch: bool = False) -> bool:
        return _keys(entry, opponent, rematch)[0] in self.judged

    def deal_scores(self, entry: Entry, opponent: Entry, rematch: bool = False) -> Doubles:
        """Each deal's estimate of the entry's mean payoff, as [its runs, the opponent's runs, deals]."""
        if self.is_judged(entry, opponent, rematch):
            (key,) = _keys(entry, opponent, rematch)
            return self.judged[key][None, None]
        return self.payoffs(entry, opponent, rematch).mean(axis=-1)

    def mean_payoff(self, entry: Entry, opponent: Entry, rematch: bool = False) -> Estimate:
        plain = self.payoffs(entry, opponent, rematch).mean(axis=-1)
        bounds = payoff_range(self.suite.options, {(entry.name, opponent.name): plain}, self.suite.game)
        estimate = measure([Term(1, self.deal_scores(entry, opponent, rematch), (0, 1))]).interval()
        return estimate.within(*stretched(bounds, [estimate.mean]))


def play_tournaments(tournaments: Sequence[Tournament], store: Path, workers: int, ray: str | None) -> tuple[int, int]:
    """Fill in the tournaments' scores. Returns how many blocks were played, and how many were found in the store."""
    rounds = [_play_round(tournaments, Tournament.first_round, store, workers, ray)]
    rounds.append(_play_round(tournaments, Tournament.rematches, store, workers, ray))
    while rounds[-1].faults:  # A rival that failed in its rematch gives way to the next strongest.
        rounds.append(_play_round(tournaments, Tournament.rematches, store, workers, ray))
    return sum(each.played for each in rounds), sum(each.stored for each in rounds)


def play_panels(tournaments: Sequence[Tournament], store: Path, workers: int, ray: str | None) -> None:
    """Fill in only the scores against the panel."""
    _play_round(tournaments, Tournament.panel_round, store, workers, ray)


def play_models(tournament: Tournament, deals: int) -> int:
    """Play each language model against the panel, on at most this many deals. Returns the number of blocks played.

    The scores are never stored, because other weights may be served under the same name. The replies are cached
    instead. A cached reply is found only if its game goes as before, so the games depend on neither the entry's name
    nor the number of deals.
    """
    suite = tournament.suite
    pairings = []
    keys = []
    for entry, member in itertools.product(tournament.models, suite.panel):
        (model,) = entry.runs
        seeds = suite.seeds_for(model, member)[:deals]
        label = ("language model", _identity(member))
        # Where moves cannot be judged, the match is a plain one, which is unbiased too.
        can_judge = can_be_reference(load(member.source, suite.game)) and len(seeds) >= FEWEST_JUDGED_DEALS
        judging_time = DEFAULT_MILLISECONDS if can_judge else None
        pairing = Pairing(suite.game, suite.options, (model, member), seeds, label)
        pairings.append(replace(pairing, judging_time=judging_time, extendable=True))
        keys.append(_key(model, member, is_rematch=False))
    for entry in tournament.models:  # Two suites of one game share the agent, but not its counts.
        entry.runs[0].source.usage = Usage()
    schedule = Schedule(pairings)
    _gather(schedule, [(tournament, key) for key in keys], workers=1, ray=None, progress=False)
    for index in {place.pairing for place in schedule.kept}:
        tournament.judged[keys[index]] = schedule.judged_scores(index)
    tournament.usage = {entry.name: entry.runs[0].source.usage for entry in tournament.models}
    return schedule.played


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
                entrants = (tournament.as_stored(agent), tournament.as_stored(opponent))
                pairings.append(Pairing(suite.game, suite.options, entrants, seeds, label))
    schedule = Schedule(pairings, ResultStore(store))
    _gather(schedule, owners, workers, ray, progress=True)
    return schedule


def _gather(
    schedule: Schedule, owners: Sequence[tuple[Tournament, _Key]], workers: int, ray: str | None, progress: bool
) -> None:
    """Play the schedule, and file the scores and faults of each pairing in its tournament, under its key."""
    for (index, first_deal), scores in schedule.scores(workers, ray, progress):
        tournament, key = owners[index]
        tournament.blocks.setdefault(key, {})[first_deal] = scores[0]
    for (index, _), fault in schedule.faults:
        tournament, key = owners[index]
        is_first = fault.name == schedule.pairings[index].entrants[0].name
        tournament.faults.setdefault(key.agent if is_first else key.opponent, fault)
        for member in tournament.panel:
            for failure in tournament.faults_of(member):
                raise InputError(f"No score can be measured, because a member of the panel failed. {failure}")
