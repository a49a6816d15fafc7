"""The moves made in some games, from which their events are told again whenever they are wanted."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parlour_envs.compiler.kernels import Kernel, array_of, kernel
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Flags, Ints
from parlour_envs.core.table import PLAYING, blend
from parlour_envs.engine.event_recorder import Script, event_recorder, moves_dtype
from parlour_envs.history.event_arrays import EVERYONE, Rings, Shorts, add_to_digests, first_digests
from parlour_envs.utils.checks import OrderError

MOST_EVENTS = 4096
EVENT_COUNT = Allowed("", int, 1, MOST_EVENTS)
_FIRST_ROOM = 64  # steps


class InheritedHistory(NamedTuple):
    """The past of games that cannot be played again from a seed. A resampled world keeps what one seat witnessed."""

    seat: int | None  # None for every seat's arrays of events
    rows: Ints
    move_names: dict[tuple[int, int], str]


def _note(moves: Any, steps: Ints, status: Ints, actions: Ints, active: Flags) -> None:
    for game in range(len(active)):
        if active[game] and status[game] == PLAYING:
            for mover in range(actions.shape[1]):
                moves[game, steps[game], mover] = actions[game, mover] + 1


@functools.cache
def _compiled_note(dtype: np.dtype[Any]) -> Kernel:
    field = array_of(np.int64).copy(layout="A")
    return kernel(_note, (array_of(dtype, 3), field, field, array_of(np.int64, 2), array_of(np.bool_)))


class EventLog:
    """It watches `tables`, which their owner steps in place. The owner notes each move here, or adds it to `listed`.

    A game is told from its deal, unless it was `under_way` when the chronicle began.
    """

    def __init__(
        self,
        game: Game,
        mix: Sequence[BaseOptions],
        blanks: Tables,
        tables: Tables,
        listed: list[Any] | None = None,
        under_way: bool = False,
    ) -> None:
        self.game, self.mix, self.blanks, self.tables, self.listed = game, mix, blanks, tables, listed
        self.origins, self.from_deal = tables.copy() if under_way else None, np.full(len(tables), not under_way)
        self._players = np.resize([options.num_players for options in mix], len(tables)).astype(np.int64)
        movers = int(self._players.max()) if game.simultaneous else 1
        self._moves = np.zeros((len(tables), _FIRST_ROOM, movers), moves_dtype(game))
        self._lucks, self._copied = np.zeros(len(tables), np.int64), 0
        self.deals = np.zeros(len(tables), np.int64)  # how often each table has been given a new game
        self.inheritance: InheritedHistory | None = None
        self._rings: Rings | None = None
        self._has_moved = True

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_shadows"} | {"_rings": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Some picklers give read-only or unaligned views. The owner then hands back its own `tables`."""
        vars(self).update({name: each.copy() if isinstance(each, np.ndarray) else each for name, each in state.items()})

    def begin(self, where: Flags) -> None:
        """These tables hold new games."""
        games = where.nonzero()[0]
        self._moves[games], self.from_deal[games], self._has_moved = 0, True, True
        self.deals[games] += 1
        if self._rings:
            self._shadows[1][games] = True

    def check_current(self, games: Any, deals: Any) -> None:
        """A handle on an old game must not open onto the next, in which its seat may be someone else's."""
        if (self.deals[games] != deals).any():
            raise OrderError("That game is over, and its table has been dealt again.")

    def note(self, actions: Ints, active: Flags) -> None:
        """These moves are about to be made."""
        steps = self.tables["steps"]
        self._make_room(steps.max() + 1)
        _compiled_note(self._moves.dtype)(self._moves, steps, self.tables["status"], actions, active)
        self._has_moved = True

    def note_play_out(self, luck: int) -> None:
        """The games are about to be finished at random."""
        for game in np.flatnonzero(self.tables["status"] == PLAYING).tolist():
            movers = self._players[game] if self.game.simultaneous else 1
            self._lucks[game] = blend(luck, game) - self.tables["steps"][game] * movers
        self._has_moved = True

    def _make_room(self, steps: int) -> None:
        if (room := self._moves.shape[1]) < steps:
            self._moves = np.pad(self._moves, ((0, 0), (0, max(room, steps - room)), (0, 0)))

    def script(self, game: int | None = None) -> Script:
        """Of one game, or of all."""
        if self.listed and (new := self.listed[self._copied :]):
            first = self._copied + (0 if self.origins is None else int(self.origins["steps"][0]))
            self._make_room(first + len(new))
            self._moves[0, first : first + len(new)] = np.reshape(new, (len(new), -1)) + 1
            self._copied, self._has_moved = len(self.listed), True
        if game is None:
            return Script(self.tables, self.blanks, self._moves, self._lucks)
        own, blank = slice(game, game + 1), game % len(self.blanks)
        return Script(self.tables[own], self.blanks[blank : blank + 1], self._moves[own], self._lucks[own])

    def beginnings(self, games: slice) -> tuple[Tables, Flags]:
        """The tables from which to tell these games, and which of them are yet to be dealt."""
        undealt = self.from_deal[games].copy()
        return np.zeros(len(undealt), self.game.dtype) if self.origins is None else self.origins[games].copy(), undealt

    def excerpt(self, game: int) -> "EventLog":
        """One game as it stands, apart from whatever its table goes on to."""
        other, script = object.__new__(EventLog), self.script(game)
        own: dict[str, Any] = dict(zip(("tables", "blanks", "_moves", "_lucks"), script, strict=True))
        own |= dict(zip(("origins", "from_deal"), self.beginnings(slice(game, game + 1)), strict=True))
        own |= {"mix": [self.mix[game % len(self.mix)]], "_players": self._players[game : game + 1]}
        own |= {"deals": self.deals[game : game + 1]}
        other.__setstate__(self.__getstate__() | own)
        return other

    def digests(self) -> Ints:
        """For each game and seat, a hash of its information state, as a tree has it."""
        digests, script = first_digests(len(self.tables), int(self._players.max())), self.script()
        if self.inheritance:
            add_to_digests(self.game, self.inheritance.rows, digests)
        for rows in event_recorder(self.game).follow(*self.beginnings(slice(None)), script):
            add_to_digests(self.game, rows, digests)
        return digests

    def events(self, games: Ints, seats: Ints, count: int) -> Shorts:
        """The last `count` events of one seat in each of these games."""
        script = self.script()
        if self._rings is None or self._rings.length < count:
            self._rings, self._has_moved = Rings(self.game, self._players, count), True
            self._shadows = self.beginnings(slice(None))
            if self.inheritance:
                seat, rows, _ = self.inheritance
                self._rings.add(rows, EVERYONE if seat is None else 1 << seat)
        if self._has_moved:
            self._rings.clear(self._shadows[1])
            for rows in event_recorder(self.game).follow(*self._shadows, script):
                self._rings.add(rows)
            self._has_moved = False
        return self._rings.read(np.ascontiguousarray(games, np.int64), np.ascontiguousarray(seats, np.int64), count)
