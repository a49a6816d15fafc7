"""Authors: what can happen, and how it is told."""

from typing import Any

from parlour_envs.core.events import Events

EVENTS = Events()
DEAL = EVENTS.add("deal", "{seat:deals} all {count:card}", seat="seat", count="number")
HAND = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
_ASK: dict[str, Any] = {"seat": "seat", "asked": "seat", "card": "card"}
HIT = EVENTS.add("hit", "{seat:asks} {asked} for {card}, and {seat:~gets} it", **_ASK)
MISS = EVENTS.add("miss", "{seat:asks} {asked} for {card}, and {seat:~misses}", **_ASK)
FOUL = EVENTS.add(
    "foul", "{seat:asks} {asked} for {card}, which is a foul, and {seat:~pays} each of the others a chip", **_ASK
)
BOOK = EVENTS.add(
    "book",
    "{seat:lays} down a book of {rank}[, and {seat:~collects} {chips:chip}]",
    seat="seat",
    rank="rank",
    chips="number",
)
ALL_BOOKS = EVENTS.add("all_books", "every book is made")
