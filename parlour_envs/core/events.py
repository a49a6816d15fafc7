"""What happens in a game: the kinds of event that it declares, and how its rules tell one."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parlour_envs.core.options import brief, unknown
from parlour_envs.errors import InputError

SORTS = ("seat", "seats", "card", "cards", "rank", "number", "amount")
MOST_KINDS, MOST_DETAILS = 255, 8
# A told event is a row of integers: these three, and then its details. An amount is kept as the bits of a float.
GAME, STEP, CODE, DETAILS = range(4)
# A kind's code holds its number, which of its details are amounts, how many it has, and a checksum of its name.
AMOUNTS_AT, COUNT_AT, NAME_AT = 8, 16, 24
PLACEHOLDER = re.compile(r"\{(\w+)(?::([^{}]*))?\}")
_BOUNDS = {"number": range(256), "amount": range(-128, 128)}
_WIDEST_RANGE = 32_000


@dataclass(frozen=True)
class Detail:
    """One value of an event. In an array of events, a number outside `bounds` is the nearest inside."""

    name: str
    sort: str
    secret: bool = False
    bounds: range = range(0)
    choices: tuple[tuple[str, str], ...] = ()  # each one's name, and its words
    redundant: bool = False


@dataclass(frozen=True)
class Kind:
    name: str
    text: str
    details: tuple[Detail, ...]
    code: int
    private: bool = False
    fleeting: bool = False

    def named(self, values: Sequence[int]) -> int:
        """The seats that an event of this kind names openly."""
        seats = 0
        for detail, value in zip(self.details, values, strict=False):
            if detail.sort in ("seat", "seats") and value >= 0 and not detail.secret:
                seats |= value if detail.sort == "seats" else 1 << (value & 63)
        return seats


def _detail(name: str, sort: Any, secret: bool) -> Detail:
    if name in ("step", "kind", "text"):
        raise InputError(f"An event's detail cannot be called {name!r}, since every event has that key.")
    if isinstance(sort, range) and sort.step == 1 and 0 < len(sort) <= _WIDEST_RANGE:
        return Detail(name, "number", secret, sort)
    if isinstance(sort, Mapping | tuple | list) and sort and all(isinstance(each, str) for each in sort):
        words = sort if isinstance(sort, Mapping) else {each: each for each in sort}
        return Detail(name, "choice", secret, range(len(words)), tuple(words.items()))
    if not isinstance(sort, str) or sort not in SORTS:
        raise InputError(unknown("sort of detail", sort, [*SORTS, "a range", "a tuple or dict of choices"]))
    return Detail(name, sort, secret, _BOUNDS.get(sort, range(0)))


class Events:
    """The kinds of event that a game tells. The engine's own come first: how the game ended, and each payoff."""

    def __init__(self) -> None:
        self.kinds: list[Kind] = []
        self.add("end", "the game is over: {winners:wins}", winners="seats")
        self.add("payoff", "{seat:'s} payoff is {payoff}", private=True, seat="seat", payoff="amount")
        self.add("forfeit", "{seats:makes} an illegal move, and {seats:~forfeits} the game", seats="seats")
        self.add("timeout", "the game is stopped, at its limit of steps")

    def add(
        self,
        kind: str,
        text: str,
        /,
        *,
        private: bool = False,
        secret: str | Sequence[str] = (),
        redundant: str | Sequence[str] = (),
        fleeting: bool = False,
        **details: Any,
    ) -> int:
        """Declare a kind of event, and get the constant with which a rule tells it.

        Each detail is a `"seat"`, `"seats"`, `"card"`, `"cards"`, `"rank"`, `"number"`, `"amount"`, a range, or a tuple
        or dict of choices. Everyone witnesses the event, unless it is `private` to the seats that it names. Only those
        seats see a `secret` detail. A `fleeting` event shows something that the observation and `resample` may forget.
        A `redundant` set of cards adds nothing that matters to the other details, so arrays of events leave it out.
        """
        secrets, spare = ([names] if isinstance(names, str) else list(names) for names in (secret, redundant))
        if not isinstance(kind, str) or not kind.isidentifier() or kind in [each.name for each in self.kinds]:
            taken = ", ".join(each.name for each in self.kinds)
            raise InputError(f"A kind of event needs one word for its name, other than {taken}. Not {brief(kind)}.")
        if len(self.kinds) == MOST_KINDS or len(details) > MOST_DETAILS:
            raise InputError(f"A game may have {MOST_KINDS} kinds of event, each with up to {MOST_DETAILS} details.")
        own = tuple(
            replace(_detail(name, sort, name in secrets), redundant=name in spare) for name, sort in details.items()
        )
        texts = [text, *(words for each in own for _, words in each.choices)]
        for name in [*secrets, *spare, *(found[1] for each in texts for found in PLACEHOLDER.finditer(each))]:
            if name not in details:
                raise InputError(f"The event {kind!r}: {unknown('detail', name, details)}")
        if any(each.redundant and each.sort != "cards" for each in own):
            raise InputError(f"The event {kind!r}: only a set of cards can be redundant.")
        if private and not any(each.sort in ("seat", "seats") and not each.secret for each in own):
            raise InputError(f"The event {kind!r} is private to the seats that it names, and it names none.")
        amounts = sum((each.sort == "amount") << place for place, each in enumerate(own))
        code = len(self.kinds) | amounts << AMOUNTS_AT | len(own) << COUNT_AT | zlib.crc32(kind.encode()) << NAME_AT
        self.kinds.append(Kind(kind, text, own, code, private, fleeting))
        return code


ENGINE_KINDS = Events().kinds
END, PAYOFF, FORFEITED, TIMEOUT = (kind.code for kind in ENGINE_KINDS)


def tell(table: Any, kind: int, *details: Any) -> None:
    """Tell that something has happened, with its details in the order declared. Unheard, it compiles to nothing."""
    if "told_rows" in table.dtype.names:
        row = table.told_rows[min(table.told_count, len(table.told_rows) - 1)]
        row[:DETAILS] = table.told_game, table.told_step, kind & ~(255 << COUNT_AT) | len(details) << COUNT_AT
        for place, value in enumerate(details[: len(row) - DETAILS]):
            row[DETAILS + place] = np.float64(value).view(np.int64) if kind >> AMOUNTS_AT + place & 1 else int(value)
        table.told_count += 1
