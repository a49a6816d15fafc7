"""My Ship Sails: what can happen, and how it is told."""

from parlour_envs.core.events import Events

EVENTS = Events()
DEAL = EVENTS.add("deal", "{seat:deals} seven cards each[, and {aside} are set aside]", seat="seat", aside="number")
HAND = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
PASS = EVENTS.add(
    "pass",
    "{seat:passes} {card}, and {seat:~receives} {received}",
    private=True,
    seat="seat",
    card="card",
    received="card",
)
SAIL = EVENTS.add(
    "sail",
    '{seat:calls} "{call}!", and {seat:~shows} {cards}',
    seat="seat",
    call=("My Ship Sails", "My Bird Sings"),
    cards="cards",
)
TIME = EVENTS.add("time", "nobody has seven of a suit after {ticks:tick}, so the longest suit wins", ticks="number")
LENGTH = EVENTS.add("length", "{seat:'s} longest suit has {count:card}", seat="seat", count="number")
