"""Given any arguments, a public call works, or raises one of Parlour's own errors and leaves the game as it was."""

import copy
import dataclasses
import functools
import inspect

import numpy as np
import pytest
from helpers import played
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import parlour_agents
import parlour_envs
import parlour_train
from parlour_envs import Batch, InputError
from parlour_envs.engine.worlds import Worlds
from parlour_envs.utils.checks import OrderError

CHECKED = {name: dataclasses.replace(parlour_envs.GAMES[name], bounds_checks=True) for name in ("gofish", "donkey")}
ROWS = 3
QUICKLY = settings(max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
pytestmark = pytest.mark.filterwarnings("ignore")

numbers = st.integers(-2, 6) | st.sampled_from([13, 51, 52, 64, 2**31, 2**63 - 1, 2**63, -(2**63), 2**70])
shapes = st.sampled_from([(), (0,), (1,), (ROWS,), (ROWS, 0), (ROWS, 1), (ROWS, 5), (4,), (ROWS, 1, 1)])
odd_arrays = st.one_of(
    arrays.arrays(st.sampled_from(["i1", "i8", ">i4"]), shapes, elements=st.integers(-1, 5)),
    arrays.arrays(st.sampled_from(["i8", "u8", "u1", "f4", "f8", "?", "c8", "U1"]), shapes),
)
scalars = numbers | st.floats() | st.sampled_from([None, True, "", "player_0", "player_9", "1", b"1", {}, object])
seats = st.sampled_from(["player_0", "player_1", "player_2", "player_3", "player_4", 0, None])
odd = st.one_of(
    scalars,
    numbers,
    odd_arrays,
    odd_arrays.map(lambda array: np.broadcast_to(array, array.shape).T),
    st.lists(scalars, max_size=ROWS + 1),
    st.just([[0], [0, 1], []]),
    st.dictionaries(seats | st.just("deck"), scalars | st.lists(st.sampled_from(["AC", "2C", 3]), max_size=3)),
)


def dealt(made):
    made.reset()
    return made


def some_worlds(game):
    return dealt(parlour_envs.batch(game, ROWS, seed=0)).worlds(np.arange(ROWS), 0)


def chosen_once(game):
    env = dealt(parlour_envs.aec_env(game, render_mode="ansi"))
    env.step(env.last()[0]["action_mask"].argmax())
    return env


SUBJECTS = {
    "env": lambda game: played(game, 2, render_mode="ansi"),
    "aec": chosen_once,
    "seat": lambda game: dealt(parlour_envs.single_agent(game, render_mode="ansi")),
    "batch": lambda game: dealt(parlour_envs.batch(game, ROWS, seed=0, render_mode="ansi")),
    "vec_env": lambda game: dealt(parlour_train.vec_env(game, num_envs=ROWS, seed=0, render_mode="ansi")),
    "worlds": some_worlds,
}


def tables_of(subject):
    return getattr(subject, "table", getattr(subject, "games", subject))._tables.tobytes()


def own_methods(subject):
    members = inspect.getmembers(type(subject), inspect.isfunction)
    ours = [name for name, each in members if not name.startswith("_") and each.__module__.startswith("parlour")]
    return sorted({*ours, *["step"] * hasattr(subject, "step")} - {"get_attr", "set_attr", "has_attr", "env_method"})


def odd_arguments(data, method):
    """For each parameter that needs one, and for some of the others."""
    parameters = inspect.signature(method).parameters.values()
    wanted = [each.name for each in parameters if each.default is each.empty or data.draw(st.booleans())]
    return {name: data.draw(odd, name) for name in wanted}


def works_or_explains(call):
    """Return whether the call worked. Only Parlour's own errors pass: not NumPy's, nor a failed bounds check."""
    try:
        call()
    except (InputError, OrderError) as error:
        assert str(error)
        return False
    return True


@pytest.mark.parametrize("name", CHECKED)
@pytest.mark.parametrize("kind", SUBJECTS)
def test_every_method_of_envs_batches_and_worlds(name, kind):
    fresh = SUBJECTS[kind](CHECKED[name])
    env = getattr(fresh, "table", fresh)
    spaces = [each for key, each in vars(env).items() if "space" in key]  # which are slow to copy
    for method in own_methods(fresh):

        @QUICKLY
        @given(data=st.data())
        def check(method, data):
            subject = copy.deepcopy(fresh, {id(each): each for each in spaces})
            before, call = tables_of(subject), getattr(subject, method)
            if not works_or_explains(functools.partial(call, **odd_arguments(data, call))):
                assert tables_of(subject) == before, method

        check(method)


@QUICKLY
@given(st.sampled_from([*CHECKED.values()]), st.sampled_from([*parlour_envs.GAMES.values()]), odd, st.data())
def test_the_constructors_of_batches_and_worlds(game, other, anything, data):
    mix = data.draw(st.sampled_from([[other.configure({})], [game.configure({}), anything], anything]))
    works_or_explains(lambda: dealt(Batch(game, mix, 2)).play_out())
    tables = data.draw(st.sampled_from([some_worlds(game).draw([1, 2, 3])[::-1], np.zeros(ROWS, other.dtype)]))
    works_or_explains(lambda: Worlds(game, tables, anything).draw([1, 2, 3]))


@pytest.mark.parametrize("name", parlour_envs.registry.OURS, ids=lambda game: game.short_id)
def test_agents_given_anything_play_legally_or_refuse(name):
    game, kinds = name, parlour_agents.loading.built_in_names(name)
    agents = [parlour_agents.load(kind, game) for kind in kinds if kind != "ismcts"]
    values = st.sampled_from([0, 1, 0.5, 0.02, -1, 7, 1e5, 1e30, np.nan, np.inf])

    @QUICKLY
    @given(st.lists(values, min_size=1, max_size=4), st.floats(0, 1), st.integers(0, ROWS), st.integers(0, 99))
    def check(values, legal, rows, seed):
        rng = np.random.default_rng(seed)
        seen, masks = rng.choice(values, (rows, game.layout.size)), rng.random((rows, game.actions)) < legal

        def act(agent):
            actions = agent.act(np.asfortranarray(seen), masks * 256, rng)
            assert np.where(masks.any(axis=1), masks[np.arange(rows), actions], actions == 0).all()

        for agent in agents:
            works_or_explains(functools.partial(act, agent))

    check()


@pytest.mark.parametrize("kind", ["random", "heuristic", "ppo", "ismcts:5"])
def test_every_method_of_agents(kind):
    game = CHECKED["gofish"]
    agent, env = parlour_agents.load(kind, game), played(game, 2)
    step, before = parlour_envs.batch(game, ROWS, seed=0).reset(), env.replay()
    good = {"observations": step.observation[:, 0], "masks": step.action_mask[:, 0], "worlds": some_worlds(game)}
    # `logits` is what a subclass provides, and `probabilities` checks its arguments for it.
    for method in sorted(set(own_methods(agent)) - {"save", "logits"}):

        @QUICKLY
        @given(data=st.data())
        def check(call, data):
            given = {name: data.draw(odd | st.just(good.get(name))) for name in inspect.signature(call).parameters}
            fixed = {"env": env, "rng": np.random.default_rng(0)}
            works_or_explains(functools.partial(call, **given | {key: fixed[key] for key in fixed if key in given}))
            assert env.replay() == before

        check(getattr(agent, method))


def test_arguments_that_compiled_code_would_trust_are_checked():
    games = dealt(parlour_envs.batch("tuxedo", 1024))
    assert games.worlds(np.arange(1024), 0).seats.tolist() == [0] * 1024
    assert games.observe(0, games=np.zeros(0, int))["observation"].shape == (0, games.game.layout.size)
    with pytest.raises(InputError, match="from 0 to 1"):
        games.worlds([0], [2])
    with pytest.raises(InputError, match="options of its own"):
        Batch(parlour_envs.GAMES["donkey"], [parlour_envs.GAMES["spoons"].configure({})], 4)
    with pytest.raises(InputError, match="NaN"):
        parlour_agents.load("heuristic", "gofish").act(np.full((1, 195), np.nan), np.ones((1, 52)), None)
