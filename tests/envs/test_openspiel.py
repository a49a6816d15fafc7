"""Our games under OpenSpiel's algorithms, and its policies at our tables."""

import pickle
import zlib

import numpy as np
import pyspiel
import pytest
from helpers import GAMES, SMALL_GO_FISH, TINY, slow_except
from open_spiel.python import policy, rl_environment
from open_spiel.python.algorithms import cfr, expected_game_score
from open_spiel.python.algorithms.exploitability import nash_conv
from toys import PENNIES, notebook

import parlour_train
from parlour_agents import exploitability, load, match
from parlour_agents.solving import Unsolvable
from parlour_envs import InputError, openspiel
from parlour_poker.kuhn import KUHN
from parlour_poker.leduc import LEDUC


class Superstitious:
    """Its policy hangs on the whole of its history."""

    remembers = True

    def probabilities(self, observations, masks, seats):
        seeds = [zlib.crc32(seat.information_state().encode()) for seat in seats]
        weights = masks * [np.random.default_rng(seed).random(masks.shape[1]) for seed in seeds]
        return weights / weights.sum(axis=1, keepdims=True)

    def act(self, observations, masks, rng, seats):
        return np.array([rng.choice(len(row), p=row) for row in self.probabilities(observations, masks, seats)])


@pytest.fixture(scope="module")
def equilibrium():
    solver = cfr.CFRPlusSolver(openspiel.load(KUHN))
    for _ in range(1000):
        solver.evaluate_and_update_policy()
    return solver.average_policy()


@pytest.mark.slow
def test_openspiels_cfr_reaches_the_value_of_kuhn(equilibrium):
    value = expected_game_score.policy_value(equilibrium.game.new_initial_state(), [equilibrium] * 2)[0]
    assert value == pytest.approx(-1 / 18, abs=1e-6)
    assert len(equilibrium.state_lookup) == 12


def test_an_openspiel_policy_plays_and_is_measured_at_our_table(equilibrium):
    assert exploitability(KUHN, equilibrium) == pytest.approx(nash_conv(equilibrium.game, equilibrium) / 2, abs=1e-9)
    played = match(KUHN, {"cfr": pickle.loads(pickle.dumps(equilibrium)), "random": "random"}, deals=2000)
    assert played.payoffs["cfr"].low > 0


def test_a_policy_for_another_game_is_refused(equilibrium):
    with pytest.raises(InputError, match="This policy is for"):
        load(equilibrium, LEDUC)
    with pytest.raises(InputError, match="This policy is for"):
        load(policy.UniformRandomPolicy(pyspiel.load_game("kuhn_poker")), KUHN)


def test_a_policy_at_our_table_cannot_look_at_another_seat():
    class Peeker:
        def action_probabilities(self, state):
            state.information_state_string(1 - state.current_player())

    with pytest.raises(InputError, match="only its own seat's view"):
        exploitability(KUHN, Peeker())


@pytest.mark.slow
def test_our_figure_is_openspiels_for_a_trained_agent_and_one_that_remembers(tmp_path):
    game = openspiel.load(LEDUC)
    run = parlour_train.train(LEDUC, steps=4000, out=tmp_path / "run", quiet=True, **TINY)
    for agent in (run.agent, load(Superstitious(), LEDUC)):
        theirs = nash_conv(game, openspiel.as_policy(game, agent)) / 2
        assert exploitability(LEDUC, agent) == pytest.approx(theirs, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [("gofish", {"num_players": 2, "ranks": 2, "hand": 2}), ("diamondclub", {"num_players": 3, "ranks": 2})],
)
@pytest.mark.slow
def test_our_figure_is_openspiels_for_a_shipped_agent(name, options):
    game, agent = openspiel.load(name, **options), load("ppo", name)
    theirs = nash_conv(game, openspiel.as_policy(game, agent)) / game.num_players()
    assert exploitability(name, agent, options) == pytest.approx(theirs, abs=1e-6)


def test_small_games_pass_openspiels_own_checks():
    for game in (openspiel.load("gofish", **SMALL_GO_FISH), openspiel.load(notebook(PENNIES).GAME)):
        pyspiel.random_sim_test(game, num_sims=3, serialize=False, verbose=False)
        (state := game.new_initial_state()).apply_action(state.legal_actions()[-1])
        assert pickle.loads(pickle.dumps(state)).history() == state.history()


@pytest.mark.parametrize("name", slow_except(GAMES, "gofish"))
def test_a_full_game_runs_under_rl_environment(name):
    env, rng = rl_environment.Environment(openspiel.load(name, seed=0)), np.random.default_rng(0)
    step = env.reset()
    while not step.last():
        seats = range(env.num_players) if step.is_simultaneous_move() else [step.current_player()]
        step = env.step([int(rng.choice(step.observations["legal_actions"][seat])) for seat in seats])
    assert sum(step.rewards) == pytest.approx(0, abs=1e-6) and any(step.rewards)


def test_a_full_game_refuses_what_needs_its_tree():
    game = openspiel.load("gofish")
    for algorithm in (
        cfr.CFRSolver,
        policy.TabularPolicy,
        lambda game: nash_conv(game, policy.UniformRandomPolicy(game)),
    ):
        with pytest.raises(Unsolvable, match=r"cannot walk this tree|no information states"):
            algorithm(game)


def test_a_copy_of_a_state_does_not_know_the_cards_to_come():
    state = openspiel.load("gofish", seed=0, num_players=2).new_initial_state()
    state.apply_action(0)

    def hand_after(action):
        (copy := state.clone()).apply_action(action)
        return tuple(copy.observation_tensor(0))

    assert max(len({hand_after(action) for _ in range(30)}) for action in state.legal_actions()) > 5


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(InputError, match="takes no seed"):
        openspiel.load(KUHN, seed=1)
    with pytest.raises(InputError, match="takes no reward"):
        openspiel.load("gofish", reward="score")
    with pytest.raises(InputError, match="no `probabilities`"):
        openspiel.as_policy(openspiel.load(LEDUC), load("heuristic", LEDUC))
    with pytest.raises(InputError, match="not legal"):
        openspiel.load(KUHN).new_initial_state().apply_action(99)
