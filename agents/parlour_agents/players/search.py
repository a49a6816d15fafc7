"""Search guided by a policy: try its likeliest moves in the same imagined worlds, and let it play on.

It grows no tree, so it serves simultaneous games too.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.players.neural import NeuralAgent
from parlour_agents.players.rollouts import Rollouts
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.drivers import drivers
from parlour_envs.opponents import ask, ask_probabilities, check_agent, meet_rules
from parlour_envs.worlds import Worlds

DEFAULT_WORLDS, MOST_WORLDS = 96, 100_000
MOST_MOVES = 4
STEPS = 6  # before the value head is asked
ROUND = 32  # worlds played together, after which any move that is far behind is dropped
# A move that does better by one standard error makes up for this much less log probability.
TRUST = 2.0
_HOPELESS = 6.0  # a move so much less likely than the likeliest, in log probability, is not tried
_LEAST_NOISE = 0.1  # as a share of the results' variance: a value head may err alike in every world
_ASKINGS, _DOUBT = 16, 0.1  # for a guide that does not say how sure it is


def why_no_worlds(game: Game, name: str) -> str | None:
    return None if game.resample else f"{name} needs the game's `resample`, and {game.title} has none."


def tables_to_search(agent: Agent, worlds: Any, rows: int) -> Tables:
    """An imagined table for each of an agent's decisions."""
    name = type(agent).name
    if not isinstance(worlds, Worlds) or len(worlds) != rows:
        raise ValueError(f"{name} needs `worlds=`, one for each row: use choose(env, seat), or env.worlds(seat).")
    check_agent(agent, worlds.game)
    tables = worlds.draw(np.zeros(rows, np.int64))
    waiting = False if worlds.game.simultaneous else tables["turn"] != worlds.seats
    if (waiting | (tables["status"] != PLAYING)).any():
        raise ValueError(f"{name} was asked about a seat that is not to move.")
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
            raise ValueError(reason)
        for agent in (self.guide, self.others):
            if agent.remembers:
                raise ValueError(
                    f"{agent.name} remembers, so it cannot play on in imagined worlds, which have no past."
                )
        self.worlds = Allowed("", int, 2, MOST_WORLDS).check("worlds", worlds)
        versions = [each.version for each in dict.fromkeys([self.guide, self.others])]
        self.version = f"search-v0:{self.worlds}({', '.join(map(str, versions))})" if all(versions) else None

    def meet_rules(self, mix: Sequence[BaseOptions]) -> None:
        meet_rules([self.guide, self.others], mix)

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, worlds: Worlds | None = None) -> Ints:
        rows, flags = self.as_rows(observations, masks)
        tables, actions = tables_to_search(self, worlds, len(rows)), flags.argmax(axis=1)
        assert worlds is not None
        seats, game = worlds.seats, worlds.game
        for row in np.flatnonzero(flags.sum(axis=1) > 1):
            own = slice(row, row + 1)
            logs = self._log_policy(rows[own], flags[own], rng, game, tables[own], seats[row])
            moves = np.lexsort((rng.random(len(logs)), -logs))[:MOST_MOVES]
            moves = moves[logs[moves] >= logs[moves[0]] - _HOPELESS]
            actions[row] = self._best(game, tables[own], int(seats[row]), moves, logs[moves], rng)
        return actions

    def _log_policy(
        self, seen: Floats, mask: Bytes, rng: np.random.Generator, game: Game, table: Tables, seat: int
    ) -> Doubles:
        guide = self.guide
        if isinstance(guide, NeuralAgent) and not guide.greedy:
            logits = guide.logits(guide.sensed(seen, mask, None)[0], mask)[0]
            return np.where(mask[0] != 0, logits.astype(np.float64), -np.inf)
        if hasattr(guide, "probabilities"):
            chances = ask_probabilities(guide, seen, mask)[0]
        else:
            many = seen.repeat(_ASKINGS, axis=0), mask.repeat(_ASKINGS, axis=0)
            answers = ask(guide, *many, rng, lambda: Worlds(game, table.repeat(_ASKINGS), seat))
            chances = np.bincount(answers, minlength=game.actions) / _ASKINGS
        return np.where(mask[0] != 0, np.log(chances + _DOUBT / mask.sum()), -np.inf)

    def _best(self, game: Game, table: Tables, seat: int, moves: Ints, logs: Doubles, rng: np.random.Generator) -> int:
        """By `log policy + sharpness * mean result`. The sharpness comes from the results, so it suits any payoff."""
        results = np.zeros((len(moves), 0))
        while len(moves) > 1:
            count = min(max(ROUND, self.worlds // 16), 8 * ROUND, self.worlds - results.shape[1])
            worlds = table.view(np.uint8).reshape(1, -1).repeat(count, axis=0).reshape(-1).view(table.dtype)
            drivers(game).resample(worlds, np.full(count, seat), rng.integers(1 << 61, size=count))
            found = Rollouts(game, worlds, seat, moves, self.guide, self.others).results(STEPS, rng)
            results = np.hstack([results, found])
            spread = math.sqrt((results[1:] - results[0]).var(axis=1).mean() + _LEAST_NOISE * results.var() + 1e-12)
            scores = logs + TRUST * math.sqrt(self.worlds) / spread * results.mean(axis=1)
            may_change = TRUST * math.sqrt(self.worlds / results.shape[1] - 1)  # one standard error of what is to come
            kept = scores > scores.max() - may_change
            kept[scores.argmax()] = True
            moves, logs, results = moves[kept], logs[kept], results[kept]
        return int(moves[0])
