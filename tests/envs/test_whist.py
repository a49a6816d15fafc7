"""The manual's second worked example, in `examples/whist`."""

import collections
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from helpers import fields, legal, names, over, played, say, stacked

from parlour_agents import load, match
from parlour_agents.leaderboard.suites import official_suite
from parlour_agents.play.server import rules_html
from parlour_envs import core
from parlour_envs.testing import check_game
from parlour_train.runs.config import load_config
from parlour_whist import WHIST

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("whist")]

# player_3 deals, and is dealt the last card, so hearts are trumps. player_1 has no clubs, and player_2 has no diamonds.
HANDS = [
    "2C 3C 4C 9C AC 2D 3D 4D 2H 3H 2S 3S 4S",
    "5D 6D 7D 8D 9D AD 4H 5H 6H 5S 6S 7S AS",
    "5C 6C 7C 8C KC 8H 9H TH AH 8S 9S TS JS",
    "TC JC QC TD JD QD KD QS KS JH QH KH 7H",
]
ONE_SUIT_EACH = [" ".join(rank + suit for rank in "23456789TJQKA") for suit in "CDHS"]


def play(env, cards):
    say(env, *(f"play {card}" for card in cards.split()))
    return env


def playable(env):
    return " ".join(name.removeprefix("play ") for name in names(env))


def finish_deal(env):
    for _ in range(52):
        env.step(legal(env)[0])


def told(env, kind, viewer=None):
    return [event["text"] for event in env.history(viewer) if event["kind"] == kind]


def test_the_dealers_last_card_is_turned_for_trumps_and_the_player_on_the_left_leads_any_card():
    env = stacked(WHIST, HANDS)
    assert told(env, "turn_up", 1) == ["player_3 turns up the seven of hearts, so hearts are trumps"]
    assert (env.agent_selection, playable(env)) == ("player_0", HANDS[0])


def test_a_player_must_follow_suit_and_may_play_anything_when_void():
    assert playable(play(stacked(WHIST, HANDS), "2S")) == "5S 6S 7S AS"
    assert playable(play(stacked(WHIST, HANDS), "2C")) == HANDS[1]


@pytest.mark.parametrize(
    ("trick", "winner"),
    [
        pytest.param("2S AS 8S KS", 1, id="aces are high"),
        pytest.param("2C AS KC QC", 2, id="a discard never wins"),
        pytest.param("AC 4H KC QC", 1, id="a low trump beats an ace"),
        pytest.param("2H 6H 8H 7H", 2, id="the highest trump wins"),
        pytest.param("2D AD 8H KD", 2, id="a trump beats an earlier winner"),
        pytest.param("AC 5D 5C TC", 0, id="the lead can hold"),
    ],
)
def test_the_winner_of_a_trick_leads_to_the_next(trick, winner):
    env = play(stacked(WHIST, HANDS), trick)
    assert (env.agent_selection, told(env, "trick")) == (f"player_{winner}", [f"player_{winner} wins the trick"])


def test_a_higher_trump_beats_a_trump_and_a_later_high_card_does_not():
    env = play(stacked(WHIST, HANDS), "2S 5S 8S KS")
    assert play(env, "TD 2D AD 8H").agent_selection == "player_2"
    hands = [ONE_SUIT_EACH[0], "2S 3S 4S 5S 6S QS 2D 3D 4D 5D 6D 7D 8D", ONE_SUIT_EACH[2]]
    hands.append("9D TD JD QD KD AD 7S 8S 9S TS JS KS AS")
    assert play(stacked(WHIST, hands), "AC QS AH KS").agent_selection == "player_3"
    assert play(stacked(WHIST, hands), "AC QS AH JS").agent_selection == "player_1"


def test_all_thirteen_tricks_score_seven_points_for_both_partners():
    env = stacked(WHIST, ONE_SUIT_EACH)
    finish_deal(env)
    assert told(env, "score") == ["player_1 and player_3 take 13 tricks, and score 7 points"]
    assert over(env) and list(env.rewards.values()) == [-7, 7, -7, 7]


@pytest.mark.parametrize("seed", range(5))
def test_partners_add_their_tricks_and_score_one_point_for_each_over_six(seed):
    env = played(WHIST, 0, seed)
    finish_deal(env)
    tricks = sum(event["seat"] in (0, 2) for event in env.history() if event["kind"] == "trick")
    payoff = tricks - 6 if tricks > 6 else -(13 - tricks - 6)
    assert list(env.rewards.values()) == [payoff, -payoff, payoff, -payoff]


def test_in_a_longer_game_the_deal_passes_left_until_a_side_reaches_the_target():
    env = played(WHIST, 0, seed=0, target=7)
    finish_deal(env)
    assert not over(env)
    assert (told(env, "deal"), env.agent_selection) == (["player_3 deals", "player_0 deals"], "player_1")
    assert not fields(env, "player_0")["voids"].any()
    while not over(env):
        assert max(env.position()["scores"]) < 7
        finish_deal(env)
    ours, theirs = env.position()["scores"][:2]
    assert max(ours, theirs) >= 7 and env.rewards["player_2"] == ours - theirs


def test_a_revoke_forfeits_for_both_partners():
    env = play(stacked(WHIST, HANDS, on_illegal="forfeit"), "2S")
    env.step(WHIST.pack.number("4H"))
    assert list(env.rewards.values()) == [7, -7, 7, -7]


