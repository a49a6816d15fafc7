"""`--algo td`: what it learns, how it fits into a run, and what it refuses."""

import shlex

import numpy as np
import pytest
import torch
from helpers import TINY
from toys import SWAP, WITH_RESAMPLE, notebook

import parlour_envs
import parlour_train
from parlour_agents import exploitability, load, match
from parlour_agents.planning.td_agent import value_inputs
from parlour_envs import InputError
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_train.cli import main
from parlour_train.models.network import Network
from parlour_train.rollouts.move_collector import MoveCollector
from parlour_train.runs.config import load_config

pytestmark = pytest.mark.xdist_group("tuxedo")
TUXEDO = parlour_envs.find_game("tuxedo")


def train(folder, game="tuxedo", **settings):
    return parlour_train.train(game, algo="td", out=folder, quiet=True, **TINY | {"steps": 1024} | settings)


def test_a_short_run_beats_the_heuristic_in_tuxedo(tmp_path):
    result = train(tmp_path, steps=100_000, n_envs=256, n_steps=16, batch_size=256, width=64, item_width=32)
    assert match("tuxedo", [tmp_path, "heuristic"], deals=300).payoffs[str(tmp_path)].low > 0.1
    assert load(tmp_path).version == result.agent.version


def test_it_learns_a_users_game_whose_moves_have_hidden_results_from_the_ordinary_observation(tmp_path):
    game = notebook(SWAP, WITH_RESAMPLE).GAME
    agent = train(tmp_path, game, steps=30_000, worlds=64, exploitability="never").agent
    env = parlour_envs.make(game)
    swaps = {}
    for seed in range(40):
        env.reset(seed=seed)
        swaps[int(env.observe("player_0")["observation"].argmax())] = agent.choose(env, "player_0")
    assert [swaps[card] for card in (0, 1, 4, 5)] == [1, 1, 0, 0]
    with pytest.warns(UserWarning, match="estimated"):
        assert exploitability(game, agent) < exploitability(game, "random") / 3


def test_with_lambda_one_a_target_is_all_that_the_seat_was_paid_after_its_move():
    rules = TUXEDO.configure({"deals": 1, "reward": "score"})
    games = MoveCollector(TUXEDO, [rules], OpponentMix("self"), num_envs=1, seed=0, rollout=200)
    agent = load("td", "tuxedo")
    games.play(agent)
    examples = games.take(gamma=1, td_lambda=1, reward_scale=agent.value.scale)
    decisions = games.trajectories.decisions[games._taken]
    first_game = games._taken[(decisions["episode"] == 0) & (decisions["seat"] == 0)]
    paid = games.trajectories.decisions["reward"][first_game]
    to_come = paid[::-1].cumsum()[::-1] - games._rewards[first_game]
    targets = dict(zip(examples.rows, examples.targets * agent.value.scale, strict=True))
    assert 10 < len(first_game) <= 26  # A capture is one decision, however many actions it takes.
    assert [targets[slot] for slot in first_game] == pytest.approx(to_come, abs=1e-3)


def test_the_compiled_value_network_agrees_with_torch():
    inputs, summary_fields = value_inputs(TUXEDO)
    network = Network(inputs, 20, 12, summary_fields)
    views = np.random.default_rng(0).random((50, inputs.layout.size), np.float32)
    _, values = network.compiled()(views, np.arange(len(views)))
    assert values == pytest.approx(network(torch.tensor(views))[1].detach().numpy(), abs=1e-5)


def test_the_result_does_not_depend_on_the_threads_and_the_recorded_command_repeats_it(tmp_path):
    one = train(tmp_path / "one", n_envs=256, steps=4096, opponents=["self", "heuristic"]).agent
    command = one.about["training"]["command"]
    assert "--algo td" in command and "gae_lambda" not in command
    assert main([*shlex.split(command.replace("threads=1", "threads=2"))[1:], "--out", str(tmp_path / "two")]) == 0
    assert load(tmp_path / "two").version == one.version


def test_a_resumed_run_carries_on_from_its_weights(tmp_path):
    before = train(tmp_path, steps=8192).agent
    after = parlour_train.resume(tmp_path, steps=8448, quiet=True).agent
    assert after.about["training"]["steps"] == 8448
    assert 0 < abs(after.weights["table_mix"] - before.weights["table_mix"]).max() < 0.01


def test_a_warm_start_and_a_best_response_begin_as_the_agent(tmp_path):
    shipped = load("td", "tuxedo")
    for name, start in {"init": {"init": "td"}, "exploit": {"exploit": "td", "search_deals": 0}}.items():
        agent = train(tmp_path / name, learning_rate=1e-9, **start).agent
        assert agent.about["training"]["config"]["init_version"] == shipped.version
        for layer, weights in shipped.weights.items():
            assert agent.weights[layer] == pytest.approx(weights, abs=1e-3)


def test_a_table_in_a_preset_applies_only_to_its_algorithm(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('game = "gofish"\nsteps = 9000\nimitate = 500\nwidth = 8\n[td]\nsteps = 7000\nworlds = 3\n')
    ppo, td = (load_config(None, path, {}, given).settings for given in ({}, {"algo": "td"}))
    assert (ppo.steps, ppo.imitate, ppo.width, ppo.worlds) == (9000, 500, 8, 8)
    assert (td.steps, td.imitate, td.width, td.worlds) == (7000, 0, 8, 3)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"game": "snap"}, "in Snap all the seats move at once"),
        ({"game": notebook().GAME}, "needs the game's `resample`"),
        ({"imitate": 10}, "imitate means nothing to the algorithm td"),
        ({"events": 8}, "events means nothing to the algorithm td"),
        ({"policy": "mlp"}, "only Parlour's own network"),
        ({"init": "ppo"}, "Start from an agent of --algo td"),
        ({"callback": lambda *_: True}, "takes no callback"),
        ({"algo": "ppo", "init": "td"}, "Use --algo td"),
        ({"algo": "ppo", "worlds": 3}, "worlds means nothing to the algorithm ppo"),
        ({"track": "features-v1"}, "may not look ahead"),
    ],
)
def test_what_td_cannot_honour_is_refused_before_anything_is_written(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        parlour_train.train(**{"game": "tuxedo", "algo": "td", "out": tmp_path / "run", "quiet": True} | settings)
    assert not (tmp_path / "run").exists()
