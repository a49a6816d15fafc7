import json
import shutil

import numpy as np
import pytest
from helpers import SIMULTANEOUS, SKILLED, TRAINED, TURN_BASED, legal, movers, played, setups, slow_except

import parlour_envs
from parlour_agents import Lineup, load, search
from parlour_agents.evaluation.duplicate import deal_seeds, play_duplicate
from parlour_agents.evaluation.statistics import estimate
from parlour_agents.loading import SHIPPED_AGENTS, built_in_names, shipped_folders
from parlour_envs import InputError
from parlour_envs.core.options import COMMON_OPTIONS
from parlour_envs.core.table import ENDED
from parlour_envs.seating.actors import AgentFault
from parlour_envs.seating.batch_runner import BatchRunner
from parlour_train.runs.config import load_config


def duel(name, agent, field, deals, /, **options):
    rules = parlour_envs.GAMES[name].configure(options)
    return play_duplicate(load(agent, name), load(field, name), rules, deal_seeds(deals, "tests"))


def finished(name, agent, count, **options):
    games, rng = (
        parlour_envs.batch(name, count, seed=0, autoreset=False, copy=False, **options),
        np.random.default_rng(0),
    )
    runner = BatchRunner(games, games.reset(), [load(agent, name)], [rng])
    runner.seated[:] = 0
    runner.play_to_end()
    return games


@pytest.mark.parametrize("name", SKILLED)
def test_heuristic_and_ppo_beat_random(name):
    for agent in ("heuristic", "ppo"):
        assert estimate(duel(name, agent, "random", 150).payoffs).low > 0


@pytest.mark.parametrize("name", TRAINED)
def test_our_agents_play_every_table_and_finish(name):
    for options in setups(name):
        short = {"losses": 1} if name in ("donkey", "pig") else {}
        assert (finished(name, "heuristic", 4, **options | short).tables["status"] == ENDED).all()
        assert finished(name, "ppo", 4, max_cycles=40, **options).tables["steps"].all()


@pytest.mark.parametrize("name", slow_except(TRAINED, "gofish", "tuxedo", "snap"))
def test_no_agent_can_tell_two_worlds_apart_that_look_the_same(name):
    for kind in built_in_names(parlour_envs.GAMES[name]):
        for steps in (0, 3, 8, 15):
            env = played(name, steps, seed=steps)
            seat = movers(env)[-1]
            worlds = [env, env.resample(seat, seed=1), env.resample(seat, seed=2)]
            (choice,) = {
                load(kind.replace("ismcts", "ismcts:30"), name, seed=7).choose(world, seat) for world in worlds
            }
            assert choice in legal(env, seat)


def test_a_search_agent_is_never_handed_the_true_world():
    env = played("gofish", 4)
    held = env.worlds("player_0")._tables
    assert held["seed"] != env._tables["seed"]
    assert not np.array_equal(held["hands"], env._tables["hands"])


@pytest.mark.parametrize("name", slow_except([name for name in TURN_BASED if name in SKILLED], "gofish"))
def test_search_beats_random(name):
    options = {"tuxedo": {"deals": 1}, "authors": {"ranks": 5}}.get(name, {})
    assert estimate(duel(name, "ismcts:100", "random", 100, **options).payoffs).low > 0


def test_search_refuses_a_simultaneous_game():
    with pytest.raises(InputError, match="Snap is simultaneous"):
        load("ismcts", "snap")


class Reflex:
    """The heuristic, but for when it claims: never, or at the first sign."""

    def __init__(self, name, eager):
        self.heuristic, self.eager = load("heuristic", name), eager

    def act(self, observations, masks, rng):
        seen, actions = self.heuristic.game.layout.split(observations), self.heuristic.act(observations, masks, rng)
        if "cues" in seen:
            return np.where(seen["cues"][:, 0] > 0, 14, actions) if self.eager else np.minimum(actions, 13)
        return (np.einsum("ntr,nt,nr->n", seen["glimpses"], seen["tick"], seen["stakes"]) > 0) * int(self.eager)


