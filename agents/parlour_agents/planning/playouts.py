"""Imagined worlds, played on by a policy in every seat. The rules, our network and its choices are all compiled."""

import functools
import math
from collections.abc import Callable

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_envs.compiler.kernels import FLAG, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.machine import scramble
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.core.table import PLAYING, blend
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.seating.actors import ask
from parlour_envs.seating.batch_runner import LEARNER, compiled_find_deciders

MOST_STEPS = 200  # after which a world that is still going is judged as it stands


def _draw(logits: Floats, masks: Bytes, picks: Ints, luck: Ints, greedy: bool, actions: Ints) -> None:
    """The same luck gives each action the same noise, so a world goes on alike after two moves where it can."""
    for row in range(len(picks)):
        mask, best = masks[picks[row]], -math.inf
        for action in range(len(mask)):
            if mask[action]:
                fraction = ((scramble(blend(luck[row], action)) >> 10) + 0.5) * 2.0**-52
                score = logits[row, action] - (0.0 if greedy else math.log(-math.log(fraction)))
                if not score <= best:
                    best, actions[picks[row]] = score, action


@functools.cache
def compiled_draw() -> Callable[..., None]:
    ints = array_of(np.int64)
    return kernel(_draw, (array_of(np.float32, 2), array_of(np.int8, 2), ints, ints, FLAG, ints), hot=True)


def _ask_network(agent: NeuralAgent, observations: Floats, picks: Ints) -> tuple[Floats, Floats]:
    if agent.observation_options.memory:
        return agent.network(observations, picks)
    agent.game.layout.forget(rows := observations[picks])
    return agent.network(rows, np.arange(len(rows)))


class Rollouts:
    """Each of some moves in each of some worlds. `guide` then plays on in that seat, and `others` in the rest."""

    def __init__(self, game: Game, worlds: Tables, seat: int, moves: Ints, guide: Agent, others: Agent) -> None:
        self.game, self.seat, self.moves, self.agents = game, seat, moves, (guide, others)
        self.tables = np.tile(worlds.view(np.uint8), len(moves)).view(worlds.dtype)
        self.world = np.tile(np.arange(len(worlds)), len(moves))
        count, players = len(self.tables), int(worlds["players"][0])
        shape = (count, players if game.simultaneous else 1)
        self.seats, self.actions, self.deciders = np.zeros((3, *shape), np.int64)
        self.observations = np.empty((*shape, game.layout.size), np.float32)
        self.masks = np.empty((*shape, game.actions), np.int8)
        self.running, self._ended, self._cut = np.zeros((3, count), bool)
        self.rewards, self.earned = np.zeros((count, players), np.float32), np.zeros(count)
        self.owners = np.full((count, players), int(others is not guide))
        self.owners[:, seat] = 0

    def results(self, steps: int, rng: np.random.Generator) -> Doubles:
        """What the seat gets: [moves, worlds].

        A value head is asked at the seat's first choice after `steps`. With none, the deal is played out.
        """
        guide, tables, running = self.agents[0], self.tables, self.running
        value = guide.value if isinstance(guide, NeuralAgent) else None
        tables["rewards_score"] = by_score = value is not None and value.reward == "score"
        first_deal, luck = tables["deal"].copy(), rng.integers(1 << 60)
        self._step(show_all=True)
        running[:] = True
        for made in range(MOST_STEPS):
            if value and made == steps:
                self.owners[:, self.seat] = LEARNER
            if not self._choose(luck + made * len(tables) * self.seats.shape[1], rng):
                break
            if made == 0:
                self.actions[:, self.seat * self.game.simultaneous] = self.moves.repeat(len(tables) // len(self.moves))
            self._step()
            running &= tables["status"] == PLAYING
            if not value:
                running &= tables["deal"] == first_deal
        results = self.earned if by_score else self._standing()
        if value and isinstance(guide, NeuralAgent):
            asked = np.flatnonzero(~running & (tables["status"] == PLAYING))
            picks = asked * self.seats.shape[1] + self.seat * self.game.simultaneous
            future = value.scale * _ask_network(guide, self.observations.reshape(self.seats.size, -1), picks)[1]
            results[asked] = self.earned[asked] + future
        return results.reshape(len(self.moves), -1)

    def _step(self, show_all: bool = False) -> None:
        given = (self.tables, self.tables, self.actions, self.running, False, True, show_all)
        made = (self.seats, self.observations, self.masks, self.rewards, self._ended, self._cut)
        drivers(self.game).step(*given, *made, 0, len(self.tables))
        self.earned += self.rewards[:, self.seat]

    def _choose(self, luck: int, rng: np.random.Generator) -> bool:
        """Fill in the next actions, and say whether any world goes on."""
        needed, movers = np.zeros(2, bool), self.seats.shape[1]
        compiled_find_deciders()(
            self.masks, self.seats, self.owners, self.running, True, self.actions, self.deciders, needed
        )
        observations, masks = self.observations.reshape(self.seats.size, -1), self.masks.reshape(self.seats.size, -1)
        for index in np.flatnonzero(needed):
            agent, picks = self.agents[index], np.flatnonzero(self.deciders == index)
            rows, actions = picks // movers, self.actions.reshape(-1)
            if isinstance(agent, NeuralAgent):
                shared = luck + self.world[rows] * movers + picks % movers
                compiled_draw()(
                    _ask_network(agent, observations, picks)[0], masks, picks, shared, agent.greedy, actions
                )
            else:
                worlds, deals = functools.partial(self._worlds, rows, picks), self.world[rows].copy
                actions[picks] = ask(agent, observations[picks], masks[picks], rng, worlds, seeds=deals)
        return bool(self.running.any())

    def _worlds(self, rows: Ints, picks: Ints) -> Worlds:
        return Worlds(self.game, self.tables[rows], self.seats.ravel()[picks])

    def _standing(self) -> Doubles:
        payoffs = np.zeros((len(self.tables), self.game.table.SEATS))
        drivers(self.game).prospects(self.tables, payoffs)
        return payoffs[:, self.seat].copy()
