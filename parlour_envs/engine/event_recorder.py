"""Record a game's events by replaying its moves on a table that has a buffer for events.

The kernels of ordinary play have no such buffer, so `tell` costs them nothing. A game pays for its history only when
somebody reads the history.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parlour_envs.compiler.freezing import freeze
from parlour_envs.compiler.intrinsics import as_blank_record
from parlour_envs.compiler.kernels import INT, array_of, kernel
from parlour_envs.core.default_events import MOVE, SEE
from parlour_envs.core.events import CODE, COUNT_AT, DETAILS, END, FORFEITED, GAME, PAYOFF, STEP, TIMEOUT, tell
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import scratch, scratch_floats
from parlour_envs.core.records import Flags, Ints, attribute_dtype
from parlour_envs.core.scene import plural
from parlour_envs.core.table import PLAYING, TRUNCATED, best_paid
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.referee import Rules, referee
from parlour_envs.errors import InputError

MOST_EVENTS_IN_A_STEP = 2048
TO_THE_END = 1 << 62  # As `until`, this replays every step.


class PlayedGames(NamedTuple):
    """Everything that is needed to replay some games from their deals.

    Attributes:
        tables: The tables that the games have reached.
        blanks: The tables before the deal. Game `i` started from `blanks[i % len(blanks)]`.
        moves: Each action plus one, with shape [games, steps, movers]. Zero means that the engine chose the action.
        seeds: For each game, the seed with which the engine chose its random actions.
    """

    tables: Tables
    blanks: Tables
    moves: NDArray[Any]
    seeds: Ints


def moves_dtype(game: Game) -> np.dtype[Any]:
    """Return the smallest dtype that can hold any of the game's actions plus one."""
    return np.min_scalar_type(game.actions)


@rule
def _is_behind(table: Any, target: Any, until: int) -> bool:
    """Return whether `table` needs another step to catch up with `target`, without passing step `until`."""
    # A forfeit ends a game without counting as a step, but it must be replayed too.
    steps = target.steps + 1 if target.offenders else target.steps
    return table.status == PLAYING and table.steps < min(until, steps)


@rule
def tell_ending(table: Any) -> None:
    """Tell how the game ended and each seat's payoff, if the game is over."""
    if table.status == TRUNCATED:
        tell(table, TIMEOUT)
    elif table.status != PLAYING:
        if table.offenders:
            tell(table, FORFEITED, table.offenders)
        tell(table, END, best_paid(table))
        for seat in range(table.players):
            tell(table, PAYOFF, seat, table.payoffs[seat])


@rule
def _nothing(table: Any, first: Any, second: Any) -> None:
    pass


def default_event_rules(game: Game, rules: Rules) -> tuple[Any, Any]:
    """Return two rules, which tell each seat's moves and views in a game that declares no events.

    For a game that has its own events, both rules do nothing.
    """
    if game.events:
        return _nothing, _nothing
    observe = rules.observe
    view_dtype = game.layout.dtype
    size = game.layout.size
    simultaneous = game.simultaneous
    rows = 1 if simultaneous else game.table.ROWS
    move = game.told.kinds[MOVE].code

    @rule
    def tell_moves(table: Any, turn: int, actions: Ints) -> None:
        for mover in range(table.players if simultaneous else 1):
            tell(table, move, mover if simultaneous else turn, actions[mover])

    @rule
    def tell_views(table: Any, if_changed: bool, if_unchanged: bool) -> None:
        """Note what each seat sees. The flags say whether to tell a view that has changed, and one that has not."""
        for seat in range(table.players):
            observe(table, seat, as_blank_record(table.told_view, view_dtype))
            row = table.told_rows[table.told_count]
            row[GAME] = table.told_game
            row[STEP] = table.told_step
            row[CODE] = SEE
            row[DETAILS] = seat
            for each in range(rows):
                if simultaneous:
                    row[DETAILS + 1 + each] = table.legal[seat]
                else:
                    row[DETAILS + 1 + each] = table.legal[each] if table.turn == seat else 0
            for place in range(size):
                # Adding 0.0 turns -0.0 into 0.0, so that equal numbers have equal bits.
                row[DETAILS + 1 + rows + place] = np.float64(table.told_view[place] + 0.0).view(np.int64)

            before = table.told_before[seat]
            changed = False
            for place in range(DETAILS, len(row)):
                changed |= before[place] != row[place]
                before[place] = row[place]
            keep_row = if_changed if changed else if_unchanged
            if keep_row:
                table.told_count += 1

    return tell_moves, tell_views


