"""Recorded games, and the replays of a match, hold the very games that were played."""

import csv
import io
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import slow_except

import parlour_envs
from parlour_agents import Lineup, Recording, match, record
from parlour_envs import InputError
from parlour_envs.envs.replays import replay_steps

ROWS = ("observations", "masks", "actions", "episodes", "seats", "payoffs")


def final_payoffs(replay):
    return parlour_envs.from_replay(replay)._tables["payoffs"][0]


@pytest.mark.parametrize("name", slow_except(["gofish", "myshipsails"], "gofish"))
def test_each_row_is_what_its_seat_saw_chose_and_got(name):
    games = record(name, Lineup("heuristic", "random", "ppo", "random"), games=1003, seed=4)
    assert games.players == ["heuristic", "random", "ppo", "random"]
    for episode in (0, 1002):
        replay = games.replay(episode)
        expected = []
        for env, move in zip(replay_steps(replay), replay["actions"], strict=False):
            for seat in range(4):
                seen = env.observe(seat)
                if seen["action_mask"].sum() > 1:
                    action = move[seat] if env.game.simultaneous else move
                    payoff = final_payoffs(replay)[seat]
                    expected.append((seen["observation"], seen["action_mask"], action, episode, seat, payoff))
        for column, values in zip(ROWS, zip(*expected, strict=True), strict=True):
            assert np.array_equal(getattr(games, column)[games.episodes == episode], values), column


@pytest.fixture(scope="module")
def games():
    return record("gofish", "ppo", games=5, options={"num_players": 2})


def test_a_file_opens_with_numpy_alone_and_with_parlour(games, tmp_path):
    games.save(tmp_path / "games.npz")
    with np.load(tmp_path / "games.npz", allow_pickle=False) as data:
        assert data["format"] == 1
        assert all(np.array_equal(data[name], getattr(games, name)) for name in ROWS)
    assert Recording.load(tmp_path / "games.npz").replay(4) == games.replay(4)
    assert np.array_equal(record("gofish", "ppo", games=5, options={"num_players": 2}).actions, games.actions)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format version 2; this Parlour reads 1"),
        ({"about": "{}"}, "'game'.* is missing or wrong"),
        ({"seats": np.zeros(1, int)}, "'seats' is int64 of shape"),
        ({"payoffs": np.array([print], object)}, "is damaged, or is not an .npz file"),
    ],
)
def test_a_damaged_file_is_refused(games, tmp_path, change, message):
    games.save(tmp_path / "games.npz")
    np.savez(tmp_path / "changed.npz", **dict(np.load(tmp_path / "games.npz")) | change)
    with pytest.raises(InputError, match=message):
        Recording.load(tmp_path / "changed.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "games.npz").read_bytes()[:500])
    with pytest.raises(InputError, match="is damaged"):
        Recording.load(tmp_path / "cut.npz")


def test_bad_arguments_are_refused(games):
    with pytest.raises(InputError, match="one agent for all the seats, or a Lineup"):
        record("gofish", ["ppo", "random"])
    with pytest.raises(InputError, match="episode must be a whole number from 0 to 4"):
        games.replay(5)
    with pytest.raises(InputError, match=r"saved as an \.npz file"):
        games.save("games.csv")


@pytest.mark.parametrize("agents", [["ppo", "heuristic"], ["--lineup", "ppo", "heuristic", "random"]])
def test_the_replays_of_a_match_give_its_scores(parlour, tmp_path, agents):
    flags = ["match", "--game", "gofish", "--deals", 3, "--csv", "-"]
    code, out, _ = parlour(*flags, "--replays", tmp_path, *agents)
    assert (code, out) == (0, parlour(*flags, *agents)[1])
    for row in csv.DictReader(io.StringIO(out)):
        replays = [json.loads(file.read_text()) for file in tmp_path.glob(f"deal-{row['deal']}-*.json")]
        alone = [each for each in replays if each["players"].count(row["agent"]) == 1]
        payoffs = [final_payoffs(each)[each["players"].index(row["agent"])] for each in alone]
        assert [each["seed"] for each in alone] == [row["seed"]] * 3
        assert np.mean(payoffs) == pytest.approx(float(row["payoff"]))
    code, _, errors = parlour(*flags, "--replays", tmp_path, *agents)
    assert (code, "already holds the replays of a match" in errors) == (2, True)


def test_a_forfeit_is_kept_in_its_replay(tmp_path):
    class Offends:
        def act(self, observations, masks, rng):
            return masks.argmin(axis=1)

    match("gofish", [Offends(), "random"], 2, options={"on_illegal": "forfeit", "num_players": 2}, replays=tmp_path)
    replay = json.loads((tmp_path / "deal-0-game-0.json").read_text())
    assert final_payoffs(replay)[:2].tolist() == [-1, 1]


@pytest.mark.slow
def test_the_example_clones_search(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/clone_search.py"))
    (verdict,) = example["main"]("ginpoker", 100, tmp_path).comparisons
    assert (verdict.ahead, verdict.significant) == ("clone", True)
