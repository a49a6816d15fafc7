import pytest
from helpers import SMALL_GO_FISH, arranged, fields, legal, names, say, stacked

import parlour_envs
from parlour_envs import InputError

HANDS = ["2C 2D 3C 4C 5C", "2H 6C 6D 7C 8C", "9C 9D 9H TC JC"]


def test_two_players_get_seven_cards_and_more_get_five():
    assert [len(hand) for hand in stacked("gofish", ["", ""]).position()["hands"]] == [7, 7]
    assert stacked("gofish", HANDS, "AS KS").position()["stock"][:2] == ["AS", "KS"]


def test_you_may_ask_anyone_with_cards_for_a_rank_that_you_hold():
    assert legal(stacked("gofish", HANDS)) == [0, 1, 2, 3, 13, 14, 15, 16]


def test_a_hit_hands_over_every_card_and_keeps_the_turn():
    env = stacked("gofish", ["6H 2D 3C 4C 5C", *HANDS[1:]])
    say(env, "ask player_1 for sixes")
    assert {"6C", "6D", "6H"} <= set(env.position()["hands"][0])
    assert env.agent_selection == "player_0"


@pytest.mark.parametrize(
    ("drawn", "options", "mover"),
    [
        ("AS", {}, "player_1"),
        ("3S", {}, "player_1"),
        ("3S", {"again_on_asked": True}, "player_0"),
        ("2S", {"again_on_asked": True}, "player_1"),
        ("2S", {"again_on_book": True}, "player_0"),
        ("AS", {"again_on_book": True}, "player_1"),
    ],
)
def test_who_moves_after_a_miss(drawn, options, mover):
    env = stacked("gofish", HANDS, drawn, **options)
    say(env, "ask player_1 for twos", "ask player_1 for threes")
    assert env.agent_selection == mover
    assert env.position()["scores"][0] == (drawn == "2S")


def test_a_book_of_the_rank_asked_for_is_not_again_on_book():
    env = stacked("gofish", HANDS, "2S", again_on_book=True)
    say(env, "ask player_1 for twos", "ask player_2 for twos")
    assert (env.position()["scores"][0], env.agent_selection) == (1, "player_1")


def test_a_dealt_book_is_laid_at_once():
    position = stacked("gofish", ["AC AD AH AS 5C", *HANDS[1:]]).position()
    assert (position["hands"][0], position["scores"]) == (["5C"], [1, 0, 0])


@pytest.mark.parametrize(("ending", "ends"), [("first_out", True), ("stock_out", False)])
def test_laying_your_last_cards_wins_first_out(ending, ends):
    env = stacked("gofish", ["AC AD AH AS 9S", *HANDS[1:]], "KS", ending=ending)
    say(env, "ask player_2 for nines")
    assert env.terminations["player_0"] == ends
    assert list(env.rewards.values()) == ([1, -0.5, -0.5] if ends else [0, 0, 0])
    assert env.position()["hands"][0] == ([] if ends else ["KS"])


def test_losing_your_last_card_is_not_going_out():
    env = stacked("gofish", [HANDS[0], "AC AD AH AS 2H", HANDS[2]], "KS QS")
    say(env, "ask player_1 for twos")
    assert not any("player_1" in name for name in names(env))
    say(env, "ask player_2 for twos")
    assert (env.agent_selection, env.position()["hands"][1]) == ("player_1", ["QS"])


def test_a_book_with_the_last_card_of_the_stock_counts():
    env = arranged("gofish", ["2C 2D 2H 3C", "4C", "5C"], stock="2S")
    say(env, "ask player_1 for threes")
    assert env.rewards == {"player_0": 1, "player_1": -0.5, "player_2": -0.5}


def test_with_no_stock_a_miss_passes_the_turn_over_empty_hands():
    env = arranged("gofish", ["2C 3C", "", "2D 4C"], stock="", ending="all_books")
    say(env, "ask player_2 for threes")
    assert env.agent_selection == "player_2"


def test_the_observation_remembers_asks_and_misses():
    env = stacked("gofish", HANDS, "AS")
    say(env, "ask player_1 for threes")
    seen = fields(env, "player_2")
    assert seen["shown"][0, 1] == 0.25
    assert seen["might_be"][1, 1] == 0
    for seed in range(30):
        hands = env.resample("player_2", seed=seed).position()["hands"]
        assert any(card[0] == "3" for card in hands[0])
        assert not any(card[0] == "3" for card in hands[1])


def test_a_small_game_keeps_the_highest_ranks_and_the_same_spaces():
    small, full = (parlour_envs.make("gofish", **options) for options in (SMALL_GO_FISH, {"num_players": 2}))
    small.reset(seed=0), full.reset(seed=0)
    hands, stock = small.position()["hands"], small.position()["stock"]
    assert [len(hand) for hand in hands] == [3, 3]
    assert sorted(card[0] for card in [*hands[0], *hands[1], *stock]) == sorted("QKA" * 4)
    assert small.observation_space("player_0") == full.observation_space("player_0")
    assert small.state().shape == full.state().shape


@pytest.mark.parametrize("options", [{"ranks": 3}, {"ranks": 2, "hand": 4, "num_players": 2}, {"hand": 18}])
def test_the_deal_must_leave_a_stock(options):
    with pytest.raises(InputError, match="must leave a stock"):
        parlour_envs.make("gofish", **options)


def test_a_small_games_options_are_stored_only_when_they_are_used():
    game = parlour_envs.find_game("gofish")
    assert not {"ranks", "hand"} & game.configure({"ranks": 13}).as_json().keys()
    assert game.configure(SMALL_GO_FISH).as_json().items() >= SMALL_GO_FISH.items()
