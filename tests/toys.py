"""Small games that a user might write, as source text, so that a test can break or edit them."""

import types

import numpy as np

# Each player is dealt a card, and may swap it once for the top of the stock. It has only what a game must have.
SWAP = """
from typing import Annotated

import numpy as np

from parlour_envs import core

SIGN = 1

class Options(core.BaseOptions):
    pass

class Table(core.BaseTable):
    SEATS = 2
    hands: core.SeatCards

class View:
    hand: Annotated[core.Floats, core.Seen("your card", "card")]

@core.rule
def worth(hand):
    return SIGN * core.lowest(hand)

def start(table):
    core.push_all(table.stock, 0b111111)
    core.shuffle(table, table.stock)
    core.deal_out(table, table.hands, 2)

def legal(table):
    table.legal[0] = 0b11

def apply(table, action):
    if action:
        table.hands[table.turn] = core.only(core.pop(table.stock))
    if table.turn == 1:
        table.status = core.ENDED
    table.turn = 1

def observe(table, seat, view):
    core.spread(view.hand, 0, table.hands[seat], 6)

def standing(table, payoffs):
    payoffs[0] = 1 if worth(table.hands[0]) > worth(table.hands[1]) else -1
    payoffs[1] = -payoffs[0]

def resample(table, seat):
    core.wipe(table.stock)
    core.push_all(table.stock, 0b111111 & ~table.hands[seat])
    core.shuffle(table, table.stock)
    table.hands[1 - seat] = core.only(core.pop(table.stock))

GAME = core.Game(
    name="swap", options=Options, table=Table, layout=core.Layout(View, {"card": 6}), actions=2,
    start=start, legal=legal, apply=apply, observe=observe, standing=standing,
)
"""
WITH_EVENTS = [
    (
        "SIGN = 1",
        """SIGN = 1
EVENTS = core.Events()
GET = EVENTS.add("get", "{seat:gets} {cards}", secret="cards", seat="seat", cards="cards")
MOVE = EVENTS.add("move", "{seat:chooses} to {what}", seat="seat", what=("keep", "swap"))""",
    ),
    ("hands, 2)", "hands, 2)\n    for seat in range(2):\n        core.tell(table, GET, seat, table.hands[seat])"),
    ("    if action:\n", "    core.tell(table, MOVE, table.turn, action)\n    if action:\n"),
    (
        "    if table.turn == 1:",
        "        core.tell(table, GET, table.turn, table.hands[table.turn])\n    if table.turn == 1:",
    ),
    ("actions=2,", "actions=2, events=EVENTS,"),
]
WITH_RESAMPLE = ("standing=standing,", "standing=standing, resample=resample,")

# Matching pennies: simultaneous, and with no chance in it.
PENNIES = """
from typing import Annotated

from parlour_envs import core

class Table(core.BaseTable):
    SEATS = ROWS = 2

class View:
    matcher: Annotated[float, core.Seen("you win if the pennies match")]

def legal(table):
    table.legal[0] = table.legal[1] = 0b11

def apply(table, actions):
    table.scores[int(actions[0] != actions[1])] = 1
    table.status = core.ENDED

def observe(table, seat, view):
    view.matcher = seat == 0

GAME = core.Game(
    name="pennies", simultaneous=True, options=core.BaseOptions, table=Table, layout=core.Layout(View, {}), actions=2,
    start=lambda table: None, legal=legal, apply=apply, observe=observe, standing=core.best_score_wins,
)
"""

# Two against two. Seats 0 and 1 each hold one of three cards, and say a number. Their partners then guess the card.
# A team wins if its guess is right and the other team's guess is wrong.
SIGNALS = """
from dataclasses import dataclass
from typing import Annotated

from parlour_envs import core

@dataclass(frozen=True)
class Options(core.BaseOptions):
    num_players: int = core.player_count(4, 4, 4)

class Table(core.BaseTable):
    SEATS = 4
    hands: core.SeatCards
    said: core.SeatInts

class View:
    hand: Annotated[core.Floats, core.Seen("your card", "number")]
    signal: Annotated[core.Floats, core.Seen("what your partner said", "number")]
    second: Annotated[float, core.Seen("your team moves second")]

def start(table):
    for seat in range(2):
        table.hands[seat] = core.only(core.random_below(table, 3))

def legal(table):
    table.legal[0] = 0b111

def apply(table, action):
    table.said[table.turn] = action
    if table.turn == 3:
        for team in range(2):
            table.scores[team + 2] = core.has(table.hands[team], table.said[team + 2])
        table.status = core.ENDED
    else:
        table.turn += 1

def observe(table, seat, view):
    core.spread(view.hand, 0, table.hands[seat], 3)
    if seat >= 2 and table.turn > seat - 2:
        view.signal[table.said[seat - 2]] = 1
    view.second = seat % 2

def standing(table, payoffs):
    payoffs[0] = payoffs[2] = table.scores[2] - table.scores[3]
    payoffs[1] = payoffs[3] = table.scores[3] - table.scores[2]

def resample(table, seat):
    for other in range(2):
        if other != seat:
            table.hands[other] = core.only(core.random_below(table, 3))

GAME = core.Game(
    name="signals", options=Options, table=Table, layout=core.Layout(View, {"number": 3}), actions=3,
    start=start, legal=legal, apply=apply, observe=observe, standing=standing, resample=resample,
    teams=((0, 2), (1, 3)), fair_worlds=False,
)
"""

# The cooperative form: seat 0 holds the card, and both seats are paid 1 if seat 1 guesses it.
TOGETHER = """
from typing import Annotated

from parlour_envs import core

class Options(core.BaseOptions):
    def worst_payoff(self):
        return 0

class Table(core.BaseTable):
    SEATS = 2
    hands: core.SeatCards
    said: int

class View:
    hand: Annotated[core.Floats, core.Seen("your card", "number")]
    signal: Annotated[core.Floats, core.Seen("what your partner said", "number")]

def start(table):
    table.hands[0] = core.only(core.random_below(table, 3))

def legal(table):
    table.legal[0] = 0b111

def apply(table, action):
    if table.turn == 0:
        table.said = action
        table.turn = 1
    else:
        table.scores[0] = table.scores[1] = core.has(table.hands[0], action)
        table.status = core.ENDED

def observe(table, seat, view):
    core.spread(view.hand, 0, table.hands[seat], 3)
    if seat == 1 and table.turn == 1:
        view.signal[table.said] = 1

def resample(table, seat):
    if seat == 1:
        table.hands[0] = core.only(core.random_below(table, 3))

GAME = core.Game(
    name="together", options=Options, table=Table, layout=core.Layout(View, {"number": 3}), actions=3,
    start=start, legal=legal, apply=apply, observe=observe, standing=core.pay_scores, resample=resample,
    zero_sum=False,
)
"""


class KnowsTheCode:
    """Plays SIGNALS and TOGETHER perfectly: it says its own card, or repeats its partner. It gains 2/3 on `random`."""

    name = "code"

    def act(self, observations, masks, rng):
        return np.argmax(observations[:, :3] + observations[:, 3:6], axis=1)


def edited(source, *changes):
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    return source


def notebook(source=SWAP, *changes):
    """What a notebook holds after running this cell."""
    names = {"__name__": "__main__"}
    exec(edited(source, *changes), names)
    return types.SimpleNamespace(**names, rerun=lambda cell: exec(cell, names), names=names)
