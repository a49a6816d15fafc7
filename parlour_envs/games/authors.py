"""Authors: ask for exact cards, and deduce who holds the rest."""

from dataclasses import dataclass
from typing import Annotated, Any

from parlour_envs.core.cards import (
    CARDS,
    RANKS,
    books_in,
    has,
    of_rank,
    of_ranks,
    only,
    ranks_in,
    repeated_ranks,
    size,
    write_rank_counts,
)
from parlour_envs.core.game import Game
from parlour_envs.core.hidden import SLOTS, add_rank_slots, add_slots, deal_hidden
from parlour_envs.core.jit import rule
from parlour_envs.core.layout import Items, Layout, Seen
from parlour_envs.core.machine import count, scratch, spread
from parlour_envs.core.options import BaseOptions, option, player_count
from parlour_envs.core.packs import RANK_LETTERS, RANK_PLURALS, STANDARD, SUIT_LETTERS, highest_ranks, members
from parlour_envs.core.records import Doubles, Floats, Ints, RankSet, SeatCards, SeatRanks
from parlour_envs.core.scene import Scene, Seat, Viewer, hand_pile, player, plural, sentences
from parlour_envs.core.table import (
    ENDED,
    NOBODY,
    BaseTable,
    best_score_wins,
    deal_out,
    holding_cards,
    left,
    next_among,
    pay_scores,
    shuffle_pack,
)

MOST_PLAYERS = 6
HIT, MISS, FOUL = range(3)


@dataclass(frozen=True)
class Options(BaseOptions):
    num_players: int = player_count(4, 3, MOST_PLAYERS)
    ranks: int = option(13, "how many of the highest ranks to use", 3, RANKS)
    stakes: bool = option(False, "each book collects a chip from every other player")
    fouls: bool = option(False, "allow improper asks, at a chip to every other player")

    def check(self) -> None:
        if self.num_players == MOST_PLAYERS and self.ranks < RANKS:
            raise ValueError(f"With six players ranks must be 13, not {self.ranks}. Fewer players may lower it.")
        if self.ranks < self.num_players:
            raise ValueError(
                f"With {self.num_players} players ranks must be {self.num_players} to 13, not {self.ranks}."
            )
        if self.fouls and not self.stakes:
            raise ValueError("fouls=True needs stakes=True, since a foul costs chips.")

    def pack(self) -> int:
        return highest_ranks(self.ranks)

    def step_limit(self) -> int:
        return (3000 if self.fouls else 250) * self.ranks * self.num_players // 2

    def worst_payoff(self) -> float:
        if not self.stakes:
            return -1.0
        return -self.ranks - self.fouls * (self.num_players - 1) * (self.max_cycles or self.step_limit())

    def score_span(self) -> float:
        return -self.worst_payoff() if self.stakes else self.ranks


class Table(BaseTable):
    SEATS = MOST_PLAYERS
    ROWS = MOST_PLAYERS - 1

    hands: SeatCards
    booked: RankSet
    books: SeatRanks
    stakes: bool
    fouls: bool
    # What the asks have told everyone about each hand.
    holds: SeatCards
    lacks: SeatCards
    holds_some: SeatRanks  # ranks of which it has a card that is not in `holds`
    last_asker: int
    last_asked: int
    last_card: int
    last_outcome: int
    last_book: bool


class View:
    hand: Annotated[Floats, Seen("your cards", "card")]
    wanted: Annotated[Floats, Seen("cards that you lack, of ranks that you hold", "card")]
    exposed: Annotated[Floats, Seen("your cards that everyone knows of", "card")]
    holds: Annotated[Floats, Seen("cards that an opponent must hold", "opponent", "card")]
    may_hold: Annotated[Floats, Seen("cards that an opponent may hold; the rest they lack", "opponent", "card")]
    holds_some: Annotated[Floats, Seen("ranks of which they hold a card that you cannot name", "opponent", "rank")]
    held: Annotated[Floats, Seen("your cards of each rank, over 4", "rank")]
    placed: Annotated[Floats, Seen("cards of each rank whose holder you know, yours too, over 4", "rank")]
    admitted: Annotated[Floats, Seen("ranks that everyone knows you hold", "rank")]
    booked: Annotated[Floats, Seen("ranks that are laid down, or not in the pack", "rank")]
    cards: Annotated[Floats, Seen("the size of an opponent's hand, over 39", "opponent")]
    chance: Annotated[Floats, Seen("their unnamed cards, over the cards that those may be", "opponent")]
    books: Annotated[Floats, Seen("an opponent's books, over 13", "opponent")]
    my_cards: Annotated[float, Seen("the size of your hand, over 39")]
    my_books: Annotated[float, Seen("your books, over 13")]
    players: Annotated[float, Seen("players, over 6")]
    my_turn: Annotated[float, Seen("you are to move")]
    stakes: Annotated[float, Seen("the option")]
    fouls: Annotated[float, Seen("the option")]


