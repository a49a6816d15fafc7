import codecs
import csv
import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import GAMES, TINY, TINY_FLAGS, slow_except
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents.policies.compiled_network import CompiledNetwork
from parlour_envs.seating.actors import RandomActor
from parlour_train.cli import main
from parlour_train.learners.dqn import MaskedQ
from parlour_train.models.network import Network
from parlour_train.runs.checkpoints import Checkpoint
from parlour_train.runs.config import load_config

RNG = np.random.default_rng(0)


def random_step(env):
    return env.step(RandomActor().act(None, env.action_masks(), RNG))


@pytest.mark.parametrize("name", slow_except(GAMES, "gofish", "myshipsails", "snap"))
def test_the_compiled_network_matches_torch(name):
    game, env = parlour_envs.GAMES[name], parlour_train.vec_env(name, num_envs=32, seed=0)
    env.reset()
    observations, network = torch.as_tensor([random_step(env)[0] for _ in range(6)][-1]), Network(game, 23, 13)
    network.fit_inputs(observations)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    found = CompiledNetwork(network.inputs, network.export())(observations.numpy(), np.arange(32))
    for ours, expected in zip(found, network(observations), strict=True):
        assert ours == pytest.approx(expected.detach().numpy(), abs=2e-3, rel=1e-3)


@pytest.mark.parametrize("name", slow_except(GAMES, "myshipsails", "snap"))
def test_every_preset_trains(name, tmp_path):
    short = {"options": {"max_cycles": 300}, "evaluations": 1}
    result = parlour_train.train(name, steps=256, out=tmp_path, quiet=True, **TINY | short)
    assert parlour_agents.load(result.folder, name).version == result.agent.version


@pytest.mark.parametrize("name", ["gofish", "diamondclub", "spoons"])
def test_a_stream_is_one_seats_real_decisions(name):
    env = parlour_train.vec_env(name, num_envs=64, seed=0)
    players, paid = env.games.num_players, []
    observations = env.reset()
    for _ in range(200):
        assert (np.stack(env.env_method("action_masks")).sum(axis=1) > 1).all()
        assert np.array_equal(observations, env.games.observe(env.seats)["observation"])
        seats, kept = env.seats.copy(), (observations, observations.copy())
        observations, rewards, dones, infos = random_step(env)
        assert np.array_equal(*kept)
        assert (env.seats == seats)[~dones].all()
        assert dones.sum() < 8 or ((env.seats - seats) % players == 1)[dones].mean() > 0.5
        assert not rewards[~dones].any()
        assert [("terminal_observation" in info, info.get("TimeLimit.truncated", False)) for info in infos] == [
            (done, False) for done in dones
        ]
        paid += rewards[dones].tolist()
    assert np.mean(paid) == pytest.approx(0, abs=4 * np.std(paid) / len(paid) ** 0.5)


def test_rewards_go_to_the_seat_that_earned_them():
    env, agent, paid = (
        parlour_train.vec_env("gofish", num_envs=64, seed=0),
        parlour_agents.load("heuristic", "gofish"),
        [],
    )
    observations = env.reset()
    for _ in range(100):
        observations, rewards, dones, _ = env.step(agent.act(observations, env.action_masks(), RNG))
        paid += rewards[dones].tolist()
    assert np.mean(paid) > 0.5


def test_a_seed_applies_at_reset_and_truncation_is_marked():
    env = parlour_train.vec_env("tuxedo", num_envs=4, max_cycles=12)
    env.seed(5)
    first = env.reset()
    assert not np.array_equal(first, env.reset())
    env.seed(5)
    assert np.array_equal(first, env.reset())
    assert (env.games.tables["seed"] >= 1 << 62).all()  # no suite or match has such a seed
    ends = [info for _ in range(12) for info in random_step(env)[3] if info]
    assert {info["TimeLimit.truncated"] for info in ends} == {True}


