"""Format one recorded event for one viewer: as JSON data with a sentence, or as a line of an information state.

`Events.add` describes the templates from which the sentences are made. The sentences reach language models, whose
replies are cached under the whole prompt, so any change of wording makes those replies useless.
"""

import functools
import re
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from parlour_envs.core.events import CODE, DETAILS, PLACEHOLDER, STEP, Detail, Kind
from parlour_envs.core.game import Game
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, a_rank, card_words, members
from parlour_envs.core.scene import Viewer, listed, player, plural
from parlour_envs.text import descriptions

_OPTIONAL = re.compile(r"\[([^\[\]]*)\]")
_AFTER_YOU = {"is": "are", "has": "have", "was": "were", "goes": "go", "does": "do"}
_UNSEEN = {"seat": "someone", "seats": "some", "card": "a card", "cards": "some cards"}


def seen_by(kind: Kind, row: Sequence[int], viewer: Viewer) -> dict[str, Any] | None:
    """The details of an event that this viewer saw, by name. None if the viewer did not witness the event."""
    knows_all = viewer is None or kind.named(row[DETAILS:]) >> viewer & 1
    if kind.private and not knows_all:
        return None
    seen = {}
    for detail, value in zip(kind.details, row[DETAILS:], strict=False):
        if knows_all or not detail.secret:
            seen[detail.name] = _as_float(value) if detail.sort in ("amount", "fraction") else value
    return seen


def _as_float(bits: int) -> Any:
    """A row holds only integers, so a float is recorded as its 64 bits."""
    return struct.unpack("d", struct.pack("q", bits))[0]


def _as_json(game: Game, detail: Detail, value: Any) -> Any:
    """One detail as it appears in `history`, with cards and choices given by name."""
    if detail.sort in ("number", "amount"):
        return int(value) if value == int(value) else value
    if value < 0:
        return None
    if detail.sort in ("seats", "cards"):
        return members(value) if detail.sort == "seats" else game.pack.named(value)
    if detail.sort == "rank" and game.pack == STANDARD:
        return RANK_LETTERS[value]
    if detail.sort == "choice":
        return detail.choices[value][0]
    return game.pack.names[value] if detail.sort == "card" else value


def _verb(verb: str, is_third_person: bool) -> str:
    """Make a verb such as `asks` agree with its subject. After `you` or a plural subject, it becomes `ask`."""
    if is_third_person:
        return verb
    if verb in _AFTER_YOU:
        return _AFTER_YOU[verb]
    verb = re.sub(r"(?<=..)ies$", "y", verb)
    return re.sub(r"(?<=ss|ch|sh)es$|s$", "", verb)


def _seats_in_words(seats: list[int], viewer: Viewer, form: str) -> str:
    """Name some seats, followed by the verb in `form`. The form `'s` is possessive, and `~verb` omits the names."""
    names = [player(seat) for seat in seats if seat != viewer]
    if viewer in seats:
        names.insert(0, "you")
    who = listed(names) or "nobody"
    if form == "'s":
        return "your" if who == "you" else f"{who}'s"
    verb = _verb(form.lstrip("~"), len(seats) < 2 and viewer not in seats)
    return verb if form.startswith("~") else f"{who} {verb}".rstrip()


