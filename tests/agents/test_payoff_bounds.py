"""No confidence interval passes the best payoff that a game can give."""

import json

import pytest
from helpers import GAMES

import parlour_envs
from parlour_agents import load, match
from parlour_agents.evaluation.duplicate import deal_seeds, match_options, play_duplicate


def test_a_match_on_two_deals_stops_at_a_win():
    assert match("gofish", ["ppo", "random"], deals=2, seed=1).payoffs["ppo"].high == 1


@pytest.mark.slow
def test_a_leaderboard_on_two_deals_stops_at_a_win(parlour, tmp_path):
    flags = ["--game", "gofish", "--only", "--agent", "ppo", "heuristic", "--deals", 2, "--out", tmp_path]
    assert parlour("leaderboard", *flags, "--workers", 1)[0] == 0
    agents = json.loads((tmp_path / "results.json").read_text())["games"][0]["agents"]
    assert max(cell["high"] for agent in agents for cell in agent["against"].values()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in GAMES if name != "ginpoker"])
def test_the_declared_best_payoff_is_the_highest_that_is_paid(name):
    game = parlour_envs.find_game(name)
    options = match_options(game, {})
    scores = play_duplicate(load("heuristic", game), load("random", game), options, deal_seeds(4, "bounds"))
    assert scores.payoffs.max() == pytest.approx(options.best_payoff())
