"""A `Lineup` seats each agent, wherever opponents are named, and every spelling of `opponents` has one meaning."""

import csv
import json

import gymnasium
import numpy as np
import pytest

import parlour_envs
import parlour_train
from parlour_agents import Lineup, load, match
from parlour_agents.play.table_game import TableGame
from parlour_envs import InputError
from parlour_envs.seating.actors import RandomActor


class Spy(RandomActor):
    """Plays at random, and notes the seats that it is asked about. It both searches and remembers."""

    searches = remembers = True

    def __init__(self, name="spy"):
        self.name, self.seats = name, set()

    def act(self, observations, masks, rng, worlds, seats):
        assert [handle.name for handle in seats] == [f"player_{seat}" for seat in worlds.seats]
        self.seats |= set(worlds.seats.tolist())
        return super().act(observations, masks, rng)


def uniform(observations, masks):
    return np.zeros(masks.shape)


def play_single(env):
    _, info = env.reset(seed=0)
    for _ in range(30):
        *_, terminated, truncated, info = env.step(info["action_mask"].argmax())
        if terminated or truncated:
            _, info = env.reset()


def play_vector(envs):
    _, info = envs.reset(seed=0)
    for _ in range(10):
        *_, info = envs.step(info["action_mask"].argmax(axis=1))


def play_at_table(game, lineup):
    table = TableGame(parlour_envs.find_game(game), {}, Lineup(*(load(each, game) for each in lineup)), 1, 0)
    list(table.play())
    for _ in range(10):
        list(table.play(next(iter(table.moves()), None)))


WITH_SEAT_1 = {
    "single_agent": lambda game, lineup: play_single(parlour_envs.single_agent(game, lineup, seat=1)),
    "make": lambda game, lineup: play_single(gymnasium.make(f"parlour/{game}-v0", opponents=lineup, seat=1).unwrapped),
    "make_vec": lambda game, lineup: play_vector(gymnasium.make_vec(f"parlour/{game}-v0", 4, opponents=lineup, seat=1)),
    "table": play_at_table,
}


@pytest.mark.parametrize("game", ["gofish", "myshipsails"])
@pytest.mark.parametrize("form", WITH_SEAT_1)
def test_a_lineup_goes_left_from_the_learner_and_sets_the_number_of_players(game, form):
    spies = [Spy() for _ in range(4)]
    # Gymnasium would otherwise keep deep copies of the arguments.
    for spy in spies:
        spy.__deepcopy__ = lambda memo, spy=spy: spy
    WITH_SEAT_1[form](game, Lineup(*spies))
    assert [spy.seats for spy in spies] == [{2}, {3}, {4}, {0}]


def test_a_lineup_follows_the_learner_round_a_vec_env():
    left, right = Spy(), Spy()
    env = parlour_train.vec_env("gofish", Lineup(left, right), num_envs=1, seed=0)
    env.reset()
    seats_taken = set()
    while len(seats_taken) < 3:
        seat = int(env.seats[0])
        left.seats, right.seats = set(), set()
        if not env.step(env.action_masks().argmax(axis=1))[2][0] and left.seats and right.seats:
            assert (left.seats, right.seats) == ({(seat + 1) % 3}, {(seat + 2) % 3})
            seats_taken.add(seat)


def test_self_in_a_collectors_lineup_is_another_learning_seat():
    games = parlour_train.collector("gofish", 16, 0, opponents=Lineup("random", "self", "random"))
    rollout = games.collect(uniform, 1000)
    seats = [set(rollout.seats[rollout.episodes == episode].tolist()) for episode in range(16)]
    assert all(each in ({0, 2}, {1, 3}) for each in seats)


def test_a_weight_is_a_share_of_the_learners_episodes():
    opponents = {"self": 0.5, Lineup("random", "self", "random"): 0.3, "random": 0.2}
    rollout = parlour_train.collector("myshipsails", 4000, 0, opponents=opponents).collect(uniform, 20_000)
    first = rollout.episodes < 4000
    episodes = set(zip(rollout.episodes[first].tolist(), rollout.seats[first].tolist(), strict=True))
    learners_in_game = np.bincount([game for game, _ in episodes])
    shares = [learners_in_game[learners_in_game == seats].sum() / len(episodes) for seats in (4, 2, 1)]
    assert shares == pytest.approx([0.5, 0.3, 0.2], abs=0.03)


