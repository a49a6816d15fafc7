"""Events, which are the things that happen in a game. A game declares its kinds of event, and its rules `tell` them.

A seat's history, the sentences that people and language models read, and information states are all made from events.
"""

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
# A recorded event is a row of integers: its game, its step, the code of its kind, and then its details.
# A detail of the sort "amount" is stored as the bits of a float.
GAME, STEP, CODE, DETAILS = range(4)
# From its lowest byte up, a kind's code holds the kind's index, the set of the details that are amounts, the number
# of details, and a checksum of the kind's name. These are the bits at which the last three parts start.
AMOUNTS_AT, COUNT_AT, NAME_AT = 8, 16, 24
PLACEHOLDER = re.compile(r"\{(\w+)(?::([^{}]*))?\}")
_BOUNDS = {"number": range(256), "amount": range(-128, 128)}
_WIDEST_RANGE = 32_000


@dataclass(frozen=True)
class Detail:
    """One of the values that a kind of event carries, such as the seat that asks or the rank that it asks for.

    Attributes:
        name: The name of the detail.
        sort: What the value is: one of `SORTS`, or `"choice"`.
        secret: Whether only the seats that the event names can see the value.
        bounds: The range of a number. In an array of events, a number outside the range is clipped to the range.
        choices: For a choice, the name of each alternative and the words for it.
        redundant: Whether arrays of events leave the detail out.
    """

    name: str
    sort: str
    secret: bool = False
    bounds: range = range(0)
    choices: tuple[tuple[str, str], ...] = ()
    redundant: bool = False


@dataclass(frozen=True)
class Kind:
    """A declared kind of event. `Events.add` describes its fields, and returns its `code`."""

    name: str
    text: str
    details: tuple[Detail, ...]
    code: int
    private: bool = False
    fleeting: bool = False

    def named(self, values: Sequence[int]) -> int:
        """Return the set of the seats that an event with these `values` names in details that are not secret."""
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


def _names_in_sentences(text: str, details: Sequence[Detail]) -> list[str]:
    """Return the name in each placeholder of an event's sentence, and of the words for its choices."""
    sentences = [text]
    for detail in details:
        sentences += [words for _, words in detail.choices]
    return [found[1] for sentence in sentences for found in PLACEHOLDER.finditer(sentence)]


class Events:
    """The kinds of event in a game. Declare each kind with `add`, and pass this object to `Game` as `events`.

    Attributes:
        kinds: The declared kinds. The first four belong to the engine, which tells them itself: `end`, `payoff`,
            `forfeit` and `timeout`.
    """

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
        """Declare a kind of event.

        For example: `BET = EVENTS.add("bet", "{seat:bets} {chips:chip}", seat="seat", chips="number")`.

        Args:
            kind: The name of the kind, as one word.
            text: The sentence that describes the event, with a placeholder such as `{seat}` for each detail.
            private: Whether only the seats that the event names see the event. By default, every seat sees it.
            secret: The names of the details that only the seats that the event names can see.
            redundant: The names of any sets of cards that add nothing important to the other details. Arrays of events
                leave these details out.
            fleeting: Whether the event shows something that the observation and `resample` are allowed to forget.
            **details: Up to eight details, each as `name=sort`. A sort is `"seat"`, `"seats"` (a set), `"card"`,
                `"cards"` (a set), `"rank"`, `"number"` (an integer), `"amount"` (a float), a `range`, a tuple of
                choices, or a dict from each choice to the words for it.

        Returns:
            The constant that a rule passes to `tell`.

        Raises:
            InputError: If the name is taken, a sort is unknown, or a detail is named but not declared.
        """
        taken = [each.name for each in self.kinds]
        if not isinstance(kind, str) or not kind.isidentifier() or kind in taken:
            raise InputError(
                f"A kind of event cannot be called {brief(kind)}. Its name must be one word, "
                f"other than {', '.join(taken)}."
            )
        if len(self.kinds) == MOST_KINDS or len(details) > MOST_DETAILS:
            raise InputError(f"A game may have {MOST_KINDS} kinds of event, each with up to {MOST_DETAILS} details.")

        secret_names = [secret] if isinstance(secret, str) else list(secret)
        redundant_names = [redundant] if isinstance(redundant, str) else list(redundant)
        declared = tuple(
            replace(_detail(name, sort, name in secret_names), redundant=name in redundant_names)
            for name, sort in details.items()
        )
        for name in [*secret_names, *redundant_names, *_names_in_sentences(text, declared)]:
            if name not in details:
                raise InputError(f"The event {kind!r}: {unknown('detail', name, details)}")
        if any(each.redundant and each.sort != "cards" for each in declared):
            raise InputError(f"The event {kind!r}: only a set of cards can be redundant.")
        if private and not any(each.sort in ("seat", "seats") and not each.secret for each in declared):
            raise InputError(f"The event {kind!r} is private to the seats that it names, and it names none.")

        amounts = sum(1 << place for place, each in enumerate(declared) if each.sort == "amount")
        checksum = zlib.crc32(kind.encode())
        code = len(self.kinds) | (amounts << AMOUNTS_AT) | (len(declared) << COUNT_AT) | (checksum << NAME_AT)
        self.kinds.append(Kind(kind, text, declared, code, private, fleeting))
        return code


ENGINE_KINDS = Events().kinds
END, PAYOFF, FORFEITED, TIMEOUT = (kind.code for kind in ENGINE_KINDS)


def tell(table: Any, kind: int, *details: Any) -> None:
    """Record that an event has happened. Call this function from a rule.

    The call costs nothing in ordinary play. Events are recorded only when somebody reads a history.

    Args:
        table: The table.
        kind: The constant that `Events.add` returned.
        *details: The value of each detail, in the order of their declaration. A choice is given as its index.
    """
    # This body runs only with the JIT off. `compiler.tell_intrinsic` has the same steps as machine code.
    if "told_rows" not in table.dtype.names:
        return
    row = table.told_rows[min(table.told_count, len(table.told_rows) - 1)]
    code = (kind & ~(255 << COUNT_AT)) | (len(details) << COUNT_AT)
    row[:DETAILS] = table.told_game, table.told_step, code
    for place, value in enumerate(details[: len(row) - DETAILS]):
        is_amount = (kind >> (AMOUNTS_AT + place)) & 1
        row[DETAILS + place] = np.float64(value).view(np.int64) if is_amount else int(value)
    table.told_count += 1
