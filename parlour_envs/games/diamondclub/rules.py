"""Diamond Club: the rules."""

from parlour_envs.core.cards import ALL_RANKS, DIAMONDS, RANKS, cards_in, has, of_suit, only, push, size, top
from parlour_envs.core.events import tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, wipe
from parlour_envs.core.table import ENDED, PLAYING, by_lot, deal_out, left, next_among, shuffle_pack
from parlour_envs.games.diamondclub import events
from parlour_envs.games.diamondclub.memory import note_lacking, note_shared_card
from parlour_envs.games.diamondclub.table import GO_OUT, NEXT_SUIT, TWO_OF_DIAMONDS, Table, still_in


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    tell(table, events.DEAL, table.dealer, size(table.stock) // table.players)
    deal_out(table, table.hands, size(table.stock))
    for seat in range(table.players):
        tell(table, events.HAND, seat, table.hands[seat])
    while not has(table.hands[table.turn], TWO_OF_DIAMONDS):
        table.turn += 1
    tell(table, events.LEAD, table.turn)


@rule
def legal(table: Table) -> None:
    cards = table.hands[table.turn] & playable(table)
    if table.may_go_out and size(table.pile):
        cards = cards & of_suit(top(table.pile) // RANKS) or cards | only(GO_OUT)
    table.legal[0] = cards


@rule
def apply(table: Table, action: int) -> None:
    seat, by_choice = table.turn, action == GO_OUT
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
    """Any card of the same suit, or a higher one of the next."""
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
    tell(table, events.PLAY, table.turn, card)
    table.hands[table.turn] &= ~only(card)
    table.played |= only(card)
    push(table.pile, card)
    table.turn = next_among(table, table.turn, still_in(table))


@rule
def go_out(table: Table, by_choice: bool) -> None:
    seat, taken = table.turn, points(cards_in(table.pile))
    tell(table, events.OUT, seat, by_choice, size(table.pile), taken)
    table.scores[seat] += taken
    wipe(table.pile)
    table.out |= only(seat)
    hand, table.hands[seat] = table.hands[seat], 0
    table.turn = next_among(table, seat, still_in(table))
    if count(still_in(table)) > 1:
        share_hand(table, seat, hand)
        return
    rest = hand | table.hands[table.turn]
    tell(table, events.LAST, table.turn, count(rest), points(rest))
    table.scores[table.turn] += points(rest)
    table.played, table.hands[table.turn], table.status = table.pack, 0, ENDED


@rule
def share_hand(table: Table, seat: int, hand: int) -> None:
    """Shuffle it, and deal it to those still in."""
    receiver, undealt = seat, hand
    while undealt:
        card, receiver = by_lot(table, undealt), next_among(table, receiver, still_in(table))
        undealt &= ~only(card)
        table.hands[receiver] |= only(card)
        note_shared_card(table, seat, receiver)
    for places in range(1, table.players):
        other = left(table, seat, places)
        if table.hands[other] & hand:
            tell(table, events.SHARE, other, count(table.hands[other] & hand), table.hands[other] & hand)
