"""Mixtures of agents: how they draw, where they play, and their exact exploitability."""

import collections
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from guests import Cheating, First, Versioned
from helpers import TINY, over, played
from open_spiel.python.algorithms.exploitability import nash_conv
from open_spiel.python.algorithms.policy_aggregator import PolicyAggregator
from toys import SIGNALS, notebook

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents import exploitability, load, match, mixture
from parlour_agents.evaluation.run_folders import runs_of
from parlour_agents.loading import split_label
from parlour_agents.solving import Estimated
from parlour_envs import InputError, openspiel
from parlour_poker.kuhn import KUHN
from parlour_poker.leduc import LEDUC


class Leaning:
    """Favours the high actions if `tilt` is above 1, and the low actions if it is below 1."""

    def __init__(self, tilt):
        self.tilt = tilt

    def probabilities(self, observations, masks):
        weights = masks * self.tilt ** np.arange(masks.shape[1])
        return weights / weights.sum(axis=1, keepdims=True)

    def act(self, observations, masks, rng):
        bounds = self.probabilities(observations, masks).cumsum(axis=1)
        return (bounds <= rng.random((len(masks), 1))).sum(axis=1)


class Diarist:
    """Checks that it has made every decision of its seat so far, and notes each seat that it takes."""

    remembers = True

    def __init__(self):
        self.seats_taken = []
        self.largest_call = 0

    def act(self, observations, masks, rng, seats):
        self.largest_call = max(self.largest_call, len(masks))
        for seat in seats:
            if not seat.memory:
                self.seats_taken.append(seat.name)
            assert seat.memory.setdefault("owner", id(self)) == id(self)
            assert list(seat.memory) == ["owner"]
        return masks.argmax(axis=1)


def kuhn_mixture():
    return mixture({Leaning(9.0): 1, Leaning(0.1): 1}, KUHN)


def test_a_member_is_drawn_once_for_each_seat_and_game():
    often, seldom = Diarist(), Diarist()
    agent = mixture({often: 3, seldom: 1}, "gofish", seed=0)
    env = parlour_envs.make("gofish", num_players=2, max_cycles=12)
    seats_of_often = collections.Counter()
    for _ in range(200):
        env.reset(seed=5)  # The deal is always the same, so the draws cannot come from its seed.
        often.seats_taken, seldom.seats_taken = [], []
        while not over(env):
            env.step(agent.choose(env, env.agent_selection))
        assert sorted(often.seats_taken + seldom.seats_taken) == env.possible_agents
        seats_of_often[len(often.seats_taken)] += 1
    assert [seats_of_often[count] / 200 for count in range(3)] == pytest.approx([1 / 16, 6 / 16, 9 / 16], abs=0.09)


def test_a_vector_env_draws_again_in_every_game():
    one, other = Diarist(), Diarist()
    opponent = mixture({one: 1, other: 1}, "gofish")
    envs = parlour_agents.SeatVectorEnv(1, "gofish", opponents=opponent, num_players=2, max_cycles=8, seat=0)
    _, info = envs.reset(seed=0)
    for _ in range(150):
        info = envs.step(info["action_mask"].argmax(axis=1))[-1]
    assert min(len(one.seats_taken), len(other.seats_taken)) > 3


def test_members_may_search_remember_or_be_mixtures_and_never_see_two_rows_of_a_deal():
    diarist = Diarist()
    agent = mixture({"ismcts:5": 1, mixture({diarist: 3, "ppo": 1}, "gofish"): 4}, "gofish")
    result = match("gofish", [agent, "random"], deals=4, options={"max_cycles": 12})
    assert result.faults == []
    assert 1 < diarist.largest_call <= 4


def test_a_members_illegal_move_is_the_mixtures_fault():
    with pytest.raises(InputError, match="played the illegal action"):
        mixture({Cheating(): 1}, "gofish").choose(played("gofish", 0), "player_0")


def test_exact_exploitability_in_leduc_is_that_of_openspiels_aggregated_policy():
    members = [load(Leaning(5.0), LEDUC), load(Leaning(0.2), LEDUC), load("best:random", LEDUC)]
    weights = [0.5, 0.3, 0.2]
    game = openspiel.load(LEDUC)
    policies = [openspiel.as_policy(game, member) for member in members]
    aggregated = PolicyAggregator(game).aggregate([0, 1], [policies] * 2, [weights] * 2)
    ours = exploitability(LEDUC, mixture(dict(zip(members, weights, strict=True))))
    assert ours.exact
    assert ours == pytest.approx(nash_conv(game, aggregated) / 2, abs=1e-9)


def test_the_best_response_wins_in_a_match_what_was_computed():
    agent = mixture({Leaning(9.0): 1, Leaning(0.1): 1}, LEDUC)
    computed = exploitability(LEDUC, agent)
    payoff = match(LEDUC, {"best": computed.best_response, "mixture": agent}, deals=4000).payoffs["best"]
    assert payoff.low < computed < payoff.high

    class Averaged(Leaning):
        def probabilities(self, observations, masks):
            return np.mean([member.probabilities(observations, masks) for member in agent.members], axis=0)

    assert not payoff.low < exploitability(LEDUC, Averaged(None)) < payoff.high


