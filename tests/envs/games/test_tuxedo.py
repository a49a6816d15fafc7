import copy
import itertools

import numpy as np
import pytest
from helpers import fields, legal, names, over, say, stacked

import parlour_envs

OTHER = "G11 G12 G13 G14"


def table(hand, centre, other=OTHER, **options):
    return stacked("tuxedo", [hand, other], centre, **options)


def test_one_card_takes_several_groups_and_finishes_by_itself():
    env = table("B9 B1 B2 B3", "G9 G5 G4 B14")
    say(env, "capture with B9", "pick G9")
    assert "finish the capture" in names(env)
    say(env, "pick G4")
    assert list(names(env)) == ["pick G5"]
    assert len(env.position()["centre"]) == 4  # cards move only when the move is finished
    say(env, "pick G5")
    assert env.position()["captured"][0] == ["G4", "G5", "G9", "B9"]
    assert (env.position()["scores"], env.agent_selection) == ([5, 0], "player_1")


def test_you_need_not_take_every_group():
    env = table("B9 B1 B2 B3", "G9 G5 G4 B14")
    say(env, "capture with B9", "pick G9", "finish the capture")
    assert env.position()["centre"] == [["G4"], ["G5"], ["B14"]]


@pytest.mark.parametrize(
    ("card", "centre", "picks", "options", "points"),
    [
        ("B5", "G5 B12 B13 B14", "G5", {}, 10),
        ("B7", "R3 Y4 B13 B14", "R3 Y4", {}, 10),
        ("B7", "R3 Y4 R7 Y7", "R3 Y4 R7 Y7", {}, 20),  # one orange, and a Big Sweep
        ("R7", "Y7 B12 B13 B14", "Y7", {}, 0),
        ("R7", "Y7 B12 B13 B14", "Y7", {"orange_counts_played": True}, 10),
        ("B10", "G1 G2 G3 G4", "G1 G2 G3 G4", {}, 10),
    ],
)
def test_scoring(card, centre, picks, options, points):
    env = table(f"{card} B1 B2 B3", centre, **options)
    say(env, f"capture with {card}", *(f"pick {pick}" for pick in picks.split()))
    assert env.position()["scores"] == [points, 0]


def test_a_little_sweep():
    env = table("B6 B1 B2 B3", "G6 B4 B7 G2", other="G13 G12 G11 G14")
    say(env, "capture with B6", "pick G6", "finish the capture", "capture with G13", "pick B4", "pick B7", "pick G2")
    assert env.position()["scores"] == [0, 5]


def test_builds_can_be_raised_and_taken_by_anyone_but_never_summed():
    env = table("B5 B9 R14 Y14", "G4 B13 R13 G2", other="G11 R2 G9 G14")
    say(env, "build with B5")
    assert list(names(env)) == ["pick G4"]
    say(env, "pick G4")
    assert ["B5", "G4"] in env.position()["centre"]
    assert fields(env, "player_1")["promised"][0, 8] == 1
    assert "capture with G11" not in names(env)
    raised = copy.deepcopy(env)
    say(raised, "build with R2", "pick B5")
    assert ["R2", "B5", "G4"] in raised.position()["centre"]
    say(env, "capture with G9", "pick B5")
    assert env.position()["scores"] == [0, 5]


def test_a_build_needs_another_card_of_its_total():
    assert not any(
        "build" in name for name in names(table("B1 B3 B8 B14", "G10 G11 R11 G12", "R1 R2 R3 R4")) if "B8" in name
    )


@pytest.mark.parametrize("free_lay", [False, True])
def test_laying_down_needs_no_capture_in_hand(free_lay):
    assert ("lay down B1" in names(table("B9 B1 B2 B3", "G9 G5 G4 B14", free_lay=free_lay))) == free_lay


@pytest.mark.parametrize(
    ("words", "scores"),
    [(["call orange"], [10, 0]), (["keep silent", "call orange"], [0, 10]), (["keep silent"] * 2, [0, 0])],
)
def test_calling_orange(words, scores):
    env = table("B7 B1 B2 B3", "R3 Y4 B13 B14", call_orange=True)
    say(env, "capture with B7", "pick R3", "pick Y4")
    assert (env.agent_selection, legal(env)) == ("player_0", [224, 225])
    say(env, *words)
    assert (env.position()["scores"], env.agent_selection) == (scores, "player_1")
    assert max(legal(env)) < 224


