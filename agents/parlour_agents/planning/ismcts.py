"""Information-set Monte Carlo tree search (ISMCTS), for any turn-based game.

This is the single-observer ISMCTS of Cowling, Powley and Whitehouse. One tree of moves is grown for each decision. Each
simulation resamples a world, and walks down the tree by the moves that are legal in that world. It adds one node, plays
on at random as far as the game's `horizon`, and credits the result to each move on its path. Each move is
credited with its own seat's payoff, so partners help each other, and the payoffs need not sum to zero.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.planning.beliefs import MOST_CANDIDATES, Belief, believed_worlds, check_belief
from parlour_agents.planning.world_checks import tables_to_search, why_no_worlds
from parlour_envs.compiler.kernels import FLAG, INT, array_of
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
EXPLORATION = 1.5  # The UCB constant, in standard deviations of the searching seat's results, so it suits any payoff.
ROOT = 0
NO_NODE = 0  # The root is nobody's child or sibling, so its index can also mean "none".
_SIMULATIONS_PER_CALL = 5000  # Ctrl-C has to wait until a compiled call returns.


class Node:
    """A move in the tree. Nodes are kept in one array, and refer to each other by index."""

    action: int
    mover: int  # The seat that makes the move.
    parent: int
    first_child: int
    next_sibling: int
    visits: int
    availability: int  # The number of simulations in which this move was legal.
    total_payoff: float  # The sum of the mover's payoffs over the visits.


NODE = record_dtype(Node)


@rule
def _add_child(nodes: Any, index: int, parent: int, action: int, mover: int) -> None:
    node = nodes[index]
    node.action = action
    node.mover = mover
    node.parent = parent
    node.availability = 1
    node.next_sibling = nodes[parent].first_child
    nodes[parent].first_child = index


@rule
def _back_up(nodes: Any, node: int, table: Any) -> None:
    """Credit a simulation's payoffs to every move on the path from the root to `node`."""
    while node != ROOT:
        nodes[node].visits += 1
        nodes[node].total_payoff += table.payoffs[nodes[node].mover]
        node = nodes[node].parent


@rule
def _most_visited_action(nodes: Any) -> int:
    best = child = nodes[ROOT].first_child
    while child != NO_NODE:
        if (nodes[child].visits, nodes[child].total_payoff) > (nodes[best].visits, nodes[best].total_payoff):
            best = child
        child = nodes[child].next_sibling
    return nodes[best].action


@rule
def _standard_deviation(total: float, total_of_squares: float, count: int) -> float:
    count = max(1, count)
    return math.sqrt(max(1e-9, total_of_squares / count - (total / count) ** 2))


@functools.cache
def compiled_search(kernels: Drivers) -> Callable[..., int]:
    """Compile the search for one game."""
    # Compiled code can use only plain functions and constants from this scope.
    game = kernels.game
    play = kernels.referee.play
    random_action = kernels.referee.random_action
    resample = kernels.referee.resample_world
    prospects = kernels.rules.prospects or kernels.rules.standing
    horizon = game.horizon
    # `table.legal` holds the legal actions as rows of bits.
    row_width = game.row
    num_rows = game.table.ROWS

    @rule
    def select(table: Any, nodes: Any, node: int, exploration: float, seed: int) -> tuple[int, int]:
        """Return `NO_NODE` and a random untried action if there is one, or else the best child by UCB and its action.

        The actions that have a child are removed from `table.legal`, which leaves the untried ones.
        """
        legal = scratch(num_rows)
        for row in range(num_rows):
            legal[row] = table.legal[row]
        best_bound = -math.inf
        best_child = NO_NODE
        child = nodes[node].first_child
        while child != NO_NODE:
            move = nodes[child]
            action_row, action_bit = move.action // row_width, move.action % row_width
            if move.mover == table.turn and has(legal[action_row], action_bit):
                table.legal[action_row] &= ~only(action_bit)
                move.availability += 1
                mean = move.total_payoff / move.visits
                bound = mean + exploration * math.sqrt(math.log(move.availability) / move.visits)
                if bound > best_bound:
                    best_bound = bound
                    best_child = child
            child = move.next_sibling
        untried = 0
        for row in range(num_rows):
            untried |= table.legal[row]
        if untried:
            return NO_NODE, random_action(table, 0, seed)
        return best_child, nodes[best_child].action

    def search(
        roots: Tables, resamples: bool, seed: int, first: int, stop: int, world: Tables, nodes: Any, sums: Doubles
    ) -> int:
        """Run the simulations from `first` up to `stop` for one decision, and return the best action.

        The simulations start from each of `roots` in turn. With `resamples`, each first makes a new world of its root.
        `world` is scratch space for one table. `nodes` and `sums` carry the search from one call to the next: `sums`
        holds the sum of the searching seat's results, and the sum of their squares.
        """
        action = scratch(1)
        table = world[0]
        seat = roots[0].turn
        if first == 0:
            wipe(nodes)
            wipe(sums)
        total = sums[0]
        total_of_squares = sums[1]
        for simulation in range(first, stop):
            simulation_seed = blend(seed, simulation)
            world[0] = roots[simulation % len(roots)]
            if resamples:
                resample(table, seat, scramble(simulation_seed))
            exploration = EXPLORATION * _standard_deviation(total, total_of_squares, simulation)
            node = ROOT
            in_tree = True
            depth = 0
            while table.status == PLAYING and (depth < horizon or in_tree):
                depth += 1
                if in_tree:
                    child, action[0] = select(table, nodes, node, exploration, simulation_seed + depth)
                    if child == NO_NODE:
                        child = simulation + 1  # Each simulation adds at most one node, so this index is free.
                        _add_child(nodes, child, node, action[0], table.turn)
                        in_tree = False
                    node = child
                else:
                    action[0] = random_action(table, 0, simulation_seed + depth)
                play(table, action)
            if table.status == PLAYING:
                prospects(table, table.payoffs)
            total += table.payoffs[seat]
            total_of_squares += table.payoffs[seat] ** 2
            _back_up(nodes, node, table)
        sums[0] = total
        sums[1] = total_of_squares
        return _most_visited_action(nodes)

    workspace = (array_of(game.dtype), array_of(NODE), array_of(np.float64))
    return kernels.compile(search, FLAG, INT, INT, INT, *workspace, hot=True)


