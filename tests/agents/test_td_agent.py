"""The agent that looks one move ahead: the moves that it lists, what it may know, and where it can play."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import arranged, names, played, say, stacked

import parlour_envs
from parlour_agents import load, match, record, review, search
from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.judging.whole_moves import move_name, whole_moves
from parlour_agents.loading import shipped_folders
from parlour_agents.planning.afterstates import END, MOST_MOVES, judge_moves, make_moves, views_of
from parlour_envs import InputError
from parlour_envs.engine.worlds import Worlds

pytestmark = pytest.mark.xdist_group("tuxedo")
TUXEDO = parlour_envs.find_game("tuxedo")
(SHIPPED,) = shipped_folders(TUXEDO, "td")
OTHER = "G11 G12 G13 G14"


@pytest.fixture(scope="module")
def td():
    return load("td", "tuxedo", seed=0)


def no_value(views):
    return np.zeros(len(views))


def listed(env, value=no_value, worlds=1, seed=0):
    """Each move at an env's table, in words, with its worth in points."""
    moves = judge_moves(TUXEDO, env._tables, np.array([seed]), True, worlds, value)
    scripts = [tuple(script[script != END]) for script in moves.scripts]
    return [
        (move_name(TUXEDO, env._tables, script), worth) for script, worth in zip(scripts, moves.q_values, strict=True)
    ]


def positions(count, steps, **options):
    games = parlour_envs.batch("tuxedo", count, **options)
    games.reset(seed=0)
    for _ in range(steps):
        games.step(games.random_actions())
    return games.tables.copy()


def test_the_same_piles_in_another_order_are_one_move():
    env = stacked("tuxedo", ["B9 B10 B11 B12", OTHER], "G9 G5 G4 B14")
    captures = {name: worth for name, worth in listed(env) if name.startswith("capture")}
    assert captures == {  # Five points are a lead of 2.5 over the mean of two players.
        "capture with B9, pick G9, finish the capture": 0,
        "capture with B9, pick G4, pick G5, finish the capture": 2.5,
        "capture with B9, pick G4, pick G5, pick G9": 2.5,
    }


def test_a_move_that_is_under_way_is_finished_in_every_way():
    env = stacked("tuxedo", ["B9 B10 B11 B12", OTHER], "G9 G5 G4 B14")
    say(env, "capture with B9", "pick G9")
    assert sorted(name for name, _ in listed(env)) == ["finish the capture", "pick G4, pick G5"]


def test_td_and_a_review_agree_on_what_the_whole_moves_are():
    tables = positions(40, 21, free_lay=True, call_orange=True)
    moves = judge_moves(TUXEDO, tables, np.arange(len(tables)), True, 1, no_value)
    random = load("random", "tuxedo")
    for row, table in enumerate(tables):
        reviewed = whole_moves(random, tables[row : row + 1], int(table["turn"]), (), np.random.default_rng(0))
        # At a crowded table, a review follows only the likeliest moves.
        assert (moves.decisions == row).sum() == len(reviewed) or len(reviewed) > 40
    assert len(moves.scripts) > 3 * len(tables)


def test_past_the_limit_legal_moves_are_sampled_and_every_first_action_is_among_them():
    env = arranged("tuxedo", ["B14 B13 B12 B11", OTHER], free_lay=True)
    table = env._tables[0]
    table.loose = TUXEDO.pack.set_of([f"{colour}{value}" for colour in "RYG" for value in range(1, 9)])
    table.legal[:] = 0
    TUXEDO.legal(table)
    moves = judge_moves(TUXEDO, env._tables, np.array([0]), True, 1, no_value)
    assert len(moves.scripts) == MOST_MOVES
    assert set(moves.scripts[:, 0]) == set(names(env).values())
    after = env._tables.repeat(MOST_MOVES)
    make_moves(TUXEDO, after, np.zeros(MOST_MOVES, np.int64), moves.scripts)
    assert (after["turn"] == 1).all()
    assert (after["steps"] == (moves.scripts != END).sum(axis=1)).all()


@pytest.mark.parametrize("options", [{}, {"num_players": 5, "call_orange": True}])
def test_td_makes_the_same_move_in_two_worlds_that_look_the_same_to_its_seat(td, options):
    tables = np.concatenate([positions(60, steps, **options) for steps in (0, 9, 14, 33, 70)])
    others = Worlds(TUXEDO, tables, tables["turn"]).draw(np.arange(len(tables)) + 7)
    assert (others["hands"] != tables["hands"]).any(axis=1).mean() > 0.8
    seeds = np.arange(len(tables))
    here, there = td.judge(TUXEDO, tables, seeds), td.judge(TUXEDO, others, seeds)
    assert all(map(np.array_equal, here, there))


