"""Donkey, Pig and Spoons."""

import collections

import numpy as np
import pytest
from helpers import fields, legal, same_view, stacked, tick

import parlour_envs
from parlour_envs import InputError

JACK, QUEEN, KING, ACE, WATCH, CLAIM = range(9, 15)
ONE_SET = ["AC AD AH AS", "KC KD QC JC", "KH QD QH JD", "KS QS JH JS"]
BLIND = {"notice_passing": 0, "notice_watching": 0, "false_alarm": 0}


def test_cards_move_left_at_once_and_the_lowest_suit_goes():
    env = stacked("donkey", ONE_SET)
    assert legal(env, "player_1") == [JACK, QUEEN, KING, WATCH, CLAIM]
    tick(env, ACE, KING, KING, JACK)
    assert list(map(sorted, env.position()["hands"])) == [
        sorted(hand.split()) for hand in ("AD AH AS JH", "KD QC JC AC", "QD QH JD KC", "KS QS JS KH")
    ]
    seen = fields(env, "player_1")
    assert (seen["passed"].argmax(), seen["received"].argmax()) == (KING, ACE)


def test_a_claimer_keeps_its_cards_and_the_flow_goes_round_it():
    env = stacked("donkey", ONE_SET)
    tick(env, CLAIM, KING, KING, JACK)
    assert (legal(env, "player_0"), env.position()["hands"][0]) == ([WATCH], ONE_SET[0].split())
    assert "JH" in env.position()["hands"][1]


def test_followers_need_no_set_and_the_last_loses():
    env = stacked("donkey", ONE_SET, losses=2)
    tick(env, CLAIM, WATCH, WATCH, WATCH)
    tick(env, WATCH, CLAIM, WATCH, CLAIM)
    position = env.position()
    assert (position["scores"], position["deal"], position["dealer"]) == ([0, 0, -1, 0], 1, 0)
    assert not any(position["claimed"] + position["cue"])


@pytest.mark.parametrize("name", ["donkey", "pig"])
def test_a_first_claim_with_no_set_loses(name):
    assert tick(stacked(name, ONE_SET, losses=1), WATCH, CLAIM, WATCH, WATCH) == pytest.approx(
        [1 / 3, -1, 1 / 3, 1 / 3]
    )


@pytest.mark.parametrize(
    ("hands", "actions", "losers"),
    [
        (ONE_SET, [CLAIM] * 4, [1, 2, 3]),
        (ONE_SET, [WATCH, CLAIM, WATCH, CLAIM], [1, 3]),
        ([" ".join(rank + suit for suit in "CDHS") for rank in "AKQJ"], [CLAIM] * 4, [0, 1, 2, 3]),
    ],
)
def test_a_lot_favours_no_seat(hands, actions, losers):
    lost = collections.Counter(
        int(np.argmin(tick(stacked("donkey", hands, seed=s, losses=1), *actions))) for s in range(300)
    )
    assert sorted(lost) == losers
    assert min(lost.values()) > 0.7 * 300 / len(losers)


def test_a_deal_is_thrown_in_after_max_ticks():
    env = stacked("pig", ONE_SET, max_ticks=2)
    for deal in (0, 1):
        tick(env, *[WATCH] * 4)
        assert (env.position()["deal"], env.position()["scores"]) == (deal, [0] * 4)


@pytest.mark.parametrize("name", ["donkey", "pig", "spoons"])
def test_with_no_cues_a_claim_is_a_secret(name):
    worlds = [stacked(name, ONE_SET, reward="score", **BLIND) for _ in range(2)]
    steps = [
        world.step(
            {
                "player_0": first,
                "player_1": WATCH if name == "spoons" else KING,
                "player_2": WATCH if name == "spoons" else KING,
                "player_3": JACK,
            }
        )
        for world, first in zip(worlds, (CLAIM, WATCH), strict=True)
    ]
    assert [world.position()["claimed"][0] for world in worlds] == [True, False]
    assert same_view(*worlds, "player_2")
    assert worlds[0].scene("player_2") == worlds[1].scene("player_2")
    assert steps[0][1:] == steps[1][1:]


@pytest.mark.parametrize(
    ("name", "claimers", "rates"),
    [
        ("donkey", 0, [0.1, 0.1, 0.1]),
        ("donkey", 1, [0.28, 0.28, 0.55]),
        ("donkey", 2, [None, 0.424, 0.775]),
        ("pig", 1, [0.55, 0.28, 0.55]),
    ],
)
def test_cues_come_at_the_rates_of_the_options(name, claimers, rates):
    options = {"notice_passing": 0.2, "notice_watching": 0.5, "false_alarm": 0.1}
    games = parlour_envs.batch(name, 100_000, seed=0, num_players=4, **options)
    games._blanks[:] = games.game.blank(
        games.options, [card for cards in zip(*map(str.split, ONE_SET), strict=True) for card in cards]
    )
    games.reset()
    step = games.step(np.tile([CLAIM if claimers else ACE, CLAIM if claimers > 1 else KING, KING, WATCH], (100_000, 1)))
    for seat, rate in enumerate(rates, 1):
        assert games.game.layout.split(step.observation)["cues"][:, seat, 0].mean() == pytest.approx(
            rate or 0, abs=0.006
        )


def test_in_spoons_cards_travel_from_the_dealer_to_the_waste():
    env = stacked("spoons", ONE_SET[:3], "2C 3C 4C 5C")
    assert [len(hand) for hand in env.position()["hands"]] == [4, 4, 5]
    assert legal(env, "player_0") == [WATCH, CLAIM]
    for actions in ([WATCH, WATCH, 0], [0, WATCH, 1], [1, 0, 2]):
        tick(env, *actions)
    assert env.position()["waste"] == ["2C"]
    assert [hand[0] for hand in env.position()["hands"]] == ["4C", "3C", "5C"]


def test_in_spoons_the_waste_becomes_the_stock():
    env = stacked("spoons", ["", ""])
    for _ in range(44):
        tick(env, WATCH, WATCH)
    assert (env.position()["waste"], len(env.position()["stock"])) == ([], 42)


def test_in_spoons_four_among_five_is_a_set_and_the_last_one_left_wins():
    env = stacked("spoons", [ONE_SET[1], ONE_SET[2], "AC AD AH 2C"], "AS")
    assert tick(env, WATCH, CLAIM, CLAIM) == [0, 0, 0]
    position = env.position()
    assert (position["out"], position["hands"][0], position["dealer"]) == ([True, False, False], [], 1)
    assert (env.agents, legal(env, "player_0")) == (env.possible_agents, [WATCH])
    assert tick(env, WATCH, CLAIM, WATCH) == [-0.5, -0.5, 1]


def test_spoons_takes_two_packs_above_eight_players():
    assert len(stacked("spoons", ["AS", "AS", *[""] * 7]).position()["stock"]) == 104 - 37
    with pytest.raises(InputError, match="one AS too many"):
        stacked("spoons", ["AS", "AS", "AS"], packs=2)
    with pytest.raises(InputError, match="at most ten"):
        parlour_envs.make("spoons", num_players=11, packs=1)
