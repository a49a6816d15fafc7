"""`check_game` finds each kind of fault, and says which."""

import re

import pytest
from helpers import run_parlour, slow_except
from toys import PENNIES, SWAP, WITH_EVENTS, WITH_RESAMPLE, edited, notebook

import parlour_envs
from parlour_envs.testing import Unchecked, check_game

SHUFFLE = "    core.shuffle(table, table.stock)\n    core.deal_out"
BROKEN = {
    "ignores its seed": (SHUFFLE, "    table.rng = 7\n" + SHUFFLE),
    "every seed gives the same game": (SHUFFLE, "    core.deal_out"),
    "field 'hand' gives away something hidden": ("0, table.hands[seat], 6", "0, table.hands[0] | table.hands[1], 6"),
    "`standing` do not sum to zero": ("payoffs[1] = -payoffs[0]", "payoffs[1] = 0.5"),
    "it has no legal action": (
        "table.legal[0] = 0b11",
        "table.legal[0] = 0 if table.hands[1] == 1 and table.turn else 0b11",
    ),
    "index is out of bounds": (
        "    if action:\n",
        "    if action:\n        table.scores[core.lowest(table.hands[0])] = 0\n",
    ),
    "did not end within its limit": ("    if action:\n", "    return\n    if action:\n"),
    "an action that does not exist": ("table.legal[0] = 0b11", "table.legal[0] = 0b111"),
    "wrote 2 to the field 'hand'": ("table.hands[seat], 6)", "table.hands[seat], 6)\n    view.hand[0] *= 2"),
    "`table.turn` is not a seat": ("    table.turn = 1\n", "    table.turn = 2\n"),
    "do better by forfeiting": ("= 1 if worth", "= 3 if worth"),
    "scene gives away": (
        "actions=2,",
        "actions=2, scene=lambda t, v: core.Scene([core.Seat([], [str(t.hands)])] * 2),",
    ),
    "`heuristic` failed": ("actions=2,", "actions=2, heuristic=lambda view, mask, luck: 2,"),
    "`position` must return plain JSON": ("actions=2,", "actions=2, position=lambda table: {'hands': table.hands},"),
    "raised ZeroDivisionError at line": ("actions=2,", "actions=2, action_name=lambda table, action: 1 / 0,"),
}


@pytest.mark.parametrize(
    "fault", slow_except(BROKEN, "field 'hand' gives away something hidden", "index is out of bounds")
)
def test_a_broken_game_is_caught(fault):
    game = notebook(SWAP, WITH_RESAMPLE, BROKEN[fault]).GAME
    with pytest.raises(AssertionError, match=re.escape(fault) + r"(?s:.*)call reset\(seed=\d+\)"):
        check_game(game)


SWAPPED = "        core.tell(table, GET, table.turn, table.hands[table.turn])\n"
MISTOLD = [
    ("An event gives away something hidden", ('secret="cards", ', "")),
    ("An event gives away something hidden", (SWAPPED, SWAPPED + SWAPPED.replace("GET, table.turn", "GET, 1"))),
    ("An event is missing.*field 'hand'", (SWAPPED, "")),
    ("An event is missing.*different moves", ("MOVE, table.turn, action", "MOVE, table.turn, 0"), (SWAPPED, "")),
    (
        "tells the event 'move' with 1 detail, but the event has these details: seat, what",
        ("table.turn, action)", "action)"),
    ),
    ("not among the `events`", (" events=EVENTS,", "")),
]


@pytest.mark.parametrize("planted", MISTOLD, ids=lambda planted: planted[0])
@pytest.mark.slow
def test_a_mistold_event_is_caught(planted):
    with pytest.raises(AssertionError, match=planted[0]):
        check_game(notebook(SWAP, WITH_RESAMPLE, *WITH_EVENTS, *planted[1:]).GAME)


