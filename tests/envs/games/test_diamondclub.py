import pytest
from helpers import arranged, names, say, stacked

import parlour_envs


def test_the_holder_of_the_two_of_diamonds_must_lead_it():
    env = stacked("diamondclub", ["AS", "KS", "2D", "QS"])
    assert (env.agent_selection, list(names(env))) == ("player_2", ["play 2D"])


@pytest.mark.parametrize(("players", "removed"), [(3, "2S"), (5, "2S 2H"), (6, "2S 2H 2C 3S"), (7, "2S 2H 2C")])
def test_cards_are_removed_to_deal_evenly(players, removed):
    env = stacked("diamondclub", [""] * players)
    hands = env.position()["hands"]
    assert set(env.game.pack.names) - {card for hand in hands for card in hand} == set(removed.split())
    assert len(set(map(len, hands))) == 1


def led(hands, **options):
    env = arranged("diamondclub", hands, **options)
    env._tables[0].turn, env.agent_selection = 0, "player_0"
    env._tables[0].legal[0] = 1 << 13
    say(env, "play 2D")
    return env


def test_follow_suit_or_climb_into_the_next():
    env = led(["2D 9H 4H TH AS 2H", "3D 2C 9C AH"])
    assert set(names(env)) == {"play 3D", "play 9C"}
    say(env, "play 9C")
    assert set(names(env)) == {"play TH"}


def test_spades_climb_into_diamonds():
    env = led(["2D 4H 6D 5D", "3C 5S"])
    say(env, "play 3C", "play 4H", "play 5S")
    assert set(names(env)) == {"play 6D"}


@pytest.mark.parametrize(("hand", "moves"), [("3D 9C", {"play 3D"}), ("9C AH", {"play 9C", "go out"})])
def test_may_go_out(hand, moves):
    assert set(names(led(["2D 9H", hand], may_go_out=True))) == moves


def test_a_player_with_no_answer_takes_the_pile_and_their_hand_is_dealt_round():
    env = led(["2D 9H", "AH KH QH", "5S", "6S"])
    position = env.position()
    assert (position["scores"], position["out"], position["pile"]) == ([0, 10, 0, 0], [False, True, False, False], [])
    assert [len(hand) for hand in position["hands"]] == [2, 0, 2, 2]
    assert (env.agent_selection, len(names(env))) == ("player_2", 2)


@pytest.mark.parametrize(("low_wins", "payoffs"), [(False, [1, -0.5, -0.5]), (True, [-0.5, -0.5, 1])])
def test_exits_follow_one_another_and_the_last_player_takes_what_is_left(low_wins, payoffs):
    env = led(["2D AD 9H", "", ""], low_wins=low_wins)
    assert (env.position()["scores"], list(env.rewards.values())) == ([11, 10, 0], payoffs)


def test_with_low_wins_points_are_a_penalty():
    assert led(["2D 9H", "AH", "5S"], low_wins=True, reward="score").rewards["player_1"] == pytest.approx(-20 / 3)


@pytest.mark.parametrize(("players", "total"), list(enumerate([169, 168, 169, 167, 165, 166], 2)))
@pytest.mark.parametrize("may_go_out", [False, True])
def test_scores_reach_the_known_totals(players, total, may_go_out):
    games = parlour_envs.batch("diamondclub", 500, 0, autoreset=False, num_players=players, may_go_out=may_go_out)
    games.reset()
    games.play_out()
    assert (games.tables["scores"].sum(axis=1) == total).all()


@pytest.mark.parametrize(
    ("players", "ranks", "removed"), [(2, 2, ""), (3, 2, "2S 2H"), (3, 4, "2S"), (7, 3, "2S 2H 2C 3S 3H")]
)
def test_a_small_game_keeps_the_lowest_ranks_and_deals_evenly(players, ranks, removed):
    hands = stacked("diamondclub", [""] * players, ranks=ranks).position()["hands"]
    pack = {rank + suit for rank in "2345"[:ranks] for suit in "CDHS"}
    assert {card for hand in hands for card in hand} == pack - set(removed.split())
    assert len(set(map(len, hands))) == 1