class EventRecorder:
    """Replays one kind of game, and collects the events that its rules tell.

    Attributes:
        width: The number of integers in one row of events.
        dtype: The game's table record, extended with a buffer for events.
    """

    def __init__(self, game: Game) -> None:
        self.game = game
        kinds = game.told.kinds
        self.width = DETAILS + max(len(kind.details) for kind in kinds)
        self._rows_for_a_step = (
            MOST_EVENTS_IN_A_STEP if game.events else max(8 * game.table.SEATS, 16_384 // self.width)
        )
        self._buffers = threading.local()
        # The lowest byte of a code is the number of its kind, so that byte can index this array.
        self._codes = np.array([kind.code for kind in kinds] + [0] * (256 - len(kinds)))

        # The record starts with the game's own fields, so the same memory can be viewed as an ordinary table.
        fields = [(name, kept.dtype, kept.shape) for name, kept in game.stored.items()]
        fields += [(name, np.int64, ()) for name in ("told_game", "told_step", "told_count", "told_bad_code")]
        if not game.events:
            fields += [("told_before", np.int64, (game.table.SEATS, self.width))]
            fields += [("told_view", np.float32, (game.layout.size,))]
        self.dtype = attribute_dtype([*fields, ("told_rows", np.int64, (2 * self._rows_for_a_step, self.width))])

    @functools.cached_property
    def kernel(self) -> Callable[..., int]:
        """The kernel that replays games. It always checks its indices, so `check_game` can use the same kernel."""
        game = self.game
        half_full = self._rows_for_a_step
        most_seats = game.table.SEATS
        simultaneous = game.simultaneous
        codes = self._codes
        rules = Rules(*freeze(drivers(game).rules, checked=True).value)
        game_referee = referee(game, rules)
        deal = game_referee.deal
        step = game_referee.step
        random_action = game_referee.random_action
        tell_moves, tell_views = default_event_rules(game, rules)

        def record_events(
            replayed: Tables,
            undealt: Flags,
            targets: Tables,
            blanks: Tables,
            moves: NDArray[Any],
            seeds: Ints,
            until: int,
            with_buffer: Tables,
            table_only: Tables,
            first: int,
        ) -> int:
            """Replay games from `first` on, until the buffer is half full. Return the game to continue from."""
            table = with_buffer[0]
            actions = scratch(most_seats)
            rewards = scratch_floats(most_seats)
            table.told_count = 0
            table.told_bad_code = -1
            stop = len(replayed)
            for index in range(first, len(replayed)):
                target = targets[index]
                dealing = undealt[index]
                table.told_game = index
                if dealing:
                    table_only[0] = blanks[index % len(blanks)]
                    table.told_step = 0
                    undealt[index] = False
                    deal(table, target.seed, target.redeals)
                elif _is_behind(replayed[index], target, until):
                    table_only[0] = replayed[index]
                else:
                    continue
                tell_views(table, dealing, dealing)
                while _is_behind(table, target, until) and table.told_count < half_full:
                    number = table.steps
                    turn = table.turn
                    movers = table.players if simultaneous else 1
                    for mover in range(movers):
                        if number < moves.shape[1] and moves[index, number, 0]:
                            actions[mover] = np.int64(moves[index, number, mover]) - 1
                        else:
                            actions[mover] = random_action(table, mover, seeds[index] + number * movers + mover + 1)
                    table.told_step = number + 1
                    step(table, actions, rewards)
                    tell_moves(table, turn, actions)
                    tell_views(table, True, False)
                    tell_ending(table)
                replayed[index] = table_only[0]
                if table.told_count >= half_full:
                    stop = index
                    break
            for row in table.told_rows[: table.told_count]:
                if codes[row[CODE] & 255] != row[CODE]:
                    table.told_bad_code = row[CODE]
            return stop

        if drivers(game).interpreted:
            return record_events
        tables = array_of(game.dtype)
        played = (tables, tables, array_of(moves_dtype(game), 3), array_of(np.int64))
        signature = (tables, array_of(np.bool_), *played, INT, array_of(self.dtype), tables, INT)
        return kernel(record_events, signature, game.title, checked=True)

    def replay(self, replayed: Tables, undealt: Flags, played: PlayedGames, until: int = TO_THE_END) -> Iterator[Ints]:
        """Replay some games, and yield their events.

        Args:
            replayed: The tables as far as they have been replayed. They are advanced in place.
            undealt: Which of those tables must be dealt first. These flags are cleared.
            played: The moves to replay, and the tables to which they lead.
            until: The number of steps at which to stop.

        Yields:
            Arrays with one row for each event. Each array is overwritten when this thread asks for more events.

        Raises:
            InputError: If the rules tell too many events in a step, or an event that does not match its declaration.
        """
        if not hasattr(self._buffers, "views"):
            self._buffers.views = self._make_buffer()
        with_buffer, table_only, rows, count, bad_code = self._buffers.views
        first = 0
        while first < len(replayed):
            first = self.kernel(replayed, undealt, *played, until, with_buffer, table_only, first)
            if count.item() > len(rows):
                raise InputError(
                    f"{self.game.title} tells more than the limit of {MOST_EVENTS_IN_A_STEP:,} events in a step."
                )
            if bad_code.item() != -1:
                raise InputError(self._explain_bad_code(bad_code.item()))
            yield rows[: count.item()]

    def _make_buffer(self) -> tuple[Tables, Tables, Ints, Ints, Ints]:
        """Return a new record that has a buffer for events, and the views of it that a replay needs."""
        memory = np.zeros(self.dtype.itemsize, np.uint8)
        record = memory.view(self.dtype)
        table_only = memory[: self.game.dtype.itemsize].view(self.game.dtype)
        return record, table_only, record["told_rows"][0], record["told_count"], record["told_bad_code"]

    def check(self, rows: Ints) -> None:
        """Raise `InputError` if a row of events from another kernel does not match a declared kind of event."""
        codes = rows[:, CODE]
        bad_codes = codes[self._codes[codes & 255] != codes]
        if len(bad_codes):
            raise InputError(self._explain_bad_code(int(bad_codes[0])))

    def _explain_bad_code(self, code: int) -> str:
        count_bits = 255 << COUNT_AT
        for kind in self.game.told.kinds:
            if kind.code & ~count_bits == code & ~count_bits:
                given = plural((code & count_bits) >> COUNT_AT, "detail")
                names = ", ".join(each.name for each in kind.details) or "none"
                return f"A rule tells the event {kind.name!r} with {given}, but the event has these details: {names}."
        return (
            f"A rule of {self.game.title} tells an event that is not among the `events` of its Game. "
            "Pass your `Events` object to `Game` as `events=`."
        )


@functools.cache
def event_recorder(game: Game) -> EventRecorder:
    """Return the one `EventRecorder` of `game`."""
    return EventRecorder(game)