@pytest.mark.parametrize("name", [name for name in SIMULTANEOUS if name in SKILLED and name != "myshipsails"])
@pytest.mark.slow
def test_the_heuristic_beats_never_claiming_and_claiming_at_the_first_sign(name):
    assert estimate(duel(name, Reflex(name, eager=False), "heuristic", 10).payoffs).high < 0
    assert estimate(duel(name, Reflex(name, eager=True), "heuristic", 300).payoffs).high < 0
    assert estimate(duel(name, "heuristic", Reflex(name, eager=True), 100).payoffs).low > 0


def test_the_ship_heuristic_gives_up_a_stalled_suit():
    for players in (3, 4, 7):
        assert (
            finished("myshipsails", "heuristic", 1000, num_players=players).tables["scores"].any(axis=1).mean() > 0.99
        )


@pytest.mark.parametrize("name", TRAINED)
def test_shipped_weights_are_small_and_say_how_they_were_made(name):
    game = parlour_envs.GAMES[name]
    assert len(shipped_folders(game)) == 1 + (name in SKILLED)
    for folder in shipped_folders(game):
        training = load(folder).about["training"]
        assert training["command"].startswith("parlour-train --")
        assert training["seconds"] < 20 * 60
        assert set(training["config"]["players"]) == set(game.player_counts)
        assert (folder / "weights.safetensors").stat().st_size < 1_000_000


@pytest.mark.parametrize("name", SKILLED)
def test_ppo_v1_met_every_switch_and_choice_but_never_ppo_v0_and_its_config_repeats_it(name):
    game, about = parlour_envs.GAMES[name], load("ppo-v1", name).about
    for option, allowed in game.options.allowed().items():
        if option not in COMMON_OPTIONS and (allowed.kind is bool or allowed.choices):
            assert set(about["trained_on"][option]) == set(allowed.choices or (False, True))
    assert about["training"]["config"]["opponents"] == ["self"]
    assert load_config(None, shipped_folders(game)[1] / "config.toml", {}, {}).as_json() == about["training"]["config"]


@pytest.mark.parametrize("name", SKILLED)
def test_each_shipped_best_response_was_trained_against_the_agent_beside_it(name):
    for folder in shipped_folders(parlour_envs.GAMES[name]):
        assert load(folder / "exploit").about["training"]["final"]["target_version"] == load(folder).version


def test_a_neural_agent_samples_from_its_probabilities():
    agent = load("ppo", "oldmaid")
    agent.weights["table_out"][-1] = np.linspace(-1, 1, 13)
    env = played("oldmaid", 0)
    seen = env.observe(env.agent_selection)
    rows = [np.tile(seen[key], (20_000, 1)) for key in ("observation", "action_mask")]
    chosen = np.bincount(agent.act(*rows, np.random.default_rng(0)), minlength=13) / 20_000
    assert chosen == pytest.approx(agent.chances(env, env.agent_selection), abs=0.012)


