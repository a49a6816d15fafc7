"""Turn a torch module or a stable-baselines3 (SB3) model into an ONNX agent, and check that the two play alike."""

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
from parlour_agents.policies.onnx_graphs import BATCH_SIZES, EVENTS, LOGITS, MEMORY, NEXT_MEMORY, OBSERVATION
from parlour_agents.policies.sb3_agent import SB3Agent, has_memory
from parlour_agents.policies.trained_agent import LARGEST_WEIGHTS, TrainedAgent
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.envs.batches import Batch
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions
from parlour_envs.utils.checks import as_flags
from parlour_envs.utils.extras import require
from parlour_train.models.flat_inputs import FlatInputModule
from parlour_train.models.network import Network

OPSET = 18
_NUM_SAMPLES = sum(BATCH_SIZES)  # Checking this many rows makes one call of each size that a graph is ever given.


def as_agent(
    model: Any, game: Game, normalizer: Any, greedy: bool | None, events: int | None, memory: bool | None
) -> TrainedAgent:
    """Make an agent that can be saved, from a torch module or an SB3 model. The arguments are those of `export`."""
    policy = model if isinstance(model, nn.Module) else getattr(model, "policy", model)
    module = policy
    if hasattr(policy, "observation_space"):  # It is an SB3 policy. Those of our own learners wrap a `network`.
        module = getattr(policy, "network", None)
        if module is None:
            return _from_sb3_model(model, game, normalizer, greedy, events, memory)
    if not isinstance(module, nn.Module):
        raise InputError(f"export needs a torch module or an SB3 model, not {type(model).__name__}.")
    if normalizer is not None:
        raise InputError("normalizer is for a model from SB3's own learners. Do any scaling inside the module.")
    if isinstance(module, Network):  # Our own network is saved as weights, which play faster than a graph.
        if events or memory not in (None, module.memory):
            raise InputError(f"That network reads no events, and has memory={module.memory}.")
        return NeuralAgent(
            game,
            module.export(),
            bool(greedy),
            summary_fields=module.summary_fields,
            memory=module.memory,
            value=module.value,
        )
    if events is None and isinstance(module, FlatInputModule):
        events = module.observation_options.events
    return as_onnx(module, game, bool(greedy), ObservationOptions(events or 0, has_memory(model, memory)))


def _from_sb3_model(
    model: Any, game: Game, normalizer: Any, greedy: bool | None, events: int | None, memory: bool | None
) -> OnnxAgent:
    agent = SB3Agent(model, game, normalizer=normalizer, memory=memory)
    options = agent.observation_options
    if events not in (None, options.events):
        raise InputError(f"That model reads {options.events} events, not {events}.")
    module = _SB3Logits(_copy_policy(agent.policy), agent.normalizer, options)
    return as_onnx(module, game, agent.is_dqn if greedy is None else greedy, options, type(model).__name__)


def _copy_policy(policy: Any) -> Any:
    """Copy an SB3 policy without its optimiser, or its last distribution, whose autograd graph cannot be copied."""
    replacements = {id(getattr(policy, "action_dist", None)): None, id(policy.optimizer): None}
    return copy.deepcopy(policy, memo=replacements)


def as_onnx(
    module: nn.Module,
    game: Game,
    greedy: bool,
    observation_options: ObservationOptions = DEFAULT_OBSERVATION,
    name: str | None = None,
) -> OnnxAgent:
    """Export a module as an ONNX agent, or raise an `InputError` that says why it cannot be one.

    `name` is what messages call the module. By default it is the name of the module's class.
    """
    require("train", "Export to ONNX", "onnx", "onnxruntime", "onnxscript")
    if isinstance(module, FlatInputModule):
        module = module.module
    name = name or type(module).__name__
    observations, masks, events = sample_decisions(game, observation_options)
    inputs = {OBSERVATION: torch.tensor(observations)}
    if observation_options.events:
        inputs[EVENTS] = torch.tensor(events).long()
    try:
        memory_size = getattr(module, "memory_size", 0)
        if memory_size:
            inputs[MEMORY] = torch.zeros(_NUM_SAMPLES, memory_size)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            frozen = _Logits(copy.deepcopy(module), recurrent=MEMORY in inputs).cpu().eval()
            expected = _logits_row_by_row(frozen, inputs)
            content = _export_graph(frozen, inputs)
    except Exception as error:  # This runs the user's own module, which may raise anything.
        raise InputError(f"{name} cannot be exported to ONNX. {_root_cause(error)}") from error
    try:
        agent = OnnxAgent(game, content, greedy, observation_options=observation_options)
    except InputError as error:
        raise InputError(f"{name} cannot be exported as a safe ONNX agent. {error}") from None

    exported = agent._logits(observations, masks, deals=np.arange(_NUM_SAMPLES), events=events)
    legal = masks != 0
    tolerance = 1e-3 * max(1, np.abs(expected[legal]).max())
    if not np.allclose(exported[legal], expected[legal], atol=tolerance):
        raise InputError(
            f"The ONNX export of {name} plays differently. Is the module random, or does it mix rows or keep state?"
        )
    return agent


