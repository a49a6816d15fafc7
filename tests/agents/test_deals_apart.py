"""No call to an agent that is not ours holds two rows of one deal."""

import numpy as np
import pytest

import parlour_agents
import parlour_envs
from parlour_envs.seating.actors import RandomActor, ask

GOFISH = parlour_envs.find_game("gofish")
DEAL_OF_ROW = np.array([70, 70, 5, 70, 5, 31])


class Counter:
    def __init__(self):
        self.call_sizes = []

    def act(self, observations, masks, rng):
        self.call_sizes.append(len(masks))
        return masks.argmax(axis=1)


@pytest.mark.parametrize("name", ["gofish", "myshipsails"])
def test_in_a_match_of_two_deals_no_call_has_three_rows(name):
    counter = Counter()
    parlour_agents.match(name, [counter, "random"], deals=2, options={"max_cycles": 6})
    assert max(counter.call_sizes) == 2


def test_an_opponent_in_a_simultaneous_game_is_asked_for_one_seat_of_each_game_at_a_time():
    counter = Counter()
    envs = parlour_agents.SeatVectorEnv(5, "myshipsails", opponents=counter, num_players=4)
    envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(axis=1))
    assert counter.call_sizes == [5, 5, 5]


def calls_made(agent, calls, seeds=DEAL_OF_ROW):
    """Ask about six rows. The first number of a row is its own number, and its only legal action is that number."""
    observations = np.zeros((6, GOFISH.layout.size), np.float32)
    observations[:, 0] = np.arange(6)
    masks = np.eye(6, GOFISH.actions, dtype=np.int8)
    actions = ask(agent, observations, masks, np.random.default_rng(0), None, seeds=lambda: seeds)
    assert actions.tolist() == list(range(6))
    return calls


def noting(calls):
    def act(observations, masks, rng):
        calls.append(observations[:, 0].tolist())
        return masks.argmax(axis=1)

    return act


def subclass_of(base, calls, *arguments):
    return type("Mine", (base,), {"__module__": __name__, "act": staticmethod(noting(calls))})(*arguments)


def with_act_replaced(calls):
    agent = parlour_agents.load("heuristic", "gofish")
    agent.act = noting(calls)
    return agent


@pytest.mark.parametrize(
    "make_agent",
    [
        lambda calls: subclass_of(object, calls),
        lambda calls: parlour_agents.load(subclass_of(object, calls), "gofish"),
        lambda calls: subclass_of(RandomActor, calls),
        lambda calls: subclass_of(parlour_agents.Agent, calls, GOFISH),
        lambda calls: subclass_of(type(parlour_agents.load("heuristic", "gofish")), calls, GOFISH),
        with_act_replaced,
    ],
)
@pytest.mark.parametrize("seeds", [DEAL_OF_ROW, 100 - DEAL_OF_ROW])
def test_a_users_agent_cannot_pass_for_ours_and_learns_nothing_of_the_seeds(make_agent, seeds):
    calls = []
    assert calls_made(make_agent(calls), calls, seeds) == [[0, 2, 5], [1, 4], [3]]


def test_our_own_agent_is_asked_once(monkeypatch):
    calls = []
    agent = parlour_agents.load("heuristic", "gofish")
    monkeypatch.setattr(type(agent), "act", staticmethod(noting(calls)))
    assert calls_made(agent, calls) == [[0, 1, 2, 3, 4, 5]]


class Thinker(Counter):
    """Checks that each row comes with the world and the handle of its own seat."""

    searches = remembers = True

    def act(self, observations, masks, rng, worlds, seats):
        tables = worlds.draw(np.arange(len(masks)))
        assert [f"player_{seat}" for seat in worlds.seats] == [seat.name for seat in seats]
        for row, seat in enumerate(seats):
            hand = int(tables["hands"][row, worlds.seats[row]])
            assert hand.bit_count() == round(4 * GOFISH.layout.split(observations[row])["hand"].sum())
            assert np.array_equal(seats.events(3)[row], seat.events(3))
        return super().act(observations, masks, rng)


def test_worlds_and_handles_are_split_with_their_rows():
    thinker = Thinker()
    result = parlour_agents.match("gofish", [thinker, "random"], deals=2, options={"max_cycles": 6})
    assert (result.faults, max(thinker.call_sizes)) == ([], 2)


def test_a_search_never_gives_a_users_guide_two_rows_of_one_world():
    class Guide(Counter):
        def probabilities(self, observations, masks):
            return masks / masks.sum(axis=1, keepdims=True)

    guide = Guide()
    env = parlour_envs.make("gofish")
    env.reset(seed=0)
    parlour_agents.search(guide, "gofish", worlds=2, seed=0).choose(env, "player_0")
    assert max(guide.call_sizes) == 2
