"""The arrays and kernels that step many imagined games side by side. Search and the judging of moves share them."""

import functools
import math
from collections.abc import Callable

import numpy as np

from parlour_agents.planning.td_agent import TDAgent
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_envs.compiler.kernels import FLAG, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.machine import scramble
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints, copy_tables
from parlour_envs.core.table import PLAYING, blend
from parlour_envs.engine.drivers import drivers, observe_seats
from parlour_envs.seating.batch_runner import compiled_find_deciders

ValuedAgent = NeuralAgent | TDAgent  # These run our own network, and so may know the value of a position.


def _sample_actions(logits: Floats, masks: Bytes, indices: Ints, seeds: Ints, greedy: bool, actions: Ints) -> None:
    """Sample `actions[indices[row]]` from each row of logits, by the Gumbel-max trick.

    The noise depends only on the seed and the action. So after two different candidate moves, the play in one world
    goes on alike wherever it can, which lowers the variance of the comparison.
    """
    for row in range(len(indices)):
        mask = masks[indices[row]]
        best = -math.inf
        for action in range(len(mask)):
            if mask[action]:
                uniform = ((scramble(blend(seeds[row], action)) >> 10) + 0.5) * 2.0**-52
                noise = 0.0 if greedy else -math.log(-math.log(uniform))
                score = logits[row, action] + noise
                if not score <= best:  # Unlike `score > best`, this picks a legal action even if the logits are NaN.
                    best = score
                    actions[indices[row]] = action


@functools.cache
def compiled_sample_actions() -> Callable[..., None]:
    ints = array_of(np.int64)
    signature = (array_of(np.float32, 2), array_of(np.int8, 2), ints, ints, FLAG, ints)
    return kernel(_sample_actions, signature, hot=True)


def run_network(agent: NeuralAgent, observations: Floats, indices: Ints) -> tuple[Floats, Floats]:
    """Return the logits and values for `observations[indices]`, without the checks that `act` makes."""
    if agent.observation_options.memory:
        return agent.network(observations, indices)
    copies = observations[indices]
    agent.game.layout.forget(copies)
    return agent.network(copies, np.arange(len(copies)))


def rewards_to_come(agent: ValuedAgent, game: Game, tables: Tables, seats: Ints) -> Doubles:
    """Return the agent's estimate of the future rewards of one seat at each table. The agent must have a `value`."""
    if isinstance(agent, TDAgent):
        return agent.rewards_to_come(game, tables, seats)
    assert agent.value is not None
    observations, _ = observe_seats(game, tables, seats[:, None])
    _, values = run_network(agent, observations[:, 0], np.arange(len(tables)))
    return agent.value.scale * values.astype(np.float64)


class ImaginedGames:
    """Some tables that are played on, with no checks and no history. Every table has the same number of players.

    A *mover* is a seat that acts in a step. A turn-based game has one mover, and in a simultaneous game every seat is
    a mover. The `flat_` arrays are views with one row for each mover of each game.

    Attributes:
        owners: For each game and seat, the index of the agent that plays it. A game pauses when a seat whose owner is
            `LEARNER` has a choice to make.
        running: Which games the next step moves.
    """

    def __init__(self, game: Game, tables: Tables) -> None:
        self.game = game
        self.tables = tables
        count = len(tables)
        self.players = int(tables["players"][0])
        self.movers = self.players if game.simultaneous else 1
        self.owners = np.zeros((count, self.players), np.int64)
        self.running = np.zeros(count, bool)

        shape = (count, self.movers)
        self.seats = np.zeros(shape, np.int64)
        self.actions = np.zeros(shape, np.int64)
        self.deciders = np.zeros(shape, np.int64)
        self.observations = np.empty((*shape, game.layout.size), np.float32)
        self.masks = np.empty((*shape, game.actions), np.int8)
        self.rewards = np.zeros((count, self.players), np.float32)
        self._terminated = np.zeros(count, bool)
        self._truncated = np.zeros(count, bool)
        self.flat_observations = self.observations.reshape(self.seats.size, -1)
        self.flat_masks = self.masks.reshape(self.seats.size, -1)
        self.flat_actions = self.actions.reshape(-1)

        self._advance(self.running, skip_forced=False, show_all=True)  # No game is running, so this only observes.
        self.running[:] = tables["status"] == PLAYING

    def step(self, moving: Flags | None = None, skip_forced: bool = True) -> None:
        """Play `actions` in the `moving` games, which by default are all those that are running."""
        self._advance(self.running if moving is None else moving, skip_forced, show_all=False)
        self.running &= ~(self._terminated | self._truncated)

    def find_deciders(self, agents: int) -> Flags:
        """Fill in the forced moves and `deciders`, and return which of this many agents have a choice to make."""
        needed = np.zeros(agents, bool)
        pause = True
        compiled_find_deciders()(
            self.masks, self.seats, self.owners, self.running, pause, self.actions, self.deciders, needed
        )
        return needed

    def choose_with(self, agent: ValuedAgent, rows: Ints, seeds: Ints) -> None:
        """Choose the actions of these flat rows with the agent's network, and one seed for each row."""
        if isinstance(agent, TDAgent):
            self.flat_actions[rows] = agent.best_actions(self.game, copy_tables(self.tables, rows), seeds)
            return
        logits, _ = run_network(agent, self.flat_observations, rows)
        compiled_sample_actions()(logits, self.flat_masks, rows, seeds, agent.greedy, self.flat_actions)

    def _advance(self, moving: Flags, skip_forced: bool, show_all: bool) -> None:
        autoreset = False
        inputs = (self.tables, self.tables, self.actions, moving, autoreset, skip_forced, show_all)
        outputs = (self.seats, self.observations, self.masks, self.rewards, self._terminated, self._truncated)
        drivers(self.game).step(*inputs, *outputs, 0, len(self.tables))
