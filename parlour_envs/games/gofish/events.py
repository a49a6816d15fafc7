"""Go Fish: what can happen, and how it is told."""

from parlour_envs.core.events import Events

EVENTS = Events()
DEAL = EVENTS.add("deal", "{seat:deals} {count:card} each", seat="seat", count="number")
HAND = EVENTS.add("hand", "{seat:is} dealt {card}", private=True, seat="seat", card="card")
ASK = EVENTS.add("ask", "{seat:asks} {asked} for {rank}", seat="seat", asked="seat", rank="rank")
GIVE = EVENTS.add(
    "give",
    "{seat:gives} {taker} {count:card}[: {cards}]",
    secret="cards",
    redundant="cards",
    seat="seat",
    taker="seat",
    rank="rank",
    count="number",
    cards="cards",
)
FISH = EVENTS.add("fish", "{seat:goes} fishing, and {seat:~draws} {card}", secret="card", seat="seat", card="card")
LUCKY = EVENTS.add("lucky", "{seat:shows} that it is {rank:one}, and {seat:~goes} again", seat="seat", rank="rank")
MISS = EVENTS.add("miss", "{seat:misses}, and there is no stock to draw from", seat="seat")
DRAW = EVENTS.add("draw", "{seat:has} no cards, and {seat:~draws} {card}", secret="card", seat="seat", card="card")
BOOK = EVENTS.add("book", "{seat:lays} down a book of {rank}", seat="seat", rank="rank")
AGAIN = EVENTS.add("again", "{seat:goes} again, for making a book", seat="seat")
OUT = EVENTS.add("out", "{seat:has} no cards left, and {seat:~goes} out", seat="seat")
STOCK_OUT = EVENTS.add("stock_out", "the stock has run out, so most books wins")
ALL_BOOKS = EVENTS.add("all_books", "every book is made, so most books wins")
