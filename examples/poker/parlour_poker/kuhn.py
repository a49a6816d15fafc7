"""Kuhn poker: ante one chip, get one of three cards, and pass or bet one more."""

from typing import Annotated

from parlour_envs import core


class Options(core.BaseOptions):
    def worst_payoff(self) -> float:
        return -2


class Table(core.BaseTable):
    SEATS = 2
    hands: core.SeatCards
    bettors: core.SeatSet


class View:
    card: Annotated[core.Floats, core.Seen("your card (jack, queen, king)", "card")]
    bets: Annotated[core.Floats, core.Seen("who has bet (you, your opponent)", "seat")]
    first: Annotated[float, core.Seen("you speak first")]


def start(table: Table) -> None:
    core.shuffle_pack(table)
    core.deal_out(table, table.hands, 2)


def legal(table: Table) -> None:
    table.legal[0] = core.only(0) | core.only(1)  # action 0 passes, and action 1 bets


def apply(table: Table, bets: int) -> None:
    table.bettors |= core.only(table.turn) if bets else 0
    if table.steps == 2 or (table.steps == 1 and table.bettors != core.only(1)):
        table.status = core.ENDED  # only a pass and then a bet leads to a third move
    table.turn = 1 - table.turn


def observe(table: Table, seat: int, view: View) -> None:
    core.spread(view.card, 0, table.hands[seat], 3)
    core.spread(view.bets, 0, core.seen_from(table, seat, table.bettors), 2)
    view.first = seat == 0


def standing(table: Table, payoffs: core.Doubles) -> None:
    higher_card = 1 if table.hands[1] > table.hands[0] else 0
    winner = core.lowest(table.bettors) if core.count(table.bettors) == 1 else higher_card  # a lone bettor wins
    payoffs[winner] = 2 if core.count(table.bettors) == 2 else 1
    payoffs[1 - winner] = -payoffs[winner]


KUHN = core.Game(
    name="kuhn", title="Kuhn poker", options=Options, table=Table, layout=core.Layout(View, {"card": 3, "seat": 2}),
    pack=core.Pack(("JS", "QS", "KS")), actions=2, action_name=lambda table, bets: "bet" if bets else "pass",
    start=start, legal=legal, apply=apply, observe=observe, standing=standing,
)  # fmt: skip