@pytest.mark.parametrize("role", ["alone", "others", "value"])
def test_our_network_is_a_named_fault_if_it_overflows_in_play_or_in_a_search(role):
    broken = load("ppo", "gofish")
    for layer in ("value_top", "value_out") if role == "value" else ("item_mix", "item_out"):
        broken.weights[layer][:] = 1e30
    agents = {"alone": broken, "others": search("ppo", "gofish", others=broken), "value": search(broken)}
    with pytest.raises(AgentFault, match="NaN or infinite"):
        agents[role].choose(played("gofish", 0), "player_0")


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(SHIPPED_AGENTS / "gofish_v0", tmp_path / "mine")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 7}, "format version 7"),
        ({"format": 5}, "policy must be"),
        ({"format": 5, "policy": "weights.safetensors"}, "needs `reads`"),
        ({"format": 4, "policy": "weights.safetensors"}, "needs `value`"),
        ({"reads": ["nothing"]}, "`reads` must list fields"),
        ({"greedy": "yes"}, "greedy must be true or false"),
        ({"game": "tuxedo"}, "tuxedo_v0, not gofish_v0"),
        ({"layout": []}, "layout"),
        ({"game_version": 1}, "gofish_v1"),
        ({"game_version": 0.0}, "whole number"),
        ({"game": None}, "as a name"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(saved, change, message):
    (saved / "agent.json").write_text(json.dumps(json.loads((saved / "agent.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        load(saved, "gofish")


@pytest.mark.parametrize("name", TRAINED)
def test_an_old_agent_is_saved_in_the_current_format_with_its_version(name, tmp_path):
    for folder in shipped_folders(parlour_envs.GAMES[name]):
        agent = load(folder)
        agent.save(tmp_path)
        stored = json.loads((tmp_path / "agent.json").read_text())
        assert stored["format"] == 5
        assert {"policy", "greedy", "events", "memory", "reads", "value", "trained_on", "layout"} <= set(stored)
        again = load(tmp_path)
        assert (again.version, again.about) == (agent.version, agent.about)


def test_a_file_without_trained_on_is_given_the_table_sizes_of_its_config(saved):
    assert "trained_on" not in json.loads((saved / "agent.json").read_text())
    trained_on = load(saved).about["trained_on"]
    assert sorted(trained_on["num_players"]) == [2, 3, 4, 5]
    assert trained_on["again_on_book"] == [False]


@pytest.mark.parametrize("file", ["agent.json", "weights.safetensors"])
def test_a_truncated_file_is_named(saved, file):
    (saved / file).write_bytes((saved / file).read_bytes()[:-50])
    with pytest.raises(InputError, match=f"{file} is (truncated|cut short)"):
        load(saved, "gofish")


def test_weights_of_the_wrong_shape_never_reach_compiled_code(saved):
    shutil.copy(SHIPPED_AGENTS / "tuxedo_v0/weights.safetensors", saved)
    with pytest.raises(InputError, match="does not fit"):
        load(saved)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("heuristc", "Did you mean 'heuristic'"),
        ("", "Unknown agent ''"),
        ("heuristic-v1", "Its versions are: heuristic-v0"),
        ("ppo:5", "Only ismcts and search take a budget"),
        ("no_such_module:thing", "Cannot load the agent.*ModuleNotFoundError"),
        ("json:dumps", "Cannot load the agent.*TypeError"),
        ("json:__name__", "'json:__name__' is not an agent"),
    ],
)
def test_a_bad_agent_name_is_a_clear_error(name, message):
    with pytest.raises(InputError, match=message):
        load(name, "gofish")


def test_a_lineup_is_not_one_agent():
    lineup = Lineup("random", "heuristic")
    with pytest.raises(InputError, match="seats several agents, and is not itself one agent"):
        load(lineup, "gofish")
    with pytest.raises(InputError, match="seats several agents, and is not itself one agent"):
        search("random", "gofish", others=lineup)


def test_bad_arguments_to_an_agent():
    agent, env = load("heuristic", "gofish"), played("gofish", 0)
    with pytest.raises(InputError, match="shape"):
        agent.act(np.zeros((2, 9)), np.ones((2, 52)), np.random.default_rng())
    with pytest.raises(InputError, match="not that seat's turn"):
        agent.choose(env, "player_1")
    with pytest.raises(InputError, match="plays Go Fish"):
        agent.choose(played("tuxedo", 0), "player_0")


def test_an_illegal_answer_is_the_agents_fault():
    class Stubborn:
        def act(self, observations, masks, rng):
            masks[:] = 1
            return [51]

    with pytest.raises(AgentFault, match="'Stubborn' played the illegal action 51"):
        load(Stubborn(), "gofish").choose(played("gofish", 0), "player_0")
