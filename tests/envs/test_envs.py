"""The PettingZoo and Gymnasium envs, as their clients meet them."""

import copy
import functools
import importlib
import pickle
import pydoc
import types

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import GAMES, SIMULTANEOUS, legal, move, over, played, random_moves, same_view, stacked
from pettingzoo import test as zoo
from pettingzoo.test.state_test import test_state as check_state

import parlour_agents
import parlour_envs
from parlour_envs import InputError
from parlour_envs.utils.checks import OrderError

pytestmark = pytest.mark.filterwarnings("ignore:An illegal action")


def module(name):
    return importlib.import_module(f"parlour_envs.{parlour_envs.GAMES[name].id}")


@pytest.mark.parametrize("name", GAMES)
def test_pettingzoos_aec_tests(name):
    zoo.api_test(module(name).env(), num_cycles=300)
    zoo.seed_test(module(name).raw_env, num_cycles=50)
    check_state(module(name).env(on_illegal="substitute"), 10)
    assert pettingzoo.make("aec", f"parlour/{name}-v0").metadata["name"] == f"{name}_v0"


@pytest.mark.parametrize("name", SIMULTANEOUS)
def test_pettingzoos_parallel_tests(name):
    zoo.parallel_api_test(pettingzoo.make("parallel", f"parlour/{name}-v0"), num_cycles=300)
    for on_illegal in ("forfeit", "substitute"):
        zoo.parallel_seed_test(functools.partial(module(name).parallel_env, on_illegal=on_illegal), num_cycles=50)

    def seeded(make, **options):
        """A long game, on a fixed deal, since this test passes no seed and ignores masks."""
        env = make(on_illegal="substitute", num_players=7, **options)
        env.reset(seed=0)
        for number, space in enumerate(env.action_spaces.values()):
            space.seed(number)
        return env

    makers = {kind: functools.partial(seeded, getattr(module(name), kind)) for kind in ("env", "parallel_env")}
    zoo.max_cycles_test(types.SimpleNamespace(**makers))


@pytest.mark.parametrize("name", GAMES)
def test_gymnasiums_and_sb3s_checkers(name):
    from stable_baselines3.common.env_checker import check_env as sb3_check

    check_env(gymnasium.make(f"parlour/{name}-v0").unwrapped, skip_render_check=True)
    sb3_check(parlour_envs.single_agent(name))


def test_make_vec_env_trains():
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.env_util import make_vec_env

    env = make_vec_env("parlour/tuxedo-v0", n_envs=2, env_kwargs={"on_illegal": "raise"})
    model = MaskablePPO("MlpPolicy", env, n_steps=128, n_epochs=1).learn(512)
    assert {abs(episode["r"]) for episode in model.ep_info_buffer} == {1}


@pytest.mark.parametrize("name", ["gofish", "tuxedo", "snap"])
def test_a_single_agent_is_paid_its_own_seats_rewards(name):
    env = parlour_envs.single_agent(name, parlour_agents.load("heuristic", name), seat=1, reward="score")
    (_, info), total, ended = env.reset(seed=0), 0, False
    while not ended:
        assert np.array_equal(env.action_masks(), info["action_mask"])
        _, reward, ended, _, info = env.step(info["action_mask"].argmax())
        total += reward
    scores = env.table.position()["scores"]
    assert total == pytest.approx(scores[1] - np.mean(scores))


def test_a_single_agent_takes_a_random_seat():
    env = parlour_envs.single_agent("gofish")
    assert {env.reset(seed=seed) and env.seat for seed in range(30)} == {0, 1, 2}
    with pytest.raises(InputError, match=r"parlour_agents\.load"):
        parlour_envs.single_agent("gofish", opponents="heuristic")


def test_an_opponents_generator_does_not_give_away_the_deal():
    class Curious:
        def act(self, observations, masks, rng):
            self.seed = rng.bit_generator.seed_seq.entropy
            return masks.argmax(axis=1)

    curious = Curious()
    parlour_envs.single_agent("gofish", opponents=curious, seat=2).reset(seed=12345)
    assert curious.seed != 12345


def test_help_lists_a_games_options():
    assert "call_orange=False: an orange goes" in pydoc.plain(pydoc.render_doc(parlour_envs.tuxedo_v0.env))


def test_games_is_a_read_only_mapping():
    assert list(parlour_envs.GAMES)[:13] == GAMES
    assert dict(parlour_envs.GAMES)["pig"] is parlour_envs.find_game("pig")
    assert parlour_envs.GAMES.get("bridge") is None
    with pytest.raises(TypeError, match="does not support item assignment"):
        parlour_envs.GAMES["bridge"] = parlour_envs.GAMES["pig"]


@pytest.mark.parametrize("name", ["Go Fish", " GOFISH ", "go_fish", "gofish_v0", "parlour/gofish-v0"])
def test_a_game_is_found_however_it_is_typed(name):
    assert parlour_envs.make(name).game.name == "gofish"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gofsh", {}, "Did you mean 'gofish'"),
        ("gofish_v7", {}, "Choose from: gofish, authors"),
        ("gofish", {"endings": 1}, "Did you mean 'ending'.*again_on_book"),
        ("gofish", {"num_players": 6}, "from 2 to 5"),
        ("gofish", {"num_players": True}, "num_players"),
        ("gofish", {"num_players": 3.0}, "num_players"),
        ("gofish", {"ending": "soon"}, "'first_out' or 'stock_out'"),
        ("gofish", {"again_on_book": "no"}, "true or false"),
        ("gofish", {"max_cycles": 0}, "max_cycles"),
        ("pig", {"false_alarm": float("nan")}, "from 0 to 1"),
        ("snap", {"clarity": ()}, "one to four"),
        ("snap", {"clarity": [2]}, "from 0 to 1"),
    ],
)
def test_a_bad_game_or_option_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        parlour_envs.make(name, **options)


