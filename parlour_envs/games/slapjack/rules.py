"""Slap Jack and Snap: the rules, and then the events that they tell to the players."""

from parlour_envs.core.cards import (
    JACK,
    NO_CARD,
    RANKS,
    cards_in,
    has,
    move_all,
    only,
    pop,
    push,
    put_under,
    ranks_in,
    size,
    top,
)
from parlour_envs.core.events import Events, tell
from parlour_envs.core.jit import rule
from parlour_envs.core.machine import count, lowest, wipe
from parlour_envs.core.records import Bytes, Doubles, Ints
from parlour_envs.core.table import (
    ENDED,
    by_lot,
    chance,
    declare_winners,
    everyone,
    keep_unseen,
    left,
    next_among,
    random_below,
    shuffle,
    shuffle_pack,
)
from parlour_envs.games.slapjack.table import (
    CENTRE,
    CLAIM,
    WAIT,
    Table,
    expect_open_card,
    note_face_up,
    note_payment,
    note_redeal,
    note_taken,
    still_in,
    turners_pile,
)


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_round(table, table.stock, table.dealer)
    tell(table, DEAL_EVENT, table.dealer)
    table.turn = table.dealer
    turn_next_card(table)
    show_tick(table)


@rule
def legal(table: Table) -> None:
    for seat in range(table.players):
        table.legal[seat] = only(WAIT) | has(still_in(table), seat) << CLAIM


@rule
def apply(table: Table, actions: Ints) -> None:
    claimers = 0
    for seat in range(table.players):
        claimers |= actions[seat] << seat
    if claimers == 0 and table.tick + 1 < table.ticks:
        table.tick += 1
    else:
        close_card(table, claimers)
        if table.status == ENDED:
            for seat in range(table.players):
                table.scores[seat] = count(table.owned[seat])
            return
        turn_next_card(table)
    show_tick(table)


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    """Most cards wins, among the seats still in."""
    most = -1.0
    winners = 0
    for seat in range(table.players):
        if has(still_in(table), seat) and table.scores[seat] >= most:
            if table.scores[seat] > most:
                winners = 0
            most = table.scores[seat]
            winners |= only(seat)
    declare_winners(table, winners, payoffs)


@rule
def turn_next_card(table: Table) -> None:
    if with_cards(table) == 0:
        shuffle(table, table.piles[CENTRE])
        deal_round(table, table.piles[CENTRE], table.turn)
        tell(table, REDEAL_EVENT)
        note_redeal(table)
    table.turn = next_among(table, table.turn, with_cards(table))
    refill_pack(table, table.turn)
    table.open_card = pop(table.hands[table.turn])
    table.tick = 0
    if not table.snap:
        table.owned[table.turn] &= ~only(table.open_card)
    tell(table, TURN_EVENT, table.turn)
    expect_open_card(table)
    count_stakes(table)
    wipe(table.glimpses)


@rule
def show_tick(table: Table) -> None:
    """Give every seat its glimpse of the open card, and bring the scores up to date."""
    for seat in range(table.players):
        glimpse(table, seat, table.tick)
        tell(table, GLIMPSE_EVENT, seat, table.glimpses[seat, table.tick])
        table.scores[seat] = count(table.owned[seat])


@rule
def close_card(table: Table, claimers: int) -> None:
    """Show everyone the open card, settle any claims on it, and see whether the game is over."""
    card = table.open_card
    table.open_card = NO_CARD
    push(table.piles[turners_pile(table)], card)
    tell(table, CLOSE_EVENT, card, claimers)
    note_face_up(table, card)
    if claimers and table.stakes[card % RANKS]:
        win_piles(table, claimers, card % RANKS)
    elif claimers:
        put_out(table, claimers & ~with_cards(table), WRONG)
        for places in range(table.players):
            if has(claimers, left(table, table.turn, places)):
                pay_fine(table, left(table, table.turn, places))
    if table.snap or card % RANKS == JACK:
        put_out(table, everyone(table) & ~with_cards(table), EMPTY)
    if count(still_in(table)) == 1:
        table.status = ENDED
        tell(table, LAST_EVENT, lowest(still_in(table)))
    elif table.snap and not can_still_match(table):
        table.status = ENDED
        tell(table, NO_MATCH_EVENT)


@rule
def win_piles(table: Table, claimers: int, rank: int) -> None:
    winner = by_lot(table, claimers)
    if count(claimers) > 1:
        tell(table, LOT_EVENT, winner, claimers)
    tell(table, WIN_EVENT, winner, table.stakes[rank])
    for pile in range(table.players):
        if size(table.piles[pile]) and top(table.piles[pile]) % RANKS == rank:
            take_pile(table, pile, winner)
    shuffle(table, table.hands[winner])


