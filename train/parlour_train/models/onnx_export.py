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

from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_agents.policies.onnx_agent import OnnxAgent
from parlour_agents.policies.onnx_graphs import EVENTS, LOGITS, MEMORY, NEXT_MEMORY, OBSERVATION
from parlour_agents.policies.sb3_agent import SB3Agent, has_memory
from parlour_agents.policies.trained_agent import LARGEST_WEIGHTS, TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.envs.batches import Batch
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.checks import as_flags
from parlour_envs.utils.extras import require
from parlour_train.models.flat_inputs import TakesRows
from parlour_train.models.network import Network

OPSET = 18
_SAMPLES = 73  # one call of each size that a graph is given


class _Logits(nn.Module):
    """A module's first output, or its only one. One that is `recurrent` gives its next memory last."""

    def __init__(self, module: nn.Module, recurrent: bool) -> None:
        super().__init__()
        self.module, self.recurrent = module, recurrent

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        given = self.module(*inputs)
        given = given if isinstance(given, tuple | list) else [given]
        return (given[0], given[-1]) if self.recurrent else (given[0],)


class _Normalised(nn.Module):
    def __init__(self, moments: Any, normalizer: Any) -> None:
        super().__init__()
        self.clip = float(normalizer.clip_obs)
        self.register_buffer("mean", torch.tensor(moments.mean))
        self.register_buffer("spread", torch.tensor(np.sqrt(moments.var + normalizer.epsilon)))

    def forward(self, values: Tensor) -> Tensor:
        return ((values.double() - self.mean) / self.spread).clamp(-self.clip, self.clip).float()  # type: ignore[operator]


class _SB3Logits(nn.Module):
    def __init__(self, policy: Any, normalizer: Any, observation_options: ObservationOptions) -> None:
        super().__init__()
        self.policy, self.keys = policy, [OBSERVATION, *[EVENTS] * bool(observation_options.events)]
        moments = normalizer.obs_rms if normalizer is not None and normalizer.norm_obs else {}
        moments = moments if isinstance(moments, dict) else {OBSERVATION: moments}
        self.scales = nn.ModuleDict({key: _Normalised(each, normalizer) for key, each in moments.items()})
        if lstm := getattr(policy, "lstm_actor", None):
            self.memory_size = 2 * lstm.num_layers * lstm.hidden_size

    def forward(self, *inputs: Tensor) -> Any:
        policy, memory = self.policy, inputs[-1]
        seen: Any = {
            key: self.scales[key](each) if key in self.scales else each.float()
            for key, each in zip(self.keys, inputs, strict=False)
        }
        seen = seen if EVENTS in seen else seen[OBSERVATION]
        if hasattr(policy, "q_net"):
            return policy.q_net(seen)
        features = policy.pi_features_extractor(seen)
        if hasattr(self, "memory_size"):
            features, memory = _lstm_step(policy.lstm_actor, features, memory)
        return policy.action_net(policy.mlp_extractor.forward_actor(features)), memory


