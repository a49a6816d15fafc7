"""Information-set Monte Carlo tree search, for every turn-based game.

One tree of moves is grown for each decision. Every simulation walks it in a freshly resampled world,
among the moves that are legal there (Cowling, Powley and Whitehouse's single-observer ISMCTS).
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.planning.guided_search import tables_to_search, why_no_worlds
from parlour_envs.compiler.kernels import INT, array_of
from parlour_envs.core.cards import has, only
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import scramble, scratch, wipe
from parlour_envs.core.options import Allowed
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints, record_dtype
from parlour_envs.core.table import PLAYING, blend
from parlour_envs.engine.drivers import Drivers, drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError

DEFAULT_SIMULATIONS = 300
MOST_SIMULATIONS = 1_000_000
EXPLORATION = 1.5  # in standard deviations of the searching seat's results, so it suits any payoff
ROOT = 0
_AT_A_TIME = 5000  # simulations in one compiled call, during which Ctrl-C must wait


class Node:
    action: int
    mover: int
    parent: int
    child: int  # the first, or ROOT for none
    sibling: int
    visits: int
    offers: int  # simulations in which this move was legal
    total: float  # the mover's payoffs


NODE = record_dtype(Node)


@rule
def most_visited(nodes: Any) -> int:
    best = child = nodes[ROOT].child
    while child != ROOT:
        if (nodes[child].visits, nodes[child].total) > (nodes[best].visits, nodes[best].total):
            best = child
        child = nodes[child].sibling
    return nodes[best].action


@functools.cache
def compiled_search(kernels: Drivers) -> Callable[..., int]:
    game, referee = kernels.game, kernels.referee
    play, random_action, reimagine = referee.play, referee.random_action, referee.reimagine
    prospects, horizon = kernels.rules.prospects or kernels.rules.standing, game.horizon
    width, rows = game.row, game.table.ROWS

    @rule
    def select(table: Any, nodes: Any, node: int, spread: float, luck: int) -> tuple[int, int]:
        """The child with the best upper confidence bound and its action, or ROOT and a move not yet tried."""
        legal, best, chosen, untried = scratch(rows), -math.inf, ROOT, 0
        for row in range(rows):
            legal[row] = table.legal[row]
        child = nodes[node].child
        while child != ROOT:
            each = nodes[child]
            if each.mover == table.turn and has(legal[each.action // width], each.action % width):
                table.legal[each.action // width] &= ~only(each.action % width)
                each.offers += 1
                bound = each.total / each.visits + spread * math.sqrt(math.log(each.offers) / each.visits)
                if bound > best:
                    best, chosen = bound, child
            child = each.sibling
        for row in range(rows):
            untried |= table.legal[row]
        return (ROOT, random_action(table, 0, luck)) if untried else (chosen, nodes[chosen].action)

    def search(world: Tables, luck: int, first: int, stop: int, trial: Tables, nodes: Any, sums: Doubles) -> int:
        """Run some of one decision's simulations. `nodes` and `sums` carry the search from call to call."""
        move, table, seat = scratch(1), trial[0], world[0].turn
        if first == 0:
            wipe(nodes)
            wipe(sums)
        total, squares = sums[0], sums[1]
        for simulation in range(first, stop):
            draw = blend(luck, simulation)
            trial[0] = world[0]
            reimagine(table, seat, scramble(draw))
            spread = EXPLORATION * math.sqrt(max(1e-9, squares / (simulation or 1) - (total / (simulation or 1)) ** 2))
            node, in_tree, depth = ROOT, True, 0
            while table.status == PLAYING and (depth < horizon or in_tree):
                draw, depth = draw + 1, depth + 1
                if in_tree:
                    child, move[0] = select(table, nodes, node, spread, draw)
                    if child == ROOT:
                        child, in_tree, new = simulation + 1, False, nodes[simulation + 1]
                        new.action, new.mover, new.parent, new.offers = move[0], table.turn, node, 1
                        new.sibling, nodes[node].child = nodes[node].child, child
                    node = child
                else:
                    move[0] = random_action(table, 0, draw)
                play(table, move)
            if table.status == PLAYING:
                prospects(table, table.payoffs)
            total, squares = total + table.payoffs[seat], squares + table.payoffs[seat] ** 2
            while node != ROOT:
                nodes[node].visits += 1
                nodes[node].total += table.payoffs[nodes[node].mover]
                node = nodes[node].parent
        sums[0], sums[1] = total, squares
        return most_visited(nodes)

    room = (array_of(game.dtype), array_of(NODE), array_of(np.float64))
    return kernels.compile(search, INT, INT, INT, *room, hot=True)


def why_no_search(game: Game) -> str | None:
    if game.simultaneous:
        return f"ismcts needs a turn-based game, and {game.title} is simultaneous."
    return why_no_worlds(game, "ismcts")


class IsmctsAgent(Agent):
    """`simulations` is the budget for each decision."""

    name, searches = "ismcts", True

    def __init__(self, game: Game, seed: int | None = None, simulations: int = DEFAULT_SIMULATIONS) -> None:
        super().__init__(game, seed)
        if reason := why_no_search(game):
            raise InputError(reason)
        self.simulations = Allowed("", int, 1, MOST_SIMULATIONS).check("simulations", simulations)
        self.version = f"ismcts-v0:{self.simulations}"

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, worlds: Worlds | None = None) -> Ints:
        tables = tables_to_search(self, worlds, len(self.as_rows(observations, masks)[1]))
        assert worlds is not None
        actions = np.empty(len(tables), np.int64)
        search, budget = compiled_search(drivers(worlds.game)), self.simulations
        room = np.zeros(1, worlds.game.dtype), np.zeros(budget + 1, NODE), np.zeros(2)
        for row, luck in enumerate(rng.integers(1 << 61, size=len(tables)).tolist()):
            for first in range(0, budget, _AT_A_TIME):
                actions[row] = search(tables[row : row + 1], luck, first, min(first + _AT_A_TIME, budget), *room)
        return actions
