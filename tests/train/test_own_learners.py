"""`Run` gives a learner of your own a folder like ours, and a new algorithm is one file."""

import csv
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY
from torch import nn

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents.evaluation.run_folders import runs_of
from parlour_envs import InputError, Lineup
from parlour_envs.utils.checks import OrderError
from parlour_train import Run
from parlour_train.cli import main
from parlour_train.models.network import Network
from parlour_train.runs.checkpoints import Checkpoint

pytestmark = pytest.mark.usefixtures("elsewhere")
GAME = parlour_envs.GAMES["gofish"]
QUICK = {"quiet": True, "evaluations": 2, "eval_deals": 2}
EXAMPLE = Path(__file__).parents[2] / "examples/own_ppo.py"


class Script:
    """A user's training script. Most tests train Parlour's own network, which is saved without a slow ONNX export."""

    def __init__(self, net=None):
        self.net = net or Network(GAME, 8, 8)
        self.optimizer = torch.optim.Adam(self.net.parameters(), lr=0.01)
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [1, 3], gamma=0.5)
        self.state = {"net": self.net, "optimizer": self.optimizer, "scheduler": self.scheduler}
        self.rollouts = []

    def logits(self, observations, masks=None):
        outputs = self.net(torch.as_tensor(observations))
        return outputs[0] if isinstance(outputs, tuple) else outputs

    def train(self, steps=256, game="gofish", after_step=lambda run: None, **keywords):
        with Run("run", game, steps=steps, **QUICK | {"state": self.state} | keywords) as run:
            games = run.collector(8)
            while run.steps < run.total:
                self.rollouts.append(games.collect(self.logits, 128))
                rollout = self.rollouts[-1]
                loss = nn.functional.cross_entropy(self.logits(rollout.observations), torch.as_tensor(rollout.actions))
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                self.scheduler.step()
                after_step(run)
                run.log("train/loss", loss)
                run.update(self.net)
        return run.result


