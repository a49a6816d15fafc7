"""Diamond Club: what can happen, and how it is told."""

from parlour_envs.core.events import Events

EVENTS = Events()
DEAL = EVENTS.add("deal", "{seat:deals} {count:card} each", seat="seat", count="number")
HAND = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
LEAD = EVENTS.add("lead", "{seat:holds} the two of diamonds, and must lead it", seat="seat")
PLAY = EVENTS.add("play", "{seat:plays} {card}", seat="seat", card="card")
OUT = EVENTS.add(
    "out",
    "{seat:goes} out {why}, and {seat:~takes} {count:card} from the pile, for {points:point}",
    seat="seat",
    why={"stuck": "with no card to play", "chosen": "by choice"},
    count="number",
    points="number",
)
SHARE = EVENTS.add(
    "share",
    "{seat:is} dealt {count:card} from that hand[: {cards}]",
    secret="cards",
    fleeting=True,  # the seat may go out at once, and pass them on
    seat="seat",
    count="number",
    cards="cards",
)
LAST = EVENTS.add(
    "last",
    "{seat:is} the last one in, and {seat:~takes} the {count:card} still in hand, for {points:point}",
    seat="seat",
    count="number",
    points="number",
)