def test_a_move_that_tuxedo_calls_foreseeable_leaves_the_same_view_in_every_world(td):
    tables = np.concatenate([positions(60, steps, num_players=3) for steps in range(18, 28)])
    foreseeable = np.array([TUXEDO.afterstate.is_foreseeable(table) for table in tables])
    first, second = (td.judge(TUXEDO, tables, np.full(len(tables), seed)) for seed in (1, 2))
    is_same = first.q_values == second.q_values
    assert is_same[foreseeable[first.decisions]].all()
    assert (~foreseeable).sum() > 0 and not is_same[~foreseeable[first.decisions]].any()


def test_cards_that_a_move_causes_to_be_dealt_are_averaged_over():
    env = arranged("tuxedo", ["B9", ""], stock="R1 R2 R3 R4 R6 R7 R8 R9")
    hand = TUXEDO.afterstate.layout.fields["hand"]

    def low_cards(views):
        return 4 * views[:, hand.start : hand.start + 7].sum(axis=1)

    def spread(worlds):
        return np.std([listed(env, low_cards, worlds, seed)[0][1] for seed in range(30)])

    assert spread(64) < spread(1) / 4


def test_the_view_says_what_the_next_player_is_likely_to_take():
    env = stacked("tuxedo", ["B1 B2 B11 B12", OTHER], "R3 Y4 B13 B14")
    view = TUXEDO.afterstate.layout.split(views_of(TUXEDO, env._tables, np.array([0]))[0])
    assert view["gain"][6] * 40 == pytest.approx(10 + 3 * 0.6)  # A seven takes an orange, and keeps three cards.
    no_seven = (44 * 43 * 42 * 41) / (48 * 47 * 46 * 45)
    assert view["held_next"][6] == view["played_next"][6] == pytest.approx(1 - no_seven)
    assert view["played_next"].sum() + view["no_capture"] == pytest.approx(1)
    assert view["best_gain"] == 0


def test_td_beats_ppo_and_is_played_as_a_quick_agent(td):
    result = match("tuxedo", ["td", "ppo-v1"], deals=500)
    assert result.payoffs["td"].low > 0.05
    assert td.searches and not td.is_slow and not hasattr(td, "probabilities")


def test_td_v0_plays_as_it_did(td):
    scores = play_duplicate(td, load("heuristic", "tuxedo"), TUXEDO.configure({"deals": 1}), deal_seeds(3, "td"))
    assert (td.version, scores.decisions, scores.payoffs.sum()) == ("td-47c619a03494836e16f5", 129, 0)


def test_td_guides_a_search_and_is_the_reference_of_a_review():
    env = stacked("tuxedo", ["B7 B13 B11 B12", OTHER], "R3 Y4 G1 R13")
    assert env.action_name(search("td", "tuxedo", worlds=16, seed=0).choose(env, "player_0")) == "capture with B7"
    replay = record("tuxedo", "random", games=1, seed=0, options={"deals": 1}).replay(0)
    moves = review(replay, seat=0, reference="td", rollouts=128).moves
    assert sum(move.cost.mean for move in moves) > 0
    assert any(move.probability < 0.01 for move in moves)


def test_td_needs_worlds_and_says_where_it_ships(td):
    env = played("tuxedo", 0)
    seen = env.observe("player_0")
    with pytest.raises(InputError, match="needs `worlds=`"):
        td.act(seen["observation"][None], seen["action_mask"][None], np.random.default_rng())
    with pytest.raises(InputError, match=r"No td agent ships for Snap.*heuristic"):
        load("td", "snap")
    with pytest.raises(InputError, match="Its versions are: td-v0"):
        load("td-v1", "tuxedo")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"worlds": 0}, "worlds must be"),
        ({"worlds": 10**9}, "worlds must be"),
        ({"value": None}, "needs weights.safetensors and `value`"),
        ({"afterstate_layout": None}, "another view of the afterstates"),
    ],
)
def test_a_damaged_agent_file_is_refused(tmp_path, change, cause):
    folder = shutil.copytree(SHIPPED, tmp_path / "agent")
    (folder / "agent.json").write_text(json.dumps(json.loads((folder / "agent.json").read_text()) | change))
    with pytest.raises(InputError, match=cause):
        load(folder)


def test_the_weights_of_a_policy_cannot_pass_for_those_of_td(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "agent")
    shutil.copy(SHIPPED.parent / "v1/weights.safetensors", folder)
    with pytest.raises(InputError, match="does not fit a network for Tuxedo"):
        load(folder)


def test_td_plays_without_torch():
    script = (
        "import sys, parlour_agents\n"
        "parlour_agents.match('tuxedo', ['td', 'random'], deals=2)\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
