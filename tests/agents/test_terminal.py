import io

import pytest
from helpers import GAMES, movers, played, say, stacked

from parlour_envs.text.moves import Ambiguous

FISH = ["QC QD TH 2C 3C", "4C 5C 6C 7C 8C", "4D 5D 6D 7D 8D"]


def meant(env, text):
    try:
        actions = env.parse(env.agent_selection, f"[{text}]")
    except ValueError as error:
        actions = error.actions if isinstance(error, Ambiguous) else []
    return list(map(env.action_name, actions))


@pytest.mark.parametrize("text", ["q 2", "Queens 2", "ask player_2 for queens", "p2 Q", "QD player 2", " 2,  queen "])
def test_an_ask_as_people_type_it(text):
    assert meant(stacked("gofish", FISH), text) == ["ask player_2 for queens"]


@pytest.mark.parametrize(
    ("text", "rank"), [("q", "queens"), ("10h", "tens"), ("TH", "tens"), ("10s", "tens"), ("2", "twos")]
)
def test_half_an_ask_leaves_the_choice_of_player(text, rank):
    assert meant(stacked("gofish", FISH), text) == [f"ask player_{seat} for {rank}" for seat in (1, 2)]


@pytest.mark.parametrize("text", ["10h", "TH", "ten of hearts", "10♥", "discard th"])
def test_a_card_as_people_type_it(text):
    env = stacked("ginpoker", ["TH TC 2C 3C 4C", "AC AD AH AS KS"], "5D 6D")
    say(env, "draw blind")
    assert meant(env, text)[0] == "discard TH"
    assert (meant(env, "th knock"), meant(env, "9h")) == (["discard TH and knock"], [])


@pytest.mark.parametrize("name", GAMES)
def test_each_legal_move_has_a_gesture_of_its_own(name):
    for steps in range(0, 12):
        env = played(name, steps)
        gestures = env.gestures(movers(env)[0])
        assert len(set(gestures.values())) == len(gestures)


def test_a_mistake_is_asked_again_and_the_game_reaches_its_end(parlour, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("banana\nhint\n99\n" + "0\n" * 200))
    code, out, _ = parlour("play", "--game", "oldmaid", "--seed", 3, "--seat", "player_1")
    assert (code, out.count("is not a legal move"), "search(ppo) would:" in out, "Your payoff" in out) == (
        0,
        2,
        True,
        True,
    )


def test_the_end_of_input_leaves_politely(parlour, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    assert parlour("play", "--game", "snap")[1].endswith("Goodbye.\n")
    assert "from 0 to 3" in parlour("play", "--game", "snap", "--seat", 4)[2]
