import io
from pathlib import Path

import pytest
from helpers import GAMES, movers, played, say, stacked

from parlour_agents.play.table_game import TableGame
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


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out taken/game.json", "Cannot write taken/game.json"),
        ("--out game.gif --frames 1", "--frames must be"),
        ("--seat 7", "7"),
    ],
)
def test_watch_refuses_a_recording_before_anyone_plays(parlour, monkeypatch, elsewhere, flags, cause):
    Path("taken").write_text("a file, and not a folder")
    monkeypatch.setattr(TableGame, "move", lambda *_: pytest.fail("A move was made."))
    code, _, errors = parlour("watch", "--game", "gofish", *flags.split(), "random")
    assert code == 2 and cause in errors


def test_replay_refuses_an_output_before_it_reads_the_game(parlour, elsewhere):
    Path("taken").write_text("a file, and not a folder")
    assert "Cannot write taken/game.svg" in parlour("replay", "missing.json", "--out", "taken/game.svg")[2]