@rule
def decode_ask(table: Table, action: int) -> tuple[int, int]:
    return left(table, table.turn, 1 + action // CARDS), action % CARDS


@rule
def in_play(table: Table) -> int:
    return table.pack & ~of_ranks(table.booked)


@rule
def proper_asks(hand: int) -> int:
    return of_ranks(ranks_in(hand)) & ~hand


@rule
def collect_from_others(table: Table, seat: int, chips: int) -> None:
    for other in range(table.players):
        table.scores[other] -= chips
    table.scores[seat] += chips * table.players


@rule
def lay_books(table: Table, seat: int) -> None:
    books = books_in(table.hands[seat])
    table.hands[seat] &= ~of_ranks(books)
    table.holds[seat] &= ~of_ranks(books)
    table.holds_some[seat] &= ~books
    table.booked |= books
    table.books[seat] |= books
    table.last_book = books != 0
    if table.stakes:
        collect_from_others(table, seat, count(books))
    else:
        table.scores[seat] += count(books)


@rule
def pass_turn_from(table: Table, seat: int) -> None:
    """The turn goes to this seat, or to the next that has cards."""
    if in_play(table) == 0:
        table.status = ENDED
    else:
        table.turn = seat if table.hands[seat] else next_among(table, seat, holding_cards(table, table.hands))


@rule
def known_ranks(table: Table, seat: int) -> int:
    return ranks_in(table.holds[seat]) | table.holds_some[seat]


@rule
def mark_held(table: Table, seat: int, card: int) -> None:
    if not has(table.holds[seat], card):
        table.holds_some[seat] &= ~only(card % RANKS)
    table.holds[seat] |= only(card)


@rule
def foul(table: Table, card: int) -> None:
    """The asker holds the card, or none of its rank. If earlier asks rule one out, the other is known."""
    asker, rank = table.turn, card % RANKS
    collect_from_others(table, asker, -1)
    if has(known_ranks(table, asker), rank):
        mark_held(table, asker, card)
    elif has(table.lacks[asker], card):
        table.lacks[asker] |= of_rank(rank)


@rule
def hand_over(table: Table, card: int, giver: int, taker: int) -> None:
    mark_held(table, giver, card)
    table.hands[giver] &= ~only(card)
    table.holds[giver] &= ~only(card)
    table.hands[taker] |= only(card)
    table.holds[taker] |= only(card)
    table.lacks[taker] &= ~only(card)


@rule
def start(table: Table) -> None:
    shuffle_pack(table)
    deal_out(table, table.hands, size(table.stock))
    for seat in range(table.players):
        lay_books(table, seat)
    table.last_asker = NOBODY
    pass_turn_from(table, 0)


@rule
def legal(table: Table) -> None:
    cards = in_play(table) if table.fouls else proper_asks(table.hands[table.turn])
    for places in range(1, table.players):
        if table.hands[left(table, table.turn, places)]:
            table.legal[places - 1] = cards


@rule
def apply(table: Table, action: int) -> None:
    asker = table.turn
    asked, card = decode_ask(table, action)
    table.last_asker, table.last_asked, table.last_card, table.last_book = asker, asked, card, False
    if not has(proper_asks(table.hands[asker]), card):
        table.last_outcome = FOUL
        foul(table, card)
    else:
        table.holds_some[asker] |= only(card % RANKS) & ~known_ranks(table, asker)
        table.lacks[asker] |= only(card)
        table.lacks[asked] |= only(card)
        table.last_outcome = HIT if has(table.hands[asked], card) else MISS
    if table.last_outcome == HIT:
        hand_over(table, card, asked, asker)
        lay_books(table, asker)
    pass_turn_from(table, asker if table.last_outcome == HIT else left(table, asker, 1))


@rule
def standing(table: Table, payoffs: Doubles) -> None:
    if table.stakes:
        pay_scores(table, payoffs)
    else:
        best_score_wins(table, payoffs)


@rule
def narrow_down(table: Table, seat: int, cards: int, holds: int, may_hold: int) -> tuple[int, int]:
    """What follows for one hand of this many cards from its size, and from the ranks that it must have."""
    options = may_hold & ~table.holds[seat]
    holds |= options & of_ranks(table.holds_some[seat] & ~repeated_ranks(options))
    unnamed = table.holds_some[seat] & ~ranks_in(holds & ~table.holds[seat])
    may_hold &= holds | of_ranks(unnamed) if count(holds) + count(unnamed) == cards else may_hold
    return (may_hold if count(may_hold) == cards else holds), may_hold


@rule
def deduce(table: Table, seat: int, holds: Ints, may_hold: Ints) -> int:
    """Work out what each opponent holds and may hold, until nothing more follows. Returns all cards placed."""
    opponents, placed = table.players - 1, table.hands[seat]
    for opponent in range(opponents):
        other = left(table, seat, opponent + 1)
        holds[opponent], may_hold[opponent] = table.holds[other], in_play(table) & ~table.lacks[other]
        placed |= holds[opponent]
    learning = True
    while learning:
        learning, once, twice = False, 0, 0
        for opponent in range(opponents):
            may_hold[opponent] &= holds[opponent] | ~placed
            twice |= once & may_hold[opponent]
            once |= may_hold[opponent]
        for opponent in range(opponents):
            other = left(table, seat, opponent + 1)
            sole = holds[opponent] | may_hold[opponent] & ~twice
            sure, possible = narrow_down(table, other, count(table.hands[other]), sole, may_hold[opponent])
            learning |= sure != holds[opponent] or possible != may_hold[opponent]
            holds[opponent], may_hold[opponent] = sure, possible
            placed |= sure
    return placed


@rule
def observe(table: Table, seat: int, view: View) -> None:
    hand, holds, may_hold = table.hands[seat], scratch(MOST_PLAYERS), scratch(MOST_PLAYERS)
    write_rank_counts(view.placed, deduce(table, seat, holds, may_hold))
    write_rank_counts(view.held, hand)
    spread(view.hand, 0, hand, CARDS)
    spread(view.wanted, 0, proper_asks(hand), CARDS)
    spread(view.exposed, 0, table.holds[seat], CARDS)
    spread(view.admitted, 0, known_ranks(table, seat), RANKS)
    spread(view.booked, 0, ~ranks_in(in_play(table)), RANKS)
    for opponent in range(table.players - 1):
        other, sure = left(table, seat, opponent + 1), holds[opponent]
        spread(view.holds[opponent], 0, sure, CARDS)
        spread(view.may_hold[opponent], 0, may_hold[opponent], CARDS)
        spread(view.holds_some[opponent], 0, table.holds_some[other] & ~ranks_in(sure & ~table.holds[other]), RANKS)
        cards = count(table.hands[other])
        view.cards[opponent] = cards * (1 / 39)
        view.chance[opponent] = (cards - count(sure)) / max(1, count(may_hold[opponent] & ~sure))
        view.books[opponent] = count(table.books[other]) * (1 / RANKS)
    view.my_cards = count(hand) * (1 / 39)
    view.my_books = count(table.books[seat]) * (1 / RANKS)
    view.players = table.players * (1 / MOST_PLAYERS)
    view.my_turn = table.turn == seat
    view.stakes, view.fouls = table.stakes, table.fouls


@rule
def resample(table: Table, seat: int) -> None:
    slots, unseen = scratch(SLOTS), in_play(table) & ~table.hands[seat]
    for other in range(table.players):
        if other != seat:
            unnamed = count(table.hands[other]) - count(table.holds[other]) - count(table.holds_some[other])
            add_rank_slots(slots, other, ~table.lacks[other], table.holds_some[other])
            add_slots(slots, other, ~table.lacks[other], unnamed)
            table.hands[other] = table.holds[other]
            unseen &= ~table.holds[other]
    deal_hidden(table, slots, unseen, table.hands, 3)


def position(table: Table) -> dict[str, Any]:
    return {"hands": [STANDARD.named(hand) for hand in table.hands]}


def action_name(table: Table, action: int) -> str:
    whom = "an empty seat" if action // CARDS >= table.players - 1 else player(decode_ask(table, action)[0])
    return f"ask {whom} for {STANDARD.names[action % CARDS]}"


def gesture(table: Table, action: int) -> tuple[str, ...]:
    asked, card = decode_ask(table, action)
    return f"rank:{RANK_LETTERS[card % RANKS]}", f"suit:{SUIT_LETTERS[card // RANKS]}", f"seat:{asked}"


def last_move(table: Table) -> str:
    if table.last_asker == NOBODY:
        return ""
    asker, outcome = player(table.last_asker), ("gets it", "misses", "pays for a foul")[table.last_outcome]
    ask = f"{asker} asks {player(table.last_asked)} for {STANDARD.names[table.last_card]} and {outcome}"
    return sentences([ask, f"{asker} lays down the {RANK_PLURALS[table.last_card % RANKS]}" if table.last_book else ""])


def scene(table: Table, viewer: Viewer) -> Scene:
    seats = []
    for seat in range(table.players):
        books = " ".join(RANK_LETTERS[rank] for rank in members(table.books[seat]))
        notes = [plural(count(table.books[seat]), "book") + (f": {books}" if books else "")]
        notes += [plural(table.scores[seat], "chip")] if table.stakes else []
        seats.append(Seat([hand_pile(table.hands[seat], seat, viewer, "rank")], notes))
    return Scene(seats, last=last_move(table))


AUTHORS = Game(
    name="authors",
    title="Authors",
    options=Options,
    table=Table,
    layout=Layout(
        View,
        {"card": CARDS, "rank": RANKS, "opponent": MOST_PLAYERS - 1},
        Items(("opponent", "card"), actions=(0,), in_play=("wanted", "may_hold")),
    ),
    actions=CARDS * (MOST_PLAYERS - 1),
    row=CARDS,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    resample=resample,
    standing=standing,
    position=position,
    action_name=action_name,
    gesture=gesture,
    scene=scene,
)
