"""Many games, each with one seat for a learner and the other seats for its opponents. Both vector envs extend this."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from parlour_agents.evaluation.duplicate import labelled_rng
from parlour_agents.loading import load
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Doubles, Flags, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.envs.batches import Batch
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.seating.batch_runner import BatchRunner
from parlour_envs.seating.lineup import Lineup
from parlour_envs.seating.opponent_mix import OpponentMix, refuse_self
from parlour_envs.utils.checks import NotAnInteger, OrderError, as_array

MOST_REDEALS = 1000
NO_CHOICE = "With these options, games keep ending before the learner has had a choice."


def eliminated_payoffs(games: Batch) -> Doubles:
    """The payoff of an eliminated seat in each game. It is NaN where the seat must wait for the end to know."""
    payoffs = np.array([options.eliminated_payoff() for options in games.mix], float)
    return np.resize(payoffs, games.num_envs)


class SingleSeatGames:
    """A batch of games as seen by a learner that holds one seat in each.

    Each place in the batch is a stream: one game after another, in which the learner is asked only when it has a real
    choice. The learner takes `fixed_seat`, or else moves one seat to the left with each new game.
    """

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        opponents: OpponentMix,
        num_envs: int,
        fixed_seat: int | None = None,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        self.game = game
        self.observation_options = observation_options
        self.games = Batch(game, mix, num_envs, autoreset=False, copy=False)
        self.num_envs = self.games.num_envs
        if observation_options.events:
            self.games.listen()
        self._fixed_seat = fixed_seat
        self._runner: BatchRunner | None = None
        self._streams = np.arange(self.num_envs)
        self._eliminated_payoffs = eliminated_payoffs(self.games)
        self._may_leave = ~np.isnan(self._eliminated_payoffs)
        self.opponents: Any = list(opponents.choices)
        self._weights = opponents.shares if opponents.is_weighted else None
        self._read_opponents()

    @property
    def shares(self) -> Doubles:
        """How often each of `opponents` is drawn. Assign a list of weights to change that."""
        if self._weights is None:
            return np.full(len(self.opponents), 1 / len(self.opponents))
        return self._weights

    @shares.setter
    def shares(self, shares: Any) -> None:
        given = np.array(shares, float)
        if given.ndim != 1 or not ((given >= 0).all() and 0 < given.sum() < np.inf):
            raise InputError("shares must be a list of numbers of 0 or more, one for each opponent.")
        self._weights = given / given.sum()

    def history(self, stream: int) -> list[dict[str, Any]]:
        """Return all that the learner's seat has witnessed in one stream's game. The env needs `events=`."""
        return self.games.history(stream, self._seat_in(stream))

    def information_state(self, stream: int) -> str:
        """Return the information state of the learner's seat in one stream's game. The env needs `events=`."""
        return self.games.information_state(stream, self._seat_in(stream))

    def action_masks(self) -> Flags:
        """Return the learner's legal actions, with one row for each stream."""
        return self._learner_rows(self._started_runner().step.action_mask).view(bool)

    def close(self) -> None:
        self._runner = None
        self.games.close()

    def _read_opponents(self) -> None:
        """Load `opponents` and `shares`, which the user may have assigned or edited in place."""
        weights = () if self._weights is None else self._weights
        given = OpponentMix(self.opponents, weights)
        refuse_self(given)
        given.check_table_sizes([options.num_players for options in self.games.mix])
        self._opponent_mix = given.loaded(lambda agent: load(agent, self.game))
        if isinstance(self.opponents, Mapping):
            self._weights = given.shares
        if not isinstance(self.opponents, list):
            self.opponents = []
        self.opponents[:] = self._opponent_mix.choices
        self._weights_read = self.shares.tolist()

    def _follow_opponents(self, runner: BatchRunner) -> None:
        """Take up any change to `opponents` or `shares`. A game whose opponent has left the list draws again."""
        is_same_list = isinstance(self.opponents, list) and self.opponents == self._opponent_mix.choices
        if not is_same_list or self.shares.tolist() != self._weights_read:
            self._read_opponents()
        agents = self._opponent_mix.agents
        if agents != runner.agents:
            runner.set_agents(agents, [self._rng] * len(agents))
            orphans = np.flatnonzero(runner.seated.max(axis=1) >= len(agents))
            if len(orphans):
                self._draw_opponents(orphans)

    def _draw_opponents(self, streams: Ints) -> None:
        players = self._players[streams]
        choices = self._opponent_mix.choices
        if len(choices) == 1 and isinstance(choices[0], Lineup):
            # The opponents' moves share this generator, so a draw here would change the games that a seed gives.
            drawn = np.zeros(len(streams), np.int64)
        else:
            drawn = self._opponent_mix.draw(players, self._rng)
        seated = self._opponent_mix.seat(drawn, players, self.seats[streams], self.games.num_players)
        self._started_runner().seated[streams] = seated

    def _start(self, seed: int | None, deals: Ints | None = None) -> None:
        """Begin every stream. With no `seed`, the streams go on from their last. `deals` seeds each first game."""
        step = self.games.reset(deals, seed=seed)
        if seed is not None:
            self._rng = labelled_rng("opponents", seed)
        self._runner = BatchRunner(self.games, step)
        self._follow_opponents(self._runner)
        self._players = self.games.tables["players"].copy()
        self.seats = self._rng.integers(self._players)
        self._pending_rewards = np.zeros(self.num_envs)
        self._new_games(np.ones(self.num_envs, bool), dealt=True)

    def _new_games(self, fresh: Flags, dealt: bool = False) -> None:
        """Start new games in these streams. A game that ends before the learner has a choice is dealt again."""
        for _ in range(MOST_REDEALS):
            if not dealt:
                self.games.reset(where=fresh)
            streams = np.flatnonzero(fresh)
            if self._fixed_seat is None:
                self.seats[streams] = (self.seats[streams] + 1) % self._players[streams]
            else:
                self.seats[streams] = self._fixed_seat
            self._draw_opponents(streams)
            self._pending_rewards[streams] = 0
            fresh = self._play_to_learner(fresh.copy())
            if not fresh.any():
                return
            dealt = False
        raise InputError(NO_CHOICE)

    def _as_actions(self, actions: Any) -> Ints:
        chosen = as_array(actions, "actions")
        if chosen.dtype.kind not in "iu" or chosen.size != self.num_envs:
            raise NotAnInteger(f"step needs {self.num_envs} integer actions, not {chosen.size} of {chosen.dtype}.")
        return chosen.reshape(-1).astype(np.int64)

    def _move(self, actions: Ints, where: Flags) -> tuple[Doubles, Flags]:
        """Move in these streams, and play on to their next decisions. Return the rewards, and which episodes ended."""
        self._follow_opponents(self._started_runner())
        ended = self._play_to_learner(where.copy(), actions)
        rewards = self._pending_rewards * where
        self._pending_rewards[where] = 0
        return rewards, ended

    def _play_to_learner(self, running: Flags, actions: Ints | None = None) -> Flags:
        """Play the learner's `actions`, if any, and go on until it must decide again. Return the episodes that ended.

        An episode also ends when the learner is eliminated, if its payoff is then known.
        """
        runner = self._started_runner()
        tables = self.games.tables
        playing = running.copy()
        left_early = np.zeros(self.num_envs, bool)
        any_may_leave = self._may_leave.any()
        learner = None if actions is None else lambda games, movers: actions[games]
        while runner.move(running, learner):
            learner = None
            self._pending_rewards += runner.step.rewards[self._streams, self.seats]
            if any_may_leave:
                is_eliminated = (tables["eliminated"] >> self.seats) & 1 == 1
                leaving = running & self._may_leave & is_eliminated
                left_early |= leaving
                running &= ~leaving
        is_owed_payoff = left_early & (tables["rewards_score"] == 0)
        self._pending_rewards += np.where(is_owed_payoff, self._eliminated_payoffs, 0)
        return playing & (left_early | (tables["status"] != PLAYING))

    def _observations(self, over: Ints | None = None) -> Any:
        """`over` lists the streams whose episodes have ended, in which the seat to move may not be the learner's."""
        observations = self._learner_rows(self._started_runner().step.observation)
        if over is not None:
            observations[over] = self.games.observe(self.seats[over], games=over)["observation"]
        return self._apply_observation_options(observations, self._streams)

    def _final_observations(self, streams: Ints) -> list[Any]:
        observations = self.games.observe(self.seats[streams], games=streams)["observation"]
        seen = self._apply_observation_options(observations, streams)
        if not self.observation_options.events:
            return list(seen)
        pairs = zip(seen["events"], seen["observation"], strict=True)
        return [{"events": events, "observation": observation} for events, observation in pairs]

    def _apply_observation_options(self, observations: Floats, streams: Ints) -> Any:
        """The batch does not apply these options itself, because the opponents must keep their usual observations."""
        if not self.observation_options.memory:
            self.game.layout.forget(observations)
        if not self.observation_options.events:
            return observations
        events = self.games.handles(streams, self.seats[streams]).events(self.observation_options.events)
        return {"events": events, "observation": observations}

    def _seat_in(self, stream: int) -> int:
        self._started_runner()
        return self.seats[Allowed("", int, 0, self.num_envs - 1).check("stream", stream)]

    def _truncated(self) -> Flags:
        return self._started_runner().step.truncated

    def _picture(self, stream: int) -> Any:
        return self.games.render(stream, self._seat_in(stream))

    def _started_runner(self) -> BatchRunner:
        if self._runner is None:
            raise OrderError("Call reset() first: no games have been dealt yet.")
        return self._runner

    def _learner_rows(self, by_mover: Any) -> Any:
        movers = self.seats if self.game.simultaneous else 0
        return by_mover[self._streams, movers]
