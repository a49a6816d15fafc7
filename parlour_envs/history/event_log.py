"""Keep the moves made in some games, so that their events can be worked out when someone asks for them.

The kernels that play games record no events, which keeps them fast. To get the events, the event recorder plays the
same moves again on copies of the tables.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_envs.compiler.kernels import Kernel, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Flags, Ints
from parlour_envs.core.table import PLAYING, blend
from parlour_envs.engine.event_recorder import PlayedGames, event_recorder, moves_dtype
from parlour_envs.envs.copies import with_own_arrays
from parlour_envs.history.event_arrays import EVERYONE, Rings, Shorts, add_to_digests, first_digests
from parlour_envs.utils.checks import OrderError

MOST_EVENTS = 4096
EVENT_COUNT = Allowed("", int, 1, MOST_EVENTS)
_FIRST_CAPACITY = 64  # steps of each game, before the array of moves has to grow


class InheritedHistory(NamedTuple):
    """The earlier events of games that cannot be played again from a seed, such as resampled worlds."""

    seat: int | None  # the seat whose history this is. None gives the rows to every seat's array of events.
    rows: Ints  # the events
    move_names: dict[tuple[int, int], str]  # by step and seat, for a game that has no events of its own


class Cursor(NamedTuple):
    """How far some games have been played again. The event recorder advances both arrays in place."""

    tables: Tables
    undealt: Flags  # the games that have yet to be dealt


def _note_moves(moves: Any, steps: Ints, status: Ints, actions: Ints, active: Flags) -> None:
    for game in range(len(active)):
        if active[game] and status[game] == PLAYING:
            for mover in range(actions.shape[1]):
                moves[game, steps[game], mover] = actions[game, mover] + 1


@functools.cache
def _compiled_note_moves(dtype: np.dtype[Any]) -> Kernel:
    field = array_of(np.int64).copy(layout="A")  # one field of an array of records is not contiguous
    return kernel(_note_moves, (array_of(dtype, 3), field, field, array_of(np.int64, 2), array_of(np.bool_)))


class EventLog:
    """The moves made in some games, from which their events can be worked out on demand.

    Args:
        game: The game being played.
        mix: The sets of options. Game `i` uses `mix[i % len(mix)]`.
        blanks: For each set of options, the table from which a game starts.
        tables: The live tables, which an env or a batch steps in place.
        move_list: The list to which a single env appends its moves. A batch calls `note_moves` instead.
        under_way: Whether the games have begun already. Their events then start from now, and not from the deal.
    """

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        blanks: Tables,
        tables: Tables,
        move_list: list[Any] | None = None,
        under_way: bool = False,
    ) -> None:
        self.game = game
        self.mix = mix
        self.blanks = blanks
        self.tables = tables
        self._players = np.resize([options.num_players for options in mix], len(tables)).astype(np.int64)
        self.deals = np.zeros(len(tables), np.int64)  # how often each table has been given a new game

        # A game is played again from its deal if it is flagged in `from_deal`, and otherwise from `origins`.
        self.from_deal = np.full(len(tables), not under_way)
        self.origins = tables.copy() if under_way else None
        self.inheritance: InheritedHistory | None = None

        # Each action is stored plus one, so that 0 can mean a move that the engine made: forced, or else random.
        movers = int(self._players.max()) if game.simultaneous else 1
        self._moves = np.zeros((len(tables), _FIRST_CAPACITY, movers), moves_dtype(game))
        self._action_seeds = np.zeros(len(tables), np.int64)  # the seeds of those random moves
        self._move_list = move_list
        self._moves_copied = 0  # from `_move_list` into `_moves`

        self._rings: Rings | None = None  # each seat's latest events, once they have been asked for
        self._rings_are_stale = True

    def __getstate__(self) -> dict[str, Any]:
        """The ring buffers are not copied, since they can be worked out again."""
        return {name: value for name, value in vars(self).items() if name != "_cursor"} | {"_rings": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The env or batch must then set `tables`, since it is a copy here."""
        vars(self).update(with_own_arrays(state))

    def note_new_games(self, where: Flags) -> None:
        """Note that the flagged tables have been dealt new games."""
        games = where.nonzero()[0]
        self._moves[games] = 0
        self.from_deal[games] = True
        self.deals[games] += 1
        self._rings_are_stale = True
        if self._rings:
            self._cursor.undealt[games] = True

    def check_current(self, games: Any, deals: Any) -> None:
        """Raise `OrderError` if any of these tables has been dealt again since its count of deals was `deals`.

        A handle on an old game must not show the next game, in which its seat may belong to another agent.
        """
        if (self.deals[games] != deals).any():
            raise OrderError("That game is over, and its table has been dealt again.")

    def note_moves(self, actions: Ints, active: Flags) -> None:
        """Note the moves that are about to be made in the active games."""
        steps = self.tables["steps"]
        self._reserve(steps.max() + 1)
        _compiled_note_moves(self._moves.dtype)(self._moves, steps, self.tables["status"], actions, active)
        self._rings_are_stale = True

    def note_play_out(self, seed: int) -> None:
        """Note that the games are about to be finished with random moves from this seed."""
        for game in np.flatnonzero(self.tables["status"] == PLAYING).tolist():
            movers = self._players[game] if self.game.simultaneous else 1
            # The recorder counts random moves from the start of the game, but a play-out counts them from here.
            self._action_seeds[game] = blend(seed, game) - self.tables["steps"][game] * movers
        self._rings_are_stale = True

    def _reserve(self, steps: int) -> None:
        """Make room for this many steps in each game. The array at least doubles, so that it seldom has to grow."""
        capacity = self._moves.shape[1]
        if capacity < steps:
            self._moves = np.pad(self._moves, ((0, 0), (0, max(capacity, steps - capacity)), (0, 0)))

    def _copy_listed_moves(self) -> None:
        """Bring `_moves` up to date with a single env's list."""
        if not self._move_list or len(self._move_list) == self._moves_copied:
            return
        new = self._move_list[self._moves_copied :]
        first = self._moves_copied + (0 if self.origins is None else int(self.origins["steps"][0]))
        self._reserve(first + len(new))
        self._moves[0, first : first + len(new)] = np.reshape(new, (len(new), -1)) + 1
        self._moves_copied = len(self._move_list)
        self._rings_are_stale = True

    def script(self, game: int | None = None) -> PlayedGames:
        """What the event recorder needs in order to play one game again, or with None all of the games."""
        self._copy_listed_moves()
        if game is None:
            return PlayedGames(self.tables, self.blanks, self._moves, self._action_seeds)
        one = slice(game, game + 1)
        blank = game % len(self.blanks)
        return PlayedGames(self.tables[one], self.blanks[blank : blank + 1], self._moves[one], self._action_seeds[one])

    def new_cursor(self, games: slice) -> Cursor:
        """A cursor at the beginning of these games."""
        undealt = self.from_deal[games].copy()
        tables = np.zeros(len(undealt), self.game.dtype) if self.origins is None else self.origins[games].copy()
        return Cursor(tables, undealt)

    def snapshot(self, game: int) -> "EventLog":
        """A copy of the log that holds one game as it stands, and is not affected by what happens at its table next."""
        one = slice(game, game + 1)
        tables, blanks, moves, action_seeds = self.script(game)
        origins, from_deal = self.new_cursor(one)
        state = self.__getstate__() | {
            "mix": [self.mix[game % len(self.mix)]],
            "blanks": blanks,
            "tables": tables,
            "_players": self._players[one],
            "deals": self.deals[one],
            "from_deal": from_deal,
            "origins": origins,
            "_moves": moves,
            "_action_seeds": action_seeds,
        }
        other = object.__new__(EventLog)
        other.__setstate__(state)
        return other

    def digests(self) -> Ints:
        """A hash of each seat's information state, of shape [games, seats]. A game tree uses the same hashes."""
        digests = first_digests(len(self.tables), int(self._players.max()))
        if self.inheritance:
            add_to_digests(self.game, self.inheritance.rows, digests)
        script = self.script()
        for rows in event_recorder(self.game).replay(*self.new_cursor(slice(None)), script):
            add_to_digests(self.game, rows, digests)
        return digests

    def events(self, games: Ints, seats: Ints, count: int) -> Shorts:
        """The last `count` events of one seat in each of these games, of shape [games, count, columns]."""
        script = self.script()
        if self._rings is None or self._rings.length < count:
            self._rings = Rings(self.game, self._players, count)
            self._rings_are_stale = True
            self._cursor = self.new_cursor(slice(None))
            if self.inheritance:
                seat, rows, _ = self.inheritance
                self._rings.add(rows, EVERYONE if seat is None else 1 << seat)
        if self._rings_are_stale:
            self._rings.clear(self._cursor.undealt)
            for rows in event_recorder(self.game).replay(*self._cursor, script):
                self._rings.add(rows)
            self._rings_are_stale = False
        return self._rings.read(np.ascontiguousarray(games, np.int64), np.ascontiguousarray(seats, np.int64), count)
