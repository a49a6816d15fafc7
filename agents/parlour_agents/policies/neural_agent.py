"""An agent that plays with our own network. Its weights are saved as safetensors, so loading them runs no code."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.policies.agent_file import AgentFile, read_limited, write_agent_file
from parlour_agents.policies.compiled_network import POLICY_LAYERS, VALUE_LAYERS, CompiledNetwork, layer_shapes
from parlour_agents.policies.event_traces import EventTraces, event_traces
from parlour_agents.policies.network_inputs import FieldNames, NetworkInputs, default_summary_fields, network_inputs
from parlour_agents.policies.old_formats import implied_summary_fields
from parlour_agents.policies.trained_agent import (
    LARGEST_WEIGHTS,
    NOT_FINITE,
    WEIGHTS,
    NetworkAgent,
    TrainedAgent,
    ValueHead,
)
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import write_atomically


class _FiniteNetwork(CompiledNetwork):
    """Finite weights can still overflow. The check is made here because search calls an agent's network directly."""

    def __call__(self, observations: Floats, indices: Ints, events: Any = None) -> tuple[Floats, Floats]:
        logits, values = super().__call__(observations, indices, events)
        if not (np.isfinite(logits).all() and np.isfinite(values).all()):
            raise InputError(NOT_FINITE)
        return logits, values


def checked_network(
    game: Game,
    inputs: NetworkInputs,
    weights: Mapping[str, Floats],
    names: Sequence[str],
    traces: EventTraces | None = None,
) -> CompiledNetwork:
    """Make a network from the layers that have these names. Compiled code has no bounds checks, so each is checked."""
    layers = {name: np.asarray(weights[name], np.float32) for name in names}
    shapes = layer_shapes(inputs, width=layers["table_in"].shape[-1], item_width=layers["item_in"].shape[-1])
    for name, layer in layers.items():
        num_inputs, num_outputs = shapes[name]
        if layer.shape != (num_inputs + 1, num_outputs):
            raise InputError(
                f"The layer {name!r} has the shape {layer.shape}, which does not fit a network for {game.title}. "
                f"It should be {(num_inputs + 1, num_outputs)}."
            )
        if not np.isfinite(layer).all():
            raise InputError(f"The layer {name!r} holds numbers that are not finite.")
    return _FiniteNetwork(inputs, layers, traces)


class NeuralAgent(TrainedAgent, NetworkAgent):
    """Plays with a `CompiledNetwork`. If `value` is given, the agent also keeps the value head, which search uses.

    With `events`, the network also reads the traces of that many of the seat's last events.
    """

    name = "neural"

    def __init__(
        self,
        game: Game,
        weights: Mapping[str, Floats],
        greedy: bool = False,
        about: Mapping[str, Any] | None = None,
        seed: int | None = None,
        summary_fields: FieldNames | None = None,
        memory: bool = True,
        value: ValueHead | None = None,
        events: int = 0,
    ) -> None:
        super().__init__(game, greedy, about, seed, ObservationOptions(events, memory))
        self.summary_fields = default_summary_fields(game) if summary_fields is None else summary_fields
        self.value = value
        inputs = network_inputs(game, self.summary_fields, memory)
        traces = event_traces(game) if events else None
        if traces:
            inputs = traces.extend(inputs)
        self.network = checked_network(game, inputs, weights, _layer_names(value), traces)
        self._policy_network = self.network.without_values()

    @property
    def weights(self) -> dict[str, Floats]:
        return self.network.weights

    @property
    def version(self) -> str:  # type: ignore[override]
        """A hash of everything that decides how the agent plays.

        Users' stored results are keyed on the version, so the bytes that are hashed here must never change.
        """
        content = b"".join(layer.tobytes() for layer in self.weights.values()) + bytes([self.greedy])
        if self.summary_fields != implied_summary_fields(self.game):
            content += repr(self.summary_fields).encode()
        if self.value:
            content += f"Value(reward={self.value.reward!r}, scale={self.value.scale!r})".encode()
        content += self._observation_options_for_version()
        return "neural-" + hashlib.sha256(content).hexdigest()[:20]

    def _logits(self, observations: Floats, masks: Bytes, events: Any = None, **context: Any) -> Floats:
        if self.network.traces and len(observations):
            events = np.ascontiguousarray(events, np.int16)
            if events.shape[::2] != (len(observations), len(self.game.event_layout.columns)):
                raise InputError(f"{self.name} needs `seats=` from games of {self.game.title}.")
        logits, _ = self._policy_network(observations, np.arange(len(observations)), events)
        return logits

    def save(self, folder: str | Path) -> None:
        write_atomically(Path(folder) / WEIGHTS, tensor_bytes(self.weights))
        write_agent_file(Path(folder), self, WEIGHTS, self.summary_fields, self.value)


def _layer_names(value: ValueHead | None) -> tuple[str, ...]:
    return POLICY_LAYERS + VALUE_LAYERS if value else POLICY_LAYERS


def tensor_bytes(arrays: Mapping[str, Any]) -> bytes:
    """Return the contents of a safetensors file that holds these arrays."""
    from safetensors.numpy import save

    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def read_tensors(path: Path, limit: int = LARGEST_WEIGHTS) -> dict[str, Any]:
    """Return the arrays in a safetensors file, or raise an `InputError` that says what is wrong with the file."""
    require("agents", "A saved agent", "safetensors")
    from safetensors import SafetensorError
    from safetensors.numpy import load

    content = read_limited(path, limit)
    try:
        return load(content)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}).") from None


def read_layers(path: Path, names: Sequence[str]) -> dict[str, Floats]:
    """Return the arrays in a file of weights, which must hold a matrix under each of these names."""
    weights = read_tensors(path)
    if any(name not in weights or weights[name].ndim != 2 for name in names):
        raise InputError(f"{path} is not a Parlour network: it needs the matrices {', '.join(names)}.")
    return weights


def load_neural(folder: Path, agent_file: AgentFile, seed: int | None) -> NeuralAgent:
    """Load the weights in a folder whose `agent.json` has been read already."""
    path = folder / WEIGHTS
    weights = read_layers(path, _layer_names(agent_file.value))
    try:
        return NeuralAgent(
            agent_file.game,
            weights,
            greedy=agent_file.greedy,
            about=agent_file.about,
            seed=seed,
            summary_fields=agent_file.summary_fields,
            memory=agent_file.observation_options.memory,
            value=agent_file.value,
            events=agent_file.observation_options.events,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
