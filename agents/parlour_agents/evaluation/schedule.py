"""The scheduler of matches and leaderboards: pairings are cut into blocks of deals, which any process can play."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from parlour_agents.base import Agent, ExternalAgent
from parlour_agents.evaluation.duplicate import BLOCK, Scores, play_block
from parlour_agents.jobs.dispatch import progress_bar, run_jobs
from parlour_agents.jobs.pools import packed
from parlour_agents.loading import load
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Ints
from parlour_envs.seating.actors import AgentFault, announce_rules

MOST_DEALS = 10_000_000
SEARCH_BLOCK = 25  # search is slow, and smaller jobs spread better and lose less when interrupted


@dataclass(frozen=True)
class Entrant:
    """An agent under its name in a match. One that came from `module:attribute` travels as that text."""

    name: str
    source: Any
    version: str | None
    searches: bool

    @staticmethod
    def of(agent: Agent, name: str) -> "Entrant":
        source = agent.imported_from or agent if isinstance(agent, ExternalAgent) else agent
        return Entrant(name, source, agent.version, agent.searches)


@dataclass(frozen=True)
class Fault:
    name: str
    message: str

    def __str__(self) -> str:
        return f"Agent {self.name!r} {self.message}"


@dataclass(frozen=True, eq=False)
class Pairing:
    """One agent alone against a table of another, on these deals. `stream` seeds their choices."""

    game: Game
    options: BaseOptions
    agent: Entrant
    field: Entrant
    seeds: Ints
    stream: object

    def play(self) -> Scores | Fault:
        agent, field = (load(entrant.source, self.game) for entrant in (self.agent, self.field))
        try:
            return play_block(self.game, agent, field, self.options, self.seeds, self.stream)
        except AgentFault as fault:
            return Fault((self.agent if fault.agent is agent else self.field).name, fault.fault)


class Store(Protocol):
    def load(self, block: Pairing) -> Scores | None: ...
    def save(self, block: Pairing, scores: Scores) -> None: ...


class Place(NamedTuple):
    """A block's pairing, by its number, and the block's first deal in it."""

    pairing: int
    first: int


class Schedule:
    """`scores` fills in `faults`, and counts the blocks that were `played` and that were found `stored`."""

    def __init__(self, pairings: Sequence[Pairing], store: Store | None = None) -> None:
        self.pairings, self.store = pairings, store
        self.played = self.stored = 0
        self.faults: list[tuple[Place, Fault]] = []

    def _blocks(self) -> Iterator[tuple[Place, Pairing]]:
        for number, pairing in enumerate(self.pairings):
            size = SEARCH_BLOCK if pairing.agent.searches or pairing.field.searches else BLOCK
            for first in range(0, len(pairing.seeds), size):
                yield Place(number, first), replace(pairing, seeds=pairing.seeds[first : first + size])

    def scores(self, workers: int, ray: str | None, progress: bool) -> Iterator[tuple[Place, Scores]]:
        """Each block's scores, in any order. They do not depend on where it was played."""
        waiting = []
        for pairing in self.pairings:  # here, or each worker would give the same warning
            announce_rules([pairing.agent.source, pairing.field.source], [pairing.options])
        for place, block in self._blocks():
            if self.store and (found := self.store.load(block)):
                self.stored += 1
                yield place, found
            else:
                waiting.append((place, block))
        blocks = [block for _, block in waiting]
        if ray is not None or (workers != 1 and len(blocks) > 1):
            for entrant in {id(each.source): each for block in blocks for each in (block.agent, block.field)}.values():
                packed(entrant.source, f"Agent {entrant.name!r}")
        outcomes = run_jobs(Pairing.play, blocks, workers, ray)
        with contextlib.closing(outcomes), progress_bar(len(blocks), "blocks", progress) as bar:  # type: ignore[type-var]
            for index, outcome in outcomes:
                (place, block), self.played = waiting[index], self.played + 1
                bar.update()
                if isinstance(outcome, Fault):
                    self.faults.append((place, outcome))
                    continue
                if self.store:
                    self.store.save(block, outcome)
                yield place, outcome
        self.faults.sort(key=lambda each: each[0])  # whichever worker was first


def distinct_names(names: list[str]) -> list[str]:
    """The same names, with a number after any repeat."""
    taken: list[str] = []
    for name in names:
        options = (name if number == 1 else f"{name} #{number}" for number in range(1, len(names) + 2))
        taken.append(next(option for option in options if option not in taken))
    return taken
