import itertools

import numpy as np
import pytest
from helpers import fields, legal, over, same_view, say, stacked

from parlour_envs.compiler.kernels import array_of, kernel
from parlour_envs.core.packs import STANDARD
from parlour_envs.games.ginpoker.poker import high_strength, low_strength

ACES, KINGS, WHEEL = "AC AD 7C 8D 9H", "KC KD 7D 8H 9S", "AH 2C 3C 4C 5D"


@pytest.fixture(scope="module")
def every_hand():
    def strengths(hands, highs, lows):
        for index in range(len(hands)):
            highs[index], lows[index] = high_strength(hands[index]), low_strength(hands[index])

    cards = np.fromiter(itertools.chain.from_iterable(itertools.combinations(range(52), 5)), np.int64).reshape(-1, 5)
    highs, lows = np.zeros((2, len(cards)), np.int64)
    kernel(strengths, (array_of(np.int64),) * 3)((1 << cards).sum(axis=1), highs, lows)
    return cards, highs, lows


def test_every_hand_falls_in_the_known_numbers(every_hand):
    _, highs, lows = every_hand
    assert (len(highs), len(np.unique(highs)), len(np.unique(lows))) == (2_598_960, 7462, 6175)
    assert np.bincount(highs >> 26).tolist()[::-1] == [40, 624, 3744, 5108, 10200, 54912, 123552, 1098240, 1302540]


def samples(cards, strengths):
    """One hand of each strength, and some others at random, from weakest to strongest."""
    chosen = np.union1d(
        np.unique(strengths, return_index=True)[1], np.random.default_rng(0).integers(len(cards), size=3000)
    )
    chosen = chosen[np.argsort(strengths[chosen])]
    hands = [[STANDARD.names[card].capitalize() for card in hand] for hand in cards[chosen]]
    return hands, np.sign(np.diff(strengths[chosen])).tolist()


def test_highs_are_in_phevaluators_order(every_hand):
    from phevaluator import evaluate_cards

    hands, steps = samples(*every_hand[:2])
    assert np.sign(np.diff([-evaluate_cards(*hand) for hand in hands])).tolist() == steps


def test_lows_are_in_pokerkits_order(every_hand):
    from pokerkit import RegularLowHand

    hands, steps = samples(every_hand[0], every_hand[2])
    theirs = [RegularLowHand("".join(hand)) for hand in hands]
    assert [(b > a) - (b < a) for a, b in itertools.pairwise(theirs)] == steps


def stand_pat(env, knock=False):
    card = env.position()["stock"][0]
    say(env, "draw blind", f"discard {card}" + " and knock" * knock)


def show_down(env):
    deal = env.position()["deal"]
    stand_pat(env, knock=True)
    while not over(env) and env.position()["deal"] == deal:
        stand_pat(env)
    return env.position()["scores"]


def test_the_deal_and_a_turn():
    env = stacked("ginpoker", [ACES, KINGS], "2H 2S 3H 3S 4H AS QS", kitty=True)
    position = env.position()
    assert (position["scores"], position["pot"], position["discards"], len(position["kitty"])) == (
        [-1, -1],
        2,
        ["AS"],
        5,
    )
    assert legal(env) == [104, 105]
    say(env, "take the face-up card")
    assert len(legal(env)) == 12
    say(env, "discard 7C and knock", "draw blind")
    assert max(legal(env)) < 52
    assert fields(env, "player_1")["taken"][0].nonzero()[0].tolist() == [51]
    assert all("AS" in env.resample("player_1", seed=seed).position()["hands"][0] for seed in range(10))


@pytest.mark.parametrize(
    ("hands", "options", "scores"),
    [
        ([ACES, KINGS], {}, [1, -1]),
        ([ACES, "AH AS 7H 8S 9C", KINGS], {}, [0.5, 0.5, -1]),
        ([ACES, KINGS, "2D 3D 4D 6H TH"], {"high_low": True}, [0.5, -1, 0.5]),
        ([ACES, KINGS, WHEEL], {"high_low": True}, [-1, -1, 2]),
    ],
)
def test_the_showdown(hands, options, scores):
    env = stacked("ginpoker", hands, **options)
    assert show_down(env) == scores == list(env.rewards.values())


@pytest.mark.parametrize(
    ("kitty", "options", "scores", "pot"),
    [(WHEEL, {}, [-2, -2], 4), ("AH AS 7H 8S 9C", {}, [0, -2], 2), ("2D 3D 4D 6H TH", {"high_low": True}, [-1, -2], 3)],
)
def test_the_kitty_keeps_what_it_is_strictly_best_for(kitty, options, scores, pot):
    env = stacked("ginpoker", [ACES, KINGS], kitty, kitty=True, deals=2, **options)
    assert (show_down(env), env.position()["pot"]) == (scores, pot)


def test_what_is_left_in_the_pot_is_returned():
    assert show_down(stacked("ginpoker", [ACES, KINGS], WHEEL, kitty=True)) == [0, 0]


def test_hands_are_shown_after_max_rounds_but_a_late_knock_still_gives_a_turn():
    for knock in (False, True):
        env = stacked("ginpoker", [ACES, KINGS], max_rounds=1)
        stand_pat(env)
        stand_pat(env, knock)
        assert over(env) != knock


def test_an_empty_stock_is_remade_under_the_top_discard():
    env = stacked("ginpoker", [""] * 8, kitty=True)
    for _ in range(5):
        stand_pat(env)
    discards = env.position()["discards"]
    say(env, "draw blind")
    assert (env.position()["discards"], sorted(env.position()["stock"])) == (discards[:1], sorted(discards[1:]))


@pytest.mark.parametrize(
    ("words", "then", "options", "scores", "pot"),
    [
        ("In In Out", "", {}, [1, -5, -2], 6),
        ("In In Out", "", {"max_match": 1}, [1, -3, -2], 4),
        ("Out In Out", "", {}, [-2, 1, -2], 3),
        ("Out Out Out", "", {}, [-2, -2, -2], 6),
        ("Out In Out", "QC QD QH 2S 3S", {"kitty": True}, [-2, -5, -2], 9),
        ("Out In Out", "QC QD 4H 2S 3S", {"kitty": True, "high_low": True}, [-2, -0.5, -2], 4.5),
    ],
)
def test_guts(words, then, options, scores, pot):
    env = stacked("ginpoker", [ACES, KINGS, WHEEL], then, guts=True, **options)
    say(env, *(f"declare {word}" for word in words.split()))
    if words.count("In") > 1:
        show_down(env)
    assert [env.position()[key] for key in ("scores", "pot", "deal")] == [scores, pot, 1]
    assert env.agent_selection == "player_1"


def test_no_declaration_shows_until_all_are_made():
    worlds = [stacked("ginpoker", [ACES, KINGS, WHEEL], guts=True, reward="score") for _ in range(2)]
    for _ in range(2):
        say(worlds[0], "declare In")
        say(worlds[1], "declare Out")
        assert same_view(*worlds, "player_2")
        assert worlds[0].scene("player_2") == worlds[1].scene("player_2")
        assert (worlds[0].agent_selection, worlds[0].rewards) == (worlds[1].agent_selection, worlds[1].rewards)
        assert np.array_equal(*(world.resample("player_2", seed=1).state() for world in worlds))
