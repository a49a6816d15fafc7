"""Slap Jack and Snap."""

import collections

import numpy as np
import pytest
from helpers import legal, over, same_view, stacked, tick

import parlour_envs
from parlour_envs.core.packs import STANDARD
from parlour_envs.games.slapjack.rules import turn_next_card

WAIT, CLAIM = 0, 1
QUIET = (WAIT,) * 3


def late_in(name, open_card, packs, piles=("", "", "")):
    """A position with few cards left, in which player_0 has just turned a card."""
    env = stacked(name, [""] * len(packs), clarity=(1.0,))
    table = env._tables[0]
    table.hands[:] = table.piles[:] = table.owned[:] = 0
    for seat, (pack, pile) in enumerate(zip(packs, piles, strict=True)):
        for stack, cards in (
            (table.hands[seat], f"{open_card} {pack}" if seat == 0 else pack),
            (table.piles[seat], pile),
        ):
            stack[: len(cards.split()) + 1] = [len(cards.split()), *map(STANDARD.number, reversed(cards.split()))]
        table.owned[seat] = STANDARD.set_of([*STANDARD.stacked(table.hands[seat]), *pile.split() * (name == "snap")])
    table.turn = len(packs) - 1
    turn_next_card(table)
    return env


def test_a_card_stays_open_for_each_tick_of_clarity():
    env = stacked("slapjack", ["2C 5C", "3C 6C", "4C 7C"])
    assert [env.position()[key] for key in ("pile", "turner", "scores")] == [["2C"], 0, [17, 17, 17]]
    tick(env, *QUIET)
    assert (env.position()["pile"], env.position()["glimpse"]) == (["2C"], [0, 0, 0])
    tick(env, *QUIET)
    assert (env.position()["pile"], env.position()["turner"], env.position()["hands"][0][0]) == (["3C", "2C"], 1, "5C")


def test_a_slap_on_a_jack_wins_the_pile_and_turning_goes_on_in_order():
    env = stacked("slapjack", ["2C", "JC", "4C"], clarity=(1.0,))
    tick(env, *QUIET)
    tick(env, CLAIM, WAIT, WAIT)
    assert {"2C", "JC"} <= set(env.position()["hands"][0])
    assert (env.position()["pile"], env.position()["turner"]) == (["4C"], 2)


def test_right_claims_are_settled_by_a_fair_lot():
    winners = collections.Counter()
    for seed in range(300):
        env = stacked("slapjack", ["JC", "", ""], seed=seed)
        tick(env, CLAIM, CLAIM, CLAIM)
        lot, win = (each for each in env.history() if each["kind"] in ("lot", "win"))
        assert (lot["seats"], lot["seat"], env.position()["scores"][win["seat"]] > 16) == ([0, 1, 2], win["seat"], True)
        winners[win["seat"]] += 1
    assert min(winners[seat] for seat in range(3)) > 70


def test_wrong_claimers_pay_from_the_top_to_the_bottom_in_order_while_cards_last():
    env = late_in("slapjack", "2C", ["3C", "9C 9D", "4C 5C 6C"])
    tick(env, CLAIM, WAIT, CLAIM)
    assert env.position()["hands"] == [["4C"], ["9D", "3C", "5C"], ["6C"]]


def test_an_empty_seat_may_slap_back_in_but_is_out_if_it_is_wrong_or_misses_a_jack():
    packs = ["3C", "4C 5C", ""]
    for card, claim, out in (("JC", CLAIM, False), ("JC", WAIT, True), ("2C", CLAIM, True), ("2C", WAIT, False)):
        env = late_in("slapjack", card, packs)
        tick(env, WAIT, WAIT, claim)
        assert (env.position()["out"], legal(env, "player_2")) == (
            [False, False, out],
            [WAIT] if out else [WAIT, CLAIM],
        )


def test_a_claimer_is_judged_empty_before_anyone_pays():
    env = late_in("slapjack", "2C", ["3C 4C 5C", "", "6C"])
    tick(env, CLAIM, CLAIM, WAIT)
    assert (env.position()["out"], env.position()["hands"][1]) == ([False, True, False], [])


def test_nobody_is_out_if_all_would_be_and_the_pile_is_dealt_again():
    env = late_in("slapjack", "JC", ["", "", ""], ["2C 3C 4C", "", ""])
    tick(env, *QUIET)
    assert [env.position()[key] for key in ("out", "scores", "turner", "deal")] == [[False] * 3, [1, 1, 1], 1, 0]


def test_the_last_seat_in_wins():
    assert tick(late_in("slapjack", "JC", ["", "", ""]), WAIT, CLAIM, WAIT) == [-0.5, 1, -0.5]


def test_snap_wins_every_matching_pile():
    env = late_in("snap", "7C", ["2D", "3C 3H", "2H 3D"], ["4C", "7D 5C", "7H"])
    tick(env, WAIT, WAIT, CLAIM)
    assert (env.position()["scores"], env.position()["piles"]) == ([1, 2, 7], [[], ["3C"], []])


def test_in_snap_a_match_with_your_own_pile_is_wrong_and_an_empty_pack_is_remade_to_pay():
    env = late_in("snap", "7C", ["", "3C 3H", "3D"], ["7D", "", ""])
    tick(env, CLAIM, WAIT, WAIT)
    assert (env.position()["out"], env.position()["scores"]) == ([True, False, False], [0, 3, 2])


def test_snap_ends_when_no_two_seats_own_a_rank():
    env = late_in("snap", "7C", ["7D", "3C 3H 3S", "2D"])
    assert (tick(env, *QUIET), over(env)) == ([-0.5, 1, -0.5], True)


@pytest.mark.parametrize("name", ["slapjack", "snap"])
def test_nobody_sees_the_open_card_or_a_pack(name):
    worlds = [
        stacked(name, hands, clarity=(0, 0)) for hands in (["2C 5C", "3C 6C", "4C 7C"], ["JC AS", "2C 2D", "JD 9H"])
    ]
    for world in worlds:
        world._tables[0].rng, world._tables[0].glimpses[:] = 0, 0
        tick(world, *QUIET)
    for seat in worlds[0].agents:
        assert same_view(*worlds, seat)
        assert worlds[0].scene(seat) == worlds[1].scene(seat)


def test_glimpses_are_true_at_the_rates_of_clarity_and_private():
    games = parlour_envs.batch("snap", 20_000, seed=0, clarity=(0.2, 0.7))
    step = games.reset()
    for number, clarity in enumerate((0.2, 0.7)):
        seen = games.game.layout.split(step.observation)["glimpses"][:, :, number].argmax(axis=2)
        true, rate = seen == games.tables["open_card"][:, None] % 13, clarity + (1 - clarity) / 13
        assert true.mean(axis=0) == pytest.approx(rate, abs=0.012)
        assert (true[:, 0] & true[:, 1]).mean() == pytest.approx(rate**2, abs=0.012)
        step = games.step(np.zeros((20_000, 4), int))
