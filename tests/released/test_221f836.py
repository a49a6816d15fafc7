"""The two promises: programs keep working, and data keeps opening. See `released/README.md`."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pins
import pytest

import parlour_envs
import parlour_train
from parlour_agents import load
from parlour_envs.seating.batch_runner import BatchRunner
from parlour_envs.testing import check_game

RELEASED = Path(__file__).parent


def released(name):
    return json.loads((RELEASED / f"{name}.json").read_text())


GAMES = list(dict.fromkeys(setup.split()[0] for setup in released("games")))


def holds(found, expected):
    """Whether `found` has all that `expected` has. It may have more keys."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == (pytest.approx(expected) if isinstance(expected, float) else expected)


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("name", GAMES)
def test_games_play_as_released(name):
    for setup, digest in released("games").items():
        game, _, options = setup.partition(" ")
        assert game != name or pins.game_digest(game, json.loads(options)) == digest, setup


class Pinned:
    """Draws that no version of NumPy can change."""

    def __init__(self):
        self.drawn = 0

    def integers(self, high, size=None):
        self.drawn += 1
        return (np.arange(size or len(high)) * 2_654_435_761 + self.drawn * 40_503) % high


def play_digest(agent):
    games = parlour_envs.batch(agent.game, 8, seed=0, autoreset=False, copy=False, max_cycles=80)
    runner = BatchRunner(games, games.reset(), [agent], [Pinned()])
    runner.seated[:] = 0
    runner.play_to_end()
    return hashlib.sha256(b"".join(games.tables[key].tobytes() for key in ("scores", "steps", "rng"))).hexdigest()[:12]


@pytest.mark.parametrize("name", GAMES)
def test_versioned_agents_play_as_released(name):
    pinned = released("agents")[name]
    for kind, digest in pinned["play"].items():
        assert (load(kind, name).version if kind == "ppo-v0" else play_digest(load(kind, name))) == digest, kind
    assert pins.policy_sample(load("ppo-v0", name)) == pytest.approx(pinned["policy"], abs=2e-3)


def without(found, keys):
    if isinstance(found, dict):
        return {key: without(value, keys) for key, value in found.items() if key not in keys}
    return [without(each, keys) for each in found] if isinstance(found, list) else found


def test_matches_give_the_same_results():
    """The release's intervals were wrong for several runs, and could contradict its verdicts."""
    now, before = pins.match_results(), released("match")
    assert holds(now, without(before, {"low", "high", "p_value", "significant", "deals_needed"}))
    for old, new in zip(before, now, strict=True):
        assert set(old["comparisons"][0]) <= set(new["comparisons"][0])
        for each, same in (
            zip(old["agents"], new["agents"], strict=True) if not old["comparisons"][0]["over_runs"] else ()
        ):
            assert (same["low"], same["high"]) == pytest.approx((each["low"], each["high"]), abs=0.05)


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_stored_run_plays_resumes_and_repeats(algo, tmp_path):
    run, pinned = shutil.copytree(RELEASED / algo, tmp_path / "run"), released("agents")[algo]
    agent = load(run)
    assert (agent.version, pins.policy_sample(agent)) == (pinned["version"], pytest.approx(pinned["policy"], abs=2e-3))
    restored = parlour_train.resume(run, quiet=True).agent
    assert pins.policy_sample(restored) == pytest.approx(pinned["policy"], abs=2e-3)
    longer = parlour_train.resume(run, quiet=True, steps=768).agent.about["training"]
    assert (longer["steps"], longer["progress"][:2]) == (768, agent.about["training"]["progress"])
    again = parlour_train.train(config=RELEASED / algo / "config.toml", out=tmp_path / "again", quiet=True)
    assert holds(again.agent.about["training"]["config"], agent.about["training"]["config"])


@pytest.mark.slow
def test_a_game_with_the_released_vocabulary_works():
    """The first manual's own example, which its program gave to `batch`."""
    names = {"__name__": "__main__"}
    exec((RELEASED / "swap.txt").read_text(), names)
    assert names["games"].standing().sum(axis=1) == pytest.approx(0)
    assert check_game(names["SWAP"]).unchecked == []


def test_a_stored_replay_opens():
    assert parlour_envs.from_replay(released("replay")).replay() == released("replay")


def test_a_stored_suite_and_its_results_open(parlour, tmp_path):
    results = shutil.copytree(RELEASED / "results", tmp_path / "results")
    flags = ["--suite", RELEASED / "suite.toml", "--results", results, "--out", tmp_path, "--workers", 1]
    assert f"found {len(list(results.rglob('*.json')))} stored" in parlour("leaderboard", *flags)[1]
    (now,), (before,) = json.loads((tmp_path / "results.json").read_text())["games"], released("board")["games"]
    assert holds(now, {key: before[key] for key in ("game", "suite", "options", "panel")})
    by_version = {agent["version"]: agent for agent in now["agents"]}
    for agent in before["agents"]:  # newer agents have joined them, which moves ranks and ratings
        assert set(agent) <= set(found := by_version[agent["version"]])
        assert holds(found, {key: agent[key] for key in ("deals", "by_seat", "mean")})
        assert holds(found["against"], {name: {"mean": each["mean"]} for name, each in agent["against"].items()})
