"""Play out candidate moves in resampled worlds, for guided search.

The rules, our network and the sampling of its actions are all compiled, so Python runs once for each step of all the
playouts together.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_envs.compiler.kernels import FLAG, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.machine import scramble
from parlour_envs.core.packs import members
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.core.table import PLAYING, blend
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.seating.actors import ask
from parlour_envs.seating.batch_runner import compiled_find_deciders
from parlour_envs.seating.opponent_mix import LEARNER

MOST_STEPS = 200  # A playout that is still going after this many steps is judged as it stands.
_GUIDE, _OTHERS = range(2)  # The indices of the two agents.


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


def _run_network(agent: NeuralAgent, observations: Floats, indices: Ints) -> tuple[Floats, Floats]:
    """Return the logits and values for `observations[indices]`, without the checks that `act` makes."""
    if agent.observation_options.memory:
        return agent.network(observations, indices)
    copies = observations[indices]
    agent.game.layout.forget(copies)
    return agent.network(copies, np.arange(len(copies)))


class Playouts:
    """One playout for each pair of a candidate move and a world.

    `seat` makes the candidate move. After that, `guide` plays in that seat and in its partners' seats, and `others`
    plays in the rest. Each sees only its own seat's observation of the world. A *mover* is a seat that acts in a step:
    a turn-based game has one mover, and in a simultaneous game every seat is a mover.
    """

    def __init__(self, game: Game, worlds: Tables, seat: int, moves: Ints, guide: Agent, others: Agent) -> None:
        self.game = game
        self.seat = seat
        self.moves = moves
        self.agents = (guide, others)
        self.num_worlds = len(worlds)
        # Copying the records as plain bytes is faster.
        self.tables = np.tile(worlds.view(np.uint8), len(moves)).view(worlds.dtype)
        self.world_of = np.tile(np.arange(len(worlds)), len(moves))

        count = len(self.tables)
        players = int(worlds["players"][0])
        self.movers = players if game.simultaneous else 1
        self.own_mover = seat if game.simultaneous else 0
        self.owners = np.full((count, players), _GUIDE if others is guide else _OTHERS)
        self.owners[:, seat if game.teams is None else members(int(worlds["team_of_seat"][0, seat]))] = _GUIDE
        self.running = np.zeros(count, bool)
        self.earned = np.zeros(count)  # The sum of the seat's rewards so far.

        # The compiled steps read and write these arrays.
        shape = (count, self.movers)
        self.seats = np.zeros(shape, np.int64)
        self.actions = np.zeros(shape, np.int64)
        self.deciders = np.zeros(shape, np.int64)
        self.observations = np.empty((*shape, game.layout.size), np.float32)
        self.masks = np.empty((*shape, game.actions), np.int8)
        self.rewards = np.zeros((count, players), np.float32)
        self._terminated = np.zeros(count, bool)
        self._truncated = np.zeros(count, bool)
        # These are views with one row for each mover of each playout.
        self._flat_observations = self.observations.reshape(self.seats.size, -1)
        self._flat_masks = self.masks.reshape(self.seats.size, -1)
        self._flat_actions = self.actions.reshape(-1)

    def results(self, steps: int, rng: np.random.Generator) -> Doubles:
        """Run the playouts, and return the seat's result in each, as an array of shape [moves, worlds].

        If the guide has a value head, a playout stops at the seat's first choice after `steps` steps. Its result is
        then the rewards so far plus the value. Otherwise the deal is played to its end.
        """
        guide = self.agents[_GUIDE]
        value = guide.value if isinstance(guide, NeuralAgent) else None
        by_score = value is not None and value.reward == "score"
        self.tables["rewards_score"] = by_score  # The rewards must be of the kind that the value head predicts.
        self._play(None if value is None else steps, rng)
        results = self.earned if by_score else self._prospects()
        if value and isinstance(guide, NeuralAgent):
            paused = np.flatnonzero(~self.running & (self.tables["status"] == PLAYING))
            _, values = _run_network(guide, self._flat_observations, paused * self.movers + self.own_mover)
            results[paused] = self.earned[paused] + value.scale * values
        return results.reshape(len(self.moves), -1)

    def _play(self, pause_after: int | None, rng: np.random.Generator) -> None:
        """Step every playout until the game ends, or until the seat's first choice after `pause_after` steps.

        If `pause_after` is None, a playout stops at the end of its deal.
        """
        first_deal = self.tables["deal"].copy()
        seed = int(rng.integers(1 << 60))
        self._step(show_all=True)  # No playout is running yet, so this only fills in the observations.
        self.running[:] = True
        for step in range(MOST_STEPS):
            if step == pause_after:
                self.owners[:, self.seat] = LEARNER  # A playout pauses when a learner has a choice to make.
            self._choose_actions(seed + step * self.seats.size, rng)
            if not self.running.any():
                break
            if step == 0:
                self.actions[:, self.own_mover] = self.moves.repeat(self.num_worlds)
            self._step()
            self.running &= self.tables["status"] == PLAYING
            if pause_after is None:
                self.running &= self.tables["deal"] == first_deal

    def _step(self, show_all: bool = False) -> None:
        autoreset, skip_forced = False, True
        inputs = (self.tables, self.tables, self.actions, self.running, autoreset, skip_forced, show_all)
        outputs = (self.seats, self.observations, self.masks, self.rewards, self._terminated, self._truncated)
        drivers(self.game).step(*inputs, *outputs, 0, len(self.tables))
        self.earned += self.rewards[:, self.seat]

    def _choose_actions(self, seed: int, rng: np.random.Generator) -> None:
        """Fill in the next actions of the playouts that are running, and stop any playout that is to pause."""
        has_decisions = np.zeros(len(self.agents), bool)
        pause = True
        compiled_find_deciders()(
            self.masks, self.seats, self.owners, self.running, pause, self.actions, self.deciders, has_decisions
        )
        for agent_index in np.flatnonzero(has_decisions):
            agent = self.agents[agent_index]
            indices = np.flatnonzero(self.deciders == agent_index)
            playouts, movers = np.divmod(indices, self.movers)
            if isinstance(agent, NeuralAgent):
                logits, _ = _run_network(agent, self._flat_observations, indices)
                seeds = seed + self.world_of[playouts] * self.movers + movers  # All the moves in a world share these.
                compiled_sample_actions()(logits, self._flat_masks, indices, seeds, agent.greedy, self._flat_actions)
            else:
                self._flat_actions[indices] = self._ask(agent, indices, playouts, rng)

    def _ask(self, agent: Agent, indices: Ints, playouts: Ints, rng: np.random.Generator) -> Ints:
        return ask(
            agent,
            self._flat_observations[indices],
            self._flat_masks[indices],
            rng,
            lambda: Worlds(self.game, self.tables[playouts], self.seats.ravel()[indices]),
            seeds=lambda: self.world_of[playouts],
        )

    def _prospects(self) -> Doubles:
        """Return the seat's payoff in each playout, or the game's estimate of the payoff if the game is not over."""
        payoffs = np.zeros((len(self.tables), self.game.table.SEATS))
        drivers(self.game).prospects(self.tables, payoffs)
        return payoffs[:, self.seat].copy()
