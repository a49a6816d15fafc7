"""Every event of one game, and what each seat has witnessed of them."""

import collections
import copy
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from parlour_envs.core.default_events import MOVE
from parlour_envs.core.events import CODE, DETAILS, ENGINE_KINDS, STEP
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Ints
from parlour_envs.core.scene import Viewer, player, sentences
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.event_recorder import TO_THE_END, PlayedGames, event_recorder
from parlour_envs.history.event_arrays import Shorts
from parlour_envs.history.event_log import EVENT_COUNT, Cursor, EventLog, InheritedHistory
from parlour_envs.history.sentences import as_entry, as_line, seen_by
from parlour_envs.text import descriptions
from parlour_envs.text.history_lines import HistoryLines


class GameHistory:
    """The events of one game in an `EventLog`, in each form that a reader may want.

    A viewer is a seat's number, or None for someone who sees everything. `memories` holds what agents have chosen to
    remember of this game, by the agent's name and the seat.
    """

    def __init__(self, event_log: EventLog, index: int = 0) -> None:
        self.event_log = event_log
        self.index = index
        self.game = event_log.game
        self.memories: dict[tuple[str, int], dict[Any, Any]] = {}
        self._deal = int(event_log.deals[index])  # tells this game from later games at the same table
        self._clear_caches()

    def _clear_caches(self) -> None:
        self._cursor: Cursor | None = None
        self._rows = np.zeros((0, event_recorder(self.game).width), np.int64)
        self._row_count = 0  # the rest of `_rows` is spare room
        self._move_names: dict[tuple[int, int], str] = {}  # by step and seat, if the game has no events of its own
        self._formatted: dict[Any, tuple[int, list[Any]]] = {}  # by viewer and formatter: rows read, and the results
        self._information_states: dict[int, tuple[int, str]] = {}  # by seat: lines read, and the text so far
        self.prompt_lines: dict[int, HistoryLines] = {}  # by seat

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("event_log", "index", "game", "memories", "_deal")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._clear_caches()

    @property
    def table(self) -> Any:
        """The live table, hidden cards included, as an array of one record."""
        self.event_log.check_current(self.index, self._deal)
        return self.event_log.tables[self.index : self.index + 1]

    @property
    def options(self) -> BaseOptions:
        return self.event_log.mix[self.index % len(self.event_log.mix)]

    def detach(self) -> None:
        """Switch to a snapshot before the table is dealt again, so that this history goes on showing the old game."""
        self.event_log = self.event_log.snapshot(self.index)
        self.index = 0

    def rows(self) -> Ints:
        """Every event so far as a row of integers, hidden cards included."""
        self.event_log.check_current(self.index, self._deal)
        script = self.event_log.script(self.index)
        if self._cursor is None:
            self._cursor = self.event_log.new_cursor(slice(self.index, self.index + 1))
        if self.game.events:
            self._follow(self._cursor, script, TO_THE_END)
        else:
            self._follow_naming_moves(self._cursor, script)
        return self._rows[: self._row_count]

    def _follow(self, cursor: Cursor, script: PlayedGames, until: int) -> None:
        """Play the game again up to step `until`, and keep the new events."""
        for rows in event_recorder(self.game).replay(*cursor, script, until):
            count = self._row_count + len(rows)
            if count > len(self._rows):
                self._rows = np.pad(self._rows, ((0, count), (0, 0)))
            self._rows[self._row_count : count] = rows
            self._row_count = count

    def _follow_naming_moves(self, cursor: Cursor, script: PlayedGames) -> None:
        """For a game with no events of its own. It goes a step at a time, since a move's name depends on the table."""
        self._follow(cursor, script, 0)
        while True:
            before = cursor.tables.copy()[0]
            first = self._row_count
            self._follow(cursor, script, int(before.steps) + 1)
            if self._row_count == first:
                return
            for row in self._rows[first : self._row_count]:
                if row[CODE] & 255 == MOVE:
                    seat, action = int(row[DETAILS]), int(row[DETAILS + 1])
                    self._move_names[int(row[STEP]), seat] = descriptions.action_name(self.game, before, action)

    def _inherited(self, viewer: Viewer) -> InheritedHistory | None:
        past = self.event_log.inheritance
        return past if past and past.seat == viewer else None

    def _witnessed(self, viewer: Viewer, formatter: Callable[..., Any]) -> list[Any]:
        """The events that a viewer witnessed, formatted. Each is formatted once, however often it is read."""
        rows = self.rows()
        if (viewer, formatter) in self._formatted:
            rows_read, items = self._formatted[viewer, formatter]
            new_rows = rows[rows_read:].tolist()
        else:
            past = self._inherited(viewer)
            items = []
            new_rows = (past.rows.tolist() if past else []) + rows.tolist()
        formatted = [formatter(self.game, row, viewer) for row in new_rows]
        items += [item for item in formatted if item is not None]
        self._formatted[viewer, formatter] = len(rows), items
        return items

    def entries(self, viewer: Viewer) -> list[dict[str, Any]]:
        """The same as `history`, but not copied, so the caller must not change the result."""
        _, known = self._formatted.get((viewer, as_entry), (0, []))
        first_new = len(known)
        entries = self._witnessed(viewer, as_entry)
        past = self._inherited(viewer)
        names = collections.ChainMap(self._move_names, past.move_names if past else {})
        if names:
            for entry in entries[first_new:]:
                if entry["kind"] == "move":
                    who = "you choose" if entry["seat"] == viewer else f"{player(entry['seat'])} chooses"
                    entry["text"] = f"{who}: {names[entry['step'], entry['seat']]}"
        return entries

    def history(self, viewer: Viewer, start: int = 0) -> list[dict[str, Any]]:
        """The events that a viewer witnessed as JSON data, leaving out the first `start`."""
        return [_copy_entry(entry) for entry in self.entries(viewer)[start:]]

    def information_state(self, seat: int) -> str:
        """The seat's name, and then a line for each event that it witnessed."""
        lines = self._witnessed(seat, as_line)
        lines_read, text = self._information_states.get(seat, (0, player(seat)))
        text = "\n".join([text, *lines[lines_read:]])
        self._information_states[seat] = len(lines), text
        return text

    def digest(self, seat: int) -> int:
        """A hash of the seat's information state."""
        self.event_log.check_current(self.index, self._deal)
        return int(self.event_log.snapshot(self.index).digests()[0, seat])

    def events(self, seat: int, count: int) -> Shorts:
        """The seat's last `count` events, of shape [count, columns]."""
        self.event_log.check_current(self.index, self._deal)
        count = EVENT_COUNT.check("The number of events", count)
        return self.event_log.events(np.array([self.index]), np.array([seat]), count)[0]

    def last_step_in_words(self, viewer: Viewer) -> str:
        """The caption for a picture. With no viewer, private events are left out, since every hand is in sight.

        In a turn-based game that is under way, this describes the last step of which the viewer was told anything.
        That may be an earlier step, since another seat's move may take several steps that only that seat sees.
        """
        table = self.table[0]
        step = table.steps + 1 if table.offenders else table.steps  # a forfeit is not counted in `steps`
        if not self.game.events or step == 0:
            return ""
        may_look_back = not self.game.simultaneous and table.status == PLAYING
        past = self._inherited(viewer)
        texts: list[str] = []
        for row in itertools.chain(self.rows()[::-1], past.rows[::-1] if past else ()):
            is_deal = row[STEP] == 0
            if row[STEP] < step and (texts or is_deal or not may_look_back):
                break
            step = row[STEP]
            kind = row[CODE] & 255
            if kind < len(ENGINE_KINDS) or (viewer is None and self.game.events.kinds[kind].private):
                continue
            entry = as_entry(self.game, row.tolist(), viewer)
            if entry:
                texts.append(entry["text"])
        return sentences(text if text.startswith("player_") else text[:1].upper() + text[1:] for text in texts[::-1])

    def for_world(self, seat: int, tables: Any, move_list: list[Any]) -> "GameHistory":
        """The history of a world that was resampled for this seat. It holds nothing that the seat did not see."""
        rows = self.rows()
        past = self._inherited(seat)
        seen_rows = []
        for row in (past.rows.tolist() if past else []) + rows.tolist():
            kind = self.game.told.kinds[row[CODE] & 255]
            seen = seen_by(kind, row, seat)
            if seen is not None:
                values = [row[DETAILS + at] if detail.name in seen else 0 for at, detail in enumerate(kind.details)]
                padding = [0] * (len(row) - DETAILS - len(values))
                seen_rows.append(row[:DETAILS] + values + padding)
        own_names = {(step, mover): name for (step, mover), name in self._move_names.items() if mover == seat}
        names = (past.move_names if past else {}) | own_names

        blank = self.game.blank(self.options)
        event_log = EventLog(self.game, [self.options], blank, tables, move_list, under_way=True)
        event_log.inheritance = InheritedHistory(seat, np.array(seen_rows, np.int64).reshape(-1, rows.shape[1]), names)
        history = GameHistory(event_log)
        history.memories = {key: copy.deepcopy(memory) for key, memory in self.memories.items() if key[1] == seat}
        return history


def _copy_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """An entry nests no deeper than a list, so this is a deep copy, and much faster than `copy.deepcopy`."""
    return {key: value.copy() if type(value) is list else value for key, value in entry.items()}
