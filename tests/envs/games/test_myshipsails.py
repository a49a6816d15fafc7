import pytest
from helpers import legal, stacked, tick

from parlour_envs import InputError

CLUBS, DIAMONDS, HEARTS = range(3)
NEARLY = ["8C 9C TC JC QC KC AD", "8D 9D TD JD QD KD AH", "8H 9H TH JH QH KH AC"]


@pytest.mark.parametrize(("players", "ranks", "suits"), [(3, 7, "CDH"), (4, 7, "CDHS"), (7, 13, "CDHS")])
def test_the_pack(players, ranks, suits):
    cards = [card for hand in stacked("myshipsails", [""] * players).position()["hands"] for card in hand]
    assert (len(cards), len({card[0] for card in cards}), {card[1] for card in cards}) == (
        7 * players,
        ranks,
        set(suits),
    )


def test_the_lowest_card_of_the_suit_goes_left_and_seven_of_a_suit_wins():
    env = stacked("myshipsails", NEARLY, bird_sings=True)
    assert legal(env, "player_0") == [CLUBS, DIAMONDS]
    assert tick(env, DIAMONDS, DIAMONDS, CLUBS) == [1, -0.5, -0.5]
    assert ("8D" in env.position()["hands"][2], env.position()["scores"]) == (True, [1, 0, 0])
    assert "My Bird Sings" in env.scene().last


def test_when_all_sail_together_all_tie():
    env = stacked("myshipsails", NEARLY)
    assert (tick(env, DIAMONDS, HEARTS, CLUBS), env.agents, env.position()["scores"]) == ([0, 0, 0], [], [1, 1, 1])


def test_after_max_ticks_the_longest_suits_win():
    env = stacked("myshipsails", NEARLY, max_ticks=1)
    *_, terminated, truncated, _ = step = env.step({"player_0": CLUBS, "player_1": HEARTS, "player_2": HEARTS})
    assert (list(step[1].values()), terminated["player_0"], truncated["player_0"]) == ([-1, 0.5, 0.5], True, False)


def test_a_stacked_ship_that_has_already_sailed_is_refused():
    with pytest.raises(InputError, match="before anyone has moved"):
        stacked("myshipsails", ["8C 9C TC JC QC KC AC", "8D 9D TD JD QD KD AH", NEARLY[2].replace("AC", "AD")])