def test_every_way_to_measure_a_mixture_agrees():
    exact = exploitability(KUHN, kuhn_mixture())
    game = openspiel.load(KUHN)
    assert nash_conv(game, openspiel.as_policy(game, kuhn_mixture())) / 2 == pytest.approx(exact)
    assert exploitability(KUHN, "test_mixtures:kuhn_mixture") == exact
    nested = mixture({mixture({Leaning(9.0): 2, Leaning(0.1): 1}, KUHN): 3, Leaning(0.1): 1})
    assert exploitability(KUHN, nested) == pytest.approx(exact)


def test_a_member_without_probabilities_makes_the_figure_an_estimate():
    agent = mixture({First(): 1, "random": 1}, KUHN)
    with pytest.warns(Estimated, match="has a member with no exact `probabilities`"):
        estimate = exploitability(KUHN, agent)
    assert estimate == pytest.approx(exploitability(KUHN, mixture({Leaning(1e-12): 1, "random": 1}, KUHN)))
    game = openspiel.load(KUHN)
    with pytest.raises(InputError, match="has no exact policy"):
        nash_conv(game, openspiel.as_policy(game, agent))


def test_a_version_follows_from_the_members_and_their_shares():
    def version(members):
        return mixture(members, "gofish").version

    assert version({"heuristic": 7, "random": 3, "ppo": 0}) == "mixture-v0(0.7 heuristic-v0, 0.3 random-v0)"
    assert load("mix:heuristic@0.7, random@0.3", "gofish").version == version({"heuristic": 7, "random": 3})
    assert load("mix:heuristic,ismcts:5", "gofish").version == version({"heuristic": 1, "ismcts:5": 1})
    assert version({"heuristic": 1, Versioned(): 1}) is None


def test_a_folder_with_an_equals_sign_is_not_taken_for_a_label():
    assert split_label("mix:runs/lr=0.1,ppo") == (None, "mix:runs/lr=0.1,ppo")
    assert split_label("league=mix:runs/lr=0.1,ppo") == ("league", "mix:runs/lr=0.1,ppo")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (["ppo", "random"], "needs a dict"),
        ({}, "needs a dict"),
        ({"ppo": -1}, "The weight of ppo"),
        ({"ppo": float("nan")}, "The weight of ppo"),
        ({"ppo": 0}, "At least one member"),
        ({parlour_agents.Lineup("ppo", "ppo"): 1}, "not itself one agent"),
        ({load("random", "tuxedo"): 1}, "plays Tuxedo"),
        ({"mix:ppo@1,random": 1}, "'random' has no weight"),
        ({"mix:ppo,": 1}, "must list single agents"),
        ({"mix:ppo,best:guests:First": 1}, "and not guests:First"),
    ],
)
def test_a_mistake_in_a_mixture_is_named(members, cause):
    with pytest.raises(InputError, match=cause):
        mixture(members, "gofish")


def test_a_board_stores_a_mixtures_results(parlour, elsewhere):
    Path("suite.toml").write_text(
        'game = "donkey"\nfirst_seed = 5\ndeals = 4\nsearch_deals = 2\npanel = ["random-v0"]\n'
    )
    flags = ["--suite", "suite.toml", "--workers", 1, "--only", "--agent", "league=mix:heuristic@3,random@1", "random"]
    code, _, errors = parlour("leaderboard", *flags)
    assert code == 0, errors
    (board,) = json.loads(Path("site/results.json").read_text())["games"]
    versions = {agent["name"]: agent["version"] for agent in board["agents"]}
    assert versions["league"] == "mixture-v0(0.75 heuristic-v0, 0.25 random-v0)"


def test_a_member_from_an_unfinished_run_is_named(elsewhere):
    Path("early/checkpoint").mkdir(parents=True)
    Path("early/config.toml").write_text("steps = 100")
    (unfinished,) = runs_of("mix:ppo,early").unfinished
    assert unfinished.progress == "it draws from early, and it has not saved an agent"


def test_a_mixture_cannot_give_a_best_response_a_whole_team():
    with pytest.raises(InputError, match="best:random is the best response for one seat"):
        match(notebook(SIGNALS).GAME, ["mix:best:random,random", "random"])


def test_a_learner_trains_against_a_mixture(tmp_path):
    diarist = Diarist()
    opponent = mixture({diarist: 1, "random": 1}, KUHN)
    parlour_train.train(KUHN, opponents=opponent, steps=512, out=tmp_path / "run", quiet=True, **TINY)
    assert len(diarist.seats_taken) > 100


def test_psro_lowers_the_exploitability():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/psro.py"))
    figures = example["main"]("kuhn", rounds=4, deals=500)
    assert figures[-1] < figures[0] / 2