def test_your_own_sb3_models_enter_a_match():
    ppo = MaskablePPO("MlpPolicy", parlour_train.vec_env("gofish", num_envs=16), n_steps=8).learn(128)
    dqn = DQN("MlpPolicy", parlour_envs.single_agent("gofish"), buffer_size=10)
    result = parlour_agents.match("gofish", [parlour_agents.from_sb3(model, "gofish") for model in (ppo, dqn)], deals=5)
    assert (list(result.payoffs), result.faults) == (["sb3", "sb3 #2"], [])
    with pytest.raises(ValueError, match="Tuxedo has"):
        parlour_agents.from_sb3(ppo, "tuxedo")


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
@pytest.mark.slow
def test_both_learners_learn(algo, tmp_path):
    settings = {"n_steps": 8, "batch_size": 256, "imitate": 0, "eval_deals": 40, "evaluations": 1, "players": [4]}
    result = parlour_train.train(
        "myshipsails", algo=algo, steps=60_000, opponents="random", out=tmp_path, quiet=True, **settings
    )
    assert result.win_rates["random"].low > 0.5


def test_dqn_never_values_a_masked_action():
    game, env = parlour_envs.GAMES["gofish"], parlour_train.vec_env("gofish", num_envs=8, seed=0)
    rows = np.hstack([env.reset(), masks := env.action_masks()])
    assert masks[np.arange(8), MaskedQ(Network(game, 8, 8), game.actions)(torch.as_tensor(rows)).argmax(dim=1)].all()


def test_dqn_bootstraps_a_truncated_game_from_its_next_decision(tmp_path):
    models = []
    settings = TINY | {"algo": "dqn", "opponents": "random", "threads": 1, "options": {"max_cycles": 12}}

    def keep_model(names, _):
        models.append(names["self"])
        return True

    parlour_train.train("gofish", steps=512, out=tmp_path, quiet=True, callback=keep_model, **settings)
    model = models[0]
    buffer = model.replay_buffer
    last_views = torch.as_tensor(buffer.next_observations[buffer.timeouts > 0])
    assert len(last_views) > 32
    assert (last_views[:, -model.action_space.n :].sum(dim=1) > 1).all()
    values = model.q_net_target(last_views).max(dim=1).values
    assert ((values != 0) & (values.abs() < 5)).all()