def test_a_player_sees_their_own_hand_and_the_turned_card_but_not_their_partners_hand():
    seats = stacked(WHIST, HANDS).scene("player_1").seats
    assert [[card for card in seat.piles[0].cards if card] for seat in seats] == [[], HANDS[1].split(), [], ["7H"]]


def test_resampled_hands_keep_the_shown_voids_and_the_turned_card():
    env = play(stacked(WHIST, HANDS), "AC 5D 5C TC 2D 6D 8S KD")
    worlds = [env.resample("player_0", seed=seed).position()["hands"] for seed in range(50)]
    for hands in worlds:
        assert list(map(len, hands)) == [11] * 4 and "7H" in hands[3]
        assert not any(card.endswith("C") for card in hands[1])
        assert not any(card.endswith("D") for card in hands[2])
        assert set(itertools.chain(*hands)) == set(itertools.chain(*env.position()["hands"]))
    assert len(set(map(str, worlds))) == 50


def test_resampled_hands_do_not_depend_on_the_true_hands():
    swapped = [hand.replace("AS", "xx").replace("JS", "AS").replace("xx", "JS") for hand in HANDS]
    one, other = (play(stacked(WHIST, hands), "AC 5D 5C TC") for hands in (HANDS, swapped))
    assert one.resample(0, seed=1).position() == other.resample(0, seed=1).position()


def consistent_deals(env):
    """Every way to give out the cards that player_0 cannot see, worked out from player_0's history alone."""
    unseen = set(WHIST.pack.names)
    voids = collections.defaultdict(set)
    for event in env.history(0):
        if event["kind"] == "hand":
            unseen -= set(event["cards"])
        elif event["kind"] == "turn_up":
            turned = event["card"]
        elif event["kind"] in ("lead", "play"):
            unseen.discard(event["card"])
            if event["kind"] == "lead":
                led = event["card"][1]
            elif event["card"][1] != led:
                voids[event["seat"]].add(led)
    size = len(unseen) // 3
    for first in map(frozenset, itertools.combinations(unseen, size)):
        for second in map(frozenset, itertools.combinations(unseen - first, size)):
            hands = (first, second, frozenset(unseen - first - second))
            fits_voids = all(card[1] not in voids[seat] for seat, hand in enumerate(hands, 1) for card in hand)
            if fits_voids and turned not in first | second:
                yield hands


@pytest.mark.parametrize("seed", [0, 5])
def test_every_deal_that_fits_what_a_seat_knows_is_equally_likely(seed):
    env = played(WHIST, 40, seed)
    deals = set(consistent_deals(env))
    assert 20 < len(deals) < 100  # Without the voids, there would be 1,680.
    counts = collections.Counter()
    for number in range(1000):
        counts[tuple(map(frozenset, env.resample(0, seed=number).position()["hands"][1:]))] += 1
    assert set(counts) <= deals
    assert scipy.stats.chisquare([counts[deal] for deal in deals]).pvalue > 0.001


@pytest.mark.parametrize(
    ("sizes", "choices", "cause"),
    [
        ([1, 1], [0b01, 0b01], "no deal fits"),
        ([1, 2], [0b11, 0b11], "do not add up"),
        ([13, 13, 13, 13], [0b11] * 4, "so many large hands"),
        ([3, -1], [0b11, 0b11], "negative size"),
        ([1, 1], [0b11], "an entry in `choices`"),
    ],
)
def test_a_uniform_deal_that_cannot_be_made_says_why(sizes, choices, cause):
    table = WHIST.blank(WHIST.configure({}))[0]
    with pytest.raises(AssertionError, match=cause):
        core.deal_uniformly(table, 0b11, np.array(sizes), np.array(choices), table.hands)


@pytest.mark.parametrize(
    ("before", "card"),
    [
        pytest.param("", "AC", id="lead a master"),
        pytest.param("2D", "AD", id="win with a master"),
        pytest.param("2H", "4H", id="second hand plays low"),
        pytest.param("2S 5S", "JS", id="third hand plays high"),
        pytest.param("2C", "4H", id="trump cheaply"),
        pytest.param("2S 5S 8S", "QS", id="last hand wins cheaply"),
        pytest.param("2H 6H AH", "7H", id="throw low when beaten"),
        pytest.param("AC 5D", "5C", id="leave a trick that partner has won"),
    ],
)
def test_the_heuristic_follows_a_beginners_advice(before, card):
    env = play(stacked(WHIST, HANDS), before)
    chances = load("heuristic", WHIST).chances(env, env.agent_selection)
    assert env.action_name(int(chances.argmax())) == f"play {card}"


def test_whist_is_complete():
    assert check_game(WHIST).unchecked == []
    assert match(WHIST, ["heuristic", "random"], deals=200).payoffs["heuristic"].low > 0.5
    assert load_config(WHIST, None, {}, {}).settings.reward_scale > 1
    assert len(official_suite(WHIST).seeds) == 2000
    assert "each trick over six" in rules_html(WHIST)


def test_the_code_in_the_guide_is_the_code_of_the_package():
    root = Path(__file__).parents[2]
    guide = (root / "docs/guides/partnership-game.md").read_text(encoding="utf-8")
    excerpts = re.findall(r'```python title="(.+?)"\n(.*?)```', guide, re.DOTALL)
    assert len(excerpts) == guide.count("```python") > 0
    for file, code in excerpts:
        assert code in (root / "examples/whist/parlour_whist" / file).read_text(encoding="utf-8")
