"""ONNX graphs run in a child process, where a crash harms only the agent that caused it."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from test_custom_networks import entry

import parlour_agents
from parlour_agents.policies import onnx_process
from parlour_envs import InputError

pytestmark = pytest.mark.usefixtures("elsewhere")
ROWS = np.random.default_rng(0).random((3, 195), np.float32), np.ones((3, 52), np.int8)

# `unit` is 1 in any real observation, but nothing can know that before the graph runs.
START = "most = ReduceMax<keepdims=0>(own) \n top = Ceil(most) \n unit = Cast<to=7>(top) \n"
END = "\n floats = Cast<to=1>(result) \n sum = ReduceSum<keepdims=0>(floats) \n logits = Add(own, sum)"
OVERFLOWING = f"least = Constant<value_ints=[{-(2**63)}]>() \n minus = Constant<value_ints=[-1]>() \n"


def ones(name, *shape):
    sizes = f"{name}_shape = Constant<value_ints={list(shape)}>() \n"
    return f"{sizes} {name}_zeros = ConstantOfShape({name}_shape) \n {name} = Add({name}_zeros, top) \n"


CRASHES = {
    "divides": OVERFLOWING + "divisor = Mul(minus, unit) \n result = Div(least, divisor)",
    "folds": OVERFLOWING + "result = Div(least, minus)",
    "convolves": ones("x", 1, 0, 4) + ones("w", 1, 0, 2) + "result = Conv<group=0>(x, w)",
    "recurs": ones("x", 0, 1, 3) + ones("w", 1, 6, 3) + ones("r", 1, 6, 2) + "result = GRU<hidden_size=2>(x, w, r)",
}
PLAY = """
import parlour_agents

for name in ("folds", "convolves", "recurs"):
    try:
        parlour_agents.load(name).probabilities([[0.5] * 195], [[1] * 52])
    except ValueError as refusal:
        print(refusal)
result = parlour_agents.match("gofish", ["sound", "random", "divides"], deals=2, workers=1)
print(*result.faults)
print(sorted(result.payoffs))
"""


@pytest.mark.slow
def test_a_graph_that_crashes_onnxruntime_is_named_and_the_other_agents_are_scored():
    entry("logits = Neg(own)", "sound")
    for name, body in CRASHES.items():
        entry(START + body + END, name)
    *refusals, fault, scored = subprocess.check_output([sys.executable, "-c", PLAY], text=True).splitlines()
    # Each of these graphs crashes onnxruntime 1.32. Another version may raise an error instead.
    assert len(refusals) == 3 and all("onnxruntime" in line for line in [*refusals, fault])
    assert ("divides" in fault, scored) == (True, "['random', 'sound']")


@pytest.mark.slow
def test_telemetry_is_off_unless_the_user_has_chosen():
    code = "import os, parlour_agents; print(os.environ.get('ORT_DISABLE_TELEMETRY'))"
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    for environment, expected in [(unset, "1"), (unset | {"ORT_DISABLE_TELEMETRY": "0"}, "0")]:
        assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == expected


def numbered_agents(count):
    body = "n = Constant<value_float={}.0>() \n logits = Mul(own, n)"
    return [parlour_agents.load(entry(body.format(number), f"agent{number}")) for number in range(count)]


@pytest.fixture
def commands(monkeypatch):
    sent, send = [], onnx_process._runtime._send
    monkeypatch.setattr(onnx_process._runtime, "_send", lambda *request: sent.append(request[0]) or send(*request))
    return sent


def test_any_number_of_agents_keep_their_graphs_open_and_the_rest_are_closed(commands):
    agents = numbered_agents(20)
    commands.clear()
    for agent in agents * 2:
        agent.probabilities(*ROWS)
    assert commands == ["run"] * 40
    keys = [agent._graph.key for agent in agents]
    del agents, agent
    parlour_agents.load(entry("logits = Cos(own)"))
    assert [key for key in keys if key in onnx_process._runtime._open_keys] == keys[-16:]


def answer(agent):
    return agent.probabilities(*ROWS).tolist()


@pytest.mark.slow
def test_agents_play_on_in_threads_in_forks_and_after_the_child_is_lost():
    agents = numbered_agents(4)
    expected = list(map(answer, agents))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(answer, agents * 20)) == expected * 20
    with multiprocessing.get_context("fork").Pool(1) as forks:
        assert forks.map(answer, agents) == expected
    onnx_process._runtime._child.kill()
    assert list(map(answer, pickle.loads(pickle.dumps(agents)))) == expected


@pytest.mark.slow
def test_an_interrupted_request_does_not_answer_the_next(monkeypatch):
    first, second = numbered_agents(2)
    expected = answer(second)

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pickle, "load", interrupt)
        answer(first)
    assert answer(second) == expected


def test_an_opset_that_is_too_new_is_refused_with_the_way_round():
    def newer(model):
        model.opset_import[0].version = 99

    with pytest.raises(InputError, match=r"opset 99 and IR version 8, which onnxruntime .* cannot run.*make_opsetid"):
        parlour_agents.load(entry("logits = Neg(own)", edit=newer))
    path = Path(entry("logits = Neg(own)"), "policy.onnx")
    onnx.save(onnx.helper.make_model(onnx.load(path).graph), path)
    try:
        parlour_agents.load("entry")
    except InputError as refusal:  # Whether the default is too new depends on the versions that are installed.
        assert f"opset {onnx.defs.onnx_opset_version()} " in str(refusal) and "make_opsetid" in str(refusal)
