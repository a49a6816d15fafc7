"""Exact solving of games whose rules use a shuffled stack, or a random generator, in unusual ways."""

import dataclasses
import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from toys import SWAP, edited, notebook

from parlour_agents import exploitability
from parlour_agents.solving import Unsolvable

# Seat 0 may pass, or may bet and be paid `prize(table)`. The option `way` chooses among the prizes, so that one
# compilation serves for all of them. The option `rule` says which rule works the prize out.
BET = """
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from parlour_envs import core

@dataclass(frozen=True)
class Options(core.BaseOptions):
    way: int = core.option(0, "the prize", low=0, high=99)
    cards: int = core.option(5, "the size of the pack", low=1, high=52)
    rule: int = core.option(0, "apply, standing, legal, observe or start", low=0, high=4)

class Table(core.BaseTable):
    SEATS = 2
    way: int
    cards: int
    rule: int
    prize: int
    bet: int
    pile: core.Stack
    piles: core.SeatStacks

class View:
    nothing: Annotated[float, core.Seen("nothing")]

@core.rule
def second(stack):
    return stack[2]

@core.rule
def both(table):
    return table.pile, table.stock

@core.rule
def prize(table):
    stock = table.stock
PRIZES
    return 0

@core.rule
def note_prize(table, rule):
    if table.rule == rule and table.prize == 0:
        table.prize = 1000 + int(prize(table))

def start(table):
    core.push_all(table.stock, core.only(table.cards) - 1)
    core.shuffle(table, table.stock)
    note_prize(table, 4)

def legal(table):
    note_prize(table, 2)
    table.legal[0] = 0b11

def apply(table, action):
    table.bet = action
    note_prize(table, 0)
    table.status = core.ENDED

def observe(table, seat, view):
    note_prize(table, 3)

def standing(table, payoffs):
    note_prize(table, 1)
    payoffs[0] = table.bet * (table.prize - 1000)
    payoffs[1] = -payoffs[0]

GAME = core.Game(
    name="bet", options=Options, table=Table, layout=core.Layout(View, {}), actions=2,
    start=start, legal=legal, apply=apply, observe=observe, standing=standing,
)
"""
ONE_CARD = "return 10 if table.stock[5] == 7 else -1"
PRIZES = {
    "every card": "return stock[1:].argmax()",
    "a set of a high card": "core.push(stock, 70); return core.count(core.only(core.pop(stock)))",
    "a deal of a high card": "core.push(stock, 63); core.deal_out(table, table.legal, 1); return 0",
    "an index": "return stock[2] * stock[-48]",
    "a field by its name": "return table['stock'][1]",
    "a slice": "return stock[2:5][1]",
    "a backward slice": "return stock[4:0:-2].sum() ** 2",
    "a method": "return stock[1:3].sum() ** 2",
    "a function": "return max(stock[1:3])",
    "membership": "return 3 in stock[1:3]",
    "unpacking": "low, high = stock[1:3]; return low * high",
    "a loop": "total = 0\nfor place, card in enumerate(stock[1:4]):\n    total += place * card\nreturn total",
    "a helper": "return second(stock)",
    "a tuple": "return both(table)[1][1]",
    "a loop over stacks": "total = 0\nfor stack in both(table):\n    total += stack[1]\nreturn total",
    "either of two stacks": "return (stock if table.cards else table.pile)[1]",
    "a stack or a slice": "return (stock[1:] if table.cards else table.pile)[0]",
    "a stack or None": "stack = stock if table.cards else None\nreturn 0 if stack is None else stack[1]",
    "another dtype": "return stock[:3].view(np.uint8)[1]",
    "a view that is kept": (
        "raw = table.pile.view(np.uint8); core.push_all(table.pile, 0b111); core.shuffle(table, table.pile)\n"
        "return raw[1]"
    ),
    "a copy": "for place in range(3):\n    table.pile[place] = stock[place]\nreturn table.pile[2]",
    "a whole copy": "table.pile = stock; return table.pile[1]",
    "a row": (
        "core.push_all(table.piles[1], 0b11111); core.shuffle(table, table.piles[1])\n"
        "return table.piles[1, 1] * table.piles[1][2]"
    ),
    "a swap": "stock[1], stock[5] = stock[5], stock[1]; return core.pop(stock)",
    "a write": "stock[5] = 0; core.pop(stock); return core.pop(stock) * core.count(core.cards_in(stock))",
    "a written slice": "stock[1:3] = 4; return core.lowest(core.cards_in(stock))",
    "a wiped slice": "core.wipe(stock[1:3]); return core.highest(core.cards_in(stock))",
    "a burnt card": "stock[0] -= 1; return core.pop(stock)",
    "a burnt card and a set": "stock[0] -= 1; return core.highest(core.cards_in(stock))",
    "a burnt card and a shuffle": "stock[0] -= 1; core.shuffle(table, stock); return core.pop(stock)",
    "a card put under": "core.put_under(stock, 9); return stock[1] + stock[2] * stock[6]",
    "a high card": "core.push(stock, 70); core.shuffle(table, stock); return core.pop(stock)",
    "a negative number": "stock[:] = 2; stock[1] = -9; core.shuffle(table, stock); return stock[1]",
}
WAYS = {name: way for way, name in enumerate(PRIZES)}
# The prizes that shuffle again have these means. Any other prize is averaged over every order of the stock.
MEANS = {
    "a view that is kept": 1,
    "a row": 3.5,
    "a burnt card and a shuffle": 2,
    "a high card": 80 / 6,
    "a negative number": -3.5,
}
SOLVABLE = list(PRIZES)[3:]


