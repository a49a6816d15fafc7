"""A torch module or an SB3 model as an ONNX agent, checked to play as the original does."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from parlour_agents.players.graphs import LOGITS, OBSERVATION
from parlour_agents.players.neural import NeuralAgent
from parlour_agents.players.portable import OnnxAgent
from parlour_agents.players.sb3 import SB3Agent
from parlour_agents.players.trained import LARGEST_WEIGHTS, TrainedAgent
from parlour_envs.batches import Batch
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.extras import require
from parlour_envs.inputs import as_flags
from parlour_train.network import Network

OPSET = 18
_SAMPLES = 73  # one call of each size that a graph is given


class _Logits(nn.Module):
    """A module's first output, or its only one."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, observation: Tensor) -> Tensor:
        given = self.module(observation)
        return given[0] if isinstance(given, tuple | list) else given


class _SB3Logits(nn.Module):
    def __init__(self, policy: Any, normalizer: Any) -> None:
        super().__init__()
        self.policy, self.clip = policy, None
        if normalizer is not None and normalizer.norm_obs:
            self.clip = float(normalizer.clip_obs)
            self.register_buffer("mean", torch.tensor(normalizer.obs_rms.mean))
            self.register_buffer("spread", torch.tensor(np.sqrt(normalizer.obs_rms.var + normalizer.epsilon)))

    def forward(self, observation: Tensor) -> Tensor:
        policy = self.policy
        if self.clip is not None:
            observation = ((observation.double() - self.mean) / self.spread).clamp(-self.clip, self.clip).float()  # type: ignore[operator]
        if hasattr(policy, "q_net"):
            return policy.q_net(observation)
        features = policy.pi_features_extractor(observation)
        return policy.action_net(policy.mlp_extractor.forward_actor(features))


def sample_decisions(game: Game) -> tuple[Floats, Bytes]:
    """Positions from every stage of random play."""
    games, steps = Batch(game, [game.configure({})], 1, seed=0), []
    games.reset()
    for _ in range(_SAMPLES):
        steps.append(games.step(games.random_actions()))
    return np.stack([step.observation[0, 0] for step in steps]), as_flags([step.action_mask[0, 0] for step in steps])


@contextlib.contextmanager
def _hushed() -> Iterator[None]:
    """The exporter reports at length on matters that no user can change."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _graph(module: nn.Module, observations: Floats) -> bytes:
    if (size := sum(each.nbytes for each in module.state_dict().values())) > LARGEST_WEIGHTS:
        raise ValueError(f"It takes {size >> 20} MB, and an agent may have {LARGEST_WEIGHTS >> 20}.")
    with _hushed():
        program = torch.onnx.export(
            module,
            (torch.tensor(observations[:5]),),
            input_names=[OBSERVATION],
            output_names=[LOGITS],
            dynamic_shapes=({0: torch.export.Dim.AUTO},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    model = program.model_proto  # type: ignore[union-attr]
    graph = model.graph
    # These hold the paths of the source files, which would also make equal networks differ.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model.SerializeToString()


def _innermost(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')[:300]}"


def as_onnx(module: nn.Module, game: Game, greedy: bool, name: str | None = None) -> OnnxAgent:
    """Or a `ValueError` that says why the module cannot be one."""
    require("train", "Export to ONNX", "onnx", "onnxruntime", "onnxscript")
    (observations, masks), name = sample_decisions(game), name or type(module).__name__
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            frozen = _Logits(copy.deepcopy(module)).cpu().eval()
            # One row at a time, so that a module which mixes rows is found out.
            logits = torch.cat([frozen(torch.tensor(row[None])) for row in observations]).numpy()
            content = _graph(frozen, observations)
    except Exception as error:
        raise ValueError(f"{name} cannot be exported to ONNX. {_innermost(error)}") from error
    try:
        agent = OnnxAgent(game, content, greedy)
    except ValueError as error:
        raise ValueError(f"{name} cannot be exported as a safe ONNX agent. {error}") from None
    found, legal = agent.logits(observations, masks, deals=np.arange(_SAMPLES)), masks != 0
    if not np.allclose(found[legal], logits[legal], atol=1e-3 * max(1, np.abs(logits[legal]).max())):
        raise ValueError(
            f"The ONNX export of {name} plays differently. Is it random, or does it mix rows or keep state?"
        )
    return agent


def as_agent(model: Any, game: Game, normalizer: Any, greedy: bool | None) -> TrainedAgent:
    policy = getattr(model, "policy", model) if not isinstance(model, nn.Module) else model
    if hasattr(policy, "observation_space"):
        own = SB3Agent(model, game, normalizer=normalizer)
        greedy = hasattr(policy, "q_net") if greedy is None else greedy
        if hasattr(policy, "lstm_actor"):
            raise ValueError("A recurrent model cannot be exported, since an ONNX agent keeps no memory.")
        if not hasattr(policy, "network"):
            return as_onnx(_SB3Logits(_weights_only(policy), own.normalizer), game, greedy, type(model).__name__)
        policy = policy.network  # one of our own learner's, as a callback sees it
    elif not isinstance(model, nn.Module):
        raise ValueError(f"export needs a torch module or an SB3 model, not {type(model).__name__}.")
    if normalizer is not None:
        raise ValueError("normalizer is for a model from SB3's own learners. Do any scaling inside the module.")
    if isinstance(policy, Network):
        return NeuralAgent(game, policy.export(), bool(greedy), reads=policy.reads)
    return as_onnx(policy, game, bool(greedy))


def _weights_only(policy: Any) -> Any:
    """A policy's last distribution is part of a graph of gradients, and cannot be copied."""
    return copy.deepcopy(policy, {id(getattr(policy, "action_dist", None)): None, id(policy.optimizer): None})
