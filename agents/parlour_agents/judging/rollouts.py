"""Rollouts: games that a reference agent plays on, in every seat, from given positions."""

import functools
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from parlour_agents.base import Agent, RandomAgent
from parlour_agents.planning.imagined_games import ImaginedGames, compiled_sample_actions
from parlour_agents.planning.td_agent import TDAgent
from parlour_agents.policies.heuristic import HeuristicAgent, heuristic_actions
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_envs.compiler.kernels import array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.core.table import RAISE, blend
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import ask
from parlour_envs.seating.opponent_mix import LEARNER

MOST_AT_ONCE = 2048  # The rollouts in one batch. More would outgrow the processor's cache.


def can_be_reference(agent: Agent) -> bool:
    """Whether an agent can play rollouts. A rollout has no history, and a search in each would take far too long."""
    return not (agent.remembers or agent.is_slow)


def check_reference(agent: Agent, purpose: str) -> None:
    """Refuse an agent that cannot play rollouts. `purpose` says what the agent was wanted as."""
    if not can_be_reference(agent):
        habit = "searches" if agent.is_slow else "needs the history of its game"
        raise InputError(
            f"{agent.name} cannot be {purpose}, because it {habit}. That role means playing thousands of games "
            "from copies of the table. Use a fast agent without memory, such as ppo or heuristic."
        )


def draw_keys(rng: np.random.Generator, count: int) -> Ints:
    """Draw seeds for tables or for rollouts."""
    return rng.integers(1 << 61, size=count)


def _next_seeds(keys: Ints, deals: Ints, counts: Ints, games: Ints, seats: Ints, seeds: Ints) -> None:
    """Write a seed for each decision. `counts[game, seat]` holds the seat's latest deal, and its decisions in it."""
    for row in range(len(games)):
        game = games[row]
        count = counts[game, seats[row]]
        if count[0] != deals[row]:
            count[0] = deals[row]
            count[1] = 0
        count[1] += 1
        seeds[row] = blend(blend(blend(keys[game], deals[row]), seats[row]), count[1]) >> 1


@functools.cache
def compiled_next_seeds() -> Callable[..., None]:
    ints = array_of(np.int64)
    return kernel(_next_seeds, (ints, ints, array_of(np.int64, 3), ints, ints, ints))


class Rollouts(ImaginedGames):
    """Games in which the reference plays every seat.

    Rollouts with the same key share their random numbers: a seat's nth decision in a deal uses the same noise in each.
    So two rollouts that differ in one move go on alike wherever they can, and fall into step again at each new deal.

    Args:
        reference: The agent. It must pass `check_reference`.
        tables: The positions, which are played on in place.
        keys: A seed for each rollout.
        deals: A number for each rollout, which is equal where two rollouts hold the same hidden cards.
    """

    def __init__(self, reference: Agent, tables: Tables, keys: Ints, deals: Ints) -> None:
        super().__init__(reference.game, tables)
        self.reference = reference
        self._keys = keys
        self._deals = deals
        self._counts = np.zeros((len(tables), self.players, 2), np.int64)
        self.decisions = 0

    def choose(self) -> None:
        """Fill in the reference's next `actions`."""
        if not self.find_deciders(1)[0]:
            return
        rows = np.flatnonzero(self.deciders == 0)
        games = rows // self.movers
        seeds = np.empty(len(rows), np.int64)
        seats = self.seats.reshape(-1)[rows]
        compiled_next_seeds()(self._keys, self.tables["deal"][games], self._counts, games, seats, seeds)
        self.decisions += len(rows)

        # A user's subclass may play differently, so it is not enough to be an instance of one of these classes.
        reference = self.reference
        if type(reference) is NeuralAgent or type(reference) is TDAgent:
            self.choose_with(reference, rows, seeds)
        elif type(reference) is RandomAgent:
            equal_logits = np.zeros((len(rows), self.game.actions), np.float32)
            compiled_sample_actions()(equal_logits, self.flat_masks, rows, seeds, False, self.flat_actions)
        elif type(reference) is HeuristicAgent:
            self.flat_actions[rows] = heuristic_actions(
                self.game, self.flat_observations[rows], self.flat_masks[rows], seeds
            )
        else:
            seen = self.flat_observations[rows], self.flat_masks[rows]
            rng = np.random.default_rng(seeds[0])
            strict = self.tables["on_illegal"][0] == RAISE
            self.flat_actions[rows] = ask(reference, *seen, rng, no_worlds, strict, seeds=lambda: self._deals[games])

    def play(self, most_steps: int | None = None) -> None:
        """Play until every rollout has ended or paused, or for this many steps."""
        steps = 0
        while self.running.any() and steps != most_steps:
            self.choose()
            self.step()
            steps += 1

    def pause_at(self, seat: int) -> None:
        """From now on, stop each rollout when this seat has a choice to make."""
        self.owners[:, seat] = LEARNER

    def payoffs(self) -> Doubles:
        """Return the payoffs as [rollouts, seats]. A game that has not ended is judged as it stands."""
        payoffs = np.zeros((len(self.tables), self.players))
        drivers(self.game).standings(self.tables, payoffs)
        return payoffs


def no_worlds() -> NoReturn:
    raise AssertionError("A reference does not search.")


def redraw_chance(game: Game, tables: Tables, rng: np.random.Generator) -> None:
    """Give each table a future of its own: a new seed, and a new order for any stack whose order nobody has seen."""
    tables["seed"] = draw_keys(rng, len(tables))
    tables["rng"] = draw_keys(rng, len(tables))
    for name in game.unseen_stacks:
        stacks = tables[name]
        cards = stacks[..., 1 : 1 + stacks[..., 0].max()]
        order = rng.random(cards.shape)
        order[np.arange(cards.shape[-1]) >= stacks[..., :1]] = 1  # The empty places stay on top.
        cards[:] = np.take_along_axis(cards, order.argsort(axis=-1), axis=-1)
