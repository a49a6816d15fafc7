"""Our games under OpenSpiel's algorithms, and its policies at our tables."""

import collections
import dataclasses
import math
import pickle
import zlib

import numpy as np
import pyspiel
import pytest
from helpers import GAMES, SMALL_GO_FISH, TINY, slow_except
from open_spiel.python import policy, rl_environment
from open_spiel.python.algorithms import cfr, expected_game_score, ismcts, mcts
from open_spiel.python.algorithms.exploitability import nash_conv
from toys import PENNIES, SIGNALS, TOGETHER, notebook

import parlour_train
from parlour_agents import exploitability, load, match
from parlour_agents.solving import Unsolvable
from parlour_envs import InputError, find_game, openspiel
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
        with pytest.raises(Unsolvable, match=r"cannot walk this tree"):
            algorithm(game)


def test_a_copy_of_a_state_does_not_know_the_cards_to_come():
    state = openspiel.load("gofish", seed=0, num_players=2).new_initial_state()
    state.apply_action(0)

    def hand_after(action):
        (copy := state.clone()).apply_action(action)
        return tuple(copy.observation_tensor(0))

    assert max(len({hand_after(action) for _ in range(30)}) for action in state.legal_actions()) > 5


def played_under(env, on_each_step=lambda state: None):
    """Play the lowest legal actions to the end, and return all that seat 0 observed."""
    step = env.reset()
    seen = []
    while not step.last():
        on_each_step(env.get_state)
        seen.append(step.observations["info_state"][0])
        step = env.step(step.observations["legal_actions"][step.current_player()][:1])
    return seen


def test_rl_environment_seeds_a_full_game_whatever_looks_ahead_in_it():
    def look_ahead(state):
        state.clone().apply_action(state.legal_actions()[0])

    def two_games(seed, *more):
        env = rl_environment.Environment(openspiel.load("gofish", ranks=7))
        env.seed(seed)
        return played_under(env, *more), played_under(env, *more)

    first, second = two_games(1)
    assert first != second
    assert two_games(1, look_ahead) == (first, second) != two_games(2)


def test_a_full_game_that_is_loaded_with_a_seed_repeats():
    games = [played_under(rl_environment.Environment(openspiel.load("gofish", seed, ranks=7))) for seed in (1, 1, 2)]
    assert games[0] == games[1] != games[2]


def at_random(game, seed, moves):
    """Return the state after the deal and this many random moves."""
    rng = np.random.default_rng(seed)
    state = game.new_initial_state()
    while state.is_chance_node() or moves:
        moves -= not state.is_chance_node()
        state.apply_action(int(rng.choice(state.legal_actions())))
    return state


def ismcts_bot(game, simulations):
    rng = np.random.RandomState(0)
    return ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, rng), 2.0, simulations, random_state=rng)


@pytest.mark.parametrize(("name", "options"), [(LEDUC, {}), ("gofish", {"ranks": 7})])
def test_openspiels_ismcts_plays_small_games_and_full_games(name, options):
    game = openspiel.load(name, **options)
    state = at_random(game, 0, 1)
    assert ismcts_bot(game, 10).step(state) in state.legal_actions()


def test_a_small_game_is_resampled_from_all_that_the_seat_cannot_tell_apart():
    game = openspiel.load(LEDUC)
    fractions = (np.arange(10) + 0.5) / 10
    samples = collections.defaultdict(list)
    for seed in range(12):
        state = at_random(game, seed, 0)
        worlds = [state.resample_from_infostate(0, lambda each=each: each) for each in fractions]
        assert {world.information_state_string(0) for world in worlds} == {state.information_state_string(0)}
        other_hands = [world.information_state_string(1) for world in worlds]
        assert sorted(collections.Counter(other_hands).values()) == [2, 4, 4]  # The seat holds one card of a pair.
        samples[state.information_state_string(0)].append(other_hands)
    assert all(each == same[0] for same in samples.values() for each in same)


def test_a_resampled_state_hides_a_simultaneous_move():
    state = at_random(openspiel.load(notebook(PENNIES).GAME), 0, 1)
    assert [state.resample_from_infostate(1, lambda each=each: each).history() for each in (0.1, 0.9)] == [[1], [0]]
    assert all(state.resample_from_infostate(0, lambda at=at: at).history() == state.history() for at in (0.1, 0.9))


def test_a_full_game_is_resampled_from_what_the_seat_knows():
    state = at_random(openspiel.load("gofish"), 0, 6)
    one, other = (state.resample_from_infostate(1, lambda each=each: each) for each in (0.1, 0.9))
    for world in (one, other):
        assert world.information_state_string(1) == state.information_state_string(1)
        assert world.observation_tensor(1) == state.observation_tensor(1)
    assert len({each.information_state_string(0) for each in (state, one, other)}) == 3
    assert other.resample_from_infostate(1, lambda: 0.1).observation_tensor(0) == one.observation_tensor(0)
    assert pickle.loads(pickle.dumps(one)).information_state_string(1) == state.information_state_string(1)


def test_a_state_that_cannot_be_resampled_says_why():
    game = openspiel.load(dataclasses.replace(find_game("gofish"), resample=None))
    with pytest.raises(InputError, match=r"needs the game's `resample`, or else its tree.*too large"):
        at_random(game, 0, 0).resample_from_infostate(0, lambda: 0.5)
    with pytest.raises(InputError, match="chance node cannot be resampled"):
        game.new_initial_state().resample_from_infostate(0, lambda: 0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "changes", "kind", "bounds", "total"),
    [
        (SIGNALS, [], "ZERO_SUM", (-1, 1), 0),
        (TOGETHER, [], "IDENTICAL", (0, 1), None),
        (TOGETHER, [("table.scores[0] = ", "table.scores[0] = 3; ")], "GENERAL_SUM", (0, 3), None),
    ],
    ids=["teams", "cooperative", "general-sum"],
)
def test_teams_and_other_payoffs_are_declared_to_openspiel(source, changes, kind, bounds, total):
    game = openspiel.load(notebook(source, *changes).GAME)
    assert game.get_type().utility.name == kind
    assert (game.min_utility(), game.max_utility()) == bounds
    assert game.utility_sum() == total
    pyspiel.random_sim_test(game, num_sims=10, serialize=False, verbose=False)


def test_a_full_game_that_is_not_zero_sum_promises_no_greatest_payoff():
    game = openspiel.load(dataclasses.replace(find_game("gofish"), zero_sum=False))
    assert (game.get_type().utility.name, game.max_utility(), game.utility_sum()) == ("GENERAL_SUM", math.inf, None)


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(InputError, match="takes no seed"):
        openspiel.load(KUHN, seed=1)
    with pytest.raises(InputError, match="takes no reward"):
        openspiel.load("gofish", reward="score")
    with pytest.raises(InputError, match="no `probabilities`"):
        openspiel.as_policy(openspiel.load(LEDUC), load("heuristic", LEDUC))
    with pytest.raises(InputError, match="not legal"):
        openspiel.load(KUHN).new_initial_state().apply_action(99)