def sample_decisions(
    game: Game, observation_options: ObservationOptions = DEFAULT_OBSERVATION
) -> tuple[Floats, Bytes, Any]:
    """Return observations, masks and events from successive steps of random play. The events are None if unused."""
    games = Batch(game, [game.configure({})], 1, seed=0, observation_options=observation_options)
    games.reset()
    observations, masks, events = [], [], []
    for _ in range(_NUM_SAMPLES):
        step = games.step(games.random_actions())
        observations.append(step.observation[0, 0])
        masks.append(step.action_mask[0, 0])
        if observation_options.events:
            events.append(games.events()[0, 0])
    return np.stack(observations), as_flags(masks), np.stack(events) if events else None


def _logits_row_by_row(module: nn.Module, inputs: dict[str, Tensor]) -> Floats:
    """Run one row at a time. The graph is checked in batches, so a module that mixes rows will then disagree."""
    logits = []
    for row in range(_NUM_SAMPLES):
        logits.append(module([tensor[row, None] for tensor in inputs.values()])[0])
    return torch.cat(logits).numpy()


def _export_graph(module: nn.Module, inputs: dict[str, Tensor]) -> bytes:
    size = sum(tensor.nbytes for tensor in module.state_dict().values())
    if size > LARGEST_WEIGHTS:
        raise InputError(f"Its weights take {size >> 20} MB, and the limit for an agent is {LARGEST_WEIGHTS >> 20} MB.")
    with _quiet_exporter():
        program = torch.onnx.export(
            module,
            ([tensor[:5].clone() for tensor in inputs.values()],),
            input_names=list(inputs),
            output_names=[LOGITS, NEXT_MEMORY] if MEMORY in inputs else [LOGITS],
            dynamic_shapes=([{0: torch.export.Dim.AUTO} for _ in inputs],),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    model = program.model_proto  # type: ignore[union-attr]
    graph = model.graph
    # The metadata holds the paths of the user's source files, which would also give equal networks different versions.
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model.SerializeToString()


@contextlib.contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Silence torch's exporter, which reports at length on matters that no user can change."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(previous_level)


def _root_cause(error: BaseException) -> str:
    """Return the first line of the error that started a chain of errors."""
    while error.__cause__:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"


class _Logits(nn.Module):
    """Keeps only the outputs that a graph needs: the module's first output, and its last if it is `recurrent`."""

    def __init__(self, module: nn.Module, recurrent: bool) -> None:
        super().__init__()
        self.module = module
        self.recurrent = recurrent

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        outputs = self.module(*inputs)
        if not isinstance(outputs, tuple | list):
            outputs = [outputs]
        return (outputs[0], outputs[-1]) if self.recurrent else (outputs[0],)


class _Normalize(nn.Module):
    """Scales one input as SB3's `VecNormalize` does, with that input's running mean and variance held fixed."""

    mean: Tensor
    spread: Tensor

    def __init__(self, moments: Any, normalizer: Any) -> None:
        super().__init__()
        self.clip = float(normalizer.clip_obs)
        self.register_buffer("mean", torch.tensor(moments.mean))
        self.register_buffer("spread", torch.tensor(np.sqrt(moments.var + normalizer.epsilon)))

    def forward(self, values: Tensor) -> Tensor:
        return ((values.double() - self.mean) / self.spread).clamp(-self.clip, self.clip).float()


class _SB3Logits(nn.Module):
    """The path through an SB3 policy from raw inputs to logits or Q-values, as a module that can be exported."""

    def __init__(self, policy: Any, normalizer: Any, observation_options: ObservationOptions) -> None:
        super().__init__()
        self.policy = policy
        self.input_names = [OBSERVATION, EVENTS] if observation_options.events else [OBSERVATION]
        self.scales = nn.ModuleDict()
        if normalizer is not None and normalizer.norm_obs:
            moments = normalizer.obs_rms if isinstance(normalizer.obs_rms, dict) else {OBSERVATION: normalizer.obs_rms}
            for name in moments:
                self.scales[name] = _Normalize(moments[name], normalizer)
        lstm = getattr(policy, "lstm_actor", None)
        self.memory_size = 0 if lstm is None else 2 * lstm.num_layers * lstm.hidden_size

    def forward(self, *inputs: Tensor) -> Any:
        policy = self.policy
        scaled = {}
        for name, tensor in zip(self.input_names, inputs, strict=False):  # Any memory comes after these inputs.
            scaled[name] = self.scales[name](tensor) if name in self.scales else tensor.float()
        observation = scaled if EVENTS in scaled else scaled[OBSERVATION]
        if hasattr(policy, "q_net"):
            return policy.q_net(observation)
        features = policy.pi_features_extractor(observation)
        next_memory = None
        if self.memory_size:
            features, next_memory = _lstm_step(policy.lstm_actor, features, inputs[-1])
        return policy.action_net(policy.mlp_extractor.forward_actor(features)), next_memory


def _lstm_step(lstm: nn.LSTM, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Run an LSTM for one step. `memory` holds the hidden state and the cell state of each layer, side by side."""
    states = memory.chunk(2 * lstm.num_layers, dim=1)
    next_states = []
    for layer, weights in enumerate(lstm.all_weights):
        features, cell = torch.lstm_cell(features, states[2 * layer : 2 * layer + 2], *weights)
        next_states += [features, cell]
    return features, torch.cat(next_states, dim=1)
