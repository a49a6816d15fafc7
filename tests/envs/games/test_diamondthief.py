import numpy as np
import pytest
from helpers import fields, legal, over, same_view, stacked

import parlour_agents
import parlour_envs
from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_envs import InputError
from parlour_envs.games.diamondthief.table import BOARD


def test_the_board_thins_out_from_six_paths_to_one_with_no_wide_gap():
    safe = [sum(space in path for path in BOARD) for space in range(49)]
    assert safe == sorted(safe, reverse=True)
    assert (safe[0], safe[-1], max(np.diff(path).max() for path in BOARD)) == (6, 1, 6)


@pytest.mark.parametrize(
    "board", [[[6, 13, 19, 25, 31, 37, 43]] * 6, [list(range(50))] * 5, [[*range(51)]] * 6, [1] * 6]
)
def test_a_bad_board_is_refused(board):
    with pytest.raises(InputError, match="board"):
        parlour_envs.make("diamondthief", board=board)


def test_every_step_follows_the_rules():
    rng, seen = np.random.default_rng(0), set()
    for seed in range(25):
        env = stacked("diamondthief", [""] * 3, seed=seed)
        assert (legal(env), env.position()["path"], env.position()["dice"]) == (list(range(6)), None, None)
        env.step(seed % 6)
        possible = set(range(6))
        while not over(env):
            before, seat = env.position(), int(env.agent_selection[-1])
            path, action = before["board"][before["path"]], rng.choice(legal(env))
            if before["dice"] is None:
                assert (legal(env), seat > 0) == ([8, 9], True)
                env.step(action)
                assert env.position()["scores"] == before["scores"]
                continue
            low, high = sorted(before["dice"])
            spaces = {6: before["scores"][seat] + low, 7: before["scores"][seat] + (2 * low if low == high else high)}
            assert legal(env) == [move for move, space in spaces.items() if space <= 49 and (seat or space in path)]
            env.step(action)
            safe = spaces[action] in path
            seen.add((seat > 0, safe))
            assert env.position()["scores"][seat] == spaces[action] * safe
            assert over(env) == (spaces[action] == 49)
            assert over(env) or (env.position()["dice"] is None) == (seat > 0 and safe)
            possible = {number for number in possible if (spaces[action] in BOARD[number]) == safe}
            assert before["path"] in set(fields(env, "player_1")["possible"].nonzero()[0]) <= possible
        assert env.rewards[f"player_{seat}"] == 1
    assert seen == {(False, True), (True, True), (True, False)}


def test_a_turn_that_the_thief_misses_rules_paths_out():
    board = [range(0, 49, 6), *[range(50)] * 5]
    env = next(
        env
        for seed in range(99)
        if not (env := stacked("diamondthief", ["", ""], seed=seed, board=board)).step(0)
        and env.agent_selection == "player_1"
    )
    assert fields(env, "player_1")["possible"].tolist() == [1, 0, 0, 0, 0, 0]


def test_detectives_never_see_the_true_path():
    worlds = [stacked("diamondthief", [""] * 3) for _ in range(6)]
    for path, world in enumerate(worlds):
        world.step(path)
        assert fields(world, "player_0")["my_path"].argmax() == path
        assert same_view(world, worlds[0], "player_1")
        assert world.scene("player_1") == worlds[0].scene("player_1")


def test_the_thief_wins_a_fair_share_between_heuristics():
    agent = parlour_agents.load("heuristic", "diamondthief")
    scores = play_duplicate(agent, agent, agent.game.configure({}), deal_seeds(3000, "test"))
    assert 0.35 < scores.wins[:, 0].mean() < 0.55