def files():
    return {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def test_a_scripts_folder_works_wherever_ours_does(parlour, capsys):
    script = Script(nn.Linear(GAME.layout.size, GAME.actions))
    result = script.train(quiet=False, evaluations=1, steps=128)
    assert "against heuristic: win rate" in capsys.readouterr().out
    assert (set(result.payoffs), result.interrupted) == ({"random", "heuristic"}, False)
    seen, masks = script.rollouts[0].observations, script.rollouts[0].masks
    expected = script.logits(seen).masked_fill(~torch.as_tensor(masks), -np.inf).softmax(1).detach().numpy()
    assert parlour_agents.load("run").probabilities(seen, masks) == pytest.approx(expected, abs=1e-4)
    assert Path("run/curve.png").read_bytes().startswith(b"\x89PNG")
    assert any(b"train/loss" in path.read_bytes() for path in Path("run/tensorboard").iterdir())

    assert parlour("match", "--game", "gofish", "run", "run/best", "--deals", 4, "--workers", 1)[0] == 0
    assert parlour("curves", "run", "--out", "curves.svg")[0] == 0
    Path("suite.toml").write_text('game = "gofish"\nfirst_seed = 0\ndeals = 4\npanel = ["random-v0"]')
    assert parlour("leaderboard", "--suite", "suite.toml", "--agent", "mine=run", "--workers", 1)[0] == 0
    assert result.agent.version in Path("site/results.json").read_text()


def test_running_a_script_again_restores_its_state_and_deals_new_games():
    first = Script()
    first.train(256)
    second = Script()
    with Run("run", "gofish", steps=256, state=second.state, **QUICK) as run:
        assert run.steps == 256
    torch.testing.assert_close(second.net.state_dict(), first.net.state_dict(), rtol=0, atol=0)
    before, after = first.optimizer.state_dict(), second.optimizer.state_dict()
    torch.testing.assert_close(after["state"], before["state"], rtol=0, atol=0)
    assert after["param_groups"] == before["param_groups"]
    assert second.scheduler.state_dict() == first.scheduler.state_dict()
    assert type(second.scheduler.milestones) is type(first.scheduler.milestones)
    assert run.result.agent.version == parlour_agents.load("run").version

    third = Script()
    training = third.train(512).agent.about["training"]
    assert (len(third.rollouts), training["steps"], training["resumed_at"]) == (2, 512, [256])
    assert third.scheduler.get_last_lr() == [0.0025]
    assert not np.array_equal(third.rollouts[0].observations[0], first.rollouts[0].observations[0])
    rows = csv.DictReader(Path("run/progress.csv").read_text().splitlines())
    assert [row["steps"] for row in rows] == ["128", "256", "512"]


def test_the_seed_fixes_the_games_and_each_collector_has_its_own():
    def first_observations(folder, seed):
        with Run(folder, "gofish", steps=1, seed=seed, **QUICK) as run:
            rollouts = [run.collector(4).collect(lambda _, masks: masks * 0.0, 10) for _ in range(2)]
            assert run.steps == 20
            run.update(Network(GAME, 8, 8))
        return [rollout.observations.tobytes() for rollout in rollouts]

    found = first_observations("a", 0)
    assert found == first_observations("b", 0)
    assert len({*found, *first_observations("c", 1)}) == 4


def test_a_resumed_run_remembers_the_options_that_it_trained_on():
    script = Script()
    for steps, players in [(128, [2]), (256, [4])]:
        with Run("run", "gofish", steps=steps, state=script.state, **QUICK) as run:
            run.collector(8, players=players).collect(script.logits, 128)
            run.update(script.net)
            with pytest.raises(InputError, match="loss must be one number"):
                run.log("loss", torch.ones(3))
    assert sorted(parlour_agents.load("run").about["trained_on"]["num_players"]) == [2, 3, 4]


def test_a_folder_of_another_experiment_is_refused_and_left_alone(capsys):
    Script().train(options={"num_players": 3})
    before = files()
    for keywords, message in [
        ({"game": "myshipsails"}, "game='gofish_v0'.*game='myshipsails_v0'"),
        ({"seed": 1}, "seed=0.*seed=1"),
        ({"options": {"num_players": 2}}, "options={'num_players': 3}"),
        ({"memory": False}, "memory=True"),
        ({"greedy": True}, "greedy=False"),
        ({"steps": 100}, "made 256 steps already"),
        ({"state": {"other": nn.Linear(1, 1)}}, r"holds the state \['net', 'optimizer', 'scheduler'\]"),
        ({"state": {"net": nn.Linear(1, 1)}}, "does not fit 'net'"),
    ]:
        with pytest.raises(InputError, match=message):
            Script().train(**keywords)
    for flags in (["--resume", "run"], ["--config", "run/config.toml"], ["--resume", "."]):
        assert main(flags) == 2
        assert "Run that script again" in capsys.readouterr().err
    assert files() == before

    with pytest.raises(InputError, match=r"but this run has \[\]"):
        Script().train(512, state={})
    assert Checkpoint.read(Path("run")).record["steps"] == 256
    assert not Script().train(options={}).interrupted  # three players is the default


def test_a_script_takes_no_folder_that_is_in_other_use():
    parlour_train.train("gofish", steps=256, imitate=0, out="ours", quiet=True, **TINY)
    Path("notes").mkdir()
    Path("notes/ideas.txt").touch()
    for folder, message in [("ours", "run of parlour-train"), ("notes", "not a run")]:
        with pytest.raises(InputError, match=message), Run(folder, "gofish", steps=512):
            pass
    assert [path.name for path in Path("notes").iterdir()] == ["ideas.txt"]

    def open_again(run):
        with pytest.raises(InputError, match="another process"):
            Script().train()

    Script().train(128, after_step=open_again)


def test_a_script_that_ended_normally_has_finished():
    assert not Script().train(200).interrupted
    with Run(
        "run-short", "gofish", steps=200, **QUICK
    ) as run:  # A loop of whole rollouts may stop short of the budget.
        run.steps += 128
        run.update(Network(GAME, 8, 8))
    assert not run.result.interrupted
    assert (len(runs_of("r*")), runs_of("r*").unfinished) == (2, [])


def test_a_run_with_no_state_cannot_be_extended():
    Script().train(128, state=None)
    with pytest.raises(InputError, match="was given no `state`"):
        Script().train(256, state=None)


@pytest.mark.skipif(sys.platform == "win32", reason="A process there cannot send itself these signals.")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_at_its_next_update(stop, capsys):
    script, handler = Script(), signal.getsignal(stop)
    with pytest.raises(KeyboardInterrupt):
        script.train(10**6, quiet=False, after_step=lambda run: run.steps == 384 and os.kill(os.getpid(), stop))
    assert "saved at step 384. Run the script again" in capsys.readouterr().err
    assert signal.getsignal(stop) is handler
    saved = Checkpoint.read(Path("run")).state_dict("net")
    torch.testing.assert_close(saved, dict(script.net.state_dict()), rtol=0, atol=0)
    assert Script().train(512).agent.about["training"]["resumed_at"] == [384]


def test_an_error_in_the_script_leaves_the_last_checkpoint():
    def fail_late(run):
        if run.steps == 256:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        Script().train(10**6, after_step=fail_late)
    assert Checkpoint.read(Path("run")).record["steps"] == 128


def test_a_collectors_options_are_for_training_only():
    with Run("run", "gofish", steps=1, options={"num_players": 2}, **QUICK) as run:
        games = run.collector(4, opponents=Lineup("self", "random", None), again_on_book=True)
        assert games.games.num_players == 4
        assert [rules.num_players for rules in run.collector(2, players=[3, 5]).games.mix] == [3, 5]
        with pytest.raises(InputError, match="events and memory to Run itself"):
            run.collector(events=8)
        run.update(Network(GAME, 8, 8))
    about = run.result.agent.about
    assert (about["options"]["num_players"], about["options"]["again_on_book"]) == (2, False)
    assert sorted(about["trained_on"]["num_players"]) == [2, 3, 4, 5]


@pytest.mark.slow
def test_a_script_may_train_a_greedy_policy_on_events():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.logits = nn.Linear(GAME.layout.size + 1, GAME.actions)

        def forward(self, observations, events):
            return self.logits(torch.cat([observations, events[:, -1, :1].float()], dim=1))

    with Run("run", "gofish", steps=1, events=4, memory=False, greedy=True, **QUICK) as run:
        rollout = run.collector(4).collect(lambda seen, masks, events: masks * 0.0, 8)
        run.update(Net())
    agent = parlour_agents.load("run")
    assert rollout.events.shape[1] == agent.observation_options.events == 4
    assert (agent.greedy, agent.observation_options.memory) == (True, False)


class Holder:
    def __init__(self, value=None):
        self.value = value

    def state_dict(self):
        return self.value

    def load_state_dict(self, value):
        self.value = value


def test_a_checkpoint_gives_back_each_kind_of_value(tmp_path):
    record = {"config": {}, "steps": 0, "seconds": 0, "rows": [], "resumed_at": [], "notes": {}}
    plain = {1: (0.9, float("inf")), "1": [None, True, "x"], (2, 3): {"tensor": 2**100}}
    tensors = {0: torch.ones(2, dtype=torch.bfloat16) / 3, "0": torch.eye(3)[:, 1], "flag": torch.tensor(True)}
    state = {"plain": Holder(plain), "tensors": Holder(tensors), "record": Holder(np.arange(3))}
    Checkpoint.of(record, state).write(tmp_path)
    stored = Checkpoint.read(tmp_path)
    assert stored.state_dict("plain") == plain
    torch.testing.assert_close(stored.state_dict("tensors"), tensors, rtol=0, atol=0)
    assert stored.state_dict("record").tolist() == [0, 1, 2]


def test_misuse_of_a_run_is_explained():
    with pytest.raises(InputError, match="state_dict and load_state_dict"):
        Run("run", "gofish", steps=1, state={"rate": 0.1})
    with pytest.raises(InputError, match="state must be a dict"):
        Run("run", "gofish", steps=1, state=nn.Linear(1, 1))
    with pytest.raises(InputError, match="steps must be"):
        Run("run", "gofish", steps=0)
    with pytest.raises(OrderError, match="only inside its block"):
        Run("run", "gofish", steps=1).collector()
    assert not Path("run").exists()
    with pytest.raises(InputError, match=r"before any call of run\.update"), Run("run", "gofish", steps=1, **QUICK):
        pass
    with pytest.raises(InputError, match=r"logits of shape \(\d+, 52\)"), Run("run", "gofish", steps=1, **QUICK) as run:
        run.update(nn.Linear(GAME.layout.size, 7))
    with pytest.raises(InputError, match=r"odd/rate is <function.*never pickled"):
        Script().train(state={"odd": Holder({"rate": lambda: 1})})


@pytest.mark.slow
def test_the_example_learns_and_carries_on():
    train = runpy.run_path(str(EXAMPLE))["train"]
    train("myshipsails", 30_000, "run")
    result = train("myshipsails", 80_000, "run")
    assert result.agent.about["training"]["resumed_at"] == [32_768]
    assert result.payoffs["random"].low > 0.1


TOY_LEARNER = """
import torch

from parlour_train.learners import Learner
from parlour_train.models.trained_network import make_network


def train(run, callbacks):
    network = make_network(run.config)
    optimizer = torch.optim.SGD(network.parameters(), run.config.settings.learning_rate)
    run.add_state({"network": network, "optimizer": optimizer})
    games = run.collector(run.config.settings.n_envs)
    run.update(network)
    while run.steps < run.total:
        rollout = games.collect(lambda seen, masks: network(torch.as_tensor(seen)), 64)
        logits, _ = network(torch.as_tensor(rollout.observations))
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.as_tensor(rollout.actions)).backward()
        optimizer.step()
        run.update(network)


LEARNER = Learner(train)
"""
WITH_TOY = """
import parlour_train.learners
parlour_train.learners.__path__.append("more_learners")
from parlour_train.cli import main
flags = "--game gofish --algo toy --steps 128 --lineup heuristic --out run --set n_envs=8 eval_deals=2 evaluations=2"
assert main(flags.split()) == main("--resume run --steps 256".split()) == 0
"""


@pytest.mark.slow
def test_a_new_algorithm_is_one_file():
    Path("more_learners").mkdir()
    Path("more_learners/toy.py").write_text(TOY_LEARNER)
    subprocess.run([sys.executable, "-c", WITH_TOY], check=True)
    about = parlour_agents.load("run").about
    training = about["training"]
    assert (training["config"]["algo"], training["steps"], training["resumed_at"]) == ("toy", 256, [128])
    assert "--algo toy" in training["command"]
    assert about["trained_on"]["num_players"] == [2]


def test_every_public_name_is_at_the_root():
    for name in parlour_train.__all__:
        assert getattr(parlour_train, name).__name__ == name
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        _ = parlour_train.nothing
