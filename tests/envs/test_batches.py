import copy
import tracemalloc

import numpy as np
import pytest
from helpers import GAMES

import parlour_envs
from parlour_envs import InputError


def same(one, other):
    return all(map(np.array_equal, one, other))


@pytest.mark.parametrize(("name", "movers"), [("tuxedo", 1), ("donkey", 5)])
def test_shapes(name, movers):
    games = parlour_envs.batch(name, 7, seed=0)
    step, game = games.reset(), games.game
    shapes = [(7, movers, game.layout.size), (7, movers, game.actions), (7, movers), (7, games.num_players), (7,), (7,)]
    assert [array.shape for array in step] == shapes
    assert np.array_equal(games.observe(step.seat)["observation"], step.observation)
    assert games.observe(1)["action_mask"].shape == (7, game.actions)


@pytest.mark.parametrize("name", ["gofish", "snap"])
def test_results_depend_on_neither_threads_nor_copying(name):
    batches = [parlour_envs.batch(name, 101, seed=3, **how) for how in ({}, {"threads": 3}, {"copy": False})]
    steps = [games.reset() for games in batches]
    first = steps[0].observation.copy(), steps[0]
    for _ in range(150):
        assert all(same(step, steps[0]) for step in steps)
        before, steps = steps, [games.step(games.random_actions()) for games in batches]
    assert np.array_equal(first[0], first[1].observation)
    assert steps[2].observation is before[2].observation
    assert same(copy.deepcopy(batches[1]).step(actions := batches[0].random_actions()), batches[0].step(actions))


@pytest.mark.parametrize("wrong", [51, 52, -1])
def test_an_illegal_action_raises_before_any_game_moves(wrong):
    games = parlour_envs.batch("gofish", 8, seed=0, threads=2)
    games.reset()
    before, actions = games.state(), games.random_actions()
    actions[6] = wrong
    with pytest.raises(InputError, match=f"Game 6 .*ction {wrong} "):
        games.step(actions)
    assert np.array_equal(games.state(), before)


def test_inactive_games_wait_untouched():
    games, active = parlour_envs.batch("gofish", 4, seed=0), np.array([True, False, True, False])
    first, before = games.reset(), games.state()
    step = games.step(np.where(active, games.random_actions()[:, 0], -5), active=active)
    assert ((games.state() != before).any(axis=1) == active).all()
    assert np.array_equal(step.observation[~active], first.observation[~active])


def test_without_autoreset_games_stay_as_they_ended_and_pay_once():
    games, paid = parlour_envs.batch("gofish", 20, seed=0, autoreset=False), 0
    games.reset()
    for _ in range(200):
        step = games.step(games.random_actions())
        paid += step.rewards
    assert step.terminated.all()
    assert paid == pytest.approx(games.standing())
    assert (games.reset(where=np.arange(20) < 5).terminated == (np.arange(20) >= 5)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda games: games.step(np.zeros(3, int)), "actions must have the shape"),
        (lambda games: games.step(np.zeros(4)), "actions must be integers"),
        (lambda games: games.step([[0], [0], [0], [0, 1]]), "actions must be an array, or lists of equal lengths"),
        (lambda games: games.step(games.random_actions(), active=[0, 2, 1, 1]), "active must be 4 true or false"),
        (lambda games: games.reset(seeds=[1, 2, 3, -4]), "seeds must be 4 numbers of 0 or more"),
        (lambda games: games.reset(where=[[True], []]), "where must be an array"),
        (lambda games: games.observe(3), "Seats run from 0 to 2"),
        (lambda games: games.observe(0, games=[[0], []]), "games must be numbers from 0 to 3"),
        (lambda games: parlour_envs.batch("gofish", 0), "num_envs must be a whole number from 1"),
    ],
)
def test_bad_input_changes_nothing(call, message):
    games = parlour_envs.batch("gofish", 4, seed=0)
    games.reset()
    before = games.state()
    with pytest.raises(InputError, match=message):
        call(games)
    assert np.array_equal(games.state(), before)


def test_random_actions_are_uniform():
    games = parlour_envs.batch("authors", 30_000, seed=0)
    mask = games.reset(seeds=np.zeros(30_000, int)).action_mask[0, 0]
    counts = np.bincount(games.random_actions()[:, 0], minlength=260)
    assert counts == pytest.approx(30_000 * (mask / mask.sum()), rel=0.25)


def test_a_large_batch_needs_little_more_memory_than_its_states_and_outputs():
    warm = parlour_envs.batch("gofish", 1)
    warm.reset(), warm.step(warm.random_actions())
    tracemalloc.start()
    games = parlour_envs.batch("gofish", 100_000, seed=0)
    step = games.reset()
    for _ in range(2):
        step = games.step(games.random_actions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (games.tables.nbytes + sum(array.nbytes for array in step))


@pytest.mark.parametrize(
    ("name", "options"),
    [("tuxedo", {"deals": 1, "reward": "score", "free_lay": True}), ("diamondthief", {}), ("snap", {"max_cycles": 40})],
)
def test_skipping_forced_moves_plays_the_same_games(name, options):
    quick, plain = (
        parlour_envs.batch(name, 32, seed=0, skip_forced=skip, autoreset=skip, **options) for skip in (True, False)
    )

    def caught_up(step):
        rewards = step.rewards.copy()
        while (forced := (step.action_mask.sum(axis=2) == 1).all(axis=1)).any():
            step = plain.step(step.action_mask.argmax(axis=2), forced)
            rewards += step.rewards
        return step, rewards

    step, (expected, _), ended = quick.reset(), caught_up(plain.reset()), 0
    for _ in range(150):
        assert all(map(np.array_equal, step[:3], expected[:3]))
        assert (step.action_mask.sum(axis=2) > 1).any(axis=1).all()
        actions = quick.random_actions()
        step, (expected, rewards) = quick.step(actions), caught_up(plain.step(actions))
        assert step.rewards == pytest.approx(rewards, abs=1e-4)
        assert all(map(np.array_equal, step[4:], expected[4:]))
        ended += (over := step.terminated | step.truncated).sum()
        expected = caught_up(plain.reset(where=over))[0]
    assert ended


def test_a_game_with_no_choice_in_it_is_not_skipped_unseen():
    games = parlour_envs.batch("tuxedo", 200, seed=0, skip_forced=True, max_cycles=1)
    step = games.reset()
    for _ in range(2):
        assert step.action_mask.any(axis=2).all() and (step.action_mask.sum(axis=2) == 1).any()
        assert (step := games.step(games.random_actions())).truncated.all()


@pytest.mark.parametrize("name", GAMES)
def test_the_fields_of_the_state_are_named(name):
    games = parlour_envs.batch(name, 3, seed=0)
    games.reset()
    layout, tables = games.game.state_layout, games.tables
    fields = layout.split(games.state())
    assert games.state().shape == (3, layout.size)
    assert (layout.fields["scores"].axes, layout.fields["pack"].axes) == (("seat",), ("card",))
    assert np.array_equal(fields["stock"], tables["stock"])
    assert fields["pack"].sum(axis=1).tolist() == [int(pack).bit_count() for pack in tables["pack"]]
