"""Fit a seat's history into a prompt. A history that is too long has its older part summarised."""

import bisect
import math
from typing import Any

_SUMMARY_SHARE = 0.3  # of the room for a shortened history goes to a summary of its older events
_GROUPINGS = (("kind", "seat"), ("kind",))  # the keys in which events must agree to be alike, the finest first


class HistoryLines:
    """A line for each event that one seat has witnessed.

    Each event is read once, so a prompt costs no more at the end of a long game than in its middle.
    """

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._starts = [0]  # how many characters come before each line, and then the length of all the lines
        # For each grouping, the places in `_lines` of the events that are alike.
        self._groups: list[dict[tuple[str, ...], list[int]]] = [{} for _ in _GROUPINGS]

    def catch_up(self, entries: list[dict[str, Any]]) -> None:
        """Read the entries that are new since the last call."""
        for place in range(len(self._lines), len(entries)):
            entry = entries[place]
            line = f"- {entry['text']}"
            self._lines.append(line)
            self._starts.append(self._starts[-1] + len(line) + 1)
            for keys, groups in zip(_GROUPINGS, self._groups, strict=True):
                groups.setdefault(tuple(str(entry.get(key)) for key in keys), []).append(place)

    def fit(self, room: int) -> list[str]:
        """The history in about `room` characters."""
        if self._starts[-1] <= room:
            return self._lines or ["Nothing yet."]
        recent_room = math.floor(room * (1 - _SUMMARY_SHARE))
        older = bisect.bisect_left(self._starts, self._starts[-1] - recent_room)
        heading = f"A summary of the first {older:,} events:"
        divider = "Every event since then:"
        summary_room = math.floor(room * _SUMMARY_SHARE) - len(heading + divider) - 2
        return [heading, *self._summary(older, summary_room), divider, *self._lines[older:]]

    def _summary(self, older: int, room: int) -> list[str]:
        """Of the first `older` events, the last of each kind, and for each seat if there is room.

        Rare kinds matter most, so they are kept first.
        """
        for groups in self._groups:
            counted = ((bisect.bisect_left(places, older), places) for places in groups.values())
            rarest_first = sorted((count, places[count - 1]) for count, places in counted if count)
            kept = {}
            room_left = room
            for count, place in rarest_first:
                line = f"{self._lines[place]} (the last of {count} like it)" if count > 1 else self._lines[place]
                room_left -= len(line) + 1
                if room_left < 0:
                    break
                kept[place] = line
            if len(kept) == len(rarest_first):
                break
        return [kept[place] for place in sorted(kept)]