def bet_source(prizes, *changes):
    branches = (f"if table.way == {way}:\n{textwrap.indent(code, '    ')}" for way, code in enumerate(prizes))
    return edited(BET, ("PRIZES", textwrap.indent("\n".join(branches), "    ")), *changes)


@pytest.fixture(scope="module")
def bet():
    """Only `apply` works out these prizes, since each further use of so long a rule would add much to compile."""
    others = [(f"note_prize(table, {rule})", "pass") for rule in range(1, 5)]
    return notebook(bet_source(PRIZES.values(), *others))


@pytest.fixture(scope="module")
def bet_on_one_card():
    return notebook(bet_source([ONE_CARD])).GAME


def mean_prize(bet, name):
    """Run the rule as plain Python, on every order of five cards."""
    prizes = []
    for order in itertools.permutations(range(5)):
        table = bet.GAME.blank(bet.GAME.configure({"way": WAYS[name]}))[0]
        table.stock[:6] = [5, *order]
        prizes.append(bet.prize(table))
    return np.mean(prizes)


@pytest.mark.slow
@pytest.mark.parametrize("rule", range(5))
def test_a_bet_on_one_card_of_a_whole_pack_is_exact_in_any_rule(bet_on_one_card, rule):
    result = exploitability(bet_on_one_card, "random", {"cards": 52, "rule": rule})
    assert result.exact and result == pytest.approx(41 / 208, abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLVABLE)
def test_every_use_of_a_shuffled_stack_has_its_true_value(bet, name):
    expected = MEANS[name] if name in MEANS else mean_prize(bet, name)
    assert exploitability(bet.GAME, "random", {"way": WAYS[name]}).values[0] == pytest.approx(expected / 2, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("every card", "limit of 250,000 outcomes, and a rule uses the shuffled `stock` directly"),
        ("a set of a high card", "the limit for a card in a set is 62"),
        ("a deal of a high card", "`deal_out` meets a card numbered 63 or more"),
    ],
)
def test_a_use_that_cannot_be_listed_is_refused_with_its_cause(bet, name, cause):
    with pytest.raises(Unsolvable, match=cause):
        exploitability(bet.GAME, "random", {"way": WAYS[name], "cards": 9})


@pytest.mark.slow
def test_the_values_are_the_same_with_the_jit_off():
    some = "true_value and (index or backward or function or tuple or kept or whole or wiped or under)"
    chosen = ["-k", some, "-m", "slow", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__)), *chosen]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_a_direct_read_is_refused_where_only_ranks_are_decided(bet_on_one_card):
    with pytest.raises(Unsolvable, match="uses the shuffled `stock` directly, but with suits_matter=False"):
        exploitability(dataclasses.replace(bet_on_one_card, suits_matter=False), "random", {"cards": 52})


@pytest.mark.parametrize(
    ("setup", "luck", "cause"),
    [
        ("", "table.rng & 1", "`apply` uses the table's generator"),
        ("", "table['seed'] & 1", "`apply` uses the table's seed"),
        ("FIELD = 'rng'", "table[FIELD] & 1", "`apply` uses the table's generator"),
        ("", "np.random.rand() < 0.5", "another random generator"),
        ("from numpy.random import rand", "rand() < 0.5", "another random generator"),
        ("from numpy import random as dice", "dice.rand() < 0.5", "another random generator"),
        ("from random import randint", "randint(0, 1)", "another random generator"),
        (
            "import numba\n@numba.njit\ndef toss(table):\n    return core.random_below(table, 2)",
            "toss(table)",
            "`toss`, which needs the decorator `@rule`",
        ),
    ],
)
def test_chance_that_the_solver_cannot_see_is_refused(setup, luck, cause):
    game = notebook(SWAP, ("SIGN = 1", f"SIGN = 1\n{setup}"), ("if action:", f"if {luck}:")).GAME
    with pytest.raises(Unsolvable, match=cause):
        exploitability(game, "random")