def _in_words(game: Game, kind: Kind, seen: dict[str, Any], viewer: Viewer, text: str) -> str:
    """Fill in the template `text`. A part in square brackets is dropped if any detail in it is absent."""
    details = {each.name: each for each in kind.details}

    def is_absent(name: str) -> bool:
        value = seen.get(name)
        if value is None:
            return True
        return value == 0 if details[name].sort in ("seats", "cards", "number", "amount") else value < 0

    def optional(found: re.Match[str]) -> str:
        return "" if any(is_absent(each[1]) for each in PLACEHOLDER.finditer(found[1])) else found[1]

    def fill(found: re.Match[str]) -> str:
        detail = details[found[1]]
        value = seen.get(detail.name)
        form = found[2] or ""  # what follows the colon in a placeholder such as {seat:asks}
        if value is None:
            unseen = _UNSEEN.get(detail.sort, "something")
            return f"{unseen} {form}" if detail.sort == "seat" and form else unseen
        if detail.sort == "seats":
            return _seats_in_words(members(value), viewer, form)
        if detail.sort == "seat":
            return _seats_in_words([value] if value >= 0 else [], viewer, form)
        if detail.sort in ("number", "amount"):
            return plural(round(value, 2), form) if form else f"{round(value, 2):.12g}"
        if value < 0 or (detail.sort == "cards" and not value):
            return "nothing"
        if detail.sort == "choice":
            return _in_words(game, kind, seen, viewer, detail.choices[value][1])
        if detail.sort == "rank" and game.pack != STANDARD:
            return f"rank {value}"
        if detail.sort == "rank":
            return a_rank(value) if form else RANK_PLURALS[value]
        cards = sorted(members(value), key=lambda card: card % game.table.RANKS) if detail.sort == "cards" else [value]
        return "the " + listed(card_words(game.pack.names[card]) for card in cards)

    return PLACEHOLDER.sub(fill, _OPTIONAL.sub(optional, text))


def _plain_view(game: Game, seen: dict[str, Any], text: str) -> dict[str, Any]:
    """The entry for an observation, which takes the place of events in a game that has none of its own."""
    seat, *values = seen.values()
    legal = values[: -game.layout.size]
    observation = np.array(values[-game.layout.size :], np.float32)
    return {
        "seat": seat,
        "observation": observation.tolist(),
        "legal": [game.row * row + index for row, bits in enumerate(legal) for index in members(bits)],
        "text": f"{text}: {'; '.join(descriptions.plain_view(game, observation))}",
    }


def as_entry(game: Game, row: Sequence[int], viewer: Viewer) -> dict[str, Any] | None:
    """One item of `history`, or None if the viewer did not witness the event. An unseen detail has no key."""
    kind = game.told.kinds[row[CODE] & 255]
    seen = seen_by(kind, row, viewer)
    if seen is None:
        return None
    entry = {"step": row[STEP], "kind": kind.name}
    if kind.name == "end" and not game.zero_sum:  # The best paid seat has not beaten the others.
        return entry | {"text": "the game is over"}
    text = _in_words(game, kind, seen, viewer, kind.text)
    if not game.events and kind.name == "see":
        return entry | _plain_view(game, seen, text)
    details = {each.name: _as_json(game, each, seen[each.name]) for each in kind.details if each.name in seen}
    return entry | details | {"text": text}


def _as_code(game: Game, detail: Detail, value: Any) -> str:
    """One detail as it appears in an information state. Cards are given by rank if suits do not matter."""
    if detail.sort not in ("card", "cards", "seats", "actions") or value < 0:
        return str(value)
    numbers = [value] if detail.sort == "card" else members(value)
    if detail.sort in ("card", "cards") and not game.suits_matter:
        numbers = sorted(card % game.table.RANKS for card in numbers)
    return ",".join(map(str, numbers)) or "-"


def as_line(game: Game, row: Sequence[int], viewer: Viewer) -> str | None:
    """One line of `information_state`, or None if the viewer did not witness the event."""
    kind = game.told.kinds[row[CODE] & 255]
    seen = seen_by(kind, row, viewer)
    if seen is None:
        return None
    values = (_as_code(game, each, seen[each.name]) if each.name in seen else "?" for each in kind.details)
    return " ".join([kind.name, *values])


@functools.cache
def pattern(kind: Kind) -> str:
    """The sentence of a kind of event as the manual shows it, with the names of its details in their places."""
    details = {each.name: each for each in kind.details}

    def fill(found: re.Match[str]) -> str:
        name = f"`{found[1]}`"
        form = found[2] or ""
        sort = details[found[1]].sort
        if sort in ("number", "amount") and form:
            return name + plural(2, form).removeprefix("2")
        if sort in ("seat", "seats") and form:
            if form.startswith("~"):
                return form[1:]
            return name + form if form == "'s" else f"{name} {form}"
        return name

    return PLACEHOLDER.sub(fill, _OPTIONAL.sub(r"\1", kind.text))
