"""The vector envs keep the promises of Gymnasium's and stable-baselines3's APIs."""

import gymnasium
import numpy as np
import pytest
from guests import First

import parlour_train
from parlour_envs import InputError

ID = "parlour/gofish-v0"


class Last:
    def act(self, observations, masks, rng):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


def first_legal(envs):
    return np.array(envs.call("action_masks")).argmax(axis=1)


@pytest.mark.parametrize("settings", [{}, {"seat": 1}, {"opponents": First()}])
def test_make_vec_gives_the_deals_seats_and_opponents_of_separate_envs(settings):
    settings = {"opponents": {First(): 1, Last(): 2}} | settings
    native, plain = (gymnasium.make_vec(ID, 3, mode, **settings) for mode in (None, "sync"))
    mask = np.array([True, False, True])
    resets = [(7, None), (None, mask), (20, ~mask), ([2**70, None, 1], None), *[(None, None)] * 70]
    for seed, where in resets:
        seen = [
            envs.reset(seed=seed, options=None if where is None else {"reset_mask": where}) for envs in (native, plain)
        ]
        assert np.array_equal(seen[0][0], seen[1][0])
        assert native.get_attr("seat") == plain.get_attr("seat")


def test_an_envs_games_do_not_depend_on_its_neighbours():
    def last_envs_games(seeds):
        envs = gymnasium.make_vec(ID, len(seeds), opponents={First(): 1, Last(): 1})
        envs.reset(seed=seeds)
        return [envs.step(first_legal(envs))[0][-1].tolist() for _ in range(80)]

    assert last_envs_games([9]) == last_envs_games([4, None, 9])


def test_a_seeded_reset_of_some_envs_does_not_depend_on_earlier_play():
    mask = np.arange(8) < 5
    found = []
    for steps in (0, 30):
        envs = gymnasium.make_vec(ID, 8)
        before = envs.reset(seed=steps)[0]
        for _ in range(steps):
            before = envs.step(first_legal(envs))[0]
        seen = envs.reset(seed=7, options={"reset_mask": mask})[0]
        assert np.array_equal(seen[~mask], before[~mask])
        found.append(seen[mask])
    assert np.array_equal(*found)


def test_the_first_reset_may_have_a_mask_only_if_it_leaves_no_env_out():
    envs = gymnasium.make_vec(ID, 2)
    with pytest.raises(RuntimeError, match=r"first reset.*reset_mask"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(InputError, match="reset_mask must be 2"):
        envs.reset(options={"reset_mask": np.ones(3, bool)})
    seen = envs.reset(seed=3, options={"reset_mask": np.ones(2, bool)})[0]
    assert np.array_equal(seen, envs.reset(seed=3)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda env: env.set_options({"deck": ["AS"]}), "no options at reset.*make_vec_env"),
        (lambda env: env.set_options([{}, {"deck": ["AS"]}]), "no options at reset"),
        (lambda env: env.set_attr("max_cycles", 5), "Choose from: opponents, shares"),
        (lambda env: env.set_attr("opponents", ["ppo"], indices=0), "set for all"),
        (lambda env: env.set_attr("shares", [1, float("nan")]), "weight of opponent 1"),
        (lambda env: env.set_attr("shares", ["1"]), "weight of opponent 0"),
        (lambda env: env.set_attr("reward_scale", 0), "reward_scale must be"),
        (lambda env: env.get_attr("render_mode", 2), "from 0 to 1"),
        (lambda env: env.env_method("action_masks", 3), "no arguments"),
    ],
)
def test_a_vec_env_refuses_what_it_would_ignore(call, message):
    env = parlour_train.vec_env("gofish", num_envs=2)
    env.set_options(None)
    env.set_options([{}, {}])
    env.reset()
    with pytest.raises(InputError, match=message):
        call(env)


def test_a_vec_env_never_plays_the_same_actions_twice():
    env = parlour_train.vec_env("gofish", num_envs=2)
    env.reset()
    env.step(env.action_masks().argmax(axis=1))
    with pytest.raises(RuntimeError, match="step_async"):
        env.step_wait()


@pytest.mark.slow
def test_an_eliminated_seat_is_not_also_cut_short():
    env = parlour_train.vec_env("spoons", num_envs=256, seed=0, losses=1, max_cycles=6)
    env.reset()
    rng = np.random.default_rng(0)
    endings = set()
    for _ in range(30):
        _, rewards, dones, infos = env.step((env.action_masks() * rng.random((256, env.game.actions))).argmax(axis=1))
        endings |= {(rewards[index] < 0, infos[index]["TimeLimit.truncated"]) for index in np.flatnonzero(dones)}
    assert endings == {(True, False), (False, False), (False, True)}  # a loss, a win, and a game that was cut short
