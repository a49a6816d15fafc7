import copy

import numpy as np
import pytest
from helpers import fields, legal, names, over, say, stacked

import parlour_envs
from parlour_envs import InputError

HANDS = ["AC AD KC QC", "AH KD KH QD", "AS KS QH QS"]


def table(hands=HANDS, **options):
    return stacked("authors", hands, ranks=3, **options)


def test_the_whole_pack_is_dealt_evenly_or_not():
    position = stacked("authors", [""] * 5, seed=1).position()
    assert [len(hand) + 4 * books for hand, books in zip(position["hands"], position["scores"], strict=True)] == [
        11,
        11,
        10,
        10,
        10,
    ]


def test_you_ask_for_a_card_that_you_lack_of_a_rank_that_you_hold():
    env = table(["AC AD AH KC", "AS KD QC QD", "KH KS QH QS"])
    assert set(names(env)) == {f"ask player_{seat} for {card}" for seat in (1, 2) for card in ("AS", "KD", "KH", "KS")}
    assert names(env)["ask player_2 for AS"] == 52 + 51


def test_a_hit_keeps_the_turn_and_a_miss_passes_it_left():
    env = table()
    say(env, "ask player_1 for AH", "ask player_2 for AS")
    assert (env.position()["scores"], env.agent_selection) == ([1, 0, 0], "player_0")
    say(env, "ask player_2 for KD")
    assert env.agent_selection == "player_1"


def test_empty_hands_are_skipped_and_most_books_wins():
    env = table(["AC AD AH AS", "KC KD QC QD", "KH KS QH QS"])
    assert env.agent_selection == "player_1"
    say(env, *(f"ask player_2 for {card}" for card in ("KH", "KS", "QH", "QS")))
    assert list(env.rewards.values()) == [-0.5, 1, -0.5]


def test_stakes_pay_a_chip_from_everyone_for_each_book():
    env = table(["AC AD AH AS", "KC KD QC QD", "KH KS QH QS"], stakes=True)
    assert env.position()["scores"] == [2, -1, -1]
    say(env, *(f"ask player_2 for {card}" for card in ("KH", "KS", "QH", "QS")))
    assert list(env.rewards.values()) == [0, 3, -3]


@pytest.mark.parametrize("card", ["AC", "QC"])
def test_a_foul_moves_no_card_and_costs_a_chip_to_everyone(card):
    env = table(["AC AD AH KC", "AS KD QC QD", "KH KS QH QS"], stakes=True, fouls=True)
    hands = env.position()["hands"]
    say(env, f"ask player_1 for {card}")
    assert (env.position()["hands"], env.position()["scores"], env.agent_selection) == (hands, [-2, 1, 1], "player_1")


@pytest.mark.parametrize("options", [{"fouls": True}, {"ranks": 3}, {"ranks": 12, "num_players": 6}])
def test_impossible_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        parlour_envs.make("authors", **options)


def test_the_observation_deduces_who_holds_a_card():
    env = table()
    say(env, "ask player_1 for KS")
    seen = fields(env, "player_1")  # neither player_0 nor the viewer has KS, and player_0's king can only be KC
    assert (seen["holds"][0, 50], seen["may_hold"][1, 50], seen["holds"][1, 11]) == (1, 0, 1)


def test_deductions_are_true_and_every_resampled_world_fits_the_asks():
    rng = np.random.default_rng(0)
    for seed in range(6):
        env, asks = stacked("authors", [""] * 4, seed=seed, ranks=6), []
        while not over(env):
            seen, hands = fields(env, "player_0"), env.position()["hands"]
            truth = np.array([np.isin(env.game.pack.names, hand) for hand in hands[1:]])
            assert (seen["holds"][:3] <= truth).all()
            assert (truth <= seen["may_hold"][:3]).all()
            if len(asks) % 10 == 0:
                check_history(env.resample("player_0", seed=seed).position()["hands"], asks)
            asker, action = int(env.agent_selection[-1]), int(rng.choice(legal(env)))
            asked, card = (asker + 1 + action // 52) % 4, env.game.pack.names[action % 52]
            asks.append((asker, asked, card, card in hands[asked]))
            env.step(action)


def check_history(hands, asks):
    """Undo the asks one by one. Each must have been proper, and have had the same answer."""
    hands, in_play = copy.deepcopy(hands), {card[0] for hand in hands for card in hand}
    for asker, asked, card, hit in reversed([ask for ask in asks if ask[2][0] in in_play]):
        if hit:
            hands[asker].remove(card)
            hands[asked].append(card)
        assert (card in hands[asked]) == hit
        assert card not in hands[asker]
        assert any(other[0] == card[0] for other in hands[asker])
