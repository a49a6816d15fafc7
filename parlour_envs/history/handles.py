"""What an agent that remembers is handed: a handle on each seat that it must decide for."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Ints
from parlour_envs.core.scene import player
from parlour_envs.history.event_arrays import Shorts
from parlour_envs.history.event_log import EVENT_COUNT, EventLog
from parlour_envs.history.game_history import GameHistory
from parlour_envs.text.moves import parse
from parlour_envs.text.prompts import prompt


class SeatHandle:
    """One seat in one game. `memory` is a dict of the agent's own, which is kept until that game ends."""

    __slots__ = ("_record", "_seat", "memory")

    def __init__(self, record: GameHistory, seat: int, memory: dict[Any, Any]) -> None:
        self._record, self._seat, self.memory = record, seat, memory

    def __repr__(self) -> str:
        return f"<{self.name} in a game of {self._record.game.title}>"

    @property
    def name(self) -> str:
        """Such as `player_0`."""
        return player(self._seat)

    @property
    def options(self) -> BaseOptions:
        """The rules in force, which everyone knows."""
        return self._record.options

    def history(self) -> list[dict[str, Any]]:
        """All that this seat has witnessed, oldest first."""
        return self._record.history(self._seat)

    def information_state(self) -> str:
        """A string that is equal when the seat has seen and done the same, and only then."""
        return self._record.information_state(self._seat)

    def events(self, count: int) -> Shorts:
        """Its last `count` events as integers, [count, columns], newest last."""
        return self._record.events(self._seat, count)

    def prompt(self) -> str:
        """The rules in force, this seat's history and view, and its legal moves, for a language model."""
        return prompt(self._record, self._seat)

    def parse(self, reply: str) -> list[int]:
        """The actions of the last move in square brackets, or a `ValueError` that says why there are none."""
        return parse(self._record.game, self._record.table[0], self._seat, reply)


class SeatHandles(Sequence[SeatHandle]):
    """A handle for each row of a call. Each is made when it is wanted."""

    __slots__ = ("_deals", "_event_log", "_games", "_handle", "_seats")

    def __init__(self, event_log: EventLog, games: Ints, seats: Ints, handle: Callable[[int], SeatHandle]) -> None:
        self._event_log, self._games, self._seats, self._handle = event_log, games, seats, handle
        self._deals = event_log.deals[games]

    def __len__(self) -> int:
        return len(self._games)

    @overload
    def __getitem__(self, row: int) -> SeatHandle: ...
    @overload
    def __getitem__(self, row: slice) -> list[SeatHandle]: ...
    def __getitem__(self, row: int | slice) -> Any:
        rows = range(len(self))[row]
        self._event_log.check_current(self._games[row], self._deals[row])
        return self._handle(rows) if isinstance(rows, int) else list(map(self._handle, rows))

    def events(self, count: int) -> Shorts:
        """Every row's last `count` events at once: [rows, count, columns]."""
        self._event_log.check_current(self._games, self._deals)
        return self._event_log.events(self._games, self._seats, EVENT_COUNT.check("The number of events", count))


def events_of(seats: Sequence[SeatHandle], count: int) -> Shorts:
    return seats.events(count) if isinstance(seats, SeatHandles) else np.stack([each.events(count) for each in seats])


def digests_of(seats: Sequence[SeatHandle]) -> tuple[Ints, Sequence[BaseOptions], Ints]:
    """A hash of each seat's information state. Then some sets of options, and which of them each seat is under."""
    if isinstance(seats, SeatHandles):
        event_log, games = seats._event_log, seats._games
        event_log.check_current(games, seats._deals)
        return event_log.digests()[games, seats._seats], event_log.mix, games % len(event_log.mix)
    digests = [each._record.digest(each._seat) for each in seats]
    return np.array(digests, np.int64), [each.options for each in seats], np.arange(len(seats))
