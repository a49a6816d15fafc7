"""Whom our learners train against: weights, self-play and lineups."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, TINY_FLAGS
from stable_baselines3.common.callbacks import BaseCallback

import parlour_agents
import parlour_train
from parlour_envs import InputError, Lineup
from parlour_envs.seating.opponent_mix import LEARNER
from parlour_train.cli import main
from parlour_train.launch.command_lines import resume_command
from parlour_train.runs.config import load_config

pytestmark = pytest.mark.usefixtures("elsewhere")


class FirstTables(BaseCallback):
    """Notes who sits in each seat as the first rollout starts, and then ends the training."""

    def _on_rollout_start(self):
        games = getattr(self.model, "collector", None) or self.model.env.unwrapped
        names = [agent.name for agent in games._runner.agents]
        seated = games._runner.seated
        self.tables = [["learner" if index == LEARNER else names[index] for index in table] for table in seated]

    def _on_step(self):
        return False


def first_tables(algo, opponents, **settings):
    watcher = FirstTables()
    sizes = TINY | {"n_envs": 2000, "n_steps": 1, "buffer_size": 1000, "width": 4, "item_width": 4, "imitate": 0}
    parlour_train.train("gofish", algo=algo, opponents=opponents, callback=watcher, quiet=True, **sizes | settings)
    return watcher.tables


def share_of_episodes(tables, opponent):
    episodes = np.array([table.count("learner") for table in tables])
    return episodes[[opponent in table for table in tables]].sum() / episodes.sum()


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
@pytest.mark.parametrize(
    ("opponents", "shares"),
    [
        ({"self": 5, "heuristic": 3, None: 2}, {"heuristic-v0": 0.3, "random-v0": 0.2}),
        (["heuristic", "self", "heuristic", None], {"heuristic-v0": 0.5, "random-v0": 0.25}),
    ],
)
def test_a_weight_is_a_share_of_the_learners_episodes(algo, opponents, shares):
    tables = first_tables(algo, opponents, players=[4])
    assert {name: share_of_episodes(tables, name) for name in shares} == pytest.approx(shares, abs=0.04)


def test_past_selves_take_their_share_of_self_play():
    tables = first_tables("ppo", {"self": 1, "random": 1}, players=[3], past_share=0.4)
    assert share_of_episodes(tables, "neural") == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(("algo", "own_seats"), [("ppo", {"learner", "neural"}), ("dqn", {"neural"})])
def test_a_lineup_seats_each_agent_going_left_whatever_the_presets_players(algo, own_seats):
    tables = first_tables(algo, Lineup("heuristic", "self", None))
    assert {len(table) for table in tables} == {4}
    going_left = {tuple(np.roll(table, 1 - table.index("heuristic-v0"))) for table in tables}
    assert going_left == {("learner", "heuristic-v0", own, "random-v0") for own in own_seats}


def test_a_run_with_lineups_is_resumed_and_repeated_from_its_own_folder():
    parlour_agents.load("ppo", "gofish").save("rival")
    opponents = {Lineup("rival", "self", "ppo"): 3, "heuristic": 1}
    first = parlour_train.train("gofish", opponents=opponents, steps=256, imitate=0, out="run", quiet=True, **TINY)
    training = first.agent.about["training"]
    assert training["config"]["opponents"] == [{"lineup": ["rival", "self", "ppo-v1"]}, "heuristic-v0"]
    assert (first.agent.about["options"]["num_players"], first.agent.about["trained_on"]["num_players"]) == (4, [4])
    assert main([*shlex.split(training["command"])[1:], "--out", "by-command"]) == 0
    shutil.rmtree("rival")
    again = parlour_train.train(config="run/config.toml", quiet=True)
    assert again.agent.version == first.agent.version == parlour_agents.load("by-command").version
    assert main(["--resume", "run", "--steps", "512"]) == 0
    assert not parlour_train.resume("run", opponents=opponents, quiet=True).interrupted
    with pytest.raises(InputError, match="keeps its agents"):
        parlour_train.resume("run", opponents=[Lineup("ppo", "self", "rival"), "heuristic"])


def test_a_sweep_takes_a_lineup_and_its_code_must_be_named_again(capsys):
    lineup = ["--lineup", "guests:First", "random"]
    flags = ["--game", "gofish", "--seeds", "0", "--steps", "256", "--out", "sweep", *TINY_FLAGS, "imitate=0"]
    assert main([*flags, *lineup]) == 0
    assert main(["--resume", "sweep", "--steps", "512"]) == 2
    assert "--lineup guests:First random-v0" in capsys.readouterr().err
    assert main(["--resume", "sweep", "--steps", "512", *lineup]) == 0
    assert parlour_agents.load("sweep/seed-0").about["training"]["steps"] == 512
    config = load_config(None, "sweep/seed-0/config.toml", {}, {})
    assert resume_command(Path("sweep"), [config]).endswith("--lineup guests:First random-v0")


@pytest.mark.parametrize(
    "text",
    [
        'opponents = { lineup = ["ppo", "self"] }',
        'opponents = [{ Lineup = ["PPO", "self"] }]',
        '[[opponents]]\nlineup = ["ppo-v1", "self"]',
    ],
)
def test_a_config_file_names_a_lineup(text):
    Path("config.toml").write_text(text)
    config = load_config("gofish", "config.toml", {}, {})
    assert config.settings.opponents == (Lineup("ppo-v1", "self"),)
    Path("config.toml").write_text(config.as_toml())
    assert load_config(None, "config.toml", {}, {}) == config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exploit": Lineup("ppo", "random")}, "exploit cannot take a Lineup"),
        ({"opponents": [Lineup("ppo"), Lineup("ppo", "ppo")]}, "same length"),
        ({"opponents": Lineup(*["ppo"] * 7)}, "num_players must be"),
        ({"opponents": [["ppo", "random"]]}, "A lineup is written"),
        ({"opponents": {"ppo": 1}, "weights": [2]}, "given twice"),
        ({"opponents": []}, "at least one agent"),
    ],
)
def test_bad_opponents_are_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        parlour_train.train("gofish", **settings)
    assert not Path("runs").exists()


def test_a_sweeps_resume_command_suits_games_with_different_versions_of_ppo():
    configs = [load_config(game, None, {}, {"opponents": ["ppo", "guests:First"]}) for game in ("gofish", "oldmaid")]
    assert resume_command(Path("runs"), configs).endswith("--opponents ppo guests:First")
    assert resume_command(Path("runs"), configs[:1]).endswith("--opponents ppo-v1 guests:First")
