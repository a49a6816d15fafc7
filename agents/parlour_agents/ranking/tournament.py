"""Play whatever a leaderboard needs that is not stored already."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parlour_agents.arena import Scores
from parlour_agents.jobs import run_jobs
from parlour_agents.pairings import Entrant, Fault, play_pairing, seed_blocks
from parlour_agents.ranking.store import block_path, load_block, save_block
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
    waiting, stored = [], 0
    for tournament in tournaments:
        suite = tournament.suite
        for agent, table in tournament.pairings():
            pair = (identity(agent), identity(table))
            blocks = tournament.blocks.setdefault(pair, {})
            for seeds in seed_blocks(suite.seeds_for(agent, table), agent, table):
                path = block_path(store, suite, agent, table, seeds)
                if path and (found := load_block(path, (len(seeds), suite.options.num_players))):
                    blocks[int(seeds[0])], stored = found, stored + 1
                else:
                    waiting.append(((agent, table, suite.options, seeds, pair), tournament, path))
    faults = []
    for index, outcome in run_jobs(play_pairing, [job for job, _, _ in waiting], workers, ray, "blocks"):
        (_, _, _, seeds, pair), tournament, path = waiting[index]
        if isinstance(outcome, Fault):
            faults.append((index, outcome))
        else:
            tournament.blocks[pair][int(seeds[0])] = outcome
            if path:
                save_block(path, outcome)
    for index, fault in sorted(faults):  # in a fixed order, whichever worker was first
        waiting[index][1].faults.setdefault(fault.name, fault)
    return len(waiting), stored
