"""Many games stepped by one compiled call."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parlour_envs.compiler.kernels import INT, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import Allowed, BaseOptions, brief
from parlour_envs.core.records import Bytes, Doubles, Flags, Floats, Ints, as_vectors, copy_tables
from parlour_envs.core.table import ENDED, TRUNCATED, blend, derive_seed
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.seals import seal, unsealed
from parlour_envs.engine.worlds import Worlds, worlds_in_play
from parlour_envs.envs.copies import CopyDetector, with_own_arrays
from parlour_envs.envs.table_env import TableEnv, refusal
from parlour_envs.errors import InputError
from parlour_envs.history.event_arrays import Shorts
from parlour_envs.history.event_log import EventLog
from parlour_envs.history.game_history import GameHistory
from parlour_envs.history.handles import SeatHandle, SeatHandles
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.pictures import Renderer
from parlour_envs.text.descriptions import legal_actions
from parlour_envs.utils.checks import OrderError, as_action, as_array, as_integers, as_seat, as_seed
from parlour_envs.utils.threads import ThreadPool

MOST_ENVS = 10_000_000
# Waking a thread takes time, so a thread is given at least this many games: to step, or for lighter work.
_LEAST_GAMES_TO_STEP = 128
_LEAST_GAMES_FOR_LIGHT_WORK = 8192
_NO_ROOT = -1  # tells `_derive_seeds` to continue from each game's last seed
_NO_PAST = "A game that was started from `tables` has no past, so this batch can give no histories and no handles."


class Step(NamedTuple):
    """What `Batch.reset` and `Batch.step` return.

    A mover is a seat that must act next. A turn-based game has one mover. In a simultaneous game every seat is a mover.

    Attributes:
        observation: What each mover sees, as `float32` of shape [games, movers, observation size].
        action_mask: 1 for each legal action and 0 for the others, as `int8` of shape [games, movers, actions].
        seat: The number of each mover's seat, of shape [games, movers].
        rewards: What this step paid to every seat, whether or not it moved, of shape [games, seats].
        terminated: Whether each game has ended, of shape [games]. With `autoreset`, the observation, mask and seat
            then belong to the next game, and the rewards to the game that ended.
        truncated: Whether each game was cut short by `max_cycles`, of shape [games].
    """

    observation: Floats
    action_mask: Bytes
    seat: Ints
    rewards: Floats
    terminated: Flags
    truncated: Flags


class Batch:
    """Many games of one kind, all stepped by one compiled call. This is the fastest way to play.

    Make a batch with `parlour_envs.batch`, unless its games need different options. Do not call one batch from two
    threads at once. A method that needs games in progress raises `RuntimeError` if it is called before `reset`.

    Args:
        game: The game to play.
        mix: One or more sets of options, each from `game.configure`. Game `i` uses `mix[i % len(mix)]`. If they differ
            in `num_players`, arrays have room for the largest table, and hold zeros for absent seats.
        num_envs: The number of games.
        seed: The seed from which every deal follows. With None, each game has a random seed of its own.
        autoreset: Whether a finished game is replaced by a new game within the same step.
        threads: The number of threads that share the work. The results do not depend on it.
        copy: Whether each step returns new arrays. With False, each step overwrites the same arrays, which is faster.
        skip_forced: Whether a step also makes any following moves in which nobody has a choice. The step's rewards
            then cover all of those moves.
        observation_options: The settings of `events` and `memory`.

    Attributes:
        options: The first set of options in `mix`.
        num_players: The number of seats at the largest table.
        movers: How many seats act in each step: 1 in a turn-based game, or else `num_players`.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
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
        self._blanks = np.zeros(len(mix), game.dtype)  # for each set of options, the table from which a game starts
        for index, options in enumerate(mix):
            self._blanks[index] = game.blank(options)[0]
        self.game = game
        self.mix = tuple(mix)
        self.options = mix[0]
        self.observation_options = observation_options
        self.num_envs: int = Allowed("", int, 1, MOST_ENVS).check("num_envs", num_envs)
        self.thread_pool = ThreadPool(threads)
        self.threads = self.thread_pool.threads
        self.skip_forced: bool = Allowed("", bool).check("skip_forced", skip_forced)
        self.autoreset: bool = Allowed("", bool).check("autoreset", autoreset)
        self.copy: bool = Allowed("", bool).check("copy", copy)
        self.num_players = max(options.num_players for options in mix)
        self.movers = self.num_players if game.simultaneous else 1

        self._first_seed = None if seed is None else as_seed(seed)
        self._action_seed = 0  # for random actions, which must not draw on the generators that deal the cards
        self._tables = np.zeros(self.num_envs, game.dtype)
        self._all_games = np.ones(self.num_envs, bool)
        self._dealt = False
        self._from_tables = np.zeros(self.num_envs, bool)  # the games that were started by `reset(tables=...)`
        self._seeded = np.full(self.num_envs, seed is not None)  # the games whose seeds follow from a user's seed
        self._copy_detector = CopyDetector()
        self._shared: Flags | None = None  # the unseeded games whose seeds a copy of this batch has too
        self._buffers: Step | None = None  # the arrays that every step overwrites, if `copy` is false
        self._renderer = Renderer()
        self._event_log: EventLog | None = None
        self._histories: dict[int, GameHistory] = {}  # by game, made when they are first needed
        if observation_options.events or self.options.render_mode:
            self.listen()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_renderer": Renderer()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_own_arrays(state))
        if self._buffers:
            self._buffers = Step(**with_own_arrays(self._buffers._asdict()))
        if self._event_log:
            self._event_log.tables = self._tables

    @property
    def tables(self) -> NDArray[Any]:
        """A read-only array with each game's table record. It holds every hidden card, so never show it to an agent."""
        view = self._dealt_tables().view()
        view.flags.writeable = False
        return view

    @property
    def is_seeded(self) -> bool:
        """Whether every game's seed follows from a seed that you gave."""
        return np.count_nonzero(self._seeded) == self.num_envs

    def reset(
        self,
        seeds: ArrayLike | None = None,
        where: ArrayLike | None = None,
        seed: int | None = None,
        tables: Tables | None = None,
    ) -> Step:
        """Deal new games, or start the games from tables that you give.

        If no seed is given, each game's seed follows from its previous seed, or is random if it was never seeded.

        Args:
            seeds: A seed for each game. A game then gets the same deal as a single env gets from `reset(seed=...)`.
            where: A flag for each game. Only the flagged games are dealt again. By default, all are.
            seed: One seed for the whole batch, which starts it afresh as if it had been made with this seed.
            tables: A table for each game, from `Worlds.draw` or `copy_tables`. Each game carries on from a copy of its
                table, and no forced move is skipped before the first step. A table has no past, so the batch must keep
                no histories. It must also have `autoreset=False`.

        Returns:
            The first `Step` of the new games, with the current observations of any other games. All rewards are zero.

        Raises:
            InputError: If a seed is not a whole number of 0 or more, or `seeds` or `where` has the wrong length.
                Also if `tables` comes with a seed or does not suit the batch, or if a table was edited, built by hand,
                or made for another game or other options. No game changes in any of these cases.
            RuntimeError: If the first `reset` leaves some games out.
        """
        flags = self._flags(where, "where")
        if not self._dealt and not flags.all():
            raise OrderError("The first reset() must deal every game, so it cannot take `where`.")
        if tables is None:
            self._deal(flags, seeds, seed)
        elif seeds is None and seed is None:
            self._start_from(tables, flags)
        else:
            raise InputError("reset takes tables or seeds, but not both: a table already holds its future chance.")
        self._from_tables[flags] = tables is not None
        self._dealt = True

        # Arrays that are being reused already hold the observations of the games that were not dealt again.
        to_observe = self._all_games if self._buffers is None or self.copy else flags
        step = self._outputs()
        self._observe_movers(step, to_observe)
        if self.skip_forced and tables is None:
            self._skip_openings(step, flags)
        step.rewards[:] = 0
        step.terminated[:] = self._tables["status"] == ENDED
        step.truncated[:] = self._tables["status"] == TRUNCATED
        if not self.observation_options.memory:
            self.game.layout.forget(step.observation)
        return step

    def step(self, actions: ArrayLike, active: ArrayLike | None = None) -> Step:
        """Make one move in every game.

        Args:
            actions: Integers of shape [games, movers]. For a turn-based game, the shape [games] also works.
            active: A flag for each game. Only the flagged games move, and the others' actions are ignored.

        Returns:
            The `Step` that follows.

        Raises:
            InputError: If an argument has the wrong shape, or an action is outside the action space. Also if an action
                is illegal and `on_illegal` is `"raise"`, as it is by default. No game moves in any of these cases.
        """
        tables = self._dealt_tables()
        chosen = as_integers(actions, "actions")
        shape = (self.num_envs, self.movers)
        if chosen.shape != shape and (self.game.simultaneous or chosen.shape != (self.num_envs,)):
            raise InputError(f"actions must have the shape {shape}, for [games, movers], not {chosen.shape}.")
        chosen = np.array(chosen, np.int64, order="C").reshape(shape)
        flags = self._flags(active, "active")
        first_refused = drivers(self.game).first_refused
        for index in self._in_threads(first_refused, tables, chosen, flags, least=_LEAST_GAMES_FOR_LIGHT_WORK):
            if index >= 0:
                raise InputError(f"Game {index} of the batch: {self._refusal(index, chosen[index])}")

        observe_all = self._buffers is None or self.copy
        step = self._outputs()
        if self._event_log:
            self._event_log.note_moves(chosen, flags)
        self._advance(chosen, flags, self.autoreset, observe_all, step)
        if self.autoreset:
            self._replace_shared_deals(step)
        if self._event_log and self.autoreset:
            over = step.terminated | step.truncated
            self._event_log.note_new_games(over)
            self._histories = {index: history for index, history in self._histories.items() if not over[index]}
        if self.skip_forced and self.autoreset:
            self._skip_openings(step, step.terminated | step.truncated)
        if not self.observation_options.memory:
            self.game.layout.forget(step.observation)
        return step

    def random_actions(self) -> Ints:
        """Choose a legal action uniformly at random for each mover. This does not affect the cards that are dealt.

        Returns:
            Actions of shape [games, movers], ready for `step`.
        """
        tables = self._dealt_tables()
        actions = np.empty((self.num_envs, self.movers), np.int64)
        choose = drivers(self.game).random_actions
        self._in_threads(choose, tables, self._next_action_seed(), actions, least=_LEAST_GAMES_FOR_LIGHT_WORK)
        return actions

    def play_out(self) -> Doubles:
        """Finish every game with random legal moves. This is faster than stepping, since it makes no observations.

        Returns:
            Each game's payoffs, of shape [games, seats].
        """
        tables = self._dealt_tables()
        seed = self._next_action_seed()
        if self._event_log:
            self._event_log.note_play_out(seed)
        self._in_threads(drivers(self.game).play_out, tables, seed)
        self._buffers = None
        return self.standing()

    def observe(self, seats: ArrayLike, games: Ints | None = None) -> dict[str, NDArray[Any]]:
        """Get what some seats see, whether or not they are to move.

        Args:
            seats: One seat for all the games, a seat for each game, or several for each with the shape [games, seats].
            games: The numbers of the games to look at. By default, all of them.

        Returns:
            A dict with `"observation"` and `"action_mask"`, and `"events"` if the batch was made with `events=N`. Each
                array has a row for each game, and then an axis for the seats if `seats` has two axes.

        Raises:
            InputError: If a seat or a game is out of range, or `seats` has the wrong shape.
        """
        tables = self._dealt_tables() if games is None else self._copy_tables(games)
        count = len(tables)
        given = as_integers(seats, "seats")
        if given.ndim > 2 or given.shape[:1] not in ((), (count,)):
            raise InputError(f"seats must be one number, or a row for each of {count} games, not {given.shape}.")
        if given.size and not 0 <= given.min() <= given.max() < self.num_players:
            raise InputError(f"Seats run from 0 to {self.num_players - 1}.")
        shape = given.shape or (count,)
        seats_per_game = math.prod(shape[1:])
        columns = np.array(np.broadcast_to(given, shape), np.int64, order="C").reshape(count, seats_per_game)
        observations, masks = self._empty_views(count, seats_per_game)
        drivers(self.game).observe(tables, np.ones(count, bool), columns, observations, masks)
        if not self.observation_options.memory:
            self.game.layout.forget(observations)
        seen: dict[str, NDArray[Any]] = {
            "observation": observations.reshape(*shape, self.game.layout.size),
            "action_mask": masks.reshape(*shape, self.game.actions),
        }
        if self.observation_options.events:
            numbers = np.arange(self.num_envs)
            events = self._events(numbers if games is None else numbers[games], columns)
            seen["events"] = events.reshape(*shape, *events.shape[2:])
        return seen

    def events(self) -> Shorts:
        """Get the last events that each mover witnessed.

        Returns:
            `int16` of shape [games, movers, events, columns], newest last. `game.event_layout` names the columns.

        Raises:
            InputError: If the batch was not made with `events=N`.
        """
        if not self.observation_options.events:
            raise InputError("This batch keeps no events. Make it with events=64, or however many you want.")
        turns = self._dealt_tables()["turn"]
        seats = np.tile(np.arange(self.movers), (self.num_envs, 1)) if self.game.simultaneous else turns[:, None]
        return self._events(np.arange(self.num_envs), seats)

    def listen(self) -> None:
        """Start keeping each game's history, which `history`, `information_state` and `handles` need.

        Call this before `reset`, since a game that is under way gets a history only from this point. A batch that was
        made with `events=N` or a `render_mode` keeps histories from the start.

        Raises:
            InputError: If a game was started from `tables`, and so has no past.
        """
        if self._from_tables.any():
            raise InputError(_NO_PAST)
        if self._event_log is None:
            self._event_log = EventLog(self.game, self.mix, self._blanks, self._tables, under_way=self._dealt)
            self._event_log.from_deal[self._tables["steps"] == 0] = True

    def history(self, game: int, seat: str | int | None = None) -> list[dict[str, Any]]:
        """List the events that a seat has witnessed in one of the games.

        Args:
            game: The game's number in the batch.
            seat: The seat's name or number. With None, every event is listed, including those that show hidden cards.

        Returns:
            A dict for each event, oldest first, as from `TableEnv.history`.

        Raises:
            InputError: If the game or seat is out of range, or the batch keeps no histories. See `listen`.
        """
        history = self._history_of(game)
        return history.history(None if seat is None else as_seat(seat, history.options.num_players))

    def information_state(self, game: int, seat: str | int) -> str:
        """Get a seat's whole history in one of the games as a string.

        Args:
            game: The game's number in the batch.
            seat: The seat's name or number.

        Returns:
            The same string as from `TableEnv.information_state`.

        Raises:
            InputError: If the game or seat is out of range, or the batch keeps no histories. See `listen`.
        """
        history = self._history_of(game)
        return history.information_state(as_seat(seat, history.options.num_players))

    def handles(self, games: Ints, seats: Ints, owner: str = "") -> SeatHandles:
        """Get the handles through which an agent that remembers reads its seats' histories.

        Args:
            games: The numbers of some games in the batch.
            seats: A seat's number for each of those games.
            owner: A name for the agent that gets the handles. Each name has its own `memory` for a seat, so that two
                agents which are asked about the same seat do not share one.

        Returns:
            A `SeatHandle` for each pair of game and seat.

        Raises:
            InputError: If a game or seat is out of range, `games` and `seats` differ in length, or the batch keeps no
                histories. See `listen`.
        """
        games = np.array(as_integers(games, "games"))
        seats = np.array(as_integers(seats, "seats"))
        if games.ndim != 1 or games.shape != seats.shape or not ((games >= 0) & (games < self.num_envs)).all():
            raise InputError(f"handles needs a list of games from 0 to {self.num_envs - 1}, and a seat for each.")
        if not ((seats >= 0) & (seats < self._dealt_tables()["players"][games])).all():
            raise InputError(f"Seats run from 0 to {self.num_players - 1}.")

        def handle(row: int) -> SeatHandle:
            history = self._history_of(int(games[row]))
            seat = int(seats[row])
            return SeatHandle(history, seat, history.memories.setdefault((owner, seat), {}))

        return SeatHandles(self._required_event_log(), games, seats, handle)

    def state(self) -> Floats:
        """Get each whole table as a vector, for example for a centralised critic.

        Returns:
            `float32` of shape [games, state size], including the hidden cards. `game.state_layout` names the fields.
        """
        return as_vectors(self.game.table, self._dealt_tables())

    def standing(self) -> Doubles:
        """Get each game's payoffs. A game that is still being played is judged as if it ended now.

        Returns:
            The payoffs, of shape [games, seats].
        """
        tables = self._dealt_tables()
        payoffs = np.zeros((self.num_envs, self.num_players))
        drivers(self.game).standings(tables, payoffs)
        return payoffs

    def worlds(self, games: Ints, seats: Ints) -> Worlds:
        """Get the source of resampled worlds that a search agent is given. See `TableEnv.worlds`.

        Args:
            games: The numbers of some games in the batch.
            seats: For each of those games, the seat to which the worlds must look the same. One number serves for all.

        Returns:
            A `Worlds` with a row for each of those games.

        Raises:
            InputError: If a game or seat is out of range, or the game has no `resample` function.
        """
        tables = self._copy_tables(games)
        return worlds_in_play(self.game, tables, seats, self.mix, self._mix_indices(games))

    def copy_tables(self, games: Ints | None = None) -> Tables:
        """Copy some games as they stand, so that a batch can carry on from them with `reset(tables=...)`.

        The copies hold every hidden card, so never show the tables of real games to an agent.

        Args:
            games: The numbers of the games to copy. By default, all of them.

        Returns:
            A new array of the game's table records.

        Raises:
            InputError: If a game is out of range.
        """
        games = np.arange(self.num_envs) if games is None else games
        tables = self._copy_tables(games).copy()  # A slice of the games gives a view.
        seal(self.game, tables, self.mix, self._mix_indices(games))
        return tables

    def render(self, game: int = 0, viewer: str | int | None = None) -> Any:
        """Draw one of the games, in the way that the batch's `render_mode` asks for.

        Args:
            game: The game's number in the batch.
            viewer: The seat whose view is wanted. With None, every hand is shown.

        Returns:
            The same as `TableEnv.render`.

        Raises:
            InputError: If the game or seat is out of range.
        """
        index = Allowed("", int, 0, self.num_envs - 1).check("game", game)
        options = self.mix[index % len(self.mix)]
        env = TableEnv(self.game, options, ObservationOptions(memory=self.observation_options.memory))
        env._tables = self._copy_tables(np.array([index]))
        env._renderer = self._renderer
        env._cached_history = self._history_of(index) if env.render_mode else None
        env._bind()
        return env.render(viewer)

    def close(self) -> None:
        """Close the window that `render` may have opened."""
        self._renderer.close()

    def _deal(self, flags: Flags, seeds: ArrayLike | None, seed: int | None) -> None:
        """Deal the flagged games again."""
        game_seeds = None if seeds is None else self._checked_seeds(seeds)
        root = _NO_ROOT
        if seed is not None or not self._dealt:
            root = self._action_seed = as_seed(self._first_seed if seed is None else seed)
        if seed is not None or seeds is not None:
            self._seeded |= flags
        if game_seeds is None:
            game_seeds = self._next_seeds(root)

        for index in list(self._histories):
            if flags[index]:
                self._histories.pop(index).detach()
        drivers(self.game).reset(self._tables, self._blanks, game_seeds, flags)
        if self._event_log:
            self._event_log.note_new_games(flags)

    def _start_from(self, tables: Tables, flags: Flags) -> None:
        """Put copies of a user's tables in the places of the flagged games."""
        if self.autoreset:
            raise InputError(
                "A batch that starts from tables needs autoreset=False, or a new deal would replace each result."
            )
        if self._event_log:
            raise InputError(
                "A table has no past, so a batch that keeps histories cannot start from tables. Make the batch "
                "without events and render_mode, and do not call listen()."
            )
        games = np.flatnonzero(flags)
        copies = unsealed(self.game, tables, self.mix, self.num_envs, games)
        whole_records = np.dtype((np.void, self.game.dtype.itemsize))  # NumPy is slow to copy field by field.
        self._tables.view(whole_records)[games] = copies.view(whole_records)
        if not self._dealt:
            self._action_seed = as_seed(self._first_seed)

    def _dealt_tables(self) -> NDArray[Any]:
        if not self._dealt:
            raise OrderError("Call reset() first: no games have been dealt yet.")
        return self._tables

    def _required_event_log(self) -> EventLog:
        if self._event_log is None and self._from_tables.any():
            raise InputError(_NO_PAST)
        if self._event_log is None:
            raise InputError("This batch keeps no history. Make it with events=, or call listen() before reset().")
        self._dealt_tables()  # for its error, if nothing has been dealt
        return self._event_log

    def _history_of(self, game: int) -> GameHistory:
        index = Allowed("", int, 0, self.num_envs - 1).check("game", game)
        if index not in self._histories:
            self._histories[index] = GameHistory(self._required_event_log(), index)
        return self._histories[index]

    def _events(self, games: Ints, seats: Ints) -> Shorts:
        """The last events of some seats, which have the shape [games, seats]."""
        game_of_each_seat = games.repeat(seats.shape[1])
        events = self._required_event_log().events(game_of_each_seat, seats.ravel(), self.observation_options.events)
        return events.reshape(*seats.shape, *events.shape[1:])

    def _copy_tables(self, games: Ints) -> NDArray[Any]:
        """Copy these games' tables, or refuse numbers that are not games of this batch."""
        tables = self._dealt_tables()
        # NumPy would take None, a tuple or a bool for another kind of index.
        if games is not None and not isinstance(games, tuple | bool | np.bool_):
            with contextlib.suppress(IndexError, OverflowError, ValueError):  # NumPy's errors for a bad index
                return copy_tables(tables, games)
        raise InputError(f"games must be numbers from 0 to {self.num_envs - 1}, not {brief(games)}.")

    def _mix_indices(self, games: Ints) -> Ints:
        """The index into `mix` of each of these games, which `_copy_tables` has accepted."""
        return np.arange(self.num_envs)[games].reshape(-1) % len(self.mix)

    def _next_seeds(self, root: int = _NO_ROOT) -> Ints:
        """The seed of each table's next game. It is random for a table that was never seeded."""
        derive_seeds = _derive_seeds(self.game.title)
        seeds = self._tables["seed"].copy()
        derive_seeds(seeds, root)
        if self.is_seeded:
            return seeds
        random_seeds = np.empty_like(seeds)
        derive_seeds(random_seeds, as_seed(None))
        return np.where(self._seeded, seeds, random_seeds)

    def _replace_shared_deals(self, step: Step) -> None:
        """The step's kernel derives a new game from the last game's seed. Deal again if a copy would do the same."""
        if self._copy_detector.was_copied():
            self._shared = ~self._seeded
        if self._shared is None:
            return
        self._shared &= ~self._seeded
        games = self._shared & (step.terminated | step.truncated)
        if games.any():
            drivers(self.game).reset(self._tables, self._blanks, self._next_seeds(), games)
            self._observe_movers(step, games)
            self._shared &= ~games
        if not self._shared.any():
            self._shared = None

    def _observe_movers(self, step: Step, games: Flags) -> None:
        """Write into `step` who is to move in each game, and what the movers of the flagged games see."""
        step.seat[:] = np.arange(self.movers) if self.game.simultaneous else self._tables["turn"][:, None]
        drivers(self.game).observe(self._tables, games, step.seat, step.observation, step.action_mask)

    def _next_action_seed(self) -> int:
        self._action_seed = blend(self._action_seed, 1)
        return self._action_seed

    def _checked_seeds(self, seeds: ArrayLike) -> Ints:
        given = as_integers(seeds, "seeds")
        if given.shape != (self.num_envs,) or given.min() < 0:
            raise InputError(f"seeds must be {self.num_envs} numbers of 0 or more, one for each game.")
        if given.dtype == np.uint64:  # some may be too large for a table
            return np.array([as_seed(each) for each in given], np.int64)
        return np.array(given, np.int64)

    def _flags(self, flags: ArrayLike | None, what: str) -> Flags:
        """Check an argument that has a flag for each game. None flags them all."""
        if flags is None:
            return self._all_games
        array = as_array(flags, what)
        if array.shape != (self.num_envs,) or not (array.dtype == bool or np.isin(array, (0, 1)).all()):
            raise InputError(f"{what} must be {self.num_envs} true or false flags, one for each game.")
        return np.array(array, bool)

    def _empty_views(self, games: int, seats: int) -> tuple[Floats, Bytes]:
        """Arrays for the observations and masks of this many games and seats."""
        observations = np.empty((games, seats, self.game.layout.size), np.float32)
        masks = np.empty((games, seats, self.game.actions), np.int8)
        return observations, masks

    def _outputs(self) -> Step:
        """The arrays into which the next step is to be written."""
        step = self._buffers or Step(
            *self._empty_views(self.num_envs, self.movers),
            np.empty((self.num_envs, self.movers), np.int64),
            np.empty((self.num_envs, self.num_players), np.float32),
            np.empty(self.num_envs, bool),
            np.empty(self.num_envs, bool),
        )
        self._buffers = None if self.copy else step
        return step

    def _in_threads(self, work: Callable[..., Any], *arguments: Any, least: int = _LEAST_GAMES_TO_STEP) -> list[Any]:
        return self.thread_pool.share(work, self.num_envs, *arguments, least=least)

    def _advance(self, actions: Ints, active: Flags, autoreset: bool, observe_all: bool, step: Step) -> None:
        """Step the active games, and write the results into `step`. `observe_all` also observes the other games."""
        inputs = (self._tables, self._blanks, actions, active, autoreset, self.skip_forced, observe_all)
        outputs = (step.seat, step.observation, step.action_mask, step.rewards, step.terminated, step.truncated)
        self._in_threads(drivers(self.game).step, *inputs, *outputs)

    def _skip_openings(self, step: Step, dealt: Flags) -> None:
        """Make the forced moves with which the newly `dealt` games begin.

        The rewards and flags in `step` belong to the games that have just ended. So if the forced moves would pay a
        reward or end the new game, which the caller would never learn, that game is put back to its deal.
        """
        games = dealt.nonzero()[0]
        masks = step.action_mask[games]
        forced = masks.sum(axis=2, dtype=np.int32).max(axis=1) == 1
        if not forced.any():
            return
        active = np.zeros(self.num_envs, bool)
        active[games] = forced
        actions = np.zeros(step.seat.shape, np.int64)
        actions[games] = masks.argmax(axis=2)
        opening = step._replace(
            rewards=np.empty_like(step.rewards),
            terminated=np.empty_like(step.terminated),
            truncated=np.empty_like(step.truncated),
        )
        self._advance(actions, active, autoreset=False, observe_all=False, step=opening)
        to_undo = active & (opening.rewards.any(axis=1) | opening.terminated | opening.truncated)
        if to_undo.any():
            drivers(self.game).reset(self._tables, self._blanks, self._tables["seed"].copy(), to_undo)
            self._observe_movers(step, to_undo)

    def _refusal(self, index: int, actions: Ints) -> str:
        """Say why the actions for one game were refused."""
        table = self._tables[index]
        seats = range(table.players) if self.game.simultaneous else [int(table.turn)]
        try:
            numbers = [as_action(action, self.game.actions) for action in actions]
        except InputError as out_of_range:
            return str(out_of_range)
        return next(
            refusal(self.game, table, seat, action)
            for seat, action in zip(seats, numbers, strict=False)
            if action not in legal_actions(self.game, table, seat)
        )


@functools.cache
def _derive_seeds(subject: str) -> Callable[[Ints, int], None]:
    """A kernel that replaces each game's seed: by its first seed under `root`, or with `_NO_ROOT` by its next seed."""

    def derive_seeds(seeds: Ints, root: int) -> None:
        for index in range(len(seeds)):
            seeds[index] = derive_seed(seeds[index], 0) if root < 0 else derive_seed(root, index + 1)

    return kernel(derive_seeds, (array_of(np.int64), INT), subject)
