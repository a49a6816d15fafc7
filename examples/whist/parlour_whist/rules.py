"""The rules of Whist. An action is the number of the card to play."""

from dataclasses import dataclass

from parlour_envs import core

PLAYERS = 4
TEAMS = ((0, 2), (1, 3))
TRICKS = 13  # in each deal
BOOK = 6  # A side's first six tricks score nothing.
HIGHEST_TARGET = 7
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")

EVENTS = core.Events()
DEAL = EVENTS.add("deal", "{seat:deals}", seat="seat")
HAND = EVENTS.add("hand", "{seat:is} dealt {cards}", private=True, seat="seat", cards="cards")
TURN_UP = EVENTS.add(
    "turn_up", "{seat:turns} up {card}, so {suit} are trumps", seat="seat", card="card", suit=SUIT_NAMES
)
LEAD = EVENTS.add("lead", "{seat:leads} {card}", seat="seat", card="card")
PLAY = EVENTS.add("play", "{seat:plays} {card}", seat="seat", card="card")
TRICK = EVENTS.add("trick", "{seat:wins} the trick", seat="seat")
SCORE = EVENTS.add(
    "score", "{seats} take {tricks:trick}, and score {points:point}", seats="seats", tricks="number", points="number"
)


@dataclass(frozen=True)
class Options(core.BaseOptions):
    num_players: int = core.player_count(default=PLAYERS, fewest=PLAYERS, most=PLAYERS)
    # Every deal gives one side at least a point, so a game to one point is a single deal.
    target: int = core.option(1, "points that win the game", low=1, high=HIGHEST_TARGET)

    def score_span(self) -> float:
        """The widest margin: a side that needs one more point takes every trick."""
        return self.target - 1 + TRICKS - BOOK

    def worst_payoff(self) -> float:
        return -self.score_span()


class Table(core.BaseTable):
    SEATS = PLAYERS

    target: int
    hands: core.SeatCards
    turned: int  # the dealer's last card, whose suit is trumps
    leader: int  # the seat that leads to this trick
    trick: core.SeatCards  # the card that each seat has played to this trick, as a set
    last_trick: core.SeatCards  # Pictures show a finished trick until the next card is led.
    last_leader: int
    tricks: core.SeatInts  # how many tricks each seat has won in this deal
    played: core.SeatCards  # every card that each seat has played in this deal
    lacks: core.SeatCards  # all the cards of each suit that a seat has failed to follow


@core.rule
def suit_of(card: int) -> int:
    return card // core.RANKS


@core.rule
def partner(table: Table, seat: int) -> int:
    return core.left(table, seat, 2)


@core.rule
def tricks_of_side(table: Table, seat: int) -> int:
    return table.tricks[seat] + table.tricks[partner(table, seat)]


@core.rule
def suit_led(table: Table) -> int:
    """The set of all the cards of the suit that was led. It is empty until a card has been led."""
    lead = table.trick[table.leader]
    return core.of_suit(suit_of(core.lowest(lead))) if lead else 0


@core.rule
def beats(table: Table, card: int, best: int) -> bool:
    """Whether `card` beats the best card so far. Only a higher card of the same suit does, or else a trump."""
    if suit_of(card) == suit_of(best):
        return card > best
    return suit_of(card) == suit_of(table.turned)


@core.rule
def winning_seat(table: Table) -> int:
    """The seat that has played the best card to this trick so far."""
    winner = table.leader
    for seat in range(PLAYERS):
        if table.trick[seat] and beats(table, core.lowest(table.trick[seat]), core.lowest(table.trick[winner])):
            winner = seat
    return winner


@core.rule
def deal(table: Table) -> None:
    """Deal the whole pack. The last card is the dealer's, and is turned up for trumps."""
    core.wipe(table.last_trick)
    core.wipe(table.tricks)
    core.wipe(table.played)
    core.wipe(table.lacks)
    core.shuffle_pack(table)
    core.deal_out(table, table.hands, core.CARDS - 1)
    table.turned = core.pop(table.stock)
    table.hands[table.dealer] |= core.only(table.turned)
    table.leader = table.turn = core.left(table, table.dealer, 1)

    core.tell(table, DEAL, table.dealer)
    for seat in range(PLAYERS):
        core.tell(table, HAND, seat, table.hands[seat])
    core.tell(table, TURN_UP, table.dealer, table.turned, suit_of(table.turned))


@core.rule
def finish_trick(table: Table) -> None:
    """The best card wins the trick, and its player leads to the next trick."""
    winner = winning_seat(table)
    core.tell(table, TRICK, winner)
    table.tricks[winner] += 1
    table.last_leader = table.leader
    table.leader = table.turn = winner
    for seat in range(PLAYERS):
        table.last_trick[seat] = table.trick[seat]
        table.trick[seat] = 0


@core.rule
def finish_deal(table: Table) -> None:
    """The side with more tricks scores a point for each trick over six."""
    first, second = TEAMS[0] if tricks_of_side(table, 0) > BOOK else TEAMS[1]
    tricks = tricks_of_side(table, first)
    points = tricks - BOOK
    core.tell(table, SCORE, core.only(first) | core.only(second), tricks, points)
    table.scores[first] += points
    table.scores[second] += points
    if table.scores[first] >= table.target:
        table.status = core.ENDED
    else:
        core.move_deal_on(table)
        deal(table)


def start(table: Table) -> None:
    deal(table)


def legal(table: Table) -> None:
    """You must follow suit if you can. Otherwise, you may play any card."""
    hand = table.hands[table.turn]
    following = hand & suit_led(table)
    table.legal[0] = following if following else hand


def apply(table: Table, card: int) -> None:
    seat = table.turn
    core.tell(table, LEAD if seat == table.leader else PLAY, seat, card)
    table.hands[seat] &= ~core.only(card)
    table.trick[seat] = core.only(card)
    table.played[seat] |= core.only(card)
    if not core.has(suit_led(table), card):
        table.lacks[seat] |= suit_led(table)

    table.turn = core.left(table, seat, 1)
    if table.turn == table.leader:
        finish_trick(table)
        if not table.hands[table.turn]:
            finish_deal(table)


def standing(table: Table, payoffs: core.Doubles) -> None:
    """Each player is paid their side's points, less the other side's points."""
    for seat in range(PLAYERS):
        opponent = core.left(table, seat, 1)
        payoffs[seat] = table.scores[seat] - table.scores[opponent]
