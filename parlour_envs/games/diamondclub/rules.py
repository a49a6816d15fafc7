"""Diamond Club: the rules, and then the events that they tell to the players."""

from parlour_envs.core.cards import ALL_RANKS, DIAMONDS, RANKS, cards_in, has, of_suit, only, push, size, top
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, wipe
from parlour_envs.core.table import ENDED, PLAYING, by_lot, deal_out, left, next_among, shuffle_pack
from parlour_envs.games.diamondclub.table import (
    GO_OUT,
    NEXT_SUIT,
    TWO_OF_DIAMONDS,
    Table,
    note_lacking,
    note_shared_card,
    still_in,
)


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    tell(table, DEAL_EVENT, table.dealer, size(table.stock) // table.players)
    deal_out(table, table.hands, size(table.stock))
    for seat in range(table.players):
        tell(table, HAND_EVENT, seat, table.hands[seat])
    while not has(table.hands[table.turn], TWO_OF_DIAMONDS):
        table.turn += 1
    tell(table, LEAD_EVENT, table.turn)


@rule
def legal(table: Table) -> None:
    cards = table.hands[table.turn] & playable(table)
    if table.may_go_out and size(table.pile):
        same_suit = cards & of_suit(top(table.pile) // RANKS)
        cards = same_suit if same_suit else cards | only(GO_OUT)
    table.legal[0] = cards


@rule
def apply(table: Table, action: int) -> None:
    seat = table.turn
    by_choice = action == GO_OUT
    if table.may_go_out and size(table.pile) and action // RANKS != top(table.pile) // RANKS:
        note_lacking(table, seat, of_suit(top(table.pile) // RANKS))
    if not by_choice:
        play(table, action)
    while table.status == PLAYING and (by_choice or not table.hands[table.turn] & playable(table)):
        if not by_choice:
            note_lacking(table, table.turn, playable(table))
        go_out(table, by_choice)
        by_choice = False


@rule
def points(cards: int) -> int:
    return count(cards) + 9 * count(cards & of_suit(DIAMONDS))


@rule
def answers_to(card: int) -> int:
    """The cards that may follow this card: any card of the same suit, or a higher card of the next suit."""
    higher = (ALL_RANKS << (card % RANKS + 1)) & ALL_RANKS
    return of_suit(card // RANKS) | higher << RANKS * NEXT_SUIT[card // RANKS]


@rule
def playable(table: Table) -> int:
    """The cards that could be played now, whoever holds them."""
    if size(table.pile):
        return answers_to(top(table.pile))
    return table.pack if table.played else only(TWO_OF_DIAMONDS)


@rule
def play(table: Table, card: int) -> None:
    tell(table, PLAY_EVENT, table.turn, card)
    table.hands[table.turn] &= ~only(card)
    table.played |= only(card)
    push(table.pile, card)
    table.turn = next_among(table, table.turn, still_in(table))


@rule
def go_out(table: Table, by_choice: bool) -> None:
    seat = table.turn
    taken = points(cards_in(table.pile))
    tell(table, OUT_EVENT, seat, by_choice, size(table.pile), taken)
    table.scores[seat] += taken
    wipe(table.pile)
    table.out |= only(seat)
    hand = table.hands[seat]
    table.hands[seat] = 0
    table.turn = next_among(table, seat, still_in(table))
    if count(still_in(table)) > 1:
        share_hand(table, seat, hand)
        return
    rest = hand | table.hands[table.turn]
    tell(table, LAST_EVENT, table.turn, count(rest), points(rest))
    table.scores[table.turn] += points(rest)
    table.played = table.pack
    table.hands[table.turn] = 0
    table.status = ENDED


@rule
def share_hand(table: Table, seat: int, hand: int) -> None:
    """Shuffle the hand of a seat that has gone out, and deal it to the seats that are still in."""
    receiver = seat
    undealt = hand
    while undealt:
        card = by_lot(table, undealt)
        receiver = next_among(table, receiver, still_in(table))
        undealt &= ~only(card)
        table.hands[receiver] |= only(card)
        note_shared_card(table, seat, receiver)
    for places in range(1, table.players):
        other = left(table, seat, places)
        if table.hands[other] & hand:
            tell(table, SHARE_EVENT, other, count(table.hands[other] & hand), table.hands[other] & hand)


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
DEAL_EVENT = EVENTS.add("deal", "{seat:deals} {count:card} each", seat="seat", count="number")
HAND_EVENT = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
LEAD_EVENT = EVENTS.add("lead", "{seat:holds} the two of diamonds, and must lead it", seat="seat")
PLAY_EVENT = EVENTS.add("play", "{seat:plays} {card}", seat="seat", card="card")
OUT_EVENT = EVENTS.add(
    "out",
    "{seat:goes} out {why}, and {seat:~takes} {count:card} from the pile, for {points:point}",
    seat="seat",
    why={"stuck": "with no card to play", "chosen": "by choice"},
    count="number",
    points="number",
)
SHARE_EVENT = EVENTS.add(
    "share",
    "{seat:is} dealt {count:card} from that hand[: {cards}]",
    secret="cards",
    fleeting=True,  # the seat may go out at once, and pass them on
    seat="seat",
    count="number",
    cards="cards",
)
LAST_EVENT = EVENTS.add(
    "last",
    "{seat:is} the last one in, and {seat:~takes} the {count:card} still in hand, for {points:point}",
    seat="seat",
    count="number",
    points="number",
)
