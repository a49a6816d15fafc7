"""One told event, as a witness would put it: as JSON data with a sentence, and as a line of an information state."""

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
    """The details that this viewer saw, as they were told. None if it did not witness the event."""
    knows_all = viewer is None or kind.named(row[DETAILS:]) >> viewer & 1
    if kind.private and not knows_all:
        return None
    return {
        each.name: struct.unpack("d", struct.pack("q", value))[0] if each.sort in ("amount", "fraction") else value
        for each, value in zip(kind.details, row[DETAILS:], strict=False)
        if knows_all or not each.secret
    }


def _as_json(game: Game, detail: Detail, value: Any) -> Any:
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
    if is_third_person:
        return verb
    return _AFTER_YOU.get(verb) or re.sub(r"(?<=ss|ch|sh)es$|s$", "", re.sub(r"(?<=..)ies$", "y", verb))


def _seats_in_words(seats: list[int], viewer: Viewer, form: str) -> str:
    who = listed(["you"] * (viewer in seats) + [player(seat) for seat in seats if seat != viewer]) or "nobody"
    if form == "'s":
        return "your" if who == "you" else f"{who}'s"
    verb = _verb(form.lstrip("~"), len(seats) < 2 and viewer not in seats)
    return verb if form.startswith("~") else f"{who} {verb}".rstrip()


def _in_words(game: Game, kind: Kind, seen: dict[str, Any], viewer: Viewer, text: str) -> str:
    details = {each.name: each for each in kind.details}

    def is_absent(name: str) -> bool:
        sort, value = details[name].sort, seen.get(name)
        return value is None or (value == 0 if sort in ("seats", "cards", "number", "amount") else value < 0)

    def optional(found: re.Match[str]) -> str:
        return "" if any(is_absent(each[1]) for each in PLACEHOLDER.finditer(found[1])) else found[1]

    def fill(found: re.Match[str]) -> str:
        detail, value, form = details[found[1]], seen.get(found[1]), found[2] or ""
        if value is None:
            return _UNSEEN.get(detail.sort, "something") + f" {form}" * (detail.sort == "seat" and bool(form))
        if detail.sort in ("seat", "seats"):
            return _seats_in_words(members(value) if detail.sort == "seats" else [value] * (value >= 0), viewer, form)
        if detail.sort in ("number", "amount"):
            return plural(round(value, 2), form) if form else f"{round(value, 2):.12g}"
        if value < 0 or (detail.sort == "cards" and not value):
            return "nothing"
        if detail.sort == "choice":
            return _in_words(game, kind, seen, viewer, detail.choices[value][1])
        if detail.sort == "rank":
            return f"rank {value}" if game.pack != STANDARD else a_rank(value) if form else RANK_PLURALS[value]
        cards = sorted(members(value), key=lambda card: card % game.table.RANKS) if detail.sort == "cards" else [value]
        return "the " + listed(card_words(game.pack.names[card]) for card in cards)

    return PLACEHOLDER.sub(fill, _OPTIONAL.sub(optional, text))


def _plain_view(game: Game, seen: dict[str, Any], text: str) -> dict[str, Any]:
    seat, *values = seen.values()
    legal, observation = values[: -game.layout.size], np.array(values[-game.layout.size :], np.float32)
    return {
        "seat": seat,
        "observation": observation.tolist(),
        "legal": [game.row * row + index for row, bits in enumerate(legal) for index in members(bits)],
        "text": f"{text}: {'; '.join(descriptions.plain_view(game, observation))}",
    }


def as_entry(game: Game, row: Sequence[int], viewer: Viewer) -> dict[str, Any] | None:
    """An item of `history`. A detail that the viewer did not see has no key."""
    kind = game.told.kinds[row[CODE] & 255]
    if (seen := seen_by(kind, row, viewer)) is None:
        return None
    entry, text = {"step": row[STEP], "kind": kind.name}, _in_words(game, kind, seen, viewer, kind.text)
    if not game.events and kind.name == "see":
        return entry | _plain_view(game, seen, text)
    details = {each.name: _as_json(game, each, seen[each.name]) for each in kind.details if each.name in seen}
    return entry | details | {"text": text}


def _exactly(game: Game, detail: Detail, value: Any) -> str:
    if detail.sort not in ("card", "cards", "seats", "actions") or value < 0:
        return str(value)
    each = [value] if detail.sort == "card" else members(value)
    if detail.sort in ("card", "cards") and not game.suits_matter:
        each = sorted(card % game.table.RANKS for card in each)
    return ",".join(map(str, each)) or "-"


def as_line(game: Game, row: Sequence[int], viewer: Viewer) -> str | None:
    """A line of `information_state`."""
    kind = game.told.kinds[row[CODE] & 255]
    if (seen := seen_by(kind, row, viewer)) is None:
        return None
    values = (_exactly(game, each, seen[each.name]) if each.name in seen else "?" for each in kind.details)
    return " ".join([kind.name, *values])


@functools.cache
def pattern(kind: Kind) -> str:
    """A kind's sentence for the manual, with the names of its details in their places."""
    details = {each.name: each for each in kind.details}

    def fill(found: re.Match[str]) -> str:
        name, form, sort = f"`{found[1]}`", found[2] or "", details[found[1]].sort
        if sort in ("number", "amount") and form:
            return name + plural(2, form)[1:]
        if sort in ("seat", "seats") and form:
            return form[1:] if form[0] == "~" else name + " " * (form != "'s") + form
        return name

    return PLACEHOLDER.sub(fill, _OPTIONAL.sub(r"\1", kind.text))
