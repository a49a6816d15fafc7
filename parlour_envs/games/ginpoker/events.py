"""Gin Poker: what can happen, and how it is told."""

from parlour_envs.core.events import Events
from parlour_envs.games.ginpoker.poker import CATEGORIES

EVENTS = Events()
DEAL = EVENTS.add(
    "deal",
    "everyone antes a chip for deal {number}, which makes a pot of {pot}, and {seat:deals}",
    seat="seat",
    number="number",
    pot="amount",
)
HAND = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
UPCARD = EVENTS.add("upcard", "{card} is turned up", card="card")
DECLARE = EVENTS.add("declare", "{seat:declares}[ {choice}]", secret="choice", seat="seat", choice=("Out", "In"))
DECLARED = EVENTS.add("declared", "the declarations are shown: {seats:is} In", seats="seats")
TAKE = EVENTS.add("take", "{seat:takes} {card}, face up", seat="seat", card="card")
DRAW = EVENTS.add("draw", "{seat:draws} {card} from the stock", secret="card", seat="seat", card="card")
RESTOCK = EVENTS.add("restock", "the stock is empty, so {count:discard} are shuffled to make another", count="number")
DISCARD = EVENTS.add("discard", "{seat:discards} {card}", seat="seat", card="card")
KNOCK = EVENTS.add("knock", "{seat:knocks}", seat="seat")
SHOWDOWN = EVENTS.add(
    "showdown",
    "the deal ends, since {why}",
    why={
        "knock": "everyone has had a last turn",
        "rounds": "the last round has been played",
        "few": "fewer than two are In",
    },
)
KNOCKED, NO_ROUNDS_LEFT, TOO_FEW = range(3)
SHOW = EVENTS.add("show", "{seat:shows} {hand}: {cards}", seat="seat", hand=CATEGORIES, cards="cards")
KITTY = EVENTS.add("kitty", "the kitty shows {hand}: {cards}", hand=CATEGORIES, cards="cards")
_SHARES = {"pot": "the pot", "high": "the high half", "low": "the low half"}
WHOLE_POT, HIGH_HALF, LOW_HALF = range(3)
WIN = EVENTS.add(
    "win",
    "{seat:wins} {chips:chip} from {share}, with {hand}: {cards}",
    seat="seat",
    share=_SHARES,
    hand=(*CATEGORIES, "an unpaired low"),
    chips="amount",
    cards="cards",
)
UNPAIRED_LOW = len(CATEGORIES)
WALKOVER = EVENTS.add("walkover", "{seat:takes} the pot of {chips:chip}, unopposed", seat="seat", chips="amount")
KITTY_WINS = EVENTS.add(
    "kitty_wins", "the kitty is best for {share}, so {chips:chip} cannot be won", share=_SHARES, chips="amount"
)
MATCH = EVENTS.add(
    "match", "{seat:wins} nothing, and {seat:~pays} {chips:chip} into the next pot", seat="seat", chips="amount"
)
CARRY = EVENTS.add("carry", "the pot keeps {chips:chip} for the next deal", chips="amount")
REFUND = EVENTS.add("refund", "what is left in the pot goes back, at {chips:chip} each", chips="amount")
LAST = EVENTS.add("last", "that was the last deal, so each player is paid their net chips")
