"""Many games stepped by one compiled call."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parlour_envs.compiler.kernels import INT, array_of, kernel
from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints, as_vectors
from parlour_envs.core.table import ENDED, TRUNCATED, blend, derive_seed
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.envs.table_env import TableEnv, refusal
from parlour_envs.errors import InputError
from parlour_envs.history.event_arrays import Shorts
from parlour_envs.history.event_log import EventLog
from parlour_envs.history.game_history import GameHistory
from parlour_envs.history.handles import SeatHandle, SeatHandles
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.pictures import Renderer
from parlour_envs.text.descriptions import legal_actions
from parlour_envs.utils.checks import OrderError, as_action, as_integers, as_seat, as_seed
from parlour_envs.utils.threads import ThreadPool

MOST_ENVS = 10_000_000
_LEAST_SHARE = 128  # games that repay waking a thread to step them
_LEAST_LIGHT_SHARE = 8192  # or to check or choose their actions


class Step(NamedTuple):
    """What a batch returns. There is one mover in a turn-based game; in a simultaneous one, every seat moves."""

    observation: Floats  # [envs, movers, size]
    action_mask: Bytes  # [envs, movers, actions]
    seat: Ints  # [envs, movers]
    rewards: Floats  # [envs, seats]
    terminated: Flags  # [envs]
    truncated: Flags  # [envs]


class Batch:
    """Games of one kind, side by side. Make one with `parlour_envs.batch`.

    Game `i` takes the options `mix[i % len(mix)]`. Where those differ in size, absent seats get zeros.
    One batch must not be called from two threads at once.
    """

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        num_envs: int,
        seed: int | None = None,
        autoreset: bool = True,
        threads: int = 1,
        copy: bool = True,
        skip_forced: bool = False,
        observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    ) -> None:
        if not isinstance(game, Game) or not isinstance(mix, Sequence) or not mix:
            raise InputError("A Batch needs a Game and a list of its options. `parlour_envs.batch` makes both.")
        self._blanks = np.zeros(len(mix), game.dtype)
        for index, options in enumerate(mix):
            self._blanks[index] = game.blank(options)[0]
        self.game, self.options, self.mix = game, mix[0], tuple(mix)
        self.num_envs: int = Allowed("", int, 1, MOST_ENVS).check("num_envs", num_envs)
        self.thread_pool = ThreadPool(threads)
        self.threads = self.thread_pool.threads
        self.skip_forced: bool = Allowed("", bool).check("skip_forced", skip_forced)
        self.autoreset: bool = Allowed("", bool).check("autoreset", autoreset)
        self.copy: bool = Allowed("", bool).check("copy", copy)
        self.num_players = max(options.num_players for options in mix)
        self.movers = self.num_players if game.simultaneous else 1
        self._first_seed = None if seed is None else as_seed(seed)
        self._tables = np.zeros(self.num_envs, game.dtype)
        self._everywhere = np.ones(self.num_envs, bool)
        self._dealt, self._luck = False, 0
        self._buffers: Step | None = None
        self._renderer, self.observation_options = Renderer(), observation_options
        self._event_log: EventLog | None = None
        self._records: dict[int, GameHistory] = {}
        if observation_options.events or self.options.render_mode:
            self.listen()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_renderer": Renderer(), "_buffers": None, "_tables": self._tables.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tables=state["_tables"].copy(), _blanks=state["_blanks"].copy())
        if self._event_log:
            self._event_log.tables = self._tables

    @property
    def tables(self) -> NDArray[Any]:
        """The games' records, read-only. They hold every hidden card, so never show them to an agent."""
        if not self._dealt:
            raise OrderError("Call reset() first: no games have been dealt yet.")
        view = self._tables.view()
        view.flags.writeable = False
        return view

    def reset(self, seeds: ArrayLike | None = None, where: ArrayLike | None = None, seed: int | None = None) -> Step:
        """Deal new games: all of them, or only `where` is true.

        `seeds` gives each game the deal of `env.reset(seed=...)`, and `seed` starts the batch afresh.
        Otherwise each game goes on from its last seed.
        """
        flags = self._flags(where, "where")
        if not self._dealt and not flags.all():
            raise OrderError("The first reset() must deal every game, so it cannot take `where`.")
        if seeds is not None:
            chosen = as_integers(seeds, "seeds")
            if chosen.shape != (self.num_envs,) or chosen.min() < 0:
                raise InputError(f"seeds must be {self.num_envs} numbers of 0 or more, one for each game.")
            large = chosen.dtype == np.uint64
            chosen = np.array([as_seed(each) for each in chosen] if large else chosen, np.int64)
        if seed is not None or not self._dealt:
            self._luck = as_seed(self._first_seed if seed is None else seed)
        if seeds is None:
            chosen = self._tables["seed"].copy()
            _derive_seeds(self.game.title)(chosen, self._luck if seed is not None or not self._dealt else -1)
        for index in [index for index in self._records if flags[index]]:
            self._records.pop(index).set_apart()
        drivers(self.game).reset(self._tables, self._blanks, chosen, flags)
        if self._event_log:
            self._event_log.begin(flags)
        self._dealt = True
        fresh = self.copy or self._buffers is None
        step = self._outputs()
        step.seat[:] = np.arange(self.movers) if self.game.simultaneous else self._tables["turn"][:, None]
        drivers(self.game).observe(self._tables, self._everywhere if fresh else flags, step.seat, *step[:2])
        if self.skip_forced:
            self._skip_openings(step, flags)
        step.rewards[:] = 0
        status = self._tables["status"]
        step.terminated[:], step.truncated[:] = status == ENDED, status == TRUNCATED
        return self._as_sensed(step)

    def step(self, actions: ArrayLike, active: ArrayLike | None = None) -> Step:
        """Make one move in every game, or only where `active` is true. An illegal action moves no game."""
        if not self._dealt:
            raise OrderError("Call reset() first: no games have been dealt yet.")
        chosen, shape = as_integers(actions, "actions"), (self.num_envs, self.movers)
        if chosen.shape != shape and (self.game.simultaneous or chosen.shape != shape[:1]):
            raise InputError(f"actions must have the shape {shape}, for [games, movers], not {chosen.shape}.")
        chosen = np.array(chosen, np.int64, order="C").reshape(shape)
        flags, kernels = self._flags(active, "active"), drivers(self.game)
        for index in self._share(kernels.first_refused, self._tables, chosen, flags, least=_LEAST_LIGHT_SHARE):
            if index >= 0:
                raise InputError(f"Game {index} of the batch: {self._refusal(index, chosen[index])}")
        fresh = self.copy or self._buffers is None
        step = self._outputs()
        if self._event_log:
            self._event_log.note(chosen, flags)
        self._advance(chosen, flags, self.autoreset, fresh, step)
        if self._event_log and self.autoreset:
            self._event_log.begin(over := step.terminated | step.truncated)
            self._records = {index: record for index, record in self._records.items() if not over[index]}
        if self.skip_forced and self.autoreset:
            self._skip_openings(step, step.terminated | step.truncated)
        return self._as_sensed(step)

    def random_actions(self) -> Ints:
        """A legal action for each mover, chosen uniformly by a generator that the cards do not share."""
        actions = np.empty((self.num_envs, self.movers), np.int64)
        choose = drivers(self.game).random_actions
        self._share(choose, self._playable(), self._next_luck(), actions, least=_LEAST_LIGHT_SHARE)
        return actions

    def play_out(self) -> Doubles:
        """Finish every game with random legal moves, making no observations. Returns the standing."""
        tables, luck = self._playable(), self._next_luck()
        if self._event_log:
            self._event_log.note_play_out(luck)
        self._share(drivers(self.game).play_out, tables, luck)
        self._buffers = None
        return self.standing()

    def observe(self, seats: ArrayLike, games: Ints | None = None) -> dict[str, NDArray[Any]]:
        """The view from one seat in each game (a number, or one for each game) or several ([games, seats]).

        `games` picks some of the games, by number.
        """
        tables = self._playable() if games is None else self._some(games)
        given, envs = as_integers(seats, "seats"), len(tables)
        if given.ndim > 2 or given.shape[:1] not in ((), (envs,)):
            raise InputError(f"seats must be one number, or a row for each of {envs} games, not {given.shape}.")
        if given.size and not 0 <= given.min() <= given.max() < self.num_players:
            raise InputError(f"Seats run from 0 to {self.num_players - 1}.")
        shape = given.shape or (envs,)
        columns = np.array(np.broadcast_to(given, shape), np.int64, order="C").reshape(envs, math.prod(shape[1:]))
        observations, masks = self._views(*columns.shape)
        drivers(self.game).observe(tables, np.ones(envs, bool), columns, observations, masks)
        if not self.observation_options.memory:
            self.game.layout.forget(observations)
        seen: dict[str, NDArray[Any]] = {
            "observation": observations.reshape(*shape, self.game.layout.size),
            "action_mask": masks.reshape(*shape, self.game.actions),
        }
        if self.observation_options.events:
            numbers = np.arange(self.num_envs)[... if games is None else games]
            events = self._events(numbers, columns)
            seen["events"] = events.reshape(*shape, *events.shape[2:])
        return seen

    def events(self) -> Shorts:
        """Each mover's last events, [games, movers, events, columns], newest last. The batch needs `events=`."""
        if not self.observation_options.events:
            raise InputError("This batch keeps no events. Make it with events=64, or however many you want.")
        turns, games = self._playable()["turn"][:, None], np.arange(self.num_envs)
        return self._events(
            games, np.tile(np.arange(self.movers), (len(games), 1)) if self.game.simultaneous else turns
        )

    def listen(self) -> None:
        """Keep each game's history from now on, as a batch with `events=` does from the start."""
        if self._event_log is None:
            self._event_log = EventLog(self.game, self.mix, self._blanks, self._tables, under_way=self._dealt)
            self._event_log.from_deal[self._tables["steps"] == 0] = True

    def history(self, game: int, seat: str | int | None = None) -> list[dict[str, Any]]:
        """All that a seat has witnessed in one of the games, as `env.history` gives it."""
        record = self._record(game)
        return record.history(None if seat is None else as_seat(seat, record.options.num_players))

    def information_state(self, game: int, seat: str | int) -> str:
        """Of a seat in one of the games, as `env.information_state` gives it."""
        record = self._record(game)
        return record.information_state(as_seat(seat, record.options.num_players))

    def handles(self, games: Ints, seats: Ints, owner: str = "") -> SeatHandles:
        """What an agent that remembers is handed, for these seats in these games. Each `owner` has its own memory."""
        games, seats = np.array(as_integers(games, "games")), np.array(as_integers(seats, "seats"))
        if games.ndim != 1 or games.shape != seats.shape or not ((games >= 0) & (games < self.num_envs)).all():
            raise InputError(f"handles needs a list of games from 0 to {self.num_envs - 1}, and a seat for each.")
        if not ((seats >= 0) & (seats < self._playable()["players"][games])).all():
            raise InputError(f"Seats run from 0 to {self.num_players - 1}.")

        def handle(row: int) -> SeatHandle:
            record, seat = self._record(int(games[row])), int(seats[row])
            return SeatHandle(record, seat, record.memories.setdefault((owner, seat), {}))

        return SeatHandles(self._listening(), games, seats, handle)

    def state(self) -> Floats:
        """Each whole table as a vector, hidden cards included. `game.state_layout` names its fields."""
        return as_vectors(self.game.table, self._playable())

    def standing(self) -> Doubles:
        """Each game's payoffs, [games, seats]: as it ended, or else as if it were judged now."""
        payoffs = np.zeros((self.num_envs, self.num_players))
        drivers(self.game).standings(self._playable(), payoffs)
        return payoffs

    def worlds(self, games: Ints, seats: Ints) -> Worlds:
        """What a search agent is handed, for decisions by these seats in these games."""
        return Worlds(self.game, self._some(games), seats)

    def render(self, game: int = 0, viewer: str | int | None = None) -> Any:
        """Draw one of the games, whole or from one seat, as `render_mode` asks."""
        index = Allowed("", int, 0, self.num_envs - 1).check("game", game)
        env = TableEnv(
            self.game, self.mix[index % len(self.mix)], ObservationOptions(memory=self.observation_options.memory)
        )
        env._tables, env._renderer = self._some(np.array([index])), self._renderer
        env._kept = self._record(index) if env.render_mode else None
        env._bind()
        return env.render(viewer)

    def close(self) -> None:
        """Close the window that `render` may have opened."""
        self._renderer.close()

    def _listening(self) -> EventLog:
        if self._event_log is None:
            raise InputError("This batch keeps no history. Make it with events=, or call listen() before reset().")
        self._playable()
        return self._event_log

    def _record(self, game: int) -> GameHistory:
        index = Allowed("", int, 0, self.num_envs - 1).check("game", game)
        if index not in self._records:
            self._records[index] = GameHistory(self._listening(), index)
        return self._records[index]

    def _events(self, games: Ints, seats: Ints) -> Shorts:
        events = self._listening().events(games.repeat(seats.shape[1]), seats.ravel(), self.observation_options.events)
        return events.reshape(*seats.shape, *events.shape[1:])

    def _as_sensed(self, step: Step) -> Step:
        if not self.observation_options.memory:
            self.game.layout.forget(step.observation)
        return step

    def _playable(self) -> NDArray[Any]:
        return self._tables if self._dealt else self.tables

    def _some(self, games: Ints) -> NDArray[Any]:
        """Copies of these games' tables, made as bytes: NumPy would copy them field by field."""
        as_bytes = self._playable().view(np.uint8).reshape(self.num_envs, -1)
        try:
            if games is None or isinstance(games, tuple | bool | np.bool_):
                raise IndexError
            return np.ascontiguousarray(as_bytes[games]).view(self.game.dtype).reshape(-1)
        except (IndexError, OverflowError):
            raise InputError(f"games must be numbers from 0 to {self.num_envs - 1}, not {brief(games)}.") from None

    def _next_luck(self) -> int:
        self._luck = blend(self._luck, 1)
        return self._luck

    def _flags(self, flags: ArrayLike | None, what: str) -> Flags:
        if flags is None:
            return self._everywhere
        array = np.asarray(flags)
        if array.shape != (self.num_envs,) or not (array.dtype == bool or np.isin(array, (0, 1)).all()):
            raise InputError(f"{what} must be {self.num_envs} true or false flags, one for each game.")
        return np.array(array, bool)

    def _views(self, *shape: int) -> tuple[Floats, Bytes]:
        return np.empty((*shape, self.game.layout.size), np.float32), np.empty((*shape, self.game.actions), np.int8)

    def _outputs(self) -> Step:
        envs = self.num_envs
        step = self._buffers or Step(
            *self._views(envs, self.movers),
            np.empty((envs, self.movers), np.int64),
            np.empty((envs, self.num_players), np.float32),
            np.empty(envs, bool),
            np.empty(envs, bool),
        )
        self._buffers = None if self.copy else step
        return step

    def _share(self, work: Callable[..., Any], *arguments: Any, least: int = _LEAST_SHARE) -> list[Any]:
        return self.thread_pool.share(work, self.num_envs, *arguments, least=least)

    def _advance(self, actions: Ints, active: Flags, autoreset: bool, show_all: bool, step: Step) -> None:
        inputs = (self._tables, self._blanks, actions, active, autoreset, self.skip_forced, show_all)
        self._share(drivers(self.game).step, *inputs, step.seat, step.observation, step.action_mask, *step[3:])

    def _skip_openings(self, step: Step, dealt: Flags) -> None:
        """Make the forced moves with which these new games begin, unless that would hide a reward or a game's end."""
        games, kernels = dealt.nonzero()[0], drivers(self.game)
        masks = step.action_mask[games]
        forced = masks.sum(axis=2, dtype=np.int32).max(axis=1) == 1
        if not forced.any():
            return
        active, actions = np.zeros(self.num_envs, bool), np.zeros(step.seat.shape, np.int64)
        active[games], actions[games] = forced, masks.argmax(axis=2)
        aside = Step._make([*step[:3], *map(np.empty_like, step[3:])])
        self._advance(actions, active, False, False, aside)
        if (hidden := active & (aside.rewards.any(axis=1) | aside.terminated | aside.truncated)).any():
            kernels.reset(self._tables, self._blanks, self._tables["seed"].copy(), hidden)
            if not self.game.simultaneous:
                step.seat[:, 0] = self._tables["turn"]
            kernels.observe(self._tables, hidden, step.seat, *step[:2])

    def _refusal(self, index: int, actions: Ints) -> str:
        table = self._tables[index]
        seats = range(table.players) if self.game.simultaneous else [int(table.turn)]
        try:
            numbers = [as_action(action, self.game.actions) for action in actions]
        except ValueError as outside:
            return str(outside)
        pairs = zip(seats, numbers, strict=False)
        return next(
            refusal(self.game, table, *pair)
            for pair in pairs
            if pair[1] not in legal_actions(self.game, table, pair[0])
        )


@functools.cache
def _derive_seeds(subject: str) -> Callable[[Ints, int], None]:
    def derive_seeds(seeds: Ints, root: int) -> None:
        """Each game's first seed from `root`, or if that is negative the one after its last."""
        for index in range(len(seeds)):
            seeds[index] = derive_seed(seeds[index], 0) if root < 0 else derive_seed(root, index + 1)

    return kernel(derive_seeds, (array_of(np.int64), INT), subject)
