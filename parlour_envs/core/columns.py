"""How a seat's history is laid out as an array, with a row for each event and a column for each detail."""

import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from parlour_envs.core.events import Detail, Events, Kind

EVENTS_VERSION = 1
SET_BITS = 15  # One int16 column holds at most this many members of a set.
_COLUMN_OF = {"amount": "number", "choice": "number"}


class Column(NamedTuple):
    """One column of an array of events. The value 0 means that the event has no such detail, or that it was hidden.

    Attributes:
        name: The column's name, such as `seat` or `rank`.
        size: For a set, the number of its bits. For any other column, the number of its values, which start at 0.
        is_set: Whether the column holds a set, with one bit for each member.
    """

    name: str
    size: int
    is_set: bool = False


class EventLayout:
    """What the columns of a game's array of events mean. Get it from `Game.event_layout`.

    The first column is the kind of event: 1 for the first of `kinds`, and 0 in an unused row. A seat is 1 for the
    viewer, 2 for the seat on the viewer's left, and so on. A card, a rank or a choice is its number plus one.

    Attributes:
        kinds: The name of each kind of event.
        columns: Each `Column`, in order.
        places: The indices of the columns that hold each detail, as `places[kind][detail]`.
        suits_matter: If this is False, a single card is stored as its rank.
        cards_in_a_column: How many members of a set of cards one column holds.
    """

    def __init__(self, events: Events, seats: int, cards: int, ranks: int, row: int, suits_matter: bool) -> None:
        self.kinds = [kind.name for kind in events.kinds]
        self.suits_matter = suits_matter
        self.cards_in_a_column = min(ranks, SET_BITS)
        # For each sort of set, these are the number of possible members, and how many of them one column holds.
        self._members = {
            "seats": (seats, SET_BITS),
            "cards": (cards, self.cards_in_a_column),
            "actions": (row, SET_BITS),
        }
        self._sizes = {"seat": seats, "card": cards, "rank": ranks}

        # Kinds of event share columns by name, and a shared column is as large as any kind needs.
        by_kind = [self._columns_of_kind(kind) for kind in events.kinds]
        shared = {"kind": Column("kind", len(self.kinds) + 1)}
        for by_detail in by_kind:
            for column in itertools.chain(*by_detail):
                shared[column.name] = max(column, shared.get(column.name, column))
        self.columns = list(shared.values())

        index_of = {name: index for index, name in enumerate(shared)}
        self.places: list[list[list[int]]] = []
        for by_detail in by_kind:
            self.places.append([[index_of[column.name] for column in columns] for columns in by_detail])

    def _columns_of_kind(self, kind: Kind) -> list[list[Column]]:
        """Return the columns of each detail of `kind`. A second seat, for example, goes in the column `seat_2`."""
        used: Counter[str] = Counter()
        by_detail = []
        for detail in kind.details:
            sort = "rank" if detail.sort == "card" and not self.suits_matter else detail.sort
            name = _COLUMN_OF.get(sort, sort)
            used[name] += 1
            numbered = name if used[name] == 1 else f"{name}_{used[name]}"
            by_detail.append(self._columns_of_detail(numbered, sort, detail))
        return by_detail

    def _columns_of_detail(self, name: str, sort: str, detail: Detail) -> list[Column]:
        if detail.redundant:
            return []
        if sort not in self._members:
            return [Column(name, self._sizes.get(sort, len(detail.bounds)) + 1)]
        members, width = self._members[sort]
        sizes = [min(width, members - first) for first in range(0, members, width)]
        if len(sizes) == 1:
            return [Column(name, sizes[0], is_set=True)]
        return [Column(f"{name}[{part}]", size, is_set=True) for part, size in enumerate(sizes)]

    @property
    def highest(self) -> Any:
        """An array of the greatest value that each column can hold."""
        value_counts = [1 << column.size if column.is_set else column.size for column in self.columns]
        return np.array([count - 1 for count in value_counts], np.int16)

    def split(self, events: Any) -> dict[str, Any]:
        """Split an array or a tensor of `events` along its last axis, and return each column under its name."""
        return {column.name: events[..., place] for place, column in enumerate(self.columns)}

    def describe(self) -> dict[str, Any]:
        """Return the layout as JSON data. A saved agent that reads events stores this, to check it on loading."""
        return {"kinds": self.kinds, "columns": {column.name: column.size for column in self.columns}}
