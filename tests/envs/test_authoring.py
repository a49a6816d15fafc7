"""No card is lost or invented, and an author's mistake is refused with its cause and its line."""

import re

import pytest
from helpers import run_parlour
from toys import SWAP, WITH_EVENTS, WITH_RESAMPLE, edited, notebook

import parlour_envs
from parlour_envs import InputError
from parlour_envs.testing import check_game

APPLY = "    if action:\n"
SHUFFLE = "    core.push_all(table.stock, 0b111111)\n    core.shuffle(table, table.stock)\n"
WHOLE_PACK = (SHUFFLE, "    core.shuffle_pack(table)\n")


def with_options(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    plain = "class Options(core.BaseOptions):\n    pass\n"
    return plain, f"import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass Options(core.BaseOptions):\n{body}"


def with_table(*lines):
    return "    SEATS = 2\n", "    SEATS = 2\n" + "".join(f"    {line}\n" for line in lines)


def with_pack(cards):
    return "actions=2,", f"actions=2, pack=core.Pack(tuple(f'C{{n}}' for n in range({cards}))),"


def with_packs(packs):
    return with_options("def table_fields(self):", f"    return {{'packs': {packs}}}")


REFUSED = {
    "104 different cards, and the limit is 63": [with_pack(104)],
    "78 different cards, and the limit is 63": [with_pack(78)],
    "64 different cards, and the limit is 63": [with_table("CARDS = 64")],
    "Set CARDS = 56 and STACK = 57": [with_pack(56)],
    "a method `pack` that returns": [with_pack(56), with_table("CARDS = 56", "STACK = 57")],
    "includes card 53, but the game's Pack names only": [with_options("def pack(self):", "    return 2**54 - 1")],
    "a stack holds at most 127 cards, so STACK": [with_table("STACK = 157")],
    "asks for 3 packs, but a game can use only 1 or 2": [with_packs(3)],
    "its option 'packs' may be 3": [with_options("packs: int = core.option(1, 'packs', 1, 3)")],
    "the name 'seed' for a field of every table, so give your option": [
        with_options("seed: int = core.option(1, 'the top seed', 1, 3)")
    ],
    "the name 'deal' for a field of every table, so give your option": [
        with_options("deal: int = core.option(1, 'cards dealt to each player', 1, 3)")
    ],
    "the name 'steps' for a field of every table, so give your field": [with_table("steps: int")],
    "cannot copy the option bet=0.5": [
        with_options("bet: float = core.option(0.5, 'a bet', 0, 1)"),
        with_table("bet: int"),
    ],
    "Unknown field 'pakcs'. Did you mean 'packs'": [with_options("def table_fields(self):", "    return {'pakcs': 2}")],
    "SEATS = 4, but its options do not say how many play": [("SEATS = 2", "SEATS = 4")],
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_the_engine_cannot_hold_is_refused_before_any_play(message):
    with pytest.raises(InputError, match=re.escape(message)):
        parlour_envs.make(notebook(SWAP, *REFUSED[message]).GAME)


def test_an_option_called_packs_sets_the_number_of_packs():
    game = notebook(SWAP, with_options("packs: int = core.option(1, 'packs', 1, 2)")).GAME
    assert game.blank(game.configure({"packs": 2}))["packs"] == 2


CAUGHT = {
    "a set cannot hold a card twice": [
        with_packs(2),
        with_table("STACK = 105"),
        WHOLE_PACK,
        ("hands, 2)", "hands, 20)"),
    ],
    "The stock is too small for the pack": [with_packs(2), WHOLE_PACK],
    "`table.packs` must be 1 or 2": [(SHUFFLE, "    table.packs = 3\n    core.shuffle_pack(table)\n")],
    "more cards than the stock holds": [("hands, 2)", "hands, 7)")],
    "`deal_out` met a card numbered 63 or more": [(SHUFFLE, SHUFFLE + "    core.push(table.stock, 64)\n")],
    "`table.stock` holds a card outside 0 to 62": [
        (SHUFFLE, "    core.push(table.stock, 70)\n" + SHUFFLE.split("\n")[0] + "\n")
    ],
    "called `pop` on an empty stack": [("hands, 2)", "hands, 6)\n    core.pop(table.stock)")],
    "`table.hands` has a member outside 0 to 51": [("hands, 2)", "hands, 2)\n    table.hands[0] |= core.only(55)")],
}


@pytest.mark.slow
@pytest.mark.parametrize("message", CAUGHT)
def test_the_check_finds_a_card_that_is_lost_or_invented(message):
    with pytest.raises(AssertionError, match=re.escape(message)):
        check_game(notebook(SWAP, *CAUGHT[message]).GAME)


@pytest.mark.slow
def test_the_largest_pack_is_dealt_whole():
    deal_again = """
def resample(table, seat):
    slots = core.scratch(core.SLOTS)
    unseen = table.pack & ~table.hands[seat]
    core.add_slots(slots, 1, unseen, 1)
    core.add_slots(slots, 2, unseen, core.size(table.stock))
    piles = core.scratch(3)
    core.deal_hidden(table, slots, unseen, piles, core.NO_LIMIT)
    table.hands[1 - seat] = piles[1]
    core.wipe(table.stock)
    core.push_all(table.stock, piles[2])
    core.shuffle(table, table.stock)

GAME = """
    sizes = [
        with_pack(63),
        with_table("CARDS = 63", "STACK = 64"),
        with_options("def pack(self):", "    return 2**63 - 1"),
    ]
    view = [('"card": 6', '"card": 63'), ("table.hands[seat], 6", "table.hands[seat], 63")]
    game = notebook(SWAP, *WITH_EVENTS, WITH_RESAMPLE, WHOLE_PACK, *sizes, *view, ("\nGAME = ", deal_again)).GAME
    games = parlour_envs.batch(game, 50)
    games.reset(seed=0)
    for table in [*games.tables, *games.worlds(range(50), [0] * 50).draw(range(50))]:
        cards = game.pack.stacked(table["stock"]) + game.pack.named(table["hands"][0] | table["hands"][1])
        assert sorted(cards) == sorted(game.pack.names)
    assert check_game(game, deals=300).unchecked == []


def test_a_rule_keeps_its_keyword_defaults_and_can_use_the_constants_of_core():
    helper = """
@core.rule
def bonus(table, extra=1, *, times, base=SIGN * 10):
    return extra + times * base + len(core.scratch(core.SLOTS)) - core.SLOTS

def apply(table, action, *, times=3):
    table.scores[0] = bonus(table, times=times)
    table.scores[1] = bonus(table, 2, base=100, times=times)
"""
    games = parlour_envs.batch(notebook(SWAP, ("def apply(table, action):\n", helper)).GAME, 1)
    games.reset(seed=0)
    games.step([[0]])
    assert games.tables["scores"].tolist() == [[31, 302]]


MISTAKES = {
    "table.scores[table.turn + 1] = 0": "An index is out of bounds",
    "assert table.turn == 0, 'my own check'": "my own check",
    "core.deal_out(table, table.hands, 40)": "more cards than the stock holds",
    "table.scroes = 0": "there is no field 'scroes'",
    "table.turn = nobody": "name 'nobody' is not defined",
    "table.turn = 'left'": "Cannot cast",
    "core.push(table.turn, 1)": "No implementation",
    "table.turn = len(np.zeros(3))": "Use `scratch` for a small array",
    "core.scratch(table.players)": "The last argument must be a constant",
}


def line_of(mistake):
    return edited(SWAP, (APPLY, f"    {mistake}\n{APPLY}")).split("\n").index(f"    {mistake}") + 1


@pytest.mark.slow
@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_error_in_a_rule_points_at_the_authors_line(mistake):
    with pytest.raises((AssertionError, InputError), match=re.escape(MISTAKES[mistake])) as caught:
        check_game(notebook(SWAP, (APPLY, f"    {mistake}\n{APPLY}")).GAME)
    line = line_of(mistake)
    assert re.search(f'line {line} of <string>|"<string>", line {line}', str(caught.value))


@pytest.mark.slow
def test_the_line_is_given_with_numba_turned_off(tmp_path, monkeypatch):
    mistake = next(iter(MISTAKES))
    (tmp_path / "mine.py").write_text(edited(SWAP, (APPLY, f"    {mistake}\n{APPLY}")))
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    done = run_parlour("parlour check --game mine:GAME", cwd=tmp_path)
    assert re.search(rf"at line {line_of(mistake)} of .*mine\.py", done.stdout)
