"""Search guided by a policy: try its likeliest moves in the same imagined worlds, and let it play on.

It grows no tree, so it serves simultaneous games too.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.planning.playouts import Rollouts
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import announce_rules, ask, ask_probabilities, check_agent

DEFAULT_WORLDS, MOST_WORLDS = 64, 100_000
MOST_MOVES = 4
MOVES_AHEAD = 10  # by all the seats together, before the value head is asked
ROUND = 32  # worlds played together, after which any move that is far behind is dropped
TRUST = 4.0  # a move that does better by one standard error makes up for this much less log probability
DOUBT = 0.02  # added to every probability: a trained policy is far surer than it is right
WARY_TRUST, WARY_ODDS = 1.0, 30  # without `fair_worlds`: a move that many times less likely than the best is not tried
_LEAST_NOISE = 0.1  # as a share of the results' variance: a value head may err alike in every world
_ASKINGS = 16  # of a guide that has no `probabilities`


def why_no_worlds(game: Game, name: str) -> str | None:
    return None if game.resample else f"{name} needs the game's `resample`, and {game.title} has none."


def tables_to_search(agent: Agent, worlds: Any, rows: int) -> Tables:
    """An imagined table for each of an agent's decisions."""
    name = type(agent).name
    if not isinstance(worlds, Worlds) or len(worlds) != rows:
        raise InputError(f"{name} needs `worlds=`, one for each row: use choose(env, seat), or env.worlds(seat).")
    check_agent(agent, worlds.game)
    tables = worlds.draw(np.zeros(rows, np.int64))
    waiting = False if worlds.game.simultaneous else tables["turn"] != worlds.seats
    if (waiting | (tables["status"] != PLAYING)).any():
        raise InputError(f"{name} was asked about a seat that is not to move.")
    return tables


class GuidedSearch(Agent):
    """`others` is who it imagines in the other seats: by default, the guide."""

    name, searches = "search", True

    def __init__(
        self, guide: Agent, worlds: int = DEFAULT_WORLDS, others: Agent | None = None, seed: int | None = None
    ) -> None:
        super().__init__(guide.game, seed)
        self.guide, self.others = guide, others or guide
        if reason := why_no_worlds(self.game, "search"):
            raise InputError(reason)
        for agent in (self.guide, self.others):
            if agent.remembers:
                raise InputError(
                    f"{agent.name} remembers, so it cannot play on in imagined worlds, which have no past."
                )
        self.worlds = Allowed("", int, 2, MOST_WORLDS).check("worlds", worlds)
        versions = [each.version for each in dict.fromkeys([self.guide, self.others])]
        self.version = f"search-v0:{self.worlds}({', '.join(map(str, versions))})" if all(versions) else None

    def _note_rules(self, mix: Sequence[BaseOptions]) -> None:
        announce_rules([self.guide, self.others], mix)

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, worlds: Worlds | None = None) -> Ints:
        rows, flags = self.as_rows(observations, masks)
        tables, actions = tables_to_search(self, worlds, len(rows)), flags.argmax(axis=1)
        assert worlds is not None
        seats, game = worlds.seats, worlds.game
        for row in np.flatnonzero(flags.sum(axis=1) > 1):
            own = slice(row, row + 1)
            chances = self._chances(rows[own], flags[own], rng, game, tables[own], seats[row])
            legal = rng.permutation(np.flatnonzero(flags[row]))
            moves = legal[np.argsort(-chances[legal], kind="stable")[:MOST_MOVES]]
            if game.fair_worlds:
                logs = np.log(chances[moves] + DOUBT)
            else:  # the noise makes it sample as its guide does, where it finds nothing
                moves = moves[chances[moves] * WARY_ODDS >= chances.max()]
                logs = np.log(chances[moves]) + rng.gumbel(size=len(moves))
            actions[row] = self._best(game, tables[own], int(seats[row]), moves, logs, rng)
        return actions

    def _chances(
        self, seen: Floats, mask: Bytes, rng: np.random.Generator, game: Game, table: Tables, seat: int
    ) -> Doubles:
        if hasattr(self.guide, "probabilities"):
            return ask_probabilities(self.guide, seen, mask)[0]
        many = seen.repeat(_ASKINGS, axis=0), mask.repeat(_ASKINGS, axis=0)
        answers = ask(self.guide, *many, rng, lambda: Worlds(game, table.repeat(_ASKINGS), seat))
        return np.bincount(answers, minlength=game.actions) / _ASKINGS

    def _best(self, game: Game, table: Tables, seat: int, moves: Ints, logs: Doubles, rng: np.random.Generator) -> int:
        """By `log policy + sharpness * mean result`. The sharpness comes from the results, so it suits any payoff."""
        results, trust = np.zeros((len(moves), 0)), TRUST if game.fair_worlds else WARY_TRUST
        steps = max(2, MOVES_AHEAD // int(table["players"][0])) if game.simultaneous else MOVES_AHEAD
        while len(moves) > 1:
            count = min(max(ROUND, self.worlds // 16), 8 * ROUND, self.worlds - results.shape[1])
            worlds = table.repeat(count)
            drivers(game).resample(worlds, np.full(count, seat), rng.integers(1 << 61, size=count))
            found = Rollouts(game, worlds, seat, moves, self.guide, self.others).results(steps, rng)
            results = np.hstack([results, found])
            spread = math.sqrt((results[1:] - results[0]).var(axis=1).mean() + _LEAST_NOISE * results.var() + 1e-12)
            scores = logs + trust * math.sqrt(self.worlds) / spread * results.mean(axis=1)
            may_change = trust * math.sqrt(self.worlds / results.shape[1] - 1)  # one standard error of what is to come
            kept = scores > scores.max() - may_change
            kept[scores.argmax()] = True
            moves, logs, results = moves[kept], logs[kept], results[kept]
        return int(moves[0])
