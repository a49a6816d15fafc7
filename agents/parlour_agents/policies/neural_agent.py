"""An agent with our own network, saved as safetensors weights. Loading one runs no code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parlour_agents.policies.compiled_network import LAYERS, VALUE_LAYERS, CompiledNetwork, layer_shapes
from parlour_agents.policies.network_inputs import Reads, declared_reads, network_inputs, stored_reads, unrecorded_reads
from parlour_agents.policies.trained_agent import (
    LARGEST_WEIGHTS,
    WEIGHTS,
    AgentFile,
    TrainedAgent,
    ValueHead,
    read_limited,
)
from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Floats
from parlour_envs.errors import InputError
from parlour_envs.history.observation_options import ObservationOptions
from parlour_envs.utils.extras import require
from parlour_envs.utils.files import write_atomically


class NeuralAgent(TrainedAgent):
    """With a `value`, it keeps the value head too, for search."""

    name = "neural"

    def __init__(
        self,
        game: Game,
        weights: Mapping[str, Floats],
        greedy: bool = False,
        about: Mapping[str, Any] | None = None,
        seed: int | None = None,
        reads: Reads | None = None,
        memory: bool = True,
        value: ValueHead | None = None,
    ) -> None:
        super().__init__(game, greedy, about, seed, ObservationOptions(memory=memory))
        self.reads, self.value = declared_reads(game) if reads is None else reads, value
        layers, wires = (
            {name: np.asarray(weights[name], np.float32) for name in _layers(value)},
            network_inputs(game, self.reads, memory),
        )
        shapes = layer_shapes(wires, layers["table_in"].shape[-1], layers["item_in"].shape[-1])
        for name, layer in layers.items():
            if layer.shape != (shapes[name][0] + 1, shapes[name][1]):
                raise InputError(f"The layer {name!r} has the shape {layer.shape}, which does not fit.")
            if not np.isfinite(layer).all():
                raise InputError(f"The layer {name!r} holds numbers that are not finite.")
        self.network = CompiledNetwork(wires, layers)

    @property
    def weights(self) -> dict[str, Floats]:
        return self.network.weights

    @property
    def version(self) -> str:  # type: ignore[override]
        content = b"".join(layer.tobytes() for layer in self.weights.values()) + bytes([self.greedy])
        content += b"" if self.reads == unrecorded_reads(self.game) else repr(self.reads).encode()
        if self.value:
            # Stored results are keyed on the version, so this text must never change.
            content += f"Value(reward={self.value.reward!r}, scale={self.value.scale!r})".encode()
        return "neural-" + hashlib.sha256(content + self._senses_digest()).hexdigest()[:20]

    def logits(self, rows: Floats, flags: Bytes, **context: Any) -> Floats:
        return self.network(rows, np.arange(len(rows)))[0]

    def save(self, folder: str | Path) -> None:
        write_atomically(Path(folder) / WEIGHTS, tensor_bytes(self.weights))
        value = {"value": self.value.as_json()} if self.value else {}
        self._write_card(Path(folder), WEIGHTS, reads=self.reads, **value)


def _layers(value: ValueHead | None) -> tuple[str, ...]:
    return LAYERS + VALUE_LAYERS if value else LAYERS


def tensor_bytes(arrays: Mapping[str, Any]) -> bytes:
    from safetensors.numpy import save

    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def read_tensors(path: Path, limit: int = LARGEST_WEIGHTS) -> dict[str, Any]:
    """The arrays in a safetensors file, or a `ValueError` that says what is wrong with it."""
    require("agents", "A saved agent", "safetensors")
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        return load(read_limited(path, limit))
    except (SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}).") from None


def load_neural(folder: Path, card: AgentFile, seed: int | None) -> NeuralAgent:
    weights, needed = read_tensors(folder / WEIGHTS), _layers(card.value)
    if any(name not in weights or weights[name].ndim != 2 for name in needed):
        raise InputError(f"{folder / WEIGHTS} is not a Parlour network: it needs the matrices {', '.join(needed)}.")
    try:
        if card.observation_options.events:
            raise InputError("Our own network reads no events, so `events` must be 0.")
        reads = stored_reads(card.game, card.reads)
        return NeuralAgent(
            card.game, weights, card.greedy, card.about, seed, reads, card.observation_options.memory, card.value
        )
    except ValueError as error:
        raise InputError(f"{folder / WEIGHTS}: {error}") from None