def _lstm_step(lstm: nn.LSTM, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    states, after = memory.chunk(2 * lstm.num_layers, dim=1), []
    for layer, weights in enumerate(lstm.all_weights):
        features, cell = torch.lstm_cell(features, states[2 * layer : 2 * layer + 2], *weights)
        after += [features, cell]
    return features, torch.cat(after, dim=1)


def sample_decisions(
    game: Game, observation_options: ObservationOptions = DEFAULT_OBSERVATION
) -> tuple[Floats, Bytes, Any]:
    """Observations, masks and any events, from every stage of random play."""
    games, steps, events = Batch(game, [game.configure({})], 1, seed=0, observation_options=observation_options), [], []
    games.reset()
    for _ in range(_SAMPLES):
        steps.append(games.step(games.random_actions()))
        events += [games.events()[0, 0]] if observation_options.events else []
    masks = as_flags([step.action_mask[0, 0] for step in steps])
    return np.stack([step.observation[0, 0] for step in steps]), masks, np.stack(events) if events else None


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


def _graph(module: nn.Module, inputs: dict[str, Tensor]) -> bytes:
    if (size := sum(each.nbytes for each in module.state_dict().values())) > LARGEST_WEIGHTS:
        raise InputError(f"It takes {size >> 20} MB, and an agent may have {LARGEST_WEIGHTS >> 20}.")
    with _hushed():
        program = torch.onnx.export(
            module,
            ([each[:5].clone() for each in inputs.values()],),
            input_names=list(inputs),
            output_names=[LOGITS, *[NEXT_MEMORY] * (MEMORY in inputs)],
            dynamic_shapes=([{0: torch.export.Dim.AUTO} for _ in inputs],),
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


def as_onnx(
    module: nn.Module,
    game: Game,
    greedy: bool,
    observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    name: str | None = None,
) -> OnnxAgent:
    """Or a `ValueError` that says why the module cannot be one."""
    require("train", "Export to ONNX", "onnx", "onnxruntime", "onnxscript")
    module = module.module if isinstance(module, TakesRows) else module
    (observations, masks, events), name = sample_decisions(game, observation_options), name or type(module).__name__
    inputs = {OBSERVATION: torch.tensor(observations)} | (
        {EVENTS: torch.tensor(events).long()} if observation_options.events else {}
    )
    try:
        if memory_size := getattr(module, "memory_size", 0):
            inputs[MEMORY] = torch.zeros(_SAMPLES, memory_size)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            frozen = _Logits(copy.deepcopy(module), MEMORY in inputs).cpu().eval()
            # One row at a time, so that a module which mixes rows is found out.
            rows = ([each[row, None] for each in inputs.values()] for row in range(_SAMPLES))
            logits = torch.cat([frozen(row)[0] for row in rows]).numpy()
            content = _graph(frozen, inputs)
    except Exception as error:
        raise InputError(f"{name} cannot be exported to ONNX. {_innermost(error)}") from error
    try:
        agent = OnnxAgent(game, content, greedy, observation_options=observation_options)
    except ValueError as error:
        raise InputError(f"{name} cannot be exported as a safe ONNX agent. {error}") from None
    found, legal = agent.logits(observations, masks, np.arange(_SAMPLES), events), masks != 0
    if not np.allclose(found[legal], logits[legal], atol=1e-3 * max(1, np.abs(logits[legal]).max())):
        raise InputError(
            f"The ONNX export of {name} plays differently. Is it random, or does it mix rows or keep state?"
        )
    return agent


def as_agent(
    model: Any, game: Game, normalizer: Any, greedy: bool | None, events: int | None, memory: bool | None
) -> TrainedAgent:
    policy = getattr(model, "policy", model) if not isinstance(model, nn.Module) else model
    network = getattr(policy, "network", None) if hasattr(policy, "observation_space") else policy
    if hasattr(policy, "observation_space") and network is None:
        own = SB3Agent(model, game, normalizer=normalizer, memory=memory)
        if events not in (None, own.observation_options.events):
            raise InputError(f"That model reads {own.observation_options.events} events, not {events}.")
        module, greedy = (
            _SB3Logits(_weights_only(policy), own.normalizer, own.observation_options),
            hasattr(policy, "q_net") if greedy is None else greedy,
        )
        return as_onnx(module, game, greedy, own.observation_options, type(model).__name__)
    if not isinstance(network, nn.Module):
        raise InputError(f"export needs a torch module or an SB3 model, not {type(model).__name__}.")
    if normalizer is not None:
        raise InputError("normalizer is for a model from SB3's own learners. Do any scaling inside the module.")
    if isinstance(network, Network):
        if events or memory not in (None, network.memory):
            raise InputError(f"That network reads no events, and has memory={network.memory}.")
        return NeuralAgent(
            game,
            network.export(),
            bool(greedy),
            summary_fields=network.reads,
            memory=network.memory,
            value=network.value,
        )
    events = network.observation_options.events if isinstance(network, TakesRows) and events is None else events
    return as_onnx(network, game, bool(greedy), ObservationOptions(events or 0, has_memory(model, memory)))


def _weights_only(policy: Any) -> Any:
    """A policy's last distribution is part of a graph of gradients, and cannot be copied."""
    return copy.deepcopy(policy, {id(getattr(policy, "action_dist", None)): None, id(policy.optimizer): None})
