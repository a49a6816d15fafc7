"""The scheduler of matches and leaderboards. It cuts each pairing into blocks of deals, which any process can play."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from parlour_agents.base import Agent, ExternalAgent
from parlour_agents.evaluation.duplicate import BLOCK, KeptGames, Scores, labelled_rng, play_rotations
from parlour_agents.evaluation.judged_scores import blended
from parlour_agents.jobs.dispatch import progress_bar, run_jobs
from parlour_agents.jobs.pools import pickle_for_worker
from parlour_agents.judging.advantages import summed_advantages
from parlour_agents.loading import load
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.seating.actors import AgentFault, announce_rules

MOST_DEALS = 10_000_000
SEARCH_BLOCK = 25  # Search is slow. Smaller jobs spread better, and lose less work when they are interrupted.


@dataclass(frozen=True)
class Entrant:
    """An agent under the name that it has in a match.

    `source` is what a worker loads: the agent itself, or the text `module:attribute` if it was imported from there.
    """

    name: str
    source: Any
    version: str | None
    is_slow: bool

    @staticmethod
    def of(agent: Agent, name: str) -> "Entrant":
        imported_from = agent.imported_from if isinstance(agent, ExternalAgent) else None
        return Entrant(name, imported_from or agent, agent.version, agent.is_slow)


@dataclass(frozen=True)
class Fault:
    """An agent raised an exception or moved illegally."""

    name: str
    message: str

    def __str__(self) -> str:
        return f"Agent {self.name!r} {self.message}"


@dataclass(frozen=True, eq=False)
class Pairing:
    """Some agents that meet on these deals: one agent and the field that fills the other seats, or a whole lineup.

    `label` seeds the agents' choices. With `keeps_games`, the moves are returned too. With `judging_time`, the first
    agent's moves are judged, for about that many milliseconds each. With `extendable`, the games of the first deals
    are the same however many deals follow.
    """

    game: Game
    options: BaseOptions
    entrants: tuple[Entrant, ...]
    seeds: Ints
    label: object
    keeps_games: bool = False
    judging_time: float | None = None
    extendable: bool = False

    def play(self) -> tuple[list[Scores], KeptGames | None] | Fault:
        agents = [load(entrant.source, self.game) for entrant in self.entrants]
        kept: list[KeptGames] = []
        keep = kept.append if self.keeps_games or self.judging_time else None
        try:
            scores = play_rotations(self.game, agents, self.options, self.seeds, self.label, keep, self.extendable)
            if self.judging_time:
                return scores, self._judged(replace(kept[0], payoffs=scores[0].payoffs), agents[1], self.judging_time)
        except AgentFault as fault:
            culprit = next(index for index, agent in enumerate(agents) if agent is fault.agent)
            return Fault(self.entrants[culprit].name, fault.fault)
        return scores, kept[0] if kept else None

    def _judged(self, kept: KeptGames, reference: Agent, milliseconds: float) -> KeptGames:
        own_seats = kept.seatings == 0
        rng = labelled_rng("judging", self.label, int(self.seeds[0]))
        sums = summed_advantages(kept.log, np.tile(own_seats, (len(self.seeds), 1)), reference, milliseconds, rng)
        by_deal = np.average(sums.reshape(len(self.seeds), -1), axis=1, weights=own_seats.sum(axis=1))
        return replace(kept, advantages=by_deal)


class Store(Protocol):
    """Keeps the scores of a block's first entrant, so that the block need not be played again."""

    def load(self, block: Pairing) -> Scores | None: ...

    def save(self, block: Pairing, scores: Scores) -> None: ...


class Place(NamedTuple):
    """Where a block belongs: the index of its pairing, and the index of its first deal in that pairing."""

    pairing: int
    first: int


class Schedule:
    """The blocks of deals that some pairings need.

    Args:
        pairings: The pairings to play.
        store: Where to look for blocks that were played before, and to keep new ones.
        most_failures: Play stops as soon as more agents than this have had a fault.

    Attributes:
        played: The number of blocks that `scores` has played.
        stored: The number that it found in the store.
        faults: The blocks that an agent's fault has ended.
        kept: The games of each block whose pairing keeps or judges its games.
    """

    def __init__(
        self, pairings: Sequence[Pairing], store: Store | None = None, most_failures: float = math.inf
    ) -> None:
        self.pairings = pairings
        self.store = store
        self.most_failures = most_failures
        self.played = 0
        self.stored = 0
        self.faults: list[tuple[Place, Fault]] = []
        self.kept: dict[Place, KeptGames] = {}

    def scores(self, workers: int, ray: str | None, progress: bool) -> Iterator[tuple[Place, list[Scores]]]:
        """Yield each block's scores, in any order. The scores do not depend on where the block was played."""
        for pairing in self.pairings:  # Done here, or each worker would give the same warning.
            announce_rules([entrant.source for entrant in pairing.entrants], [pairing.options])
        waiting = []
        for place, block in self._blocks():
            found = self.store.load(block) if self.store else None
            if found:
                self.stored += 1
                yield place, [found]
            else:
                waiting.append((place, block))
        blocks = [block for _, block in waiting]
        if ray is not None or (workers != 1 and len(blocks) > 1):
            _check_agents_can_travel(blocks)
        outcomes = run_jobs(Pairing.play, blocks, workers, ray)
        with contextlib.closing(outcomes), progress_bar(len(blocks), "blocks", progress) as bar:  # type: ignore[type-var]
            for index, outcome in outcomes:
                place, block = waiting[index]
                self.played += 1
                bar.update()
                if isinstance(outcome, Fault):
                    self.faults.append((place, outcome))
                    if len({fault.name for _, fault in self.faults}) > self.most_failures:
                        break
                    continue
                scores, kept = outcome
                if kept:
                    self.kept[place] = kept
                if self.store:
                    self.store.save(block, scores[0])
                yield place, scores
        self.faults.sort(key=lambda each: each[0])  # The order must not depend on which worker was first.

    def judged_scores(self, pairing: int) -> Doubles:
        """Each deal's estimate of the first agent's payoff, in the judged pairing with this index."""
        blocks = [self.kept[place] for place in sorted(self.kept) if place.pairing == pairing]
        payoffs = np.concatenate([block.payoffs for block in blocks])
        return blended(payoffs.mean(axis=1), np.concatenate([block.advantages for block in blocks]))

    def _blocks(self) -> Iterator[tuple[Place, Pairing]]:
        for number, pairing in enumerate(self.pairings):
            size = SEARCH_BLOCK if any(entrant.is_slow for entrant in pairing.entrants) else BLOCK
            for first in range(0, len(pairing.seeds), size):
                yield Place(number, first), replace(pairing, seeds=pairing.seeds[first : first + size])


def _check_agents_can_travel(blocks: Sequence[Pairing]) -> None:
    """Pickle each agent once before any job starts, so that an error can name the agent."""
    entrants = {id(entrant.source): entrant for block in blocks for entrant in block.entrants}
    for entrant in entrants.values():
        pickle_for_worker(entrant.source, f"Agent {entrant.name!r}")


def distinct_names(names: list[str]) -> list[str]:
    """The same names, with " #2", " #3" and so on after any that repeats."""
    taken: list[str] = []
    for name in names:
        candidate = name
        number = 1
        while candidate in taken:
            number += 1
            candidate = f"{name} #{number}"
        taken.append(candidate)
    return taken
