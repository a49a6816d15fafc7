"""Networks of one's own, and ONNX agents from anyone."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from helpers import TINY, TINY_FLAGS
from onnx import parser
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import parlour_agents
import parlour_envs
import parlour_train
from parlour_agents.policies import onnx_graphs
from parlour_agents.policies.onnx_agent import OnnxAgent
from parlour_agents.policies.samples import sample_decisions
from parlour_envs import InputError
from parlour_train.cli import main
from parlour_train.runs.checkpoints import Checkpoint

pytestmark = pytest.mark.usefixtures("elsewhere")
GOFISH = parlour_envs.GAMES["gofish"]
OPSET = '<ir_version: 8, opset_import: ["" : 18]>'
FIRST_52 = "ends = Constant<value_ints=[52]>() \n one = Constant<value_ints=[1]>() \n zero = Constant<value_ints=[0]>()"


class Net(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.embed, self.attend = nn.Linear(15, 8), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.out = nn.Sequential(nn.BatchNorm1d(104), nn.LazyLinear(game.actions + 1))

    def forward(self, observations):
        out = self.out(self.attend(self.embed(observations.view(-1, 13, 15))).flatten(1))
        return out[:, 1:], out[:, 0]


class Odd(nn.Linear):
    def __init__(self, twist):
        super().__init__(195, 52)
        self.twist = twist

    def forward(self, observations):
        return self.twist(super().forward(observations)), observations[:, 0]


def entry(body, folder="entry", rows="N", more="", edit=None):
    """An agent for Go Fish, written by hand."""
    head = f"{OPSET} agent (float[{rows}, 195] observation{more}) => (float[N, 52] logits)"
    model = parser.parse_model(f"{head} {{ {FIRST_52} \n own = Slice(observation, zero, ends, one) \n {body} }}")
    if edit:
        edit(model)
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "policy.onnx").write_bytes(model.SerializeToString())
    Path(folder, "agent.json").write_text('\ufeff{"format": 2, "game": " GoFish", "game_version": 0}\r\n', "utf-8")
    return folder


@pytest.mark.slow
def test_your_own_network_trains_resumes_and_plays_without_torch(capsys):
    flags = ["--game", "gofish", "--steps", "256", "--out", "run", *TINY_FLAGS, "evaluations=1"]
    assert main([*flags, "policy=test_custom_networks:Net"]) == 0
    first = Checkpoint.read(Path("run"))
    assert main(["--resume", "run"]) == main(["--resume", "run", "--set", "policy=mlp"]) == 2
    assert "--set policy=test_custom_networks:Net" in capsys.readouterr().err
    module = Net(GOFISH)
    agent = parlour_train.resume("run", quiet=True, steps=512, policy=module).agent
    name = "policy/network.embed.weight"
    assert 0 < np.abs(Checkpoint.read(Path("run")).arrays[name] - first.arrays[name]).max() < 0.02
    seen, masks = sample_decisions(GOFISH)[:2]
    expected = module.eval()(torch.tensor(seen))[0].masked_fill(torch.tensor(masks == 0), -np.inf).softmax(1)
    assert agent.probabilities(seen, masks) == pytest.approx(expected.detach().numpy(), abs=1e-4)
    assert (parlour_agents.load("run").version, b"test_custom_networks" in agent.content) == (agent.version, False)
    code = (
        "import sys, parlour_agents as p; p.match('gofish', ['run', 'run/best'], 4); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_the_plain_network_learns():
    settings = {"n_envs": 256, "n_steps": 8, "imitate": 40_000, "eval_deals": 20, "evaluations": 1, "players": [4]}
    result = parlour_train.train("myshipsails", policy="MLP", steps=40_000, quiet=True, **settings)
    assert result.win_rates["random"].low > 0.5


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Odd(lambda logits: logits if logits.sum() > 0 else -logits), "cannot be exported to ONNX"),
        (Odd(lambda logits: logits + torch.rand_like(logits)), "RandomUniform"),
        (Odd(lambda logits: logits - logits.mean(0)), "mix rows"),
        (Odd(lambda logits: logits[:, :5]), r"must return logits of shape \(73, 52\)"),
        ("nowhere:Net", "Cannot make the policy"),
        ("transformer", "Unknown policy"),
    ],
)
def test_a_network_that_cannot_be_an_agent_is_refused_before_training(policy, message):
    with pytest.raises(InputError, match=message):
        parlour_train.train("gofish", policy=policy, quiet=True, **TINY)
    assert not list(Path().iterdir())


def test_sb3_models_are_exported_with_their_normaliser():
    env = VecNormalize(parlour_train.vec_env("gofish", num_envs=16, seed=0), clip_obs=2)
    model = MaskablePPO("MlpPolicy", env, n_steps=8, learning_rate=0.02, seed=0).learn(256)
    seen, masks = sample_decisions(GOFISH)[:2]
    expected = model.policy.get_distribution(torch.tensor(env.normalize_obs(seen)), masks).distribution.probs
    parlour_train.export(model, "gofish", "ppo1")
    assert parlour_agents.load("ppo1").probabilities(seen, masks) == pytest.approx(expected.detach().numpy(), abs=1e-4)
    dqn = DQN("MlpPolicy", parlour_envs.single_agent("gofish"), buffer_size=10)
    agents = parlour_train.export(dqn, "gofish", "dqn"), parlour_agents.from_sb3(dqn, "gofish")
    assert np.array_equal(*(agent.act(seen, masks, agent.rng) for agent in agents))


@pytest.mark.parametrize("name", ["gofish", "myshipsails"])
def test_no_call_holds_two_rows_of_one_deal(name, monkeypatch):
    game = parlour_envs.GAMES[name]
    head = f"(float[N, {game.layout.size}] observation, float[N, {game.actions}] action_mask) => (float[N, A] logits)"
    body = "zero = Constant<value_ints=[0]>() \n all = ReduceSum(action_mask, zero) \n logits = Add(action_mask, all)"
    content = parser.parse_model(f"{OPSET} g {head} {{ {body} }}").SerializeToString()
    agent, deal_of, calls = OnnxAgent(game, content), {}, []
    runner = parlour_envs.seating.batch_runner.BatchRunner
    run, move = agent._graph.run, runner.move

    def noting_move(self, *arguments):
        deal_of.clear()
        for seed, rows in zip(self.games.tables["seed"], self.step.observation, strict=True):
            for row in rows:
                deal_of.setdefault(row.tobytes(), set()).add(seed)
        return move(self, *arguments)

    def noting_run(inputs, call_sizes):
        for rows in np.split(inputs["observation"], np.cumsum(call_sizes)[:-1]):
            calls.append([min(seeds) for row in rows if len(seeds := deal_of[row.tobytes()]) == 1])
        return run(inputs, call_sizes)

    monkeypatch.setattr(runner, "move", noting_move)
    monkeypatch.setattr(agent._graph, "run", noting_run)
    parlour_agents.match(name, [agent, "random"], deals=80, options={"max_cycles": 6})
    assert all(len(set(deals)) == len(deals) for deals in calls)
    assert max(map(len, calls)) == 64


def test_a_graph_that_reads_other_rows_gets_none_when_deals_are_not_known():
    spy = parlour_agents.load(entry("all = ReduceSum(own, zero) \n logits = Add(own, all)"))
    alone = parlour_agents.load(entry("logits = Add(own, own)", "alone", rows=1))
    seen, masks = sample_decisions(GOFISH)[:2]
    assert np.array_equal(spy.probabilities(seen, masks), alone.probabilities(seen, masks))
    assert not np.array_equal(spy._logits(seen, masks, groups=[np.arange(73)]), alone._logits(seen, masks))


def outside(model):
    tensor = model.graph.initializer.add(name="secret", data_type=onnx.TensorProto.FLOAT, dims=[52])
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="agent.json")


def lying(model):
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("big", onnx.TensorProto.FLOAT, [1]))


SUMMED = "\n sum = ReduceSum<keepdims=0>(big) \n logits = Add(own, sum)"
FROM_DATA = "most = ReduceMax(own, zero) \n row = ReduceMax<keepdims=0>(most, one) \n size = Cast<to=7>(row)"
ENDLESS = """go = Constant<value = bool {1}>()
logits = Loop("", go, own) <body = again (int64 i, bool c, float[N, 52] x) => (bool d, float[N, 52] y) {
d = Identity(c) \n y = Identity(x) }>"""
SQUARE = "size = Constant<value_ints=[1500, 1500]>() \n square = ConstantOfShape(size) \n"


@pytest.mark.parametrize(
    ("body", "how", "message"),
    [
        (ENDLESS, {}, "operator 'Loop'"),
        ("logits = RandomNormalLike(own)", {}, "operator 'RandomNormalLike'"),
        ("logits = mine.Relu(own)", {}, "operator 'mine.Relu'"),
        ("logits = Add(own, secret)", {"edit": outside}, "other files"),
        (
            "size = Constant<value_ints=[99999, 99999]>() \n big = ConstantOfShape(size)" + SUMMED,
            {"edit": lying},
            "numbers",
        ),
        (FROM_DATA + "\n big = ConstantOfShape(size)" + SUMMED, {"edit": lying}, "number of rows alone"),
        (
            "n = Shape<end=1>(own) \n m = Mul(n, n) \n size = Concat<axis=0>(m, m, m) \n big = ConstantOfShape(size)"
            + SUMMED,
            {},
            "numbers",
        ),
        (
            SQUARE + "big = Einsum<equation='ab,cd->a'>(square, square)".replace("'", '"') + SUMMED,
            {},
            "multiplications",
        ),
        ("logits = Identity(observation)", {}, r"must have the shape \(64, 52\)"),
        ("logits = Identity(own)", {"more": ", float[N] seed"}, "must take 'observation'"),
        ("logits = Add(own, missing)", {}, "not a sound ONNX graph"),
    ],
)
def test_an_unsafe_graph_is_refused_as_it_loads(body, how, message):
    with pytest.raises(InputError, match=f"policy.onnx: .*{message}"):
        parlour_agents.load(entry(body, **how))


def test_a_damaged_or_oversized_graph_is_refused():
    path = Path(entry("logits = Neg(own)"), "policy.onnx")
    huge = onnx.load(path)
    huge.graph.node.extend([huge.graph.node[-1]] * onnx_graphs.MOST_NODES)
    for content, message in [
        (huge.SerializeToString(), "limit is 10,000"),
        (path.read_bytes()[:-9], "not a sound"),
        (b"", "opset"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            parlour_agents.load("entry")
    with path.open("wb") as file:
        file.truncate(257 << 20)
    with pytest.raises(InputError, match="limit of 256 MB"):
        parlour_agents.load("entry")


def test_a_graph_described_by_hand_is_saved_in_the_current_format_with_its_version():
    agent = parlour_agents.load(entry("logits = Neg(own)"))
    agent.save("copy")
    assert json.loads(Path("copy/agent.json").read_text())["format"] == 5
    assert parlour_agents.load("copy").version == agent.version
    shortest = {"format": 5, "policy": "policy.onnx", "game": "gofish", "game_version": 0}
    Path("copy/agent.json").write_text(json.dumps(shortest))
    assert parlour_agents.load("copy").version == agent.version


def test_a_graph_that_gives_nan_is_a_named_fault_with_or_without_search():
    agent = parlour_agents.load(entry("nothing = Sub(own, own) \n logits = Div(nothing, nothing)"))
    for broken in (agent, parlour_agents.search("random", "gofish", worlds=2, others=agent)):
        result = parlour_agents.match("gofish", {"broken": broken, "a": "random", "b": "random"}, deals=2)
        assert "NaN or infinite" in str(result.faults[0])


def test_an_onnx_agent_goes_wherever_a_run_does(parlour):
    entry("logits = Identity(own)")
    entry("logits = Log(own)", "broken")
    Path("suite.toml").write_text('game = "gofish"\nfirst_seed = 0\ndeals = 2\npanel = ["entry"]')
    flags = ["--suite", "suite.toml", "--agent", "mine=entry/policy.onnx", "--agent", "broken", "--workers", 1]
    assert "'broken' raised InputError" in parlour("leaderboard", *flags)[2]
    assert '"name": "mine"' in Path("site/results.json").read_text()
    assert parlour("watch", "--game", "gofish", "entry")[0] == 0
    parlour_train.train("gofish", exploit="entry", steps=256, out="run", quiet=True, **TINY)
    final = json.loads(Path("run/agent.json").read_text())["training"]["final"]
    assert final["target_version"] == parlour_agents.load(next(Path("run/opponents").iterdir())).version