def test_a_run_is_recorded_repeatable_and_never_overwritten(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["--game", "Go Fish", "--steps", "1e3", "--seed", "3", "--option", "num_players=2", *TINY_FLAGS]
    assert main(command) == 0
    (run,) = Path("runs").iterdir()
    printed = capsys.readouterr()
    assert f"parlour_agents.load('{run}', game='gofish')" in printed.out
    assert "+1 for a win and -1 for a loss" in printed.out and "each win 50.0% (parity)" in printed.out
    assert "A step is one decision" in printed.err
    card = json.loads((run / "agent.json").read_text())
    assert (card["training"]["config"]["seed"], card["options"]["num_players"]) == (3, 2)
    assert card["training"]["versions"]["numpy"] == np.__version__
    assert [row["steps"] for row in csv.DictReader((run / "progress.csv").read_text().splitlines())] == [
        "0",
        "512",
        "1024",
    ]
    assert (run / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(run.glob("tensorboard/events*"))
    assert parlour_agents.load(run / "best").game.name == "gofish"
    assert main(["--config", str(run / "config.toml"), "--out", "again"]) == 0
    assert (
        main([*shlex.split(card["training"]["command"].replace("--seed 3", "--seeds 3-4"))[1:], "--out", "both"]) == 0
    )
    versions = [parlour_agents.load(folder).version for folder in (run, "again", "both/seed-3", "both/seed-4")]
    assert versions[0] == versions[1] == versions[2] != versions[3]
    assert main([*command, "--out", "again"]) == 2
    assert "never overwritten" in capsys.readouterr().err


@pytest.mark.parametrize(("stop", "algo", "added"), [(signal.SIGINT, "dqn", 4), (signal.SIGKILL, "ppo", 2)])
@pytest.mark.slow
def test_a_stopped_run_carries_on(tmp_path, stop, algo, added):
    script, out = Path(__file__).parents[2] / f"train/{algo}.py", tmp_path / "run"
    flags = ["--game", "gofish", "--steps", "1000000", "--out", out, *TINY_FLAGS, "evaluations=500", "imitate=0"]
    process = subprocess.Popen(
        [sys.executable, script, *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    while process.poll() is None and not ((out / "agent.json").exists() and Checkpoint.read(out).record["steps"]):
        time.sleep(0.1)
    process.send_signal(stop)
    assert ("--resume" in process.communicate()[0]) == (stop == signal.SIGINT)
    before = Checkpoint.read(out)
    steps, updates = (
        before.record["steps"],
        max(value for name, value in before.arrays.items() if name.endswith("/step")),
    )
    assert main(["--resume", str(out), "--steps", str(steps + 256)]) == 0
    after = Checkpoint.read(out)
    assert (after.record["steps"], after.record["config"]["algo"]) == (steps + 256, algo)
    assert after.record["rows"][: len(before.record["rows"])] == before.record["rows"]
    assert max(value for name, value in after.arrays.items() if name.endswith("/step")) == updates + added
    oldest = [each.state_dict("self_play")["snapshots"][0]["table_in"] for each in (before, after)]
    assert np.array_equal(*oldest)


def test_a_best_response_reaches_the_leaderboard(tmp_path, capsys):
    from parlour_agents.leaderboard.exploits import find_exploits

    flags = ["--game", "myshipsails", "--exploit", "random", "--steps", "10000", "--out", str(tmp_path / "br")]
    assert main([*flags, *TINY_FLAGS, "eval_deals=20"]) == 0
    assert "lower bound on the exploitability of random" in capsys.readouterr().out
    (((target, _), (gain, _)),) = find_exploits([tmp_path]).items()
    assert (target, gain.low > 0.2) == ("random-v0", True)


@pytest.mark.slow
def test_games_and_seeds_spread_and_give_the_same_agents(tmp_path, scale):
    flags = ["--game", "gofish", "oldmaid", "--seeds", "7", "--steps", "256", *TINY_FLAGS]
    assert main([*flags, "--out", str(tmp_path / "spread"), *scale]) == 0
    alone = parlour_train.train("oldmaid", seed=7, steps=256, out=tmp_path / "alone", quiet=True, **TINY)
    assert parlour_agents.load(tmp_path / "spread/oldmaid/seed-7").version == alone.agent.version
    assert parlour_agents.load(tmp_path / "spread/gofish/seed-7").game.name == "gofish"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--game tuxido", "Did you mean 'tuxedo'"),
        ("--game gofish --set lerning_rate=1", "Did you mean 'learning_rate'"),
        ("--game gofish --set gamma", "NAME=VALUE"),
        ("--game gofish --set n_envs=100000 n_steps=100000", "the limit is"),
        ("--game gofish --set n_envs=205 n_steps=5", "minibatch of one"),
        ("--game gofish --steps 0", "steps must be"),
        ("--game gofish --option num_players=9", "from 2 to 5"),
        ("--game gofish --set players=2,9", "from 2 to 5"),
        ("--game gofish --opponents nobody", "Unknown agent"),
        ("--game snap --exploit ismcts", "simultaneous"),
        ("--game gofish --opponents self=1 random", "a weight for each"),
        ("--game gofish --opponents self=1 random=-1", "weight of 'random-v0'"),
        ("--game gofish --exploit random=0", "above 0"),
        ("--game gofish --lineup random --opponents self", "--opponents or --lineup"),
        ("--game gofish --lineup random --exploit random", "--lineup or --exploit"),
        ("--game gofish --lineup random --option num_players=3", "table of 2 players"),
        ("--game gofish --lineup random nobody", "Unknown agent"),
        ("--game gofish --set algo=common", "algo must be 'dqn' or 'ppo'"),
        ("--game gofish --set policy=mlp item_width=8", "means nothing"),
        ("--game gofish --device abacus", "not available"),
        ("--game gofish --seeds 4-1", "--seeds"),
        ("--config missing.toml", "Cannot read"),
        ("--resume nowhere", "not a run"),
        ("--steps 5", "which game"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing_behind(flags, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(flags.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_config_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean = 'game = "tuxedo"\nsteps = 5000\n[options]\nfree_lay = true\n'
    messy = '\r\n Game = " TUXEDO "\r\n\r\nSTEPS=5000 \r\n[Options]\r\nFree_Lay = True\r\n'
    configs = []
    for content in (clean.encode(), codecs.BOM_UTF8 + messy.encode()):
        (tmp_path / "config.toml").write_bytes(content)
        configs.append(load_config("tuxedo", tmp_path / "config.toml", {}, {}))
    assert configs[0] == configs[1]
    assert (configs[0].settings.steps, configs[0].rules.free_lay) == (5000, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [("steps = ", "not valid TOML"), ('steps = "many"', "steps must be"), ('game = "pig"', "for the game pig")],
)
def test_a_malformed_config_is_named(tmp_path, content, message):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(ValueError, match=f"bad.toml.*{message}"):
        load_config("tuxedo", tmp_path / "bad.toml", {}, {})
