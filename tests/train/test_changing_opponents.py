"""A game that is under way keeps its opponents, when the opponents of an env or a collector are changed."""

import gymnasium
import numpy as np
import pytest
from guests import First

import parlour_train
from parlour_poker.leduc import LEDUC

GAMES = 8


class Newcomer:
    """It remembers, and notes whether the history of each seat that it plays goes back to the deal."""

    remembers = True

    def __init__(self):
        self.from_the_deal = []

    def act(self, observations, masks, rng, seats):
        for seat in seats:
            if not seat.memory:
                seat.memory["met"] = True
                self.from_the_deal.append(seat.history()[0]["step"] == 0)
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)  # the last legal action, unlike `First`


def vec_env():
    env = parlour_train.vec_env("gofish", First(), GAMES, seed=0)
    env.reset()
    return env, lambda: env.step(env.action_masks().argmax(axis=1)), lambda agent: env.set_attr("opponents", [agent])


def make_vec():
    env = gymnasium.make_vec("parlour/gofish-v0", GAMES, opponents=First())
    env.reset(seed=0)
    return env, lambda: env.step(env.action_masks().argmax(axis=1)), lambda agent: setattr(env, "opponents", agent)


def collector():
    games = parlour_train.collector("gofish", GAMES, 0, opponents=First())
    return games, lambda: games.collect(First(), 4), lambda agent: games.seat([agent])


@pytest.mark.parametrize("make", [vec_env, make_vec, collector])
def test_a_new_opponent_waits_for_a_new_game(make):
    (env, step, change), (twin, step_twin, _) = make(), make()
    step()
    step_twin()
    first_deals = env.games.tables["seed"].copy()
    newcomer = Newcomer()
    change(newcomer)
    for _ in range(100):
        step()
        step_twin()
        is_first = (env.games.tables["seed"] == first_deals) & (env.games.tables["steps"] == twin.games.tables["steps"])
        assert np.array_equal(env.games.state()[is_first], twin.games.state()[is_first])
    assert len(newcomer.from_the_deal) > GAMES
    assert all(newcomer.from_the_deal)


@pytest.mark.slow
def test_a_best_response_can_join_a_vec_env():
    env = parlour_train.vec_env(LEDUC, "random", 256, seed=0)
    env.reset()
    rng = np.random.default_rng(0)
    payoffs = []
    for step in range(30):
        if step == 2:
            env.opponents = ["best:random"]
        _, rewards, dones, _ = env.step((env.action_masks() * rng.random((256, LEDUC.actions))).argmax(axis=1))
        payoffs += rewards[dones].tolist()
    assert np.mean(payoffs) < -1


def test_agents_that_have_finished_their_games_are_let_go():
    env, step, change = vec_env()
    for _ in range(60):
        change(First())
        step()
    assert len(env._runner.agents) <= GAMES + 1