def test_none_is_random_play_and_never_self_play():
    by_none, by_name = (parlour_train.collector("gofish", 8, 0, opponents=each) for each in (None, "random"))
    assert by_none.collect(uniform, 200).actions.tolist() == by_name.collect(uniform, 200).actions.tolist()
    games = parlour_train.collector("gofish", 8, 0, opponents=["self", "random"])
    games.seat(["self", "heuristic"])
    with pytest.raises(InputError, match='"self" in the same places'):
        games.seat([None, "heuristic"])


def test_each_game_of_an_env_draws_one_lineup():
    first, second = Spy(), Spy()
    opponents = {Lineup(first, "random"): 1, Lineup("random", second): 1, Lineup(second, first): 0}
    env = parlour_envs.single_agent("gofish", opponents, seat=2)
    met = set()
    for seed in range(20):
        first.seats, second.seats = set(), set()
        env.reset(seed=seed)
        met.add((*first.seats, None, *second.seats))
    assert {(0, None), (None, 1)} <= met <= {(0, None), (None, 1), (None,)}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Lineup(), "at least one agent"),
        (lambda: Lineup(["random", "random"]), r"Lineup\(\*agents\)"),
        (lambda: parlour_envs.single_agent("gofish", ["random"] * 3), "Lineup.*dict of weights"),
        (lambda: gymnasium.make("parlour/gofish-v0", opponents=["random"] * 3), "Lineup.*dict of weights"),
        (lambda: gymnasium.make_vec("parlour/gofish-v0", 2, opponents=["random"] * 3), "Lineup.*dict of weights"),
        (lambda: parlour_envs.single_agent("gofish", Lineup("random"), num_players=3), "2 players, but num_players"),
        (lambda: parlour_envs.single_agent("gofish", Lineup(*["random"] * 20)), "num_players"),
        (lambda: parlour_envs.single_agent("gofish", "self"), 'not "self"'),
        (lambda: parlour_train.vec_env("gofish", Lineup("self", "random")), 'not "self"'),
        (lambda: parlour_train.vec_env("gofish", [Lineup("random"), Lineup("ppo", "ppo")]), "same length"),
        (lambda: parlour_train.collector("gofish", opponents=Lineup("random"), players=[2, 3]), "tables of 2 players"),
        (lambda: match("gofish", Lineup("random")), "at least two agents"),
        (lambda: match("gofish", Lineup("random", "ppo"), options={"num_players": 3}), "2 players, but num_players"),
    ],
)
def test_a_mistake_in_seating_is_refused_with_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_match_plays_every_rotation_of_a_lineup_on_each_deal():
    class Neighbour(Spy):
        def act(self, observations, masks, rng, worlds, seats):
            for handle, seat in zip(seats, worlds.seats.tolist(), strict=True):
                seated.setdefault((handle._history.index, self.name), set()).add(seat)
            return super().act(observations, masks, rng, worlds, seats)

    seated = {}
    match("myshipsails", Lineup(*map(Neighbour, "abcd")), deals=2)
    expected = {(game, name): {(game + place) % 4} for game in range(8) for place, name in enumerate("abcd")}
    assert seated == expected


def test_a_lineup_match_scores_each_seat():
    result = match("gofish", Lineup("random", "heuristic", "random", "mine=heuristic"), deals=300)
    assert list(result.payoffs) == ["random", "heuristic", "random #2", "mine"]
    assert sum(result.scores.values()) == pytest.approx(0)
    assert sum(result.win_rates.values()) == pytest.approx(1)
    assert min(result.payoffs[name].low for name in ("heuristic", "mine")) > 0
    assert max(result.payoffs[name].high for name in ("random", "random #2")) < 0
    assert "The agents sat at one table" in str(result)
    assert len(list(csv.DictReader(result.as_csv().splitlines()))) == 4 * 300
    assert json.loads(json.dumps(result.as_json()))["lineup"] is True


def test_a_lineup_of_one_agent_and_copies_of_another_agrees_with_their_match():
    alone = match("gofish", ["heuristic", "random"], deals=400, options={"num_players": 3}).cross["heuristic"]["random"]
    seated = match("gofish", Lineup("heuristic", "random", "random"), deals=400).payoffs["heuristic"]
    assert seated.mean == pytest.approx(alone.mean, abs=alone.high - alone.low)


def test_an_agent_that_fails_in_a_lineup_is_named():
    class Broken:
        def act(self, observations, masks, rng):
            raise KeyError("oops")

    with pytest.raises(InputError, match="Agent 'Broken' raised KeyError"):
        match("gofish", Lineup("random", Broken(), "random"), deals=2)
