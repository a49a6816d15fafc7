"""Many games, each with one seat for a learner and the rest for its opponents. The vector envs are built on this."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from parlour_agents.evaluation.duplicate import generator
from parlour_agents.loading import load
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Doubles, Flags, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.envs.batches import Batch
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.seating.actors import weighted
from parlour_envs.seating.batch_runner import LEARNER, BatchRunner
from parlour_envs.utils.checks import NotAnInteger, OrderError

MOST_REDEALS = 1000
NO_CHOICE = "With these options, games keep ending before the learner has had a choice."


def eliminated_payoffs(games: Batch) -> Doubles:
    """What an eliminated seat gets in each game. NaN where that is not known, and the seat must wait for the end."""
    return np.resize(np.array([each.eliminated_payoff() for each in games.mix], float), games.num_envs)


class SingleSeatGames:
    """Each game draws one of `opponents` for its table, or with `going_left` seats them all in order.

    The learner takes `fixed_seat`, or else moves left with each game.
    """

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        opponents: Any,
        num_envs: int,
        fixed_seat: int | None = None,
        going_left: bool = False,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        self.game, self.observation_options, self._fixed_seat, self._going_left = (
            game,
            observation_options,
            fixed_seat,
            going_left,
        )
        self.opponents = opponents if isinstance(opponents, Mapping) else list(opponents)
        self._shares: Doubles | None = None
        self.games = Batch(game, mix, num_envs, autoreset=False, copy=False)
        self.num_envs = self.games.num_envs
        if observation_options.events:
            self.games.listen()
        self._runner: BatchRunner | None = None
        self._streams = np.arange(self.num_envs)
        self._eliminated_payoffs = eliminated_payoffs(self.games)
        self._may_leave = ~np.isnan(self._eliminated_payoffs)
        self._load_opponents()

    @property
    def shares(self) -> Doubles:
        """How often each of `opponents` is drawn."""
        return np.full(len(self.opponents), 1 / len(self.opponents)) if self._shares is None else self._shares

    @shares.setter
    def shares(self, shares: Any) -> None:
        given = np.array(shares, float)
        if given.ndim != 1 or not ((given >= 0).all() and 0 < given.sum() < np.inf):
            raise InputError("shares must be a list of numbers of 0 or more, one for each opponent.")
        self._shares = given if np.isclose(given.sum(), 1, 0, 1e-9) else given / given.sum()

    def _load_opponents(self) -> None:
        listed, shares = weighted(self.opponents)
        if isinstance(self.opponents, Mapping):
            self._shares = shares
        if self._shares is not None and len(self._shares) != len(listed):
            raise InputError(f"There are {len(listed)} opponents, but {len(self._shares)} shares. Set both.")
        agents = [load(each, self.game) for each in listed]
        self.opponents = self.opponents if isinstance(self.opponents, list) else []
        self.opponents[:] = agents

    def _seat_opponents(self, runner: BatchRunner) -> None:
        """Take up any change to `opponents`. A game whose own has left the list draws another."""
        self._load_opponents()
        agents = list(self.opponents)
        if len(agents) == len(runner.agents) and all(map(operator.is_, agents, runner.agents)):
            return
        runner.seat(agents, [self._rng] * len(agents))
        if len(orphans := np.flatnonzero(runner.owners.max(axis=1) >= len(agents))):
            self._draw_opponents(orphans)

    def _draw_opponents(self, streams: Ints) -> None:
        owners, seats = self._dealt().owners, self.seats[streams]
        if self._going_left:
            owners[streams] = (np.arange(owners.shape[1]) - seats[:, None] - 1) % owners.shape[1]
        else:
            owners[streams] = self._rng.choice(len(self.shares), (len(streams), 1), p=self.shares)
        owners[streams, seats] = LEARNER

    def _start(self, seed: int | None, deals: Ints | None = None) -> None:
        """Begin every stream. With no `seed` they go on from the last, and `deals` gives each first game its own."""
        step = self.games.reset(deals, seed=seed)
        if seed is not None:
            self._rng = generator("opponents", seed)
        self._runner = BatchRunner(self.games, step, [], [])
        self._seat_opponents(self._runner)
        self._players = self.games.tables["players"].copy()
        self.seats = self._rng.integers(self._players)
        self._owed = np.zeros(self.num_envs)
        self._new_games(np.ones(self.num_envs, bool), dealt=True)

    def _as_actions(self, actions: Any) -> Ints:
        chosen = np.asarray(actions)
        if chosen.dtype.kind not in "iu" or chosen.size != self.num_envs:
            raise NotAnInteger(f"step needs {self.num_envs} integer actions, not {chosen.size} of {chosen.dtype}.")
        return chosen.reshape(-1).astype(np.int64)

    def _move(self, actions: Ints, where: Flags) -> tuple[Doubles, Flags]:
        """Move in these streams, and play on to their next decisions. Gives the rewards, and which episodes ended."""
        self._seat_opponents(self._dealt())
        ended, rewards = self._play(where.copy(), actions), self._owed * where
        self._owed[where] = 0
        return rewards, ended

    def _observations(self, over: Ints | None = None) -> Any:
        """`over` lists streams whose episodes have ended, and whose seats may therefore not be the ones to move."""
        observations = self._mine(self._dealt().step.observation)
        if over is not None:
            observations[over] = self.games.observe(self.seats[over], games=over)["observation"]
        return self._sensed(observations, self._streams)

    def _final_observations(self, streams: Ints) -> list[Any]:
        seen = self._sensed(self.games.observe(self.seats[streams], games=streams)["observation"], streams)
        return (
            [dict(zip(seen, each, strict=True)) for each in zip(*seen.values(), strict=True)]
            if self.observation_options.events
            else list(seen)
        )

    def _sensed(self, observations: Floats, streams: Ints) -> Any:
        """The senses are the learner's alone, so the batch does not know of them."""
        if not self.observation_options.memory:
            self.game.layout.forget(observations)
        if not self.observation_options.events:
            return observations
        events = self.games.handles(streams, self.seats[streams]).events(self.observation_options.events)
        return {"events": events, "observation": observations}

    def history(self, stream: int) -> list[dict[str, Any]]:
        """All that the learner's seat has witnessed in one stream's game. It needs `events=`."""
        return self.games.history(stream, self._seat_in(stream))

    def information_state(self, stream: int) -> str:
        """Of the learner's seat in one stream's game. It needs `events=`."""
        return self.games.information_state(stream, self._seat_in(stream))

    def _seat_in(self, stream: int) -> int:
        self._dealt()
        return self.seats[Allowed("", int, 0, self.num_envs - 1).check("stream", stream)]

    def _truncated(self) -> Flags:
        return self._dealt().step.truncated

    def _picture(self, stream: int) -> Any:
        self._dealt()
        return self.games.render(stream, self.seats[stream])

    def action_masks(self) -> Flags:
        return self._mine(self._dealt().step.action_mask).view(bool)

    def _dealt(self) -> BatchRunner:
        if self._runner is None:
            raise OrderError("Call reset() first: no games have been dealt yet.")
        return self._runner

    def _mine(self, by_mover: Any) -> Any:
        return by_mover[self._streams, self.seats if self.game.simultaneous else 0]

    def _play(self, running: Flags, actions: Ints | None = None) -> Flags:
        """Play until the learner must decide in each of these games. Returns the episodes that ended first."""
        runner, tables, playing = self._dealt(), self.games.tables, running.copy()
        out, any_may_leave = np.zeros(self.num_envs, bool), self._may_leave.any()
        learner = None if actions is None else lambda games, movers: actions[games]
        while runner.move(running, learner):
            learner = None
            self._owed += runner.step.rewards[self._streams, self.seats]
            if any_may_leave:
                eliminated = running & self._may_leave & (tables["eliminated"] >> self.seats & 1 == 1)
                out |= eliminated
                running &= ~eliminated
        self._owed += np.where(out & (tables["rewards_score"] == 0), self._eliminated_payoffs, 0)
        return playing & (out | (tables["status"] != PLAYING))

    def _new_games(self, fresh: Flags, dealt: bool = False) -> None:
        """Start new games, again and again where one ends before the learner has had a choice."""
        for _ in range(MOST_REDEALS):
            if not dealt:
                self.games.reset(where=fresh)
            streams = np.flatnonzero(fresh)
            moved = (self.seats[streams] + 1) % self._players[streams]
            self.seats[streams] = moved if self._fixed_seat is None else self._fixed_seat
            self._draw_opponents(streams)
            self._owed[streams] = 0
            fresh, dealt = self._play(fresh.copy()), False
            if not fresh.any():
                return
        raise InputError(NO_CHOICE)

    def close(self) -> None:
        self._runner = None
        self.games.close()
