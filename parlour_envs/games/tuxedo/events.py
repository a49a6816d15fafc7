"""Tuxedo: what can happen, and how it is told."""

from typing import Any

from parlour_envs.core.events import Events

EVENTS = Events()
DEAL = EVENTS.add("deal", "{seat:shuffles} for deal {number}", seat="seat", number="number")
HAND = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
CENTRE = EVENTS.add("centre", "the centre gets {cards}", cards="cards")
BEGIN = EVENTS.add(
    "begin", "{seat:starts} a {move} with {card}", private=True, seat="seat", move=("capture", "build"), card="card"
)
PICK = EVENTS.add("pick", "{seat:picks} {card}", private=True, seat="seat", card="card")
CAPTURE = EVENTS.add("capture", "{seat:captures} {cards} with {card}", seat="seat", card="card", cards="cards")
BUILD = EVENTS.add(
    "build", "{seat:builds} {total}, with {card} on {onto}", seat="seat", card="card", onto="card", total="number"
)
LAY = EVENTS.add("lay", "{seat:lays} down {card}", seat="seat", card="card")
_SCORE: dict[str, Any] = {"seat": "seat", "points": "number"}
FIVE = EVENTS.add("five", "{seat:scores} {points:point} for {card}", **_SCORE, card="card")
SWEEP = EVENTS.add("sweep", "{seat:scores} {points:point} for a {size} Sweep", **_SCORE, size=("Little", "Big"))
ORANGE = EVENTS.add("orange", "{seat:scores} {points:point} for an orange", **_SCORE)
UNCALLED = EVENTS.add("uncalled", "that makes an orange, for whoever calls it")
CALL = EVENTS.add("call", "{seat:calls} orange", seat="seat")
SILENT = EVENTS.add("silent", "{seat:keeps} silent", seat="seat")
LEFT_OVER = EVENTS.add("left_over", "the deal ends[, and nobody gets {cards}]", cards="cards")
MOST_CARDS = EVENTS.add(
    "most_cards",
    "{seat:scores} {points:point} for most cards, with {count}[, tied with {tied}]",
    **_SCORE,
    count="number",
    tied="seats",
)
TOTAL = EVENTS.add("total", "{seat:has} {points:point} in all", **_SCORE)
TARGET = EVENTS.add("target", "{seat:has} the highest total, and {seat:~has} reached the target of {points}", **_SCORE)
LAST = EVENTS.add("last", "that was the last deal, so the highest total wins")