@pytest.mark.parametrize(("players", "each", "spare"), [(2, 2, 0), (3, 1, 1), (4, 1, 0), (5, 2, 2), (6, 0, 4)])
def test_the_last_of_the_stock_is_shared_and_most_cards_scores(players, each, spare):
    env, rng = stacked("tuxedo", [""] * players, deals=1), np.random.default_rng(0)
    while env.position()["stock"]:
        last = env.position()["stock"]
        env.step(rng.choice(legal(env)))
    assert [len(hand) for hand in env.position()["hands"]] == [each] * players
    assert sum([card] in env.position()["centre"] for card in last) == spare
    while not over(env):
        before = env.position()["scores"]
        env.step(rng.choice(legal(env)))
    if each:
        captured, last_mover = [len(cards) for cards in env.position()["captured"]], env._tables[0].player
        bonus = 15 if captured.count(max(captured)) == 1 else 5
        for seat in set(range(players)) - {last_mover}:
            assert env.position()["scores"][seat] - before[seat] == bonus * (captured[seat] == max(captured))


def test_the_target_is_judged_after_a_deal_and_a_tie_plays_on():
    games = parlour_envs.batch("tuxedo", 500, seed=0, autoreset=False, target=1)
    games.reset()
    payoffs, tables = games.play_out(), games.tables
    assert not tables["hands"].any()
    assert (np.sign(tables["scores"][:, 0] - tables["scores"][:, 1]) == payoffs[:, 0]).all()
    assert payoffs.all()
    assert tables["deal"].max() > 0


def test_a_later_deal_does_not_depend_on_the_play():
    deals = []
    for seed in range(2):
        env, rng = stacked("tuxedo", ["", ""], deals=2, target=999), np.random.default_rng(seed)
        while env.position()["deal"] == 0:
            env.step(rng.choice(legal(env)))
        deals.append([env.position()[key] for key in ("hands", "centre", "stock", "dealer")])
    assert deals[0] == deals[1]
    assert (deals[0][-1], env.agent_selection) == (0, "player_1")


def brute_force_captures(worth, centre):
    loose = [pile[0] for pile in centre if len(pile) == 1]
    groups = [{pile[0]} for pile in centre if len(pile) > 1 and sum(int(card[1:]) for card in pile) == worth]
    for size in range(1, len(loose) + 1):
        groups += [
            set(cards) for cards in itertools.combinations(loose, size) if sum(int(c[1:]) for c in cards) == worth
        ]
    captures = {frozenset()}
    for group in groups:
        captures |= {capture | group for capture in captures if not capture & group}
    return captures - {frozenset()}


def captures_by_mask(env, card):
    start, found, seen = env._tables.copy(), set(), set()
    waiting = [(start, card, frozenset())]
    while waiting:
        tables, action, picked = waiting.pop()
        env._tables, env._actions[0] = tables.copy(), action
        env._step_one(env._tables, env._actions, env._rewards)
        after = env._tables[0]
        if after.playing < 0:
            found.add(picked)
        elif (picked, after.need) not in seen:
            seen.add((picked, after.need))
            assert legal(env), "a dead end"
            for pick in legal(env):
                waiting.append(
                    (env._tables, pick, picked if pick == 224 else picked | {env.game.pack.names[pick - 168]})
                )
    env._tables = start
    return found


def test_the_mask_allows_exactly_the_captures_of_the_rule_book():
    rng, checked = np.random.default_rng(0), 0
    for seed in range(8):
        env = stacked("tuxedo", ["", ""], seed=seed, deals=1, free_lay=True)
        while sum(map(len, env.position()["hands"])) > 1 or env.position()["stock"]:
            position, options = env.position(), legal(env)
            if max(options) < 168:
                for name in position["hands"][int(env.agent_selection[-1])]:
                    card, expected = env.game.pack.number(name), brute_force_captures(int(name[1:]), position["centre"])
                    assert (captures_by_mask(env, card) if card in options else set()) == expected
                    checked += len(expected) > 3
                if len(position["centre"]) < 6:
                    options = [action for action in options if action >= 56]
                elif len(position["centre"]) > 8:
                    options = [action for action in options if action < 56] or options
            env.step(rng.choice(options))
    assert checked > 20
