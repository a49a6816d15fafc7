"""The columns of an array of events. Each detail goes to the next free column of its sort."""

from typing import Any, NamedTuple

import numpy as np

from parlour_envs.core.events import Detail, Events

EVENTS_VERSION = 1
SET_BITS = 15  # the most that one column holds
_COLUMN_OF = {"amount": "number", "choice": "number"}


class Column(NamedTuple):
    """It holds 0 for nothing. A set has a bit for each of `size` members. Any other column is below `size`."""

    name: str
    size: int
    is_set: bool = False


class EventLayout:
    """The meaning of an array of events. Its first column is 1 for the first of `kinds`, and 0 in an unused row.

    A seat is 1 for the viewer, 2 for the next on the left, and so on. A card, rank or choice is its number plus one.
    """

    def __init__(self, events: Events, seats: int, cards: int, ranks: int, row: int, suits_matter: bool) -> None:
        self.kinds, self.suits_matter = [kind.name for kind in events.kinds], suits_matter
        self.cards_in_a_column = min(ranks, SET_BITS)
        self._members = {
            "seats": (seats, SET_BITS),
            "cards": (cards, self.cards_in_a_column),
            "actions": (row, SET_BITS),
        }
        self._sizes = {"seat": seats, "card": cards, "rank": ranks}
        found, firsts = {"kind": Column("kind", len(self.kinds) + 1)}, list[list[list[str]]]()
        for kind in events.kinds:
            used: dict[str, int] = {}
            firsts.append([])
            for detail in kind.details:
                sort = "rank" if detail.sort == "card" and not suits_matter else detail.sort
                name = _COLUMN_OF.get(sort, sort)
                used[name] = used.get(name, 0) + 1
                columns = self._columns(name if used[name] == 1 else f"{name}_{used[name]}", sort, detail)
                found |= {each.name: max(each, found.get(each.name, each)) for each in columns}
                firsts[-1].append([each.name for each in columns])
        self.columns = list(found.values())
        places = {name: place for place, name in enumerate(found)}
        self.places = [[[places[name] for name in names] for names in kind] for kind in firsts]

    def _columns(self, name: str, sort: str, detail: Detail) -> list[Column]:
        if detail.redundant:
            return []
        if sort not in self._members:
            return [Column(name, self._sizes.get(sort, len(detail.bounds)) + 1)]
        members, width = self._members[sort]
        parts = [min(width, members - first) for first in range(0, members, width)]
        return [Column(f"{name}[{part}]" if len(parts) > 1 else name, size, True) for part, size in enumerate(parts)]

    @property
    def highest(self) -> Any:
        """The greatest value of each column."""
        return np.array([(1 << each.size if each.is_set else each.size) - 1 for each in self.columns], np.int16)

    def split(self, events: Any) -> dict[str, Any]:
        """An array or a tensor of events, as its named columns."""
        return {column.name: events[..., place] for place, column in enumerate(self.columns)}

    def describe(self) -> dict[str, Any]:
        """As JSON data. A saved agent that reads events keeps this."""
        return {"kinds": self.kinds, "columns": {column.name: column.size for column in self.columns}}
