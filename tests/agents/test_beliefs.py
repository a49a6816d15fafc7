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
SET_SIZES = np.array([ranks.bit_count() for ranks in range(2**13)])
each_search = pytest.mark.parametrize("make", SEARCHES.values(), ids=SEARCHES)


def indifferent(observations, tables):
    return np.zeros(len(tables))


def ranks_in(hands):
    """The set of the ranks in each set of cards."""
    return (hands | hands >> 13 | hands >> 26 | hands >> 39) & (2**13 - 1)


def peeking_at(env):
    """A belief that knows the true hands, and favours the worlds that are right about who holds the mover's ranks."""

    def log_weights(observations, tables):
        true_ranks = ranks_in(env._tables["hands"][0])
        wrong_ranks = (ranks_in(tables["hands"]) ^ true_ranks) & true_ranks[tables["turn"][0]]
        return -4.0 * SET_SIZES[wrong_ranks].sum(axis=1)

    return log_weights


def payoffs_against(rival, agent, env, seeds):
    payoffs = []
    for seed in seeds:
        env.reset(seed=seed)
        seat = env.possible_agents[seed % len(env.possible_agents)]
        while not over(env):
            mover = env.agent_selection
            env.step((agent if mover == seat else rival).choose(env, mover))
        payoffs.append(env.rewards[seat])
    return np.array(payoffs)


def test_a_search_that_knows_the_true_hands_plays_go_fish_better():
    env = parlour_envs.make("gofish", num_players=4, ranks=6, hand=3)
    plain, knowing = (
        payoffs_against(
            load("random", "gofish", 0), search("random", "gofish", 32, seed=0, weigh=weigh), env, range(120)
        )
        for weigh in (None, peeking_at(env))
    )
    gains = knowing - plain
    assert gains.mean() > 2 * gains.std() / np.sqrt(len(gains))


def test_ismcts_asks_the_seat_that_it_believes_to_hold_the_cards():
    def successful_asks(knows):
        env = parlour_envs.make("gofish", num_players=4, ranks=6, hand=3)
        agent = load("ismcts:300", "gofish", seed=0, weigh=peeking_at(env) if knows else None)
        successes = 0
        for seed in range(60):
            env.reset(seed=seed)
            places_left, rank = divmod(agent.choose(env, "player_0"), 13)
            successes += ranks_in(env._tables["hands"][0, places_left + 1]) >> rank & 1
        return successes

    assert successful_asks(knows=True) > successful_asks(knows=False) + 10


def test_worlds_are_drawn_in_proportion_to_their_weights():
    env = played("gofish", 0)
    seen = env.observe("player_0")["observation"]

    def holds_a_two(tables):
        return ranks_in(tables["hands"][:, 1]) & 1 == 1

    def fourfold(observations, tables):
        assert (observations == seen).all()
        log_weights = 1000 + np.log(4) * holds_a_two(tables)
        tables["hands"] = -1  # This must not reach the search.
        return log_weights

    def share(weigh):
        return holds_a_two(believed_worlds(weigh, env.worlds(0), 0, seen, 500, np.random.default_rng(0))).mean()

    plain = share(indifferent)
    assert 0.1 < plain < 0.6
    assert share(fourfold) == pytest.approx(4 * plain / (3 * plain + 1), abs=0.06)
    assert share(lambda observations, tables: np.where(holds_a_two(tables), -np.inf, 0)) == 0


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
