"""Every event of one game, and what each seat has witnessed of them."""

import copy
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from parlour_envs.core.events import CODE, DETAILS, ENGINE_KINDS, STEP
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.plain import MOVE
from parlour_envs.core.records import Ints
from parlour_envs.core.scene import Viewer, player, sentences
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.event_recorder import TO_THE_END, event_recorder
from parlour_envs.history.event_arrays import Shorts
from parlour_envs.history.event_log import EVENT_COUNT, EventLog, InheritedHistory
from parlour_envs.history.sentences import as_entry, as_line, seen_by
from parlour_envs.text import descriptions


class GameHistory:
    """One of a chronicle's games. `memories` holds what agents have chosen to remember of it, by agent and seat."""

    def __init__(self, event_log: EventLog, index: int = 0) -> None:
        self.event_log, self.index, self.game = event_log, index, event_log.game
        self._deal = int(event_log.deals[index])
        self.memories: dict[tuple[str, int], dict[Any, Any]] = {}
        self._forget()

    def _forget(self) -> None:
        self._shadow: Any = None
        self._rows, self._count = np.zeros((0, event_recorder(self.game).width), np.int64), 0
        self._move_names: dict[tuple[int, int], str] = {}
        self._read: dict[Any, tuple[int, list[Any]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("event_log", "index", "game", "memories", "_deal")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    @property
    def table(self) -> Any:
        """The true one, as an array of one."""
        self.event_log.check_current(self.index, self._deal)
        return self.event_log.tables[self.index : self.index + 1]

    @property
    def options(self) -> BaseOptions:
        return self.event_log.mix[self.index % len(self.event_log.mix)]

    def set_apart(self) -> None:
        """The table is about to be dealt again, and whoever holds this record must go on seeing the old game."""
        self.event_log, self.index = self.event_log.excerpt(self.index), 0

    def rows(self) -> Ints:
        """All that has been told, hidden cards included."""
        self.event_log.check_current(self.index, self._deal)
        script = self.event_log.script(self.index)
        self._shadow = self._shadow or self.event_log.beginnings(slice(self.index, self.index + 1))
        if self.game.events:
            self._follow(script, TO_THE_END)
            return self._rows[: self._count]
        # A move's name may depend on the table, so a plain history goes a step at a time.
        self._follow(script, 0)
        while True:
            before, first = self._shadow[0].copy()[0], self._count
            self._follow(script, int(before.steps) + 1)
            if self._count == first:
                return self._rows[: self._count]
            for row in self._rows[first : self._count]:
                if row[CODE] & 255 == MOVE:
                    name = descriptions.action_name(self.game, before, int(row[DETAILS + 1]))
                    self._move_names[int(row[STEP]), int(row[DETAILS])] = name

    def _follow(self, script: Any, until: int) -> None:
        for rows in event_recorder(self.game).follow(self._shadow[0], self._shadow[1], script, until):
            if (count := self._count + len(rows)) > len(self._rows):
                self._rows = np.pad(self._rows, ((0, count), (0, 0)))
            self._rows[self._count : count], self._count = rows, count

    def _inherited(self, viewer: Viewer) -> InheritedHistory | None:
        past = self.event_log.inheritance
        return past if past and past.seat == viewer else None

    def _witnessed(self, viewer: Viewer, form: Callable[..., Any]) -> list[Any]:
        """Each event is put into words once, however often the history is read."""
        rows, past = self.rows(), self._inherited(viewer)
        first, items = self._read.get((viewer, form), (-1, []))
        new = (past.rows.tolist() if past and first < 0 else []) + rows[max(0, first) :].tolist()
        items += filter(None, (form(self.game, row, viewer) for row in new))
        self._read[viewer, form] = len(rows), items
        return items

    def entries(self, viewer: Viewer) -> list[dict[str, Any]]:
        """As `history`, but not copied."""
        entries, past = self._witnessed(viewer, as_entry), self._inherited(viewer)
        names = (past.move_names if past else {}) | self._move_names
        for entry in entries if names else []:
            if entry["kind"] == "move":
                who = "you choose" if entry["seat"] == viewer else f"{player(entry['seat'])} chooses"
                entry["text"] = f"{who}: {names[entry['step'], entry['seat']]}"
        return entries

    def history(self, viewer: Viewer, start: int = 0) -> list[dict[str, Any]]:
        entries = self.entries(viewer)[start:]
        return [{key: value[:] if type(value) is list else value for key, value in each.items()} for each in entries]

    def information_state(self, seat: int) -> str:
        return "\n".join([player(seat), *self._witnessed(seat, as_line)])

    def digest(self, seat: int) -> int:
        self.event_log.check_current(self.index, self._deal)
        return int(self.event_log.excerpt(self.index).digests()[0, seat])

    def events(self, seat: int, count: int) -> Shorts:
        self.event_log.check_current(self.index, self._deal)
        rows = np.array([self.index]), np.array([seat])
        return self.event_log.events(*rows, EVENT_COUNT.check("The number of events", count))[0]

    def news(self, viewer: Viewer) -> str:
        """The last step, in words. The whole table is told only what is public, since the rest is in sight.

        In a game of turns it is the last step of which the viewer was told, since a move may take several.
        """
        table = self.table[0]
        step, texts = table.steps + (table.offenders != 0), list[str]()
        if not (self.game.events and step):
            return ""
        rows, past = self.rows(), self._inherited(viewer)
        for row in itertools.chain(rows[::-1], past.rows[::-1] if past else ()):
            if row[STEP] < step and (texts or self.game.simultaneous or table.status != PLAYING or not row[STEP]):
                break
            step, number = row[STEP], row[CODE] & 255
            if number >= len(ENGINE_KINDS) and not (viewer is None and self.game.events.kinds[number].private):
                texts += [entry["text"]] if (entry := as_entry(self.game, row.tolist(), viewer)) else []
        return sentences(text if text.startswith("player_") else text[:1].upper() + text[1:] for text in texts[::-1])

    def for_world(self, seat: int, tables: Any, listed: list[Any]) -> "GameHistory":
        """The record of a world resampled for this seat. It holds nothing that the seat did not see."""
        rows, past, kept = self.rows(), self._inherited(seat), []
        for row in (past.rows.tolist() if past else []) + rows.tolist():
            kind = self.game.told.kinds[row[CODE] & 255]
            if (seen := seen_by(kind, row, seat)) is not None:
                values = [row[DETAILS + at] * (each.name in seen) for at, each in enumerate(kind.details)]
                kept.append(row[:DETAILS] + values + [0] * (len(row) - DETAILS - len(values)))
        names = (past.move_names if past else {}) | {
            key: name for key, name in self._move_names.items() if key[1] == seat
        }
        world = EventLog(self.game, [self.options], self.game.blank(self.options), tables, listed, under_way=True)
        world.inheritance = InheritedHistory(seat, np.array(kept, np.int64).reshape(-1, rows.shape[1]), names)
        record = GameHistory(world)
        record.memories = {key: copy.deepcopy(memory) for key, memory in self.memories.items() if key[1] == seat}
        return record
