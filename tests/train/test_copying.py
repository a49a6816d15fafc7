"""Copies of every kind of env, made by `deepcopy`, by `pickle` and by a fork."""

import copy
import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest

import parlour_envs
import parlour_train

GAMES = 8


class Table:
    """Each of these classes drives one kind of env. `step` returns a row for each game, and which games ended."""

    game = "gofish"

    def __init__(self, seed):
        self.env = parlour_envs.aec_env(self.game, events=4)
        self.env.reset(seed=seed)

    def step(self):
        env = self.env
        env.step(env.last()[0]["action_mask"].argmax())
        seen, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            env.reset()
        return [seen["observation"].tolist() + seen["events"].tolist()], [terminated or truncated]

    def deals(self):
        return [int(self.env.replay()["seed"])]


class Parallel(Table):
    def __init__(self, seed):
        self.env = parlour_envs.make("snap", max_cycles=20)
        self.env.reset(seed=seed)

    def step(self):
        env = self.env
        seen = env.step({seat: env.observe(seat)["action_mask"].argmax() for seat in env.agents})[0]
        is_over = not env.agents
        if is_over:
            env.reset()
        return [seen["player_0"]["observation"].tolist()], [is_over]


class Seat:
    def __init__(self, seed):
        self.env = gymnasium.make("parlour/gofish-v0").unwrapped
        self.env.reset(seed=seed)

    def step(self):
        seen, _, terminated, truncated, _ = self.env.step(self.env.action_masks().argmax())
        if terminated or truncated:
            self.env.reset()
        return [seen.tolist()], [terminated or truncated]

    def deals(self):
        return [int(self.env.table.replay()["seed"])]


class Batch:
    def __init__(self, seed):
        self.games = parlour_envs.batch("gofish", GAMES, seed, copy=False, skip_forced=True, events=4)
        self.games.reset()

    def step(self):
        step = self.games.step(self.games.random_actions())
        assert np.array_equal(step.observation, self.games.observe(step.seat)["observation"])
        return list(zip(step.observation.tolist(), self.games.events().tolist(), strict=True)), step.terminated

    def deals(self):
        return self.games.tables["seed"].tolist()


class MakeVec(Batch):
    def __init__(self, seed):
        self.env = gymnasium.make_vec("parlour/gofish-v0", GAMES, opponents={"random": 1, "heuristic": 1})
        self.games = self.env.games
        self.env.reset(seed=seed)

    def step(self):
        seen, _, terminated, truncated, _ = self.env.step(self.env.action_masks().argmax(axis=1))
        return seen.tolist(), terminated | truncated


class VecEnv(Batch):
    def __init__(self, seed):
        self.env = parlour_train.vec_env("gofish", ["random", "ppo"], GAMES, seed, events=4)
        self.games = self.env.games
        self.env.reset()

    def step(self):
        seen, _, dones, _ = self.env.step(self.env.action_masks().argmax(axis=1))
        return list(zip(seen["observation"].tolist(), seen["events"].tolist(), strict=True)), dones


def uniform(observations, masks):
    return np.zeros(masks.shape)


def read_only_copy(subject):
    """Ray and joblib unpickle arrays as read-only views of a buffer."""
    buffers = []
    data = pickle.dumps(subject, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])


def in_a_fork(function, subject):
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    child = context.Process(target=lambda: queue.put(function(subject)))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    return queue.get()


WAYS = {
    "deepcopy": lambda function, subject: function(copy.deepcopy(subject)),
    "pickle": lambda function, subject: function(read_only_copy(subject)),
    "fork": in_a_fork,
}
can_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="This system has no fork.")
each_way = pytest.mark.parametrize(
    "way", ["deepcopy", "pickle", pytest.param("fork", marks=[can_fork, pytest.mark.slow])]
)
pytestmark = pytest.mark.filterwarnings("ignore:This process.*fork")


def finish_games(subject):
    """Return a hash of each row of the present games, and the seeds of the games that follow."""
    rows = [[] for _ in subject.deals()]
    finished = np.zeros(len(rows), bool)
    while not finished.all():
        seen, ended = subject.step()
        finished |= ended
        for game in np.flatnonzero(~finished):
            rows[game].append(hash(str(seen[game])))
    subject.step()  # Under Gymnasium's "NextStep", this deals the last of the new games.
    return rows, subject.deals()


@each_way
@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize("kind", [Table, Parallel, Seat, Batch, MakeVec, VecEnv])
def test_a_copy_finishes_its_games_alike_and_deals_alike_only_if_it_was_seeded(kind, seed, way):
    subject = kind(seed)
    for _ in range(2):  # just after the reset, and in the middle of the games
        rows, deals = WAYS[way](finish_games, subject)
        own_rows, own_deals = finish_games(subject)
        assert rows == own_rows
        assert deals == own_deals if seed == 0 else not set(deals) & set(own_deals)


@each_way
@pytest.mark.parametrize("kind", [Seat, MakeVec, VecEnv])
def test_copies_of_an_unseeded_env_draw_their_own_seats(kind, way):
    def seats(subject):
        env, drawn = subject.env, []
        for _ in range(20 if kind is Seat else 3):
            env.reset()
            drawn.append(env.seat if kind is Seat else env.seats.tolist())
        return drawn

    subject = kind(None)
    assert WAYS[way](seats, subject) != WAYS[way](seats, subject)


@each_way
def test_an_unseeded_vec_env_draws_its_entropy_at_reset(way):
    def first_observations(env):
        return env.reset().tolist()

    env = parlour_train.vec_env("gofish", num_envs=2)
    env.seed()
    assert WAYS[way](first_observations, env) != WAYS[way](first_observations, env)


@each_way
@pytest.mark.parametrize("seed", [0, None])
def test_a_copy_of_a_collector_goes_on_alike_only_if_it_was_seeded(seed, way):
    def next_deals(games):
        rollout = games.collect(uniform, 600)
        return rollout.actions.tolist(), games.games.tables["seed"].tolist()

    def first_deals(games):
        games.collect(uniform, 1)
        return games.games.tables["seed"].tolist()

    games = parlour_train.collector("gofish", GAMES, seed, opponents=["self", "random"])
    assert (WAYS[way](first_deals, games) == first_deals(games)) == (seed == 0)
    (actions, deals), (own_actions, own_deals) = WAYS[way](next_deals, games), next_deals(games)
    assert actions[:GAMES] == own_actions[:GAMES]
    assert (actions, deals) == (own_actions, own_deals) if seed == 0 else not set(deals) & set(own_deals)


def test_the_games_of_a_batch_are_seeded_one_by_one():
    games = parlour_envs.batch("gofish", 2)
    games.reset()
    games.reset(seeds=[5, 5], where=[True, False])
    other = copy.deepcopy(games)
    games.reset()
    other.reset()
    assert (games.tables["seed"] == other.tables["seed"]).tolist() == [True, False]
