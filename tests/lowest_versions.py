"""The main jobs, for `python examples/run_all.py --only lowest`, which installs the lowest version of each dependency.

The name of this file keeps it out of the usual tests, which cover the same jobs with the newest versions.
"""

import importlib.metadata
import runpy
from pathlib import Path

import pytest
from packaging.version import Version

import parlour_train
from parlour_agents import match, record, review

PINS = runpy.run_path(str(Path(__file__).parent.parent / "examples/run_all.py"))["lowest_versions"]()
SHORT = {"steps": 2048, "n_envs": 32, "n_steps": 8, "batch_size": 64, "imitate": 0, "eval_deals": 10, "evaluations": 1}


@pytest.mark.parametrize("pin", PINS)
def test_the_lowest_version_is_installed(pin):
    name, version = pin.split("==")
    assert Version(importlib.metadata.version(name)) == Version(version)


def test_a_match_on_two_workers():
    (verdict,) = match("gofish", ["ppo", "random"], deals=1100, workers=2).comparisons
    assert (verdict.ahead, verdict.significant) == ("ppo", True)


@pytest.mark.parametrize("settings", [{}, {"policy": "mlp"}, {"algo": "dqn"}], ids=str)
def test_a_short_training(settings, tmp_path):
    parlour_train.train("gofish", out=tmp_path / "run", **SHORT | settings)
    assert match("gofish", [tmp_path / "run", "random"], deals=10).faults == []


def test_a_language_model(model):
    result = match("gofish", ["llm:mock", "ppo"], deals=2, options={"num_players": 2}, judged=True, judging_time=1)
    assert result.usage["llm:mock"].bad_share == 0
    assert len(model.requests) == len(result.transcript) > 0


def test_a_recording_and_a_review(tmp_path):
    games = record("gofish", "ppo", games=2)
    games.save(tmp_path / "games.npz")
    assert review(games.load(tmp_path / "games.npz").replay(1), rollouts=128).moves
