"""Slap Jack and Snap: what can happen, and how it is told."""

from parlour_envs.core.events import Events

EVENTS = Events()
DEAL = EVENTS.add("deal", "{seat:deals} the whole pack, face down", seat="seat")
TURN = EVENTS.add("turn", "{seat:turns} a card", seat="seat")
GLIMPSE = EVENTS.add("glimpse", "{seat:glimpses} {rank:one}", private=True, seat="seat", rank="rank")
# A fine mixes up a pack, and everyone then loses track of the cards in it.
CLOSE = EVENTS.add(
    "close", "{claimers:claims}, and the card proves to be {card}", fleeting=True, card="card", claimers="seats"
)
LOT = EVENTS.add(
    "lot",
    "{seats:claims} rightly at the same moment, so lots are drawn, and the lot falls on {seat}",
    seat="seat",
    seats="seats",
)
WIN = EVENTS.add("win", "{seat:wins} {count:card}", seat="seat", count="number")
FINE = EVENTS.add("fine", "{seat:pays} {taker} a card, for a wrong claim", seat="seat", taker="seat")
SHUFFLE = EVENTS.add(
    "shuffle", "{seat:shuffles} a face-up pile of {count:card} into a new pack", seat="seat", count="number"
)
REDEAL = EVENTS.add("redeal", "nobody has a card to turn, so the pile is shuffled and dealt again")
OUT = EVENTS.add(
    "out",
    "{seats:is} out, {why}",
    seats="seats",
    why={"wrong": "for a wrong claim with no cards to pay", "empty": "with no cards left"},
)
WRONG, EMPTY = range(2)
LAST = EVENTS.add("last", "{seat:is} the last one in", seat="seat")
NO_MATCH = EVENTS.add("no_match", "no two players own cards of one rank, so most cards wins")
