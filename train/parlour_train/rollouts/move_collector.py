"""A collector for a learner that looks one move ahead. Each of its decisions is a whole move."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.planning.afterstates import END, LONGEST_MOVE, afterstate_view, make_moves, views_of
from parlour_agents.planning.td_agent import TDAgent
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Floats, Ints, copy_tables
from parlour_envs.core.table import ENDED
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_train.rollouts.collector import Collector


class Examples(NamedTuple):
    """Afterstates to learn from: `views[rows]` should have the values `targets`."""

    views: Floats
    rows: Ints
    targets: Floats


class MoveCollector(Collector):
    """Plays with a `TDAgent`, and keeps the afterstate of each of its moves in the real game.

    In the trajectories, the value of a decision is the Q-value of the move that was chosen. Generalised advantage
    estimation then gives each move's lambda-return. That return, less the move's own reward, is the target for the
    value of its afterstate.

    Attributes:
        noise: The scale of the Gumbel noise that is added to each move's Q-value, in order to explore.
    """

    def __init__(
        self, game: Game, mix: Sequence[BaseOptions], opponents: OpponentMix, num_envs: int, seed: int, rollout: int
    ) -> None:
        # The move that is under way in each game, and the table's count of steps when that move began.
        self._scripts = np.full((num_envs, LONGEST_MOVE + 1), END)
        self._began = np.zeros(num_envs, np.int64)
        super().__init__(game, mix, opponents, num_envs, seed)
        self.noise = 0.0
        self._rollout = rollout
        self.trajectories.make_room(2 * rollout)  # One rollout is played while the learner reads the one before.
        slots = len(self.trajectories.decisions)
        self._afterstates = np.zeros((slots, afterstate_view(game).layout.size), np.float32)
        self._rewards = np.zeros(slots)
        self._ended_game = np.zeros(slots, bool)
        self._taken = np.zeros(0, np.int64)

    def play(self, agent: TDAgent) -> None:
        """Play until a rollout is ready to take."""
        self.play_until(self._rollout, agent)

    def take(self, gamma: float, td_lambda: float, reward_scale: float) -> Examples:
        """Return the rollout that is ready. It stays as it is until the next call, even while more games are played."""
        self.trajectories.release(self._taken)
        self._taken = self.trajectories.take(self._rollout, gamma, td_lambda, reward_scale)
        slots = self._taken[~self._ended_game[self._taken]]
        decisions = self.trajectories.decisions[slots]
        targets = decisions["value"] + decisions["advantage"] - self._rewards[slots] / reward_scale
        return Examples(self._afterstates, slots, targets.astype(np.float32))

    def _begin_games(self, games: Ints) -> None:
        super()._begin_games(games)
        self._scripts[games] = END

    def _decide(self, policy: Any, critic: Any, games: Ints, movers: Ints) -> Ints:
        """Carry on each move that is under way, and choose a new move in the other games."""
        steps_made = self.games.tables["steps"][games] - self._began[games]
        actions = self._scripts[games, steps_made.clip(0, LONGEST_MOVE)]
        is_new = (actions == END) | (self._runner.step.action_mask[games, 0, actions] == 0)
        if is_new.any():
            actions[is_new] = self._choose_moves(policy, games[is_new])
        return actions

    def _choose_moves(self, agent: TDAgent, games: Ints) -> Ints:
        """Choose a move in each game, open a slot for it, and return its first action."""
        rng = self._policy_rng
        tables = copy_tables(self.games.tables, games)
        seats = tables["turn"].copy()
        moves = agent.judge(self.game, tables, rng.integers(1 << 61, size=len(games)))
        chosen = moves.best(self.noise * rng.gumbel(size=len(moves.q_values)))
        scripts = moves.scripts[chosen]
        self._scripts[games, :LONGEST_MOVE] = scripts
        self._began[games] = tables["steps"]

        # Only now that the move is settled is it played on a copy of the true table, to see what it will leave.
        slots = self.trajectories.spare_slots(len(games))
        self._afterstates[slots], self._rewards[slots] = make_moves(self.game, tables, seats, scripts)
        self._ended_game[slots] = tables["status"] == ENDED
        self.trajectories.decisions["value"][slots] = moves.q_values[chosen] / agent.value.scale
        self.trajectories.open(slots, games, seats, self._episodes)
        self._games_dealt_at_last_choice = self._games_dealt
        return scripts[:, 0]

    def _bootstrap(self, slots: Ints, policy: Any, critic: Any) -> None:
        decisions = self.trajectories.decisions[slots]
        if len(slots):
            tables = copy_tables(self.games.tables, decisions["table"])
            values = policy.values(views_of(self.game, tables, decisions["seat"].copy()))
            self.trajectories.decisions["next_value"][slots] = values / policy.value.scale
