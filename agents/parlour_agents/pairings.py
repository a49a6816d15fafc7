"""A block of duplicate deals as a job that any process can do, and that survives a faulty agent."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from parlour_agents.arena import BLOCK, Scores, play_block
from parlour_agents.base import Agent, Guest
from parlour_agents.loading import load
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Ints
from parlour_envs.opponents import AgentFault

SEARCH_BLOCK = 25  # search is slow, and smaller jobs spread better and lose less when interrupted


@dataclass(frozen=True)
class Entrant:
    """An agent under its name in a match. One that came from `module:attribute` travels as that text."""

    name: str
    game: Game
    source: Any
    version: str | None
    searches: bool

    @staticmethod
    def of(agent: Agent, name: str) -> "Entrant":
        source = agent.imported_from or agent if isinstance(agent, Guest) else agent
        return Entrant(name, agent.game, source, agent.version, agent.searches)


@dataclass(frozen=True)
class Fault:
    name: str
    message: str

    def __str__(self) -> str:
        return f"Agent {self.name!r} {self.message}"


def seed_blocks(seeds: Ints, agent: Entrant, field: Entrant) -> Iterator[Ints]:
    size = SEARCH_BLOCK if agent.searches or field.searches else BLOCK
    return (seeds[first : first + size] for first in range(0, len(seeds), size))


def play_pairing(agent: Entrant, field: Entrant, options: BaseOptions, seeds: Ints, stream: object) -> Scores | Fault:
    players = [load(entrant.source, entrant.game) for entrant in (agent, field)]
    try:
        return play_block(players[0], players[1], options, seeds, stream)
    except AgentFault as fault:
        return Fault((agent if fault.agent is players[0] else field).name, fault.fault)


def distinct_names(names: list[str]) -> list[str]:
    """The same names, with a number after any repeat."""
    taken: list[str] = []
    for name in names:
        options = (name if number == 1 else f"{name} #{number}" for number in range(1, len(names) + 2))
        taken.append(next(option for option in options if option not in taken))
    return taken
