"""Leduc poker, as an example of a game that has events, a scene, `resample`, a heuristic and files of its own."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np

from parlour_envs import core

PACK = core.Pack(("JH", "QH", "KH", "JS", "QS", "KS"))
JACK, QUEEN, KING = range(3)
FOLD, CALL, RAISE = range(3)
RANKS = 3
ROUNDS = 2
MOST_RAISES = 2  # in each round
WORDS = ("fold", "call", "raise", "check", "bet")  # a call and a raise are a check and a bet if nothing is owed
ANTE = 1
RAISE_SIZES = (2, 4)  # by round
MOST_STAKED = 13

EVENTS = core.Events()
DEAL = EVENTS.add("deal", "{seat:is} dealt {card}", secret="card", seat="seat", card="card")
SAYINGS = {word: f"{{seat:{word}s}}" for word in WORDS}
BET = EVENTS.add("bet", "{move}[, putting in {chips:chip}]", seat="seat", move=SAYINGS, chips="number")
BOARD = EVENTS.add("board", "the board is {card}", card="card")
SHOW = EVENTS.add("show", "{seat:shows} {card}", seat="seat", card="card")

ByRound = Annotated[core.Ints, core.Stored(np.int64, (ROUNDS,))]


class Options(core.BaseOptions):
    def worst_payoff(self) -> float:
        return -MOST_STAKED

    def score_span(self) -> float:
        return 2 * MOST_STAKED


class Table(core.BaseTable):
    SEATS = 2
    CARDS = 6
    RANKS = RANKS

    hands: core.SeatCards
    board: core.CardSet
    staked: core.SeatInts
    folded: core.SeatSet
    stage: int  # which round of betting
    raises: ByRound
    checks: ByRound  # 1 if the round opened with a check


class View:
    card: Annotated[core.Floats, core.Seen("the rank of your card", "rank")]
    board: Annotated[core.Floats, core.Seen("the rank of the board, once it is turned", "rank")]
    paired: Annotated[float, core.Seen("your card pairs the board")]
    raises: Annotated[core.Floats, core.Seen("the first and second raise of each round", "round", "raise")]
    checks: Annotated[core.Floats, core.Seen("the round opened with a check", "round")]
    staked: Annotated[core.Floats, core.Seen("chips in the pot from you and from your opponent, over 13", "seat")]
    first: Annotated[float, core.Seen("you speak first")]


@core.rule
def rank_of(card: int) -> int:
    """The rank of a card, which is given as a set of one card."""
    return core.lowest(card) % RANKS


@core.rule
def strength(table: Table, seat: int) -> int:
    """A hand's strength. Any pair with the board beats any single card."""
    rank = rank_of(table.hands[seat])
    is_pair = table.board != 0 and rank == rank_of(table.board)
    return rank + RANKS if is_pair else rank


@core.rule
def owed(table: Table) -> int:
    """The chips that the mover must put in to call."""
    return table.staked[1 - table.turn] - table.staked[table.turn]


@core.rule
def word_for(table: Table, action: int) -> int:
    """The index in WORDS of an action's name. With nothing owed, a call is a check and a raise is a bet."""
    return action if owed(table) or action == FOLD else action + 2


@core.rule
def settle(table: Table) -> None:
    """End the game, show the hands unless someone folded, and pay the winner."""
    table.status = core.ENDED
    if table.folded:
        loser = core.lowest(table.folded)
    else:
        for seat in range(2):
            core.tell(table, SHOW, seat, core.lowest(table.hands[seat]))
        if strength(table, 0) == strength(table, 1):
            return
        loser = 0 if strength(table, 0) < strength(table, 1) else 1
    table.scores[loser] = -table.staked[loser]
    table.scores[1 - loser] = table.staked[loser]


def start(table: Table) -> None:
    core.shuffle_pack(table)
    core.deal_out(table, table.hands, 2)
    table.staked[0] = table.staked[1] = ANTE
    for seat in range(2):
        core.tell(table, DEAL, seat, core.lowest(table.hands[seat]))


def legal(table: Table) -> None:
    table.legal[0] = core.only(CALL)
    if owed(table):
        table.legal[0] |= core.only(FOLD)
    if table.raises[table.stage] < MOST_RAISES:
        table.legal[0] |= core.only(RAISE)