@pytest.mark.parametrize(
    "make", [parlour_envs.gofish_v0.env, parlour_envs.snap_v0.env, parlour_envs.snap_v0.parallel_env]
)
def test_calls_before_reset_say_so(make):
    env = pickle.loads(pickle.dumps(make()))
    for call in (lambda: env.step(0), lambda: env.observe("player_0"), env.position, env.state, env.replay):
        with pytest.raises(OrderError, match="reset"):
            call()


def test_a_step_after_the_end_says_so():
    env = played("gofish", 0, max_cycles=1)
    env.step(legal(env)[0])
    assert (all(env.truncations.values()), any(env.terminations.values()), any(env.rewards.values())) == (
        True,
        False,
        False,
    )
    with pytest.raises(InputError, match="game is over"):
        env.step(0)
    for _ in env.agent_iter():
        env.step(None)
    with pytest.raises(OrderError, match="reset"):
        env.step(None)


@pytest.mark.parametrize("action", [1.0, "1", None, True, [1], np.array([1]), -1, 52, 2**70])
def test_a_bad_action_leaves_the_game_as_it_was(action):
    env = played("gofish", 3)
    before = env.replay()
    with pytest.raises(InputError, match="ction"):
        env.step(action)
    assert env.replay() == before


@pytest.mark.parametrize("kind", [int, np.int8, np.uint64, np.array])
def test_any_integer_is_a_good_action(kind):
    env = played("gofish", 0)
    env.step(kind(action := legal(env)[0]))
    assert env.replay()["actions"] == [action]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "seed must be 0 or more"),
        ({"seed": "1"}, "seed must be an integer"),
        ({"options": {"deck": ["R9"]}}, "'R9' is not in this game's pack"),
        ({"options": {"deck": ["2C", "2c"]}}, "one 2C too many"),
        ({"options": {"deck": "2C"}}, "must be a list of card names"),
        ({"options": {"deck": [3]}}, "3 is not in this game's pack"),
    ],
)
def test_a_bad_reset_leaves_the_game_as_it_was(arguments, message):
    env = played("gofish", 3)
    before = env.replay()
    with pytest.raises(InputError, match=message):
        env.reset(**arguments)
    assert env.replay() == before


def test_seeds():
    env = parlour_envs.gofish_v0.env()
    clones = [copy.deepcopy(env), copy.deepcopy(env)]
    for seed, alike in ((None, False), (2**100, True), (None, True)):
        before = vars(clones[0]).get("_seed")
        for clone in clones:
            clone.reset(seed=seed)
        assert (clones[0].position() == clones[1].position(), clones[0]._seed == before) == (alike, False)


def test_what_an_illegal_action_does():
    forfeit, refuse, substitute = (played("gofish", 0, on_illegal=mode) for mode in ("forfeit", "raise", "substitute"))
    with pytest.warns(UserWarning, match="action_mask"):
        forfeit.step(51)
    assert list(forfeit.rewards.values()) == [-1, 0.5, 0.5]
    assert [info["illegal"] for info in forfeit.infos.values()] == [True, False, False]
    with pytest.raises(InputError, match="not legal for player_0"):
        refuse.step(51)
    refuse.step(legal(refuse)[0])
    substitute.step(51)
    assert substitute.position() == refuse.position()


def test_a_forfeit_costs_the_worst_payoff_and_offenders_share_nothing():
    assert move(played("ginpoker", 0, deals=3), [0]) == [-3, 1, 1, 1]
    assert move(played("spoons", 0), [0, 0, 13, 13]) == [-1, -1, 1, 1]
    assert move(played("donkey", 0), [0] * 5) == [0] * 5


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 0, 0], "needs a dict from seat to action"),
        ({"player_0": 0, "player_1": 0}, "player_2 is missing"),
        (dict.fromkeys(["player_0", "player_1", "player_2", "p3"], 0), "Unknown seat 'p3'"),
    ],
)
def test_a_missing_action_or_unknown_seat_moves_nothing(actions, message):
    env = played("snap", 2, num_players=3)
    before = env.replay()
    with pytest.raises(InputError, match=message):
        env.step(actions)
    assert env.replay() == before


def test_a_seat_with_one_legal_action_may_be_left_out():
    env = stacked("donkey", ["AC AD AH AS", "KC KD QC QD", "KH KS QH QS"])
    env.step({"player_0": 14, "player_1": 13, "player_2": 13})
    env.step({"player_1": 13, "player_2": 13})
    assert env.replay()["actions"][-1] == [13, 13, 13]


@pytest.mark.parametrize("name", SIMULTANEOUS)
def test_neither_dict_order_nor_the_aec_view_changes_the_game(name):
    forwards, backwards, view = played(name, 0), played(name, 0), module(name).env()
    view.reset(seed=0)
    rng = np.random.default_rng(0)
    while not over(forwards):
        actions = dict(zip(forwards.agents, random_moves(forwards, rng), strict=True))
        for action in actions.values():
            assert same_view(view, forwards, view.possible_agents[-1])  # earlier seats' choices do not show
            view.step(action)
        rewards = forwards.step(actions)[1]
        backwards.step(dict(reversed(actions.items())))
        assert forwards.position() == backwards.position() == view.position()
        assert view.rewards == rewards
