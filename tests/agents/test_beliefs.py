"""Searches that draw their worlds by a user's belief."""

import numpy as np
import pytest
from helpers import over, played

import parlour_envs
from parlour_agents import load, search
from parlour_agents.planning.beliefs import believed_worlds
from parlour_envs import InputError, Worlds
from parlour_train.runs.opponent_names import agent_name

SEARCHES = {
    "search": lambda **more: search("ppo", game="gofish", worlds=16, seed=0, **more),
    "ismcts": lambda **more: load("ismcts:50", "gofish", seed=0, **more),
}
each_search = pytest.mark.parametrize("make", SEARCHES.values(), ids=SEARCHES)


def indifferent(observations, tables):
    return np.zeros(len(tables))


def rank_counts(hands):
    cards = (hands[..., None] >> np.arange(52)) & 1
    return cards @ RANK_OF_CARD


RANK_OF_CARD = np.array([[name[0] == rank for rank in "A23456789TJQK"] for name in parlour_envs.GAMES["gofish"].pack.names], int)


def peeking_at(env):
    """A belief that knows the true hands, and favours the worlds that are nearest to them."""

    def log_weights(observations, tables):
        true_counts = rank_counts(env._tables["hands"])
        return -2.0 * abs(rank_counts(tables["hands"]) - true_counts).sum(axis=(1, 2))

    return log_weights


def payoffs_against_ppo(agent, env, deals, **options):
    rival = load("ppo", "gofish", seed=0)
    payoffs = []
    for deal in range(deals):
        env.reset(seed=deal)
        seat = env.possible_agents[deal % 2]
        while not over(env):
            mover = env.agent_selection
            env.step((agent if mover == seat else rival).choose(env, mover))
        payoffs.append(env.rewards[seat])
    return np.array(payoffs)


def test_worlds_are_drawn_in_proportion_to_their_weights():
    env = played("gofish", 0)
    seen = env.observe("player_0")["observation"]

    def holds_ace(tables):
        return rank_counts(tables["hands"][:, 1])[:, 0] > 0

    def fourfold(observations, tables):
        assert (observations == seen).all()
        log_weights = 1000 + np.log(4) * holds_ace(tables)
        tables["hands"] = -1  # This must not reach the search.
        return log_weights

    def share(weigh):
        return holds_ace(believed_worlds(weigh, env.worlds(0), 0, seen, 500, np.random.default_rng(0))).mean()

    plain = share(indifferent)
    assert 0.1 < plain < 0.6
    assert share(fourfold) == pytest.approx(4 * plain / (3 * plain + 1), abs=0.06)
    assert share(lambda observations, tables: np.where(holds_ace(tables), -np.inf, 0)) == 0


@each_search
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda count: np.zeros((count, 1)), "one log weight for each"),
        (lambda count: None, "one log weight for each"),
        (lambda count: np.ones(count, bool), "but returned bool"),
        (lambda count: np.append(np.zeros(count - 1), np.nan), "NaN"),
        (lambda count: np.full(count, np.inf), r"\+inf"),
        (lambda count: np.full(count, -np.inf), "-inf for all"),
    ],
)
def test_a_beliefs_answer_is_checked(make, answer, cause):
    with pytest.raises(InputError, match=cause):
        make(weigh=lambda observations, tables: answer(len(tables))).choose(played("gofish", 0), "player_0")


@each_search
def test_an_agent_with_a_belief_does_not_pass_for_the_plain_agent(make):
    believer = make(weigh=indifferent)
    assert make().version is not None
    assert believer.version is None
    assert "weigh=indifferent" in believer.name
    assert agent_name(believer) == f"<{believer.name}>"


def test_a_belief_is_refused_where_it_would_be_ignored():
    for agent in ("ppo", load("ismcts", "gofish")):
        with pytest.raises(InputError, match="Only the names ismcts and search take `weigh`"):
            load(agent, "gofish", weigh=indifferent)
    for weigh in (0.5, lambda tables: 0):
        with pytest.raises(InputError, match="weigh must be a function"):
            load("search", "gofish", weigh=weigh)


@each_search
def test_a_subclass_of_worlds_is_refused(make):
    class Mine(Worlds):
        pass

    env = played("gofish", 0)
    seen = env.observe("player_0")
    worlds = Mine(env.game, env.worlds(0).draw([0]), 0)
    with pytest.raises(InputError, match="weigh=log_weights"):
        make().act(seen["observation"][None], seen["action_mask"][None], np.random.default_rng(0), worlds=worlds)
