"""A run may start from a trained agent, and always says so."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, TINY_FLAGS

import parlour_agents
import parlour_train
from parlour_agents.policies.samples import sample_decisions
from parlour_agents.policies.trained_agent import ValueHead
from parlour_envs import InputError
from parlour_train.cli import main
from parlour_train.models.network import Network
from parlour_train.runs.config import load_config
from parlour_train.runs.folders import write_config

pytestmark = pytest.mark.usefixtures("elsewhere")
QUICK = TINY | {"evaluations": 1, "exploitability": "never"}
FROZEN = 1e-9  # With this learning rate, a run ends as it started.


def train(out="run", **settings):
    return parlour_train.train("gofish", steps=256, out=out, quiet=True, **QUICK | settings).agent


def is_same_network(one, other):
    return all(np.allclose(one.weights[name], other.weights[name], atol=1e-3) for name in other.weights)


def test_a_run_starts_from_a_shipped_agent_and_its_command_repeats_it():
    shipped = parlour_agents.load("ppo", "gofish")
    agent = train(init="ppo", options={"num_players": 4}, learning_rate=FROZEN)
    assert is_same_network(agent, shipped)
    training = agent.about["training"]
    assert (training["config"]["init"], training["config"]["init_version"]) == ("ppo-v1", shipped.version)
    assert f"--init ppo-v1 --set init_version={shipped.version}" in training["command"]
    assert main([*shlex.split(training["command"])[1:], "--out", "again"]) == 0
    assert parlour_agents.load("again").version == agent.version


def test_the_agent_fixes_the_network_and_the_user_keeps_other_settings():
    settings = load_config("tuxedo", None, {}, {"init": "ppo-v1"}).settings
    assert (settings.width, settings.item_width, settings.learning_rate) == (96, 64, 0.0005)
    settings = load_config("gofish", None, {}, {"init": "ppo", "learning_rate": 0.01}).settings
    assert (settings.imitate, settings.learning_rate) == (0, 0.01)
    config = load_config("gofish", None, {}, {"init": "ppo-v0", "exploit": "ppo-v1"})
    assert config.starting_agent.version == parlour_agents.load("ppo-v0", "gofish").version


def test_a_resumed_run_neither_needs_its_start_nor_goes_back_to_it():
    parlour_agents.load("ppo", "gofish").save("Start")
    first = train(init="Start", learning_rate=0.1)
    shutil.rmtree("Start")
    repeated = load_config(None, "run/config.toml", {}, {})
    assert repeated.starting_agent.version == first.about["training"]["config"]["init_version"]
    shutil.rmtree("run/init")
    resumed = parlour_train.resume("run", quiet=True).agent
    assert is_same_network(resumed, first)
    assert not is_same_network(resumed, parlour_agents.load("ppo", "gofish"))
    assert "--init Start" in resumed.about["training"]["command"]


def test_a_run_that_never_began_starts_from_its_own_copy():
    start = parlour_agents.load("ppo-v0", "gofish")
    start.save("start")
    config = load_config("gofish", None, {}, QUICK | {"init": "start", "steps": 256, "learning_rate": FROZEN})
    write_config(config, Path("sweep/.waiting/seed-0"))
    shutil.rmtree("start")
    assert main(["--resume", "sweep"]) == 0
    assert is_same_network(parlour_agents.load("sweep/seed-0"), start)


def test_dqn_starts_from_its_own_kind_of_agent():
    first = train("first", algo="dqn", width=8, reads=["hand"], memory=False)
    second = train(algo="dqn", init="first", learning_rate=FROZEN, seed=1)
    assert is_same_network(second, first)
    assert (second.summary_fields, second.observation_options) == (first.summary_fields, first.observation_options)
    with pytest.raises(InputError, match=r"Q-values, which ppo does not learn\. Use --algo dqn"):
        train("third", init="first/best")


def test_the_value_head_is_rescaled_or_else_replaced():
    agent = parlour_agents.load("ppo-v1", "gofish")
    observations, _, _ = sample_decisions(agent.game, agent.observation_options)
    _, expected = agent.network(observations, np.arange(len(observations)))

    def values(head):
        network = Network(agent.game, 64, 32, agent.summary_fields)
        network.value = head
        network.start_from(agent)
        return network(torch.as_tensor(observations))[1].detach().numpy() * head.scale

    assert np.allclose(values(ValueHead("outcome", 10.0)), expected, atol=1e-4)
    assert not np.allclose(values(ValueHead("score", 1.0)), expected, atol=0.01)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--init heuristic", "does not have the weights of Parlour's default network"),
        ("--init nowhere", "'nowhere'"),
        ("--init guests:First", "Choose a trained agent of ours"),
        ("--init llm:any", "Choose a trained agent of ours"),
        ("--init ppo --algo dqn", "Use --algo ppo"),
        ("--init ppo --seeds 0-1 --set width=8", "own width=64, not width=8"),
        ("--init ppo --set events=8", "own events=0"),
        ("--init ppo --set policy=mlp", "do not fit the policy mlp"),
        ("--init ppo --set imitate=100", "would undo the start"),
        ("--init ppo --set init_version=neural-0", "init_version asks for neural-0"),
        ("--init ppo --exploit ppo --set from_target=true", "not both"),
        ("--init ppo --track features-v1", "starts from nothing, so it cannot take init"),
    ],
)
def test_a_bad_start_is_refused_before_anything_is_written(flags, message, capsys):
    tiny = [] if "--track" in flags else TINY_FLAGS
    assert main(["--game", "gofish", "--out", "run", *tiny, *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("run").exists()
