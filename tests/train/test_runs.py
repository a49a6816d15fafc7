"""A run is never lost or misdescribed."""

import contextlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from guests import First
from helpers import GAMES, TINY, TINY_FLAGS, VARIANTS
from torch.overrides import TorchFunctionMode

import parlour_agents
import parlour_envs
import parlour_train
from parlour_train.cli import main
from parlour_train.launch import sweeps
from parlour_train.learners.common.self_play import MOST_SNAPSHOTS
from parlour_train.models.network import Network
from parlour_train.runs.checkpoints import LARGEST_CHECKPOINT
from parlour_train.runs.config import load_config
from parlour_train.runs.folders import CHECKPOINT
from parlour_train.runs.settings import Settings

pytestmark = pytest.mark.usefixtures("elsewhere")


def train(out="run", game="gofish", steps=256, **settings):
    return parlour_train.train(game, steps=steps, out=out, quiet=True, **TINY | settings)


@pytest.mark.parametrize("name", GAMES)
def test_every_config_survives_the_round_trip(name):
    unset = {option: None for option, allowed in parlour_envs.GAMES[name].options.allowed().items() if allowed.optional}
    for options in [{}, unset, *VARIANTS.get(name, [])]:
        for settings in (
            {"opponents": ['a "b"\\\n\U0001f0a1', "self"], "players": []},
            {"exploit": "x = True", "from_target": False},
            {"opponents": {"ppo": 1, None: 2}},
        ):
            config = load_config(name, None, options, settings)
            Path("config.toml").write_text(config.as_toml(), encoding="utf-8")
            again = load_config(None, "config.toml", {}, {})
            assert (again, again.mix) == (config, config.mix)


def test_none_overrides_the_shaping():
    assert {each.deals for each in load_config("tuxedo", None, {}, {}).mix} == {1}
    Path("config.toml").write_text(load_config("tuxedo", None, {"deals": None}, {}).as_toml())
    assert {each.deals for each in load_config(None, "config.toml", {}, {}).mix} == {None}


@pytest.mark.parametrize("role", ["opponents", "exploit"])
def test_a_run_needs_nothing_outside_its_folder(role, monkeypatch):
    parlour_agents.load("ppo", "gofish").save("here/k1")
    monkeypatch.chdir("here")
    first = train(**{role: "k1"})
    monkeypatch.chdir("..")
    shutil.rmtree("here/k1")
    assert parlour_train.train(config="here/run/config.toml", quiet=True).agent.version == first.agent.version
    assert main(["--resume", "here/run", "--steps", "512"]) == 0


def test_opponents_that_are_code_must_be_named_again(capsys):
    train(opponents=["self", "guests:First"])
    assert main(["--resume", "run"]) == main(["--resume", "run", "--opponents", "self", "random"]) == 2
    assert capsys.readouterr().err.count("--opponents self guests:First") == 2
    assert main(["--resume", "run", "--opponents", "self", "guests:First"]) == 0
    impostor = First()
    impostor.name = "random"
    train("objects", opponents=[impostor, parlour_agents.load("ismcts:3", "gofish")])
    with pytest.raises(ValueError, match=r"--opponents .<random>. ismcts-v0:3"):
        parlour_train.resume("objects")


def test_fewer_steps_than_were_made_are_refused():
    train(steps=500)
    files = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    with pytest.raises(ValueError, match="made 512 steps already"):
        parlour_train.resume("run", steps=100)
    assert all(path.read_bytes() == content for path, content in files.items())
    assert "resumed_at" not in parlour_train.resume("run", quiet=True).agent.about["training"]
    assert parlour_train.resume("run", quiet=True, steps=600).agent.about["training"]["resumed_at"] == [512]


def test_a_folder_that_was_left_just_after_the_start_can_be_used():
    Path("run/checkpoint").mkdir(parents=True)
    Path("run/.0123.tmp").touch()
    assert main(["--game", "gofish", "--steps", "256", "--out", "run", *TINY_FLAGS]) == 0


def test_the_largest_network_makes_a_checkpoint_that_can_be_loaded():
    widest = Settings.allowed()["width"].high
    for game in parlour_envs.registry.OURS:
        with torch.device("meta"):
            numbers = sum(each.numel() for each in Network(game, widest, widest).state_dict().values())
        assert 4 * numbers * (MOST_SNAPSHOTS + 4) < LARGEST_CHECKPOINT


def test_a_curve_or_log_that_cannot_be_written_does_not_end_a_run():
    train()
    shutil.rmtree("run/tensorboard")
    Path("run/tensorboard").touch()
    for name in ("progress.csv", "curve.png"):
        Path("run", name).unlink()
        Path("run", name).mkdir()
    with pytest.warns(UserWarning, match="The run goes on") as caught:
        parlour_train.resume("run", quiet=True, steps=1024)
    assert all(name in str([str(each.message) for each in caught]) for name in ("progress.csv", "curve.png", "tensorb"))
    assert json.loads(Path("run/agent.json").read_text())["training"]["steps"] == 1024


def test_training_uses_no_operation_that_apple_gpus_lack():
    class WithoutTake(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            assert function not in (torch.take, torch.Tensor.take)
            return function(*arguments, **keywords or {})

    with WithoutTake():
        assert not train(game="gofish", algo="dqn").interrupted


def test_a_worker_with_no_shared_disk_posts_the_whole_run_back(monkeypatch):
    posted = {}
    channel = SimpleNamespace(post=lambda message: posted.update(message[1]), stop_wanted=lambda: False)
    monkeypatch.setattr(sweeps, "workers", SimpleNamespace(channel=channel, forwarding_stop=contextlib.nullcontext))
    train(imitate=0)
    config = load_config(None, "run/config.toml", {}, {"steps": 512})
    files = {CHECKPOINT: Path("run", CHECKPOINT).read_bytes()}
    report, was_stopped = sweeps._train_in_worker(config, Path("far/away"), True, files)
    assert not was_stopped and f"saved in {Path('far/away')}" in report and not Path("far").exists()
    training = json.loads(posted[Path("agent.json")])["training"]
    assert (training["resumed_at"], "final" in training) == ([256], True)
    assert {CHECKPOINT, Path("curve.png"), Path("progress.csv")} <= set(posted)