def test_a_game_that_tells_the_truth_passes():
    assert check_game(notebook(SWAP, WITH_RESAMPLE, *WITH_EVENTS).GAME).unchecked == []


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"kind": "end"}, "other than end"),
        ({"seat": "chair"}, "Unknown sort of detail 'chair'"),
        ({"text": "{sat}"}, "Unknown detail 'sat'"),
        ({"secret": "card"}, "Unknown detail 'card'"),
        ({"step": "number"}, "cannot be called 'step'"),
        ({"private": True, "seat": "number"}, "it names none"),
    ],
)
def test_a_bad_kind_of_event_is_refused(declared, message):
    keywords = {"kind": "nod", "text": "{seat:nods}", "seat": "seat"} | declared
    with pytest.raises(parlour_envs.InputError, match=message):
        parlour_envs.core.Events().add(keywords.pop("kind"), keywords.pop("text"), **keywords)


def test_the_seed_and_moves_lead_to_the_fault():
    game = notebook(SWAP, BROKEN["it has no legal action"]).GAME
    with pytest.raises(AssertionError, match="no legal action") as caught:
        check_game(game)
    assert f"reset(seed={caught.value.seed}). Then play the actions {caught.value.moves}." in str(caught.value)
    env = parlour_envs.make(game)
    env.reset(seed=caught.value.seed)
    (move,) = caught.value.moves
    env.step(move)
    assert not env.last()[0]["action_mask"].any()


@pytest.mark.slow
def test_it_says_what_it_could_not_check():
    assert check_game(notebook(SWAP, WITH_RESAMPLE).GAME).unchecked == []
    with pytest.warns(Unchecked, match="no `resample`"):
        assert "Not checked: whether a seat can see hidden cards" in str(check_game(notebook().GAME))
    with pytest.warns(Unchecked):
        assert "every seed gives the same game" in check_game(notebook(PENNIES).GAME).unchecked[0]
        assert len(check_game(notebook(SWAP, BROKEN["ignores its seed"]).GAME, chance=False).unchecked) == 1


def test_an_invariant_of_ones_own_is_held():
    def nobody_holds_the_two(env):
        assert ["2C"] not in env.position()["hands"], "the two was dealt"

    with pytest.raises(AssertionError, match="invariant does not hold: the two was dealt"):
        check_game(notebook(SWAP, WITH_RESAMPLE).GAME, invariant=nobody_holds_the_two)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": 3}, "options must be a list of dicts"),
        ({"options": ["ranks"]}, "options must be a dict"),
        ({"invariant": True}, "invariant must be a function"),
        ({"deals": 1}, "deals must be a whole number from 2"),
    ],
)
def test_a_bad_argument_is_refused(keywords, message):
    with pytest.raises(parlour_envs.InputError, match=message):
        check_game(notebook().GAME, **keywords)


def test_the_command_gives_the_fault_and_no_traceback(tmp_path):
    (tmp_path / "broken.py").write_text(edited(SWAP, BROKEN["`standing` do not sum to zero"]))
    (tmp_path / "unmarked.py").write_text(edited(SWAP, ("@core.rule\n", "")))
    done = run_parlour("parlour check --game broken:GAME", cwd=tmp_path)
    assert (done.returncode, "do not sum to zero" in done.stdout) == (1, True)
    done = run_parlour("parlour check --game unmarked.py:GAME", cwd=tmp_path)
    assert (done.returncode, "worth, which is neither a @rule" in done.stderr) == (2, True)
    assert re.search(r'unmarked.py", line \d+', done.stderr)
    assert len(done.stderr) < 600


@pytest.mark.slow
def test_a_rule_that_never_returns_is_caught(tmp_path):
    """In a process of its own, since the rule spins for as long as that lives."""
    spin = (
        "    if action:\n",
        "    while table.hands[0] == 1:\n        core.shuffle(table, table.stock)\n    if action:\n",
    )
    script = edited(SWAP, spin) + "import parlour_envs\nparlour_envs.testing.check_game(GAME, patience=3)"
    assert "A rule has not returned after 3 seconds" in run_parlour(["python", "-c", script], cwd=tmp_path).stderr
