"""Play out candidate moves in resampled worlds, for guided search.

The rules, our network and the sampling of its actions are all compiled, so Python runs once for each step of all the
playouts together.
"""

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.planning.imagined_games import ImaginedGames, ValuedAgent, run_network
from parlour_agents.planning.td_agent import TDAgent
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.packs import members
from parlour_envs.core.records import Doubles, Ints, copy_tables
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.seating.actors import ask
from parlour_envs.seating.opponent_mix import LEARNER

MOST_STEPS = 200  # A playout that is still going after this many steps is judged as it stands.
_GUIDE, _OTHERS = range(2)  # The indices of the two agents.


class Playouts(ImaginedGames):
    """One playout for each pair of a candidate move and a world.

    `seat` makes the candidate move. After that, `guide` plays in that seat and in its partners' seats, and `others`
    plays in the rest. Each sees only its own seat's observation of the world.
    """

    def __init__(self, game: Game, worlds: Tables, seat: int, moves: Ints, guide: Agent, others: Agent) -> None:
        self.world_of = np.tile(np.arange(len(worlds)), len(moves))
        super().__init__(game, copy_tables(worlds, self.world_of))
        self.seat = seat
        self.moves = moves
        self.agents = (guide, others)
        self.num_worlds = len(worlds)
        self.own_mover = seat if game.simultaneous else 0
        self.owners[:] = _GUIDE if others is guide else _OTHERS
        self.owners[:, seat if game.teams is None else members(int(worlds["team_of_seat"][0, seat]))] = _GUIDE
        self.earned = np.zeros(len(self.tables))  # The sum of the seat's rewards so far.

    def results(self, steps: int, rng: np.random.Generator) -> Doubles:
        """Run the playouts, and return the seat's result in each, as an array of shape [moves, worlds].

        If the guide has a value head, a playout stops at the seat's first choice after `steps` steps. Its result is
        then the rewards so far plus the value. Otherwise the deal is played to its end.
        """
        guide = self.agents[_GUIDE]
        value = guide.value if isinstance(guide, ValuedAgent) else None
        by_score = value is not None and value.reward == "score"
        self.tables["rewards_score"] = by_score  # The rewards must be of the kind that the value head predicts.
        self._play(None if value is None else steps, rng)
        results = self.earned if by_score else self._prospects()
        paused = np.flatnonzero(~self.running & (self.tables["status"] == PLAYING))
        if isinstance(guide, TDAgent):
            to_come = guide.rewards_to_come(
                self.game, copy_tables(self.tables, paused), np.full(len(paused), self.seat)
            )
            results[paused] = self.earned[paused] + to_come
        elif value and isinstance(guide, NeuralAgent):
            _, values = run_network(guide, self.flat_observations, paused * self.movers + self.own_mover)
            results[paused] = self.earned[paused] + value.scale * values
        return results.reshape(len(self.moves), -1)

    def _play(self, pause_after: int | None, rng: np.random.Generator) -> None:
        """Step every playout until the game ends, or until the seat's first choice after `pause_after` steps.

        If `pause_after` is None, a playout stops at the end of its deal.
        """
        first_deal = self.tables["deal"].copy()
        seed = int(rng.integers(1 << 60))
        for step in range(MOST_STEPS):
            if step == pause_after:
                self.owners[:, self.seat] = LEARNER  # A playout pauses when a learner has a choice to make.
            self._choose_actions(seed + step * self.seats.size, rng)
            if not self.running.any():
                break
            if step == 0:
                self.actions[:, self.own_mover] = self.moves.repeat(self.num_worlds)
            self.step()
            self.earned += self.rewards[:, self.seat]
            if pause_after is None:
                self.running &= self.tables["deal"] == first_deal

    def _choose_actions(self, seed: int, rng: np.random.Generator) -> None:
        """Fill in the next actions of the playouts that are running, and stop any playout that is to pause."""
        for agent_index in np.flatnonzero(self.find_deciders(len(self.agents))):
            agent = self.agents[agent_index]
            indices = np.flatnonzero(self.deciders == agent_index)
            playouts, movers = np.divmod(indices, self.movers)
            if isinstance(agent, ValuedAgent):
                seeds = seed + self.world_of[playouts] * self.movers + movers  # All the moves in a world share these.
                self.choose_with(agent, indices, seeds)
            else:
                self.flat_actions[indices] = self._ask(agent, indices, playouts, rng)

    def _ask(self, agent: Agent, indices: Ints, playouts: Ints, rng: np.random.Generator) -> Ints:
        return ask(
            agent,
            self.flat_observations[indices],
            self.flat_masks[indices],
            rng,
            lambda: Worlds(self.game, self.tables[playouts], self.seats.ravel()[indices]),
            seeds=lambda: self.world_of[playouts],
        )

    def _prospects(self) -> Doubles:
        """Return the seat's payoff in each playout, or the game's estimate of the payoff if the game is not over."""
        payoffs = np.zeros((len(self.tables), self.game.table.SEATS))
        drivers(self.game).prospects(self.tables, payoffs)
        return payoffs[:, self.seat].copy()
