"""Which seats a learner gets in a game with teams, and what it is paid in a game that is not zero-sum."""

import collections

import gymnasium
import numpy as np
import pytest
from toys import SIGNALS, TOGETHER, KnowsTheCode, notebook

import parlour_envs
import parlour_train
from parlour_envs import Lineup

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:An illegal action")]

# Seat 0 plays alone against all the others. Each seat has one decision, which changes nothing.
ALONE = [
    ("player_count(4, 4, 4)", "player_count(4, 3, 4)"),
    ("if table.turn == 3:", "if table.turn == table.players - 1:"),
    ("    payoffs[0] = payoffs[2] = table.scores[2] - table.scores[3]\n", ""),
    ("payoffs[1] = payoffs[3] = table.scores[3] - table.scores[2]", "payoffs[0] = 0"),
    ("((0, 2), (1, 3))", "lambda options: ((0,), range(1, options.num_players))"),
]


@pytest.fixture(scope="module")
def signals():
    return notebook(SIGNALS).GAME


def uniform(observations, masks):
    return np.zeros(masks.shape)


def learning_seats(game, opponents, **keywords):
    """The seats that the learner had in each of the first 4,000 games."""
    rollout = parlour_train.collector(game, 4000, 0, opponents=opponents, **keywords).collect(uniform, 16_000)
    seats = [set() for _ in range(4000)]
    for episode, seat in zip(rollout.episodes.tolist(), rollout.seats.tolist(), strict=True):
        if episode < 4000:
            seats[episode].add(seat)
    return [tuple(sorted(each)) for each in seats]


def shares_of_episodes(tables):
    episodes = collections.Counter(seats for seats in tables for _ in seats)
    return {seats: count / episodes.total() for seats, count in episodes.items()}


def test_a_collectors_policy_takes_a_whole_team_against_a_single_agent(signals):
    rollout = parlour_train.collector(signals, 500, 0, opponents="random").collect(KnowsTheCode(), 6000, gae_lambda=1)
    assert rollout.returns[~rollout.bootstrapped].mean() == pytest.approx(2 / 3, abs=0.04)
    assert set(learning_seats(signals, "random")) == {(0, 2), (1, 3)}


def test_a_lineup_seats_exactly_as_it_says(signals):
    assert set(learning_seats(signals, Lineup("random", "random", "random"))) == {(0,), (1,), (2,), (3,)}
    assert set(learning_seats(signals, Lineup("random", "self", "random"))) == {(0, 2), (1, 3)}
    assert set(learning_seats(signals, Lineup("self", "random", "random"))) == {(0, 1), (1, 2), (2, 3), (0, 3)}


def test_a_weight_is_still_a_share_of_the_learners_episodes(signals):
    tables = learning_seats(signals, {"self": 0.4, "random": 0.4, Lineup(*["random"] * 3): 0.2})
    expected = {(0, 1, 2, 3): 0.4, (0, 2): 0.2, (1, 3): 0.2} | {(seat,): 0.05 for seat in range(4)}
    assert shares_of_episodes(tables) == pytest.approx(expected, abs=0.025)


def test_teams_may_differ_in_size_and_from_game_to_game():
    tables = learning_seats(notebook(SIGNALS, *ALONE).GAME, ["self", "random"], players=[3, 4])
    assert shares_of_episodes(tables[::2]) == pytest.approx({(0, 1, 2): 1 / 2, (0,): 1 / 6, (1, 2): 1 / 3}, abs=0.03)
    expected = {(0, 1, 2, 3): 1 / 2, (0,): 1 / 8, (1, 2, 3): 3 / 8}
    assert shares_of_episodes(tables[1::2]) == pytest.approx(expected, abs=0.03)


def mean_payoff(kind, game, opponents):
    """What `KnowsTheCode` earns in the learner's seat. Each episode has one decision."""
    agent = KnowsTheCode()
    if kind == "vec_env":
        env = parlour_train.vec_env(game, opponents, 2000, seed=0)
        return env.step(agent.act(env.reset(), None, None))[1].mean()
    if kind == "make_vec":
        envs = gymnasium.make_vec("parlour/gofish-v0", 2000, game=game, opponents=opponents)
    else:
        envs = gymnasium.vector.SyncVectorEnv([lambda: parlour_envs.single_agent(game, opponents)] * 600)
    return envs.step(agent.act(envs.reset(seed=0)[0], None, None))[1].mean()


@pytest.mark.parametrize("kind", ["single_agent", "make_vec", "vec_env"])
def test_in_a_one_seat_env_a_lineup_chooses_the_partner(signals, kind):
    assert mean_payoff(kind, signals, "random") == pytest.approx(0, abs=0.08)
    assert mean_payoff(kind, signals, Lineup("random", KnowsTheCode(), "random")) == pytest.approx(2 / 3, abs=0.08)


@pytest.mark.parametrize("kind", ["single_agent", "make_vec", "vec_env"])
def test_a_cooperative_game_pays_a_one_seat_env_in_full(kind):
    assert mean_payoff(kind, notebook(TOGETHER).GAME, KnowsTheCode()) == 1


@pytest.mark.parametrize("reward", ["outcome", "score"])
def test_a_cooperative_game_pays_every_seat_of_a_collector(reward):
    rollout = parlour_train.collector(notebook(TOGETHER).GAME, 8, 0, reward=reward).collect(KnowsTheCode(), 64)
    assert rollout.rewards.tolist() == [1] * 64


def test_only_the_offender_is_marked_as_illegal():
    game = notebook(SIGNALS, ("table.legal[0] = 0b111", "table.legal[0] = 0b011")).GAME
    env = parlour_envs.make(game)
    env.reset(seed=0)
    env.step(2)
    assert list(env.rewards.values()) == [-1, 1, -1, 1]
    assert [info["illegal"] for info in env.infos.values()] == [True, False, False, False]

    class Cheat:
        def act(self, observations, masks, rng):
            return np.full(len(masks), 2)

    envs = gymnasium.make_vec("parlour/gofish-v0", 2, game=game, seat=0, opponents=Lineup(None, Cheat(), None))
    envs.reset(seed=0)
    _, rewards, _, _, info = envs.step(np.array([0, 2]))
    assert (rewards.tolist(), info["illegal"].tolist()) == ([-1, -1], [False, True])