def why_no_ismcts(game: Game) -> str | None:
    """Return the reason why ISMCTS cannot play this game, or None if it can."""
    if game.simultaneous:
        return f"ismcts needs a turn-based game, and {game.title} is simultaneous."
    return why_no_worlds(game, "ismcts")


class IsmctsAgent(Agent):
    """Runs `simulations` simulations for each decision, and plays the move that was visited most."""

    name = "ismcts"
    searches = True

    def __init__(self, game: Game, seed: int | None = None, simulations: int = DEFAULT_SIMULATIONS) -> None:
        super().__init__(game, seed)
        reason = why_no_ismcts(game)
        if reason:
            raise InputError(reason)
        self.simulations = Allowed("", int, 1, MOST_SIMULATIONS).check("simulations", simulations)
        self.version = f"ismcts-v0:{self.simulations}"

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, worlds: Worlds | None = None) -> Ints:
        observations, masks = self.as_rows(observations, masks)
        tables = tables_to_search(self, worlds, len(masks))
        assert worlds is not None
        search = compiled_search(drivers(worlds.game))
        world = np.zeros(1, worlds.game.dtype)
        nodes = np.zeros(self.simulations + 1, NODE)
        sums = np.zeros(2)
        actions = np.empty(len(tables), np.int64)
        seeds = rng.integers(1 << 61, size=len(tables)).tolist()
        for row, seed in enumerate(seeds):
            believed = self._believed_worlds(worlds, row, observations[row], rng)
            resamples = believed is None
            roots = tables[row : row + 1] if believed is None else believed
            for first in range(0, self.simulations, _SIMULATIONS_PER_CALL):
                stop = min(first + _SIMULATIONS_PER_CALL, self.simulations)
                actions[row] = search(roots, resamples, seed, first, stop, world, nodes, sums)
        return actions

    def _believed_worlds(
        self, worlds: Worlds, row: int, observation: Floats, rng: np.random.Generator
    ) -> Tables | None:
        """Return the worlds in which to search one decision, or None if each simulation is to resample its own."""
        return None


class WeighedIsmctsAgent(IsmctsAgent):
    """ISMCTS in worlds that are drawn by a user's belief. It has no version, since nothing identifies that code."""

    def __init__(self, game: Game, seed: int | None, simulations: int, weigh: Belief) -> None:
        super().__init__(game, seed, simulations)
        check_belief(weigh)
        self.weigh = weigh
        self.version = None

    def _believed_worlds(self, worlds: Worlds, row: int, observation: Floats, rng: np.random.Generator) -> Tables:
        return believed_worlds(self.weigh, worlds, row, observation, min(self.simulations, MOST_CANDIDATES), rng)
