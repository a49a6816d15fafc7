import collections

import numpy as np
import pytest
from helpers import arranged, legal, stacked

import parlour_envs
from parlour_envs import InputError
from parlour_envs.core.packs import STANDARD


def deck_giving(first, second):
    """Two whole hands, in which every card not named is paired off."""
    hands = [first.split(), second.split()]
    rest = [card for card in sorted(STANDARD.names) if card not in (*hands[0], *hands[1], "QC")]
    split = 26 - len(hands[0])
    return [" ".join(hands[0] + rest[:split]), " ".join(hands[1] + rest[split:])]


def test_the_queen_of_clubs_is_not_in_the_pack():
    with pytest.raises(InputError, match="QC"):
        stacked("oldmaid", ["QC", ""])


def test_with_one_queen_left_its_holder_offers_first():
    env = stacked("oldmaid", deck_giving("QD QH QS 2C", "2D"))
    assert env.position()["hands"] == [["2S", "QS"], ["2D"]]
    assert (env.agent_selection, legal(env)) == ("player_1", [0, 1])


def test_with_three_queens_in_play_the_dealer_offers_first():
    env = stacked("oldmaid", ["QD", "QH", "QS"], seed=1)
    assert env.agent_selection == "player_0"
    assert len(legal(env)) == len(env.position()["hands"][2])


def test_a_stacked_deal_that_needs_no_draw_is_refused_unless_the_game_goes_on():
    hands = deck_giving("QD QH", "QS")
    with pytest.raises(InputError, match="before anyone has moved"):
        stacked("oldmaid", hands)
    position = stacked("oldmaid", hands, losses=2).position()
    assert (position["scores"], position["deal"], position["dealer"]) == ([0, -1], 1, 0)


def test_a_pair_is_discarded_and_the_odd_queen_loses():
    env = arranged("oldmaid", ["2C", "QS", "2D"])
    env._tables[0].offerer, env._tables[0].turn, env.agent_selection = 2, 0, "player_0"
    env.step(0)
    assert (env.position()["hands"], list(env.rewards.values())) == ([[], ["QS"], []], [0.5, -1, 0.5])


def test_only_those_with_the_fewest_losses_win():
    games = parlour_envs.batch("oldmaid", 200, seed=0, autoreset=False, losses=3, num_players=4)
    games.reset()
    payoffs, scores = games.play_out(), games.tables["scores"][:, :4]
    assert ((payoffs > 0) == (scores == scores.max(axis=1, keepdims=True))).all()
    assert ((payoffs == -1) == (scores == -3)).all()


@pytest.mark.parametrize("place", [0, 1])
def test_no_place_hints_at_a_card(place):
    drawn = collections.Counter()
    for seed in range(400):
        env = stacked("oldmaid", deck_giving("QD QH QS 2C", "2D"), seed=seed)
        env.step(place)
        drawn["QS" in env.position()["hands"][1]] += 1
    assert 160 < drawn[True] < 240


def test_player_0_loses_the_known_share_of_two_player_deals():
    games = parlour_envs.batch("oldmaid", 200_000, seed=0, autoreset=False, num_players=2)
    games.reset()
    assert np.mean(games.play_out()[:, 0] < 0) == pytest.approx(0.4669, abs=0.0035)
