"""Partners are paid alike, and a game that is not zero-sum is paid as it stands."""

import dataclasses

import pytest
from toys import SIGNALS, SWAP, TOGETHER, KnowsTheCode, notebook

import parlour_envs
from parlour_agents import Lineup, match
from parlour_agents.evaluation.duplicate import lineup_shifts
from parlour_envs import InputError
from parlour_envs.testing import check_game


def rewards_of(game, actions, **options):
    """Each seat's total reward in one game. The action None plays by the code."""
    games = parlour_envs.batch(game, 1, autoreset=False, on_illegal="forfeit", **options)
    step = games.reset(seed=0)
    total = 0
    for action in actions:
        by_code = KnowsTheCode().act(step.observation[0], None, None)[0]
        step = games.step([[by_code if action is None else action]])
        total = total + step.rewards[0]
    assert step.terminated[0]
    return total.tolist()


ONLY_TWO_NUMBERS = ("table.legal[0] = 0b111", "table.legal[0] = 0b011")


@pytest.mark.slow
def test_a_forfeit_costs_the_whole_team():
    game = notebook(SIGNALS, ONLY_TWO_NUMBERS).GAME
    assert rewards_of(game, [2]) == [-1, 1, -1, 1]
    assert rewards_of(game, [0, 0, 0, 2]) == [1, -1, 1, -1]
    alone_against_three = dataclasses.replace(game, teams=lambda options: ((0,), (1, 2, 3)))
    assert rewards_of(alone_against_three, [0, 2]) == [3, -1, -1, -1]


@pytest.mark.slow
def test_a_point_that_one_partner_scores_rewards_both():
    game = notebook(SIGNALS, ("table.said[team + 2])\n", "table.said[team + 2]) * (1 - team)\n")).GAME
    assert rewards_of(game, [None] * 4, reward="score") == [0.25, -0.25, 0.25, -0.25]


@pytest.mark.slow
@pytest.mark.parametrize("reward", ["outcome", "score"])
def test_perfect_cooperation_pays_everyone(reward):
    assert rewards_of(notebook(TOGETHER).GAME, [None, None], reward=reward) == [1, 1]


@pytest.mark.slow
def test_a_cooperative_game_has_no_winner():
    env = parlour_envs.make(notebook(TOGETHER).GAME)
    env.reset(seed=0)
    env.step(0)
    env.step(0)
    assert [event["text"] for event in env.history() if event["kind"] == "end"] == ["the game is over"]


@pytest.mark.slow
def test_nobody_gains_from_a_forfeit_in_a_cooperative_game():
    game = notebook(TOGETHER, ONLY_TWO_NUMBERS, ("return 0", "return -2")).GAME
    assert rewards_of(game, [2]) == [-2, 0]


@pytest.mark.slow
def test_both_kinds_of_game_pass_the_check():
    for source in (SIGNALS, TOGETHER):
        assert check_game(notebook(source).GAME).unchecked == []


@pytest.mark.slow
def test_partners_who_are_paid_differently_are_caught():
    game = dataclasses.replace(notebook(SIGNALS).GAME, teams=((0, 1), (2, 3)))
    with pytest.raises(AssertionError, match=r"differ between the partners \(0, 1\)"):
        check_game(game)
    with pytest.raises(InputError, match=r"differ between the partners \(0, 1\)"):
        match(game, [KnowsTheCode(), "random"], deals=20)


@pytest.mark.slow
@pytest.mark.parametrize("agents", [[KnowsTheCode(), "random"], Lineup(KnowsTheCode(), "random")])
def test_a_match_stops_at_payoffs_that_do_not_sum_to_zero(agents):
    game = dataclasses.replace(notebook(TOGETHER).GAME, zero_sum=True)
    with pytest.raises(InputError, match=r"do not sum to zero: they are \[1.0, 1.0\].*declare zero_sum=False"):
        match(game, agents, deals=20)


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ((0, 1), "must be tuples of seats"),
        (((0,), (0, 1)), "each seat from 0 to 1 once"),
        (((0,), (2,)), "each seat from 0 to 1 once"),
        (((0, 1),), "only one team.*zero_sum=False"),
    ],
)
def test_teams_that_do_not_cover_the_table_are_refused(teams, message):
    game = notebook(SWAP).GAME
    with pytest.raises(InputError, match=message):
        dataclasses.replace(game, teams=teams)
    with pytest.raises(InputError, match=message):
        parlour_envs.make(dataclasses.replace(game, teams=lambda options: teams))


@pytest.mark.parametrize(
    ("teams", "shifts"),
    [
        (((0,), (1,), (2,)), [0, 1, 2]),
        (((0, 2), (1, 3)), [0, 1, 2, 3]),
        (((0, 1), (2, 3)), [0, 2]),
        (((0,), (1, 2)), [0, 1, 2]),
    ],
)
def test_a_lineup_keeps_its_partnerships_as_it_moves_round(teams, shifts):
    assert lineup_shifts(teams) == shifts
