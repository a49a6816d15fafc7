"""Donkey, Pig and Spoons: what can happen, and how it is told.

Until a deal ends, a seat is told only of its own moves, the cards that reach it, and its cues.
"""

from typing import Any

from parlour_envs.core.events import Events

EVENTS = Events()
DEAL = EVENTS.add("deal", "{seat:deals} four cards each, for deal {number}", seat="seat", number="number")
_OWN: dict[str, Any] = {"private": True, "seat": "seat"}
HAND = EVENTS.add(
    "hand", "{seat:is} dealt {cards}[, with a second copy of {twice}]", **_OWN, cards="cards", twice="cards"
)
PASS = EVENTS.add("pass", "{seat:passes} {card}", **_OWN, card="card")
WATCH = EVENTS.add("watch", "{seat:watches}[, and {seat:~passes} {card} without looking]", **_OWN, card="card")
CLAIM = EVENTS.add("claim", "{seat:claims}", **_OWN)
LATE = EVENTS.add("late", "{seat:is} about to pass {rank:one}", **_OWN, rank="rank")
RECEIVE = EVENTS.add("receive", "{card} reaches {seat}", **_OWN, card="card")
CUE = EVENTS.add("cue", "{seat:thinks} that someone may have claimed", **_OWN)
CLAIMS = EVENTS.add("claims", "{seats:has} claimed, and {sets:holds} four of a rank", seats="seats", sets="seats")
LOT = EVENTS.add(
    "lot",
    "{seats:claims} at the same moment, so lots are drawn among {among}, and the lot falls on {seat}",
    seat="seat",
    seats="seats",
    among="seats",
)
LOSE = EVENTS.add(
    "lose",
    "{seat:loses} the deal {why}, and {seat:~has} {losses:loss} of {limit}",
    seat="seat",
    why={
        "false_start": "for claiming with no set",
        "unclaimed": "as the only one not to claim",
        "lot": "by lot",
        "last": "as the last to claim with no set",
    },
    losses="number",
    limit="number",
)
FALSE_START, UNCLAIMED, BY_LOT, LAST = range(4)
THROWN_IN = EVENTS.add("thrown_in", "nobody has lost after {ticks:tick}, so the deal is thrown in", ticks="number")
OUT = EVENTS.add("out", "{seat:is} out of the game", seat="seat")
LOSER = EVENTS.add("loser", "{seat:has} lost too many deals, and {seat:~loses} the game", seat="seat")