@rule
def pay_fine(table: Table, payer: int) -> None:
    for places in range(1, table.players):
        seat = left(table, payer, places)
        if has(still_in(table), seat) and refill_pack(table, payer):
            card = pop(table.hands[payer])
            put_under(table.hands[seat], card)
            table.owned[payer] &= ~only(card)
            table.owned[seat] |= only(card)
            tell(table, FINE_EVENT, payer, seat)
            note_payment(table, payer)


@rule
def put_out(table: Table, seats: int, why: int) -> None:
    """These seats are out, unless that would be everyone."""
    if still_in(table) & ~seats and still_in(table) & seats:
        tell(table, OUT_EVENT, still_in(table) & seats, why)
        table.eliminated |= seats


@rule
def count_stakes(table: Table) -> None:
    """Count the cards that a claim would win, for each rank of the open card. A claim that wins none is wrong."""
    wipe(table.stakes)
    own_pile = size(table.piles[turners_pile(table)]) + 1
    if not table.snap:
        table.stakes[JACK] = own_pile
    for seat in range(table.players if table.snap else 0):
        if seat != table.turn and size(table.piles[seat]):
            rank = top(table.piles[seat]) % RANKS
            table.stakes[rank] = (table.stakes[rank] or own_pile) + size(table.piles[seat])


@rule
def glimpse(table: Table, seat: int, tick: int) -> None:
    clear = chance(table, table.clarity[tick])
    blur = random_below(table, RANKS)
    table.glimpses[seat, tick] = table.open_card % RANKS if clear else blur


@rule
def refill_pack(table: Table, seat: int) -> bool:
    """In Snap, a seat with an empty pack shuffles its pile to make another. Returns whether the pack has a card."""
    if table.snap and size(table.hands[seat]) == 0 and size(table.piles[seat]):
        tell(table, SHUFFLE_EVENT, seat, size(table.piles[seat]))
        take_pile(table, seat, seat)
        shuffle(table, table.hands[seat])
    return size(table.hands[seat]) > 0


@rule
def take_pile(table: Table, pile: int, seat: int) -> None:
    """Put a face-up pile into a seat's pack."""
    cards = cards_in(table.piles[pile])
    move_all(table.piles[pile], table.hands[seat])
    table.owned[pile] &= ~cards
    table.owned[seat] |= cards
    note_taken(table, seat, cards)


@rule
def deal_round(table: Table, cards: Bytes, after: int) -> None:
    """Deal these cards to the empty packs of the seats still in, each seat's first card on top."""
    seat = after
    while size(cards):
        seat = next_among(table, seat, still_in(table))
        table.owned[seat] |= only(top(cards))
        put_under(table.hands[seat], pop(cards))
    for seat in range(table.players):
        keep_unseen(table, table.hands[seat])


@rule
def with_cards(table: Table) -> int:
    """The seats that own any cards."""
    seats = 0
    for seat in range(table.players):
        seats |= (table.owned[seat] != 0) << seat
    return seats


@rule
def can_still_match(table: Table) -> bool:
    """Whether two different seats own cards of the same rank."""
    once = twice = 0
    for seat in range(table.players):
        twice |= once & ranks_in(table.owned[seat])
        once |= ranks_in(table.owned[seat])
    return twice != 0


# The events: each has a name, a sentence for people, and the details that `tell` must give, in order.

EVENTS = Events()
DEAL_EVENT = EVENTS.add("deal", "{seat:deals} the whole pack, face down", seat="seat")
TURN_EVENT = EVENTS.add("turn", "{seat:turns} a card", seat="seat")
GLIMPSE_EVENT = EVENTS.add("glimpse", "{seat:glimpses} {rank:one}", private=True, seat="seat", rank="rank")
# A fine mixes up a pack, and everyone then loses track of the cards in it.
CLOSE_EVENT = EVENTS.add(
    "close", "{claimers:claims}, and the card proves to be {card}", fleeting=True, card="card", claimers="seats"
)
LOT_EVENT = EVENTS.add(
    "lot",
    "{seats:claims} rightly at the same moment, so lots are drawn, and the lot falls on {seat}",
    seat="seat",
    seats="seats",
)
WIN_EVENT = EVENTS.add("win", "{seat:wins} {count:card}", seat="seat", count="number")
FINE_EVENT = EVENTS.add("fine", "{seat:pays} {taker} a card, for a wrong claim", seat="seat", taker="seat")
SHUFFLE_EVENT = EVENTS.add(
    "shuffle", "{seat:shuffles} a face-up pile of {count:card} into a new pack", seat="seat", count="number"
)
REDEAL_EVENT = EVENTS.add("redeal", "nobody has a card to turn, so the pile is shuffled and dealt again")
OUT_EVENT = EVENTS.add(
    "out",
    "{seats:is} out, {why}",
    seats="seats",
    why={"wrong": "for a wrong claim with no cards to pay", "empty": "with no cards left"},
)
WRONG, EMPTY = range(2)
LAST_EVENT = EVENTS.add("last", "{seat:is} the last one in", seat="seat")
NO_MATCH_EVENT = EVENTS.add("no_match", "no two players own cards of one rank, so most cards wins")