def apply(table: Table, action: int) -> None:
    seat = table.turn
    stage = table.stage
    chips = 0 if action == FOLD else owed(table)
    if action == RAISE:
        chips += RAISE_SIZES[stage]
    core.tell(table, BET, seat, word_for(table, action), chips)
    if action == FOLD:
        table.folded = core.only(seat)
        settle(table)
        return
    table.staked[seat] += chips
    table.turn = 1 - seat
    if action == RAISE:
        table.raises[stage] += 1
    elif table.raises[stage] + table.checks[stage] == 0:
        table.checks[stage] = 1
    elif stage == 0:
        table.board = core.only(core.pop(table.stock))
        table.stage = 1
        table.turn = 0
        core.tell(table, BOARD, core.lowest(table.board))
    else:
        settle(table)


def observe(table: Table, seat: int, view: View) -> None:
    view.card[rank_of(table.hands[seat])] = 1
    if table.board:
        view.board[rank_of(table.board)] = 1
    view.paired = strength(table, seat) >= RANKS
    view.first = seat == 0
    for stage in range(ROUNDS):
        view.checks[stage] = table.checks[stage]
        for number in range(table.raises[stage]):
            view.raises[stage, number] = 1
    view.staked[0] = table.staked[seat] / MOST_STAKED
    view.staked[1] = table.staked[1 - seat] / MOST_STAKED


@core.rule
def is_shown_down(table: Table) -> bool:
    return table.status == core.ENDED and not table.folded and not table.offenders


def resample(table: Table, seat: int) -> None:
    """Deal again every card that the seat has not seen."""
    shown = table.hands[1 - seat] if is_shown_down(table) else 0
    core.wipe(table.stock)
    core.push_all(table.stock, table.pack & ~(table.hands[seat] | table.board | shown))
    core.shuffle(table, table.stock)
    table.hands[1 - seat] = shown or core.only(core.pop(table.stock))


def heuristic(view: View, mask: core.Bytes, noise: int) -> int:
    """Raise with a pair or a king, fold a jack or a late queen to a bet, and bluff now and then."""
    late = view.board[JACK] + view.board[QUEEN] + view.board[KING] > 0
    strong = view.paired > 0 or (view.card[KING] > 0 and not (late and mask[FOLD]))
    if mask[RAISE] and (strong or (not mask[FOLD] and core.fraction(noise, 0) < 0.15)):
        return RAISE
    weak = view.card[JACK] > 0 or (late and view.card[QUEEN] > 0 and view.board[KING] == 0)
    return FOLD if mask[FOLD] and weak and not strong else CALL


def position(table: Table) -> dict[str, Any]:
    hands = [PACK.named(hand) for hand in table.hands]
    return {"hands": hands, "board": PACK.named(table.board), "staked": table.staked.tolist()}


def action_name(table: Table, action: int) -> str:
    return WORDS[word_for(table, action)]


def scene(table: Table, viewer: core.Viewer) -> core.Scene:
    seats = []
    for seat in range(2):
        hand = core.hand_pile(table.hands[seat], seat, None if is_shown_down(table) else viewer, "", PACK)
        notes = [f"{core.plural(table.staked[seat], 'chip')} in"]
        if core.has(table.folded, seat):
            notes.append("folded")
        seats.append(core.Seat([hand], notes))
    board = core.Pile("board", PACK.named(table.board) or [None], counted=bool(table.board))
    return core.Scene(seats, [board], note=f"Round {table.stage + 1}, with {table.staked.sum()} chips in the pot.")


LEDUC = core.Game(
    name="leduc",
    title="Leduc poker",
    options=Options,
    table=Table,
    pack=PACK,
    layout=core.Layout(View, {"rank": RANKS, "round": ROUNDS, "raise": MOST_RAISES, "seat": 2}),
    actions=3,
    events=EVENTS,
    suits_matter=False,
    start=start,
    legal=legal,
    apply=apply,
    observe=observe,
    standing=core.pay_scores,
    resample=resample,
    heuristic=heuristic,
    position=position,
    action_name=action_name,
    scene=scene,
    preset=Path(__file__).with_name("leduc-preset.toml"),
    suite=Path(__file__).with_name("leduc-suite.toml"),
    page=Path(__file__).with_name("leduc.md"),
)
