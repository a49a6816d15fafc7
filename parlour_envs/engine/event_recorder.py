"""Hear a game's events, by playing its moves again on a record that has room for them.

So the kernels that play for real hold no trace of telling, and a game pays for its history only when it is read.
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
from parlour_envs.core.events import CODE, COUNT_AT, DETAILS, END, FORFEITED, GAME, PAYOFF, STEP, TIMEOUT, tell
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import scratch, scratch_floats
from parlour_envs.core.plain import MOVE, SEE
from parlour_envs.core.records import Flags, Ints, attribute_dtype, stored_fields
from parlour_envs.core.table import PLAYING, TRUNCATED, best_paid
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.referee import Rules, referee
from parlour_envs.errors import InputError

MOST_IN_A_STEP = 2048  # events
TO_THE_END = 1 << 62


class Script(NamedTuple):
    """How some games reached the tables that they are at."""

    tables: Tables
    blanks: Tables
    moves: NDArray[Any]  # [games, steps, movers]: each action plus one, or zeros where the engine moved
    lucks: Ints  # with which the engine chose its moves, unless they were forced


def moves_dtype(game: Game) -> np.dtype[Any]:
    return np.min_scalar_type(game.actions)


@rule
def _is_behind(table: Any, target: Any, until: int) -> bool:
    """A forfeit ends a game without counting as a step."""
    return table.status == PLAYING and table.steps < min(until, target.steps + (target.offenders != 0))


@rule
def tell_ending(table: Any) -> None:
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


def tellers(game: Game, rules: Rules) -> tuple[Any, Any]:
    """What tells the moves and the views of a game with no events of its own."""
    if game.events:
        return _nothing, _nothing
    observe, view_dtype, size, simultaneous = rules.observe, game.layout.dtype, game.layout.size, game.simultaneous
    rows, move = 1 if simultaneous else game.table.ROWS, game.told.kinds[MOVE].code

    @rule
    def tell_moves(table: Any, turn: int, actions: Ints) -> None:
        for mover in range(table.players if simultaneous else 1):
            tell(table, move, mover if simultaneous else turn, actions[mover])

    @rule
    def tell_views(table: Any, changed: bool, unchanged: bool) -> None:
        for seat in range(table.players):
            observe(table, seat, as_blank_record(table.told_view, view_dtype))
            row, before, differs = table.told_rows[table.told_count], table.told_before[seat], False
            row[GAME], row[STEP], row[CODE], row[DETAILS] = table.told_game, table.told_step, SEE, seat
            for each in range(rows):
                row[DETAILS + 1 + each] = (
                    table.legal[seat] if simultaneous else table.legal[each] * (table.turn == seat)
                )
            for place in range(size):
                row[DETAILS + 1 + rows + place] = np.float64(table.told_view[place] + 0.0).view(np.int64)
            for place in range(DETAILS, len(row)):
                differs, before[place] = differs or before[place] != row[place], row[place]
            table.told_count += changed if differs else unchanged

    return tell_moves, tell_views


class EventRecorder:
    def __init__(self, game: Game) -> None:
        self.game, kinds = game, game.told.kinds
        self.width = DETAILS + max(len(kind.details) for kind in kinds)
        self._step_room = MOST_IN_A_STEP if game.events else max(8 * game.table.SEATS, 16_384 // self.width)
        self._rooms, self._codes = threading.local(), np.array([kind.code for kind in kinds] + [0] * (256 - len(kinds)))
        fields = [(name, kept.dtype, kept.shape) for name, kept in stored_fields(game.table).items()]
        fields += [(name, np.int64, ()) for name in ("told_game", "told_step", "told_count", "told_amiss")]
        if not game.events:
            fields += [("told_before", np.int64, (game.table.SEATS, self.width))]
            fields += [("told_view", np.float32, (game.layout.size,))]
        self.dtype = attribute_dtype([*fields, ("told_rows", np.int64, (2 * self._step_room, self.width))])

    @functools.cached_property
    def kernel(self) -> Callable[..., int]:
        """It always checks its indices, so `check_game` compiles no second one."""
        game, enough, most_seats = self.game, self._step_room, self.game.table.SEATS
        rules = Rules(*freeze(drivers(game).rules, checked=True).value)
        judge, simultaneous = referee(game, rules), game.simultaneous
        deal, step, random_action, codes = judge.deal, judge.step, judge.random_action, self._codes
        tell_moves, tell_views = tellers(game, rules)

        def narrate(
            shadows: Tables,
            undealt: Flags,
            targets: Tables,
            blanks: Tables,
            moves: NDArray[Any],
            lucks: Ints,
            until: int,
            wide: Tables,
            narrow: Tables,
            first: int,
        ) -> int:
            table, actions, rewards = wide[0], scratch(most_seats), scratch_floats(most_seats)
            table.told_count, table.told_amiss, stop = 0, -1, len(shadows)
            for index in range(first, len(shadows)):
                target, table.told_game, dealing = targets[index], index, undealt[index]
                if dealing:
                    narrow[0], table.told_step, undealt[index] = blanks[index % len(blanks)], 0, False
                    deal(table, target.seed, target.redeals)
                elif _is_behind(shadows[index], target, until):
                    narrow[0] = shadows[index]
                else:
                    continue
                tell_views(table, dealing, dealing)
                while _is_behind(table, target, until) and table.told_count < enough:
                    number, turn, movers = table.steps, table.turn, table.players if simultaneous else 1
                    for mover in range(movers):
                        if number < moves.shape[1] and moves[index, number, 0]:
                            actions[mover] = np.int64(moves[index, number, mover]) - 1
                        else:
                            actions[mover] = random_action(table, mover, lucks[index] + number * movers + mover + 1)
                    table.told_step = number + 1
                    step(table, actions, rewards)
                    tell_moves(table, turn, actions)
                    tell_views(table, True, False)
                    tell_ending(table)
                shadows[index] = narrow[0]
                if table.told_count >= enough:
                    stop = index
                    break
            for row in table.told_rows[: table.told_count]:
                if codes[row[CODE] & 255] != row[CODE]:
                    table.told_amiss = row[CODE]
            return stop

        tables, moves = array_of(game.dtype), array_of(moves_dtype(game), 3)
        script, room = (tables, tables, moves, array_of(np.int64)), (array_of(self.dtype), tables)
        return kernel(narrate, (tables, array_of(np.bool_), *script, INT, *room, INT), game.title, checked=True)

    def follow(self, shadows: Tables, undealt: Flags, script: Script, until: int = TO_THE_END) -> Iterator[Ints]:
        """Bring `shadows` up to the script's tables, dealing those that are `undealt`, and yield the rows told.

        Each array of rows is good until this thread asks for another.
        """
        if not hasattr(self._rooms, "views"):
            room = np.zeros(self.dtype.itemsize, np.uint8)
            wide, narrow = room.view(self.dtype), room[: self.game.dtype.itemsize].view(self.game.dtype)
            self._rooms.views = wide, narrow, wide["told_rows"][0], wide["told_count"], wide["told_amiss"]
        (wide, narrow, told, count, amiss), first = self._rooms.views, 0
        while first < len(shadows):
            first = self.kernel(shadows, undealt, *script, until, wide, narrow, first)
            if count.item() > len(told):
                raise InputError(f"{self.game.title} tells more than the limit of {MOST_IN_A_STEP:,} events in a step.")
            if (code := amiss.item()) != -1:
                raise InputError(self._mistake(code))
            yield told[: count.item()]

    def check(self, rows: Ints) -> None:
        """For rows that some other kernel has told."""
        if len(amiss := rows[self._codes[rows[:, CODE] & 255] != rows[:, CODE], CODE]):
            raise InputError(self._mistake(int(amiss[0])))

    def _mistake(self, code: int) -> str:
        for kind in self.game.told.kinds:
            if (kind.code ^ code) & ~(255 << COUNT_AT) == 0:
                names = ", ".join(each.name for each in kind.details) or "none"
                return f"A rule tells {kind.name!r} with {code >> COUNT_AT & 255} details. It needs these: {names}."
        return f"A rule of {self.game.title} tells an event that is not among the `events` of its Game."


@functools.cache
def event_recorder(game: Game) -> EventRecorder:
    return EventRecorder(game)
